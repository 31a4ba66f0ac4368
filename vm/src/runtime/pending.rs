//! The pending list: references that a collector has retired, on their way to the Reference Handler thread.

use molt_gc_api::GlobalSlot;
use parking_lot::{Condvar, Mutex};

use super::vm;
use crate::heap::{Local, Root, heap, slot_to_write};
use crate::model::Global;
use crate::thread::Thread;

pub(crate) struct PendingList {
    head: Global,
    /// Whether the list has anything. Guards its head, and is never held across a safepoint.
    has_any: Mutex<bool>,
    added: Condvar,
}

impl Default for PendingList {
    fn default() -> Self {
        Self { head: heap().globals.strong.reserve(), has_any: false.into(), added: Condvar::new() }
    }
}

impl PendingList {
    /// Has `prepend` put references in front of the head, whose slot it is given.
    pub fn add(&self, prepend: impl FnOnce(GlobalSlot)) {
        let mut has_any = self.has_any.lock();
        prepend(slot_to_write(self.head));
        *has_any = true;
        self.added.notify_all();
    }
}

pub fn has_pending_references() -> bool {
    *vm().objects.pending.has_any.lock()
}

pub fn wait_for_pending_references(t: &mut Thread) {
    let list = &vm().objects.pending;
    t.blocking(|| list.added.wait_while(&mut list.has_any.lock(), |has_any| !*has_any));
}

pub fn take_pending_references(t: &Thread) -> Option<Local> {
    let list = &vm().objects.pending;
    let mut has_any = list.has_any.lock();
    *has_any = false;
    let head = list.head.get(t)?.local();
    list.head.set(t, None);
    Some(head)
}
