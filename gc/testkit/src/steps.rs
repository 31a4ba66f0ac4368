//! The mock's reference processing, weak tables and unloading.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molt_gc_api::{
    Access, Budget, Cause, Fate, GlobalSlot, Kind, Object, Progress, RootMode, Step, Trace, TraceSpec, Tracer,
};

use crate::classes::{Class, DISCOVERED};
use crate::delegate::{MockDelegate, payload};
use crate::realm::{self, UNLOADABLE_CLASSES};

pub struct OpenTrace {
    spec: TraceSpec,
    /// The latest step to have begun.
    step: Option<Step>,
    /// Each reference that waits for a step, with that step.
    waiting: Vec<(Step, Object)>,
    /// The numbers of the classes whose keepers have been swept.
    dead_classes: Vec<usize>,
}

impl OpenTrace {
    pub fn new(spec: TraceSpec) -> Self {
        Self { spec, step: None, waiting: Vec::new(), dead_classes: Vec::new() }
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
            Kind::FinalReference if payload.load(Relaxed) == 0 => Step::WeakReferences,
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
    pub fn with_trace<R>(&self, trace: Trace, action: impl FnOnce(&mut OpenTrace) -> R) -> R {
        action(self.traces.lock().get_mut(&trace).expect("an open trace"))
    }

    pub fn step(&self, trace: Trace, step: Step, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        let (is_first, mode) = self.with_trace(trace, |open| (open.begin(step), open.spec.mode));
        match step {
            Step::WeakTables if is_first => {
                if mode == RootMode::Unloading {
                    let keepers = self.realms.iter().flat_map(|realm| &realm.keepers).enumerate();
                    let dead =
                        keepers.filter_map(|(number, it)| sweep(it, tracer).then_some(number)).collect();
                    self.with_trace(trace, |open| open.dead_classes = dead);
                }
                self.realms
                    .iter()
                    .flat_map(|realm| realm.weak_tables())
                    .for_each(|cell| _ = sweep(cell, tracer));
            }
            Step::UnlinkClasses if is_first && mode == RootMode::Unloading => self.unlink(trace, tracer),
            Step::FreeClasses if mode != RootMode::Young => self.free_classes(),
            _ => {}
        }
        while !budget.is_spent() {
            let claimed = self.with_trace(trace, |open| {
                let index = open.waiting.iter().rposition(|&(awaited, _)| awaited == step)?;
                Some(open.waiting.swap_remove(index).1)
            });
            let Some(reference) = claimed else { return Progress::Done };
            // SAFETY: the collector vouched for the reference when it offered it.
            if let Some(next) = unsafe { self.process(reference, step, tracer) } {
                self.with_trace(trace, |open| open.waiting.push((next, reference)));
            }
            budget.spend(1);
        }
        Progress::More
    }

    /// Returns the step that the reference waits for next, if any.
    unsafe fn process(&self, reference: Object, step: Step, tracer: &mut dyn Tracer) -> Option<Step> {
        // SAFETY: the object is a live reference.
        unsafe {
            if step == Step::EnqueueReferences {
                let realm = self.realm_of(reference);
                let _updates = realm.updates.lock();
                let next = tracer.swap_global(GlobalSlot::new(&realm.pending), reference);
                tracer.store_field(reference, reference.slot(DISCOVERED), next);
                return None;
            }
            let layout = self.classes.table.layout_of(reference);
            let referent = layout.referent(reference).expect("a reference");
            if step == Step::FinalReferences {
                tracer.keep_field(reference, referent);
                payload(reference).store(1, Relaxed);
            } else if tracer.refresh_field(reference, referent) != Fate::Dead {
                return None;
            } else if layout.kind == Kind::FinalReference {
                // All that are dead are found before any is resurrected.
                return Some(Step::FinalReferences);
            } else if referent.take(self.classes.encoding()).is_null() {
                // The program cleared it first.
                return None;
            }
            Some(Step::EnqueueReferences)
        }
    }

    fn free_classes(&self) {
        for number in self.unlinked.lock().drain(..) {
            let keeper = &self.realms[number / UNLOADABLE_CLASSES].keepers[number % UNLOADABLE_CLASSES];
            // SAFETY: the cell is a global slot, which nothing writes until its class is free.
            self.call_back(|gc| unsafe { gc.release_global(GlobalSlot::new(keeper), Access::PHANTOM) });
            self.classes.free(Class::Unloadable(number));
        }
    }

    fn unlink(&self, trace: Trace, tracer: &mut dyn Tracer) {
        let dead = self.with_trace(trace, |open| std::mem::take(&mut open.dead_classes));
        self.unlinked.lock().extend(dead);
        for realm in &self.realms {
            let _updates = realm.updates.lock();
            for cell in realm.constants.iter().filter(|cell| !realm::read(cell).is_null()) {
                // SAFETY: the cell holds an object.
                match unsafe { tracer.survivor(realm::read(cell)) } {
                    Object::NULL => {
                        self.call_back(|collector| realm::condemn(collector, cell));
                        // A collector that is being dropped is told nothing, and may still verify.
                        realm::write(cell, Object::NULL);
                    }
                    current => realm::write(cell, current),
                }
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
