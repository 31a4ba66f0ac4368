//! Walking a stack, on which runs of compiled frames alternate with runs of interpreter frames.
//!
//! The newest compiled run starts at [`Thread::exit_fp`]. Each call from Rust into Java pushes an
//! entry frame that saves that word, so the run before it can be found too.

use std::ops::ControlFlow;

use molt_classfile::monitors_held;
use molt_gc_api::Object;

use super::code::{Activation, CompiledFrame};
use super::interp::{Frame, Role, newest_frame};
use crate::model::{ClassRef, MethodRef};
use crate::runtime::JavaFrame;
use crate::thread::Thread;

/// One frame as it lies on the stack.
#[derive(Clone, Copy)]
pub enum PhysicalFrame {
    /// With the address at which the next newer frame's slots begin.
    Interpreted(*mut Frame, *mut u64),
    Compiled(CompiledFrame),
}

impl PhysicalFrame {
    pub(crate) fn address(&self) -> usize {
        match *self {
            Self::Interpreted(frame, _) => frame as usize,
            Self::Compiled(frame) => frame.link(),
        }
    }

    /// Visits its activations, newest first.
    #[inline]
    pub fn each_activation(&self, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
        let visit = |(method, bci)| visit(JavaFrame { method, bci });
        match *self {
            // SAFETY: the frame is valid during the walk.
            Self::Interpreted(frame, _) => unsafe { (*frame).position() }.into_iter().try_for_each(visit),
            Self::Compiled(frame) => frame.activations().map(|it| (it.method, it.bci)).try_for_each(visit),
        }
    }

    /// Visits its activations, newest first, each with the number of entries into monitors that it has
    /// open. The thread's newest may have one fewer, as it enters or leaves a synchronized method.
    pub fn each_with_lock_count(&self, visit: &mut dyn FnMut(JavaFrame, usize)) {
        match *self {
            Self::Interpreted(frame, _) => {
                // SAFETY: the frame is valid during the walk.
                if let Some((method, bci)) = unsafe { (*frame).position() } {
                    visit(JavaFrame { method, bci }, lock_sites(method, bci).count());
                }
            }
            Self::Compiled(frame) => {
                frame.activations().for_each(|it @ &Activation { method, bci, .. }| {
                    let taken = lock_sites(method, bci).filter(|&site| !frame.elides_lock(it, site));
                    visit(JavaFrame { method, bci }, taken.count());
                })
            }
        }
    }

    /// # Safety
    /// The frame's thread must be the caller's, stopped, or parked.
    #[inline]
    pub unsafe fn visit_roots(&self, visitor: &mut dyn StackVisitor) {
        match *self {
            // SAFETY: the frame is valid during the walk.
            Self::Interpreted(frame, end) => unsafe { Frame::visit_roots(frame, end, visitor) },
            Self::Compiled(frame) => {
                frame.visit_slots(&mut |slot| visitor.slot(slot));
                visitor.compiled(&frame);
            }
        }
    }
}

/// Where a method entered the monitors that it holds at `bci`. Its own counts as entered at zero.
fn lock_sites(method: MethodRef, bci: u16) -> impl Iterator<Item = u16> {
    let blocks = method.code().map(|code| monitors_held(&code, bci.into())).unwrap_or_default();
    method.is_synchronized().then_some(0).into_iter().chain(blocks.into_iter().map(|site| site as u16))
}

/// What a stack keeps alive.
pub trait StackVisitor {
    /// A slot that holds a plain address or null.
    fn slot(&mut self, slot: *mut Object);
    /// The class of a running method.
    fn class(&mut self, class: ClassRef);
    /// A compiled frame, whose code and constants must stay. Its slots are reported apart.
    fn compiled(&mut self, frame: &CompiledFrame);
    /// The slots reported so far are about to become unavailable.
    fn flush(&mut self) {}
}

/// The rest of a walk. It does not look again at a frame that it has given out.
pub struct PhysicalFrames {
    compiled: Option<CompiledFrame>,
    interpreted: *mut Frame,
    newer_slots: *mut u64,
    /// Stands in for the address of the watermark's barrier.
    guarded_return: usize,
}

/// This context's own frames, newest first. The thread is the caller's, stopped, or parked.
pub fn physical_frames(t: &Thread) -> PhysicalFrames {
    // SAFETY: the word was recorded by compiled code that has not been returned to.
    unsafe { PhysicalFrames::new(t.exit_fp.get(), newest_frame(t), t.watermark.return_address.get()) }
}

impl PhysicalFrames {
    /// The compiled frames that wait at `link`, and then the interpreter's from `interpreted` on.
    ///
    /// # Safety
    /// They must stay as they are during the walk.
    pub(crate) unsafe fn new(link: usize, interpreted: *mut Frame, guarded_return: usize) -> Self {
        // SAFETY: as the caller promises.
        let compiled = unsafe { CompiledFrame::waiting_at(link, guarded_return) };
        Self { compiled, interpreted, newer_slots: usize::MAX as _, guarded_return }
    }
}

impl Iterator for PhysicalFrames {
    type Item = PhysicalFrame;

    #[inline]
    fn next(&mut self) -> Option<PhysicalFrame> {
        // SAFETY: the chain of frames does not change until the thread returns to them.
        unsafe {
            loop {
                if let Some(frame) = self.compiled {
                    self.compiled = CompiledFrame::waiting_at(frame.link(), self.guarded_return);
                    return Some(PhysicalFrame::Compiled(frame));
                }
                let (frame, end, header) = (self.interpreted, self.newer_slots, self.interpreted.as_ref()?);
                (self.interpreted, self.newer_slots) = (header.caller, header.locals);
                match header.role() {
                    Role::Entry { exit_fp } => {
                        self.compiled = CompiledFrame::waiting_at(exit_fp, self.guarded_return)
                    }
                    _ => return Some(PhysicalFrame::Interpreted(frame, end)),
                }
            }
        }
    }
}

/// Visits the roots of this context: its frames and its handles.
///
/// # Safety
/// The thread must be the caller's, stopped, or parked.
pub unsafe fn visit_stack(t: &Thread, visitor: &mut dyn StackVisitor) {
    // SAFETY: the caller vouches for the thread.
    unsafe { t.visit_handles(&mut |slot| visitor.slot(slot)) };
    // SAFETY: as above.
    physical_frames(t).for_each(|frame| unsafe { frame.visit_roots(visitor) });
}
