//! Giving up on a program that does little but collect.

use molt_gc_api::OptionKind::{Flag, Integer};
use molt_gc_api::{Cause, Nanos, OptionSpec, Options};

use crate::Cycle;

/// How many collections in a row must be futile.
const PATIENCE: u32 = 5;

/// Fails an allocation that would fit, once collecting has become futile.
///
/// A collection of the whole heap is *futile* if it leaves almost no room, and allocators have spent almost
/// all their time waiting since the one before. After a run of those the limit [is exceeded](Self::is_exceeded):
/// the collector then makes no attempt to allocate, and so goes on to its last resort. If that is futile too the
/// allocation fails, and the count starts again, so that the error's handler can use what room there is.
///
/// It belongs behind the lock that threads queue for when the heap is full. The holder brackets its wait with
/// [`begin_wait`](Self::begin_wait) and [`end_wait`](Self::end_wait), and has each collection of the whole heap
/// [judged](Self::judge), on whichever thread that ran. The default never gives up.
#[derive(Clone, Copy, Debug, Default)]
pub struct OverheadLimit {
    /// A collection that leaves less room has freed too little.
    least_room: usize,
    time_percent: u64,
    futile_in_a_row: u32,
    is_exceeded: bool,
    judged_at: Nanos,
    resumed_at: Nanos,
    /// How long allocators have run since the last judgement.
    ran: Nanos,
}

impl OverheadLimit {
    /// The option that turns it off. A collector that has the limit lists all three among its own.
    pub const ENABLED: OptionSpec = OptionSpec {
        name: "overhead-limit",
        kind: Flag,
        default: "true",
        help: "throw OutOfMemoryError when five collections of the whole heap in a row pass both limits below",
        spellings: &["-XX:UseGCOverheadLimit"],
    };

    /// The option for the share of the time.
    pub const TIME: OptionSpec = OptionSpec {
        name: "time-limit",
        kind: Integer(0, 100),
        default: "98",
        help: "the most time that threads may spend waiting for memory, in percent",
        spellings: &["-XX:GCTimeLimit"],
    };

    /// The option for the room.
    pub const FREE: OptionSpec = OptionSpec {
        name: "free-limit",
        kind: Integer(0, 100),
        default: "2",
        help: "the least that a collection of the whole heap must leave free, in percent of the maximum heap",
        spellings: &["-XX:GCHeapFreeLimit"],
    };

    /// The limit that the options set. If they do not include its own, it never gives up.
    pub fn new(options: &Options, max_heap: usize) -> Self {
        let [is_enabled, time_percent, free_percent] =
            [Self::ENABLED, Self::TIME, Self::FREE].map(|spec| options.find(&spec).unwrap_or(0));
        let least_room = if is_enabled == 0 { 0 } else { max_heap / 100 * free_percent as usize };
        Self { least_room, time_percent, ..Self::default() }
    }

    /// An allocator has found no room. Time for which it was slowed down counts as waiting if it is taken off `now`.
    pub fn begin_wait(&mut self, now: Nanos) {
        self.ran += now.saturating_sub(self.resumed_at);
    }

    /// It has its object, or has given up.
    pub fn end_wait(&mut self, now: Nanos) {
        self.resumed_at = now;
        self.is_exceeded &= self.futile_in_a_row > 0;
    }

    /// A collection of the whole heap has left `room` bytes that threads can be given, if the heap grows as far as it
    /// may. That includes the object of the thread that waits, if it has been made.
    pub fn judge(&mut self, now: Nanos, cause: Cause, room: usize) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.judged_at, now));
        let waited = elapsed.saturating_sub(std::mem::take(&mut self.ran));
        let is_futile = room < self.least_room && waited * 100 >= elapsed * self.time_percent;
        self.futile_in_a_row = if is_futile { self.futile_in_a_row + 1 } else { 0 };
        self.is_exceeded = self.futile_in_a_row >= PATIENCE;
        if self.is_exceeded && cause == Cause::LastResort {
            self.futile_in_a_row = 0;
        }
    }

    /// Whether the thread that waits must do without, until the next judgement or the end of a failed wait.
    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded
    }

    /// [Judges](Self::judge) a cycle that the waiting thread leads, reports that, and returns whether it may allocate.
    pub fn admits(&mut self, cycle: &Cycle<'_>, room: usize) -> bool {
        self.judge(cycle.delegate().now(), cycle.cause(), room);
        cycle.count("overhead_limit_exceeded", self.is_exceeded.into());
        !self.is_exceeded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: &[OptionSpec] = &[OverheadLimit::ENABLED, OverheadLimit::TIME, OverheadLimit::FREE];

    /// In a heap of 1000 bytes, threads run for `ran` of every 1000 ns. Returns which waits end in failure.
    fn failures(options: &Options, ran: Nanos, room: impl Fn(Cause) -> usize) -> Vec<u64> {
        let mut limit = OverheadLimit::new(options, 1000);
        let fails = |&wait: &u64| {
            limit.begin_wait(wait * 1000 + ran);
            assert!(!limit.is_exceeded());
            let is_served = [Cause::AllocationFailure, Cause::LastResort].into_iter().any(|cause| {
                limit.judge(wait * 1000 + 1000, cause, room(cause));
                !limit.is_exceeded()
            });
            limit.end_wait(wait * 1000 + 1000);
            !is_served
        };
        (0..12).filter(fails).collect()
    }

    #[test]
    fn it_takes_both_limits_and_a_last_resort_in_vain() {
        let mut options = Options::new(ALL);
        assert_eq!(failures(&options, 20, |_| 19), [4, 9]);
        assert_eq!(failures(&options, 21, |_| 19), []);
        assert_eq!(failures(&options, 20, |_| 20), []);
        assert_eq!(failures(&options, 20, |cause| if cause == Cause::LastResort { 20 } else { 0 }), []);
        options.set("overhead-limit", "false").unwrap();
        assert_eq!(failures(&options, 0, |_| 0), []);
    }
}
