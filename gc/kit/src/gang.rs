//! Threads that share a phase.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use molt_gc_api::HeapConfig;
use parking_lot::{Condvar, Mutex, MutexGuard};

type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// Runs the numbered shares of a task, on the calling thread and on helpers that start when they are
/// first needed.
///
/// The caller takes any share that no helper has woken up for, so a short phase never waits for a
/// sleeping thread. It follows that a share must not wait for one that may not have begun.
pub struct Gang {
    name: &'static str,
    size: usize,
    shared: Arc<Shared>,
    /// Locked for the length of a run.
    helpers: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    posted: Condvar,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    task: Option<Task<'static>>,
    unclaimed: Range<usize>,
    unfinished: usize,
    is_disbanded: bool,
}

impl Gang {
    /// A gang of `size` workers, the caller included. Its threads get `name`.
    pub fn new(name: &'static str, size: usize) -> Self {
        Self { name, size: size.max(1), shared: Arc::default(), helpers: Mutex::default() }
    }

    /// A gang for pauses: as large as `config` asks, or else of the [size for](Self::size_for) the machine.
    pub fn for_pauses(config: &HeapConfig) -> Self {
        let default = || Self::size_for(molt_host::processors());
        Self::new("GC Worker", config.workers.map_or_else(default, |workers| workers as usize))
    }

    /// One worker for each of the first eight processors, and five for every eight beyond.
    pub fn size_for(processors: usize) -> usize {
        processors.min(8) + processors.saturating_sub(8) * 5 / 8
    }

    /// How many workers there are.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Calls `task` once with each number below `shares`, and returns when all calls have. Runs
    /// exclude one another. A panic while helpers are involved ends the process.
    pub fn run(&self, shares: usize, task: Task<'_>) {
        let threads = shares.min(self.size);
        if threads <= 1 {
            return (0..shares).for_each(task);
        }
        let mut helpers = self.helpers.lock();
        for number in helpers.len() + 1..threads {
            let shared = Arc::clone(&self.shared);
            let builder = thread::Builder::new().name(format!("{}#{number}", self.name));
            // If the system has no thread to spare, the caller does that helper's share.
            helpers.extend(builder.spawn(move || shared.serve()));
        }
        let mut state = self.shared.state.lock();
        // SAFETY: the task is withdrawn below, after its last call; nothing in between unwinds.
        state.task = Some(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) });
        (state.unclaimed, state.unfinished) = (0..shares, shares);
        (1..threads).for_each(|_| _ = self.shared.posted.notify_one());
        self.shared.take_shares(&mut state);
        self.shared.finished.wait_while(&mut state, |state| state.unfinished > 0);
        state.task = None;
    }

    /// Runs one share for each of `workers`, with its number and its own state.
    pub fn run_each<W: Send>(&self, workers: &mut [W], task: impl Fn(usize, &mut W) + Sync) {
        let workers: Vec<_> = workers.iter_mut().map(Mutex::new).collect();
        self.run(workers.len(), &|number| task(number, &mut workers[number].lock()));
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        while !state.is_disbanded {
            self.take_shares(&mut state);
            self.posted.wait_while(&mut state, |state| state.unclaimed.is_empty() && !state.is_disbanded);
        }
    }

    fn take_shares(&self, state: &mut MutexGuard<'_, State>) {
        while let (Some(task), Some(number)) = (state.task, state.unclaimed.next()) {
            if MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(|| task(number)))).is_err() {
                // The others may be waiting for this share, and the heap is half collected.
                std::process::abort();
            }
            state.unfinished -= 1;
            if state.unfinished == 0 {
                self.finished.notify_one();
            }
        }
    }
}

impl Drop for Gang {
    fn drop(&mut self) {
        self.shared.state.lock().is_disbanded = true;
        self.shared.posted.notify_all();
        self.helpers.get_mut().drain(..).for_each(|helper| helper.join().expect("helpers do not unwind"));
    }
}

/// A list whose items workers claim in order.
pub struct Claimable<T> {
    items: Vec<T>,
    next: AtomicUsize,
}

impl<T> Claimable<T> {
    /// A list of which nothing is claimed.
    pub fn new(items: Vec<T>) -> Self {
        Self { items, next: 0.into() }
    }

    /// Claims the next item.
    pub fn claim(&self) -> Option<&T> {
        self.claim_block(1)?.first()
    }

    /// Claims the next `count` items, or all that are left.
    pub fn claim_block(&self, count: usize) -> Option<&[T]> {
        self.items.get(self.next.fetch_add(count, Relaxed)..)?.chunks(count).next()
    }
}
