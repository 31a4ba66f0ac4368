//! One cycle, on the collector's thread: its pauses, its handshakes and its workers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Mutator, Nanos};
use parking_lot::MutexGuard;

use super::director::Request;
use super::repair::{repair_older_frames, repair_thread, retire_buffers};
use super::{Core, Lane, Mover, Pressure};
use crate::{Cycle, OpenPause};

/// For how long one thread may keep the others waiting for a pause, and how often that calls the pause off.
const PATIENCE: Nanos = 400_000;
const FALSE_STARTS: usize = 4;

/// A cycle in progress. Once it has [degenerated](Self::degenerate), the same calls do the rest of it in
/// one pause.
pub struct Run<'a, M: Mover> {
    /// The cycle's log.
    pub cycle: Cycle<'a>,
    pub(super) mover: &'a M,
    pub(super) request: Request,
    /// Whether the cycle is dealing with the young generation alone.
    pub(super) is_young: Cell<bool>,
    busy: RefCell<MutexGuard<'a, ()>>,
    /// The name and the record of the pause that lasts until the cycle ends.
    degenerated: RefCell<Option<(String, OpenPause)>>,
    /// The highest pressure that the cycle has answered.
    answered: Cell<Pressure>,
    /// What the cycle has found live.
    live_bytes: Cell<Option<usize>>,
    tallies: RefCell<BTreeMap<&'static str, u64>>,
}

impl<'a, M: Mover> Run<'a, M> {
    /// Runs a cycle that has just begun to its end.
    pub(super) fn lead(mover: &'a M, cycle: Cycle<'a>, request: Request) {
        let (started, busy) = (mover.core().delegate.now(), mover.core().busy.lock().into());
        let run = Self {
            cycle,
            mover,
            request,
            is_young: false.into(),
            busy,
            degenerated: None.into(),
            answered: Pressure::None.into(),
            live_bytes: None.into(),
            tallies: RefCell::default(),
        };
        mover.run_cycle(&run);
        run.end(started);
    }

    fn end(self, started: Nanos) {
        let core = self.core();
        let degenerated = self.degenerated.take().map(|(name, pause)| self.cycle.close_pause(&name, pause));
        self.cycle.count("allocation_stalls", core.director.take_stalls());
        self.tallies.take().into_iter().for_each(|(name, sum)| self.cycle.count(name, sum));
        self.cycle.end();
        if let Some(live) = self.live_bytes.get() {
            core.trigger.note_cycle(core.delegate.now() - started, live);
        }
        core.trigger.note_usage_after_cycle(core.arena.used());
        drop(self.busy);
        degenerated.inspect(|()| core.delegate.resume_world(None));
    }

    pub(super) fn core(&self) -> &'a Core<M::Record> {
        self.mover.core()
    }

    /// Adds to a counter that is logged once, as the cycle ends: a major cycle collects more than once.
    pub fn tally(&self, name: &'static str, amount: usize) {
        *self.tallies.borrow_mut().entry(name).or_default() += amount as u64;
    }

    /// Whether an ordinary cycle has failed to make room, so that this one must leave no gaps.
    pub fn is_thorough(&self) -> bool {
        self.request.is_thorough
    }

    /// Whether the world stays stopped until the cycle ends.
    pub fn is_degenerated(&self) -> bool {
        self.degenerated.borrow().is_some()
    }

    /// What the last cycle found live.
    pub fn expected_live_bytes(&self) -> usize {
        self.core().trigger.live()
    }

    /// Tells the trigger what this cycle has found live.
    pub fn note_live_bytes(&self, bytes: usize) {
        self.live_bytes.set(Some(bytes));
    }

    /// How much of the maximum heap the last cycle left free.
    pub fn free_bytes(&self) -> usize {
        self.core().arena.usage().max.saturating_sub(self.expected_live_bytes())
    }

    /// Runs `wait` with the heap at rest.
    pub(super) fn at_rest<R>(&self, wait: impl FnOnce() -> R) -> R {
        MutexGuard::unlocked(&mut self.busy.borrow_mut(), wait)
    }

    fn stop_world(&self) -> OpenPause {
        let delegate = &self.core().delegate;
        for _ in 0..FALSE_STARTS {
            let requested = delegate.now();
            match self.at_rest(|| delegate.try_stop_world(PATIENCE)) {
                0 => return self.cycle.open_pause(requested),
                gave_up => self.cycle.report_false_start(requested..gave_up),
            }
        }
        let requested = delegate.now();
        self.at_rest(|| delegate.stop_world(None));
        self.cycle.open_pause(requested)
    }

    /// Runs `work` with the world stopped.
    pub fn pause<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        if self.is_degenerated() {
            return self.cycle.phase(name, work);
        }
        let pause = self.stop_world();
        let result = work();
        self.cycle.close_pause(name, pause);
        self.core().delegate.resume_world(None);
        result
    }

    /// Stops the world for the rest of the cycle, as a pause with this name, and repairs every thread.
    pub fn degenerate(&self, name: &str) {
        if !self.is_degenerated() {
            *self.degenerated.borrow_mut() = Some((name.to_owned(), self.stop_world()));
            self.answered.set(Pressure::Starving);
            self.repair_threads();
        }
    }

    /// Answers any new pressure with all workers and, if the collector does that, by degenerating.
    pub fn checkpoint(&self, point: &str) {
        let pressure = self.core().director.pressure();
        if pressure > self.answered.get() {
            self.answered.set(pressure);
            if pressure == Pressure::Starving && M::DEGENERATES {
                self.degenerate(&format!("Degenerated GC ({point})"));
            }
        }
    }

    /// Marks a point at which a test may hold the cycle. In work on the young generation alone, the point's
    /// name starts with `young `.
    pub fn breakpoint(&self, name: &str) {
        if !self.is_degenerated() {
            let name = [if self.is_young.get() { "young " } else { "" }, name].concat();
            self.at_rest(|| self.core().delegate.breakpoint(&name));
        }
    }

    /// Begins a new period: regions claimed from now on are younger than all others, and each thread is
    /// repaired before it runs again. The world is stopped. Returns the flip's number.
    pub fn flip(&self) -> u64 {
        let flips = self.core().arena.flip();
        self.mover.flipped(flips);
        self.core().delegate.arm_thread_repair();
        flips
    }

    /// Visits each thread while it is stopped.
    pub fn handshake(&self, mut visit: impl FnMut(&Mutator)) {
        let delegate = &self.core().delegate;
        if self.is_degenerated() {
            delegate.each_mutator(&mut visit);
        } else {
            self.at_rest(|| delegate.handshake(None, &mut visit));
        }
    }

    /// Repairs every frame that its thread has not repaired itself, and sets the barriers of all threads.
    pub fn repair_threads(&self) {
        // SAFETY: the thread is stopped.
        self.handshake(|mutator| unsafe { repair_thread(self.mover, mutator) });
        repair_older_frames(self.mover);
    }

    /// How many workers the cycle may use now.
    pub(super) fn workers(&self) -> usize {
        let core = self.core();
        if self.answered.get() == Pressure::None { core.settings.workers } else { core.gang.size() }
    }

    /// A test for workers, of whether they should return so that the cycle can reach a checkpoint.
    pub(super) fn interruption(&self) -> impl Fn() -> bool + Sync + use<'a, M> {
        let (director, answered) = (&self.core().director, self.answered.get());
        move || director.pressure() > answered
    }

    /// Shares `items` among workers, each with a copier of its own. `point` names the checkpoints in it.
    pub fn for_each<T: Sync>(&self, point: &str, items: &[T], work: impl Fn(&Mutator, &T) + Sync) {
        let next = AtomicUsize::new(0);
        while next.load(Relaxed) < items.len() {
            self.checkpoint(point);
            let is_interrupted = self.interruption();
            self.core().gang.run(self.workers(), &|_| {
                let copier = Mutator::default();
                while !is_interrupted()
                    && let Some(item) = items.get(next.fetch_add(1, Relaxed))
                {
                    work(&copier, item);
                }
                // SAFETY: the copier is this worker's own.
                unsafe { Lane::retire_copies(&copier) };
            });
        }
    }

    /// Has the VM check the heap, in a pause of its own, if the user asked for that.
    pub fn verify(&self, phase: &str) {
        let delegate = &self.core().delegate;
        if self.core().verifies {
            self.pause("Verify", || {
                make_walkable(self.mover);
                // Tenured stacks lag until an old marking has reached them.
                self.core().has_generations().then(|| self.mover.settle());
                self.mover.describe(&mut |heap| delegate.verify(phase, heap));
            });
        }
    }

    /// Repairs every thread and retires its buffers. The world is stopped.
    pub fn make_walkable(&self) {
        make_walkable(self.mover);
    }
}

pub(super) fn make_walkable<M: Mover>(mover: &M) {
    // SAFETY: the world is stopped whenever mutators are enumerated.
    mover.core().delegate.each_mutator(&mut |mutator| unsafe {
        repair_thread(mover, mutator);
        retire_buffers(mutator);
    });
    repair_older_frames(mover);
}
