//! One destination of `-Xlog`: it decorates lines as HotSpot does, and rotates its files.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use molt_gc_api::{ConfigError, Nanos};

use crate::clock::now;
use crate::options::{Decorator, Level, OutputConfig, Target, Topic};

#[derive(Debug)]
pub(super) struct Line {
    pub topic: Topic,
    pub level: Level,
    pub time: Nanos,
    pub text: String,
}

pub(super) struct Output {
    config: OutputConfig,
    /// Each decoration is padded to the widest so far.
    widths: Vec<usize>,
    file: Option<LogFile>,
}

impl Output {
    pub fn open(config: &OutputConfig) -> Result<Self, ConfigError> {
        let mut output =
            Self { config: config.clone(), widths: vec![0; config.decorators.len()], file: None };
        if let Target::File(pattern) = &config.target {
            let started = calendar(c"%Y-%m-%d_%H-%M-%S", wall_clock(now()), libc::localtime_r);
            let path = pattern.replace("%p", &std::process::id().to_string()).replace("%t", &started);
            let file = LogFile::create(&path, config.file_count);
            output.file = Some(
                file.map_err(|error| ConfigError(format!("cannot write the -Xlog file {path}: {error}")))?,
            );
        }
        Ok(output)
    }

    /// Writes those of `lines` that this output takes, all at once.
    pub fn write(&mut self, lines: &[Line]) -> io::Result<()> {
        let mut text = Vec::new();
        for line in lines.iter().filter(|line| self.config.takes(line.topic, line.level)) {
            for (&decorator, width) in self.config.decorators.iter().zip(&mut self.widths) {
                let decoration = decoration(decorator, line);
                *width = decoration.len().max(*width);
                write!(text, "[{decoration:width$}]", width = *width)?;
            }
            writeln!(text, "{}{}", if self.widths.is_empty() { "" } else { " " }, line.text)?;
        }
        match &mut self.file {
            _ if text.is_empty() => {}
            Some(file) => file.append(&text, &self.config)?,
            // A closed pipe loses the lines, as it does Java's own output.
            None if self.config.target == Target::Stderr => _ = io::stderr().write_all(&text),
            None => _ = io::stdout().write_all(&text),
        }
        Ok(())
    }
}

struct LogFile {
    path: String,
    file: File,
    written: usize,
}

impl LogFile {
    /// What the file held is set aside as `PATH.N`, in place of the oldest if there are `kept` already.
    fn create(path: &str, kept: u32) -> io::Result<Self> {
        if is_plain_file(path) {
            let mut oldest = None;
            for name in (0..kept).map(|number| format!("{path}.{number}")) {
                let modified = fs::metadata(&name).and_then(|metadata| metadata.modified()).ok();
                oldest = oldest.into_iter().chain([(modified, name)]).min();
                if modified.is_none() {
                    break;
                }
            }
            oldest.map(|(_, name)| fs::rename(path, name)).transpose()?;
        }
        Ok(Self { path: path.to_owned(), file: File::create(path)?, written: 0 })
    }

    fn append(&mut self, text: &[u8], config: &OutputConfig) -> io::Result<()> {
        if config.file_count > 0
            && (1..=self.written).contains(&config.file_size)
            && is_plain_file(&self.path)
        {
            *self = Self::create(&self.path, config.file_count)?;
        }
        self.written += text.len();
        self.file.write_all(text)
    }
}

/// A link such as `/dev/stdout`, a device or a pipe is never renamed.
fn is_plain_file(path: &str) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file())
}

fn decoration(decorator: Decorator, line: &Line) -> String {
    let date = |convert| {
        let time = wall_clock(line.time);
        let [seconds, zone] = [c"%Y-%m-%dT%H:%M:%S", c"%z"].map(|format| calendar(format, time, convert));
        format!("{seconds}.{:03}{zone}", time.subsec_millis())
    };
    match decorator {
        Decorator::Time => date(libc::localtime_r as Convert),
        Decorator::UtcTime => date(libc::gmtime_r),
        Decorator::Uptime => format!("{:.3}s", line.time as f64 / 1e9),
        Decorator::TimeMillis => format!("{}ms", wall_clock(line.time).as_millis()),
        Decorator::UptimeMillis => format!("{}ms", line.time / 1_000_000),
        Decorator::TimeNanos => format!("{}ns", wall_clock(line.time).as_nanos()),
        Decorator::UptimeNanos => format!("{}ns", line.time),
        Decorator::Hostname => {
            fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
        }
        Decorator::Pid => std::process::id().to_string(),
        // SAFETY: the call has no preconditions.
        Decorator::Tid => unsafe { libc::gettid() }.to_string(),
        Decorator::Level => line.level.name().to_owned(),
        Decorator::Tags => line.topic.tags().to_owned(),
    }
}

/// The time since 1970 at a moment on the VM's clock.
fn wall_clock(moment: Nanos) -> Duration {
    let present = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    present.saturating_sub(Duration::from_nanos(now() - moment))
}

type Convert = unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm;

fn calendar(format: &CStr, time: Duration, convert: Convert) -> String {
    let mut text = [0u8; 32];
    // SAFETY: zeroes are a valid `tm`, and `strftime` is told the buffer's size.
    let length = unsafe {
        let mut fields = std::mem::zeroed();
        convert(&(time.as_secs() as libc::time_t), &mut fields);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &fields)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
