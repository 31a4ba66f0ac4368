//! Counts class metadata, which lies outside the heap and so would never cause a collection by itself.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use molt_gc_api::Cause;

use super::free_deferred_units;
use crate::model::UnitRef;
use crate::options::UnloadPolicy;
use crate::runtime::{Result, collect, throw_out_of_memory, vm};
use crate::thread::Thread;

const LOWEST_THRESHOLD: usize = 21 << 20;
/// Less freed metadata than this is not worth a search of the allocator's lists.
const LEAST_TO_RETURN: usize = 1 << 20;
/// Other threads may take the room that a collection made, so one failure does not prove exhaustion.
const ATTEMPTS: usize = 3;
const DISPOSAL_CHECK_INTERVAL: Duration = Duration::from_millis(2);

pub(crate) struct Metaspace {
    used: AtomicUsize,
    /// The part of `used` that a collection could find dead.
    unloadable: AtomicUsize,
    /// The part of `used` that is dead, and waits until no walk of the heap needs it.
    dead: AtomicUsize,
    /// The value of `unloadable` at which to ask for a collection.
    threshold: AtomicUsize,
    /// What has been freed since the allocator last gave memory back.
    unreturned: AtomicUsize,
}

impl Default for Metaspace {
    fn default() -> Self {
        Self {
            used: 0.into(),
            unloadable: 0.into(),
            dead: 0.into(),
            unreturned: 0.into(),
            threshold: LOWEST_THRESHOLD.into(),
        }
    }
}

impl Metaspace {
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn charge(&self, unit: UnitRef, bytes: usize) {
        unit.bytes.fetch_add(bytes, Relaxed);
        self.used.fetch_add(bytes, Relaxed);
        if unit.is_unloadable() {
            self.unloadable.fetch_add(bytes, Relaxed);
        }
    }

    pub fn note_dead(&self, bytes: usize) {
        self.dead.fetch_add(bytes, Relaxed);
        let left = self.unloadable.fetch_sub(bytes, Relaxed) - bytes;
        self.threshold.fetch_min(threshold_above(left), Relaxed);
    }

    pub fn note_freed(&self, bytes: usize) {
        self.dead.fetch_sub(bytes, Relaxed);
        self.used.fetch_sub(bytes, Relaxed);
        self.unreturned.fetch_add(bytes, Relaxed);
    }
}

fn threshold_above(bytes: usize) -> usize {
    LOWEST_THRESHOLD.max(bytes * 2)
}

/// Gives the system the memory of unloaded classes, which the allocator would keep at its peak.
pub(crate) fn return_metadata(t: &mut Thread) {
    free_deferred_units(t);
    let take = |bytes| (bytes >= LEAST_TO_RETURN).then_some(0);
    if vm().classes.metaspace.unreturned.fetch_update(Relaxed, Relaxed, take).is_ok() {
        t.blocking(molt_host::return_free_memory);
    }
}

/// Holds the thread back while more dead metadata waits than the options allow.
fn await_disposal(t: &mut Thread) {
    let holds_too_much = || vm().classes.metaspace.dead.load(Relaxed) > vm().options.dead_metadata_limit;
    while holds_too_much() {
        free_deferred_units(t);
        if holds_too_much() {
            collect(t, Cause::MetadataGrowth);
            t.blocking(|| std::thread::sleep(DISPOSAL_CHECK_INTERVAL));
        }
    }
}

/// Collects if metadata has grown enough, and throws `OutOfMemoryError` if `bytes` more do not fit.
pub(super) fn make_room(t: &mut Thread, bytes: usize) -> Result<()> {
    await_disposal(t);
    let (options, metaspace) = (&vm().options, &vm().classes.metaspace);
    let unloadable = metaspace.unloadable.load(Relaxed);
    let raise = |threshold| (unloadable > threshold).then(|| threshold_above(unloadable));
    let has_grown = metaspace.threshold.fetch_update(Relaxed, Relaxed, raise).is_ok();
    if has_grown && options.unload_policy != UnloadPolicy::Never {
        collect(t, Cause::MetadataGrowth);
    }
    let fits = || options.max_metaspace.is_none_or(|limit| metaspace.used() + bytes <= limit);
    for _ in 0..ATTEMPTS {
        if fits() {
            return Ok(());
        }
        collect(t, Cause::LastResort);
    }
    if fits() { Ok(()) } else { Err(throw_out_of_memory(t, "Metaspace")) }
}
