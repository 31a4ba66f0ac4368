//! The collector's bits of a header: a count, which is zero while the object is young, and two flags.
//!
//! Each function is `unsafe` because it asks for the current copy of an object that has not been freed.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Header, Object};

/// The count of an object that only a trace can free, and that only compaction moves.
pub const STUCK: u64 = 0x7f;
pub const ONE: u64 = 1 << Header::COLLECTOR_SHIFT;
pub const COUNT: u64 = STUCK * ONE;
/// Set for the length of a pause.
pub const PINNED: u64 = 0x80 * ONE;
/// A trace has scanned this reference object, so it is older than any snapshot from that one on.
pub const SCANNED: u64 = 0x100 * ONE;

#[inline(always)]
pub fn count(header: Header) -> u64 {
    (header.0 & COUNT) / ONE
}

/// Adds one. A count that reaches `stick_at` sticks.
#[inline(always)]
pub unsafe fn increment(object: Object, stick_at: u64) {
    let change = |header| match count(Header(header)) {
        STUCK => None,
        count if count + 1 == stick_at => Some(header | COUNT),
        _ => Some(header + ONE),
    };
    // SAFETY: see the module.
    let _was = unsafe { object.header_word() }.fetch_update(Relaxed, Relaxed, change);
}

/// Takes one away, and returns `false`. But if that is the last, it changes nothing and returns `true`.
#[inline(always)]
pub unsafe fn decrement_unless_last(object: Object) -> bool {
    let change = |header| (2..STUCK).contains(&count(Header(header))).then(|| header - ONE);
    // SAFETY: see the module.
    let outcome = unsafe { object.header_word() }.fetch_update(Relaxed, Relaxed, change);
    outcome.is_err_and(|header| count(Header(header)) == 1)
}

/// Sets `bits`, unless the object is null.
#[inline]
pub unsafe fn set(object: Object, bits: u64) {
    // SAFETY: see the module.
    unsafe {
        if !object.is_null() && object.header().0 & bits != bits {
            object.header_word().fetch_or(bits, Relaxed);
        }
    }
}

/// Stands in for the increment of a reference whose end no barrier will see.
#[inline]
pub unsafe fn stick(object: Object) {
    // SAFETY: see the module.
    unsafe { set(object, COUNT) }
}
