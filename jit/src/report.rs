//! What the compiler tells those who ask: `-XX:+PrintCompilation`, `--print-code` and the map for `perf`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::LazyLock;

use cranelift_codegen::Context;
use molt_vm::engine::code::Code;
use molt_vm::{MethodRef, Thread, clock, vm};

use crate::failure::Failure;
use crate::mir::Reason;

static PERF_MAP: LazyLock<io::Result<File>> = LazyLock::new(|| {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    File::options()
        .create(true)
        .append(true)
        .open(&path)
        .inspect_err(|error| molt_vm::say!("molt: warning: cannot write {path}: {error}"))
});

/// One compilation. It does not need the method to stay loaded.
pub struct Report {
    pub name: String,
    bytecode_size: usize,
    pub lists_code: bool,
    started: u64,
}

impl Report {
    pub fn begin(method: MethodRef, osr_bci: Option<u16>) -> Self {
        Self {
            name: name(method, osr_bci),
            bytecode_size: method.code().map_or(0, |code| code.bytecode.len()),
            lists_code: vm().options.print_code.as_ref().is_some_and(|wanted| method.matches(wanted)),
            started: clock::now(),
        }
    }

    pub fn list(&self, graph: &impl Display) {
        if self.lists_code {
            print(format_args!("== MIR of {}\n{graph}", self.name));
        }
    }

    pub fn installed(&self, code: &Code, context: &Context) {
        let (name, block) = (&self.name, code.body().block.range());
        if let Some(listing) = context.compiled_code().and_then(|compiled| compiled.vcode.as_ref()) {
            print(format_args!("== Cranelift IR of {name}\n{}", context.func.display()));
            print(format_args!("== Machine code of {name}, at {:#x}\n{listing}", block.start));
        }
        if vm().options.perf_map
            && let Ok(mut map) = PERF_MAP.as_ref()
        {
            let _only_names_are_lost =
                map.write_all(format!("{:x} {:x} {name}\n", block.start, block.len()).as_bytes());
        }
        let verb = if code.is_draft { "drafted" } else { "compiled" };
        let millis = (clock::now() - self.started) as f64 / 1e6;
        log(format_args!(
            "{name} ({} bytes) {verb} to {} bytes in {millis:.2} ms",
            self.bytecode_size,
            block.len()
        ));
    }

    pub fn failed(&self, failure: &Failure) {
        if let Failure::Fault(fault) = failure {
            molt_vm::say!(
                "molt: warning: the compiler failed on {}, which stays interpreted: {fault}",
                self.name
            );
        }
        log(format_args!("{} ({} bytes) not compiled: {failure}", self.name, self.bytecode_size));
    }
}

pub fn retired(t: &Thread, code: &Code, reason: Reason, culprit: MethodRef, bci: u16) {
    if let Some(method) = code.method(t).filter(|_| vm().options.print_compilation) {
        let (code, site) = (name(method, code.osr_bci()), name(culprit, Some(bci)));
        log(format_args!("{code} made not entrant: {reason:?} in {site}"));
    }
}

fn name(method: MethodRef, bci: Option<u16>) -> String {
    let place = bci.map_or(String::new(), |bci| format!(" @ {bci}"));
    format!("{}::{}{place}", method.class, method.name())
}

fn log(line: impl Display) {
    if vm().options.print_compilation {
        print(format_args!("{:7} {line}", clock::now() / 1_000_000));
    }
}

fn print(text: impl Display) {
    // A closed pipe loses the text, as it does Java's own output.
    let _ = io::stdout().write_all(format!("{text}\n").as_bytes());
}
