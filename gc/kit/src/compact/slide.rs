//! The one pass that updates references and moves objects.
//!
//! Workers claim stretches in address order. Updating one needs only the tables. Moving it must wait
//! until the earlier stretches that lie under its target have left, and those are already claimed.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use molt_gc_api::{Delegate, Kind, Object, RootMode};

use super::liveness::PAGE;
use super::plan::Plan;
use super::{Compaction, MarkCompact};
use crate::queue::{EAGER_LOOKS, NAP};
use crate::{Slots, WorkerLog, prefetch, updating};

const PART: &str = "Slide";

/// One worker. It touches only live objects that have not moved yet, and the tables that cover them;
/// that is the reason for each `unsafe` block that gives no other.
pub(super) struct Slider<'a, S> {
    tables: &'a MarkCompact,
    job: &'a Compaction<'a>,
    plan: &'a Plan<'a>,
    delegate: &'a dyn Delegate,
    dense_end: usize,
    /// The runs of live objects in the current stretch.
    runs: Vec<Range<usize>>,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S: Slots> Slider<'a, S> {
    pub fn new(plan: &'a Plan<'a>, delegate: &'a dyn Delegate) -> Self {
        let (Plan { tables, job, .. }, dense_end) = (plan, plan.dense_prefix.end);
        Self { tables, job, plan, delegate, dense_end, runs: Vec::new(), slots: PhantomData }
    }

    /// # Safety
    /// The plan is of the latest marking.
    pub unsafe fn take_stretches(&mut self, log: &mut WorkerLog) {
        let (plan, mut moved) = (self.plan, 0);
        log.time(PART, |_| {
            while let Some(stretch) = plan.stretches.get(plan.claimed.fetch_add(1, Relaxed)) {
                let source = stretch.source.clone();
                // SAFETY: the stretch is this worker's.
                unsafe {
                    let Some(target) = stretch.target.clone() else {
                        self.update_in_place(source);
                        continue;
                    };
                    self.update_runs(source.clone(), target.start);
                    self.await_room(target.start..target.end.min(source.start));
                    moved += self.move_runs(target.start);
                }
                stretch.is_vacated.store(true, Release);
            }
        });
        log.count(PART, "Moved Bytes", moved as u64);
    }

    /// Updates objects and fillers that lie end to end, skipping pages that refer to nothing that moves.
    unsafe fn update_in_place(&mut self, range: Range<usize>) {
        let (liveness, mut address) = (&self.tables.liveness, range.start);
        while address < range.end {
            let end = range.end.min((address | (PAGE - 1)) + 1);
            // SAFETY: see the type.
            unsafe {
                if liveness.reach.get(address) < self.dense_end {
                    address = if end < range.end { liveness.boundary(end) } else { end };
                }
                while address < end {
                    prefetch(address + 512);
                    address += self.update(Object::from_address(address));
                }
            }
        }
    }

    unsafe fn update_runs(&mut self, source: Range<usize>, mut destination: usize) {
        let (words, starts, mut address) = (&self.tables.liveness.words, self.job.starts, source.start);
        while address < source.end {
            // SAFETY: see the type. A stretch ends between objects, and its target is its own.
            unsafe {
                address = words.find(true, address..source.end);
                let run = address..words.find(false, address..source.end);
                while address < run.end {
                    prefetch(address + 512);
                    let size = self.update(Object::from_address(address));
                    starts.inspect(|starts| starts.record(destination..destination + size));
                    address += size;
                    destination += size;
                }
                self.runs.push(run);
            }
        }
    }

    fn await_room(&self, room: Range<usize>) {
        let stretches = &self.plan.stretches;
        let first = stretches.partition_point(|stretch| stretch.source.end <= room.start);
        for occupant in stretches[first..].iter().take_while(|stretch| stretch.source.start < room.end) {
            let mut looks = 0..EAGER_LOOKS;
            while !occupant.is_vacated.load(Acquire) {
                if looks.next().is_some() { std::hint::spin_loop() } else { std::thread::sleep(NAP) }
            }
        }
    }

    /// Returns how many bytes changed place.
    unsafe fn move_runs(&mut self, mut destination: usize) -> usize {
        let mut moved = 0;
        for run in self.runs.drain(..) {
            if run.start != destination {
                // SAFETY: runs move down, over memory that has been vacated.
                unsafe { (run.start as *const u8).copy_to(destination as *mut u8, run.len()) };
                moved += run.len();
            }
            destination += run.len();
        }
        moved
    }

    #[inline(always)]
    pub unsafe fn forward(&self, object: Object) -> Object {
        let (address, MarkCompact { liveness, destinations }) = (object.address(), self.tables);
        if address < self.dense_end {
            return object;
        }
        // SAFETY: see the type.
        Object::from_address(unsafe {
            destinations.get(address).wrapping_add(liveness.words.bytes_set_before(address))
        })
    }

    /// Updates the references of a live object or filler, and returns its size.
    #[inline(always)]
    unsafe fn update(&mut self, object: Object) -> usize {
        // SAFETY: see the type.
        unsafe {
            let layout = self.job.classes.layout_of(object);
            let update_slot = |slot| {
                let target = S::read(slot);
                if target.address() >= self.dense_end {
                    S::write(slot, self.forward(target));
                }
            };
            layout.each_slot(object, update_slot);
            if let Some(referent) = layout.referent(object) {
                update_slot(referent);
            } else if layout.kind == Kind::Continuation {
                self.delegate.scan_continuation(
                    object,
                    RootMode::All,
                    &mut updating(|root| self.forward(root)),
                );
            }
            layout.size_of(object)
        }
    }
}
