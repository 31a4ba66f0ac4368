//! A full collection that slides the live objects towards the bottom of the heap, on any number of
//! workers. The heap may be a few large spaces or many regions.
//!
//! Marking sets a bit for every live word. A table then gives each block of the bitmap the new
//! address of its first live word, so an object's new address is that plus a count of bits. No
//! header is disturbed and no object is read to plan its move, so a single pass over the heap both
//! updates references and moves objects.
//!
//! The oldest objects gather at the bottom and rarely die. That *dense prefix* stays where it is,
//! with fillers in a few of its gaps, and the parts of it that refer only into it are not read again.

mod liveness;
mod plan;
mod slide;

use std::ops::Range;

use molt_gc_api::{ClassTable, ConfigError, RootKind, RootMode, Step};

pub use liveness::Liveness;

use crate::{Cycle, Drain, Gang, MarkContext, Marker, ObjectStarts, RootWalks, SideTable, Slots, updating};
use liveness::LiveMarks;
use plan::Plan;
use slide::Slider;

/// A space or region, as compaction sees it. No object ever straddles two.
#[derive(Clone, Debug)]
pub struct Area {
    /// The part that holds objects, dead or alive. It starts on a multiple of 4 KB, and may be empty.
    pub used: Range<usize>,
    /// How far it may be filled: at least to the end of `used`.
    pub limit: usize,
    /// Whether its objects stay where they are, and no others join them: so it is for a pinned region
    /// or a huge object. Fillers take the place of the dead ones.
    pub is_fixed: bool,
}

/// What to collect.
pub struct Compaction<'a> {
    /// The layouts of the objects.
    pub classes: ClassTable,
    /// The workers.
    pub gang: &'a Gang,
    /// Called after marking: the areas, ascending, which between them hold every object. Each
    /// object ends up in the lowest one that has room.
    pub areas: &'a (dyn Fn(&Liveness) -> Vec<Area> + Sync),
    /// A table of starts, in which each filler and each object that is not fixed or in the dense
    /// prefix is recorded.
    pub starts: Option<&'a ObjectStarts>,
    /// See [`TraceSpec::free_bytes`](molt_gc_api::TraceSpec::free_bytes).
    pub free_bytes: usize,
    /// How many dead bytes may stay in the first area's dense prefix, given how many are live in all.
    pub dead_allowance: &'a (dyn Fn(usize) -> usize + Sync),
}

/// The side tables of the collection, which take memory only where they have been used.
#[derive(Debug)]
pub struct MarkCompact {
    liveness: Liveness,
    destinations: SideTable<usize, 9>,
}

impl MarkCompact {
    /// Tables for `heap`.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        Ok(Self { liveness: Liveness::new(heap)?, destinations: SideTable::new(heap)? })
    }

    /// Collects, unloading classes if the VM wants that. Returns the new `used` range of each area.
    ///
    /// # Safety
    /// The world is stopped, no slot refers to an abandoned copy, and pinned objects are in fixed areas.
    pub unsafe fn collect<S: Slots>(&mut self, cycle: &Cycle<'_>, job: &Compaction<'_>) -> Vec<Range<usize>> {
        let (delegate, mode, workers) = (cycle.delegate(), cycle.full_mode(), job.gang.size());
        cycle.trace(mode, workers, job.free_bytes, |trace| {
            let context = MarkContext { delegate, trace, mode, classes: job.classes };
            let mut markers = Marker::team(context, workers, || LiveMarks::<S>::new(&self.liveness, workers));
            let roots = RootWalks::new(delegate, &RootKind::STRONG, mode);
            cycle.parallel("Mark", job.gang, &mut markers, move |marker, log| {
                marker.enlist();
                roots.visit(marker, log);
                marker.finish("Trace", log);
                log.count("Trace", "Marked Bytes", marker.marks.bytes as u64);
            });
            cycle.phase("Weak Processing", || {
                cycle.share_steps(trace, &Step::AFTER_MARKING, job.gang, &mut markers);
            });
            Marker::count_overflows(cycle, &markers);
            let live_bytes = markers.iter().map(|marker| marker.marks.bytes).sum();
            // SAFETY: marking is complete.
            let plan = cycle.phase("Plan", || unsafe { Plan::new(self, job, live_bytes) });
            let roots = RootWalks::new(delegate, &RootKind::ALL, RootMode::All);
            let mut sliders: Vec<_> = (0..workers).map(|_| Slider::<S>::new(&plan, delegate)).collect();
            cycle.parallel("Compact", job.gang, &mut sliders, move |slider, log| {
                // SAFETY: the plan is of this marking, and after the steps every root is live.
                unsafe {
                    roots.visit(&mut updating(|root| slider.forward(root)), log);
                    slider.take_stretches(log);
                }
            });
            cycle.run_steps(trace, &[Step::FreeClasses], &mut markers[0]);
            cycle.count("live_bytes", live_bytes as u64);
            cycle.count("dense_prefix_bytes", plan.dense_prefix.len() as u64);
            // SAFETY: the stretches cover every live object.
            plan.stretches.iter().for_each(|stretch| unsafe { self.liveness.clear(stretch.source.clone()) });
            plan.used
        })
    }
}
