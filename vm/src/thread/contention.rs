//! How long a thread has been blocked, and how long it has waited.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) enum Delay {
    /// For a monitor.
    Blocked,
    /// In `wait`, `park` or `sleep`.
    Waiting,
}

#[derive(Default)]
pub(crate) struct Delays {
    ended: [Duration; 2],
    current: Option<(Delay, Instant)>,
}

impl Delays {
    /// Ends the current delay, and begins the next if there is one.
    pub fn switch(&mut self, next: Option<Delay>) {
        if let Some((delay, start)) = self.current {
            self.ended[delay as usize] += start.elapsed();
        }
        self.current = next.map(|delay| (delay, Instant::now()));
    }

    /// The time so far, blocked and then waiting.
    pub fn totals(&mut self) -> [Duration; 2] {
        self.switch(self.current.map(|(delay, _)| delay));
        self.ended
    }
}
