//! One determination of liveness, and the order of the steps that follow it.

use molt_gc_api::{Budget, Progress, RootMode, Step, TraceSpec, Tracer};

use super::claims::progress;
use super::references::References;
use super::unloading::Unloading;
use super::weak::WeakSweep;
use super::{Findings, Observer, VmDelegate};

pub(super) struct OpenTrace {
    spec: TraceSpec,
    pub references: References,
    weak: WeakSweep,
    unloading: Unloading,
}

impl OpenTrace {
    pub fn new(delegate: &VmDelegate, spec: TraceSpec) -> Self {
        Self {
            spec,
            references: References::new(&spec),
            weak: WeakSweep::default(),
            unloading: Unloading::new(delegate, &spec),
        }
    }

    pub fn run(
        &self,
        delegate: &VmDelegate,
        step: Step,
        tracer: &mut dyn Tracer,
        budget: &mut Budget,
    ) -> Progress {
        match step {
            Step::SoftReferences => self.references.clear_soft(tracer, budget),
            Step::WeakReferences => self.references.clear_weak(tracer, budget),
            Step::FinalReferences => self.references.resurrect(tracer, budget),
            Step::PhantomReferences => self.references.clear_phantom(tracer, budget),
            Step::EnqueueReferences => self.references.enqueue(tracer, budget),
            Step::WeakTables => progress(self.weak.run(self.spec.mode, tracer, budget)),
            Step::UnlinkClasses if self.spec.mode != RootMode::Unloading => Progress::Done,
            Step::FreeClasses if self.spec.mode == RootMode::Young => Progress::Done,
            Step::UnlinkClasses => progress(self.unloading.unlink(delegate, tracer, budget)),
            Step::FreeClasses => self.unloading.free(delegate, budget),
        }
    }

    pub fn close(self, observer: &dyn Observer) {
        let unloading = Some(self.unloading.close()).filter(|_| self.spec.mode != RootMode::Young);
        let findings = Findings { references: self.references.close(), unloading };
        observer.record(self.spec.cycle, findings);
    }
}
