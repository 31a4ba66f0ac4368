//! Counts class metadata, which lies outside the heap and so would never cause a collection by itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use molt_gc_api::Cause;

use crate::exception::Result;
use crate::thread::Thread;
use crate::{UnloadPolicy, delegate, vm};

const LOWEST_THRESHOLD: usize = 21 << 20;
/// Other threads may take the room that a collection made, so one failure does not prove exhaustion.
const ATTEMPTS: usize = 3;
const DISPOSAL_CHECK_INTERVAL: Duration = Duration::from_millis(2);

static USED: AtomicUsize = AtomicUsize::new(0);
/// The part of `USED` that a collection could find dead.
static UNLOADABLE: AtomicUsize = AtomicUsize::new(0);
/// The part of `USED` that is dead, and waits until no walk of the heap needs it.
static DEAD: AtomicUsize = AtomicUsize::new(0);
/// The value of `UNLOADABLE` at which to ask for a collection.
static THRESHOLD: AtomicUsize = AtomicUsize::new(LOWEST_THRESHOLD);

pub(super) fn used() -> usize {
    USED.load(Relaxed)
}

pub(super) fn charge(bytes: usize, unloadable: bool) {
    USED.fetch_add(bytes, Relaxed);
    if unloadable {
        UNLOADABLE.fetch_add(bytes, Relaxed);
    }
}

pub(super) fn note_dead(bytes: usize) {
    DEAD.fetch_add(bytes, Relaxed);
    let left = UNLOADABLE.fetch_sub(bytes, Relaxed) - bytes;
    THRESHOLD.fetch_min(threshold_above(left), Relaxed);
}

pub(super) fn note_freed(bytes: usize) {
    DEAD.fetch_sub(bytes, Relaxed);
    USED.fetch_sub(bytes, Relaxed);
}

fn threshold_above(bytes: usize) -> usize {
    LOWEST_THRESHOLD.max(bytes * 2)
}

/// Holds the thread back while more dead metadata waits than the options allow.
fn await_disposal(t: &mut Thread) {
    let holds_too_much = || DEAD.load(Relaxed) > vm().options.dead_metadata_limit;
    while holds_too_much() {
        delegate::free_deferred_units(t);
        if holds_too_much() {
            delegate::collect(t, Cause::MetadataGrowth);
            t.blocking(|| std::thread::sleep(DISPOSAL_CHECK_INTERVAL));
        }
    }
}

/// Collects if metadata has grown enough, and throws `OutOfMemoryError` if `bytes` more do not fit.
pub(super) fn make_room(t: &mut Thread, bytes: usize) -> Result<()> {
    await_disposal(t);
    let options = &vm().options;
    let unloadable = UNLOADABLE.load(Relaxed);
    let raise = |threshold| (unloadable > threshold).then(|| threshold_above(unloadable));
    let has_grown = THRESHOLD.fetch_update(Relaxed, Relaxed, raise).is_ok();
    if has_grown && options.unload_policy != UnloadPolicy::Never {
        delegate::collect(t, Cause::MetadataGrowth);
    }
    let fits = || options.max_metaspace.is_none_or(|limit| used() + bytes <= limit);
    for _ in 0..ATTEMPTS {
        if fits() {
            return Ok(());
        }
        delegate::collect(t, Cause::LastResort);
    }
    if fits() { Ok(()) } else { Err(t.throw_out_of_memory("Metaspace")) }
}
