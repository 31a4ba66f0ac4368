//! Local, global and weak global references, and the frames that own the local ones.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};

use molt_vm::heap::{Root, WeakRoot, heap, release_handle, reuse_handle};
use molt_vm::runtime::{load, require};
use molt_vm::{ClassRef, Global, Local, MethodRef, Obj, Result, Thread};

use super::env::{Env, FAILED, OK, enter};

/// The low bits of a reference are its `jobjectRefType`.
const TYPE_BITS: u32 = 2;
const LOCAL: usize = 1;
const GLOBAL: usize = 2;
const WEAK: usize = 3;

/// The most local references that C may ask for ahead, as on HotSpot. It can make any number.
const LARGEST_CAPACITY: i32 = 1 << 16;

/// A `jobject`: null, the index of one of the thread's handles, or the address of a global slot.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Ref(usize);

impl Ref {
    /// # Safety
    /// `bits` must be a `jobject` that is valid on this thread.
    pub unsafe fn from_bits(bits: u64) -> Ref {
        Ref(bits as usize)
    }

    pub fn bits(self) -> u64 {
        self.0 as u64
    }

    pub fn of_handle(handle: Option<Local>) -> Ref {
        handle.map_or(Ref(0), |handle| Ref((handle.to_index() as usize) << TYPE_BITS | LOCAL))
    }

    /// A local reference in the current frame.
    pub fn new_local(t: &Thread, object: Option<Obj<'_>>) -> Ref {
        Ref::of_handle(object.map(|object| reuse_handle(t, object, frame_start())))
    }

    fn kind(self) -> usize {
        self.0 & ((1 << TYPE_BITS) - 1)
    }

    fn global(self) -> Option<Global> {
        // SAFETY: C passes only references that it has not deleted, and `new_global` made this one.
        matches!(self.kind(), GLOBAL | WEAK).then(|| unsafe { Global::from_address(self.0 - self.kind()) })
    }

    fn handle(self) -> Option<Local> {
        Local::from_index((self.0 >> TYPE_BITS) as u32).filter(|_| self.kind() == LOCAL)
    }

    pub fn get(self, t: &Thread) -> Option<Obj<'_>> {
        match self.kind() {
            GLOBAL => self.global()?.get(t),
            WEAK => self.global()?.get_weak(t),
            // Sloppy code returns a local reference that it has deleted, and HotSpot reads that as null.
            _ => self.handle()?.get_unless_released(t),
        }
    }

    pub fn local(self, t: &Thread) -> Option<Local> {
        self.get(t).map(Obj::local)
    }

    pub fn require(self, t: &mut Thread) -> Result<Local> {
        require(t, self.local(t))
    }

    /// The class of a `jclass`. It stays loaded until the function returns.
    pub fn class(self, t: &mut Thread) -> Result<ClassRef> {
        Ok(load::class_of_mirror(self.require(t)?.get(t)))
    }
}

/// The C code that the OS thread is running, and its frames of local references.
#[derive(Default)]
struct NativeCall {
    /// Absent on a thread that C attached.
    method: Option<MethodRef>,
    first_handle: usize,
    /// The first handle of each frame that `PushLocalFrame` made.
    pushed: Vec<usize>,
}

thread_local! {
    /// Has no destructor, as C libraries detach their threads in destructors that run after Rust's.
    static CALL: RefCell<ManuallyDrop<NativeCall>> = RefCell::default();
}

/// Runs `work`, which calls the C code of `method`, with a frame for its local references.
pub fn in_native_call<R>(t: &mut Thread, method: MethodRef, work: impl FnOnce(&mut Thread) -> R) -> R {
    let call = NativeCall { method: Some(method), first_handle: t.handle_mark(), pushed: Vec::new() };
    let outer = CALL.with_borrow_mut(|current| mem::replace(&mut **current, call));
    let result = work(t);
    CALL.with_borrow_mut(|current| **current = outer);
    result
}

/// Forgets the frames of a thread that detaches.
pub fn drop_frames() {
    CALL.with_borrow_mut(|current| **current = NativeCall::default());
}

/// The native method whose C code is running.
pub fn current_native() -> Option<MethodRef> {
    CALL.with_borrow(|call| call.method)
}

fn frame_start() -> usize {
    CALL.with_borrow(|call| call.pushed.last().copied().unwrap_or(call.first_handle))
}

pub extern "C" fn ensure_local_capacity(_: Env, capacity: i32) -> i32 {
    if (0..=LARGEST_CAPACITY).contains(&capacity) { OK } else { FAILED }
}

pub extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    let status = ensure_local_capacity(env, capacity);
    if status == OK {
        enter(|t| CALL.with_borrow_mut(|call| call.pushed.push(t.handle_mark())));
    }
    status
}

pub extern "C" fn pop_local_frame(_: Env, result: Ref) -> Ref {
    enter(|t| {
        let result = result.get(t);
        if let Some(first_handle) = CALL.with_borrow_mut(|call| call.pushed.pop()) {
            t.release_handles(first_handle);
        }
        Ref::new_local(t, result)
    })
}

pub extern "C" fn new_local_ref(_: Env, reference: Ref) -> Ref {
    enter(|t| Ref::new_local(t, reference.get(t)))
}

pub extern "C" fn delete_local_ref(_: Env, reference: Ref) {
    if let Some(handle) = reference.handle() {
        enter(|t| release_handle(t, handle, frame_start()));
    }
}

pub extern "C" fn new_global_ref(_: Env, reference: Ref) -> Ref {
    enter(|t| {
        reference.get(t).map_or(Ref(0), |object| Ref(heap().globals.jni.insert(object).address() | GLOBAL))
    })
}

pub extern "C" fn new_weak_global_ref(_: Env, reference: Ref) -> Ref {
    enter(|t| {
        reference.get(t).map_or(Ref(0), |object| Ref(heap().globals.weak.insert(object).address() | WEAK))
    })
}

/// Deletes a strong or a weak global reference.
pub extern "C" fn delete_global_ref(_: Env, reference: Ref) {
    if let Some(global) = reference.global() {
        let pool = if reference.kind() == WEAK { &heap().globals.weak } else { &heap().globals.jni };
        enter(|_| pool.release(global));
    }
}

pub extern "C" fn is_same_object(_: Env, first: Ref, second: Ref) -> bool {
    // Asking whether a weak reference is cleared must not keep its object alive.
    enter(|t| {
        let peek = |reference: Ref| match reference.kind() {
            WEAK => reference.global()?.peek(t),
            _ => reference.get(t),
        };
        peek(first) == peek(second)
    })
}

pub extern "C" fn get_object_ref_type(_: Env, reference: Ref) -> i32 {
    reference.kind() as i32
}
