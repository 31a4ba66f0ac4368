//! Reads a Molt process, or a core file of one, through the description in [`molt_dump`] alone. It never
//! loads a collector, and trusts nothing that it reads.
#![cfg_attr(not(feature = "command"), allow(dead_code, reason = "the commands use the rest"))]

#[cfg(feature = "command")]
mod commands;
mod core_file;
mod dump;
mod graph;
mod hprof;
mod live;
mod memory;
mod objects;
#[cfg(feature = "command")]
mod retention;
mod starts;
mod thread_notes;
mod unprepared;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub use anyhow::Result;
#[cfg(feature = "command")]
pub use commands::main;

/// Writes this process's memory as an ELF core file.
pub fn write_own_core(path: &Path) -> Result<()> {
    let file = create(path)?;
    thread_notes::with_own(|notes| core_file::write_own(file, notes))
}

/// Writes this process's heap as HPROF. Its VM is holding still.
pub fn write_own_hprof(path: &Path) -> Result<()> {
    hprof::write(&dump::Dump::open(live::memory_of(std::process::id())?)?, create(path)?)
}

/// A dump holds all of a program's secrets, so only its owner may read it.
fn create(path: &Path) -> Result<File> {
    Ok(File::options().write(true).create_new(true).mode(0o600).open(path)?)
}
