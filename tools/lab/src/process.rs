//! Running `molt`, or another program, to its end or to a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

pub struct Finished {
    /// `None` if it was stopped at the time limit.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    pub peak_resident_bytes: u64,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// How it ended, as the rest of a sentence.
    pub fn ending(&self) -> String {
        let how = match self.status {
            None => format!("did not finish in {} s", self.elapsed.as_secs()),
            Some(status) => format!("ended with {status}"),
        };
        let complaint = self.stderr.lines().find(|line| !line.is_empty() && !line.starts_with("Picked up"));
        complaint.map_or(how.clone(), |line| format!("{how}: {line}"))
    }
}

/// The `molt` that was installed with this program.
pub fn molt() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name("molt")))
}

pub fn finish(command: &mut Command, limit: Duration) -> Result<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let started = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let has_ended = ends_within(child.id(), limit)?;
    if !has_ended {
        child.kill()?;
    }
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and the child is ours and has not been waited for.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    Ok(Finished {
        status: has_ended.then(|| ExitStatus::from_raw(status)),
        elapsed: started.elapsed(),
        stdout: text_of(stdout)?,
        stderr: text_of(stderr)?,
        peak_resident_bytes: usage.ru_maxrss as u64 * 1024,
    })
}

fn ends_within(process: u32, limit: Duration) -> Result<bool> {
    // SAFETY: the call makes a new descriptor, and `poll` is given one entry.
    unsafe {
        let descriptor = libc::syscall(libc::SYS_pidfd_open, process, 0);
        anyhow::ensure!(descriptor >= 0, "cannot watch a child process: {}", std::io::Error::last_os_error());
        let descriptor = OwnedFd::from_raw_fd(descriptor as i32);
        let mut entry = libc::pollfd { fd: descriptor.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        Ok(libc::poll(&mut entry, 1, limit.as_millis().try_into().unwrap_or(i32::MAX)) == 1)
    }
}

fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
