//! When to pause, when to trace, what to evacuate, and how large the heap is.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{Nanos, Options};
use molt_gc_kit::gaps::{BLOCK, BlockKind, Room};
use molt_gc_kit::{Average, HeapLimits, Recheck};

use crate::collector::Lxr;
use crate::heap::Heap;
use crate::options::{EVACUATE, PAUSE_GOAL, TRACE_EVERY, YOUNG_MAX};

/// Pauses come no closer than this, whatever their goal.
const LEAST_YOUNG: usize = 1 << 20;
const LEAST_LOGGED: usize = 8192;
/// The same work can take twice as long when caches are cold, so a pause is planned for this part of its goal.
const USUAL_SHARE: f64 = 0.4;
/// What an increment is taken to cost until some have been timed.
const FIRST_COST: Nanos = 20;

/// What a pause's increments came to.
#[derive(Default)]
pub struct Work {
    pub increments: usize,
    pub logged: usize,
    pub promoted_bytes: usize,
    /// Their time, without that of the roots, which no trigger can shorten.
    pub nanos: Nanos,
}

impl Work {
    /// In increments. Reading a logged slot is a miss of its own, and copying has its price.
    fn units(&self) -> usize {
        self.increments + self.logged + self.promoted_bytes / 128
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Evacuate {
    Auto,
    All,
    None,
}

/// The policy's latest word, for threads that do not hold it.
pub struct Budget {
    /// How much may be allocated between two pauses.
    young: AtomicUsize,
    /// Of every 1024 bytes of that, how many are kept free for the copies.
    reserve: AtomicUsize,
    /// With less room than this, a thread does better to wait for more than to pause again and again.
    least_room: AtomicUsize,
    evacuate: Evacuate,
}

impl Budget {
    pub fn new(options: &Options) -> Self {
        let evacuate = [Evacuate::Auto, Evacuate::All, Evacuate::None][options.get(&EVACUATE) as usize];
        Self { young: 0.into(), reserve: 0.into(), least_room: 0.into(), evacuate }
    }

    /// Whether `size` more bytes may follow those that have been `allocated` since the last pause.
    pub fn allows(&self, room: Room, allocated: usize, size: usize) -> bool {
        let reserve = (allocated / 1024 * self.reserve.load(Relaxed)).saturating_sub(room.gaps / 2);
        allocated < self.young.load(Relaxed) && size + reserve <= room.for_threads
    }

    pub fn is_starved(&self, heap: &Heap) -> bool {
        heap.room().for_threads < self.least_room.load(Relaxed)
    }

    /// Where copies go. Small gaps are slow to fill, so they wait until memory is wanted.
    pub fn copy_sources(&self, room: Room) -> &'static [BlockKind] {
        use BlockKind::{Free, Holey, Roomy};
        let is_plentiful = room.unclaimed > room.gaps;
        if is_plentiful { &[Roomy, Free, Holey] } else { &[Holey, Roomy, Free] }
    }

    /// The emptiest blocks, if much of the free memory is of no use to threads. Their room is withheld during the
    /// trace, so it is a small part of the whole.
    pub fn blocks_to_evacuate(&self, heap: &Heap) -> Vec<usize> {
        let (room, surveys) =
            (heap.room(), (0..heap.block_count()).map(|it| heap.last_survey(it)).collect::<Vec<_>>());
        match self.evacuate {
            Evacuate::All => return (0..surveys.len()).collect(),
            Evacuate::Auto if room.unclaimed < self.young.load(Relaxed) + room.claimed / 8 => {}
            _ => return Vec::new(),
        }
        let is_sparse = |&index: &usize| (1..BLOCK / 4 * 3).contains(&surveys[index].live.into());
        let mut sparse: Vec<_> = (0..surveys.len()).filter(is_sparse).collect();
        sparse.sort_by_key(|&index| surveys[index].live);
        let mut withheld = 0;
        let is_spared = |&index: &usize| {
            withheld += usize::from(surveys[index].room);
            withheld <= (room.for_threads + room.gaps) / 3
        };
        sparse.into_iter().take_while(is_spared).collect()
    }
}

pub struct Policy {
    limits: HeapLimits,
    soft_max: usize,
    goal: f64,
    young_max: usize,
    trace_every: u64,
    /// Nanoseconds for each unit of work; units, and bytes promoted, for each byte allocated.
    cost: Average,
    density: Average,
    survival: Average,
    pauses_since_trace: u64,
    /// How fast what counting cannot free grows, in bytes a nanosecond; and when it was last seen, with its size.
    growth: Average,
    last_seen: (Nanos, usize),
    trace_nanos: Average,
    /// Of the maximum heap, and of the capacity.
    pub free_after_trace: usize,
    headroom_after_trace: usize,
    has_grown: bool,
    recheck: Recheck,
}

impl Policy {
    pub fn new(limits: HeapLimits, options: &Options) -> Self {
        let (soft_max, [cost, density, survival, growth, trace_nanos]) =
            (limits.soft_max(options), [Average::default(); 5]);
        Self {
            limits,
            soft_max,
            goal: options.get(&PAUSE_GOAL) as f64,
            young_max: (options.get(&YOUNG_MAX) as usize).max(BLOCK),
            trace_every: options.get(&TRACE_EVERY),
            cost,
            density,
            survival,
            pauses_since_trace: 0,
            growth,
            last_seen: (0, 0),
            trace_nanos,
            free_after_trace: limits.max,
            headroom_after_trace: limits.initial.min(soft_max),
            has_grown: false,
            recheck: Recheck::new(limits.initial),
        }
    }

    pub fn begin(&mut self, lxr: &Lxr) {
        lxr.heap.capacity.store(self.headroom_after_trace, Relaxed);
        lxr.budget.least_room.store(self.headroom_after_trace / 32, Relaxed);
        // Until there are figures: as if half of what is allocated survived, in small objects.
        let (increments, promoted_bytes) = (LEAST_YOUNG / 64, LEAST_YOUNG / 2);
        let work = Work { increments, logged: 0, promoted_bytes, nanos: FIRST_COST * increments as Nanos };
        self.note_pause(&work, LEAST_YOUNG, lxr);
    }

    fn units_in_goal(&self) -> f64 {
        USUAL_SHARE * self.goal / self.cost.padded(0.5)
    }

    /// How much evacuation fits a pause that has done this work.
    pub fn spare_increments(&self, work: &Work) -> usize {
        let all = self.units_in_goal() as usize;
        all.saturating_sub(work.units()).max(all / 4) / 2
    }

    pub fn note_pause(&mut self, work: &Work, allocated: usize, lxr: &Lxr) {
        self.pauses_since_trace += 1;
        if work.units() >= 2 * LEAST_LOGGED {
            self.cost.add(work.nanos as f64 / work.units() as f64);
        }
        if allocated >= LEAST_YOUNG.min(self.young_max) {
            // A logged slot has a trigger of its own, which leaves it half of the goal.
            self.density.add((work.units() - work.logged) as f64 / allocated as f64);
            self.survival.add(work.promoted_bytes as f64 / allocated as f64);
        }
        let units = self.units_in_goal();
        let young = ((units / self.density.padded(1.0)) as usize).max(LEAST_YOUNG).min(self.young_max);
        lxr.budget.young.store(young, Relaxed);
        lxr.budget.reserve.store((1024.0 * self.survival.padded(2.0).min(0.5)) as usize, Relaxed);
        lxr.barrier.most_logged.store((units as usize / 2).max(LEAST_LOGGED), Relaxed);
    }

    /// A trace is due when, at the present rate, the room would only just last until its end.
    pub fn wants_trace(&mut self, heap: &Heap, is_freed: bool, now: Nanos) -> bool {
        let (used, (then, used_then)) = (old_bytes(heap), self.last_seen);
        if is_freed {
            self.growth.add((used as f64 - used_then as f64) / (now - then).max(1) as f64);
            self.last_seen = (now, used);
        }
        let during_trace = (self.growth.mean().max(0.0) * 2.0 * self.trace_nanos.padded(1.0)) as usize;
        let least = self.headroom_after_trace / if is_freed { 4 } else { 8 };
        let is_short = headroom(heap) < (least + during_trace).min(self.headroom_after_trace / 3 * 2);
        let is_recheck = self.recheck.is_due(now, heap.capacity.load(Relaxed));
        is_short || is_recheck || self.has_grown || (1..=self.pauses_since_trace).contains(&self.trace_every)
    }

    pub fn note_trace(&mut self, lxr: &Lxr, nanos: Nanos) {
        self.trace_nanos.add(nanos as f64);
        let now = lxr.delegate.now();
        self.recheck.note(now - nanos..now);
        self.resize(lxr, 0);
    }

    pub fn note_compaction(&mut self, lxr: &Lxr, wanted: usize) {
        self.resize(lxr, wanted);
        let least = (lxr.heap.capacity.load(Relaxed) / 32).min(lxr.heap.room().for_threads / 4);
        lxr.budget.least_room.store(least, Relaxed);
    }

    /// Nothing in the heap is known to be garbage, and there must be room for `wanted` more.
    fn resize(&mut self, lxr: &Lxr, wanted: usize) {
        let (room, max) = (lxr.heap.room(), self.limits.max);
        let used = old_bytes(&lxr.heap);
        let roomy = (3 * used).max(self.limits.initial).min(self.soft_max).max(used + used / 4);
        // A request that cannot be met must not inflate the heap.
        let needed = room.claimed + if used + wanted > max { 0 } else { wanted + 2 * BLOCK };
        let capacity = roomy.max(needed).min(max);
        lxr.heap.capacity.store(capacity, Relaxed);
        (self.free_after_trace, self.headroom_after_trace) = (max.saturating_sub(used), headroom(&lxr.heap));
        (self.pauses_since_trace, self.has_grown, self.last_seen) = (0, false, (lxr.delegate.now(), used));
        let least = lxr.budget.least_room.load(Relaxed).max(lxr.heap.room().for_threads / 4);
        lxr.budget.least_room.store(least.min(capacity / 32), Relaxed);
    }

    /// Makes room for `wanted` bytes and a margin, if the limit allows, rather than have a thread wait.
    pub fn grow(&mut self, heap: &Heap, wanted: usize, past_soft_max: bool) -> bool {
        let (capacity, limit) =
            (heap.capacity.load(Relaxed), if past_soft_max { self.limits.max } else { self.soft_max });
        let needed = heap.room().claimed + wanted;
        let can_grow = capacity < limit && needed <= limit;
        if can_grow {
            heap.capacity.store((capacity.max(needed) + capacity / 4).min(limit), Relaxed);
            self.has_grown = true;
        }
        can_grow
    }
}

fn old_bytes(heap: &Heap) -> usize {
    heap.room().used().saturating_sub(heap.young_bytes())
}

/// How much more could become old. Not every gap will be filled.
fn headroom(heap: &Heap) -> usize {
    heap.room().for_threads + heap.young_bytes() + heap.room().gaps / 2
}
