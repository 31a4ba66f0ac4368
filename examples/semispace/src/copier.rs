//! Cheney's algorithm: the copies are their own work list.

use std::ops::Range;

use molt_gc_api::{
    ClassTable, Encoding, Fate, GlobalSlot, Header, HeapSlot, Kind, Object, PlainSlot, RootKind, RootMode,
    RootVisitor, Step, Trace, Tracer,
};
use molt_gc_kit::{Cycle, Drain, Space, update_global, update_plain};

/// Moves every live object out of `condemned`. It exists only while the world is stopped, and is given
/// only slots and objects that exist: that is the reason for each `unsafe` block here.
pub struct Copier<'a> {
    pub cycle: &'a Cycle<'a>,
    pub trace: Trace,
    pub mode: RootMode,
    pub classes: ClassTable,
    pub encoding: Encoding,
    pub condemned: Range<usize>,
    pub to: &'a Space,
    /// The copies below this address refer to no condemned object.
    pub scanned: usize,
}

impl Copier<'_> {
    /// Copies what the roots reach, then lets the VM deal with references, weak tables and classes.
    pub fn run(mut self) {
        let (cycle, trace) = (self.cycle, self.trace);
        cycle.walk_roots(&RootKind::STRONG, self.mode, &mut self);
        cycle.phase("Copy", || self.drain());
        cycle.run_steps(trace, &Step::AFTER_MARKING, &mut self);
        cycle.run_steps(trace, &[Step::FreeClasses], &mut self);
    }

    /// Where the object is now, unless it is condemned and has not been reached.
    fn current(&self, object: Object) -> Option<Object> {
        if self.condemned.contains(&object.address()) {
            // SAFETY: see the type.
            unsafe { object.header() }.forwardee()
        } else {
            Some(object)
        }
    }

    fn forward(&mut self, object: Object) -> Object {
        // SAFETY: see the type.
        self.current(object).unwrap_or_else(|| unsafe {
            let size = self.classes.size_of(object);
            let copy = Object::from_address(
                self.to.claim(size, size).expect("room for all that is condemned").start,
            );
            (copy.address() as *mut u8).copy_from_nonoverlapping(object.address() as *const u8, size);
            object.set_header(Header::forwarding_to(copy));
            copy
        })
    }

    /// Copies all that `object` keeps alive.
    pub fn scan(&mut self, object: Object) {
        let delegate = self.cycle.delegate();
        // SAFETY: see the type.
        unsafe {
            let layout = self.classes.layout_of(object);
            layout.each_slot(object, |slot| self.keep_field(object, slot));
            if let Some(referent) = layout.referent(object)
                && self.refresh_field(object, referent) == Fate::Dead
                && !delegate.discover(self.trace, 0, object)
            {
                self.keep_field(object, referent);
            }
            if layout.kind == Kind::Continuation {
                delegate.scan_continuation(object, self.mode, self);
            }
            if self.mode == RootMode::Unloading {
                self.visit_global(layout.keeper().as_slice());
            }
        }
    }

    fn fate(&self, object: Object, update: impl FnOnce(Object)) -> Fate {
        match self.current(object) {
            Some(Object::NULL) => Fate::Empty,
            Some(current) => {
                update(current);
                Fate::Live
            }
            None => Fate::Dead,
        }
    }
}

impl Drain for Copier<'_> {
    fn drain(&mut self) {
        while self.scanned < self.to.used().end {
            let object = Object::from_address(self.scanned);
            // SAFETY: see the type.
            self.scanned += unsafe { self.classes.size_of(object) };
            self.scan(object);
        }
    }
}

impl RootVisitor for Copier<'_> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: see the type.
        unsafe { update_plain(slots, |object| self.forward(object)) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: see the type.
        unsafe { update_global(slots, |object| self.forward(object)) }
    }
}

impl Tracer for Copier<'_> {
    unsafe fn survivor(&mut self, object: Object) -> Object {
        self.current(object).unwrap_or(Object::NULL)
    }

    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate {
        // SAFETY: see the type.
        unsafe { self.fate(slot.read(self.encoding), |current| slot.write(self.encoding, current)) }
    }

    unsafe fn refresh_field(&mut self, _holder: Object, slot: HeapSlot) -> Fate {
        // SAFETY: see the type.
        unsafe { self.fate(slot.read(self.encoding), |current| slot.write(self.encoding, current)) }
    }

    unsafe fn keep_field(&mut self, _holder: Object, slot: HeapSlot) {
        // SAFETY: see the type.
        unsafe { slot.write(self.encoding, self.forward(slot.read(self.encoding))) }
    }

    unsafe fn store_field(&mut self, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe { slot.write(self.encoding, value) }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: see the type.
        unsafe { slot.replace(self.encoding, value) }
    }
}
