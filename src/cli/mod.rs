//! Reads a command line as `java` does, with Molt's own options added.

mod class_path;
mod error;
mod extended;
mod machine;
mod options;
#[cfg(test)]
mod tests;
mod values;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use molt_classlib::flags::Origin;
use molt_classlib::launch_options::{AgentOptions, Assertions, LaunchMode, Program, Query, Watching};
use molt_gc_api::HeapConfig;

pub use class_path::expand_wildcards;
pub use error::UsageError;
pub use extended::FIXED_SWITCHES;
pub use machine::MemoryShares;
use words::Words;

pub const HELP: &str = include_str!("help.txt");
const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";
const CLASS_PATH: &str = "java.class.path";
const SOURCE_RELEASE: &str = "jdk.internal.javac.source";

/// Everything that the command line and the environment ask for.
#[derive(Debug, Default)]
pub struct CommandLine {
    pub action: Action,
    pub jdk: Option<PathBuf>,
    pub vm: molt_vm::Options,
    pub heap: HeapConfig,
    pub memory_shares: MemoryShares,
    pub collector: Vec<CollectorSetting>,
    pub dumps: DumpSettings,
    pub out_of_memory: OutOfMemorySettings,
    pub properties: Vec<(String, String)>,
    pub queries: BTreeSet<Query>,
    pub program: Option<Program>,
    pub is_dry_run: bool,
    pub assertions: Assertions,
    pub agents: AgentOptions,
    pub vm_arguments: Vec<String>,
    pub watching: Watching,
    /// Lines for standard error.
    pub notes: Vec<String>,
    pub prints_flags: bool,
    pub ignores_unknown: bool,
    /// Where each flag that was given came from, by its `-XX` name or as the key of `--gc-opt`.
    pub origins: BTreeMap<String, Origin>,
    /// Where the options that are being read come from.
    origin: Origin,
    is_in_options_file: bool,
    /// They are an error only once it is known that no later flag forgives them.
    unknown: Vec<String>,
    /// Set by `-jar` and `-m`: what the first word that is not an option names.
    mode: Option<LaunchMode>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Run,
    /// Boot the class library only to answer the queries.
    Answer,
    Help,
    ListCollectors,
    PrintJdk,
    MakeHome(PathBuf),
}

/// When to write a dump, and where. `%p` in a path is the process's id.
#[derive(Clone, Debug, Default)]
pub struct DumpSettings {
    /// Each is `oom`, `crash`, `signal` or `at:BREAKPOINT`.
    pub core_on: Vec<String>,
    pub core_path: Option<String>,
    pub hprof_on_out_of_memory: bool,
    pub hprof_path: Option<String>,
}

/// What to do, after any dump, when the VM runs out of memory.
#[derive(Clone, Debug, Default)]
pub struct OutOfMemorySettings {
    pub commands: Option<String>,
    pub crashes: bool,
    pub exits: bool,
}

/// A setting that only the collectors can make sense of.
#[derive(Debug, PartialEq, Eq)]
pub enum CollectorSetting {
    /// `--gc NAME`
    Choice(String),
    /// `--gc-opt KEY=VALUE`
    Option { key: String, value: String },
    /// A flag in another VM's spelling, such as `-XX:+UseSerialGC` or `-XX:NewRatio=2`.
    Foreign(String),
}

impl CollectorSetting {
    /// The name or the flag by which this asks for a collector, whether or not Molt has it.
    pub fn choice(&self) -> Option<&str> {
        let is_choice = |flag: &str| {
            flag.starts_with("-Xgcpolicy:")
                || flag.starts_with("-XX:+Use") && flag.ends_with("GC") && !flag.ends_with("SystemGC")
        };
        match self {
            Self::Choice(name) => Some(name),
            Self::Foreign(flag) if is_choice(flag) => Some(flag),
            _ => None,
        }
    }

    /// Whether it asks for a collector in another VM's spelling.
    pub fn is_foreign_choice(&self) -> bool {
        matches!(self, Self::Foreign(_)) && self.choice().is_some()
    }
}

/// Reads `arguments`, and the environment through `variable`.
pub fn parse(
    arguments: Vec<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<CommandLine, UsageError> {
    let mut line = CommandLine::default();
    line.set_property(CLASS_PATH, expand_wildcards(&variable("CLASSPATH").unwrap_or_default()));
    line.read_variable("JAVA_TOOL_OPTIONS", Origin::Environment, &variable)?;
    line.read_variable("JDK_JAVA_OPTIONS", Origin::CommandLine, &variable)?;
    let chosen_at = line.read_own_variable(&variable("MOLT_OPTIONS").unwrap_or_default())?;
    line.origin = Origin::CommandLine;
    let mut words = Words::new(arguments);
    let launch = match (line.read_options(&mut words)?, &line.action) {
        (Some(main), Action::Run) => line.set_program(main, words.rest()),
        (None, Action::Run) => Err(UsageError::NothingToRun),
        _ => Ok(()),
    };
    line.read_variable("_JAVA_OPTIONS", Origin::Environment, &variable)?;
    if let Some(flag) = line.unknown.first().filter(|_| !line.ignores_unknown) {
        return Err(UsageError::UnknownOption(flag.clone()));
    }
    launch?;
    if let Some(index) = chosen_at {
        // Start scripts name HotSpot's collector, and the variable is there to run them on another.
        line.collector.extract_if(index + 1.., |setting| setting.is_foreign_choice()).for_each(drop);
    }
    line.memory_shares.size(&mut line.heap);
    machine::size_workers(&mut line.heap, line.vm.processors);
    match (line.heap.initial_bytes, line.heap.max_bytes) {
        (Some(initial), Some(max)) if initial > max => Err(UsageError::InitialHeapTooLarge),
        _ => Ok(line),
    }
}

impl CommandLine {
    /// Reads up to the word that names the program, and returns that.
    fn read_options(&mut self, words: &mut Words) -> Result<Option<String>, UsageError> {
        while let Some(word) = words.next()? {
            if let Some(module) = word.strip_prefix("--module=") {
                self.mode = Some(LaunchMode::Module);
                return Ok(Some(module.to_owned()));
            }
            if !word.starts_with('-') {
                return Ok(Some(word));
            }
            self.read_option(word, words)?;
        }
        Ok(None)
    }

    fn read_variable(
        &mut self,
        name: &str,
        origin: Origin,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<(), UsageError> {
        let Some(text) = variable(name).filter(|text| !text.is_empty()) else { return Ok(()) };
        self.notes.push(format!("Picked up {name}: {text}"));
        self.origin = origin;
        self.read_only_options(name, &text)
    }

    /// Reads `MOLT_OPTIONS`, and returns the place among the collector's settings of its choice, if it makes
    /// one. It is neither announced nor among the VM's arguments, which tools parse and pass on to other VMs.
    fn read_own_variable(&mut self, text: &str) -> Result<Option<usize>, UsageError> {
        let (settings, arguments) = (self.collector.len(), self.vm_arguments.len());
        self.origin = Origin::Environment;
        self.read_only_options("MOLT_OPTIONS", text)?;
        self.vm_arguments.truncate(arguments);
        Ok((settings..self.collector.len()).rfind(|&index| self.collector[index].choice().is_some()))
    }

    fn read_options_file(&mut self, path: &str) -> Result<(), UsageError> {
        if std::mem::replace(&mut self.is_in_options_file, true) {
            return Err(UsageError::NestedOptionsFile(format!("-XX:VMOptionsFile={path}")));
        }
        let bytes = fs::read(path).map_err(|error| UsageError::ArgumentFile(path.into(), error))?;
        self.read_only_options(path, &String::from_utf8_lossy(&bytes))?;
        self.is_in_options_file = false;
        Ok(())
    }

    /// Reads the `text` of the variable or the file `source`.
    fn read_only_options(&mut self, source: &str, text: &str) -> Result<(), UsageError> {
        let words = words::split_variable(text).ok_or_else(|| UsageError::OpenQuote(source.into()))?;
        let before = (self.action.clone(), self.mode);
        if self.read_options(&mut Words::new(words))?.is_some() || (self.action.clone(), self.mode) != before
        {
            return Err(UsageError::NotOnlyOptions(source.into()));
        }
        Ok(())
    }

    fn set_program(&mut self, mut main: String, mut arguments: Vec<String>) -> Result<(), UsageError> {
        let is_source = main.ends_with(".java") || self.property(SOURCE_RELEASE).is_some();
        let mode = self.mode.unwrap_or(if is_source { LaunchMode::Source } else { LaunchMode::Class });
        if matches!(mode, LaunchMode::Jar | LaunchMode::Source) && !Path::new(&main).is_file() {
            return Err(UsageError::NoSuchFile(main));
        }
        match mode {
            LaunchMode::Class if main.ends_with(".class") => return Err(UsageError::ClassFileAsMain(main)),
            LaunchMode::Class => {}
            LaunchMode::Jar => self.set_property(CLASS_PATH, &main),
            LaunchMode::Module => {
                self.set_property(
                    "jdk.module.main",
                    main.split_once('/').map_or(&*main, |(module, _)| module),
                );
            }
            LaunchMode::Source => {
                self.add_numbered_property("jdk.module.addmods", "ALL-DEFAULT");
                self.set_property("sun.java.launcher.mode", "source");
                arguments.insert(0, std::mem::replace(&mut main, SOURCE_LAUNCHER.into()));
            }
        }
        let command: Vec<_> = [&main].into_iter().chain(&arguments).map(String::as_str).collect();
        self.set_property("sun.java.command", command.join(" "));
        self.set_property("sun.java.launcher", "SUN_STANDARD");
        self.program = Some(Program { mode, main, arguments });
        Ok(())
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    fn note_origin(&mut self, name: &str) {
        self.origins.insert(name.to_owned(), self.origin);
    }

    fn set_property(&mut self, key: &str, value: impl Into<String>) {
        self.properties.retain(|(name, _)| name != key);
        self.properties.push((key.to_owned(), value.into()));
    }

    /// The class library reads an option that may repeat from `prefix.0`, `prefix.1` and so on.
    fn add_numbered_property(&mut self, prefix: &str, value: &str) {
        let mut keys = (0..).map(|index| format!("{prefix}.{index}"));
        let key = keys.find(|key| self.property(key).is_none()).expect("the range has no end");
        self.set_property(&key, value);
    }
}

/// The line that says an option has no effect here.
pub fn ignored(flag: &str) -> String {
    format!("molt: warning: ignoring {flag}")
}
