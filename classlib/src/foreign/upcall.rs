//! Calls from C to a method handle.

use molt_classfile::Kind;
use molt_vm::engine::code::Block;
use molt_vm::heap::{Root, heap};
use molt_vm::runtime::c_call::{Location, ResultWord};
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::resolve::member_name::method_handle_target;
use molt_vm::runtime::{call, catch, describe};
use molt_vm::{Global, Local, Result, Thread, Value, vm};
use smallvec::SmallVec;

use super::storages;
use crate::abi::linker::{Incoming, STUB_BYTES, Storage, data_of_stub, result_words, write_stub};
use crate::jni;

struct Upcall {
    stub: Block,
    /// Takes and returns only primitives.
    handle: Global,
    arguments: Box<[(Location, Kind)]>,
    results: [Option<ResultWord>; 2],
}

/// Returns the address of a C function that calls the handle, or zero if the code cache is full.
pub fn make_stub(t: &Thread, handle: Local, registers: Local) -> i64 {
    const REGISTERS: &str = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";
    static PARTS: [KnownField; 2] =
        [KnownField::new(REGISTERS, "argRegs"), KnownField::new(REGISTERS, "retRegs")];
    let Some(stub) = Block::allocate(STUB_BYTES) else { return 0 };
    let [arguments, results] =
        PARTS.each_ref().map(|part| registers.get(t).get_ref(part).map(storages).unwrap_or_default());
    let form = method_handle_target(handle.get(t));
    let mut results = result_words(&results);
    let upcall = Box::leak(Box::new(Upcall {
        stub,
        handle: heap().globals.jni.insert(handle.get(t)),
        arguments: arguments
            .into_iter()
            .map(Storage::as_argument)
            .zip(form.argument_kinds().skip(1))
            .collect(),
        results: [results.next(), results.next()],
    }));
    write_stub(&upcall.stub, receive, upcall);
    upcall.stub.range().start as i64
}

/// # Safety
/// The address must come from [`make_stub`], and C must not call it again.
pub unsafe fn free_stub(stub: i64) {
    // SAFETY: as the caller promises.
    let upcall = unsafe { Box::from_raw(data_of_stub::<Upcall>(stub as usize)) };
    heap().globals.jni.release(upcall.handle);
}

unsafe extern "C" fn receive(upcall: *const Upcall, incoming: &mut Incoming) {
    match Thread::current() {
        // SAFETY: the context is the calling thread's, whose own Rust code is waiting for the C code.
        Some(thread) if unsafe { thread.as_ref() }.carrier().is_safe() => {}
        Some(_) => vm().fatal("a function that was linked as critical called back into Java"),
        None if jni::attach_until_thread_ends() => {}
        None => {
            vm().stay_out_of_exit();
            vm().fatal(
                "cannot attach a thread for an upcall: memory is short, or it has under 80 KB of stack",
            )
        }
    }
    jni::serve(|t| {
        // SAFETY: the stub's arena is open, and whoever linked it vouches for the caller's arguments.
        if let Err(thrown) = unsafe { run(t, upcall, incoming) } {
            // The JDK ends the process over the target's own exceptions. This one came on the way there.
            vm().fatal(format_args!("an upcall threw {}", describe(catch(t, thrown).get(t))));
        }
        Ok(())
    });
}

/// # Safety
/// The upcall must not have been freed, and the call must have its signature.
unsafe fn run(t: &mut Thread, upcall: *const Upcall, incoming: &mut Incoming) -> Result<()> {
    // SAFETY: as the caller promises. The target may close the arena, so this is not used once that runs.
    let &Upcall { handle, ref arguments, results, .. } = unsafe { &*upcall };
    let handle = handle.get(t).expect("a stub keeps its handle");
    let mut buffer = [0u64; 4];
    let mut values = SmallVec::<[Value; 8]>::new();
    values.push(handle.local().into());
    values.extend(arguments.iter().map(|&(location, kind)| match location {
        Location::Results => Value::Long(buffer.as_mut_ptr() as i64),
        // SAFETY: as the caller promises; no kind is a reference.
        _ => unsafe { Value::from_bits(t, kind, incoming.argument(location)) },
    }));
    let form = method_handle_target(handle);
    let result = call(t, form, &values)?;
    if form.result != Kind::Void {
        buffer[0] = result.to_bits(t);
    }
    results.into_iter().flatten().for_each(|word| incoming.results[word.register] = buffer[word.offset / 8]);
    Ok(())
}
