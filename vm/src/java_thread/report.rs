//! What each thread is doing, for thread dumps and `ThreadMXBean`: its frames, the locks that it
//! holds and the one that it waits for.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use molt_gc_api::Object;

use super::all;
use super::trace::{CARRIER, inspect, lock_depths, visible_frames};
use crate::continuation;
use crate::heap::{Local, Obj};
use crate::model::MethodRef;
use crate::runtime::known::{KnownClass, KnownField, KnownMethod};
use crate::runtime::sync::{self, Status, signals_of};
use crate::runtime::{self, Result};
use crate::thread::Thread;

const SYNCHRONIZER_CLASS: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

static SYNCHRONIZER: KnownClass = KnownClass::new(SYNCHRONIZER_CLASS);
static OWNER: KnownField = KnownField::new(SYNCHRONIZER_CLASS, "exclusiveOwnerThread");
static PARK_BLOCKER: KnownField = KnownField::new("java/lang/Thread", "parkBlocker");
static CONTINUATION: KnownField = KnownField::new("java/lang/VirtualThread", "cont");
static IS_ALIVE: KnownMethod = KnownMethod::new("java/lang/Thread", "isAlive", "()Z");

/// One thread at one moment. Its handles belong to the scope in which it was taken.
pub struct Report {
    pub thread: Local,
    pub status: Status,
    /// The platform thread that a virtual one is mounted on.
    pub carrier: Option<Local>,
    pub frames: Vec<(MethodRef, u16)>,
    /// One for each entry into a monitor that it owns, newest first.
    pub monitors: Vec<HeldMonitor>,
    /// The monitor that it is entering or waiting on, or the object for which it parked.
    pub awaited: Option<Local>,
    pub times_blocked: u64,
    pub times_waited: u64,
    /// How long it has been blocked and how long it has waited, if [that is timed](super::time_delays).
    pub delays: Option<[Duration; 2]>,
}

#[derive(Clone, Copy)]
pub struct HeldMonitor {
    pub object: Local,
    /// The index of the frame that entered it, if that is one of the report's.
    pub depth: Option<usize>,
}

/// Every live platform thread, each stopped in its turn.
pub struct Reports(pub Vec<Report>);

impl Report {
    /// Of a platform or a virtual thread. `None` if it is not alive.
    pub fn of_any(t: &mut Thread, thread: Local) -> Result<Option<Self>> {
        if !sync::is_virtual(thread.get(t)) {
            return Ok(Self::take(t, thread));
        }
        while IS_ALIVE.call(t, &[thread.into()])?.int() != 0 {
            let unmounted = sync::while_suspended(t, thread, |t, status| {
                let read = |context: &Thread| Self::read(t, thread, status, Some(context));
                // SAFETY: the thread is suspended, and reading reaches no safepoint.
                unsafe { continuation::with_parked(thread.get(t).get_ref(&CONTINUATION)?, read) }
            })?;
            if let Some(report) = unmounted.or_else(|| Self::take(t, thread)) {
                return Ok(Some(report));
            }
            if !sync::has_run(thread.get(t)) {
                return Ok(Some(Self::read(t, thread, Status::Runnable, None)));
            }
            t.blocking(std::thread::yield_now);
        }
        Ok(None)
    }

    /// `None` unless the thread is alive and mounted.
    fn take(t: &mut Thread, thread: Local) -> Option<Self> {
        inspect(t, thread, |t, context| {
            let carrier = sync::is_virtual(thread.get(t)).then(|| thread.get(t).get_ref(&CARRIER)).flatten();
            let platform = carrier.unwrap_or(thread.get(t));
            let signals = signals_of(platform)?;
            Some(Self {
                carrier: carrier.map(Obj::local),
                times_blocked: signals.times_blocked.load(Relaxed),
                times_waited: signals.times_waited.load(Relaxed),
                delays: super::are_delays_timed().then(|| signals.delays.lock().totals()),
                ..Self::read(t, thread, Status::of(platform), context)
            })
        })?
    }

    /// The context does not run meanwhile, and its roots are current.
    fn read(t: &Thread, thread: Local, status: Status, context: Option<&Thread>) -> Self {
        // SAFETY: the address is from one of those roots.
        let adopt = |object: Object| unsafe { Obj::adopt(t, object) }.map(Obj::local);
        let monitor = context
            .and_then(|context| Some(Local::from_index(context.awaited_monitor.get())?.get(context).raw()));
        let awaited = match status {
            Status::Parked | Status::ParkedTimed => thread.get(t).get_ref(&PARK_BLOCKER).map(Obj::local),
            Status::Blocked | Status::Waiting | Status::WaitingTimed => monitor.and_then(adopt),
            _ => None,
        };
        // A monitor that is waited on stays on the lock stack, though it is not owned.
        let held = context.into_iter().flat_map(lock_depths).filter(|&(object, _)| Some(object) != monitor);
        Self {
            thread,
            status,
            carrier: None,
            frames: context.map(|context| visible_frames(t, context)).unwrap_or_default(),
            monitors: held
                .filter_map(|(object, depth)| Some(HeldMonitor { object: adopt(object)?, depth }))
                .collect(),
            awaited,
            times_blocked: 0,
            times_waited: 0,
            delays: None,
        }
    }

    /// The `java.util.concurrent` locks that the thread owns.
    pub fn synchronizers(&self, t: &Thread) -> Vec<Local> {
        let mut all = runtime::ownable_synchronizers(t);
        all.retain(|lock| lock.get(t).get_ref(&OWNER) == Some(self.thread.get(t)));
        all
    }

    pub fn is_parked(&self) -> bool {
        matches!(self.status, Status::Parked | Status::ParkedTimed)
    }

    /// Whether the thread has not run since this was taken.
    fn still_holds(&self, t: &mut Thread) -> bool {
        let state = |report: &Self| (report.status, report.times_blocked, report.times_waited);
        Self::take(t, self.thread).is_some_and(|now| state(&now) == state(self))
    }
}

impl Reports {
    pub fn take(t: &mut Thread) -> Self {
        Self(all(t).into_iter().filter_map(|thread| Report::take(t, thread)).collect())
    }

    /// The thread that owns what `report` waits for.
    pub fn owner(&self, t: &Thread, report: &Report) -> Option<Local> {
        let awaited = report.awaited?.get(t);
        if report.is_parked() {
            let is_ownable = awaited.is_instance_of(SYNCHRONIZER.if_loaded()?);
            return is_ownable.then(|| awaited.get_ref(&OWNER))?.map(Obj::local);
        }
        let owns = |other: &&Report| other.monitors.iter().any(|monitor| monitor.object.get(t) == awaited);
        self.0.iter().find(owns).map(|owner| owner.thread)
    }

    /// The cycles of threads that each wait for the next one's monitor or, if asked, its synchronizer.
    pub fn deadlocks(&self, t: &mut Thread, with_synchronizers: bool) -> Vec<Vec<&Report>> {
        let waits_for = |report: &Report| {
            let is_stuck = report.status == Status::Blocked || with_synchronizers && report.is_parked();
            let owner = self.owner(t, report).filter(|_| is_stuck)?;
            self.0.iter().position(|other| other.thread.get(t) == owner.get(t))
        };
        let next: Vec<_> = self.0.iter().map(waits_for).collect();
        let cycles = cycles(&next).into_iter().map(|cycle| cycle.into_iter().map(|at| &self.0[at]).collect());
        // The threads were seen at different moments, so a cycle counts only if none has moved since.
        cycles.filter(|cycle: &Vec<_>| cycle.iter().all(|report| report.still_holds(t))).collect()
    }
}

/// The cycles of a graph in which each node has at most one successor.
fn cycles(next: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut seen = vec![false; next.len()];
    let cycle_from = |start| {
        let (mut path, mut node) = (Vec::new(), start);
        while !std::mem::replace(&mut seen[node], true) {
            path.push(node);
            node = next[node]?;
        }
        path.iter().position(|&earlier| earlier == node).map(|first| path.split_off(first))
    };
    (0..next.len()).filter_map(cycle_from).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_thread_that_waits_for_a_cycle_is_not_in_it() {
        let next = [Some(1), Some(2), Some(1), None, Some(3), Some(5), Some(2)];
        assert_eq!(super::cycles(&next), [vec![1, 2], vec![5]]);
    }
}
