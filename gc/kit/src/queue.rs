//! Work stealing.
//!
//! Each worker pushes and pops on a private stack, with no fence. Every so often it looks at its
//! public deque, and if thieves have emptied that, refills it with the older half of the stack: in a
//! depth-first trace, those are the tasks with the most work behind them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crossbeam_deque::{Stealer, Worker};
use parking_lot::{Condvar, Mutex};

/// How many pops lie between looks at the public deque.
const PUBLISH_INTERVAL: u32 = 128;
/// The most tasks that are stolen at once.
const PARCEL: usize = 256;
/// An idle worker looks for work this many times before it starts to nap between looks. It
/// never yields: on a busy machine that would hold up the end of the phase for a whole time slice.
pub(crate) const EAGER_LOOKS: u32 = 1000;
pub(crate) const NAP: Duration = Duration::from_micros(100);

/// One worker's tasks. A worker [enlists](Self::enlist), pops until it has none, and then
/// [steals](Self::steal) until that fails. All tasks are done once every worker has got that far.
/// The queues can then be used again.
#[repr(align(128))] // Keeps workers that lie side by side off each other's cache lines.
pub struct WorkQueue<T> {
    stack: Vec<T>,
    until_publishing: u32,
    public: Worker<Vec<T>>,
    number: usize,
    is_enlisted: bool,
    team: Arc<Team<T>>,
}

struct Team<T> {
    deques: Vec<Stealer<Vec<T>>>,
    /// How many workers may still publish tasks.
    enlisted: AtomicUsize,
    napping: Mutex<()>,
    all_idle: Condvar,
}

impl<T: Copy> WorkQueue<T> {
    /// Queues for `workers` that steal from one another.
    pub fn team(workers: usize) -> Vec<Self> {
        let deques: Vec<_> = (0..workers).map(|_| Worker::new_lifo()).collect();
        let team = Arc::new(Team {
            deques: deques.iter().map(Worker::stealer).collect(),
            enlisted: 0.into(),
            napping: Mutex::new(()),
            all_idle: Condvar::new(),
        });
        let queue = |(number, public)| Self {
            stack: Vec::new(),
            until_publishing: PUBLISH_INTERVAL,
            public,
            number,
            is_enlisted: false,
            team: Arc::clone(&team),
        };
        deques.into_iter().enumerate().map(queue).collect()
    }

    /// The worker's number in its team.
    #[inline]
    pub fn number(&self) -> usize {
        self.number
    }

    /// How many tasks are on the private stack.
    #[inline(always)]
    pub fn backlog(&self) -> usize {
        self.stack.len()
    }

    /// Whether this worker has no task, private or public.
    pub fn is_empty(&self) -> bool {
        self.stack.is_empty() && self.public.is_empty()
    }

    /// How many tasks the private stack has room for.
    pub fn capacity(&self) -> usize {
        self.stack.capacity()
    }

    /// Makes room for `tasks` more on the private stack.
    pub fn reserve(&mut self, tasks: usize) {
        self.stack.reserve(tasks);
    }

    /// Adds a task.
    #[inline(always)]
    pub fn push(&mut self, task: T) {
        self.stack.push(task);
    }

    /// Takes this worker's newest task.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.until_publishing -= 1;
        if self.until_publishing == 0 {
            self.offer();
        }
        self.stack.pop().or_else(|| self.take_back())
    }

    /// Makes idle workers wait for what this one may publish. It must go on until
    /// [`steal`](Self::steal) fails, or else [`withdraw`](Self::withdraw).
    pub fn enlist(&mut self) {
        if !std::mem::replace(&mut self.is_enlisted, true) {
            self.team.enlisted.fetch_add(1, SeqCst);
        }
    }

    /// Stops work, and leaves any remaining tasks where others can steal them.
    pub fn withdraw(&mut self) {
        if self.team.deques.len() > 1 {
            self.publish(self.stack.len());
        }
        if std::mem::take(&mut self.is_enlisted) && self.team.enlisted.fetch_sub(1, SeqCst) == 1 {
            let _napping = self.team.napping.lock();
            self.team.all_idle.notify_all();
        }
    }

    /// Waits for tasks to take over, and returns whether it got some. It gives up, withdrawn, when
    /// no worker is enlisted or `is_interrupted` says so.
    pub fn steal(&mut self, is_interrupted: impl Fn() -> bool) -> bool {
        let mut looks = 0;
        while !is_interrupted() {
            let is_over = !self.is_enlisted && self.team.enlisted.load(SeqCst) == 0;
            if self.team.deques.iter().any(|deque| !deque.is_empty()) {
                self.enlist();
                let (before, after) = self.team.deques.split_at(self.number);
                if let Some(parcel) = after.iter().chain(before).find_map(|deque| deque.steal().success()) {
                    self.stack.extend(parcel);
                    return true;
                }
            } else if is_over {
                break;
            } else if self.is_enlisted {
                self.withdraw();
            } else if looks < EAGER_LOOKS {
                looks += 1;
                std::hint::spin_loop();
            } else {
                let mut napping = self.team.napping.lock();
                if self.team.enlisted.load(SeqCst) != 0 {
                    self.team.all_idle.wait_for(&mut napping, NAP);
                }
            }
        }
        self.withdraw();
        false
    }

    #[cold]
    fn offer(&mut self) {
        self.until_publishing = PUBLISH_INTERVAL;
        if self.team.deques.len() > 1 && self.public.is_empty() {
            self.publish(self.stack.len() / 2);
        }
    }

    fn publish(&mut self, count: usize) {
        let oldest = self.stack.drain(..count);
        oldest.as_slice().chunks(PARCEL).for_each(|parcel| self.public.push(parcel.to_vec()));
    }

    #[cold]
    fn take_back(&mut self) -> Option<T> {
        self.stack.extend(self.public.pop()?);
        self.stack.pop()
    }
}
