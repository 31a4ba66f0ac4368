//! The life of a [`Unit`]: what it keeps alive, and its unlinking and freeing.

use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use parking_lot::{Condvar, Mutex};

use super::registry;
use crate::heap::{Local, Mirrored, Obj, Root, heap};
use crate::model::{ClassRef, Global, Meta, Unit, UnitRef};
use crate::runtime::known::{KnownField, OBJECT_ARRAY};
use crate::runtime::link::hierarchy;
use crate::runtime::{Result, new_array, vm};
use crate::thread::Thread;

const HANDLES_PER_PART: usize = 64;

static KEPT_BY_LOADER: KnownField = KnownField::new("java/lang/ClassLoader", "vmKept");
static KEPT_BY_MIRROR: KnownField = KnownField::new("java/lang/Class", "vmKept");

#[derive(Default)]
pub(crate) struct Units {
    /// Those that can die, and have not been unlinked.
    unloadable: Mutex<HashSet<UnitRef>>,
    pub(super) created: AtomicUsize,
    /// Those that are ready to be freed, off the collector's path.
    deferred: Mutex<Vec<DeadUnit>>,
    deferred_added: Condvar,
    unloader: OnceLock<()>,
}

/// Makes a unit that lives as long as `anchor`, or for ever. Only [`DeadUnit::free_part`] frees it.
pub(super) fn create_unit(anchor: Option<Obj<'_>>) -> UnitRef {
    let anchor = anchor.map(|anchor| heap().globals.class.insert(anchor));
    let unit = Meta::from_box(Box::new(Unit { anchor, ..Unit::default() }));
    if anchor.is_some() {
        vm().classes.units.created.fetch_add(1, Relaxed);
        vm().classes.units.unloadable.lock().insert(unit);
    }
    unit
}

/// A null handle that lasts as long as the unit. What is put in it must be [chained](chain).
pub(super) fn reserve_handle(unit: UnitRef) -> Global {
    if !unit.is_unloadable() {
        return heap().globals.strong.reserve();
    }
    let handle = heap().globals.class.reserve();
    unit.owned.lock().handles.push(handle);
    handle
}

/// Makes `object` reachable from the anchor, if there is one.
pub(super) fn chain(t: &mut Thread, unit: UnitRef, object: Local) -> Result<()> {
    let Some(anchor) = unit.anchor else { return Ok(()) };
    let class = OBJECT_ARRAY.load(t)?;
    let node = new_array(t, class, 2)?.get(t);
    node.set_element(0, Some(object.get(t)));
    let anchor = anchor.get(t).expect("a unit in use has its anchor");
    let head = if unit.is_loader() { &KEPT_BY_LOADER } else { &KEPT_BY_MIRROR };
    let _one_at_a_time = unit.owned.lock();
    node.set_element(1, anchor.get_ref(head));
    anchor.set_ref(head, Some(node));
    Ok(())
}

/// Keeps `object` for as long as the unit lives.
pub(crate) fn keep(t: &mut Thread, unit: UnitRef, object: Local) -> Result<Global> {
    chain(t, unit, object)?;
    let handle = reserve_handle(unit);
    handle.set(t, Some(object.get(t)));
    Ok(handle)
}

/// Keeps a class of any unit loaded for as long as this one lives.
pub(crate) fn depend_on(t: &mut Thread, unit: UnitRef, class: ClassRef) -> Result<()> {
    if class.is_unloadable() && class.unit() != unit {
        let mirror = class.mirror(t).local();
        keep(t, unit, mirror)?;
    }
    Ok(())
}

/// The units that can die and have not been unlinked.
pub fn unloadable_units() -> Vec<UnitRef> {
    vm().classes.units.unloadable.lock().iter().copied().collect()
}

/// Takes a dead unit off the list of those that can die.
///
/// # Safety
/// The unit's anchor must be dead. Its classes, and those of every unit that died with it, must go through
/// [`unlink_class`] before any is freed.
pub unsafe fn unlink(unit: UnitRef) -> DeadUnit {
    vm().classes.units.unloadable.lock().remove(&unit);
    vm().classes.metaspace.note_dead(unit.bytes());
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
        owned.handles.drain(kept..).for_each(|handle| heap().globals.class.release(handle));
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
        unit.anchor.inspect(|&anchor| heap().globals.class.release(anchor));
        vm().classes.metaspace.note_freed(unit.bytes());
        None
    }
}

/// Leaves a unit to the unloader thread.
///
/// # Safety
/// As for [`DeadUnit::free_part`].
pub(crate) unsafe fn defer_freeing(unit: DeadUnit) {
    let units = &vm().classes.units;
    units.deferred.lock().push(unit);
    units.deferred_added.notify_one();
    units.unloader.get_or_init(|| {
        let unloader = |t: &mut Thread| loop {
            t.blocking(|| {
                units.deferred_added.wait_while(&mut units.deferred.lock(), |units| units.is_empty())
            });
            free_deferred_units(t);
        };
        // Without the thread, the units wait for the last collection before an `OutOfMemoryError`.
        let _detached = vm().threads.spawn("Class Unloader".into(), 0, unloader);
    });
}

/// Frees the dead units that wait for the unloader thread.
pub(crate) fn free_deferred_units(t: &mut Thread) {
    let deferred = &vm().classes.units.deferred;
    while let Some(unit) = { deferred.lock().pop() } {
        // SAFETY: a unit is deferred at the point where it could have been freed.
        let rest = unsafe { unit.free_part() };
        deferred.lock().extend(rest);
        t.safepoint();
    }
}
