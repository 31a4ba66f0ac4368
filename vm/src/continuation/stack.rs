//! One continuation stack, and who may touch it.
//!
//! ```text
//!  low                                                                        high
//!  | reserve |  <- native frames | Thread | interpreter frames ->                |
//!                      '---- one page while it is shallow ----'
//!
//!  free ---> Mounted <---> Parked <---> Claimed        (a scan, a walk or packing)
//!    ^          |                          |
//!    +--- finished ----------- abandoned --+
//! ```

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::*;

use super::packed::Packed;
use crate::engine::{StackVisitor, visit_stack};
use crate::heap::heap;
use crate::model::Global;
use crate::runtime::vm;
use crate::thread::{NATIVE_RESERVE, SMALLEST_STACK, StackBounds, StackOwner, Thread, native_room};

const PAGE: usize = 4096;
/// How much of the first page is for native frames.
const NATIVE_SHARE: usize = 2816;
/// A larger `-Xss` does not apply, so that millions of stacks fit in the address space.
const LARGEST_STACK: usize = 16 << 20;

/// Where `ulimit` makes address space scarce, more stacks are worth more than deeper ones.
static STACK_SIZE: LazyLock<usize> = LazyLock::new(|| {
    let size = vm().options.stack_size.clamp(SMALLEST_STACK, LARGEST_STACK);
    (if molt_host::room().is_some() { size / 2 } else { size }).next_multiple_of(PAGE)
});

/// The distance between stacks: an odd number of pages, which spreads them over the TLB's sets.
pub(super) fn stride() -> usize {
    (NATIVE_RESERVE + native_room(*STACK_SIZE) + *STACK_SIZE).next_multiple_of(2 * PAGE) + PAGE
}

const FREE: u32 = 0;
const MOUNTED: u32 = 1;
const PARKED: u32 = 2;
const CLAIMED: u32 = 3;
const STATE_BITS: u32 = 2;
const ADDRESS_BITS: u32 = 48;

/// A stack's record, which outlives each continuation that uses it.
pub(super) struct Stack {
    /// The state, under a 16-bit count of the continuations that have had the stack.
    state: AtomicU32,
    start: usize,
    contents: UnsafeCell<Contents>,
}

#[derive(Default)]
pub(super) struct Contents {
    /// A weak handle to the `StackChunk`.
    pub owner: Option<Global>,
    /// Where the frames are while the stack's own pages are given up.
    pub packed: Option<Packed>,
    /// Whether it was resumed since it was last considered for packing.
    pub recently_run: bool,
}

// SAFETY: the contents are reached only through `Mounted` or `Claim`, which exclude each other.
unsafe impl Sync for Stack {}

impl Stack {
    pub fn new(start: usize) -> Self {
        Self { state: AtomicU32::new(FREE), start, contents: UnsafeCell::default() }
    }

    pub fn memory(&self) -> Range<usize> {
        self.start..self.start + stride()
    }

    #[inline]
    fn context(&self) -> *mut Thread {
        (self.start + NATIVE_RESERVE + native_room(*STACK_SIZE) + NATIVE_SHARE) as *mut Thread
    }

    /// Hands a free stack, which the caller has taken from the pool, to a new continuation.
    pub fn occupy(&'static self, owner: Global, kind: StackOwner) -> Mounted {
        let context = self.context();
        let slots = context.wrapping_add(1).cast::<u64>();
        let slots_end = self.memory().end as *mut u64;
        let mut thread =
            Thread::new(StackBounds { native_limit: self.start + NATIVE_RESERVE, slots: slots..slots_end });
        thread.owner = kind;
        // SAFETY: nothing else uses a free stack.
        unsafe {
            context.write(thread);
            *self.contents.get() = Contents { owner: Some(owner), ..Contents::default() };
        }
        let generation = (self.generation() as u16).wrapping_add(1);
        self.state.store(u32::from(generation) << STATE_BITS | MOUNTED, Release);
        Mounted(Held { stack: self, context })
    }

    fn generation(&self) -> u32 {
        self.state.load(Relaxed) >> STATE_BITS
    }

    pub fn is_in_use(&self) -> bool {
        self.state.load(Relaxed) % (1 << STATE_BITS) != FREE
    }

    /// Names the stack's present use.
    pub fn ticket(&'static self) -> Ticket {
        Ticket(std::ptr::from_ref(self) as u64 | u64::from(self.generation()) << ADDRESS_BITS)
    }

    fn set_state(&self, state: u32) {
        self.state.store(self.generation() << STATE_BITS | state, Release);
    }
}

/// One use of a stack: its record's address and generation, or zero. An owner whose stack has gone to
/// another continuation, as a dead one's may while a heap scan can still meet it, claims nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Ticket(pub u64);

impl Ticket {
    fn stack(self) -> Option<&'static Stack> {
        // SAFETY: tickets are made from records, which are never freed.
        unsafe { ((self.0 % (1 << ADDRESS_BITS)) as *const Stack).as_ref() }
    }

    /// Whether its continuation still has the stack.
    pub fn is_current(self) -> bool {
        self.stack().is_some_and(|stack| stack.is_in_use() && stack.ticket().0 == self.0)
    }

    /// Takes a parked stack, after any claim on it has ended.
    #[inline]
    fn take(self, state: u32) -> Option<Held> {
        let stack = self.stack()?;
        let generation = ((self.0 >> ADDRESS_BITS) as u32) << STATE_BITS;
        loop {
            match stack.state.compare_exchange(generation | PARKED, generation | state, Acquire, Acquire) {
                Ok(_) => return Some(Held { stack, context: stack.context() }),
                // A claim is short and reaches no safepoint.
                Err(found) if found == generation | CLAIMED => std::thread::yield_now(),
                Err(_) => return None,
            }
        }
    }

    #[inline]
    pub fn mount(self) -> Mounted {
        Mounted(self.take(MOUNTED).expect("the class library runs only a continuation that is parked"))
    }

    /// `None` unless the stack is parked.
    pub fn claim(self) -> Option<Claim> {
        self.take(CLAIMED).map(Claim)
    }
}

/// Sole use of a stack.
pub(super) struct Held {
    pub stack: &'static Stack,
    context: *mut Thread,
}

impl Held {
    #[inline]
    pub fn contents(&mut self) -> &mut Contents {
        // SAFETY: only one thread holds a stack.
        unsafe { &mut *self.stack.contents.get() }
    }

    /// The stack must not be packed.
    #[inline]
    pub fn context(&self) -> &Thread {
        // SAFETY: `occupy` wrote the context.
        unsafe { &*self.context }
    }

    pub fn ticket(&self) -> Ticket {
        self.stack.ticket()
    }

    pub fn visit_roots(&mut self, visitor: &mut dyn StackVisitor) {
        match &mut self.contents().packed {
            Some(packed) => packed.visit_roots(visitor),
            // SAFETY: a held stack is not running.
            None => unsafe { visit_stack(self.context(), visitor) },
        }
    }

    /// Copies the frames out, after which the stack's pages may be discarded.
    pub fn pack(&mut self) {
        // SAFETY: a held stack is not running, and its context lies between its two sorts of frames.
        self.contents().packed = Some(unsafe { Packed::new(self.context()) });
    }

    /// Puts the frames back. False if they were in place.
    #[inline]
    pub fn unpack(&mut self) -> bool {
        // SAFETY: the frames return to this stack, which no one else uses.
        self.contents().packed.take().map(|packed| unsafe { packed.restore() }).is_some()
    }

    /// Frees all that the continuation held outside the stack.
    fn vacate(&mut self) -> &'static Stack {
        let Contents { owner, packed, .. } = std::mem::take(self.contents());
        match packed {
            Some(packed) => drop(packed.into_context()),
            // SAFETY: the context is valid, and is not used again.
            None => unsafe { self.context.drop_in_place() },
        }
        owner.into_iter().for_each(|owner| heap().globals.weak.release(owner));
        self.stack.set_state(FREE);
        self.stack
    }
}

/// A stack that the holder runs.
pub(super) struct Mounted(Held);

impl Mounted {
    #[inline]
    pub fn park(self) {
        self.stack.set_state(PARKED);
    }

    pub fn vacate(mut self) -> &'static Stack {
        self.0.vacate()
    }
}

/// A parked stack that cannot mount until this is dropped.
pub(super) struct Claim(Held);

impl Claim {
    pub fn vacate(self) -> &'static Stack {
        std::mem::ManuallyDrop::new(self).0.vacate()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.stack.set_state(PARKED);
    }
}

macro_rules! holds_a_stack {
    ($($type:ty),*) => {$(
        impl std::ops::Deref for $type {
            type Target = Held;

            fn deref(&self) -> &Held {
                &self.0
            }
        }

        impl std::ops::DerefMut for $type {
            fn deref_mut(&mut self) -> &mut Held {
                &mut self.0
            }
        }
    )*};
}

holds_a_stack!(Mounted, Claim);
