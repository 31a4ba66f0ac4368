//! Stack watermarks: a scan that takes a thread's newest frames at once, and the older ones later.
//!
//! ```text
//!  newest                                                              oldest
//!  | visited: the thread's to run | guard | visited: waiting | not yet visited |
//!                                                            ^ Scan::frames
//! ```
//!
//! The thread cannot leave its *guard* frame without coming here. It then moves the guard to the oldest
//! visited frame, having first visited some more if there was none. Older frames do not change meanwhile, so
//! the collector goes through them while the thread runs. Only the thread, or whoever has stopped it, moves the guard.
//!
//! The interpreter compares each frame that it leaves with the guard. A compiled guard has its return address replaced.

use std::collections::VecDeque;
use std::sync::Arc;

use molt_gc_api::{Budget, Progress, RootMode, RootVisitor};
use parking_lot::{Mutex, MutexGuard};

use super::interp::Role;
use super::walk::{PhysicalFrame, PhysicalFrames};
use super::{Batches, StackVisitor, code, engines, physical_frames};
use crate::heap::heap;
use crate::thread::Thread;

/// How many frames and slots are visited at once, which is the longest that a thread is held up.
const STEP: usize = 192;

/// What is left of one stack's scan.
struct Scan {
    mode: RootMode,
    frames: PhysicalFrames,
    /// The oldest visited frame, unless the scan is finished.
    guard: Option<PhysicalFrame>,
}

// SAFETY: the frames stay as they are until their thread has found them visited, under the scan's lock.
unsafe impl Send for Scan {}

/// The scans that the collector has yet to find finished.
#[derive(Default)]
pub(super) struct Scans(Mutex<VecDeque<Arc<Mutex<Scan>>>>);

impl Scan {
    /// Visits at least `work` frames and slots, or all that are left. Returns how many.
    fn step(&mut self, visitor: &mut dyn RootVisitor, work: usize) -> usize {
        let mut frames = 0;
        let slots = Batches::run(visitor, self.mode, |batches| {
            self.guard = self.frames.find(|frame| {
                // SAFETY: the frame's thread is stopped, or cannot return to it.
                unsafe { frame.visit_roots(batches) };
                frames += 1;
                frames + batches.count() >= work && can_guard(frame)
            });
        });
        frames + slots
    }
}

/// Rust leaves a native method's frame, and code for a loop may hand its frame to the interpreter's below.
fn can_guard(frame: &PhysicalFrame) -> bool {
    match *frame {
        // SAFETY: the frame is valid during the walk.
        PhysicalFrame::Interpreted(frame, _) => unsafe { (*frame).role() != Role::Native },
        PhysicalFrame::Compiled(frame) => frame.code().osr_bci().is_none(),
    }
}

fn scan_of(t: &Thread) -> Option<Arc<Mutex<Scan>>> {
    t.watermark.scan.take().map(|scan| scan.downcast().expect("only this module sets it"))
}

/// # Safety
/// The context must be the caller's or stopped, and `guard` must be one of its frames.
unsafe fn set(t: &Thread, scan: &Arc<Mutex<Scan>>, guard: PhysicalFrame) {
    t.watermark.scan.set(Some(scan.clone()));
    t.watermark.guard.set(match guard {
        PhysicalFrame::Interpreted(frame, _) => frame as usize,
        PhysicalFrame::Compiled(frame) => {
            // SAFETY: as the caller promises.
            t.watermark.return_address.set(unsafe { code::divert(frame.link(), code::return_barrier()) });
            frame.link()
        }
    });
}

/// Returns the address of the frame that was the guard.
///
/// # Safety
/// The context must be the caller's or stopped.
unsafe fn remove_guard(t: &Thread) -> usize {
    let (guard, return_address) = (t.watermark.guard.take(), t.watermark.return_address.take());
    if return_address != 0 {
        // SAFETY: the link stays on the stack until it has been returned by.
        unsafe { code::divert(guard, return_address) };
    }
    guard
}

/// Visits a context's handles and newest frames, and leaves any older ones behind a watermark.
///
/// # Safety
/// The context must be mounted, and the caller's or stopped.
pub(crate) unsafe fn begin(t: &Thread, mode: RootMode, visitor: &mut dyn RootVisitor) {
    let is_finished = scan_of(t).is_none_or(|earlier| earlier.lock().guard.is_none());
    assert!(is_finished, "the collector began to scan a stack before its last scan was finished");
    // SAFETY: as the caller promises.
    unsafe {
        remove_guard(t);
        Batches::run(visitor, mode, |batches| t.visit_handles(&mut |slot| batches.slot(slot)));
        let mut scan = Scan { mode, frames: physical_frames(t), guard: None };
        scan.step(visitor, STEP);
        if let Some(guard) = scan.guard {
            let scan = Arc::new(Mutex::new(scan));
            set(t, &scan, guard);
            engines().scans.0.lock().push_back(scan);
        }
    }
}

/// Visits frames behind any thread's watermark. Callers take the stacks in turn.
pub(crate) fn advance(visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
    let scans = &engines().scans.0;
    let next = || {
        let mut scans = scans.lock();
        let scan = scans.pop_front()?;
        scans.push_back(scan.clone());
        Some(scan)
    };
    while let Some(shared) = next() {
        if budget.is_spent() {
            return Progress::More;
        }
        let mut scan = shared.lock();
        budget.spend(scan.step(visitor, STEP.min(budget.0 as usize)));
        let is_finished = scan.guard.is_none();
        // A thread that waits at its guard goes first.
        MutexGuard::unlock_fair(scan);
        if is_finished {
            let mut scans = scans.lock();
            scans.iter().rposition(|other| Arc::ptr_eq(other, &shared)).map(|index| scans.remove(index));
        }
    }
    Progress::Done
}

/// Moves the running context's guard to an older frame, or removes it. This is no safepoint.
#[cold]
#[inline(never)]
pub(super) fn lower(t: &Thread) {
    let Some(shared) = scan_of(t) else { return };
    t.carrier().repairing(t, |mutator| {
        // SAFETY: the context is the caller's.
        let (passed, mut scan) = (unsafe { remove_guard(t) }, shared.lock());
        let is_stuck = |scan: &Scan| scan.guard.is_some_and(|guard| guard.address() == passed);
        if is_stuck(&scan) {
            heap().collector.repair_frames(mutator, &mut |visitor| _ = scan.step(visitor, STEP));
            assert!(
                !is_stuck(&scan),
                "the collector set a watermark, and its `repair_frames` visits nothing"
            );
        }
        // SAFETY: as above.
        scan.guard.inspect(|&guard| unsafe { set(t, &shared, guard) });
    });
}
