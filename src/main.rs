//! The `molt` command: reads the command line, then puts a VM together from a collector, a compiler
//! and the JDK's class library, and runs the program on it.

mod allocator;
mod crash;
mod dumps;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use molt::cli::{self, Action, CommandLine};
use molt::collectors;
use molt_classlib::jdk::{Jdk, JdkError};
use molt_classlib::launch_options::LaunchOptions;
use molt_jit::Jit;
use molt_vm::CollectorChoice;

fn main() -> ExitCode {
    allocator::tune();
    act().map_or_else(
        |error| {
            molt_vm::say!("molt: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn act() -> Result<(), Box<dyn Error>> {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let line = cli::parse(arguments.collect(), |name| std::env::var(name).ok())?;
    line.notes.iter().for_each(|note| molt_vm::say!("{note}"));
    let text = match line.action {
        Action::Run | Action::Answer => return run(line),
        Action::Help => cli::HELP.to_owned(),
        Action::ListCollectors => collectors::list(&line.collector)?,
        Action::PrintJdk => format!("{}\n", jdk(&line)?.home().display()),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn jdk(line: &CommandLine) -> Result<Jdk, JdkError> {
    line.jdk.as_deref().map_or_else(Jdk::find, Jdk::at)
}

/// Returns only if the VM cannot start.
fn run(line: CommandLine) -> Result<(), Box<dyn Error>> {
    let selection = collectors::select(collectors::BUILT_IN, &line.collector)?;
    selection.ignored.iter().for_each(|flag| molt_vm::say!("{}", cli::ignored(flag)));
    let jdk = jdk(&line)?;
    let CommandLine {
        mut vm,
        heap,
        dumps,
        properties,
        queries,
        program,
        assertions,
        agents,
        vm_arguments,
        ..
    } = line;

    if let Some(room) = molt_host::room() {
        vm.code_cache_size = vm.code_cache_size.min((room / 16).next_multiple_of(1 << 20));
    }
    crash::install_handlers();
    if dumps.hprof_on_out_of_memory || !dumps.core_on.is_empty() {
        dumps::install(dumps);
    }
    let library = molt_classlib::open(LaunchOptions {
        jdk,
        properties,
        queries,
        program,
        assertions,
        agents,
        vm_arguments,
    })?;
    let collector = CollectorChoice { factory: selection.factory, options: selection.options, heap };
    let compiler = Jit::for_options(&vm);
    molt_vm::create(vm, &collector, library, compiler)?;
    molt_classlib::run()
}
