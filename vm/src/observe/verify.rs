//! `--gc-verify`: every root and every field must lead to the start of an object.
//!
//! The heap is read only through the collector's description of it, so this works for any collector.

use std::fmt::Display;

use molt_gc_api::{
    ARRAY_BASE, Budget, Encoding, GlobalSlot, HeapDescription, HeapSlot, Kind, Moves, OBJECT_ALIGNMENT,
    Object, PlainSlot, RootKind, RootMode, RootVisitor,
};

use crate::continuation;
use crate::delegate::Walk;
use crate::engine::Batches;
use crate::heap::heap;
use crate::model::{ClassRef, Location};

/// Where objects start.
struct Starts<'h> {
    heap: &'h HeapDescription<'h>,
    lowest: usize,
    bits: Vec<u64>,
}

impl<'h> Starts<'h> {
    fn find(heap: &'h HeapDescription<'h>) -> Result<Self, String> {
        let lowest = heap.regions.first().map_or(0, |region| region.start);
        let highest = heap.regions.iter().map(|region| region.top).max().unwrap_or(0);
        let mut bits = vec![0; ((highest - lowest) / OBJECT_ALIGNMENT).div_ceil(64)];
        each_object(heap, |object| {
            let index = (object.address() - lowest) / OBJECT_ALIGNMENT;
            bits[index / 64] |= 1 << (index % 64);
        })?;
        Ok(Self { heap, lowest, bits })
    }

    fn is_start(&self, object: Object) -> bool {
        let index = object.address().wrapping_sub(self.lowest) / OBJECT_ALIGNMENT;
        object.address().is_multiple_of(OBJECT_ALIGNMENT)
            && self.bits.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    #[inline]
    fn accepts(&self, value: Object) -> bool {
        value.is_null() || self.is_start(value) || self.is_abandoned_copy(value)
    }

    fn is_abandoned_copy(&self, value: Object) -> bool {
        self.heap.forwarding
            && self.heap.region_of(value.address()).is_some()
            // SAFETY: the address is in the used part of a region.
            && unsafe { value.header() }.forwardee().is_some_and(|current| self.is_start(current))
    }

    fn fault(&self, slot: usize, holder: impl Display, value: Object) -> String {
        let place = match self.heap.region_of(value.address()) {
            Some(region) => format!("is in {} but is not the start of a live object", region.name.as_str()),
            None => "is in no used part of the heap".into(),
        };
        format!("the slot at {slot:#x} of {holder} holds {value:?}, which {place}")
    }
}

fn each_object(heap: &HeapDescription<'_>, visit: impl FnMut(Object)) -> Result<(), String> {
    // SAFETY: the collector describes its own heap with the world stopped, and the table covers every index.
    unsafe { heap.each_object(crate::heap::heap().classes, visit) }.map_err(|object| {
        // SAFETY: the walk just read this header.
        let header = unsafe { object.header() }.0;
        format!("the object at {object:?}, with header {header:#x}, has no class or overruns its region")
    })
}

/// Remembers the first bad slot that it is shown.
struct FirstBad<'s> {
    starts: &'s Starts<'s>,
    moves: &'s Moves<'s>,
    found: Option<(usize, Object)>,
}

impl FirstBad<'_> {
    /// # Safety
    /// The slot exists.
    #[inline]
    unsafe fn test(&mut self, slot: usize, encoding: Encoding) {
        // SAFETY: the caller's promise.
        let value = self.moves.resolve(encoding, unsafe { HeapSlot::from_address(slot).bits(encoding) });
        if !self.starts.accepts(value) {
            self.found.get_or_insert((slot, value));
        }
    }
}

impl RootVisitor for FirstBad<'_> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the slots exist.
        slots.iter().for_each(|slot| unsafe { self.test(slot.address(), Encoding::WIDE) });
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        let encoding = self.starts.heap.encoding;
        // SAFETY: the slots exist.
        slots.iter().for_each(|slot| unsafe { self.test(slot.address(), encoding.of_globals()) });
    }
}

pub(super) fn check(heap: &HeapDescription<'_>) -> Result<(), String> {
    Moves::of(&*crate::heap::heap().collector, |moves| check_with(heap, moves))
}

fn check_with(heap: &HeapDescription<'_>, moves: &Moves<'_>) -> Result<(), String> {
    let starts = Starts::find(heap)?;
    let mut bad = FirstBad { starts: &starts, moves, found: None };
    for kind in RootKind::ALL {
        let _all_of_it = Walk::new(kind, RootMode::All).advance(&mut bad, &mut { Budget::UNLIMITED });
        if let Some((slot, value)) = bad.found {
            return Err(starts.fault(slot, format_args!("the {}", kind.name()), value));
        }
    }
    let mut holder = None;
    each_object(heap, |object| {
        if holder.is_none() {
            // SAFETY: the walk yields whole objects.
            unsafe { check_object(object, &mut bad) };
            holder = bad.found.map(|_| object);
        }
    })?;
    match holder.zip(bad.found) {
        // SAFETY: the walk yielded the holder.
        Some((holder, (slot, value))) => Err(starts.fault(slot, unsafe { describe(holder, slot) }, value)),
        None => Ok(()),
    }
}

/// # Safety
/// The object must be whole, and the world stopped.
unsafe fn check_object(object: Object, bad: &mut FirstBad<'_>) {
    let encoding = bad.starts.heap.encoding;
    // SAFETY: as the caller promises.
    unsafe {
        let layout = heap().classes.layout_of(object);
        let mut test = |slot: HeapSlot| bad.test(slot.address(), encoding);
        layout.each_slot(object, &mut test);
        layout.referent(object).map(test);
        if layout.kind == Kind::Continuation {
            Batches::run(bad, RootMode::All, |batches| continuation::visit_parked(object, batches));
        }
    }
}

/// # Safety
/// The holder must be whole.
unsafe fn describe(holder: Object, slot: usize) -> String {
    // SAFETY: a Java class starts with its layout.
    let class =
        unsafe { ClassRef::from_address(std::ptr::from_ref(heap().classes.layout_of(holder)) as usize) };
    let offset = slot.wrapping_sub(holder.address());
    let field = class.ancestry().find_map(|class| {
        let mut fields = class.fields.iter();
        fields
            .find(|field| field.location == Location::Instance(offset as u32))
            .map(|field| field.name().to_string())
    });
    let part = match field {
        Some(name) => format!("field {name}"),
        None if class.is_array() => {
            format!("element {}", (offset - ARRAY_BASE) >> class.layout.element_shift)
        }
        None => "its parked stack".into(),
    };
    format!("the {class} at {holder:?} ({part})")
}
