//! How the VM reaches the class library, which it does not depend on.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use molt_classfile::{Kind, Utf8};

use super::Result;
use crate::heap::{Local, Value};
use crate::model::{LoaderRef, Method, MethodRef};
use crate::thread::Thread;

/// A native method. The handles it makes are released when it returns.
pub type NativeFn = fn(&mut Thread, Arguments) -> Result<Value>;

/// A native method's arguments, read in order, the receiver first. They stay in its frame, where
/// the collector keeps them current.
pub struct Arguments {
    pub method: MethodRef,
    next: *const u64,
    end: *const u64,
}

impl Arguments {
    /// # Safety
    /// `slots` must be the arguments in `method`'s native frame, which must outlive the value.
    pub(crate) unsafe fn new(method: MethodRef, slots: *const u64) -> Self {
        Self { method, next: slots, end: slots.wrapping_add(method.argument_slots.into()) }
    }

    /// Takes the next argument.
    ///
    /// # Safety
    /// `kind` may be `Reference` only if the method's descriptor says so.
    #[inline]
    pub unsafe fn take(&mut self, t: &Thread, kind: Kind) -> Value {
        assert!(self.next < self.end, "a native method reads more arguments than it has");
        let slot = self.next;
        self.next = slot.wrapping_add(kind.slots() as usize);
        // SAFETY: the slot is in the frame, and the caller vouches for its kind.
        unsafe { Value::from_bits(t, kind, *slot) }
    }
}

/// A class of the boot loader.
pub struct BootClass {
    pub bytes: Cow<'static, [u8]>,
    /// Where it came from, for `-verbose:class`.
    pub source: Cow<'static, str>,
    /// Whether it is the JDK's own, and so goes unchecked.
    pub is_trusted: bool,
}

/// A class file on its way into the VM.
pub struct ClassBytes {
    pub bytes: Cow<'static, [u8]>,
    /// What a retransformation of the class is to start from, if not from `bytes`.
    pub untransformed: Option<Box<[u8]>>,
}

impl From<Vec<u8>> for ClassBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), untransformed: None }
    }
}

/// What is known of a class before its file is read.
#[derive(Clone, Copy)]
pub struct Incoming<'a> {
    pub loader: LoaderRef,
    pub name: Option<&'a Utf8>,
    pub protection_domain: Option<Local>,
}

pub trait ClassLibrary: Send + Sync {
    /// Finds a class that the boot loader defines, by its internal name. `module` owns its package, if one does.
    fn boot_class(&self, module: Option<&str>, name: &Utf8) -> Option<BootClass>;

    /// Is offered the file of each class that is not hidden, and says whether it changed it. It may run Java.
    fn transform(&self, _t: &mut Thread, _class: Incoming, _file: &mut ClassBytes) -> bool {
        false
    }

    /// Finds a native method's implementation at its first call, or throws `UnsatisfiedLinkError`.
    fn bind(&self, t: &mut Thread, method: MethodRef) -> Result<NativeFn>;
}

/// Replaces a native method's binding. After `None` the next call binds it again.
pub fn bind_native(method: &Method, function: Option<NativeFn>) {
    method.native.store(function.map_or(0, |f| f as usize), Ordering::Release);
}

pub(crate) fn bound_native(method: &Method) -> Option<NativeFn> {
    // SAFETY: `bind_native` stores only a `NativeFn` or zero, which is `None`.
    unsafe { std::mem::transmute::<usize, Option<NativeFn>>(method.native.load(Ordering::Acquire)) }
}
