//! Compiled frames: walking them, finding their references, and unwinding them.
//!
//! Every frame starts with a *link*: the caller's frame pointer, then the return address. That address
//! finds the caller's code, and in it the record of the call. References are never in registers across a
//! call that may safepoint, so only unwinding has to care about registers.

use std::ops::Range;

use molt_gc_api::Object;

use super::{CALLEE_SAVED, Code, cache, x64};
use crate::model::MethodRef;
use crate::runtime::Result;
use crate::thread::{ARGUMENT_REGISTERS, Thread};

/// A position in a method, which may have been inlined.
#[derive(Clone, Copy)]
pub struct Activation {
    pub method: MethodRef,
    pub bci: u16,
    /// An index in [`FrameTables::activations`].
    pub caller: Option<u32>,
}

/// A call that may safepoint. Offsets count from the start of the code's block.
pub struct CallSite {
    pub return_offset: u32,
    /// Where an exception from the call goes, or zero if it leaves the frame.
    pub handler_offset: u32,
    pub activation: u32,
    /// A part of [`FrameTables::roots`].
    pub roots: Range<u32>,
}

/// What the frames of one piece of code look like.
pub struct FrameTables {
    /// In the order of their offsets.
    pub calls: Box<[CallSite]>,
    pub activations: Box<[Activation]>,
    /// The activations at which the bytecode enters a monitor and the code does not. A synchronized
    /// method enters its own at index zero.
    pub elided_locks: Box<[u32]>,
    /// Indices of words in the area.
    pub roots: Box<[u16]>,
    /// How many bytes below the frame pointer the area starts. It holds references and deoptimised values.
    pub area_depth: u32,
    /// False if the frame may hold an address in itself.
    pub can_move: bool,
    /// As `area_depth` for the caller's value of each of [`CALLEE_SAVED`], or zero if the code leaves it alone.
    pub saved_depths: [u32; CALLEE_SAVED.len()],
}

#[derive(Clone, Copy)]
pub struct CompiledFrame {
    fp: usize,
    pc: usize,
}

impl CompiledFrame {
    /// The frame that a link leads back to, unless that is a stub's.
    ///
    /// # Safety
    /// The link must be on a stack that stays as it is while the frame is used.
    #[inline]
    unsafe fn behind(link: usize) -> Option<Self> {
        // SAFETY: as the caller promises; code is not freed while it has a frame.
        unsafe {
            let [fp, pc] = *(link as *const [usize; 2]);
            cache::owner_of(pc).map(|_| Self { fp, pc })
        }
    }

    /// As [`behind`](Self::behind), but past the stubs that lie between two compiled frames. The link may be zero.
    #[inline]
    pub(in crate::engine) unsafe fn waiting_at(link: usize, guarded_return: usize) -> Option<Self> {
        // SAFETY: as for `behind`; the stub of a preserving call makes a link too.
        unsafe {
            let [fp, pc] = *(link as *const [usize; 2]).as_ref()?;
            let pc = if pc == x64::return_barrier() { guarded_return } else { pc };
            if x64::is_in_preserving_call(pc) {
                Self::behind(fp)
            } else {
                cache::owner_of(pc).map(|_| Self { fp, pc })
            }
        }
    }

    /// Where the frame's own link is.
    pub(in crate::engine) fn link(&self) -> usize {
        self.fp
    }

    #[inline]
    pub fn code<'a>(&self) -> &'a Code {
        // SAFETY: code is not freed while it has a frame.
        unsafe { cache::owner_of(self.pc) }.expect("a compiled frame has code")
    }

    /// The frame's tables, and the call that it is in if that has a record.
    #[inline]
    fn call<'a>(&self) -> (&'a FrameTables, Option<&'a CallSite>) {
        let body = self.code().body();
        let (offset, calls) = ((self.pc - body.block.range().start) as u32, &body.frames.calls);
        (
            &body.frames,
            calls.binary_search_by_key(&offset, |call| call.return_offset).ok().map(|at| &calls[at]),
        )
    }

    /// The frame's methods and positions, innermost first.
    pub fn activations(&self) -> impl Iterator<Item = &Activation> {
        let (tables, call) = self.call();
        let at = |index: u32| &tables.activations[index as usize];
        std::iter::successors(call.map(|call| at(call.activation)), move |inner| inner.caller.map(at))
    }

    /// Whether the code left out the entry into a monitor that this activation made at `bci`.
    pub fn elides_lock(&self, activation: &Activation, bci: u16) -> bool {
        let tables = &self.code().body().frames;
        let mut elided = tables.elided_locks.iter().map(|&index| &tables.activations[index as usize]);
        elided.any(|lock| (lock.method, lock.bci, lock.caller) == (activation.method, bci, activation.caller))
    }

    pub fn area(&self) -> *mut u64 {
        (self.fp - self.code().body().frames.area_depth as usize) as *mut u64
    }

    pub fn visit_slots(&self, visit: &mut dyn FnMut(*mut Object)) {
        let (tables, call) = self.call();
        let roots = &call.expect("a frame stops only at a safepoint").roots;
        let area = (self.fp - tables.area_depth as usize) as *mut Object;
        for &word in &tables.roots[roots.start as usize..roots.end as usize] {
            visit(area.wrapping_add(word.into()));
        }
    }
}

/// Makes a link return to `address`, and gives the one that it had.
///
/// # Safety
/// The link must be on a stack that is the caller's or is stopped, and the code there must suit its frame.
pub(in crate::engine) unsafe fn divert(link: usize, address: usize) -> usize {
    // SAFETY: as the caller promises.
    unsafe { (link as *mut usize).add(1).replace(address) }
}

/// Something that compiled code asks of the runtime. Its result is left in [`Thread::service_result`].
///
/// # Safety
/// The call must come from compiled code, with the arguments that the service expects.
pub type ServiceFn = unsafe fn(&mut Thread, &mut ServiceCall) -> Result<u64>;

/// The registers with which compiled code called a service. The stub reloads them from here.
#[repr(C)]
pub struct ServiceCall {
    /// The link to return by.
    link: usize,
    /// The register in which a method returns its result.
    result: u64,
    /// The argument registers. Most services use [`Thread::service_arguments`] instead.
    pub arguments: [u64; ARGUMENT_REGISTERS],
    callee_saved: [u64; CALLEE_SAVED.len()],
}

impl ServiceCall {
    /// # Panics
    /// If the frame has been left, and Rust had called it.
    pub fn caller(&self) -> CompiledFrame {
        // SAFETY: the caller waits for the service.
        unsafe { CompiledFrame::behind(self.link) }.expect("compiled code called the service")
    }

    /// Ends the calling frame, and has `rest` produce the result that its method would have.
    pub fn finish_caller(
        &mut self,
        t: &mut Thread,
        rest: impl FnOnce(&mut Thread) -> Result<u64>,
    ) -> Result<u64> {
        self.pop(self.caller());
        // The stack then looks as if the frame's caller had called the interpreter.
        // SAFETY: the place is in the ended frame, or among the vector registers that a method need not preserve.
        unsafe { x64::registers_at(self.link).write(self.callee_saved.map(|word| word as usize)) };
        t.exit_fp.set(self.link);
        self.result = rest(t)?;
        Ok(self.result)
    }

    fn pop(&mut self, frame: CompiledFrame) {
        for (register, depth) in self.callee_saved.iter_mut().zip(frame.code().body().frames.saved_depths) {
            if depth != 0 {
                // SAFETY: the frame's prologue saved the register there.
                *register = unsafe { *((frame.fp - depth as usize) as *const u64) };
            }
        }
        self.link = frame.fp;
    }

    /// Arranges to return to the nearest handler, or else to the stub that entered these frames.
    fn unwind(&mut self) {
        // SAFETY: the frames wait for the service.
        while let Some(frame) = unsafe { CompiledFrame::behind(self.link) } {
            if let Some(call) = frame.call().1.filter(|call| call.handler_offset != 0) {
                let handler = frame.code().body().block.range().start + call.handler_offset as usize;
                // SAFETY: the link's own frame has ended, so nothing else returns by it.
                return unsafe { _ = divert(self.link, handler) };
            }
            self.pop(frame);
        }
    }
}

/// The Rust half of the stub that calls services.
#[expect(improper_ctypes_definitions, reason = "the stub only passes the function along")]
pub(super) unsafe extern "C" fn serve(t: &mut Thread, call: &mut ServiceCall, service: ServiceFn) {
    t.exit_fp.set(call.link);
    // SAFETY: the veneer that compiled code called named this service.
    match unsafe { service(t, call) } {
        Ok(result) => t.service_result = result,
        Err(_pending) => call.unwind(),
    }
    t.exit_fp.set(0);
}
