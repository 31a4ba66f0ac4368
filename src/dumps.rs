//! Writes the core files and heap dumps that the command line asks for.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use molt::cli::DumpSettings;
use molt_vm::observe::dump::{self, Dumper, Occasion};

pub fn install(settings: DumpSettings) {
    dump::set_dumper(Box::new(Files { settings, served: Mutex::default() }));
}

/// For a dump that a bean or a tool asks for.
pub fn write_heap(path: &Path) -> Result<(), String> {
    molt_inspect::write_own_hprof(path).map_err(|error| format!("{error:#}"))
}

struct Files {
    settings: DumpSettings,
    /// Only a signal gets more than one dump.
    served: Mutex<Vec<String>>,
}

fn word_for(occasion: Occasion<'_>) -> String {
    match occasion {
        Occasion::OutOfMemory => "oom".into(),
        Occasion::Crash => "crash".into(),
        Occasion::Signal => "signal".into(),
        Occasion::Breakpoint(name) => format!("at:{name}"),
    }
}

impl Files {
    fn wants_hprof(&self, occasion: Occasion<'_>) -> bool {
        self.settings.hprof_on_out_of_memory && occasion == Occasion::OutOfMemory
    }
}

impl Dumper for Files {
    fn wants(&self, occasion: Occasion<'_>) -> bool {
        let word = word_for(occasion);
        (self.wants_hprof(occasion) || self.settings.core_on.contains(&word))
            && self.served.lock().is_ok_and(|served| !served.contains(&word))
    }

    fn write(&self, occasion: Occasion<'_>) {
        // Several threads can run out of memory at once, and all find a dump wanted.
        if !self.wants(occasion) {
            return;
        }
        let word = word_for(occasion);
        if let Ok(mut served) = self.served.lock() {
            served.extend((occasion != Occasion::Signal).then(|| word.clone()));
        }
        if self.wants_hprof(occasion) {
            write_file(
                self.settings.hprof_path.as_deref(),
                "java_pid%p.hprof",
                molt_inspect::write_own_hprof,
            );
        }
        if self.settings.core_on.contains(&word) {
            write_file(self.settings.core_path.as_deref(), "molt-%p.core", molt_inspect::write_own_core);
        }
    }
}

/// Never overwrites: a name that is taken gets a number.
fn write_file(chosen: Option<&str>, default: &str, write: fn(&Path) -> molt_inspect::Result<()>) {
    let expand = |pattern: &str| PathBuf::from(pattern.replace("%p", &std::process::id().to_string()));
    let first = expand(chosen.unwrap_or(default));
    let first = if first.is_dir() { first.join(expand(default)) } else { first };
    let numbered = (1..).map(|number: u32| first.with_added_extension(number.to_string()));
    let path = [first.clone()].into_iter().chain(numbered).find(|path| !path.exists()).unwrap_or_default();
    match write(&path) {
        Ok(()) => molt_vm::say!("molt: dumped to {}", path.display()),
        Err(error) => molt_vm::say!("molt: cannot dump to {}: {error:#}", path.display()),
    }
}
