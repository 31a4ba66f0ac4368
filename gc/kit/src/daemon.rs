//! A collector's own threads, and the gate that keeps them out of pauses.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::ConfigError;
use parking_lot::{Condvar, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Starts a collector's thread. A panic on it ends the process, since other threads would wait for ever,
/// on a heap that is half collected.
///
/// # Errors
/// If the system has no thread to spare.
pub fn spawn(name: &str, serve: impl FnOnce() + Send + 'static) -> Result<(), ConfigError> {
    let serve = || catch_unwind(AssertUnwindSafe(serve)).unwrap_or_else(|_| std::process::abort());
    let thread = std::thread::Builder::new().name(name.to_owned()).spawn(serve);
    thread.map(drop).map_err(|error| ConfigError(format!("cannot start the collector's thread: {error}")))
}

/// A thread that starts with its first job, so that a short program never pays for it.
pub struct Daemon<Job> {
    name: &'static str,
    state: Mutex<State<Job>>,
    posted: Condvar,
}

struct State<Job> {
    job: Option<Job>,
    has_started: bool,
    is_stopped: bool,
}

impl<Job> Daemon<Job> {
    /// A daemon whose thread will get `name`.
    pub fn new(name: &'static str) -> Self {
        let state = Mutex::new(State { job: None, has_started: false, is_stopped: false });
        Self { name, state, posted: Condvar::new() }
    }

    /// Makes sure that the thread runs `serve`, which takes jobs from [`next`](Self::next). Returns
    /// `false` if it has been stopped, or the system has no thread to spare.
    pub fn start(&self, serve: impl FnOnce() + Send + 'static) -> bool {
        let mut state = self.state.lock();
        state.has_started = !state.is_stopped && (state.has_started || spawn(self.name, serve).is_ok());
        state.has_started
    }

    /// Hands over a job, in place of any that has not been taken.
    pub fn post(&self, job: Job) {
        self.state.lock().job = Some(job);
        self.posted.notify_one();
    }

    /// Waits for a job. There is none once the daemon is stopped and the last has been taken.
    pub fn next(&self) -> Option<Job> {
        let mut state = self.state.lock();
        self.posted.wait_while(&mut state, |state| state.job.is_none() && !state.is_stopped);
        state.job.take()
    }

    /// Has the thread end after its last job, and does not wait for that.
    pub fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.posted.notify_one();
    }
}

/// Collector threads are not stopped with the world. Instead they touch the heap only inside this
/// gate, in short steps, and never wait for a mutator there.
#[derive(Default)]
pub struct Gate {
    lock: RwLock<()>,
    closers: AtomicUsize,
}

impl Gate {
    /// Waits for any pause to end, and holds off the next.
    pub fn enter(&self) -> RwLockReadGuard<'_, ()> {
        self.lock.read()
    }

    /// Whether a pause is waiting for those inside to leave.
    #[inline]
    pub fn is_closing(&self) -> bool {
        self.closers.load(Relaxed) != 0
    }

    /// Waits for those inside to leave, and keeps them out.
    pub fn close(&self) -> RwLockWriteGuard<'_, ()> {
        self.closers.fetch_add(1, Relaxed);
        let closed = self.lock.write();
        self.closers.fetch_sub(1, Relaxed);
        closed
    }
}
