//! What each platform thread is doing, for thread dumps and `ThreadMXBean`: its frames, the locks that it
//! holds and the one that it waits for.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::all;
use super::trace::{inspect, visible_frames};
use crate::heap::{Local, Obj};
use crate::model::MethodRef;
use crate::runtime;
use crate::runtime::known::{KnownClass, KnownField};
use crate::runtime::sync::{Status, signals_of};
use crate::thread::Thread;

const SYNCHRONIZER_CLASS: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

static SYNCHRONIZER: KnownClass = KnownClass::new(SYNCHRONIZER_CLASS);
static OWNER: KnownField = KnownField::new(SYNCHRONIZER_CLASS, "exclusiveOwnerThread");
static PARK_BLOCKER: KnownField = KnownField::new("java/lang/Thread", "parkBlocker");

/// One thread at one moment. Its handles belong to the scope in which it was taken.
pub struct Report {
    pub thread: Local,
    pub status: Status,
    pub frames: Vec<(MethodRef, u16)>,
    /// The monitors that it owns, newest first.
    pub monitors: Vec<Local>,
    /// The monitor that it is entering or waiting on, or the object for which it parked.
    pub awaited: Option<Local>,
    pub times_blocked: u64,
    pub times_waited: u64,
}

/// Every live platform thread, each stopped in its turn.
pub struct Reports(pub Vec<Report>);

impl Report {
    fn take(t: &mut Thread, thread: Local) -> Option<Self> {
        inspect(t, thread, |t, context| {
            let signals = signals_of(thread.get(t))?;
            let status = Status::of(thread.get(t));
            // SAFETY: the other thread is stopped, and its roots are current.
            let adopt = |object| unsafe { Obj::adopt(t, object) };
            let monitor = context.and_then(|context| {
                Some(Local::from_index(context.awaited_monitor.get())?.get(context).raw())
            });
            let held = context.into_iter().flat_map(Thread::contexts_of_java_thread);
            // A monitor that is waited on stays on the lock stack, though it is not owned.
            let held =
                held.flat_map(|context| context.lock_stack.objects()).filter(|&it| Some(it) != monitor);
            let awaited = match status {
                Status::Parked | Status::ParkedTimed => thread.get(t).get_ref(&PARK_BLOCKER),
                Status::Blocked | Status::Waiting | Status::WaitingTimed => monitor.and_then(adopt),
                _ => None,
            };
            Some(Self {
                thread,
                status,
                frames: context.map(|context| visible_frames(t, context)).unwrap_or_default(),
                monitors: held.filter_map(adopt).map(Obj::local).collect(),
                awaited: awaited.map(Obj::local),
                times_blocked: signals.times_blocked.load(Relaxed),
                times_waited: signals.times_waited.load(Relaxed),
            })
        })?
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
        let owns = |other: &&Report| other.monitors.iter().any(|monitor| monitor.get(t) == awaited);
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

/// The kernel's id of a live platform thread.
pub fn os_id(java_thread: Obj<'_>) -> Option<i32> {
    signals_of(java_thread).map(|signals| signals.os_id.load(Relaxed))
}

/// The processor time that a live platform thread has used, in all or outside the kernel.
pub fn cpu_time(java_thread: Obj<'_>, user_only: bool) -> Option<Duration> {
    // Linux names a thread's clock by the complement of its id, above three bits for the sort of clock.
    let (user, scheduled) = (0b101, 0b110);
    let clock = match os_id(java_thread)? {
        0 => return Some(Duration::ZERO),
        id => !id << 3 | if user_only { user } else { scheduled },
    };
    crate::clock::read(clock).map(Duration::from_nanos)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_thread_that_waits_for_a_cycle_is_not_in_it() {
        let next = [Some(1), Some(2), Some(1), None, Some(3), Some(5), Some(2)];
        assert_eq!(super::cycles(&next), [vec![1, 2], vec![5]]);
    }
}
