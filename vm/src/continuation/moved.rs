//! A yielded continuation's Java frames, moved off their stack so that they can go on in any other.
//!
//! Across a call of Java, a frame holds no address of its stack or its context but in the links to its caller. The
//! runtime's frames hold many, and are left behind. That is possible while they are only the interpreter's loop
//! and the ways into and out of it, which own nothing: a stub starts the loop again when it is returned to.
//!
//! ```text
//!  | registers | compiled run | stub | compiled run | stub | ... | end |  interpreter frames  |
//!              '-------- links lead through all of these ---------'
//! ```

use std::ptr;

use smallvec::SmallVec;

use crate::engine::code::{CALLEE_SAVED, interpreter_stand_in, registers_at};
use crate::engine::interp::{Frame, Role, first_free_slot, newest_frame};
use crate::engine::{PhysicalFrame, PhysicalFrames};
use crate::thread::{StackBounds, Thread, prepare_end, prepare_return};

const WORD: usize = size_of::<usize>();
const REGISTERS: usize = CALLEE_SAVED.len();

/// The frames point into the copy, so it can be walked.
pub(super) struct Moved {
    words: Box<[usize]>,
    /// The indices of the interpreter's first slot, and of its newest frame if it has any slots.
    slots: u32,
    newest_frame: u32,
}

/// Adds `slots` to the interpreter frames' addresses of each other, and gives each entry frame's link to `relink`.
///
/// # Safety
/// `newest` must be null, or lead a chain of frames that have been copied that far.
unsafe fn shift_frames(mut newest: *mut Frame, slots: usize, mut relink: impl FnMut(usize) -> usize) {
    // SAFETY: as the caller promises.
    while let Some(frame) = unsafe { newest.as_mut() } {
        frame.locals = frame.locals.wrapping_byte_add(slots);
        if !frame.caller.is_null() {
            frame.caller = frame.caller.wrapping_byte_add(slots);
        }
        if let Role::Entry { exit_fp } = frame.role() {
            frame.extra = relink(exit_fp);
        }
        newest = frame.caller;
    }
}

/// Makes a copy's links, which lead from its first word to its last two, suit its place. They suited `origin`.
fn shift_links(frames: &mut [usize], origin: usize) {
    let (base, mut link) = (frames.as_ptr() as usize, 0);
    while link + 2 < frames.len() {
        let next = (frames[link] - origin) / WORD;
        (frames[link], link) = (base + next * WORD, next);
    }
}

/// Native frames as they are gathered. Their links count bytes from the first.
struct Chain(SmallVec<[usize; 128]>);

impl Chain {
    /// Adds the compiled frames that wait at `link`, which may be zero, up to the oldest one's own link. `None` if one cannot move.
    unsafe fn add_run(&mut self, mut link: usize) -> Option<()> {
        // SAFETY: the caller passes a link of a parked stack, and the run's links lead up through its frames.
        unsafe {
            for frame in PhysicalFrames::new(link, ptr::null_mut(), 0) {
                matches!(frame, PhysicalFrame::Compiled(it) if it.code().body().frames.can_move)
                    .then_some(())?;
                // A stub's frame may come first.
                while link != frame.address() {
                    let older = *(link as *const usize);
                    self.add_frame(std::slice::from_raw_parts((link + WORD) as _, (older - link) / WORD - 1));
                    link = older;
                }
            }
        }
        Some(())
    }

    /// Adds a link to the end of `rest`, which starts with the return address.
    fn add_frame(&mut self, rest: &[usize]) {
        self.0.push((self.0.len() + 1 + rest.len()) * WORD);
        self.0.extend_from_slice(rest);
    }
}

impl Moved {
    /// `None` if the context has more to keep than Java frames, or uses over `most_bytes` of its stack.
    ///
    /// # Safety
    /// `context` must be that of a parked continuation, which no other thread uses.
    pub unsafe fn new(context: &Thread, most_bytes: usize) -> Option<Self> {
        let (owner, used_to) = (&context.owner, first_free_slot(context) as usize);
        let has_only_frames = owner.runtime_calls.get() == 0 && context.lock_stack.newest().is_null();
        if !(owner.has_yielded.get() && has_only_frames && used_to - owner.stack_pointer.get() <= most_bytes)
        {
            return None;
        }
        let (mut chain, mut registers) = (Chain(SmallVec::new()), [0; REGISTERS]);
        let mut entry_links = SmallVec::<[usize; 8]>::new();
        // SAFETY: the newest frame is the yield's. With no call from the runtime, each entry frame but the first
        // was made for compiled code, which left its registers at its link.
        unsafe {
            let mut kept = (*newest_frame(context)).caller;
            // The usual ends of a stack need no stubs.
            if let Role::Entry { exit_fp: link @ 1.. } = (*kept).role() {
                (registers, kept) = (registers_at(link).read(), (*kept).caller);
                chain.add_run(link)?;
            }
            if kept.as_ref().is_some_and(|first| first.role() == Role::Entry { exit_fp: 0 }) {
                kept = ptr::null_mut();
            }
            let (mut next, mut returned_to) = (kept, None);
            while let Some(frame) = next.as_ref() {
                let is_replaced = *returned_to.get_or_insert(frame.role()) == Role::Replaced;
                if let Role::Entry { exit_fp: link } = frame.role() {
                    let expected = if link == 0 { [0; REGISTERS] } else { registers_at(link).read() };
                    chain.add_frame(&interpreter_stand_in(expected, is_replaced));
                    entry_links.push(chain.0.len() * WORD);
                    chain.add_run(link)?;
                    returned_to = None;
                }
                next = frame.caller;
            }

            let base = context.slots_base;
            let count = kept.as_ref().map_or(0, |frame| frame.end().offset_from_unsigned(base));
            let slots = std::slice::from_raw_parts(base.cast(), count);
            let words =
                [&registers[..], &chain.0, &prepare_end(super::finish), slots].concat().into_boxed_slice();
            let (first, frame) = (words.len() - count, (kept as usize).saturating_sub(base as usize) / WORD);
            let mut moved = Self { words, slots: first as u32, newest_frame: (first + frame) as u32 };
            shift_links(&mut moved.words[REGISTERS..first], 0);
            let ((native, copy), mut links) = (moved.parts(), entry_links.into_iter());
            let relink = |_| native + links.next().expect("each entry frame has a link");
            shift_frames(copy, (copy as usize).wrapping_sub(kept as usize), relink);
            Some(moved)
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.words)
    }

    /// The first link, and the newest interpreter frame or null.
    fn parts(&mut self) -> (usize, *mut Frame) {
        let (words, frame) = (self.words.as_mut_ptr(), self.newest_frame as usize);
        let frame = if frame < self.words.len() { words.wrapping_add(frame) } else { ptr::null_mut() };
        (words.wrapping_add(REGISTERS) as usize, frame.cast())
    }

    /// They are good for as long as this stays as it is.
    pub fn frames(&mut self) -> PhysicalFrames {
        let (link, frame) = self.parts();
        // SAFETY: the copy is laid out as a stack is.
        unsafe { PhysicalFrames::new(link, frame, 0) }
    }

    /// A context for walking those frames.
    pub fn context(&mut self) -> Thread {
        let (context, (link, frame)) =
            (Thread::new(StackBounds { native_limit: 0, slots: Default::default() }), self.parts());
        context.exit_fp.set(link);
        context.frame.set(frame.cast());
        context
    }

    /// # Safety
    /// `context` must be new, and lie in a stack that is the caller's.
    pub unsafe fn restore(mut self, context: *mut Thread) {
        let (origin, frame) = self.parts();
        let (registers, rest) = self.words.split_first_chunk().expect("the registers come first");
        let (native, slots) = rest.split_at(self.slots as usize - REGISTERS);
        // SAFETY: as the caller promises. The frames came from a stack of the same size, where they took more.
        unsafe {
            let place =
                std::slice::from_raw_parts_mut(context.cast::<usize>().sub(native.len()), native.len());
            place.copy_from_slice(native);
            shift_links(place, origin);
            (*context).owner.stack_pointer.set(prepare_return(place.as_mut_ptr(), *registers, context));
            if !frame.is_null() {
                let base = (*context).slots_base;
                base.copy_from_nonoverlapping(slots.as_ptr().cast(), slots.len());
                let newest = base.add((self.newest_frame - self.slots) as usize).cast::<Frame>();
                let distance = (newest as usize).wrapping_sub(frame as usize);
                shift_frames(newest, distance, |link| link - origin + place.as_ptr() as usize);
                (*context).frame.set(newest.cast());
            }
        }
    }
}
