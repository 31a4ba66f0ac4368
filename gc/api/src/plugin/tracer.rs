//! [`RootVisitor`] and [`Tracer`] across the boundary.

use super::bridge::read_sized;
use super::{TracerTable, VisitorTable};
use crate::{Fate, GlobalSlot, HeapSlot, List, Object, PlainSlot, RootVisitor, Tracer};

bridge! {
    self.visitor: VisitorTable, *mut (dyn RootVisitor + '_);
    visitor_methods {
        [unsafe] fn visit_plain(&mut self, slots: &[PlainSlot] as List<PlainSlot>);
        [unsafe] fn visit_constants(&mut self, slots: &[PlainSlot] as List<PlainSlot>)
            = self.visit_plain(slots);
        [unsafe] fn visit_global(&mut self, slots: &[GlobalSlot] as List<GlobalSlot>);
        fn is_tenured(&self, object: Object) -> bool = false;
    }
}

bridge! {
    self.tracer: TracerTable, *mut (dyn Tracer + '_);
    tracer_methods {
        [unsafe] fn survivor(&mut self, object: Object) -> Object;
        [unsafe] fn refresh_global(&mut self, slot: GlobalSlot) -> Fate;
        [unsafe] fn refresh_field(&mut self, holder: Object, slot: HeapSlot) -> Fate;
        [unsafe] fn keep_field(&mut self, holder: Object, slot: HeapSlot);
        [unsafe] fn store_field(&mut self, holder: Object, slot: HeapSlot, value: Object);
        [unsafe] fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object;
    }
}

/// A plugin's tracer, or a visitor alone.
pub(super) struct ForeignTracer {
    visitor: VisitorTable,
    tracer: TracerTable,
}

impl ForeignTracer {
    /// # Safety
    /// The table and its visitor stay valid while the result is used.
    pub unsafe fn new(table: *const TracerTable) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let tracer = read_sized(table);
            assert!(!tracer.visitor.is_null(), "the collector plugin gave a tracer with no `visitor`");
            Self { visitor: read_sized(tracer.visitor), tracer }
        }
    }

    /// # Safety
    /// The table stays valid while the result is used.
    pub unsafe fn of_visitor(table: *const VisitorTable) -> impl RootVisitor {
        // SAFETY: the caller's promise.
        Self { visitor: unsafe { read_sized(table) }, tracer: TracerTable::default() }
    }

    fn lacking(&mut self, table: &str, entry: &str) -> &mut Self {
        panic!("the collector plugin gave a {table} with no `{entry}`")
    }
}

#[deny(clippy::missing_trait_methods)]
impl RootVisitor for ForeignTracer {
    visitor_methods!();
}

#[deny(clippy::missing_trait_methods)]
impl Tracer for ForeignTracer {
    tracer_methods!();
}
