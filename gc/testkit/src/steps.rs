//! The mock's reference processing, weak tables and unloading.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::{
    Budget, Cause, Fate, GlobalSlot, Kind, Object, Progress, RootMode, Step, Trace, TraceSpec, Tracer,
};

use crate::classes::{Class, DISCOVERED};
use crate::delegate::{MockDelegate, payload};
use crate::realm;

pub struct OpenTrace {
    spec: TraceSpec,
    /// The latest step to have begun.
    step: Option<Step>,
    /// Each reference that waits for a step, with that step.
    waiting: Vec<(Step, Object)>,
}

impl OpenTrace {
    pub fn new(spec: TraceSpec) -> Self {
        Self { spec, step: None, waiting: Vec::new() }
    }

    /// # Safety
    /// As for `Delegate::discover`.
    pub unsafe fn discover(&mut self, vm: &MockDelegate, reference: Object) -> bool {
        // SAFETY: the caller's promise.
        let (kind, payload) = unsafe { (vm.classes.table.layout_of(reference).kind, payload(reference)) };
        let step = match kind {
            _ if self.step.is_some() => return false,
            Kind::SoftReference if self.spec.cause == Cause::LastResort => Step::SoftReferences,
            Kind::WeakReference => Step::WeakReferences,
            Kind::FinalReference if payload.load(Relaxed) == 0 => Step::FinalReferences,
            Kind::PhantomReference => Step::PhantomReferences,
            _ => return false,
        };
        if !self.waiting.contains(&(step, reference)) {
            self.waiting.push((step, reference));
        }
        true
    }

    /// Returns whether this call is the step's first.
    fn begin(&mut self, step: Step) -> bool {
        let next = self.step.map_or(0, |latest| latest as u8 + 1);
        assert!(self.step == Some(step) || step as u8 == next, "{step:?} ran after {:?}", self.step);
        self.step.replace(step) != Some(step)
    }

    pub fn assert_finished(&self) {
        assert!(
            self.step.is_none_or(|step| step >= Step::UnlinkClasses),
            "the steps ended at {:?}",
            self.step
        );
    }
}

impl MockDelegate {
    fn with_trace<R>(&self, trace: Trace, action: impl FnOnce(&mut OpenTrace) -> R) -> R {
        action(self.traces.lock().get_mut(&trace).expect("an open trace"))
    }

    pub fn step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        let (is_first, mode) = self.with_trace(trace, |open| (open.begin(step), open.spec.mode));
        match step {
            Step::WeakTables if is_first => {
                self.realms
                    .iter()
                    .flat_map(|realm| realm.weak_tables())
                    .for_each(|cell| _ = sweep(cell, tracer));
            }
            Step::UnlinkClasses if is_first && mode == RootMode::Unloading => self.unlink(tracer),
            Step::FreeClasses => self.unlinked.lock().drain(..).for_each(|class| self.classes.free(class)),
            _ => {}
        }
        while !budget.is_spent() {
            let claimed = self.with_trace(trace, |open| {
                let index = open.waiting.iter().rposition(|&(awaited, _)| awaited == step)?;
                Some(open.waiting.swap_remove(index).1)
            });
            let Some(reference) = claimed else { return Progress::Done };
            // SAFETY: the collector vouched for the reference when it offered it.
            if unsafe { self.process(reference, step, tracer) } {
                self.with_trace(trace, |open| open.waiting.push((Step::EnqueueReferences, reference)));
            }
            budget.spend(1);
        }
        Progress::More
    }

    /// Returns whether the reference is now retired, and must be enqueued.
    unsafe fn process(&self, reference: Object, step: Step, tracer: &mut dyn Tracer) -> bool {
        // SAFETY: the object is a live reference.
        unsafe {
            if step == Step::EnqueueReferences {
                let realm = self.realm_of(reference);
                let _updates = realm.updates.lock();
                let next = tracer.swap_global(GlobalSlot::new(&realm.pending), reference);
                tracer.store_field(reference, reference.slot(DISCOVERED), next);
                return false;
            }
            let referent = self.classes.table.layout_of(reference).referent(reference).expect("a reference");
            if tracer.refresh_field(reference, referent) != Fate::Dead {
                return false;
            }
            if step == Step::FinalReferences {
                tracer.keep_field(reference, referent);
                payload(reference).store(1, Relaxed);
            } else {
                referent.set_bits(self.classes.encoding(), 0);
            }
            true
        }
    }

    fn unlink(&self, tracer: &mut dyn Tracer) {
        for (number, keeper) in self.realms.iter().flat_map(|realm| &realm.keepers).enumerate() {
            if sweep(keeper, tracer) {
                self.unlinked.lock().push(Class::Unloadable(number));
            }
        }
        for realm in &self.realms {
            let _updates = realm.updates.lock();
            for cell in &realm.constants {
                let constant = Some(realm::read(cell)).filter(|constant| !constant.is_null());
                // SAFETY: the cell holds an object.
                constant.inspect(|&constant| realm::write(cell, unsafe { tracer.survivor(constant) }));
            }
        }
    }
}

/// Updates or clears a weak handle, and returns whether its object died.
fn sweep(cell: &AtomicU64, tracer: &mut dyn Tracer) -> bool {
    let bits = cell.load(Relaxed);
    // SAFETY: a realm's cells hold null or objects.
    let is_dead = unsafe { tracer.refresh_global(GlobalSlot::new(cell)) } == Fate::Dead;
    // A running thread may have stored into the handle meanwhile.
    is_dead && cell.compare_exchange(bits, 0, Relaxed, Relaxed).is_ok()
}
