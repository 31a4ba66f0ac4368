//! G1's own threads, and the gate that keeps them out of pauses.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// A thread that starts with its first job, so that a short program never pays for it.
pub struct Daemon<Job> {
    name: &'static str,
    state: Mutex<State<Job>>,
    posted: Condvar,
}

struct State<Job> {
    job: Option<Job>,
    thread: Option<JoinHandle<()>>,
    is_stopped: bool,
}

impl<Job> Daemon<Job> {
    pub fn new(name: &'static str) -> Self {
        let state = Mutex::new(State { job: None, thread: None, is_stopped: false });
        Self { name, state, posted: Condvar::new() }
    }

    /// Makes sure that the thread runs `serve`, which takes jobs from [`next`](Self::next). Returns
    /// `false` if it has been stopped, or the system has no thread to spare.
    pub fn start(&self, serve: impl FnOnce() + Send + 'static) -> bool {
        let mut state = self.state.lock();
        if state.thread.is_none() && !state.is_stopped {
            state.thread = thread::Builder::new().name(self.name.to_owned()).spawn(serve).ok();
        }
        state.thread.is_some()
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

    /// Waits for the thread to finish its jobs and end.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        let thread = state.thread.take();
        drop(state);
        self.posted.notify_one();
        if let Some(Err(panic)) = thread.map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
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
