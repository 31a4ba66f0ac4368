//! Continuations.

use crate::thread::Thread;

/// Whose stack a context runs: a platform thread's or a continuation's.
#[derive(Default)]
pub struct StackOwner {}

impl StackOwner {
    /// The context that entered this mounted continuation.
    pub fn enclosing(&self) -> Option<&Thread> {
        None
    }
    /// As `enclosing`, but `None` at the base of a virtual thread.
    pub fn enclosing_in_same_thread(&self) -> Option<&Thread> {
        None
    }
}

impl Thread {
    /// Runs `work` with yielding refused, as a class initialiser or C code requires.
    pub fn pinned<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        work(self)
    }
}
