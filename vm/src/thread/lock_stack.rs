//! The monitors that one context holds. They travel with a continuation from carrier to carrier.
//!
//! Each entry into a monitor has its own record, so the records line up with the frames that made them.

use std::cell::{Cell, UnsafeCell};
use std::mem::offset_of;

use molt_gc_api::Object;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Held {
    pub object: Object,
    /// One if an older record has the same monitor, and otherwise zero.
    is_reentry: u32,
    /// One if JNI or the VM entered it, and zero if a frame did.
    is_frameless: u32,
}

/// Lies below each stack's first entry, so that the newest entry can be read without a test.
static BOTTOM: Held = Held { object: Object::NULL, is_reentry: 0, is_frameless: 0 };

const FIRST_CAPACITY: usize = 4;

/// Compiled code pushes and pops through `top`, and calls the runtime when it has reached `limit`.
#[repr(C)]
pub struct LockStack {
    top: Cell<*mut Held>,
    limit: Cell<*mut Held>,
    /// A copy of [`BOTTOM`], then room for the entries. Empty until the first lock.
    storage: UnsafeCell<Vec<Held>>,
}

impl Default for LockStack {
    fn default() -> Self {
        let above_bottom = (&raw const BOTTOM).cast_mut().wrapping_add(1);
        Self { top: Cell::new(above_bottom), limit: Cell::new(above_bottom), storage: UnsafeCell::default() }
    }
}

impl LockStack {
    pub const TOP: usize = offset_of!(Self, top);
    pub const LIMIT: usize = offset_of!(Self, limit);

    /// Oldest first. The result must not be used after a push.
    #[inline]
    fn entries(&self) -> &[Cell<Held>] {
        // SAFETY: only one thread uses a context at a time, and `top` lies in the storage if there is any.
        unsafe {
            let storage = &mut *self.storage.get();
            if storage.is_empty() {
                return &[];
            }
            let first = storage.as_mut_ptr().add(1);
            std::slice::from_raw_parts(first.cast(), self.top.get().offset_from_unsigned(first))
        }
    }

    #[inline]
    fn position(&self, object: Object) -> Option<usize> {
        self.entries().iter().rposition(|entry| entry.get().object == object)
    }

    pub(crate) fn contains(&self, object: Object) -> bool {
        self.position(object).is_some()
    }

    /// Each monitor and whether a frame entered it, oldest first.
    pub(crate) fn records(&self) -> impl Iterator<Item = (Object, bool)> {
        self.entries().iter().map(|entry| (entry.get().object, entry.get().is_frameless == 0))
    }

    /// Null if no monitor is held.
    pub(crate) fn newest(&self) -> Object {
        self.entries().last().map_or(Object::NULL, |entry| entry.get().object)
    }

    #[inline]
    pub(crate) fn push(&self, object: Object) {
        self.record(object, false);
    }

    #[inline]
    fn record(&self, object: Object, is_reentry: bool) {
        if self.top == self.limit {
            self.grow();
        }
        // SAFETY: `top` is below `limit`, so it is in the storage.
        unsafe { self.top.get().write(Held { object, is_reentry: is_reentry.into(), is_frameless: 0 }) };
        self.top.set(self.top.get().wrapping_add(1));
    }

    #[cold]
    fn grow(&self) {
        let used = 1 + self.entries().len();
        // SAFETY: only one thread uses a context at a time, and no entry is borrowed across a push.
        let storage = unsafe { &mut *self.storage.get() };
        storage.resize(FIRST_CAPACITY.max(2 * used), BOTTOM);
        self.top.set(storage.as_mut_ptr().wrapping_add(used));
        self.limit.set(storage.as_mut_ptr().wrapping_add(storage.len()));
    }

    /// Records another entry, if the monitor is on this stack.
    #[inline]
    pub(crate) fn reenter(&self, object: Object) -> bool {
        self.contains(object).then(|| self.record(object, true)).is_some()
    }

    /// Undoes one entry, and tells whether it was the outermost. `None` if the monitor is not here.
    #[inline]
    pub(crate) fn leave(&self, object: Object) -> Option<bool> {
        let from_there = &self.entries()[self.position(object)?..];
        let was_outermost = from_there[0].get().is_reentry == 0;
        from_there.windows(2).for_each(|pair| pair[0].set(pair[1].get()));
        self.top.set(self.top.get().wrapping_sub(1));
        Some(was_outermost)
    }

    /// Notes that no frame made the monitor's newest entry.
    pub(crate) fn disown(&self, object: Object) {
        if let Some(index) = self.position(object) {
            self.entries()[index].update(|held| Held { is_frameless: 1, ..held });
        }
    }

    /// Moves the newest record below `count` others, of which none has its monitor.
    pub fn backdate(&self, count: usize) {
        self.entries().windows(2).rev().take(count).for_each(|pair| pair[0].swap(&pair[1]));
    }

    pub(crate) fn visit(&self, visit: &mut dyn FnMut(*mut Object)) {
        self.entries().iter().for_each(|entry| visit(entry.as_ptr().cast()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(number: usize) -> Object {
        Object::from_address(8 * number)
    }

    #[test]
    fn only_the_first_entry_is_outermost() {
        let stack = LockStack::default();
        assert!(!stack.reenter(object(1)));
        stack.push(object(1));
        stack.push(object(2));
        assert!(stack.reenter(object(1)));
        assert_eq!(stack.leave(object(1)), Some(false));
        assert_eq!(stack.leave(object(1)), Some(true));
        assert_eq!(stack.leave(object(1)), None);
        assert_eq!(stack.newest(), object(2));
    }

    #[test]
    fn records_stay_in_the_order_of_entry() {
        let stack = LockStack::default();
        stack.push(object(1));
        stack.push(object(2));
        stack.disown(object(2));
        stack.reenter(object(1));
        stack.push(object(3));
        stack.backdate(2);
        let expected = [(1, true), (3, true), (2, false), (1, true)];
        assert!(stack.records().eq(expected.map(|(number, has_frame)| (object(number), has_frame))));
    }

    #[test]
    fn keeps_its_entries_as_it_grows() {
        let stack = LockStack::default();
        let objects: Vec<_> = (1..=100).map(object).collect();
        objects.iter().for_each(|&object| stack.push(object));
        let mut visited = Vec::new();
        // SAFETY: the stack reports its own slots.
        stack.visit(&mut |slot| visited.push(unsafe { *slot }));
        assert_eq!(visited, objects);
    }
}
