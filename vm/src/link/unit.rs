//! The unit of unloading: a loader with its classes, or one weak hidden class.
//!
//! A unit's *anchor* is the loader object or the hidden class's mirror. Whatever the unit needs from the
//! heap is chained off the anchor, so the VM's handles to those objects can be weak, and the unit is dead
//! exactly when its anchor is. Units that can never die have no anchor and use strong handles.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use hashbrown::HashSet;
use parking_lot::Mutex;

use super::{Loader, hierarchy, metaspace, registry};
use crate::exception::Result;
use crate::heap::{Global, Local, Obj};
use crate::known::{KnownField, OBJECT_ARRAY};
use crate::model::{Class, ClassRef, Meta};
use crate::thread::Thread;
use crate::vm;

pub type UnitRef = Meta<Unit>;

const HANDLES_PER_PART: usize = 64;

static KEPT_BY_LOADER: KnownField = KnownField::new("java/lang/ClassLoader", "vmKept");
static KEPT_BY_MIRROR: KnownField = KnownField::new("java/lang/Class", "vmKept");

static UNLOADABLE: LazyLock<Mutex<HashSet<UnitRef>>> = LazyLock::new(Mutex::default);
static CREATED: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct Unit {
    anchor: Option<Global>,
    pub(super) loader: OnceLock<Box<Loader>>,
    owned: Mutex<Owned>,
    bytes: AtomicUsize,
    has_native_library: AtomicBool,
}

#[derive(Default)]
struct Owned {
    /// Each came from a `Box`.
    classes: Vec<ClassRef>,
    handles: Vec<Global>,
}

impl Unit {
    /// Makes a unit that lives as long as `anchor`, or for ever. Only [`DeadUnit::free_part`] frees it.
    pub(super) fn create(anchor: Option<Obj<'_>>) -> UnitRef {
        let anchor = anchor.map(|anchor| vm().globals.class.insert(anchor));
        let unit = Meta::from_box(Box::new(Unit { anchor, ..Unit::default() }));
        if anchor.is_some() {
            CREATED.fetch_add(1, Relaxed);
            UNLOADABLE.lock().insert(unit);
        }
        unit
    }

    /// The slot whose object's death is the unit's. `None` if it cannot die.
    pub fn anchor(&self) -> Option<Global> {
        self.anchor
    }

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

    pub(super) fn charge(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        metaspace::charge(bytes, self.is_unloadable());
    }

    pub(super) fn adopt(&self, class: Box<Class>) -> ClassRef {
        let class = Meta::from_box(class);
        self.owned.lock().classes.push(class);
        class
    }

    /// A null handle that lasts as long as the unit. What is put in it must be [chained](Self::chain).
    pub(super) fn reserve_handle(&self) -> Global {
        if !self.is_unloadable() {
            return vm().globals.strong.reserve();
        }
        let handle = vm().globals.class.reserve();
        self.owned.lock().handles.push(handle);
        handle
    }

    /// Makes `object` reachable from the anchor, if there is one.
    pub(super) fn chain(&self, t: &mut Thread, object: Local) -> Result<()> {
        let Some(anchor) = self.anchor else { return Ok(()) };
        let class = OBJECT_ARRAY.load(t)?;
        let node = t.new_array(class, 2)?.get(t);
        node.set_element(0, Some(object.get(t)));
        let anchor = anchor.get(t).expect("a unit in use has its anchor");
        let head = if self.is_loader() { &KEPT_BY_LOADER } else { &KEPT_BY_MIRROR };
        let _one_at_a_time = self.owned.lock();
        node.set_element(1, anchor.get_ref(head));
        anchor.set_ref(head, Some(node));
        Ok(())
    }

    /// Keeps `object` for as long as the unit lives.
    pub(super) fn keep(&self, t: &mut Thread, object: Local) -> Result<Global> {
        self.chain(t, object)?;
        let handle = self.reserve_handle();
        handle.set(t, Some(object.get(t)));
        Ok(handle)
    }

    /// Keeps a class of any unit loaded for as long as this one lives.
    pub(super) fn depend_on(&self, t: &mut Thread, class: ClassRef) -> Result<()> {
        if class.is_unloadable() && !std::ptr::eq(&*class.unit(), self) {
            let mirror = class.mirror(t).local();
            self.keep(t, mirror)?;
        }
        Ok(())
    }
}

/// The units that can die and have not been unlinked.
pub fn unloadable_units() -> Vec<UnitRef> {
    UNLOADABLE.lock().iter().copied().collect()
}

pub(super) fn units_created() -> usize {
    CREATED.load(Relaxed)
}

/// Takes a dead unit off the list of those that can die.
///
/// # Safety
/// The unit's anchor must be dead. Its classes, and those of every unit that died with it, must go through
/// [`unlink_class`] before any is freed.
pub unsafe fn unlink(unit: UnitRef) -> DeadUnit {
    UNLOADABLE.lock().remove(&unit);
    metaspace::note_dead(unit.bytes());
    DeadUnit(unit)
}

/// Removes every way to a dead class from the linker's tables. Its layout stays in the class table.
pub fn unlink_class(class: ClassRef) {
    hierarchy::forget(class);
    registry::withdraw(class);
}

/// An unlinked unit, whose metadata waits until no walk of the heap can meet one of its objects.
#[must_use]
pub struct DeadUnit(UnitRef);

impl Deref for DeadUnit {
    type Target = Unit;

    fn deref(&self) -> &Unit {
        &self.0
    }
}

impl DeadUnit {
    /// Frees one class or a few handles, and returns the unit if anything is left of it.
    ///
    /// # Safety
    /// Nothing may use its classes again, not even to step over a dead object.
    pub unsafe fn free_part(self) -> Option<Self> {
        let mut owned = self.owned.lock();
        let kept = owned.handles.len().saturating_sub(HANDLES_PER_PART);
        owned.handles.drain(kept..).for_each(|handle| vm().globals.class.release(handle));
        if let Some(class) = owned.classes.pop() {
            registry::release_index(class.index);
            // SAFETY: `adopt` took the class from a box, and the caller vouches that it is unused.
            drop(unsafe { class.into_box() });
        }
        let is_empty = owned.handles.is_empty() && owned.classes.is_empty();
        drop(owned);
        if !is_empty {
            return Some(self);
        }
        // SAFETY: `create` boxed the unit, and `unlink` made this its only owner.
        let unit = unsafe { self.0.into_box() };
        unit.anchor.inspect(|&anchor| vm().globals.class.release(anchor));
        metaspace::note_freed(unit.bytes());
        None
    }
}
