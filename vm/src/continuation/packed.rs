//! An idle stack's frames, copied out so that it takes only the bytes it uses and not whole pages.
//!
//! Frames point into their own stack, so the copy cannot be walked. Its roots are listed once, when it
//! is made, which also makes it quicker to scan than a stack in place.

use molt_gc_api::Object;
use smallvec::SmallVec;

use crate::engine::code::CompiledFrame;
use crate::engine::interp::first_free_slot;
use crate::engine::{StackVisitor, visit_stack};
use crate::model::ClassRef;
use crate::thread::Thread;

const WORD: usize = size_of::<usize>();

pub(super) struct Packed {
    /// The frames and the context between them, then the address of each slot that holds a reference.
    words: Box<[usize]>,
    /// Where the first word belongs.
    origin: usize,
    frame_words: u32,
    context_word: u32,
    running: Box<[Running]>,
}

/// What frames keep from being unloaded.
enum Running {
    Class(ClassRef),
    Code(CompiledFrame),
}

#[derive(Default)]
struct Roots {
    slots: SmallVec<[usize; 64]>,
    running: SmallVec<[Running; 16]>,
}

impl StackVisitor for Roots {
    fn slot(&mut self, slot: *mut Object) {
        // SAFETY: the walk reports slots that can be read.
        if !unsafe { *slot }.is_null() {
            self.slots.push(slot as usize);
        }
    }

    fn class(&mut self, class: ClassRef) {
        if class.is_unloadable()
            && !matches!(self.running.last(), Some(&Running::Class(last)) if last == class)
        {
            self.running.push(Running::Class(class));
        }
    }

    fn compiled(&mut self, frame: &CompiledFrame) {
        self.running.push(Running::Code(*frame));
    }
}

impl Packed {
    /// Takes over the context and all that it owns.
    ///
    /// # Safety
    /// `context` must be that of a parked continuation, which no other thread uses.
    pub unsafe fn new(context: &Thread) -> Self {
        let used = context.owner.stack_pointer.get()..first_free_slot(context) as usize;
        let frame_words = used.len() / WORD;
        let mut roots = Roots::default();
        // SAFETY: the continuation is parked, and the range is what it uses of its stack.
        let frames = unsafe {
            visit_stack(context, &mut roots);
            std::slice::from_raw_parts(used.start as *const usize, frame_words)
        };
        let mut words = [frames, &roots.slots].concat().into_boxed_slice();
        let copy = words.as_ptr() as usize;
        // Handles and lock stacks are outside the stack, and stay where they are.
        for slot in words[frame_words..].iter_mut().filter(|slot| used.contains(slot)) {
            *slot = *slot - used.start + copy;
        }
        Self {
            words,
            origin: used.start,
            frame_words: frame_words as u32,
            context_word: ((std::ptr::from_ref(context) as usize - used.start) / WORD) as u32,
            running: roots.running.into_boxed_slice(),
        }
    }

    pub fn visit_roots(&mut self, visitor: &mut dyn StackVisitor) {
        self.words[self.frame_words as usize..].iter().for_each(|&slot| visitor.slot(slot as *mut Object));
        for running in &self.running {
            match running {
                Running::Class(class) => visitor.class(*class),
                Running::Code(frame) => visitor.compiled(frame),
            }
        }
    }

    /// # Safety
    /// The stack that the frames came from must be the caller's.
    pub unsafe fn restore(self) {
        // SAFETY: the caller has the stack, and the words are the ones that were there.
        unsafe {
            self.words.as_ptr().copy_to_nonoverlapping(self.origin as *mut usize, self.frame_words as usize)
        };
    }

    /// For dropping what the context owns, when the frames will never run.
    pub fn into_context(self) -> Thread {
        // SAFETY: `new` copied the context to this place, and nothing else drops it.
        unsafe { self.words.as_ptr().add(self.context_word as usize).cast::<Thread>().read_unaligned() }
    }
}
