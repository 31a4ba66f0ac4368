//! Running `molt`, or another program, to its end or to a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub struct Finished {
    /// `None` if it was stopped at the time limit.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    pub cpu: Duration,
    pub peak_resident_bytes: u64,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn ran_out_of_memory(&self) -> bool {
        !self.succeeded() && [&self.stdout, &self.stderr].iter().any(|text| text.contains("OutOfMemoryError"))
    }

    /// How it ended, as the rest of a sentence.
    pub fn ending(&self) -> String {
        let how = match self.status {
            None => format!("did not finish in {} s", self.elapsed.as_secs()),
            Some(status) => format!("ended with {status}"),
        };
        let lines = || self.stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("Picked up"));
        let complaint = lines().find(|line| !line.starts_with("WARNING")).or(lines().next());
        complaint.map_or(how.clone(), |line| format!("{how}: {line}"))
    }
}

/// The `molt` that was installed with this program.
pub fn molt() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name("molt")))
}

/// What a program that answers at once prints, on both streams.
pub fn output(command: &mut Command) -> Result<String> {
    let finished = finish(command, Duration::from_secs(300))?;
    ensure!(finished.succeeded(), "{} {}", command.get_program().display(), finished.ending());
    Ok((finished.stdout + &finished.stderr).trim().into())
}

/// A command of the JDK that `molt` uses.
pub fn jdk_tool(name: &str) -> Result<PathBuf> {
    let jdk = finish(molt()?.arg("--print-jdk"), Duration::from_secs(300))?;
    ensure!(jdk.succeeded(), "{}", jdk.stderr.trim_end());
    Ok(Path::new(jdk.stdout.trim_end()).join("bin").join(name))
}

pub fn finish(command: &mut Command, limit: Duration) -> Result<Finished> {
    // A run that outlived a killed sweep would disturb the one that resumes it.
    // SAFETY: the call is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };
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
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Ok(Finished {
        status: has_ended.then(|| ExitStatus::from_raw(status)),
        elapsed: started.elapsed(),
        cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
        stdout: text_of(stdout)?,
        stderr: text_of(stderr)?,
        peak_resident_bytes: usage.ru_maxrss as u64 * 1024,
    })
}

fn ends_within(process: u32, limit: Duration) -> Result<bool> {
    // SAFETY: the call makes a new descriptor, and `poll` is given one entry.
    unsafe {
        let descriptor = libc::syscall(libc::SYS_pidfd_open, process, 0);
        ensure!(descriptor >= 0, "cannot watch a child process: {}", std::io::Error::last_os_error());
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
