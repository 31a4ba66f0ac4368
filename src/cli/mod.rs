//! Reads a command line as `java` does, with Molt's own options added.

mod class_path;
mod error;
mod extended;
mod options;
#[cfg(test)]
mod tests;
mod values;
mod words;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use molt_classlib::launch_options::{AgentOptions, Assertions, LaunchMode, Program, Query};
use molt_gc_api::HeapConfig;

pub use error::UsageError;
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
    pub collector: Vec<CollectorSetting>,
    pub dumps: DumpSettings,
    pub properties: Vec<(String, String)>,
    pub queries: BTreeSet<Query>,
    pub program: Option<Program>,
    pub assertions: Assertions,
    pub agents: AgentOptions,
    pub vm_arguments: Vec<String>,
    /// Lines for standard error.
    pub notes: Vec<String>,
    /// Set by `-jar` and `-m`: what the first word that is not an option names.
    mode: Option<LaunchMode>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Run,
    /// Boot the class library only to answer the queries.
    Answer,
    Help,
    ListCollectors,
    PrintJdk,
}

/// When to write a dump, and where. `%p` in a path is the process's id.
#[derive(Debug, Default)]
pub struct DumpSettings {
    /// Each is `oom`, `crash`, `signal` or `at:BREAKPOINT`.
    pub core_on: Vec<String>,
    pub core_path: Option<String>,
    pub hprof_on_out_of_memory: bool,
    pub hprof_path: Option<String>,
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

/// Reads `arguments`, and the environment through `variable`.
pub fn parse(
    arguments: Vec<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<CommandLine, UsageError> {
    let mut line = CommandLine::default();
    line.set_property(CLASS_PATH, class_path::expand_wildcards(&variable("CLASSPATH").unwrap_or_default()));
    line.read_variable("JAVA_TOOL_OPTIONS", &variable)?;
    line.read_variable("JDK_JAVA_OPTIONS", &variable)?;
    let mut words = Words::new(arguments);
    let main = line.read_options(&mut words)?;
    match (line.action, main) {
        (Action::Run, Some(main)) => line.set_program(main, words.rest())?,
        (Action::Run, None) => return Err(UsageError::NothingToRun),
        _ => {}
    }
    line.read_variable("_JAVA_OPTIONS", &variable)?;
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
        name: &'static str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<(), UsageError> {
        let Some(text) = variable(name).filter(|text| !text.is_empty()) else { return Ok(()) };
        self.notes.push(format!("Picked up {name}: {text}"));
        let mut words = Words::new(words::split_variable(&text).ok_or(UsageError::OpenQuote(name))?);
        let before = (self.action, self.mode);
        if self.read_options(&mut words)?.is_some() || (self.action, self.mode) != before {
            return Err(UsageError::NotOnlyOptions(name));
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

    fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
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
