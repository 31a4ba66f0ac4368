//! Decides what to compile, and when.
//!
//! A method's *heat* counts the interpreter's reports, each of which stands for about the same time spent in
//! it. Past a threshold it joins the [queue](queue), where further reports move it forward. A loop is
//! compiled on its own, for on-stack replacement, when one call of its method goes on for long.
//!
//! Most methods are only lukewarm, so the first compilation is a quick one. If it has left work undone, its
//! code is a [draft](draft), which reports its own heat.

mod draft;
mod pipeline;
mod queue;

use std::sync::{Arc, OnceLock};

use molt_vm::engine::code::{Compiler, compilations};
use molt_vm::engine::interp::{CALLS_PER_REPORT, Profile};
use molt_vm::heap::heap;
use molt_vm::{Execution, MethodRef, Options, Thread, vm};

use self::queue::Queue;
use crate::build::Effort;
use crate::target::Target;

/// How many calls make a method hot.
const DEFAULT_THRESHOLD: u32 = 800;
/// A loop is replaced after this many reports during one call.
const REPORTS_FOR_REPLACEMENT: i32 = 16;
/// The graph builder recurses as it inlines.
const COMPILER_STACK: usize = 8 << 20;
const MOST_COMPILER_THREADS: usize = 4;

/// The compiler. Its threads start when the first method becomes hot.
pub struct Jit {
    /// The heat at which a method is compiled.
    threshold: i32,
    /// Whether a thread waits for the code that it asks for.
    waits: bool,
    queue: OnceLock<Option<Arc<Queue>>>,
}

impl Jit {
    /// `None` if the options ask for the interpreter alone.
    pub fn for_options(options: &Options) -> Option<Box<dyn Compiler>> {
        let calls = match options.execution {
            Execution::Interpreted => return None,
            Execution::Compiled => 0,
            Execution::Mixed => options.compile_threshold.unwrap_or(DEFAULT_THRESHOLD),
        };
        let waits = options.foreground_compilation || options.execution == Execution::Compiled;
        Some(Box::new(Jit {
            threshold: 1 + (calls / CALLS_PER_REPORT) as i32,
            waits,
            queue: OnceLock::new(),
        }))
    }

    /// Counts a report, and says whether the method is hot.
    fn warm(&self, method: MethodRef) -> bool {
        compilations(&method).warm() >= self.threshold
    }

    fn request(&self, t: &mut Thread, method: MethodRef, osr_bci: Option<u16>) {
        if compilations(&method).is_refused(osr_bci) {
            return;
        }
        let queue = self.queue.get_or_init(|| {
            start(self.waits)
                .inspect_err(|why| molt_vm::say!("molt: warning: the compiler is off, as {why}"))
                .ok()
        });
        if let Some(queue) = queue {
            let ticket = queue.add(method, osr_bci);
            if self.waits {
                t.blocking(|| queue.wait_for(ticket));
            }
        }
    }
}

fn start(waits: bool) -> Result<Arc<Queue>, String> {
    let (target, queue) = (Arc::new(Target::new(heap())?), Arc::new(Queue::default()));
    let first_effort = if waits { Effort::Full } else { Effort::Quick };
    let processors = vm().options.processors.unwrap_or_else(molt_host::processors);
    for index in 0..(processors / 2).clamp(1, MOST_COMPILER_THREADS) {
        let (target, queue) = (target.clone(), queue.clone());
        let work = move |t: &mut Thread| pipeline::work(t, &target, &queue, first_effort);
        match vm().threads.spawn(format!("Compiler {index}"), COMPILER_STACK, work) {
            Err(error) if index == 0 => return Err(format!("its thread cannot start: {error}")),
            _detached => {}
        }
    }
    Ok(queue)
}

impl Compiler for Jit {
    fn method_called(&self, t: &mut Thread, method: MethodRef) {
        if self.warm(method) && !method.is_compiled() {
            self.request(t, method, None);
        }
    }

    fn loop_iterated(&self, t: &mut Thread, method: MethodRef, bci: u16) -> Option<usize> {
        let calls = Profile::of(method).map_or(0, |profile| profile.calls());
        let is_long = i32::from(compilations(&method).count_loop_report(calls))
            >= REPORTS_FOR_REPLACEMENT.min(self.threshold);
        let installed = || compilations(&method).installed(Some(bci));
        if installed().is_none() && self.warm(method) {
            if is_long {
                self.request(t, method, Some(bci));
            }
            // A method that has been called only once may never be called again.
            if calls > 1 && !method.is_compiled() {
                self.request(t, method, None);
            }
        }
        installed().filter(|code| code.pass_entry_barrier(t)).map(|code| code.body().entry)
    }
}
