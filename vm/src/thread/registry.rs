//! The attached threads: joining, leaving, and stopping one or all of them.

use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use molt_gc_api::fast_path::AllocationShape;
use molt_gc_api::{Collector, Delegate, Nanos};
use parking_lot::lock_api::RawRwLock as _;
use parking_lot::{Mutex, RawRwLock};

use super::cpu::CpuShares;
use super::signals::SignalsPool;
use super::stack::has_smallest_reserve;
use super::{
    Carrier, NATIVE_RESERVE, Reservation, SMALLEST_STACK, Signals, StackBounds, Thread, native_room,
};
use crate::clock;

pub struct Threads {
    /// Held exclusively while the world is stopped, and shared by handshakes and by threads that join
    /// or leave. Only safe or unattached threads wait for it.
    world: RawRwLock,
    carriers: Mutex<Vec<Arc<Carrier>>>,
    /// Two threads that had stopped each other could neither go on to inspect the other.
    inspecting: Mutex<()>,
    collector: &'static dyn Collector,
    /// It is told how long threads take to repair themselves.
    delegate: Arc<dyn Delegate>,
    allocation: AllocationShape,
    /// What the threads that have left allocated.
    departed_bytes: AtomicU64,
    /// For threads that C code made.
    stack_size: usize,
    /// Counts the times that compiled code's entry barriers were armed. Each running context has a copy.
    code_epoch: AtomicU32,
    pub(crate) signals: SignalsPool,
    pub(crate) cpu: CpuShares,
}

impl Threads {
    pub(crate) fn new(
        collector: &'static dyn Collector,
        delegate: Arc<dyn Delegate>,
        allocation: AllocationShape,
        stack_size: usize,
    ) -> Self {
        let (carriers, inspecting, departed_bytes, code_epoch, signals, cpu) = Default::default();
        let world = RawRwLock::INIT;
        Self {
            world,
            carriers,
            inspecting,
            collector,
            delegate,
            allocation,
            departed_bytes,
            stack_size,
            code_epoch,
            signals,
            cpu,
        }
    }

    /// What all threads have allocated, ended ones too. The caller is unattached or safe.
    pub fn allocated_bytes(&self) -> u64 {
        let (departed, carriers) = {
            let carriers = self.carriers.lock();
            (self.departed_bytes.load(Relaxed), carriers.clone())
        };
        let bytes_of = |carrier: &Arc<Carrier>| {
            self.handshake(carrier, Thread::allocated_bytes).unwrap_or_else(|| carrier.allocation.counted())
        };
        departed + carriers.iter().map(bytes_of).sum::<u64>()
    }

    /// Starts a new epoch. The world is stopped.
    pub(crate) fn arm_entry_barriers(&self) {
        let epoch = self.code_epoch.fetch_add(1, SeqCst).wrapping_add(1);
        for carrier in self.carriers() {
            // SAFETY: the carrier is stopped, so its context stays mounted.
            unsafe { carrier.mounted().as_ref() }.code_epoch.store(epoch, Relaxed);
        }
    }

    /// The carriers attached now. They stay attached while the world is stopped.
    pub fn carriers(&self) -> Vec<Arc<Carrier>> {
        self.carriers.lock().clone()
    }

    fn between_safepoints<R>(&self, work: impl FnOnce() -> R) -> R {
        self.world.lock_shared();
        let result = work();
        // SAFETY: locked just above.
        unsafe { self.world.unlock_shared() };
        result
    }

    /// Starts an OS thread with a Java stack of about `stack_size` bytes, and attaches it for the
    /// length of `body`.
    pub fn spawn(
        &'static self,
        name: String,
        stack_size: usize,
        body: impl FnOnce(&mut Thread) + Send + 'static,
    ) -> io::Result<std::thread::JoinHandle<()>> {
        let signals = self.signals.lease();
        self.spawn_with(signals, name, stack_size, body).inspect_err(|_| self.signals.give_back(signals))
    }

    /// As [`Threads::spawn`], for a thread that must be wakeable before it runs. It gives the signals
    /// back when it ends.
    pub(crate) fn spawn_with(
        &'static self,
        signals: &'static Signals,
        name: String,
        stack_size: usize,
        body: impl FnOnce(&mut Thread) + Send + 'static,
    ) -> io::Result<std::thread::JoinHandle<()>> {
        let stack_size = stack_size.max(SMALLEST_STACK);
        let native_size = native_room(stack_size) + NATIVE_RESERVE;
        let slots = Reservation::leaving(stack_size, native_size)?;
        std::thread::Builder::new().name(name).stack_size(native_size).spawn(move || {
            let mut attachment = self.attach_with(signals, slots);
            attachment.thread().unblocked(body);
        })
    }

    /// Attaches the calling OS thread, in the safe state.
    pub fn attach(&'static self) -> io::Result<Attachment> {
        if !has_smallest_reserve() {
            return Err(io::Error::other("the thread's stack is too small"));
        }
        let slots = Reservation::new(self.stack_size.max(SMALLEST_STACK))?;
        Ok(self.attach_with(self.signals.lease(), slots))
    }

    fn attach_with(&'static self, signals: &'static Signals, slots: Reservation) -> Attachment {
        // SAFETY: `gettid` has no precondition.
        signals.os_id.store(unsafe { libc::gettid() }, Relaxed);
        let carrier = Arc::new(Carrier::new(signals, self.collector, &*self.delegate, self.allocation));
        let thread = Box::leak(Box::new(Thread::new(StackBounds::of_os_thread(&slots))));
        carrier.mount(thread);
        Carrier::set_current(Some(&carrier));
        self.between_safepoints(|| {
            thread.code_epoch = self.code_epoch.load(SeqCst).into();
            self.cpu.note_vm_thread();
            thread.lend_mutator(|mutator| self.collector.attach(mutator));
            self.carriers.lock().push(carrier.clone());
        });
        Attachment { threads: self, carrier, thread: thread.into(), _slots: slots }
    }

    /// Stops every attached thread. The caller is unattached or safe, and stays so until it has called
    /// [`Threads::resume_all`].
    pub(crate) fn stop_all(&self) {
        self.request_all_to_stop().iter().for_each(|carrier| carrier.wait_until_stopped());
    }

    /// As [`Threads::stop_all`], unless the rest have been waiting for one thread after `patience`. Then
    /// it resumes them, waits for that one alone, and fails with the time at which they went on.
    pub(crate) fn try_stop_all(&self, patience: Duration) -> Result<(), Nanos> {
        let (carriers, start) = (self.request_all_to_stop(), Instant::now());
        for (index, carrier) in carriers.iter().enumerate() {
            while !carrier.wait_for_stop(Some(patience)) {
                // Several late threads may only be waiting for a processor, which the rest would take.
                if start.elapsed() >= patience && carriers[index + 1..].iter().all(|other| other.is_safe()) {
                    let gave_up = clock::now();
                    carriers
                        .iter()
                        .filter(|&other| !Arc::ptr_eq(other, carrier))
                        .for_each(|other| other.resume());
                    carrier.wait_until_stopped();
                    carrier.resume();
                    // SAFETY: the lock was taken with the requests.
                    unsafe { self.world.unlock_exclusive() };
                    return Err(gave_up);
                }
            }
        }
        Ok(())
    }

    fn request_all_to_stop(&self) -> Vec<Arc<Carrier>> {
        self.world.lock_exclusive();
        let carriers = self.carriers();
        carriers.iter().for_each(|carrier| carrier.request_stop());
        carriers
    }

    /// # Safety
    /// Must pair with one [`Threads::stop_all`], or a [`Threads::try_stop_all`] that succeeded.
    pub(crate) unsafe fn resume_all(&self) {
        self.carriers.lock().iter().for_each(|carrier| carrier.resume());
        // SAFETY: `stop_all` took the lock.
        unsafe { self.world.unlock_exclusive() };
    }

    /// Stops one thread and runs `work` on its innermost context, while no safepoint can begin. The
    /// caller is unattached or safe. `None` if the thread has detached.
    pub fn handshake<R>(&self, carrier: &Carrier, work: impl FnOnce(&Thread) -> R) -> Option<R> {
        self.between_safepoints(|| {
            carrier.handshake(|| {
                let attached = self.carriers.lock().iter().any(|other| std::ptr::eq(&**other, carrier));
                // SAFETY: a thread frees its context only after leaving the list in a handshake of its own.
                attached.then(|| work(unsafe { carrier.mounted().as_ref() }))
            })
        })
    }

    /// As [`Threads::handshake`], for a running thread whose `work` uses the heap but reaches no
    /// safepoint. `work` gets the caller's context, then the other's, which may be the same.
    pub fn inspect<R>(
        &self,
        t: &mut Thread,
        carrier: &Carrier,
        work: impl FnOnce(&Thread, &Thread) -> R,
    ) -> Option<R> {
        if std::ptr::eq(t.carrier(), carrier) {
            return Some(work(t, t));
        }
        t.carrier().enter_safe();
        let alone = self.inspecting.lock();
        let result = self.handshake(carrier, |other| {
            carrier.repair_if_due(other);
            t.unblocked(|t| work(t, other))
        });
        drop(alone);
        t.carrier().leave_safe(t);
        result
    }
}

/// An OS thread's membership of the VM. It must be dropped on that thread, in the safe state.
pub struct Attachment {
    threads: &'static Threads,
    carrier: Arc<Carrier>,
    thread: NonNull<Thread>,
    _slots: Reservation,
}

impl Attachment {
    pub fn thread(&mut self) -> &mut Thread {
        // SAFETY: the attachment owns the context.
        unsafe { self.thread.as_mut() }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.threads.handshake(&self.carrier, |thread| {
            self.carrier.repair_if_due(thread);
            self.carrier.allocation.hand_over(thread.mutator());
            self.threads.collector.detach(thread.mutator());
            self.threads.cpu.note_vm_thread_ending();
            let mut carriers = self.threads.carriers.lock();
            self.threads.departed_bytes.fetch_add(self.carrier.allocation.counted(), Relaxed);
            carriers.retain(|other| !Arc::ptr_eq(other, &self.carrier));
        });
        Carrier::set_current(None);
        self.threads.signals.give_back(self.carrier.signals);
        // SAFETY: leaked in `attach_with`; a safe carrier's context is not touched once it left the list.
        drop(unsafe { Box::from_raw(self.thread.as_ptr()) });
    }
}
