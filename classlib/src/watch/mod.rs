//! What lets the JDK's tools watch the VM: jvmstat's counters, attaching, diagnostic commands and JMX agents.

pub mod attach;
pub mod command;
mod commands;
pub mod counter_file;
pub mod heap_reports;
pub mod jmx;
pub mod memory;
mod sampler;

use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::require;
use molt_vm::{Result, Thread, Value};

use crate::library::library;
pub use commands::COMMANDS;

/// Where the tools look for a VM's files, whatever `java.io.tmpdir` says.
pub const TEMPORARY_DIRECTORY: &str = "/tmp";

/// Lets tools find the process from now on. The library has booted.
pub fn start() {
    extern "C" fn remove_files() {
        library().state.exit_files.remove_all();
    }
    // SAFETY: the function stays valid, and touches nothing that an earlier handler can free.
    unsafe { libc::atexit(remove_files) };
    attach::remove_stale_socket();
    let watching = library().options.watching;
    if watching.keeps_counters && !watching.hides_counters {
        sampler::start();
    }
}

/// The main class or jar, and its arguments.
pub fn java_command() -> &'static str {
    let properties = &library().options.properties;
    properties.iter().find(|(key, _)| key == "sun.java.command").map_or("", |(_, command)| command)
}

pub fn vm_arguments() -> String {
    library().options.vm_arguments.join(" ")
}

fn own_user() -> libc::uid_t {
    // SAFETY: `geteuid` has no precondition.
    unsafe { libc::geteuid() }
}

/// Calls one of the JDK's methods that answer a tool with a `byte[]`.
fn text_from(t: &mut Thread, method: &KnownMethod, arguments: &[Value]) -> Result<String> {
    let bytes = method.call(t, arguments)?.reference();
    Ok(String::from_utf8_lossy(require(t, bytes)?.get(t).elements()).into_owned())
}
