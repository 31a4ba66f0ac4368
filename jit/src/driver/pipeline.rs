//! A compiler thread: one method at a time, from its bytecode to installed code.
//!
//! Only the graph's making holds the method's classes. Cranelift, which takes most of the time, runs with
//! nothing held, and its work is thrown away if they were unloaded meanwhile.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cranelift_codegen::Context;
use molt_gc_api::Cause;
use molt_vm::engine::code::{self, Code, compilations};
use molt_vm::heap::Mirrored;
use molt_vm::runtime::collect;
use molt_vm::runtime::load::live_method;
use molt_vm::{MethodRef, Thread, clock, vm};

use super::draft;
use super::queue::{Queue, Request};
use crate::budget::Budget;
use crate::build::{self, Effort};
use crate::emit::emit;
use crate::failure::{Failure, contain};
use crate::lower::{Liveness, Lowered, lower};
use crate::mir::Cfg;
use crate::report::Report;
use crate::target::Target;

/// A collection is asked for this often in the time that it takes to compile a cacheful of code.
const COLLECTIONS_PER_CACHE: usize = 4;

/// How many bytes had been asked of the cache by the last such collection.
static REQUESTED_AT_COLLECTION: AtomicUsize = AtomicUsize::new(0);

pub(super) fn work(t: &mut Thread, target: &Target, queue: &Queue, first_effort: Effort) {
    let mut worker = Worker { target, queue, first_effort, context: Context::new() };
    loop {
        let request = t.blocking(|| queue.take());
        let start = clock::now();
        worker.compile(t, &request);
        code::add_compile_time(clock::now() - start);
        queue.finish(request.ticket);
        collect_if_cache_grew(t);
    }
}

struct Worker<'a> {
    target: &'a Target,
    queue: &'a Queue,
    first_effort: Effort,
    context: Context,
}

impl Worker<'_> {
    fn compile(&mut self, t: &mut Thread, request: &Request) {
        let osr_bci = request.osr_bci;
        let prepared = t.scope(|t| {
            let method = live_method(t, request.ticket.method)?;
            // It may have been asked for while the compilation that failed was under way.
            (!compilations(&method).is_refused(osr_bci)).then_some(())?;
            let budget = Budget::of(method, osr_bci);
            let effort = match compilations(&method).installed(osr_bci) {
                Some(code) => code.is_draft.then_some(Effort::Full)?,
                None if osr_bci.is_some() || budget.is_settling() => Effort::Full,
                None => self.first_effort,
            };
            let report = Report::begin(method, osr_bci);
            match contain(|| self.prepare(t, method, osr_bci, effort, &budget, &report)) {
                Ok((code, lowered)) => return Some((code, lowered, report)),
                Err(failure) => self.give_up(Some(method), osr_bci, &failure, &report),
            }
            None
        });
        let Some((code, lowered, report)) = prepared else { return };
        let emitted = t.blocking(|| {
            self.context.clear();
            self.context.set_disasm(report.lists_code);
            contain(|| emit(self.target, &mut self.context, &code, lowered, &report.name))
        });
        let failure = match emitted {
            Ok(body) => match code.install(t, body) {
                true => return report.installed(&code, &self.context),
                false => Failure::Cancelled,
            },
            Err(failure) => failure,
        };
        code.discard();
        self.give_up(code.method(t), osr_bci, &failure, &report);
    }

    /// Makes Cranelift's input, and lists the compilation.
    fn prepare(
        &self,
        t: &mut Thread,
        method: MethodRef,
        osr_bci: Option<u16>,
        effort: Effort,
        budget: &Budget,
        report: &Report,
    ) -> Result<(Arc<Code>, Lowered), Failure> {
        let mut graph = build::compile_graph(t, method, osr_bci.map(Into::into), effort, budget)?;
        if graph.is_draft {
            draft::count_heat(&mut graph, method, self.queue);
        }
        let is_planted = vm().options.fail_compilation.as_ref().is_some_and(|wanted| method.matches(wanted));
        let (cfg, liveness) = t.blocking(|| {
            assert!(!is_planted, "--fail-compilation names it");
            report.list(&graph);
            let cfg = Cfg::new(&graph);
            let liveness = Liveness::new(&graph, &cfg);
            (cfg, liveness)
        });
        let size: usize = cfg.order.iter().map(|&block| graph[block].nodes.len()).sum();
        compilations(&method).record_compilation(size as u32);

        let objects = liveness.objects.iter().map(|&object| graph[object]);
        let constants: Vec<_> =
            objects.chain(graph.classes.iter().map(|class| class.mirror(t).local())).collect();
        let assumptions = [&graph.assumptions[..], &graph.unchecked].concat();
        let code = Code::begin(t, method, osr_bci, graph.is_draft, &constants, &assumptions);
        let lowered = t.blocking(|| contain(|| Ok(lower(&graph, &cfg, &liveness, self.target, &code))));
        let mut lowered = lowered.inspect_err(|_| code.discard())?;
        lowered.exits.patience = budget.patience().into();
        Ok((code, lowered))
    }

    fn give_up(
        &mut self,
        method: Option<MethodRef>,
        osr_bci: Option<u16>,
        failure: &Failure,
        report: &Report,
    ) {
        report.failed(failure);
        if let Failure::Fault(_) = failure {
            // It may have been left half way through a pass.
            self.context = Context::new();
        }
        match (method, failure) {
            (None, _) | (_, Failure::Cancelled) => {}
            (Some(method), Failure::CacheFull) => compilations(&method).postpone(),
            (Some(method), Failure::Fault(_)) => compilations(&method).refuse_everywhere(),
            (Some(method), _) => compilations(&method).refuse(osr_bci),
        }
    }
}

/// Only a collection finds out which code has no frames and which classes are dead, and a program that
/// allocates little might never have one.
fn collect_if_cache_grew(t: &mut Thread) {
    let requested = code::cache_usage().requested;
    let step = vm().options.code_cache_size / COLLECTIONS_PER_CACHE;
    let is_due = |last| (requested >= last + step).then_some(requested);
    if REQUESTED_AT_COLLECTION.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
        collect(t, Cause::CodeGrowth);
    }
}
