//! Objects that are listed when they are made: those with finalizers, and ownable synchronizers.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::known::KnownMethod;
use super::{Result, vm};
use crate::heap::{Local, WeakRoot, heap};
use crate::model::{Global, Listing};
use crate::thread::Thread;

pub(crate) const SYNCHRONIZER_SHARDS: usize = 256;

static REGISTER_FINALIZER: KnownMethod =
    KnownMethod::new("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V");

/// Weak handles, spread out so that a sweep can yield between shards.
pub(crate) struct Synchronizers {
    shards: [Mutex<Vec<Global>>; SYNCHRONIZER_SHARDS],
    added: AtomicUsize,
}

impl Default for Synchronizers {
    fn default() -> Self {
        Self { shards: [const { Mutex::new(Vec::new()) }; _], added: 0.into() }
    }
}

/// Called when `Object.<init>` returns for, or `clone` makes, an object whose class has a [`Listing`].
pub fn register(t: &mut Thread, object: Local) -> Result<()> {
    let listing = object.get(t).class().listing;
    if listing.contains(Listing::SYNCHRONIZER) {
        let handle = heap().globals.weak.insert(object.get(t));
        let Synchronizers { shards, added } = &vm().objects.synchronizers;
        shards[added.fetch_add(1, Relaxed) % SYNCHRONIZER_SHARDS].lock().push(handle);
    }
    if listing.contains(Listing::FINALIZER) {
        REGISTER_FINALIZER.call(t, &[object.into()])?;
    }
    Ok(())
}

/// Every `AbstractOwnableSynchronizer` that is not known to be dead.
pub fn ownable_synchronizers(t: &Thread) -> Vec<Local> {
    let live = |shard: &Mutex<Vec<Global>>| -> Vec<_> {
        shard.lock().iter().filter_map(|handle| Some(handle.get_weak(t)?.local())).collect()
    };
    vm().objects.synchronizers.shards.iter().flat_map(live).collect()
}

pub(crate) fn sweep_synchronizers(shard: usize) {
    let mut handles = vm().objects.synchronizers.shards[shard].lock();
    handles
        .extract_if(.., |handle| handle.is_cleared())
        .for_each(|handle| heap().globals.weak.release(handle));
}
