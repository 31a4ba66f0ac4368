//! The write barrier, which remembers each old object that is given a reference to a young one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::fast_path::{BinaryOp, Builder, Condition, HOLDER, Program, SLOT, VALUE, Width};
use molt_gc_api::{Encoding, Header, Object};
use parking_lot::Mutex;

/// Set in the header of an object that is on the list.
const REMEMBERED: u64 = 1 << Header::COLLECTOR_SHIFT;

pub struct Barrier {
    nursery: Range<usize>,
    remembered: Mutex<Vec<Object>>,
}

impl Barrier {
    pub fn new(nursery: Range<usize>) -> Self {
        Self { nursery, remembered: Mutex::default() }
    }

    /// # Safety
    /// `holder` is a live object.
    pub unsafe fn note_store(&self, holder: Object, value: Object) {
        if self.nursery.contains(&value.address()) {
            // SAFETY: the caller's promise.
            unsafe { self.remember(holder) }
        }
    }

    /// # Safety
    /// `holder` is a live object.
    pub unsafe fn remember(&self, holder: Object) {
        // SAFETY: the caller's promise.
        let header = unsafe { holder.header_word() };
        if !self.nursery.contains(&holder.address()) && header.fetch_or(REMEMBERED, Relaxed) & REMEMBERED == 0
        {
            self.remembered.lock().push(holder);
        }
    }

    /// Empties the list. The world is stopped, and nothing has moved since the last time.
    pub fn take(&self) -> Vec<Object> {
        let holders = std::mem::take(&mut *self.remembered.lock());
        for holder in &holders {
            // SAFETY: an old object stays in place until a collection, and each one starts with this.
            unsafe { holder.header_word() }.fetch_and(!REMEMBERED, Relaxed);
        }
        holders
    }

    /// What the JIT inlines: a plain store, unless it may be the first from this holder into the nursery.
    pub fn fast_path(&self, encoding: Encoding) -> Program {
        let mut code = Builder::default();
        let last = code.constant(self.nursery.len() as u64 - 1);
        let [holder, value] = [HOLDER, VALUE]
            .map(|address| code.binary_constant(BinaryOp::Subtract, address, self.nursery.start as u64));
        let holder_is_young = code.branch(Condition::AtMost, holder, last);
        let value_is_not_young = code.branch(Condition::Above, value, last);
        let header = code.load(Width::U64, HOLDER);
        let (bit, zero) = (code.binary_constant(BinaryOp::And, header, REMEMBERED), code.constant(0));
        let is_news = code.branch(Condition::Equal, bit, zero);
        code.bind(holder_is_young);
        code.bind(value_is_not_young);
        let bits = code.encode(encoding, VALUE);
        code.store(Width::of_slot(encoding), SLOT, bits);
        code.finish(VALUE, [is_news])
    }
}
