//! What the launcher asks of the class library: which JDK to boot, and what to run on it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::jdk::Jdk;

#[derive(Clone, Debug)]
pub struct LaunchOptions {
    pub jdk: Jdk,
    /// System properties, each key once. They override the VM's defaults, and include `java.class.path`,
    /// `sun.java.command`, `sun.java.launcher` and the module options as `jdk.module.*`.
    pub properties: Vec<(String, String)>,
    /// Printed once the class library is up, before any program runs.
    pub queries: BTreeSet<Query>,
    /// Absent when only the queries are wanted.
    pub program: Option<Program>,
    /// Load the main class, but run none of it.
    pub is_dry_run: bool,
    pub assertions: Assertions,
    pub agents: AgentOptions,
    /// The options before the program, as `RuntimeMXBean.getInputArguments` reports them.
    pub vm_arguments: Vec<String>,
    pub watching: Watching,
}

/// Writes the heap as HPROF to a new file, while the VM holds still.
pub type HeapWriter = fn(&Path) -> Result<(), String>;

/// What the management beans and the JDK's tools are offered.
#[derive(Clone, Copy, Debug)]
pub struct Watching {
    /// `--hotspot-names`
    pub hotspot_names: bool,
    /// `-XX:+UsePerfData`
    pub keeps_counters: bool,
    /// `-XX:+PerfDisableSharedMem`
    pub hides_counters: bool,
    /// `-XX:+DisableAttachMechanism`
    pub refuses_attach: bool,
    pub write_heap: HeapWriter,
}

impl Default for Watching {
    fn default() -> Self {
        Self {
            hotspot_names: false,
            keeps_counters: true,
            hides_counters: false,
            refuses_attach: false,
            write_heap: |_| Err("the launcher gave no writer of heap dumps".into()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct AgentOptions {
    /// What follows each `-javaagent:`.
    pub jars: Vec<String>,
    /// The entries of `-Xbootclasspath/a`.
    pub boot_path: Vec<String>,
    /// `-XX:+EnableDynamicAgentLoading` or its opposite. With neither, loading by attach prints a warning.
    pub dynamic_loading: Option<bool>,
}

/// Something that the class library can print about itself. They are printed in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// The whole `-XshowSettings` flag, whose end names a category.
    Settings(String),
    Modules,
    Module(String),
    /// `-version`: quoted, on standard error.
    ClassicVersion,
    /// `--version`: on standard output.
    GnuVersion,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub mode: LaunchMode,
    /// A class name, a jar's path or `module[/class]`. In source mode it is javac's source launcher,
    /// and the file is the first of `arguments`.
    pub main: String,
    pub arguments: Vec<String>,
}

/// The numbers are those that `sun.launcher.LauncherHelper.checkAndLoadMain` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchMode {
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

/// The `-ea`, `-da`, `-esa` and `-dsa` options. Names have dots, and a later directive beats an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// The default for the classes of every loader but the boot loader.
    pub user_default: bool,
    pub system_default: bool,
    pub classes: Vec<(String, bool)>,
    /// Each covers its subpackages too. The empty name is the unnamed package.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether `class` runs its assertions: the most specific directive decides.
    pub fn enabled(&self, class: &str, in_boot_loader: bool) -> bool {
        let parent = |name| str::rsplit_once(name, '.').map(|(parent, _)| parent);
        let last = |directives: &[(String, bool)], name: &str| {
            directives.iter().rev().find(|(named, _)| named == name).map(|&(_, enabled)| enabled)
        };
        let mut packages = std::iter::successors(Some(parent(class).unwrap_or("")), |&name| parent(name));
        last(&self.classes, class)
            .or_else(|| packages.find_map(|package| last(&self.packages, package)))
            .unwrap_or(if in_boot_loader { self.system_default } else { self.user_default })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_assertion_directive_wins() {
        let assertions = Assertions {
            user_default: true,
            system_default: false,
            classes: vec![("a.b.On".into(), false), ("a.b.On".into(), true)],
            packages: vec![("a.b.c".into(), true), ("a".into(), false), (String::new(), false)],
        };
        let enabled = |class| assertions.enabled(class, false);
        assert!(enabled("a.b.On") && enabled("a.b.c.d.Deep") && enabled("ab.Other"));
        assert!(!enabled("a.b.Off") && !enabled("Unnamed"));
        assert!(!assertions.enabled("java.lang.String", true));
    }
}
