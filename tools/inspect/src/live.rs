//! A running process, which is asked to hold still while it is read.

use std::fs::{self, File};
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use molt_dump::Root;

use crate::dump::find_root;
use crate::memory::{Memory, Segment};

/// A VM that takes longer to stop is read as it runs.
const PATIENCE: Duration = Duration::from_secs(30);

/// The private, writable ones. `with_relocations` adds what lies read-only just before a file's data, where
/// the dynamic linker keeps its tables.
pub fn mappings(process: u32, with_relocations: bool) -> Result<Vec<Range<u64>>> {
    let maps = fs::read(format!("/proc/{process}/maps"))?;
    let maps = String::from_utf8_lossy(&maps);
    let lines: Vec<Vec<_>> = maps.lines().map(|line| line.split_whitespace().collect()).collect();
    let is_writable = |fields: &Vec<&str>| matches!(fields[1].as_bytes(), [b'r', b'w', _, b'p']);
    let wanted = |(index, fields): (usize, &Vec<&str>)| {
        let is_before_data =
            lines.get(index + 1).is_some_and(|next| is_writable(next) && next[4] == fields[4]);
        let is_relocated = with_relocations && fields[1] == "r--p" && fields[4] != "0" && is_before_data;
        let (start, end) = fields[0].split_once('-').filter(|_| is_writable(fields) || is_relocated)?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    Ok(lines.iter().enumerate().filter_map(wanted).collect())
}

pub fn memory_of(process: u32) -> Result<Memory> {
    let file = File::options().read(true).write(true).open(format!("/proc/{process}/mem"));
    let file = file.context("there is no such process, or it may not be debugged by this one")?;
    let segment = |Range { start, end }| Segment {
        address: start,
        length: end - start,
        offset: start,
        stored: end - start,
    };
    Ok(Memory::new(file, mappings(process, false)?.into_iter().map(segment).collect()))
}

/// While this exists, the process's Java threads are stopped. The VM also goes on if this process ends.
pub struct Hold {
    memory: Memory,
    root: u64,
}

impl Hold {
    pub fn new(process: u32) -> Result<Self> {
        let memory = memory_of(process)?;
        let hold = Self { root: find_root(&memory)?, memory };
        let started = Instant::now();
        let wait_for = |offset: usize, is_set: bool| -> Result<bool> {
            while (hold.memory.word(hold.root + offset as u64)? != 0) != is_set
                && started.elapsed() < PATIENCE
            {
                std::thread::sleep(Duration::from_millis(5));
                hold.memory.forget();
            }
            Ok(started.elapsed() < PATIENCE)
        };
        // An earlier inspector's snapshot may be about to go.
        if wait_for(offset_of!(Root, listens), true)? && wait_for(offset_of!(Root, snapshot.length), false)? {
            hold.set_holder(std::process::id())?;
            // SAFETY: sending a signal touches no memory here, and the process has said that it handles this one.
            unsafe { libc::kill(process as i32, libc::SIGUSR2) };
            wait_for(offset_of!(Root, snapshot.length), true)?;
        }
        Ok(hold)
    }

    fn set_holder(&self, process: u32) -> std::io::Result<()> {
        self.memory
            .file
            .write_all_at(&u64::from(process).to_le_bytes(), self.root + offset_of!(Root, holder) as u64)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let _it_may_have_exited = self.set_holder(0);
    }
}
