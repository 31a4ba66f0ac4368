//! One continuation's stack: where its frames are, and who may touch them.
//!
//! ```text
//!  free ---> Mounted <---> Parked <---> Claimed        (a scan, a walk or packing)
//!    ^          |                          |
//!    +--- finished ----------- abandoned --+
//! ```

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::*;

use super::memory::Memory;
use super::moved::Moved;
use super::packed::Packed;
use crate::engine::{StackVisitor, visit_stack};
use crate::model::Global;
use crate::thread::Thread;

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
    /// A weak handle to the `StackChunk`.
    pub owner: Global,
    contents: UnsafeCell<Contents>,
}

#[derive(Default)]
pub(super) struct Contents {
    pub frames: Frames,
    /// Whether it is among the candidates for being put away.
    pub is_listed: bool,
    /// Whether it was resumed since it was last considered for that.
    pub recently_run: bool,
    /// How often it has been brought back.
    pub returns: u8,
    /// Whether the collector has called all its objects tenured, since it last ran.
    pub is_tenured: bool,
}

/// Those of a mounted stack are in place.
#[derive(Default)]
pub(super) enum Frames {
    #[default]
    Gone,
    InPlace(Memory),
    /// They must return to this memory, which has no pages meanwhile.
    Packed(Memory, Box<Packed>),
    Moved(Moved),
}

// SAFETY: the contents are reached only through `Mounted` or `Claim`, which exclude each other.
unsafe impl Sync for Stack {}

impl Stack {
    pub fn new(owner: Global) -> Self {
        Self { state: AtomicU32::new(FREE), owner, contents: UnsafeCell::default() }
    }

    /// Hands a free stack, which the caller has taken from the pool, to a new continuation.
    pub fn occupy(&'static self) -> Mounted {
        let mut held = Held { stack: self };
        *held.contents() = Contents::default();
        let generation = (self.generation() as u16).wrapping_add(1);
        self.state.store(u32::from(generation) << STATE_BITS | MOUNTED, Release);
        Mounted(held)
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
                Ok(_) => return Some(Held { stack }),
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
}

impl Held {
    #[inline]
    pub fn contents(&mut self) -> &mut Contents {
        // SAFETY: only one thread holds a stack.
        unsafe { &mut *self.stack.contents.get() }
    }

    /// # Panics
    /// If the frames are not in place.
    #[inline]
    pub fn context(&self) -> &Thread {
        // SAFETY: only one thread holds a stack, and memory that is in use has a context.
        unsafe {
            let Frames::InPlace(memory) = &(*self.stack.contents.get()).frames else {
                panic!("the frames are away")
            };
            &*memory.context()
        }
    }

    pub fn ticket(&self) -> Ticket {
        self.stack.ticket()
    }

    pub fn visit_roots(&mut self, visitor: &mut dyn StackVisitor) {
        // SAFETY: a held stack is not running.
        unsafe {
            match &mut self.contents().frames {
                Frames::Packed(_, packed) => packed.visit_roots(visitor),
                Frames::Moved(moved) => moved.frames().for_each(|frame| frame.visit_roots(visitor)),
                Frames::Gone | Frames::InPlace(_) => visit_stack(self.context(), visitor),
            }
        }
    }

    pub fn vacate(self) -> &'static Stack {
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

    pub fn into_held(self) -> Held {
        self.0
    }
}

/// A parked stack that cannot mount until this is dropped.
pub(super) struct Claim(Held);

impl Claim {
    pub fn into_held(self) -> Held {
        Held { stack: std::mem::ManuallyDrop::new(self).stack }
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
