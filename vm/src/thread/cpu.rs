//! The collector's share of the process's CPU time, for `--gc-log`: all that the VM's own threads did not
//! use, and what they used while they had the world stopped.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use libc::clockid_t;
use molt_gc_api::Nanos;
use parking_lot::Mutex;

use crate::clock;

#[derive(Default)]
pub(crate) struct CpuShares {
    /// The clocks of the VM's threads that are running, and the time of those that have ended.
    vm_threads: Mutex<(Vec<clockid_t>, Nanos)>,
    led_pauses: AtomicU64,
}

thread_local! {
    static PAUSE_BEGAN: Cell<Nanos> = const { Cell::new(0) };
}

fn own_clock() -> clockid_t {
    let mut clock = 0;
    // SAFETY: the calling thread exists, and the clock is only written.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    clock
}

/// The clock of a thread that has gone reads zero.
fn read(clock: clockid_t) -> Nanos {
    clock::read(clock).unwrap_or(0)
}

impl CpuShares {
    pub fn note_vm_thread(&self) {
        self.vm_threads.lock().0.push(own_clock());
    }

    pub(super) fn note_vm_thread_ending(&self) {
        let (clock, (running, ended)) = (own_clock(), &mut *self.vm_threads.lock());
        running.retain(|&other| other != clock);
        *ended += read(clock);
    }

    pub fn note_leading_pause(&self) {
        PAUSE_BEGAN.set(read(libc::CLOCK_THREAD_CPUTIME_ID));
    }

    pub fn note_pause_led(&self) {
        self.led_pauses
            .fetch_add(read(libc::CLOCK_THREAD_CPUTIME_ID).saturating_sub(PAUSE_BEGAN.get()), Relaxed);
    }

    pub fn of_collector(&self) -> Nanos {
        let (running, ended) = &*self.vm_threads.lock();
        let vm = ended + running.iter().copied().map(read).sum::<Nanos>();
        read(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(vm) + self.led_pauses.load(Relaxed)
    }
}
