//! Has the kernel supply pages a little before they are needed, on a thread of its own. Otherwise the
//! first touch of each, which can take milliseconds, falls on a mutator or lengthens a pause.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_kit::{Daemon, HUGE_PAGE, populate};

use crate::collector::G1;

/// How far it runs ahead of eden. A program that allocates less than this never starts the thread.
const LEAD: usize = 8 << 20;

pub struct Pretouch {
    /// A job is the address to reach.
    pub daemon: Daemon<usize>,
    /// How many regions have been asked for.
    requested: AtomicUsize,
    /// How many regions the next pause is expected to copy into.
    pub for_copies: AtomicUsize,
}

impl Pretouch {
    pub fn new() -> Self {
        Self { daemon: Daemon::new("G1 Pretouch"), requested: 0.into(), for_copies: 0.into() }
    }
}

impl G1 {
    /// Follows a claim that leaves eden so many more regions. Claims take the lowest that are free.
    pub fn touch_ahead(&self, allowance: usize) {
        let (regions, pretouch) = (&self.heap.regions, &self.pretouch);
        let (lead, in_use) = (LEAD.div_ceil(regions.size()), regions.in_use());
        let wanted = regions.count().min(in_use + lead.min(allowance) + pretouch.for_copies.load(Relaxed));
        if in_use > lead && self.gang.size() > 1 && pretouch.requested.fetch_max(wanted, Relaxed) < wanted {
            let this = self.clone();
            pretouch.daemon.start(move || this.serve_pretouch());
            pretouch.daemon.post(regions.heap().start + wanted * regions.size());
        }
    }

    fn serve_pretouch(&self) {
        let (regions, mut touched) = (&self.heap.regions, 0);
        while let Some(end) = self.pretouch.daemon.next() {
            loop {
                touched = regions.all().last().map_or(end, |highest| highest.end().max(touched));
                if touched >= end {
                    break;
                }
                let step = touched..end.min(touched + HUGE_PAGE);
                touched = step.end;
                // SAFETY: the range is in the heap.
                unsafe { populate(step) };
            }
        }
    }
}
