//! The cycles of a heap with two generations.
//!
//! ```text
//! Minor   young collection
//! Major   young collection   old marking   (Minor)   old marking   young collection
//!         finds old roots                                          moves old objects too
//! ```
//!
//! One thread leads them all, so minor cycles take turns with the old marking, and there is never more than one
//! relocation. The old marking shares its snapshot with the first young one. Whatever survives that is a root
//! of the old marking, and so is never marked by it, even once it is promoted.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Cause, Mutator, Nanos, Object, RootMode};

use super::director::Request;
use super::liveness::Found;
use super::marking::Marking;
use super::{Healer, Mover, Run};

/// What a young collection does with what its marking has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It frees young regions, and ages or promotes the survivors.
    Young,
    /// It promotes every survivor.
    Promoting,
    /// It also frees old regions, whose marking has just ended.
    Whole,
}

/// A [`Mover`] whose new objects are [young](super::Arena::make_young). It [remembers](Mover::remember) the
/// slots and stacks of old objects that may refer to young ones.
pub trait Generational: Mover {
    /// Heals the remembered slots, and shows `reach` their young objects.
    fn scan_remembered(&self, run: &Run<'_, Self>, reach: &(dyn Fn(&[Object]) + Sync));

    /// Has the frame [heal](super::Repairs::heal_stack) the remembered stacks.
    fn heal_remembered_stacks(&self, copier: &Mutator);

    /// Frees and moves what the marking allows, with one [flip](Run::begin_moving). Afterwards no young region
    /// has marks, and all that has been promoted is remembered.
    fn reclaim(&self, run: &Run<'_, Self>, scope: Scope);

    /// An old marking is about to begin, so old regions that are being filled must be retired.
    fn retire_old_lanes(&self);
}

impl<M: Generational> Run<'_, M> {
    /// Runs a minor or a major cycle, whichever this is. `healer` must keep up with flips.
    pub fn collect_generations(&self, healer: impl Healer) {
        if !self.request.is_major {
            return self.collect_young(healer, Scope::Young);
        }
        // Young objects are roots of the old marking, so a cycle that must find all garbage starts with none.
        if self.is_thorough() || self.cycle.cause().demands_full_collection() {
            self.collect_young(healer, Scope::Promoting);
            self.mover.heal_remembered_stacks(&Mutator::default());
        }
        let (core, mode) = (self.core(), self.cycle.full_mode());
        let started = core.delegate.now();
        self.cycle.trace(mode, core.gang.size(), self.free_bytes(), |trace| {
            let mut old = None;
            self.mover.retire_old_lanes();
            self.collect_young_with(healer, Scope::Young, Some(mode), || {
                old.insert(Marking::<M, _, false>::new(self, (trace, mode), healer)).visit_roots(mode);
            });
            let mut old = old.expect("the young collection has visited the roots");
            self.breakpoint("marking started");
            old.complete(("Old Mark", "Old Mark End"));
            old.conclude();
        });
        self.collect_young(healer, Scope::Whole);
        core.trigger.note_major_cycle(started..core.delegate.now());
    }

    fn collect_young(&self, healer: impl Healer, scope: Scope) {
        self.collect_young_with(healer, scope, None, || {});
    }

    /// With an `old_mode`, an old marking begins too.
    fn collect_young_with(
        &self,
        healer: impl Healer,
        scope: Scope,
        old_mode: Option<RootMode>,
        visit_old_roots: impl FnOnce(),
    ) {
        let (core, cycle, started) = (self.core(), &self.cycle, self.core().delegate.now());
        let allocated = core.arena.allocated();
        self.is_young.set(true);
        cycle.trace(RootMode::Young, core.gang.size(), self.free_bytes(), |trace| {
            self.pause("Mark Start", || {
                core.arena.young_began.store(self.flip(), Relaxed);
                core.young.begin();
                old_mode.inspect(|&mode| self.begin_old_marking(mode));
            });
            let mut young = Marking::<M, _, true>::new(self, (trace, RootMode::Young), healer);
            self.breakpoint("marking started");
            cycle.phase("Mark Roots", || {
                self.repair_threads();
                visit_old_roots();
                // No slot is skipped, since each must be healed.
                young.visit_roots(RootMode::All);
            });
            cycle.phase("Scan Remembered Set", || {
                self.mover.scan_remembered(self, &|objects| core.young.snapshot.publish(objects.into()));
                self.mover.heal_remembered_stacks(&Mutator::default());
            });
            for worker in &mut young.workers {
                worker.marks.old_roots = old_mode.map(|_| Found::default());
                // Only the old marking can tell which references a finalizer's objects have to clear first.
                worker.marks.discovers = scope != Scope::Promoting;
            }
            young.complete(("Mark", "Mark End"));
            young.workers.iter_mut().for_each(|worker| worker.marks.old_roots = None);
            young.conclude();
        });
        self.verify("After Marking");
        self.is_young.set(scope != Scope::Whole);
        self.mover.reclaim(self, scope);
        self.is_young.set(false);
        let kept = core.arena.used().saturating_sub(core.arena.allocated() - allocated);
        core.trigger.note_young_collection(started..core.delegate.now(), scope, (allocated, kept));
    }
}

impl<M: Mover> Run<'_, M> {
    /// Runs a minor cycle in the middle of this major one. Returns until when the old marking then has its turn, so
    /// that it ends however fast threads allocate.
    pub(super) fn run_minor_cycle(&self) -> Nanos {
        let (core, request, started) =
            (self.core(), Request::minor(Cause::Heuristic), self.core().delegate.now());
        let cycle = self.cycle.begin_another((core.director.next_id(), core.name_of(request), request.cause));
        self.at_rest(|| Run::lead(self.mover, cycle, request));
        let ended = core.delegate.now();
        ended + (ended - started) / 2
    }
}
