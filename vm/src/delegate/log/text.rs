//! `-verbose:gc`, in HotSpot's unified logging format.

use std::fmt::Display;
use std::io::Write;

use molt_gc_api::Event;

use crate::delegate::now;

pub(super) fn uptime() -> String {
    format!("[{:.3}s]", now() as f64 / 1e9)
}

pub(super) struct TextLog;

impl TextLog {
    pub fn new(collector: &str) -> Self {
        Self.line(format_args!("Using {collector}"));
        Self
    }

    fn line(&self, text: impl Display) {
        // A closed pipe loses the line, as it does Java's own output.
        let _ = writeln!(std::io::stdout(), "{}[info][gc] {text}", uptime());
    }

    pub fn report(&mut self, event: &Event<'_>) {
        match *event {
            Event::Pause { cycle, name, cause, duration, before, after, .. } => self.line(format_args!(
                "GC({cycle}) Pause {} ({}) {}M->{}M({}M) {:.3}ms",
                name.as_str(),
                cause.name(),
                before.used >> 20,
                after.used >> 20,
                after.committed >> 20,
                duration as f64 / 1e6,
            )),
            Event::Phase { cycle, name, depth: 0, concurrent: true, duration, .. } => {
                self.line(format_args!(
                    "GC({cycle}) Concurrent {} {:.3}ms",
                    name.as_str(),
                    duration as f64 / 1e6
                ));
            }
            _ => {}
        }
    }
}
