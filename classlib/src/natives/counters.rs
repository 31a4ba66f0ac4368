//! `jdk.internal.perf.Perf`: the library's own counters, and the reading of any VM's.

use std::sync::atomic::AtomicU64;

use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::throw;
use molt_vm::{Local, Result, Thread, Throwable};

use super::Unused;
use super::system::WRAP_MEMORY;
use crate::counters::Nature;
use crate::library::library;
use crate::watch::counter_file;

natives! {
    "jdk/internal/perf/Perf" {
        "createLong" => new_number,
        "createByteArray" => new_bytes,
        "attach0" => attach,
        "detach" => detach,
        "highResCounter" => |_: &mut Thread| library().opened.elapsed().as_nanos() as i64,
        "highResFrequency" => |_: &mut Thread| 1_000_000_000_i64,
    }
}

static ADDRESS: KnownField<usize> = KnownField::new("java/nio/Buffer", "address");
static CAPACITY: KnownField<i32> = KnownField::new("java/nio/Buffer", "capacity");

fn wrap(t: &mut Thread, start: *const AtomicU64, bytes: usize) -> Result<Local> {
    WRAP_MEMORY.construct(t, &[(start as i64).into(), (bytes as i64).into()])
}

fn new_number(
    t: &mut Thread,
    _: Unused,
    name: String,
    variability: i32,
    units: i32,
    value: i64,
) -> Result<Local> {
    let nature = Nature { variability: variability as u8, units: units as u8 };
    wrap(t, library().state.counters.add_number(&name, nature, value), size_of::<i64>())
}

fn new_bytes(
    t: &mut Thread,
    _: Unused,
    name: String,
    variability: i32,
    units: i32,
    value: Local,
    length: i32,
) -> Result<Local> {
    let (nature, length) = (Nature { variability: variability as u8, units: units as u8 }, length.max(1));
    let words = library().state.counters.add_bytes(&name, nature, length as u32, value.get(t).elements());
    wrap(t, words.as_ptr(), length as usize)
}

/// Zero stands for this process.
fn attach(t: &mut Thread, _: Unused, process: i32) -> Result<Local> {
    if process == 0 {
        let own = library().state.counters.all();
        return wrap(t, own.as_ptr(), size_of_val(own));
    }
    let (start, size) = t.blocking(|| counter_file::map_other(process as u32)).map_err(|error| {
        throw(
            t,
            Throwable::IllegalArgumentException,
            format_args!("process {process} has no counters: {error}"),
        )
    })?;
    wrap(t, start.cast(), size)
}

fn detach(t: &mut Thread, _: Unused, buffer: Local) {
    let (start, size) = (buffer.get(t).get(&ADDRESS), buffer.get(t).get(&CAPACITY));
    // SAFETY: the library calls this once for another process's buffer, when nothing can reach that.
    unsafe { counter_file::unmap(start as *mut u8, size as usize) };
}
