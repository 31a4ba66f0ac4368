//! Unloading classes and freeing compiled code.
//!
//! A unit, which is a loader or one weak hidden class, is dead when the weak sweep has cleared its anchor.
//! Unlinking hides it and condemns the code that mentions it. It is freed later, when the collector knows
//! that no heap walk can meet its objects. The compiler is never waited for: a compilation in flight is
//! listed like finished code, and is cancelled by being condemned.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use molt_gc_api::{Budget, Cause, Progress, RootMode, TraceSpec, Tracer};
use parking_lot::Mutex;
use serde::Serialize;

use super::VmDelegate;
use super::claims::{Claims, Stage, progress};
use super::roots::{code_block, code_blocks};
use crate::clock::now;
use crate::engine::code;
use crate::model::{ClassRef, UnitRef};
use crate::options::UnloadPolicy;
use crate::runtime::load::{self, DeadUnit, defer_freeing};
use crate::runtime::vm;

/// What unlinking or freeing one class is reckoned to cost, in slots.
const CLASS_COST: usize = 256;
/// A smaller fall in metadata is the ordinary churn between two collections, and its memory will soon be used again.
const LEAST_FALL: usize = 48 << 20;

/// The most metadata that a trace has begun with, since memory last went back.
static PEAK_METADATA: AtomicUsize = AtomicUsize::new(0);

pub(super) fn is_wanted(delegate: &VmDelegate, cause: Cause) -> bool {
    match vm().options.unload_policy {
        UnloadPolicy::Never => false,
        UnloadPolicy::Always => true,
        UnloadPolicy::OnChange { threshold } => {
            matches!(cause, Cause::Explicit | Cause::LastResort | Cause::MetadataGrowth | Cause::CodeGrowth)
                || load::statistics().units_created - delegate.units_at_last_unloading.load(Relaxed)
                    >= threshold
        }
    }
}

/// Times are sums over workers.
#[derive(Default, Serialize)]
pub(crate) struct UnloadingCounts {
    loaders: AtomicU64,
    /// Hidden classes included.
    classes: AtomicU64,
    hidden_classes: AtomicU64,
    code_bytes_freed: AtomicU64,
    /// Spent cancelling compilations and condemning code.
    compiler_ns: AtomicU64,
    setup_ns: AtomicU64,
    scan_ns: AtomicU64,
    cleanup_ns: AtomicU64,
}

fn timed<R>(total: &AtomicU64, work: impl FnOnce() -> R) -> R {
    let start = now();
    let result = work();
    total.fetch_add(now() - start, Relaxed);
    result
}

#[derive(Default)]
pub(super) struct Unloading {
    cycle: u64,
    units: OnceLock<Vec<UnitRef>>,
    /// The classes of dead units, while those are being found and once all are.
    found_dead: Mutex<Vec<ClassRef>>,
    dead_classes: OnceLock<Vec<ClassRef>>,
    code_claims: Claims,
    unit_claims: Claims,
    class_claims: Claims,
    sweep_claims: Claims,
    counts: UnloadingCounts,
}

impl Unloading {
    pub fn new(delegate: &VmDelegate, spec: &TraceSpec) -> Self {
        if spec.mode != RootMode::Young {
            code::begin_cycle();
        }
        if spec.mode == RootMode::Unloading {
            delegate.units_at_last_unloading.store(load::statistics().units_created, Relaxed);
        }
        PEAK_METADATA.fetch_max(load::statistics().metadata_bytes, Relaxed);
        Self { cycle: spec.cycle, ..Self::default() }
    }

    pub fn unlink(&self, delegate: &VmDelegate, tracer: &mut dyn Tracer, budget: &mut Budget) -> Stage {
        let counts = &self.counts;
        timed(&counts.compiler_ns, || {
            self.code_claims.run(budget, code_blocks, |block| refresh_code(block, tracer))
        })?;
        let units = self.units.get_or_init(|| timed(&counts.setup_ns, load::unloadable_units));
        timed(&counts.scan_ns, || {
            let unlink_unit = |index: usize| self.unlink_if_dead(delegate, units[index]);
            self.unit_claims.run(budget, || units.len(), unlink_unit)?;
            let classes = self.dead_classes.get_or_init(|| std::mem::take(&mut self.found_dead.lock()));
            let unlink_class = |index: usize| self.unlink_class(delegate, classes[index]);
            self.class_claims.run(budget, || classes.len(), unlink_class)
        })
    }

    fn unlink_if_dead(&self, delegate: &VmDelegate, unit: UnitRef) -> usize {
        if !unit.anchor.is_some_and(|anchor| anchor.is_cleared()) {
            return 1;
        }
        self.found_dead.lock().extend(unit.classes());
        self.counts.loaders.fetch_add(unit.is_loader().into(), Relaxed);
        // SAFETY: nothing reaches the unit, since its anchor is dead.
        let dead = unsafe { load::unlink(unit) };
        delegate.unlinked.lock().push(dead);
        CLASS_COST
    }

    fn unlink_class(&self, delegate: &VmDelegate, class: ClassRef) -> usize {
        if !class.is_array() && !class.is_later_edition() {
            self.counts.classes.fetch_add(1, Relaxed);
            self.counts.hidden_classes.fetch_add(class.hidden.into(), Relaxed);
            delegate.observer.class_unloaded(self.cycle, &class);
        }
        load::unlink_class(class);
        CLASS_COST
    }

    pub fn free(&self, delegate: &VmDelegate, budget: &mut Budget) -> Progress {
        timed(&self.counts.cleanup_ns, || {
            let sweep = |block| {
                // SAFETY: this trace saw every live stack, and all threads have stopped since.
                let bytes = unsafe { code::sweep(code_block(block)) };
                self.counts.code_bytes_freed.fetch_add(bytes as u64, Relaxed);
                code_block(block).len() + bytes / 16
            };
            match self.sweep_claims.run(budget, code_blocks, sweep) {
                Ok(()) => free_unlinked(&delegate.unlinked, budget),
                interrupted => progress(interrupted),
            }
        })
    }

    pub fn close(self) -> UnloadingCounts {
        return_memory_after_burst();
        self.counts
    }
}

/// The allocator would keep the memory of unloaded classes at its peak.
fn return_memory_after_burst() {
    let used = load::statistics().metadata_bytes;
    let has_fallen = |peak: usize| (used < peak / 3 && peak - used > LEAST_FALL).then_some(used);
    if PEAK_METADATA.fetch_update(Relaxed, Relaxed, has_fallen).is_ok() {
        // It takes too long for a pause. Without the thread, the memory waits for `System.gc()`.
        let _detached =
            std::thread::Builder::new().name("Metadata Trimmer".into()).spawn(molt_host::return_free_memory);
    }
}

/// Updates the constants of a block of code, and condemns code that has a dead one.
fn refresh_code(block: usize, tracer: &mut dyn Tracer) -> usize {
    let mut slots = code_block(block).len();
    code::visit(code_block(block), |code| {
        slots += code.constants().len();
        // SAFETY: the cells last as long as the code, and hold null or an object.
        let all_live = code.constants().iter().all(|&cell| unsafe {
            let constant = cell.read();
            let current = if constant.is_null() { constant } else { tracer.survivor(constant) };
            if current != constant && !current.is_null() {
                cell.write(current);
            }
            constant.is_null() == current.is_null()
        });
        if !all_live {
            code.condemn();
        }
    });
    slots
}

fn free_unlinked(unlinked: &Mutex<Vec<DeadUnit>>, budget: &mut Budget) -> Progress {
    while !budget.is_spent() {
        let Some(unit) = unlinked.lock().pop() else { return Progress::Done };
        // SAFETY: the collector runs this step only when no walk can meet the unit's objects.
        unsafe {
            if unit.has_native_library() || vm().options.defer_all_unloading {
                defer_freeing(unit);
            } else {
                budget.spend(CLASS_COST);
                let rest = unit.free_part();
                unlinked.lock().extend(rest);
            }
        }
    }
    Progress::More
}
