//! Compiled code as the VM sees it: its memory, its frames and its lifetime.
//!
//! ```text
//! Compiling ---> Installed ---> Retired ---> freed, once a whole trace has met no frame of it
//!     |              |             |
//!     +--------------+-------------+-------> Condemned ---> freed by the same trace
//! ```
//!
//! Code is *retired* when it traps or an assumption breaks: it is never entered again, but its frames run
//! on. It is *condemned* when one of its constants has died, and then it has no frames. The mirror of each
//! class that it mentions is among those constants, so it never outlives their metadata.

mod cache;
mod frame;
mod history;
pub mod mapped;
mod table;
mod x64;

use std::any::Any;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};

use molt_gc_api::{Capabilities, Object, PlainSlot};
use parking_lot::Mutex;

use crate::heap::{Local, heap};
use crate::model::MethodRef;
use crate::runtime::link::Assumption;
use crate::thread::Thread;

pub use cache::{Block, cache_usage};
pub(super) use frame::divert;
pub use frame::{Activation, CallSite, CompiledFrame, FrameTables, ServiceCall, ServiceFn};
pub(crate) use history::forward;
pub use history::{Loss, compilations};
pub(crate) use table::{CodeTable, outdate};
pub use table::{
    add_compile_time, assumptions_broken, begin_cycle, capacity, compile_time, sweep, visit, visit_young,
};
pub(super) use x64::return_barrier;
pub use x64::{
    CALLEE_SAVED, STANDARD_MODE, STATUS_FLAGS, c_call, enter, interpreter_entry, not_implemented,
    preserving_call, program_counter, service_veneer,
};
pub(crate) use x64::{interpreter_stand_in, registers_at};

/// The JIT. The interpreter reports heat; the compiler decides what to do about it.
pub trait Compiler: Send + Sync {
    /// Called at a method's first interpreted call, and at every `interp::CALLS_PER_REPORT` after.
    fn method_called(&self, t: &mut Thread, method: MethodRef);
    /// Called each time a backward branch to `bci`, with an empty operand stack, has been taken
    /// `interp::ITERATIONS_PER_REPORT` more times. Returns the entry of code to continue in. That code
    /// takes the method and a pointer to the frame's locals, which it reads before any safepoint. It
    /// leaves a synchronized method's own monitor to the interpreter.
    fn loop_iterated(&self, t: &mut Thread, method: MethodRef, bci: u16) -> Option<usize>;
}

/// One compilation of a method.
pub struct Code {
    /// One once an assumption has broken. The code reads it wherever it relies on one.
    pub invalid: AtomicU32,
    /// The epoch in which the constants were last repaired. The entry barrier compares it with the thread's.
    pub epoch: AtomicU32,
    method: MethodRef,
    /// The loop header at which the code is entered, if it is for on-stack replacement.
    osr_bci: Option<u16>,
    /// Compiled in haste, to be superseded if it proves hot.
    pub is_draft: bool,
    cells: Box<[AtomicUsize]>,
    constants: Box<[PlainSlot]>,
    /// See [`Assumption::subject`].
    subjects: Box<[usize]>,
    body: OnceLock<Body>,
    state: Mutex<State>,
    /// The last cycle in which the code may have had a frame.
    active_in: AtomicU32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Compiling,
    Installed,
    Retired,
    Condemned,
}

/// What a finished compilation adds.
pub struct Body {
    pub block: Block,
    pub entry: usize,
    pub frames: FrameTables,
    /// The compiler's own record of the code.
    pub notes: Box<dyn Any + Send + Sync>,
}

impl Code {
    /// Lists a compilation in flight, which from then on holds its constants only weakly.
    pub fn begin(
        t: &Thread,
        method: MethodRef,
        osr_bci: Option<u16>,
        is_draft: bool,
        constants: &[Local],
        assumptions: &[Assumption],
    ) -> Arc<Code> {
        let cells: Box<[_]> = constants.iter().map(|it| AtomicUsize::new(it.get(t).address())).collect();
        let code = Arc::new(Code {
            invalid: AtomicU32::new(0),
            epoch: AtomicU32::new(t.code_epoch.load(Relaxed)),
            method,
            osr_bci,
            is_draft,
            constants: cells.iter().map(|cell| PlainSlot::new(cell.as_ptr().cast())).collect(),
            cells,
            subjects: assumptions.iter().map(|assumption| assumption.subject()).collect(),
            body: OnceLock::new(),
            state: Mutex::new(State::Compiling),
            active_in: AtomicU32::new(0),
        });
        // SAFETY: the cells hold current addresses, and last until they are unregistered.
        unsafe { heap().collector.register_code(t.mutator(), &code.constants) };
        table::insert(code.clone());
        if !assumptions.iter().all(|assumption| assumption.watch()) {
            code.discard();
        }
        code
    }

    /// The cells of its constant objects. They are null once it is condemned.
    pub fn constants(&self) -> &[PlainSlot] {
        &self.constants
    }

    /// Whether it has an assumption about any of these subjects.
    pub(crate) fn rests_on(&self, subjects: &[usize]) -> bool {
        self.subjects.iter().any(|subject| subjects.contains(subject))
    }

    pub fn osr_bci(&self) -> Option<u16> {
        self.osr_bci
    }

    /// # Panics
    /// If the code was never installed.
    #[inline]
    pub fn body(&self) -> &Body {
        self.body.get().expect("code that runs has a body")
    }

    /// The compiled method, unless it may have been unloaded. It stays until the thread's next safepoint.
    pub fn method(&self, _running: &Thread) -> Option<MethodRef> {
        (*self.state.lock() != State::Condemned).then_some(self.method)
    }

    /// Makes the code callable. False if it was retired or condemned meanwhile.
    pub fn install(self: &Arc<Self>, _running: &Thread, body: Body) -> bool {
        let mut state = self.state.lock();
        if *state != State::Compiling {
            return false;
        }
        let body = self.body.get_or_init(|| body);
        body.block.set_owner(self);
        let superseded = compilations(&self.method).add(self.clone());
        *state = State::Installed;
        drop(state);
        superseded.inspect(|draft| draft.discard());
        true
    }

    /// Sends later calls back to the interpreter. False if that had already happened.
    pub fn retire(&self, loss: Loss) -> bool {
        self.withdraw(State::Retired, Some(loss)) == State::Installed
    }

    /// Retires code that has been superseded, or will not be finished.
    pub fn discard(&self) {
        self.withdraw(State::Retired, None);
    }

    /// Withdraws code that has a dead constant, and so no frames.
    pub fn condemn(&self) {
        if self.withdraw(State::Condemned, Some(Loss::Unloading)) != State::Condemned {
            // SAFETY: `begin` registered the cells, and this is the only change to the state.
            unsafe { heap().collector.unregister_code(&self.constants) };
            self.cells.iter().for_each(|cell| cell.store(Object::NULL.address(), Relaxed));
        }
    }

    /// Returns the state that the code was in.
    fn withdraw(&self, to: State, loss: Option<Loss>) -> State {
        let mut state = self.state.lock();
        if *state == State::Installed {
            compilations(&self.method).remove(self, loss);
            self.note_active();
        }
        if *state == State::Condemned { State::Condemned } else { std::mem::replace(&mut *state, to) }
    }

    /// Keeps retired code through the current cycle's sweep.
    #[inline]
    pub fn note_active(&self) {
        let cycle = table::cycle();
        if self.active_in.load(Relaxed) != cycle {
            self.active_in.store(cycle, Relaxed);
        }
    }

    fn is_garbage(&self) -> bool {
        match *self.state.lock() {
            State::Compiling | State::Installed => false,
            State::Retired => self.active_in.load(Relaxed) != table::cycle(),
            State::Condemned => true,
        }
    }

    /// Whether the code must pass [`Code::pass_entry_barrier`] once in each epoch.
    pub fn has_entry_barrier(&self) -> bool {
        !self.cells.is_empty() && heap().capabilities.contains(Capabilities::CODE_ENTRY_BARRIER)
    }

    /// Lets the collector repair the constants, if it has asked to. False if the code must not run.
    pub fn pass_entry_barrier(&self, t: &Thread) -> bool {
        let epoch = t.code_epoch.load(Relaxed);
        if !self.has_entry_barrier() || self.epoch.load(Acquire) == epoch {
            return true;
        }
        // SAFETY: the cells last as long as the code.
        let is_live = unsafe { heap().collector.repair_code(t.mutator(), &self.constants) };
        // A concurrent condemnation may have emptied the cells before the collector saw them.
        if is_live && *self.state.lock() != State::Condemned {
            self.epoch.store(epoch, Release);
            return true;
        }
        self.condemn();
        false
    }
}
