//! Monitors and parking.
#![allow(unused_variables)]

use molt_gc_api::Object;

use crate::exception::Result;
use crate::heap::{Local, Obj};
use crate::thread::Thread;

#[derive(Default)]
#[repr(C)]
pub struct LockStack {}

impl LockStack {
    pub(crate) fn visit(&self, visit: &mut dyn FnMut(*mut Object)) {}
}

#[derive(Default)]
pub struct Parker {}

/// Takes an uncontended monitor with no safepoint; otherwise `enter` must be called.
#[inline]
pub fn try_enter(t: &Thread, object: Obj<'_>) -> bool {
    todo!()
}
/// May block, or unmount a virtual thread.
pub fn enter(t: &mut Thread, object: Local) {
    todo!()
}
/// Never reaches a safepoint. False if the thread does not own the monitor.
#[inline]
pub fn exit(t: &Thread, object: Obj<'_>) -> bool {
    todo!()
}
pub fn holds(t: &Thread, object: Obj<'_>) -> bool {
    todo!()
}
/// Zero milliseconds waits for ever.
pub fn wait(t: &mut Thread, object: Local, millis: i64) -> Result<()> {
    todo!()
}
pub fn notify(t: &mut Thread, object: Local, all: bool) -> Result<()> {
    todo!()
}
