//! The unit of unloading: a loader with its classes, or one weak hidden class.
//!
//! A unit's *anchor* is the loader object or the hidden class's mirror. Whatever the unit needs from the
//! heap is chained off the anchor, so the VM's handles to those objects can be weak, and the unit is dead
//! exactly when its anchor is. Units that can never die have no anchor and use strong handles.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use super::{Class, ClassRef, Global, Loader, Meta};

pub type UnitRef = Meta<Unit>;

#[derive(Default)]
pub struct Unit {
    /// The slot whose object's death is the unit's. `None` if it cannot die.
    pub(crate) anchor: Option<Global>,
    pub(crate) loader: OnceLock<Box<Loader>>,
    pub(crate) owned: Mutex<Owned>,
    pub(crate) bytes: AtomicUsize,
    pub(crate) has_native_library: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Owned {
    /// Each came from a `Box`.
    pub(crate) classes: Vec<ClassRef>,
    pub(crate) handles: Vec<Global>,
}

impl Unit {
    pub fn is_unloadable(&self) -> bool {
        self.anchor.is_some()
    }

    pub fn is_loader(&self) -> bool {
        self.loader.get().is_some()
    }

    /// The classes that go with the unit, array classes included.
    pub fn classes(&self) -> Vec<ClassRef> {
        self.owned.lock().classes.clone()
    }

    /// The size of its metadata.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn has_native_library(&self) -> bool {
        self.has_native_library.load(Relaxed)
    }

    pub fn note_native_library(&self) {
        self.has_native_library.store(true, Relaxed);
    }

    pub(crate) fn adopt(&self, class: Box<Class>) -> ClassRef {
        let class = Meta::from_box(class);
        self.owned.lock().classes.push(class);
        class
    }
}
