//! Whose stack a context runs, and how contexts nest on a carrier.

use std::cell::Cell;
use std::iter::successors;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::{Thread, switch};

/// Why a continuation cannot yield, numbered as the class library expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    NativeFrame = 3,
}

/// Whose stack a context runs: a platform thread's or a continuation's.
#[derive(Default)]
pub struct StackOwner {
    /// Null unless this is a mounted continuation.
    pub(crate) enclosing: Cell<*const Thread>,
    /// Where the stack goes on from, while it is parked or runs another.
    pub(crate) stack_pointer: Cell<usize>,
    pub(crate) nesting: Cell<u32>,
    pub(crate) critical_sections: Cell<u32>,
    pub(crate) native_frames: Cell<u32>,
    /// How many calls of Java the runtime is waiting for, with work of its own to finish afterwards.
    pub(crate) runtime_calls: Cell<u32>,
    pub(crate) is_virtual_thread: Cell<bool>,
    /// Whether it is parked in `Continuation.doYield`, and not at a monitor.
    pub(crate) has_yielded: Cell<bool>,
    pub(crate) finished: Cell<bool>,
}

impl StackOwner {
    /// The context that entered this mounted continuation.
    #[inline]
    pub fn enclosing(&self) -> Option<&Thread> {
        // SAFETY: that context waits in `mount` for as long as the pointer is set.
        unsafe { self.enclosing.get().as_ref() }
    }

    pub fn pinned(&self) -> Option<Pinned> {
        match (self.critical_sections.get(), self.native_frames.get()) {
            (0, 0) => None,
            (0, _) => Some(Pinned::NativeFrame),
            _ => Some(Pinned::CriticalSection),
        }
    }

    pub(crate) fn can_unmount_virtual_thread(&self) -> bool {
        self.is_virtual_thread.get() && self.pinned().is_none()
    }
}

impl Thread {
    /// Runs `work` with yielding refused, as a class initialiser or C code requires.
    #[inline]
    pub fn pinned<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        self.owner.native_frames.update(|count| count + 1);
        let result = work(self);
        self.owner.native_frames.update(|count| count - 1);
        result
    }

    /// Whether [`Thread::pinned`] work is under way.
    pub fn is_pinned(&self) -> bool {
        self.owner.native_frames.get() != 0
    }

    /// This context and those that enclose it, down to the carrier's own.
    pub fn contexts(&self) -> impl Iterator<Item = &Thread> {
        successors(Some(self), |context| context.owner.enclosing())
    }

    /// As [`Thread::contexts`], but not from a virtual thread into its carrier.
    #[inline]
    pub fn contexts_of_java_thread(&self) -> impl Iterator<Item = &Thread> {
        successors(Some(self), |context| {
            context.owner.enclosing().filter(|_| !context.owner.is_virtual_thread.get())
        })
    }

    /// Takes over what belongs to the carrier from the context that ran until now.
    #[inline]
    fn take_carrier(&self, previous: &Thread) {
        self.mutator().copy_from(previous.mutator());
        self.code_epoch.store(previous.code_epoch.load(Relaxed), Relaxed);
        self.scoped_value_cache.0.set(previous.scoped_value_cache.0.take());
        previous.carrier().mount(self);
    }

    /// Runs a continuation's context until it suspends.
    ///
    /// # Safety
    /// The caller must have that stack to itself, and it must be suspended or newly prepared.
    #[inline]
    pub(crate) unsafe fn run_context(&mut self, context: &Thread) {
        context.owner.enclosing.set(self);
        context.owner.nesting.set(self.owner.nesting.get() + 1);
        context.current_thread.0.set(self.current_thread.0.get());
        context.take_carrier(self);
        // SAFETY: the pointer was saved when the stack last stopped.
        unsafe { switch::switch(self.owner.stack_pointer.as_ptr(), context.owner.stack_pointer.get()) };
        self.take_carrier(context);
        context.current_thread.0.take();
        context.owner.enclosing.set(ptr::null());
    }

    /// Leaves the running continuation's stack until it is run again.
    #[inline]
    pub(crate) fn switch_to_enclosing(&mut self) {
        let enclosing = self.owner.enclosing().expect("only a continuation can be suspended");
        // SAFETY: the enclosing context saved its pointer when it switched to this one.
        unsafe { switch::switch(self.owner.stack_pointer.as_ptr(), enclosing.owner.stack_pointer.get()) };
    }
}
