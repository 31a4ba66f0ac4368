//! The increments of a pause. An object's first promotes it, and goes on to its own references.
//!
//! The world is stopped and buffers are retired, which is the reason for each `unsafe` block.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use molt_gc_api::{Header, Object, RootKind, RootMode, Step, Trace};
use molt_gc_kit::gaps::{Copied, Copies};
use molt_gc_kit::{
    Claimable, Cycle, Drain, Edge, Evacuated, Evacuator, Placement, RootWalks, Slots, prefetch,
};

use crate::collector::Lxr;
use crate::counts::{self, ONE, PINNED, count};
use crate::evacuation::Candidates;
use crate::policy::Work;

/// What the increments of a pause have found.
#[derive(Default)]
pub struct Counted {
    /// What the threads' roots refer to, which the next pause decrements.
    pub roots: Vec<Vec<usize>>,
    pub work: Work,
    pub copied_bytes: usize,
    /// The bytes that were promoted where they lie, in blocks and as large objects.
    pub kept_bytes: usize,
    pub large_bytes: usize,
}

impl Lxr {
    /// Applies the increments of the roots and of the log, and processes the young references.
    ///
    /// # Safety
    /// See the module.
    pub unsafe fn increment<S: Slots>(
        &self,
        cycle: &Cycle<'_>,
        trace: Trace,
        candidates: Option<&Candidates>,
    ) -> Counted {
        let (delegate, slots, sources) =
            (cycle.delegate(), &self.barrier.slots, self.budget.copy_sources(self.heap.room()));
        let counter = |_| Counter::<S> {
            lxr: self,
            // SAFETY: see the module.
            copies: unsafe { Copies::new(&self.heap, sources) },
            candidates,
            stick_at: self.stick_at,
            anchors: if self.copies_young { PINNED } else { u64::MAX },
            is_in_threads: true,
            just_promoted: Object::NULL,
            roots: Vec::new(),
            found: Counted::default(),
            slots: PhantomData,
        };
        let mut workers = Evacuator::team(delegate, trace, (0..self.gang.size()).map(counter).collect());
        // Weak tables count as strong: one death would have the VM sweep them all, parked stacks included.
        let [threads, others] = [&RootKind::ALL[..1], &RootKind::ALL[1..]]
            .map(|kinds| RootWalks::new(delegate, kinds, RootMode::Young));
        let logged = Claimable::new(slots.take());
        let times = cycle.parallel("Increments", &self.gang, &mut workers, move |worker, log| {
            worker.enlist();
            threads.visit(worker, log);
            worker.placement.is_in_threads = false;
            others.visit(worker, log);
            while let Some(batch) = logged.claim() {
                log.count("Logged Slots", "Slots", batch.len() as u64);
                log.time("Logged Slots", |_| {
                    for (index, &entry) in batch.iter().enumerate() {
                        batch.get(index + 16).into_iter().for_each(|&later| prefetch(later));
                        // SAFETY: see the module.
                        unsafe { worker.scan_edge(slots.rearm(entry)) };
                        (worker.backlog() >= 32).then(|| worker.drain());
                    }
                });
            }
            worker.finish("Promote", log);
        });
        workers.iter_mut().for_each(|worker| worker.placement.is_in_threads = false);
        cycle.phase("Weak Processing", || {
            cycle.share_steps(trace, &Step::AFTER_MARKING, &self.gang, &mut workers)
        });

        let mut all = Counted::default();
        all.work.logged = times.counts("Logged Slots", "Slots").iter().sum::<u64>() as usize;
        let parts = ["Logged Slots", "Promote", "Termination"].map(|part| times.times(part));
        all.work.nanos =
            (0..workers.len()).map(|it| parts.iter().map(|part| part[it]).sum()).max().unwrap_or(0);
        for Counter { roots, found, .. } in workers.into_iter().map(|worker| worker.placement) {
            all.roots.push(roots);
            all.work.increments += found.work.increments;
            all.copied_bytes += found.copied_bytes;
            all.kept_bytes += found.kept_bytes;
            all.large_bytes += found.large_bytes;
        }
        all.work.promoted_bytes = all.copied_bytes + all.kept_bytes;
        all
    }
}

struct Counter<'a, S> {
    lxr: &'a Lxr,
    copies: Copies<'a>,
    candidates: Option<&'a Candidates>,
    stick_at: u64,
    /// A young object stays where it is if its header has one of these bits.
    anchors: u64,
    is_in_threads: bool,
    /// Promotion gives a count of one, which stands for the reference that is noted next.
    just_promoted: Object,
    roots: Vec<usize>,
    found: Counted,
    slots: PhantomData<fn() -> S>,
}

impl<S> Counter<'_, S> {
    #[inline(always)]
    unsafe fn count(&mut self, target: Object) {
        self.found.work.increments += 1;
        if std::mem::take(&mut self.just_promoted) != target {
            // SAFETY: see the module.
            unsafe { counts::increment(target, self.stick_at) }
        }
    }

    /// Makes an object old where it lies, unless another worker is first.
    #[inline(never)]
    unsafe fn keep(&mut self, object: Object, header: Header, size: usize) -> bool {
        let heap = &self.lxr.heap;
        // SAFETY: see the module.
        unsafe {
            let is_first =
                object.header_word().compare_exchange(header.0, header.0 + ONE, AcqRel, Relaxed).is_ok();
            if is_first {
                heap.live.claim_range(heap.footprint(object, size), true);
                *if heap.is_large(object) {
                    &mut self.found.large_bytes
                } else {
                    &mut self.found.kept_bytes
                } += size;
            }
            is_first
        }
    }
}

impl<S: Slots> Placement for Counter<'_, S> {
    type Slots = S;
    const STACK_MODE: RootMode = RootMode::All;

    /// An old object's header is needed too, so it waits in the queue while that is fetched.
    #[inline(always)]
    unsafe fn may_move(&self, object: Object) -> bool {
        !object.is_null()
    }

    unsafe fn survivor(&self, object: Object) -> Option<Object> {
        if object.is_null() {
            return Some(object);
        }
        // SAFETY: see the module.
        let header = unsafe { object.header() };
        header.forwardee().or((count(header) != 0).then_some(object))
    }

    #[inline(always)]
    unsafe fn evacuate<'l>(&mut self, object: Object) -> Evacuated<'l> {
        // SAFETY: see the module.
        unsafe {
            loop {
                let header = object.header();
                match header.forwardee() {
                    Some(copy) => return (copy, None),
                    None if count(header) != 0 => return (object, None),
                    None => {}
                }
                let layout = self.lxr.heap.classes.layout(header);
                let size = layout.size_of(object);
                let forward = |copy: Object| {
                    copy.set_header(Header(header.0 + ONE));
                    let forwarding = Header::forwarding_to(copy).0;
                    object.header_word().compare_exchange(header.0, forwarding, AcqRel, Relaxed).is_ok()
                };
                let may_move = !self.lxr.heap.is_large(object) && header.0 & self.anchors == 0;
                self.just_promoted =
                    match if may_move { self.copies.copy((object, size), forward) } else { Copied::NoRoom } {
                        Copied::To(copy) => (self.found.copied_bytes += size, copy).1,
                        Copied::NoRoom if self.keep(object, header, size) => object,
                        _ => continue,
                    };
                return (self.just_promoted, Some(layout));
            }
        }
    }

    #[inline(always)]
    unsafe fn note(&mut self, edge: Edge, target: Object) {
        if !target.is_null() {
            // SAFETY: see the module.
            unsafe {
                self.count(target);
                self.candidates.inspect(|candidates| candidates.note(&self.lxr.heap, edge, target));
            }
        }
    }

    unsafe fn note_root(&mut self, target: Object) {
        // SAFETY: see the module.
        unsafe {
            self.count(target);
            if self.is_in_threads { self.roots.push(target.address()) } else { counts::stick(target) }
        }
    }

    unsafe fn note_swap(&mut self, old: Object, new: Object) {
        // SAFETY: see the module.
        unsafe {
            self.lxr.record_root(old);
            counts::stick(new);
        }
    }

    fn is_tenured(&self, _: Object) -> bool {
        true
    }
}
