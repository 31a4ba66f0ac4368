//! A compiler thread: one method at a time, from its bytecode to installed code.
//!
//! Only the graph's making holds the method's classes. Cranelift, which takes most of the time, runs with
//! nothing held, and its work is thrown away if they were unloaded meanwhile.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cranelift_codegen::Context;
use molt_vm::code::{self, Code};
use molt_vm::delegate::{self, Cause};
use molt_vm::{MethodRef, Thread, vm};

use super::draft;
use super::queue::{Queue, Request};
use super::report::Report;
use crate::build::{self, Bailout, Effort};
use crate::emit::emit;
use crate::lower::{Liveness, Lowered, lower};
use crate::mir::{Cfg, Graph};
use crate::target::Target;

/// A collection is asked for this often in the time that it takes to compile a cacheful of code.
const COLLECTIONS_PER_CACHE: usize = 4;

/// How many bytes had been asked of the cache by the last such collection.
static REQUESTED_AT_COLLECTION: AtomicUsize = AtomicUsize::new(0);

pub enum Failure {
    Bailout(Bailout),
    LargeFrame,
    Cranelift(String),
    CacheFull,
    /// A class was unloaded, or an assumption broke.
    Cancelled,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Bailout(bailout) => bailout.fmt(f),
            Failure::LargeFrame => f.write_str("its frame is too large"),
            Failure::Cranelift(error) => write!(f, "Cranelift refused it: {error}"),
            Failure::CacheFull => f.write_str("the code cache is full"),
            Failure::Cancelled => f.write_str("its classes changed meanwhile"),
        }
    }
}

pub(super) fn work(t: &mut Thread, target: &Target, queue: &Queue, first_effort: Effort) {
    let mut context = Context::new();
    loop {
        let request = t.blocking(|| queue.take());
        compile(t, target, &mut context, queue, &request, first_effort);
        queue.finish(request.ticket);
        collect_if_cache_grew(t);
    }
}

fn compile(
    t: &mut Thread,
    target: &Target,
    context: &mut Context,
    queue: &Queue,
    request: &Request,
    first_effort: Effort,
) {
    let osr_bci = request.osr_bci;
    let prepared = t.scope(|t| {
        let method = request.method(t)?;
        let effort = match method.compilations.installed(osr_bci) {
            Some(code) => code.is_draft.then_some(Effort::Full)?,
            None if osr_bci.is_some() => Effort::Full,
            None => first_effort,
        };
        let report = Report::begin(method, osr_bci);
        let graph =
            build::compile_graph(t, method, osr_bci.map(Into::into), effort).map_err(Failure::Bailout);
        match graph.map(|graph| prepare(t, target, queue, graph, method, osr_bci, &report)) {
            Ok((code, lowered)) => return Some((code, lowered, report)),
            Err(failure) => give_up(Some(method), osr_bci, &failure, &report),
        }
        None
    });
    let Some((code, lowered, report)) = prepared else { return };
    let emitted = t.blocking(|| {
        context.clear();
        context.set_disasm(report.lists_code());
        emit(target, context, &code, lowered, report.name())
    });
    let failure = match emitted {
        Ok(body) => match code.install(t, body) {
            true => return report.installed(&code, context),
            false => Failure::Cancelled,
        },
        Err(failure) => failure,
    };
    code.retire();
    give_up(code.method(t), osr_bci, &failure, &report);
}

/// Makes Cranelift's input, and lists the compilation.
fn prepare(
    t: &mut Thread,
    target: &Target,
    queue: &Queue,
    mut graph: Graph,
    method: MethodRef,
    osr_bci: Option<u16>,
    report: &Report,
) -> (Arc<Code>, Lowered) {
    if graph.is_draft {
        draft::count_heat(&mut graph, method, queue);
    }
    let (cfg, liveness) = t.blocking(|| {
        report.list(&graph);
        let cfg = Cfg::new(&graph);
        let liveness = Liveness::new(&graph, &cfg);
        (cfg, liveness)
    });
    let size: usize = cfg.order.iter().map(|&block| graph[block].nodes.len()).sum();
    method.compilations.record_compilation(size as u32);

    let objects = liveness.objects().iter().map(|&object| graph[object]);
    let constants: Vec<_> =
        objects.chain(graph.classes.iter().map(|class| class.mirror(t).local())).collect();
    let code = Code::begin(t, method, osr_bci, graph.is_draft, &constants, &graph.assumptions);
    let lowered = t.blocking(|| lower(&graph, &cfg, &liveness, target, &code));
    (code, lowered)
}

fn give_up(method: Option<MethodRef>, osr_bci: Option<u16>, failure: &Failure, report: &Report) {
    report.failed(failure);
    match (method, failure) {
        (None, _) | (_, Failure::Cancelled) => {}
        (Some(method), Failure::CacheFull) => method.compilations.postpone(),
        (Some(method), _) => method.compilations.refuse(osr_bci),
    }
}

/// Only a collection finds out which code has no frames and which classes are dead, and a program that
/// allocates little might never have one.
fn collect_if_cache_grew(t: &mut Thread) {
    let requested = code::cache_usage().requested;
    let step = vm().options.code_cache_size / COLLECTIONS_PER_CACHE;
    let is_due = |last| (requested >= last + step).then_some(requested);
    if REQUESTED_AT_COLLECTION.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
        delegate::collect(t, Cause::CodeGrowth);
    }
}
