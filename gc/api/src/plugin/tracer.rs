//! [`RootVisitor`] and [`Tracer`] across the boundary.

use std::ffi::c_void;

use super::bridge::read_sized;
use super::{TracerTable, VisitorTable};
use crate::{Fate, GlobalSlot, HeapSlot, List, Object, PlainSlot, RootVisitor, Tracer};

bridge! {
    VisitorTable, &mut dyn RootVisitor, visitor_methods;
    [unsafe] fn visit_plain(self: &mut Self, slots: &[PlainSlot] as List<'_, PlainSlot>);
    [unsafe] fn visit_global(self: &mut Self, slots: &[GlobalSlot] as List<'_, GlobalSlot>);
}

bridge! {
    TracerTable, &mut dyn Tracer, tracer_methods;
    [unsafe] fn survivor(self: &mut Self, object: Object) -> Object;
    [unsafe] fn refresh_global(self: &mut Self, slot: GlobalSlot) -> Fate;
    [unsafe] fn refresh_field(self: &mut Self, holder: Object, slot: HeapSlot) -> Fate;
    [unsafe] fn keep_field(self: &mut Self, holder: Object, slot: HeapSlot);
    [unsafe] fn store_field(self: &mut Self, holder: Object, slot: HeapSlot, value: Object);
    [unsafe] fn swap_global(self: &mut Self, slot: GlobalSlot, value: Object) -> Object;
}

pub(super) fn lend_visitor<R>(
    mut visitor: &mut dyn RootVisitor,
    callee: impl FnOnce(&VisitorTable) -> R,
) -> R {
    unsafe extern "C" fn is_tenured(state: *mut c_void, object: Object) -> bool {
        // SAFETY: the state is the table's own.
        unsafe { (*state.cast::<&mut dyn RootVisitor>()).is_tenured(object) }
    }
    unsafe extern "C" fn visit_constants(state: *mut c_void, slots: List<'_, PlainSlot>) {
        // SAFETY: the state is the table's own, and the caller keeps the method's contract.
        unsafe { (*state.cast::<&mut dyn RootVisitor>()).visit_constants(&slots) }
    }
    callee(&VisitorTable {
        is_tenured: Some(is_tenured),
        visit_constants: Some(visit_constants),
        ..VisitorTable::forwarding(&raw mut visitor)
    })
}

pub(super) fn lend_tracer<R>(tracer: &mut dyn Tracer, callee: impl FnOnce(&TracerTable) -> R) -> R {
    let shared = &raw mut *tracer;
    // SAFETY: both tables lead to the one tracer, and the callee is in one entry at a time.
    let (visitor, mut tracer) = unsafe { (&mut *shared, &mut *shared) };
    lend_visitor(visitor, |visitor| {
        callee(&TracerTable { visitor, ..TracerTable::forwarding(&raw mut tracer) })
    })
}

/// A plugin's visitor.
pub(super) struct ForeignVisitor {
    table: VisitorTable,
}

impl ForeignVisitor {
    /// # Safety
    /// The table stays valid while the result is used.
    pub unsafe fn new(table: *const VisitorTable) -> Self {
        // SAFETY: the caller's promise.
        Self { table: unsafe { read_sized(table) } }
    }

    fn lacking(&mut self, entry: &str) -> &mut Self {
        panic!("the collector plugin gave a visitor with no `{entry}`")
    }
}

#[deny(clippy::missing_trait_methods)]
impl RootVisitor for ForeignVisitor {
    visitor_methods!();

    unsafe fn visit_constants(&mut self, slots: &[PlainSlot]) {
        // SAFETY: both entries have this method's contract.
        unsafe {
            match self.table.visit_constants {
                Some(entry) => entry(self.table.state, slots.into()),
                None => self.visit_plain(slots),
            }
        }
    }

    fn is_tenured(&self, object: Object) -> bool {
        // SAFETY: the entry has this method's contract.
        self.table.is_tenured.is_some_and(|entry| unsafe { entry(self.table.state, object) })
    }
}

/// A plugin's tracer.
pub(super) struct ForeignTracer {
    table: TracerTable,
    visitor: ForeignVisitor,
}

impl ForeignTracer {
    /// # Safety
    /// The table and its visitor stay valid while the result is used.
    pub unsafe fn new(table: *const TracerTable) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let table = read_sized(table);
            assert!(!table.visitor.is_null(), "the collector plugin gave a tracer with no `visitor`");
            Self { visitor: ForeignVisitor::new(table.visitor), table }
        }
    }

    fn lacking(&mut self, entry: &str) -> &mut Self {
        panic!("the collector plugin gave a tracer with no `{entry}`")
    }
}

#[deny(clippy::missing_trait_methods)]
impl RootVisitor for ForeignTracer {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the same contract.
        unsafe { self.visitor.visit_plain(slots) }
    }

    unsafe fn visit_constants(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the same contract.
        unsafe { self.visitor.visit_constants(slots) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the same contract.
        unsafe { self.visitor.visit_global(slots) }
    }

    fn is_tenured(&self, object: Object) -> bool {
        self.visitor.is_tenured(object)
    }
}

#[deny(clippy::missing_trait_methods)]
impl Tracer for ForeignTracer {
    tracer_methods!();
}
