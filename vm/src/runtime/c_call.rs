//! Calls of plain C functions, which the class library describes and the compiler may make directly.

use super::known::KnownField;
use crate::heap::{Obj, heap};
use crate::thread::Thread;

/// The registers in which C may return: two for integers, then two for floating point.
pub const RESULT_REGISTERS: usize = 4;

/// Where a value of a call goes. Registers count from zero in the order in which C fills them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Integer(usize),
    Float(usize),
    /// In words.
    Stack(usize),
    /// The value is the function's address.
    Function,
    /// The value is the address at which to store [`CSignature::results`].
    Results,
    /// The value is the address at which to store `errno`.
    Errno,
    Nowhere,
}

#[derive(Clone, Copy)]
pub struct ResultWord {
    /// Below [`RESULT_REGISTERS`].
    pub register: usize,
    /// Its place among the [`Location::Results`].
    pub offset: usize,
}

/// What one `NativeEntryPoint` makes of the arguments of `MethodHandle.linkToNative`.
pub struct CSignature {
    /// One for each argument, but an array or null shares its own with the offset that follows it.
    pub arguments: Box<[Location]>,
    /// A sole word is the result of the Java method.
    pub results: Box<[ResultWord]>,
    /// The function is short and never calls back, so collections may wait for it.
    pub is_critical: bool,
}

impl CSignature {
    /// The signature of an entry point, which is freed once that is unreachable.
    pub fn of(entry_point: Obj<'_>) -> &Self {
        static ADDRESS: KnownField<i64> =
            KnownField::new("jdk/internal/foreign/abi/NativeEntryPoint", "downcallStubAddress");
        // SAFETY: the class library constructs an entry point with the address of a boxed signature.
        unsafe { &*(entry_point.get(&ADDRESS) as *const Self) }
    }
}

/// Pins all of the arrays, or none if the collector refuses one.
///
/// # Safety
/// If it succeeds, the thread must keep the arrays alive until it has called [`unpin_all`].
pub unsafe fn pin_all<'t>(t: &'t Thread, arrays: impl Iterator<Item = Obj<'t>> + Clone) -> bool {
    // SAFETY: the addresses are current, and those before the refused one are pinned.
    unsafe {
        let refused = arrays.clone().position(|array| !heap().collector.pin(t.mutator(), array.raw()));
        refused.inspect(|&pinned| unpin_all(t, arrays.take(pinned))).is_none()
    }
}

/// # Safety
/// This thread must have pinned the arrays.
pub unsafe fn unpin_all<'t>(t: &'t Thread, arrays: impl Iterator<Item = Obj<'t>>) {
    // SAFETY: as the caller promises.
    arrays.for_each(|array| unsafe { heap().collector.unpin(t.mutator(), array.raw()) });
}

/// Copies the calling thread's `errno`.
///
/// # Safety
/// The place must be writable.
pub unsafe extern "C" fn store_errno(place: *mut i32) {
    // SAFETY: as the caller promises; every thread has an `errno`.
    unsafe { place.write_unaligned(*libc::__errno_location()) }
}
