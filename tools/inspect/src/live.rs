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

pub fn writable_mappings(process: u32) -> Result<Vec<Range<u64>>> {
    let maps = fs::read(format!("/proc/{process}/maps"))?;
    let private_and_writable = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) =
            range.split_once('-').filter(|_| matches!(rest.as_bytes(), [b'r', b'w', _, b'p', ..]))?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    Ok(String::from_utf8_lossy(&maps).lines().filter_map(private_and_writable).collect())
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
    Ok(Memory::new(file, writable_mappings(process)?.into_iter().map(segment).collect()))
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
