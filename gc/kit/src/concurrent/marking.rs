//! Marking beside the threads, and the steps that follow it.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{
    Budget, Encoding, GlobalSlot, HeapSlot, Mutator, Object, Progress, RootKind, RootMode, Step, Trace,
};

use super::liveness::Stage;
use super::{Dated, Mover, Repairs, Run};
use crate::{Bitmap, MarkContext, Marker, Marks, Regions, RootWalks, WorkerLog};

/// How much a worker marks between looks at the world outside.
const STRIDE: Budget = Budget(4096);
/// How much the last pause may mark before it gives up and lets threads run again: about 0.1 ms.
const LAST_PAUSE: Budget = Budget(4096);
/// How many handshakes may find more to mark before the last pause is tried anyway.
const FLUSHES: usize = 4;

/// The marker's view of a collector's slots, small enough to stay in registers.
pub trait Healer: Copy + Send {
    /// How slots are encoded. Marking is fastest if this is a constant.
    fn encoding(self) -> Encoding;

    /// The current address of the object that a slot with these bits refers to, and the bits that the slot
    /// must hold by the end of marking.
    ///
    /// # Safety
    /// The bits are of a slot that was live when marking began, or has been written since.
    unsafe fn resolve(self, bits: u64, encoding: Encoding) -> (Object, u64);
}

/// One worker's marks. Every object that it meets is in a claimed region, and every slot exists; that is
/// the reason for each `unsafe` block that gives no other.
struct WorkerMarks<'a, M: Mover, H> {
    mover: &'a M,
    healer: H,
    regions: &'a Regions<Dated<M::Record>>,
    bits: &'a Bitmap,
    began: u64,
    is_shared: bool,
    /// The bytes that this worker has marked in each region.
    live: Vec<usize>,
    unreported: usize,
}

impl<M: Mover, H: Healer> WorkerMarks<'_, M, H> {
    #[inline(always)]
    unsafe fn read_healing(
        &self,
        slot: HeapSlot,
        encoding: Encoding,
        may_heal: impl Fn(Object) -> bool,
    ) -> Object {
        // SAFETY: see the type.
        unsafe {
            let bits = slot.bits(encoding);
            let (object, healed) = self.healer.resolve(bits, encoding);
            if healed != bits && may_heal(object) {
                slot.exchange_bits(encoding, bits, healed);
            }
            object
        }
    }
}

impl<M: Mover, H: Healer> Marks for WorkerMarks<'_, M, H> {
    #[inline(always)]
    fn encoding(&self) -> Encoding {
        self.healer.encoding()
    }

    #[inline(always)]
    unsafe fn is_live(&self, object: Object) -> bool {
        let address = object.address();
        // SAFETY: see the type.
        unsafe { self.bits.is_set(address) || !self.regions.containing(address).predates(self.began) }
    }

    #[inline(always)]
    fn mark_address(&self, object: Object) -> Option<usize> {
        Some(self.bits.location(object.address()))
    }

    #[inline(always)]
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool {
        let address = object.address();
        // SAFETY: see the type. Only objects of regions that predate the marking are queued.
        unsafe {
            let is_first = self.bits.claim_range(address..address + 8, self.is_shared);
            if is_first {
                *self.live.get_unchecked_mut(self.regions.index_of(address)) += size;
                self.unreported += size;
            }
            is_first
        }
    }

    #[inline(always)]
    unsafe fn read(&mut self, _holder: Object, slot: HeapSlot) -> Object {
        // SAFETY: see the type.
        unsafe { self.read_healing(slot, self.encoding(), |_| true) }
    }

    unsafe fn read_global(&mut self, slot: GlobalSlot) -> Object {
        // SAFETY: see the type.
        unsafe {
            // The VM clears a dead slot only if it has not changed.
            let may_heal = |object| self.mover.core().liveness.is_marking() || self.is_live(object);
            self.read_healing(slot.as_heap_slot(), self.encoding().of_globals(), may_heal)
        }
    }

    unsafe fn write(&mut self, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe { slot.set_bits(self.encoding(), self.mover.bits_of(value, self.encoding())) }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        let (slot, encoding) = (slot.as_heap_slot(), self.encoding().of_globals());
        loop {
            // SAFETY: see the type.
            unsafe {
                let bits = slot.bits(encoding);
                if slot.exchange_bits(encoding, bits, self.mover.bits_of(value, encoding)) == bits {
                    return self.healer.resolve(bits, encoding).0;
                }
            }
        }
    }

    fn note_progress(&mut self) {
        self.mover.core().liveness.marked_bytes.fetch_add(std::mem::take(&mut self.unreported), Relaxed);
    }

    unsafe fn takes_stack(&mut self, owner: Object) -> bool {
        // SAFETY: see the type. Nothing moves during marking, so the copier stays empty.
        unsafe { Repairs::heal_stack(self.mover, &Mutator::default(), owner) };
        true
    }
}

type Worker<'a, M, H> = Marker<'a, WorkerMarks<'a, M, H>>;

/// The snapshot holds current addresses, and nothing moves during marking.
impl<'a, M: Mover> Run<'a, M> {
    /// Finds what is live, processes references and weak tables, and unloads classes. The two pauses have
    /// the given names, and `healer` is called after the first. Afterwards [`Dated::live`] and the arena's
    /// marks hold the result, and no slot that a thread can reach refers to a dead object.
    pub fn mark<H: Healer>(&self, (first_pause, last_pause): (&str, &str), healer: impl FnOnce() -> H) {
        let (core, cycle, mode) = (self.core(), &self.cycle, self.cycle.full_mode());
        cycle.trace(mode, core.gang.size(), self.free_bytes(), |trace| {
            let regions = self.pause(first_pause, || self.begin_marking(mode));
            let healer = healer();
            let marks = core.arena.latest_marks();
            let context = MarkContext { delegate: &*core.delegate, trace, mode, classes: core.classes };
            let workers = &mut Marker::team(context, core.gang.size(), || WorkerMarks {
                mover: self.mover,
                healer,
                regions: &core.arena.regions,
                bits: &marks.bits,
                began: marks.began.load(Relaxed),
                is_shared: false,
                live: vec![0; regions],
                unreported: 0,
            });
            self.breakpoint("marking started");
            cycle.phase("Mark Roots", || {
                self.repair_threads();
                RootWalks::new(context.delegate, &RootKind::STRONG[1..], mode)
                    .visit(&mut workers[0], &mut WorkerLog::default());
            });
            self.breakpoint("roots marked");
            self.complete_marking(last_pause, workers);
            cycle.phase("Process References", || self.process_references(trace, workers));
            Marker::count_overflows(cycle, workers);
            self.breakpoint("marking ended");
            cycle.phase("Sweep Weak Roots", || {
                cycle.run_steps(trace, &Step::AFTER_MARKING[3..], &mut workers[0]);
                // Afterwards no thread is in the middle of a weak load, or about to enter condemned code.
                self.repair_threads();
                core.liveness.enter(Stage::Idle);
                core.arena.end_marking(|index| {
                    workers.iter().filter_map(|worker| worker.marks.live.get(index)).sum()
                });
                cycle.run_steps(trace, &[Step::FreeClasses], &mut workers[0]);
            });
        });
        self.note_live_bytes(core.liveness.marked_bytes());
        cycle.count("live_bytes", core.liveness.marked_bytes() as u64);
        self.verify("After Marking");
    }

    /// Returns how many regions there have been so far.
    fn begin_marking(&self, mode: RootMode) -> usize {
        let core = self.core();
        self.flip();
        core.arena.begin_marking();
        core.liveness.marked_bytes.store(0, Relaxed);
        core.liveness.enter(Stage::Marking);
        core.repairs.is_unloading.store(mode == RootMode::Unloading, Relaxed);
        if mode == RootMode::Unloading {
            core.delegate.arm_code_barriers();
        }
        core.arena.regions.all().len()
    }

    fn complete_marking<H: Healer>(&self, last_pause: &str, workers: &mut [Worker<'a, M, H>]) {
        let core = self.core();
        // SAFETY: the thread is stopped, and a snapshot holds only objects.
        let flush = &mut |mutator: &Mutator| unsafe {
            core.liveness.snapshot.flush(mutator, |object| core.arena.is_live(object))
        };
        while core.liveness.is_marking() {
            self.cycle.phase("Mark", || {
                for _ in 0..FLUSHES {
                    loop {
                        self.checkpoint("Mark");
                        if self.trace(workers, self.interruption()) == Progress::Done {
                            break;
                        }
                    }
                    self.handshake(&mut *flush);
                    if core.liveness.snapshot.is_empty() {
                        break;
                    }
                }
            });
            self.breakpoint("marking drained");
            self.pause(last_pause, || {
                core.delegate.each_mutator(flush);
                // SAFETY: see the block.
                if unsafe { workers[0].advance_from(&core.liveness.snapshot, LAST_PAUSE) } == Progress::Done {
                    core.liveness.enter(Stage::Clearing);
                    core.delegate.each_mutator(&mut |mutator| self.mover.set_barriers(mutator));
                }
            });
        }
    }

    /// Marks on as many workers as the cycle may use.
    fn trace<H: Healer>(
        &self,
        workers: &mut [Worker<'a, M, H>],
        is_interrupted: impl Fn() -> bool + Sync,
    ) -> Progress {
        let (count, snapshot) = (self.workers(), &self.core().liveness.snapshot);
        workers.iter_mut().for_each(|worker| worker.marks.is_shared = count > 1);
        self.core().gang.run_each(&mut workers[..count], |_, worker| {
            // SAFETY: see the block.
            let _ = unsafe { worker.mark_until(snapshot, STRIDE, &is_interrupted) };
        });
        if workers.iter().all(|worker| worker.queue.is_empty()) { Progress::Done } else { Progress::More }
    }

    /// Threads may be waiting for the end of this, so it has no checkpoint.
    fn process_references<H: Healer>(&self, trace: Trace, workers: &mut [Worker<'a, M, H>]) {
        let liveness = &self.core().liveness;
        self.cycle.run_steps(trace, &[Step::SoftReferences, Step::WeakReferences], &mut workers[0]);
        liveness.enter(Stage::Resurrecting);
        self.cycle.run_steps(trace, &[Step::FinalReferences], &mut workers[0]);
        // SAFETY: see the block.
        let _all_of_it = unsafe { workers[0].advance_from(&liveness.snapshot, Budget::UNLIMITED) };
        liveness.enter(Stage::Sweeping);
    }
}
