//! The VM as a collector sees it.
#![allow(unused_variables)]

use crate::exception::Result;
use crate::heap::Local;
use crate::thread::Thread;

/// Called while no safepoint can begin, before the thread is listed.
pub(crate) fn thread_attached(t: &Thread) {
    todo!()
}
/// Called while no safepoint can begin, before the thread is unlisted.
pub(crate) fn thread_detached(t: &Thread) {
    todo!()
}
/// Called by a thread whose repair was due, as it leaves the safe state.
pub(crate) fn repair_thread(t: &Thread) {
    todo!()
}
/// Called when `Object.<init>` returns for, or `clone` makes, an instance of a class with a finalizer.
pub fn register_finalizer(t: &mut Thread, object: Local) -> Result<()> {
    todo!()
}
/// Makes the delegate, before the VM exists.
pub(crate) fn create(
    options: &crate::Options,
    collector: &str,
) -> std::result::Result<std::sync::Arc<dyn molt_gc_api::Delegate>, molt_gc_api::ConfigError> {
    todo!()
}
/// Metadata, code or stacks have grown, or hit their limit: asks for a collection that unloads.
pub fn collect_metadata(t: &mut Thread, cause: molt_gc_api::Cause) {
    todo!()
}
