//! Entering the VM from C, and converting values on the way in and out.

use std::ffi::{CStr, c_char};

use molt_classfile::{Kind, Utf8};
use molt_vm::heap::{Mirrored, Root};
use molt_vm::runtime::throw_null_pointer;
use molt_vm::{ClassRef, Local, Result, Thread, Value};

use super::references::Ref;
use crate::abi::{Scalar, with_standard_floating_point};

/// A `JNIEnv *`. No function needs to look at it.
pub type Env = *const *const usize;

pub const OK: i32 = 0;
pub const FAILED: i32 = -1;

/// The text argument of a JNI function, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CText(*const c_char);

impl CText {
    pub fn get(&self) -> Option<&Utf8> {
        // SAFETY: C passes null or a terminated string, which lives until the function returns.
        (!self.0.is_null()).then(|| Utf8::from_bytes(unsafe { CStr::from_ptr(self.0) }.to_bytes()))
    }

    pub fn require(&self, t: &mut Thread) -> Result<&Utf8> {
        self.get().ok_or_else(|| throw_null_pointer(t))
    }
}

/// Takes the calling thread out of the safe state for the length of `work`.
#[inline]
pub fn enter<R>(work: impl FnOnce(&mut Thread) -> R) -> R {
    let mut thread = Thread::current().unwrap_or_else(|| not_attached());
    // SAFETY: the context is the calling thread's, whose own Rust code is waiting for the C code.
    with_standard_floating_point(|| unsafe { thread.as_mut() }.unblocked(work))
}

#[cold]
fn not_attached() -> ! {
    molt_vm::say!("molt: native code called a JNI function on a thread that is not attached");
    std::process::abort()
}

/// Runs the body of a JNI function that may throw or make handles. Only its result outlives it.
/// An exception that is already pending is kept from any Java code that runs meanwhile.
#[inline]
pub fn serve<R: Reply>(work: impl FnOnce(&mut Thread) -> Result<R>) -> R::C {
    enter(|t| {
        let handles = t.handle_mark();
        let earlier = t.pending.get(t).map(|exception| exception.local());
        t.pending.set(t, None);
        let reply = work(t).ok();
        if reply.is_some() {
            t.pending.set(t, earlier.map(|exception| exception.get(t)));
        }
        R::to_c(reply, t, handles)
    })
}

/// A result that has a C form.
pub trait Reply: Sized {
    type C;

    /// Converts the result, which is `None` after a throw, and releases all but the first `handles`.
    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> Self::C;
}

/// Success, as a function with a status code reports it.
pub struct Succeeded;

/// A result that C takes as it is. After a throw it gets zero or null.
pub struct Plain<T>(pub T);

impl<T: Default> Reply for Plain<T> {
    type C = T;

    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> T {
        t.release_handles(handles);
        reply.map(|Plain(value)| value).unwrap_or_default()
    }
}

impl Reply for () {
    type C = ();

    fn to_c(_: Option<()>, t: &Thread, handles: usize) {
        t.release_handles(handles);
    }
}

impl Reply for Succeeded {
    type C = i32;

    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> i32 {
        t.release_handles(handles);
        reply.map_or(FAILED, |Succeeded| OK)
    }
}

impl Reply for Option<Local> {
    type C = Ref;

    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> Ref {
        let object = reply.flatten().map(|local| local.get(t));
        t.release_handles(handles);
        Ref::new_local(t, object)
    }
}

impl Reply for Local {
    type C = Ref;

    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> Ref {
        Reply::to_c(Some(reply), t, handles)
    }
}

impl Reply for ClassRef {
    type C = Ref;

    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> Ref {
        Local::to_c(reply.map(|class| class.mirror(t).local()), t, handles)
    }
}

impl Reply for Value {
    type C = Scalar;

    fn to_c(reply: Option<Self>, t: &Thread, handles: usize) -> Scalar {
        Scalar::from_bits(match reply.unwrap_or(Value::Void) {
            Value::Ref(object) => Local::to_c(object, t, handles).bits(),
            primitive => Plain::to_c(Some(Plain(primitive.to_bits(t))), t, handles),
        })
    }
}

/// Reads a C value of this kind from the low bits of a word.
///
/// # Safety
/// If the kind is `Reference`, the word must be a `jobject`.
pub unsafe fn value_from_c(t: &Thread, kind: Kind, bits: u64) -> Value {
    match kind {
        Kind::Void => Value::Void,
        Kind::Boolean => (bits as u8 != 0).into(),
        Kind::Byte => (bits as i8).into(),
        Kind::Char => (bits as u16).into(),
        Kind::Short => (bits as i16).into(),
        Kind::Int => (bits as i32).into(),
        Kind::Long => (bits as i64).into(),
        Kind::Float => f32::from_bits(bits as u32).into(),
        Kind::Double => f64::from_bits(bits).into(),
        // SAFETY: the caller vouches for the word.
        Kind::Reference => unsafe { Ref::from_bits(bits) }.local(t).into(),
    }
}
