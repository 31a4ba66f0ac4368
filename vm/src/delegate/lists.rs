//! Objects that are listed when they are made: those with finalizers, and ownable synchronizers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::exception::Result;
use crate::heap::{Global, Local};
use crate::known::KnownMethod;
use crate::model::Listing;
use crate::thread::Thread;
use crate::vm;

pub(super) const SHARDS: usize = 256;

static REGISTER_FINALIZER: KnownMethod =
    KnownMethod::new("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V");

/// Weak handles, spread out so that a sweep can yield between shards.
static SYNCHRONIZERS: [Mutex<Vec<Global>>; SHARDS] = [const { Mutex::new(Vec::new()) }; SHARDS];
static NEXT_SHARD: AtomicUsize = AtomicUsize::new(0);

/// Called when `Object.<init>` returns for, or `clone` makes, an object whose class has a [`Listing`].
pub fn register(t: &mut Thread, object: Local) -> Result<()> {
    let listing = object.get(t).class().listing;
    if listing.contains(Listing::SYNCHRONIZER) {
        let handle = vm().globals.weak.insert(object.get(t));
        SYNCHRONIZERS[NEXT_SHARD.fetch_add(1, Relaxed) % SHARDS].lock().push(handle);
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
    SYNCHRONIZERS.iter().flat_map(live).collect()
}

pub(super) fn sweep(shard: usize) {
    let mut handles = SYNCHRONIZERS[shard].lock();
    handles.extract_if(.., |handle| handle.is_cleared()).for_each(|handle| vm().globals.weak.release(handle));
}
