//! The `molt` command: reads the command line, then puts a VM together from a collector, a compiler
//! and the JDK's class library, and runs the program on it.

mod allocator;
mod crash;
mod dumps;
mod out_of_memory;

use std::error::Error;
use std::io::{self, Write};
use std::mem::take;
use std::process::ExitCode;

use molt::cli::{self, Action, CommandLine};
use molt::collectors::{self, Selection};
use molt::flags;
use molt::home::{self, Launcher};
use molt_classlib::flags::table_of;
use molt_classlib::jdk::Jdk;
use molt_classlib::launch_options::{LaunchOptions, Watching};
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
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let (launcher, variable) = (Launcher::this_process(), |name: &str| std::env::var(name).ok());
    let line = match &launcher {
        Some(launcher) => launcher.parse(arguments, variable)?,
        None => cli::parse(arguments, variable)?,
    };
    line.notes.iter().for_each(|note| molt_vm::say!("{note}"));
    let jdk = || match (&launcher, &line.jdk) {
        (Some(launcher), _) => Jdk::through(&launcher.home),
        (None, Some(home)) => Jdk::at(home),
        (None, None) => Jdk::find(),
    };
    match &line.action {
        Action::Run | Action::Answer => run(jdk()?, line),
        Action::Help => print(cli::HELP),
        Action::ListCollectors => print(&collectors::list(&line.collector)?),
        Action::PrintJdk => print(&format!("{}\n", jdk()?.home().display())),
        Action::MakeHome(folder) => print(&format!("{}\n", home::make(folder, &jdk()?)?.display())),
    }
}

fn print(text: &str) -> Result<(), Box<dyn Error>> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Returns only if the VM cannot start.
fn run(jdk: Jdk, mut line: CommandLine) -> Result<(), Box<dyn Error>> {
    if line.ignores_unknown {
        collectors::forget_unknown(&mut line.collector);
    }
    let Selection { factory, options, ignored } = collectors::select(collectors::BUILT_IN, &line.collector)?;
    if !line.ignores_unknown {
        ignored.iter().for_each(|flag| molt_vm::say!("{}", cli::ignored(flag)));
    }
    let collector = CollectorChoice { factory, options, heap: line.heap };

    let mut vm = take(&mut line.vm);
    if let Some(room) = molt_host::room() {
        vm.code_cache_size = vm.code_cache_size.min((room / 16).next_multiple_of(1 << 20));
    }
    crash::install_handlers();
    if line.dumps.hprof_on_out_of_memory || !line.dumps.core_on.is_empty() {
        dumps::install(line.dumps.clone());
    }
    let library = molt_classlib::open(LaunchOptions {
        jdk,
        properties: line.properties.clone(),
        queries: take(&mut line.queries),
        program: take(&mut line.program),
        is_dry_run: line.is_dry_run,
        assertions: take(&mut line.assertions),
        agents: line.agents.clone(),
        vm_arguments: take(&mut line.vm_arguments),
        watching: Watching { write_heap: dumps::write_heap, ..line.watching },
    })?;
    let compiler = Jit::for_options(&vm);
    molt_vm::create(vm, &collector, library, compiler)?;
    out_of_memory::install(line.out_of_memory.clone());
    if line.prints_flags {
        print(&table_of(&flags::all(&line, &collector)))?;
    }
    molt_classlib::run(Box::new(move || flags::all(&line, &collector)))
}
