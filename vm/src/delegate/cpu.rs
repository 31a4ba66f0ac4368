//! The collector's share of the process's CPU time, for `--gc-log`: all that the VM's own threads did not
//! use, and what they used while they had the world stopped.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libc::clockid_t;
use molt_gc_api::Nanos;
use parking_lot::Mutex;

struct VmThreads {
    running: Vec<clockid_t>,
    ended: Nanos,
}

static VM_THREADS: Mutex<VmThreads> = Mutex::new(VmThreads { running: Vec::new(), ended: 0 });
static LED_PAUSES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static PAUSE_BEGAN: Cell<Nanos> = const { Cell::new(0) };
}

fn own_clock() -> clockid_t {
    let mut clock = 0;
    // SAFETY: the calling thread exists, and the clock is only written.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    clock
}

fn read(clock: clockid_t) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the time is only written. The clock of a thread that has gone leaves it zero.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos
}

pub(super) fn note_vm_thread() {
    VM_THREADS.lock().running.push(own_clock());
}

pub(super) fn note_vm_thread_ending() {
    let (clock, mut threads) = (own_clock(), VM_THREADS.lock());
    threads.running.retain(|&other| other != clock);
    threads.ended += read(clock);
}

pub(super) fn note_leading_pause() {
    PAUSE_BEGAN.set(read(libc::CLOCK_THREAD_CPUTIME_ID));
}

pub(super) fn note_pause_led() {
    LED_PAUSES.fetch_add(read(libc::CLOCK_THREAD_CPUTIME_ID).saturating_sub(PAUSE_BEGAN.get()), Relaxed);
}

pub(super) fn of_collector() -> Nanos {
    let threads = VM_THREADS.lock();
    let vm = threads.ended + threads.running.iter().copied().map(read).sum::<Nanos>();
    read(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(vm) + LED_PAUSES.load(Relaxed)
}
