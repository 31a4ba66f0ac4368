//! Execution contexts and the OS threads that carry them.
//!
//! A [`Thread`] belongs to one stack: a platform thread's or a continuation's. Code holds it across
//! a yield, after which another [`Carrier`] may be running it. Whatever can reach a safepoint takes
//! `&mut Thread`, and raw references borrow `&Thread`, so none of them survives a collection.

mod allocation;
mod carrier;
mod contention;
mod cpu;
pub(crate) mod futex;
mod lock_stack;
mod owner;
mod registry;
mod signals;
mod stack;
mod switch;

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomPinned;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use molt_gc_api::{Mutator, Object};

pub use carrier::Carrier;
pub(crate) use contention::{Delay, Delays};
pub use lock_stack::LockStack;
pub use owner::{Pinned, StackOwner};
pub use registry::{Attachment, Threads};
pub(crate) use signals::{Signals, has_passed};
pub(crate) use stack::Reservation;
pub use stack::{NATIVE_RESERVE, SMALLEST_STACK, StackBounds, native_room, stack_pointer};
pub(crate) use switch::{prepare_end, prepare_return, prepare_stack};

/// Above every stack pointer.
pub const STOP: usize = usize::MAX;

/// How many words [`Thread::service_arguments`] has, and how many registers carry arguments.
pub const ARGUMENT_REGISTERS: usize = 6;
/// Slots beyond a thread's limit, so that a compiled frame can still be deoptimised there.
pub(crate) const RESERVED_SLOTS: usize = 512;

/// A root in a thread's own record, which holds a plain address.
#[derive(Default)]
#[repr(transparent)]
pub struct PlainSlot(pub(crate) Cell<Object>);

impl PlainSlot {
    pub fn as_ptr(&self) -> *mut Object {
        self.0.as_ptr()
    }
}

/// The frame that a context cannot leave while a collector has older ones to visit. The engines keep it.
#[derive(Default)]
pub(crate) struct Watermark {
    /// The frame's address, or zero.
    pub guard: Cell<usize>,
    /// Where a compiled guard really returns to, or zero.
    pub return_address: Cell<usize>,
    pub scan: Cell<Option<Arc<dyn Any + Send + Sync>>>,
}

/// Compiled code holds this in a register and reads the public fields by offset.
#[repr(C)]
pub struct Thread {
    /// The collector's. They move with the carrier when a continuation mounts.
    pub mutator: Mutator,
    /// A copy of `stack_limit`, or [`STOP`] when the thread should stop at its next poll. A compiled
    /// method's prologue thus tests for both with one comparison.
    pub poll: AtomicUsize,
    /// Compiled code whose epoch differs takes its entry barrier.
    pub code_epoch: AtomicU32,
    /// Java code throws `StackOverflowError` with the stack pointer below this.
    pub stack_limit: usize,
    /// The frame pointer with which compiled code last entered Rust; zero while interpreting.
    pub exit_fp: Cell<usize>,
    /// What compiled code passes to a service, or to a call that preserves its registers.
    pub service_arguments: [u64; ARGUMENT_REGISTERS],
    /// What the runtime's last service to compiled code returned.
    pub service_result: u64,
    /// Set when an access by compiled code was skipped, as its mapped file was cut short.
    pub met_bad_mapping: Cell<bool>,
    /// The exception being thrown.
    pub pending: PlainSlot,
    /// `Thread.currentThread()`, which may be virtual.
    pub current_thread: PlainSlot,
    pub scoped_value_cache: PlainSlot,
    pub lock_stack: LockStack,

    /// The interpreter's newest frame.
    pub(crate) frame: Cell<*mut ()>,
    pub(crate) watermark: Watermark,
    pub(crate) slots_base: *mut u64,
    pub(crate) slots_limit: *mut u64,
    pub(crate) handles: UnsafeCell<Vec<Object>>,
    pub(crate) carrier: Cell<*const Carrier>,
    pub(crate) owner: StackOwner,
    /// The index of a handle to the monitor that the thread is queued on, or zero. For thread dumps.
    pub(crate) awaited_monitor: Cell<u32>,
    /// Set while an `OutOfMemoryError` is being made, so that a second one is the spare.
    pub(crate) out_of_memory: Cell<bool>,
    /// Other threads write to a stopped thread, so `&mut Thread` must not claim to be unique.
    _shared: PhantomPinned,
}

impl Thread {
    /// Where compiled code finds the [`Carrier`].
    pub const CARRIER: usize = std::mem::offset_of!(Thread, carrier);

    pub(crate) fn new(bounds: StackBounds) -> Self {
        Self {
            mutator: Mutator::default(),
            poll: AtomicUsize::new(bounds.native_limit),
            code_epoch: AtomicU32::new(0),
            stack_limit: bounds.native_limit,
            exit_fp: Cell::new(0),
            service_arguments: [0; _],
            service_result: 0,
            met_bad_mapping: Cell::new(false),
            pending: PlainSlot::default(),
            current_thread: PlainSlot::default(),
            scoped_value_cache: PlainSlot::default(),
            lock_stack: LockStack::default(),
            frame: Cell::new(ptr::null_mut()),
            watermark: Watermark::default(),
            slots_base: bounds.slots.start,
            slots_limit: bounds.slots.end.wrapping_sub(RESERVED_SLOTS),
            handles: UnsafeCell::default(),
            carrier: Cell::new(ptr::null()),
            owner: StackOwner::default(),
            awaited_monitor: Cell::new(0),
            out_of_memory: Cell::new(false),
            _shared: PhantomPinned,
        }
    }

    /// The context that the calling OS thread is running, if it is attached. For callbacks from C,
    /// which cannot be passed one.
    pub fn current() -> Option<NonNull<Thread>> {
        Carrier::current().map(|carrier| carrier.mounted())
    }

    /// The OS thread that runs this context now. It may be another after any call into Java.
    #[inline]
    pub fn carrier(&self) -> &Carrier {
        // SAFETY: a context that runs is mounted, and its carrier lives until it detaches.
        unsafe { &*self.carrier.get() }
    }

    /// The collector's view of this thread.
    #[inline(always)]
    pub fn mutator(&self) -> &Mutator {
        &self.mutator
    }

    /// Makes a call in which the collector may replace the allocation buffers of this thread, which is the
    /// caller or is stopped.
    pub(crate) fn lend_mutator<R>(&self, call: impl FnOnce(&Mutator) -> R) -> R {
        self.carrier().allocation.lend(self.mutator(), || call(self.mutator()))
    }

    /// How many bytes have been allocated on this context's carrier, which is the caller or is stopped.
    pub(crate) fn allocated_bytes(&self) -> u64 {
        self.carrier().allocation.read(self.mutator())
    }

    #[inline(always)]
    pub fn should_stop(&self) -> bool {
        self.poll.load(Ordering::Relaxed) == STOP
    }

    /// Stops here if a safepoint or a handshake waits for this thread.
    #[inline]
    pub fn safepoint(&mut self) {
        if self.should_stop() {
            self.stop();
        }
    }

    #[cold]
    fn stop(&mut self) {
        self.poll.swap(self.stack_limit, Ordering::SeqCst);
        self.blocking(|| ());
    }

    /// Runs code that does not touch the heap, while collections go on without this thread.
    #[inline]
    pub fn blocking<R>(&mut self, work: impl FnOnce() -> R) -> R {
        /// Leaves the safe state even if `work` panics, which the compiler survives.
        struct Safe<'t>(&'t Thread);

        impl Drop for Safe<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.carrier().leave_safe(self.0);
            }
        }

        self.carrier().enter_safe();
        let _safe = Safe(self);
        work()
    }

    /// The reverse of [`Thread::blocking`], for C code that calls back.
    #[inline]
    pub fn unblocked<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        self.carrier().leave_safe(self);
        let result = work(self);
        self.carrier().enter_safe();
        result
    }

    #[inline(always)]
    pub(crate) fn with_handles<R>(&self, work: impl FnOnce(&mut Vec<Object>) -> R) -> R {
        // SAFETY: only the running thread comes here, and `work` is never code that comes here again.
        work(unsafe { &mut *self.handles.get() })
    }

    /// How many handles there are: a mark for [`Thread::release_handles`].
    #[inline]
    pub fn handle_mark(&self) -> usize {
        self.with_handles(|handles| handles.len())
    }

    #[inline]
    pub fn release_handles(&self, mark: usize) {
        self.with_handles(|handles| handles.truncate(mark));
    }

    /// Releases the handles that `work` makes.
    #[inline(always)]
    pub fn scope<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        let mark = self.handle_mark();
        let result = work(self);
        self.release_handles(mark);
        result
    }

    /// Visits the roots that are outside frames.
    ///
    /// # Safety
    /// The thread must be the caller's, stopped, or parked.
    pub unsafe fn visit_handles(&self, visit: &mut dyn FnMut(*mut Object)) {
        for slot in [&self.pending, &self.current_thread, &self.scoped_value_cache] {
            visit(slot.as_ptr());
        }
        self.lock_stack.visit(visit);
        // SAFETY: the thread is not running, so nothing else uses its handles.
        unsafe { &mut *self.handles.get() }.iter_mut().for_each(|slot| visit(slot));
    }
}
