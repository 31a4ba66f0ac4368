//! Requests for cycles, and the threads that wait for them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use molt_gc_api::{Cause, Delegate, Mutator, Object};
use parking_lot::{Condvar, Mutex};

use crate::{OverheadLimit, lock_safely};

/// How badly allocators need the cycle to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    /// They run freely.
    None,
    /// They are being slowed down.
    Paced,
    /// One has found no room.
    Starving,
}

/// What a cycle is asked to be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub cause: Cause,
    /// Whether it must leave no gaps, whatever that costs.
    pub is_thorough: bool,
    /// Whether it must cover the old generation.
    pub is_major: bool,
}

impl Request {
    pub fn new(cause: Cause) -> Self {
        Self { cause, is_thorough: cause == Cause::LastResort, is_major: true }
    }

    /// A minor cycle will do, if the heap has generations.
    pub fn minor(cause: Cause) -> Self {
        Self { is_major: false, ..Self::new(cause) }
    }

    /// One cycle that serves both.
    fn merge(self, other: Self) -> Self {
        let rank = |cause: &Cause| {
            let is = |other| *cause == other;
            (
                is(Cause::LastResort),
                cause.is_awaited(),
                cause.demands_full_collection(),
                !is(Cause::Heuristic),
            )
        };
        let cause = std::cmp::max_by_key(other.cause, self.cause, rank);
        Self {
            cause,
            is_thorough: self.is_thorough || other.is_thorough,
            is_major: self.is_major || other.is_major,
        }
    }
}

#[derive(Default)]
struct Agenda {
    requested: Option<Request>,
    begun: u64,
    ended: u64,
    /// Counts the events after which an allocation may succeed.
    news: u64,
    is_closed: bool,
}

/// What the collector's thread does next.
pub(super) enum Duty {
    Cycle(Request),
    Idle,
    Exit,
}

/// The go-between of threads and the collector's thread.
#[derive(Default)]
pub struct Director {
    agenda: Mutex<Agenda>,
    requested: Condvar,
    news: Condvar,
    /// Whether a cycle is requested or running.
    is_busy: AtomicBool,
    is_paced: AtomicBool,
    is_starving: AtomicBool,
    /// Held by the first of the threads that have found no room. The others queue for it.
    stall: Mutex<()>,
    stalls: AtomicU64,
    pub(super) overhead: Mutex<OverheadLimit>,
    /// Counts the cycles, those that run within another too.
    ids: AtomicU64,
}

impl Director {
    /// How badly allocators need the cycle to end.
    #[inline]
    pub fn pressure(&self) -> Pressure {
        match (self.is_starving.load(Relaxed), self.is_paced.load(Relaxed)) {
            (true, _) => Pressure::Starving,
            (_, true) => Pressure::Paced,
            _ => Pressure::None,
        }
    }

    /// An allocator has been slowed down in this cycle.
    pub fn note_pacing(&self) {
        self.is_paced.store(true, Relaxed);
    }

    /// Regions have been freed.
    pub fn announce_room(&self) {
        self.agenda.lock().news += 1;
        self.news.notify_all();
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    /// Returns how many cycles will have ended once the request is served.
    pub(super) fn request(&self, request: Request) -> u64 {
        let mut agenda = self.agenda.lock();
        agenda.requested = Some(agenda.requested.map_or(request, |earlier| earlier.merge(request)));
        self.is_busy.store(true, Relaxed);
        self.requested.notify_one();
        agenda.begun + 1
    }

    pub(super) fn wait_for(&self, cycles: u64, delegate: &dyn Delegate, mutator: &Mutator) {
        let is_pending = |agenda: &mut Agenda| agenda.ended < cycles && !agenda.is_closed;
        delegate.block(mutator, &mut || self.news.wait_while(&mut self.agenda.lock(), is_pending));
    }

    /// Waits for ever harder cycles until `attempt` succeeds. Other allocators queue meanwhile, so they
    /// cannot take the room that those cycles make.
    #[cold]
    pub(super) fn stall(
        &self,
        (delegate, mutator): (&dyn Delegate, &Mutator),
        (can_fit, has_generations): (bool, bool),
        attempt: impl Fn() -> Option<Object>,
    ) -> Option<Object> {
        let _first = lock_safely(&self.stall, delegate, mutator);
        let attempt_until = |cycles: u64| loop {
            let (news, is_last) = {
                let agenda = self.agenda.lock();
                (agenda.news, agenda.ended >= cycles || agenda.is_closed)
            };
            let is_futile = self.overhead.lock().is_exceeded();
            let object = if is_futile { None } else { attempt() };
            if object.is_some() || is_last {
                return object;
            }
            let is_old = |agenda: &mut Agenda| agenda.news == news;
            delegate.block(mutator, &mut || self.news.wait_while(&mut self.agenda.lock(), is_old));
        };
        if let Some(object) = attempt() {
            return Some(object);
        }
        self.stalls.fetch_add(1, Relaxed);
        self.is_starving.store(true, Relaxed);
        self.overhead.lock().begin_wait(delegate.now());
        let ordinary = Request::new(Cause::AllocationFailure);
        let minor = has_generations.then_some(Request::minor(ordinary.cause));
        let ladder = minor.into_iter().chain([ordinary, Request { is_thorough: true, ..ordinary }]);
        let running = self.agenda.lock().begun;
        let object = attempt_until(running).or_else(|| {
            let mut rungs = ladder.filter(|_| can_fit).chain([Request::new(Cause::LastResort)]);
            rungs.find_map(|rung| attempt_until(self.request(rung)))
        });
        self.overhead.lock().end_wait(delegate.now());
        self.is_starving.store(false, Relaxed);
        object
    }

    pub(super) fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, Relaxed)
    }

    /// How many allocations have stalled since this was last asked.
    pub(super) fn take_stalls(&self) -> u64 {
        self.stalls.swap(0, Relaxed)
    }

    pub(super) fn next_duty(&self, patience: Duration) -> Duty {
        let mut agenda = self.agenda.lock();
        self.requested.wait_while_for(
            &mut agenda,
            |agenda| agenda.requested.is_none() && !agenda.is_closed,
            patience,
        );
        match agenda.requested.take() {
            _ if agenda.is_closed => Duty::Exit,
            None => Duty::Idle,
            Some(request) => {
                agenda.begun += 1;
                Duty::Cycle(request)
            }
        }
    }

    pub(super) fn end_cycle(&self) {
        let mut agenda = self.agenda.lock();
        agenda.ended += 1;
        agenda.news += 1;
        self.is_paced.store(false, Relaxed);
        self.is_busy.store(agenda.requested.is_some(), Relaxed);
        self.news.notify_all();
    }

    pub(super) fn close(&self) {
        self.agenda.lock().is_closed = true;
        self.requested.notify_one();
        self.announce_room();
    }
}
