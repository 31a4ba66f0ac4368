//! The record of how to rebuild interpreter frames at each of a compilation's exits.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use molt_vm::{ClassRef, MethodRef};

use crate::mir::{MemoryKind, Reason, Resume};

#[derive(Default)]
pub struct Exits {
    pub exits: Vec<Exit>,
    pub states: Vec<ExitState>,
    pub frames: Vec<ExitFrame>,
    pub objects: Vec<ExitObject>,
    pub sources: Vec<Source>,
    /// How many more failed guesses the code outlives.
    pub patience: AtomicU32,
}

pub struct Exit {
    pub reason: Reason,
    /// Where the speculation was made.
    pub method: MethodRef,
    pub bci: u16,
    pub state: u32,
}

/// Its frames, objects and sources are those between two marks.
pub struct ExitState {
    pub resume: Resume,
    pub start: Mark,
    pub end: Mark,
}

#[derive(Clone, Copy)]
pub struct Mark {
    frames: u32,
    objects: u32,
    sources: u32,
}

/// Its sources are the locals, the stack, the method's lock and then the monitors.
pub struct ExitFrame {
    pub method: MethodRef,
    pub bci: u16,
    pub locals: u16,
    pub stack: u16,
    pub monitors: u16,
}

/// An object whose allocation was optimised away.
pub struct ExitObject {
    pub class: ClassRef,
    pub length: Option<u32>,
    pub fields: Box<[(u32, MemoryKind, Source)]>,
}

/// Where a value is to be found.
#[derive(Clone, Copy)]
pub enum Source {
    /// A constant, which may be null.
    Small(i16),
    /// The low half of a word of the frame's area.
    Narrow(u16),
    Wide(u16),
    Reference(u16),
    /// One of the code's constant objects.
    Cell(u16),
    /// One of the state's objects.
    Virtual(u16),
}

impl Exits {
    /// Uses up some patience. False if there is none left.
    pub fn tolerate_one(&self) -> bool {
        self.patience.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    pub fn mark(&self) -> Mark {
        let [frames, objects, sources] =
            [self.frames.len(), self.objects.len(), self.sources.len()].map(|n| n as u32);
        Mark { frames, objects, sources }
    }

    /// A state's frames, innermost first, with its objects and the frames' sources.
    pub fn parts(&self, state: &ExitState) -> (&[ExitFrame], &[ExitObject], &[Source]) {
        let (start, end) = (state.start, state.end);
        (
            &self.frames[start.frames as usize..end.frames as usize],
            &self.objects[start.objects as usize..end.objects as usize],
            &self.sources[start.sources as usize..end.sources as usize],
        )
    }

    pub fn shrink_to_fit(&mut self) {
        self.exits.shrink_to_fit();
        self.states.shrink_to_fit();
        self.frames.shrink_to_fit();
        self.objects.shrink_to_fit();
        self.sources.shrink_to_fit();
    }
}
