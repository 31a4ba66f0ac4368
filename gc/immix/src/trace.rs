//! The trace. It runs with the world stopped and buffers retired, which is the reason for each `unsafe` block.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use molt_gc_api::{Header, Object, RootKind, RootMode, Step};
use molt_gc_kit::{
    Claimable, CopyBuffer, Cycle, Drain, Edge, Evacuated, Evacuator, Gang, LineHeap, Placement, Role,
    RootWalks, Slots, copy_object,
};

pub struct Collection<'a> {
    pub heap: &'a LineHeap,
    pub cycle: &'a Cycle<'a>,
    pub gang: &'a Gang,
    /// See [`TraceSpec::free_bytes`](molt_gc_api::TraceSpec::free_bytes).
    pub free_bytes: usize,
}

impl Collection<'_> {
    /// Traces the young objects, or if `FULL` all. Copies may take blocks until `most_claimed` bytes of those are
    /// in use. Returns the bytes that it reached.
    pub unsafe fn trace<S: Slots, const FULL: bool>(&self, most_claimed: usize) -> usize {
        let Self { heap, cycle, gang, free_bytes } = *self;
        let mode = if FULL { cycle.full_mode() } else { RootMode::Young };
        let stays = (cycle.id() % 511 + 1) << Header::COLLECTOR_SHIFT;
        // SAFETY: see the module.
        let (logged, worker) = unsafe {
            let logged = if FULL {
                (heap.forget_old(), Vec::new()).1
            } else {
                heap.barrier.iter().flat_map(|it| it.take()).collect()
            };
            (Claimable::new(logged), |_| {
                let (copies, tally) = (CopyBuffer::new(&heap.lines, most_claimed, !FULL), heap.lines.tally());
                Worker::<S, FULL> { heap, copies, tally, mode, stays, slots: PhantomData }
            })
        };
        cycle.trace(mode, gang.size(), free_bytes, |trace| {
            let mut workers =
                Evacuator::team(cycle.delegate(), trace, (0..gang.size()).map(worker).collect());
            let roots = RootWalks::new(cycle.delegate(), &RootKind::STRONG, mode);
            cycle.parallel("Trace", gang, &mut workers, move |worker, log| {
                worker.enlist();
                roots.visit(worker, log);
                while let Some((batch, barrier)) = logged.claim().zip(heap.barrier.as_ref()) {
                    // SAFETY: see the module.
                    batch.iter().for_each(|&entry| unsafe { worker.scan_edge(barrier.rearm(entry)) });
                    log.count("Logged Slots", "Slots", batch.len() as u64);
                    log.time("Logged Slots", |_| worker.drain());
                }
                worker.finish("Mark and Copy", log);
            });
            cycle.phase("Weak Processing", || {
                cycle.share_steps(trace, &Step::AFTER_MARKING, gang, &mut workers)
            });
            // Only marked objects are ever walked, so no walk can meet a dead class's instance.
            cycle.run_steps(trace, &[Step::FreeClasses], &mut workers[0]);
            let copied: usize = workers.iter().map(|worker| worker.placement.copies.copied()).sum();
            let tallies: Vec<_> = workers.into_iter().map(|worker| worker.placement.tally).collect();
            let marked: usize = tallies.iter().flatten().map(|&bytes| bytes as usize).sum();
            // SAFETY: see the module.
            cycle.phase("Sweep", || unsafe { heap.sweep(FULL, &tallies) });
            cycle.count("copied_bytes", copied as u64);
            cycle.count("marked_bytes", marked as u64);
            copied + marked
        })
    }
}

struct Worker<'a, S, const FULL: bool> {
    heap: &'a LineHeap,
    copies: CopyBuffer<'a>,
    tally: Vec<u32>,
    mode: RootMode,
    /// The header bits of an object that this trace has no room to copy. They are never cleared: one that has
    /// them from 511 cycles ago merely stays too.
    stays: u64,
    slots: PhantomData<fn() -> S>,
}

impl<S, const FULL: bool> Worker<'_, S, FULL> {
    /// Whether it is null or a copy, or is old and left alone.
    #[inline(always)]
    unsafe fn is_exempt(&self, object: Object) -> bool {
        let (lines, address) = (&self.heap.lines, object.address());
        // SAFETY: see the module.
        object.is_null()
            || unsafe {
                if FULL { lines.role(address) == Role::Target } else { !lines.line(address).is_young() }
            }
    }
}

impl<S: Slots, const FULL: bool> Placement for Worker<'_, S, FULL> {
    type Slots = S;
    const STACK_MODE: RootMode = RootMode::Young;
    const MOSTLY_MARKS: bool = FULL;

    #[inline(always)]
    fn mode(&self) -> RootMode {
        if FULL { self.mode } else { RootMode::Young }
    }

    #[inline(always)]
    unsafe fn may_move(&self, object: Object) -> bool {
        // SAFETY: see the module.
        unsafe { !(self.is_exempt(object) || FULL && self.heap.marks.is_set(object.address())) }
    }

    unsafe fn survivor(&self, object: Object) -> Option<Object> {
        // SAFETY: see the module.
        unsafe {
            let stays = self.is_exempt(object) || self.heap.marks.is_set(object.address());
            if stays { Some(object) } else { object.header().forwardee() }
        }
    }

    /// Workers race for the header of an object that may move, and for the mark of one that stays.
    #[inline(always)]
    unsafe fn evacuate<'l>(&mut self, object: Object) -> Evacuated<'l> {
        // SAFETY: see the module.
        unsafe {
            while !self.is_exempt(object) {
                let header = object.header();
                if let Some(copy) = header.forwardee() {
                    return (copy, None);
                }
                let layout = self.heap.classes.layout(header);
                let size = layout.size_of(object);
                if self.heap.lines.role(object.address()) != Role::Moves
                    || header.0 & Header::COLLECTOR_MASK == self.stays
                {
                    let is_first = self.heap.marks.claim(object.address());
                    is_first.then(|| self.heap.lines.reach(object, size, &mut self.tally));
                    return (object, is_first.then_some(layout));
                }
                let copy = self
                    .copies
                    .peek(size)
                    .map(Object::from_address)
                    .inspect(|&copy| copy_object(object, copy, size));
                let decision = copy.map_or(header.0 & !Header::COLLECTOR_MASK | self.stays, |copy| {
                    Header::forwarding_to(copy).0
                });
                let has_won =
                    object.header_word().compare_exchange(header.0, decision, AcqRel, Relaxed).is_ok();
                if let Some(copy) = copy.filter(|_| has_won) {
                    self.copies.keep(size);
                    return (copy, Some(layout));
                }
            }
        }
        (object, None)
    }

    /// All that survives is old, so nothing need be remembered.
    #[inline(always)]
    unsafe fn note(&mut self, _: Edge, _: Object) {}

    fn is_tenured(&self, _: Object) -> bool {
        true
    }
}
