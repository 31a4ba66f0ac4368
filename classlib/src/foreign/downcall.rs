//! Calls from Java to C, where the compiler has not made them itself.

use molt_classfile::Kind;
use molt_vm::heap::Root;
use molt_vm::runtime::c_call::{CSignature, Location, pin_all, store_errno, unpin_all};
use molt_vm::runtime::native::Arguments;
use molt_vm::runtime::require;
use molt_vm::{Local, Result, Thread, Thrown, Value, vm};
use smallvec::SmallVec;

use super::storages;
use crate::abi::CArguments;
use crate::abi::linker::{Storage, result_words};

/// Returns the address of a new signature, for an entry point to hold.
pub fn describe(t: &Thread, arguments: Local, results: Local, is_critical: bool) -> i64 {
    let arguments = storages(arguments.get(t)).into_iter().map(Storage::as_argument).collect();
    let results = result_words(&storages(results.get(t))).collect();
    Box::into_raw(Box::new(CSignature { arguments, results, is_critical })) as i64
}

/// # Safety
/// The address must come from [`describe`], and its entry point must be unreachable.
pub unsafe fn free(signature: i64) {
    // SAFETY: as the caller promises.
    drop(unsafe { Box::from_raw(signature as *mut CSignature) });
}

/// `MethodHandle.linkToNative`, whose last argument is the entry point.
pub fn call(t: &mut Thread, mut arguments: Arguments) -> Result<Value> {
    let method = arguments.method;
    // SAFETY: the kinds are the descriptor's.
    let mut values: SmallVec<[Value; 8]> =
        method.argument_kinds().map(|kind| unsafe { arguments.take(t, kind) }).collect();
    let entry_point = require(t, values.pop().and_then(Value::reference))?;
    // SAFETY: the handle keeps the entry point reachable until this returns.
    let signature = unsafe { &*std::ptr::from_ref(CSignature::of(entry_point.get(t))) };
    if vm().is_exiting() {
        t.blocking(|| vm().stay_out_of_exit());
    }

    let arrays = values.iter().filter_map(|value| if let Value::Ref(array) = value { *array } else { None });
    // SAFETY: the handles keep the arrays alive until they are unpinned below.
    let are_pinned =
        arrays.clone().next().is_some() && unsafe { pin_all(t, arrays.clone().map(|array| array.get(t))) };
    let call = Call::new(t, signature, &values);
    // SAFETY: whoever linked the function vouches for its signature. Only a critical one takes arrays. If they
    // are not pinned, they stay in place because this thread reaches no safepoint.
    let make = || unsafe { call.make() };
    let result = if are_pinned || !signature.is_critical { t.pinned(|t| t.blocking(make)) } else { make() };
    if are_pinned {
        // SAFETY: pinned above.
        unsafe { unpin_all(t, arrays.map(|array| array.get(t))) };
    }

    // The function may have used JNI.
    if t.pending.get(t).is_some() {
        return Err(Thrown::already_pending(t));
    }
    assert_ne!(method.result, Kind::Reference);
    // SAFETY: the result is a primitive.
    Ok(unsafe { Value::from_bits(t, method.result, result) })
}

struct Call<'s> {
    signature: &'s CSignature,
    arguments: CArguments,
    function: usize,
    results: Option<*mut u8>,
    errno: Option<*mut i32>,
}

impl<'s> Call<'s> {
    fn new(t: &Thread, signature: &'s CSignature, values: &[Value]) -> Self {
        let mut call =
            Call { signature, arguments: CArguments::default(), function: 0, results: None, errno: None };
        let mut values = values.iter();
        let mut next = || values.next().expect("the signature was made for these arguments");
        for &location in &signature.arguments {
            let bits = match next() {
                array @ Value::Ref(_) => array.to_bits(t).wrapping_add(next().to_bits(t)),
                primitive => primitive.to_bits(t),
            };
            match location {
                Location::Function => call.function = bits as usize,
                Location::Results => call.results = Some(bits as *mut u8),
                Location::Errno => call.errno = Some(bits as *mut i32),
                Location::Nowhere => {}
                _ => call.arguments.set(location, bits),
            }
        }
        call
    }

    /// Returns the first word of the result.
    ///
    /// # Safety
    /// The function must have the signature, and the addresses must still be good.
    unsafe fn make(&self) -> u64 {
        // SAFETY: as the caller promises; the JDK has checked the sizes of both buffers.
        unsafe {
            let registers = self.arguments.call_for_registers(self.function);
            self.errno.inspect(|&place| store_errno(place));
            if let Some(buffer) = self.results {
                for word in &self.signature.results {
                    buffer.add(word.offset).cast::<u64>().write_unaligned(registers[word.register]);
                }
            }
            self.signature.results.first().map_or(0, |word| registers[word.register])
        }
    }
}
