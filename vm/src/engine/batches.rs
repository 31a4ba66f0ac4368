//! Handing a stack's slots to the collector in batches.

use molt_gc_api::{Object, PlainSlot, RootMode, RootVisitor};
use smallvec::SmallVec;

use super::code::CompiledFrame;
use super::{StackVisitor, visit_stack};
use crate::model::ClassRef;
use crate::thread::Carrier;

const BATCH: usize = 64;

/// Gathers a stack's slots for a collector.
pub(crate) struct Batches<'v> {
    visitor: &'v mut dyn RootVisitor,
    mode: RootMode,
    slots: SmallVec<[PlainSlot; BATCH]>,
    visited: usize,
    last_class: Option<ClassRef>,
    /// Set while it matters, until a slot proves otherwise.
    are_tenured: bool,
}

impl<'v> Batches<'v> {
    /// Returns how many slots `scan` visited.
    pub fn run(visitor: &'v mut dyn RootVisitor, mode: RootMode, scan: impl FnOnce(&mut Self)) -> usize {
        let mut batches =
            Self { visitor, mode, slots: SmallVec::new(), visited: 0, last_class: None, are_tenured: false };
        scan(&mut batches);
        batches.flush();
        batches.visited
    }

    /// How many slots it has been shown.
    pub fn count(&self) -> usize {
        self.visited + self.slots.len()
    }

    /// Runs `scan` to its end, unless a young trace can skip its slots. Returns whether the next can, if they do not change.
    pub fn unless_tenured(&mut self, were_tenured: bool, scan: impl FnOnce(&mut Self)) -> bool {
        if !(were_tenured && self.mode == RootMode::Young) {
            self.are_tenured = !were_tenured && self.mode == RootMode::Young;
            scan(self);
            self.flush();
        }
        were_tenured | std::mem::take(&mut self.are_tenured)
    }

    /// Visits a stopped carrier's own stack, and those of the continuations mounted on it.
    pub fn carrier(&mut self, carrier: &Carrier) {
        self.slot(carrier.java_thread.as_ptr());
        // SAFETY: the carrier is stopped, so its contexts stay mounted and do not run.
        unsafe { carrier.mounted().as_ref().contexts().for_each(|context| visit_stack(context, self)) };
    }
}

impl StackVisitor for Batches<'_> {
    fn slot(&mut self, slot: *mut Object) {
        // SAFETY: the stack reports slots that exist.
        if !unsafe { *slot }.is_null() {
            self.slots.push(PlainSlot::new(slot));
            if self.slots.len() == BATCH {
                self.flush();
            }
        }
    }

    fn class(&mut self, class: ClassRef) {
        if self.mode == RootMode::Unloading
            && let Some(keeper) = class.layout.keeper()
            && self.last_class.replace(class) != Some(class)
        {
            // SAFETY: a class's keeper lasts until the class is freed, and a frame shows that it is in use.
            unsafe { self.visitor.visit_global(&[keeper]) };
        }
    }

    fn compiled(&mut self, frame: &CompiledFrame) {
        frame.code().note_active();
        if self.mode == RootMode::Unloading {
            // SAFETY: the cells last as long as the code, which has a frame.
            unsafe { self.visitor.visit_constants(frame.code().constants()) };
        }
    }

    fn flush(&mut self) {
        if self.slots.is_empty() {
            return;
        }
        // SAFETY: a stack flushes before its slots go away.
        unsafe { self.visitor.visit_plain(&self.slots) };
        // SAFETY: as above.
        let is_tenured = |slot: &PlainSlot| self.visitor.is_tenured(unsafe { slot.read() });
        self.are_tenured = self.are_tenured && self.slots.iter().all(is_tenured);
        self.visited += self.slots.len();
        self.slots.clear();
    }
}
