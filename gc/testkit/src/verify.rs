//! The mock's verifier: the heap is walkable, and every reference leads to the start of an object.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{
    Capabilities, Encoding, GlobalSlot, HeapDescription, Moves, Object, PlainSlot, RootKind, RootMode,
    RootVisitor,
};

use crate::Class;
use crate::delegate::MockDelegate;

struct Roots<'a> {
    encoding: Encoding,
    moves: &'a Moves<'a>,
    objects: Vec<Object>,
}

impl RootVisitor for Roots<'_> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        let objects = slots.iter().map(|slot| unsafe { slot.read() });
        self.objects
            .extend(objects.map(|object| self.moves.resolve(Encoding::WIDE, object.address() as u64)));
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        let encoding = self.encoding.of_globals();
        // SAFETY: the trait's contract.
        let bits = slots.iter().map(|slot| unsafe { slot.as_heap_slot().bits(encoding) });
        self.objects.extend(bits.map(|bits| self.moves.resolve(encoding, bits)));
    }
}

/// Lists the heap's objects, in address order.
///
/// # Safety
/// The world is stopped.
pub unsafe fn objects(vm: &MockDelegate, heap: &HeapDescription<'_>) -> Result<Vec<Object>, String> {
    let mut objects = Vec::new();
    // SAFETY: the caller's promise.
    let walk = unsafe { heap.each_object(vm.classes.table, |object| objects.push(object)) };
    let Err(object) = walk else { return Ok(objects) };
    // SAFETY: the walk has read this header, and looked its class up.
    let index = unsafe { object.header() }.class_index();
    let unloadable = index.checked_sub(Class::Unloadable(0).index());
    if unloadable.is_some_and(|number| !vm.classes.is_loaded(Class::Unloadable(number as usize))) {
        return Err(format!("a class was unloaded while its instance at {object:?} is still in the heap"));
    }
    Err(format!("the heap cannot be walked at {object:?}"))
}

/// # Safety
/// The world is stopped.
pub unsafe fn verify(vm: &MockDelegate, heap: &HeapDescription<'_>) -> Result<(), String> {
    let mut outcome = Ok(());
    // SAFETY: the caller's promise.
    vm.call_back(|gc| outcome = Moves::of(gc, |moves| unsafe { verify_with(vm, heap, moves) }));
    outcome
}

unsafe fn verify_with(
    vm: &MockDelegate,
    heap: &HeapDescription<'_>,
    moves: &Moves<'_>,
) -> Result<(), String> {
    // SAFETY: the caller's promise. A header is read only inside a region.
    unsafe {
        let objects = objects(vm, heap)?;
        let is_bad = |target: &Object| {
            let may_be_stale = heap.forwarding && heap.region_of(target.address()).is_some();
            let current = if may_be_stale { target.header().forwardee().unwrap_or(*target) } else { *target };
            !current.is_null() && objects.binary_search(&current).is_err()
        };
        for kind in RootKind::ALL {
            let mut roots = Roots { encoding: heap.encoding, moves, objects: Vec::new() };
            vm.realms
                .iter()
                .for_each(|realm| realm.visit(kind, RootMode::All, vm.classes.encoding(), &mut roots));
            if let Some(target) = roots.objects.into_iter().find(is_bad) {
                return Err(format!(
                    "the {} were not traced and updated: one holds {target:?}, which is no object",
                    kind.name()
                ));
            }
        }
        // A collector that repairs code lazily does the same with stacks.
        let mut is_lazy = true;
        vm.call_back(|gc| is_lazy = gc.capabilities().contains(Capabilities::CODE_ENTRY_BARRIER));
        let stacks = vm.realms.iter().flat_map(|realm| realm.stacks.iter().zip(&realm.stack_owners));
        let owned =
            stacks.filter(|(_, owner)| !is_lazy && !GlobalSlot::new(owner).read(heap.encoding).is_null());
        if let Some(target) = owned
            .flat_map(|(stack, _)| stack)
            .map(|cell| moves.resolve(Encoding::WIDE, cell.load(Relaxed)))
            .find(is_bad)
        {
            return Err(format!("a continuation's stack lost its object: it holds {target:?}"));
        }
        let mut slots = Vec::new();
        for &holder in &objects {
            let layout = vm.classes.table.layout_of(holder);
            layout.each_slot(holder, |slot| slots.push(slot));
            slots.extend(layout.referent(holder));
            let mut targets =
                slots.drain(..).map(|slot| (slot, moves.resolve(heap.encoding, slot.bits(heap.encoding))));
            if let Some((slot, target)) = targets.find(|(_, target)| is_bad(target)) {
                let blame = vm.realm_of(holder).writers.blame(holder, slot);
                return Err(format!(
                    "a slot of {holder:?} was not traced and updated: it holds {target:?}, which is no object{blame}"
                ));
            }
        }
    }
    Ok(())
}
