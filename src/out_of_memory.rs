//! What the command line wants done when the VM runs out of memory. The words and the statuses are
//! HotSpot's, which supervisors look for.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::{self, Command};
use std::sync::Once;

use molt::cli::OutOfMemorySettings;
use molt_vm::observe::on_out_of_memory;
use molt_vm::runtime::halt;

use crate::crash;

pub fn install(settings: OutOfMemorySettings) {
    let once = Once::new();
    on_out_of_memory(Box::new(move |t, message| {
        if let Some(commands) = &settings.commands {
            // Other threads that run out meanwhile wait here, so that none ends the process early.
            t.blocking(|| once.call_once(|| run(commands, message)));
        }
        if settings.crashes {
            print(format_args!("Aborting due to java.lang.OutOfMemoryError: {message}"));
            crash::abort();
        }
        if settings.exits {
            print(format_args!("Terminating due to java.lang.OutOfMemoryError: {message}"));
            halt(t, 3);
        }
    }));
}

/// Gives each of the commands, which semicolons and lines divide, to a shell, with the process's id for `%p`.
fn run(commands: &str, message: &str) {
    print(format_args!("#\n# java.lang.OutOfMemoryError: {message}"));
    print(format_args!("# -XX:OnOutOfMemoryError=\"{commands}\""));
    for command in commands.split([';', '\n']).map(str::trim_start).filter(|command| !command.is_empty()) {
        let pieces = command.split("%%").map(|piece| piece.replace("%p", &process::id().to_string()));
        let command = pieces.collect::<Vec<_>>().join("%");
        print(format_args!("#   Executing /bin/sh -c \"{command}\"..."));
        if let Err(error) = Command::new("/bin/sh").arg("-c").arg(command).status() {
            molt_vm::say!("molt: cannot run the command of -XX:OnOutOfMemoryError: {error}");
        }
    }
}

fn print(line: impl Display) {
    let _closed = writeln!(io::stdout(), "{line}");
}
