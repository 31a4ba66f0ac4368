//! How one thread wakes an OS thread.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::Mutex;

use crate::heap::{Global, Obj};
use crate::known::KnownField;
use crate::thread::futex;
use crate::vm;

/// Holds the address of a live platform thread's [`Signals`].
static ADDRESS: KnownField = KnownField::new("java/lang/Thread", "eetop");

static ALL: Mutex<Vec<&'static Signals>> = Mutex::new(Vec::new());
static UNUSED: Mutex<Vec<&'static Signals>> = Mutex::new(Vec::new());

/// The part of an OS thread that others may use without stopping it. These are reused and never
/// freed, so waking a thread that has just ended is at worst a spurious wake-up of another.
pub(crate) struct Signals {
    /// For `Unsafe.park`.
    pub permit: Permit,
    /// For monitors and sleep, which must not use up that permit.
    pub wakeup: Permit,
    /// The `java.lang.Thread`, for as long as it is alive.
    pub java_thread: Global,
    /// The kernel's id of the thread; zero until it has attached.
    pub os_id: AtomicI32,
    pub times_blocked: AtomicU64,
    pub times_waited: AtomicU64,
}

impl Signals {
    pub fn lease() -> &'static Self {
        let unused = UNUSED.lock().pop();
        unused.inspect(|signals| signals.permit.clear()).unwrap_or_else(|| {
            let java_thread = vm().globals.strong.reserve();
            let signals = Self {
                permit: Permit::default(),
                wakeup: Permit::default(),
                java_thread,
                os_id: 0.into(),
                times_blocked: 0.into(),
                times_waited: 0.into(),
            };
            let signals = Box::leak(Box::new(signals));
            ALL.lock().push(signals);
            signals
        })
    }

    pub fn give_back(&'static self) {
        self.os_id.store(0, SeqCst);
        self.times_blocked.store(0, SeqCst);
        self.times_waited.store(0, SeqCst);
        UNUSED.lock().push(self);
    }

    pub fn all() -> Vec<&'static Self> {
        ALL.lock().clone()
    }

    /// `None` for a virtual thread, and for one that is not alive.
    pub fn of(java_thread: Obj<'_>) -> Option<&'static Self> {
        // SAFETY: only `set_for` writes the field.
        unsafe { (java_thread.get_volatile::<i64>(&ADDRESS) as *const Self).as_ref() }
    }

    /// This is also what makes `Thread.isAlive` true or false.
    pub fn set_for(java_thread: Obj<'_>, signals: Option<&'static Self>) {
        java_thread.set_volatile(&ADDRESS, signals.map_or(0, |signals| std::ptr::from_ref(signals) as i64));
    }
}

const ABSENT: u32 = 0;
const GIVEN: u32 = 1;
const AWAITED: u32 = 2;

/// A binary semaphore that one thread waits on.
#[derive(Default)]
pub(crate) struct Permit(AtomicU32);

impl Permit {
    pub fn give(&self) {
        if self.0.swap(GIVEN, SeqCst) == AWAITED {
            futex::wake_all(&self.0);
        }
    }

    pub fn try_take(&self) -> bool {
        self.0.swap(ABSENT, SeqCst) == GIVEN
    }

    fn clear(&self) {
        self.0.store(ABSENT, SeqCst);
    }

    /// Waits for the permit or the deadline.
    pub fn take(&self, deadline: Option<Instant>) {
        if self.0.compare_exchange(ABSENT, AWAITED, SeqCst, SeqCst).is_ok() {
            while self.0.load(SeqCst) == AWAITED && !has_passed(deadline) {
                let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                futex::wait_at_most(&self.0, AWAITED, timeout);
            }
        }
        self.try_take();
    }
}

pub(super) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}
