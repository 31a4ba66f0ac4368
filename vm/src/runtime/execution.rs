//! Running Java code and looking at its frames, from below the engines that do both.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::{Result, Throwable, Thrown, link, new_object, require, throw, throw_stack_overflow, vm};
use crate::heap::{Local, Value};
use crate::model::{ClassRef, MethodRef};
use crate::thread::{Thread, stack_pointer};

/// Linking runs Java, and running Java links. This is where that loop is cut.
pub(crate) trait Engine: Sync {
    /// # Safety
    /// The words must fit the method's descriptor. They are all read before the first safepoint.
    unsafe fn call(&self, t: &mut Thread, method: MethodRef, arguments: &[u64]) -> Result<u64>;
    /// Where compiled code calls a method that has no code of its own.
    fn entry(&self) -> usize;
    /// As [`walk_own`].
    fn walk(&self, context: &Thread, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()>;
    /// The end of the area that interpreter frames use.
    fn frames_end(&self, t: &Thread) -> *mut u64;
    /// Moves the running context's watermark towards its oldest frame.
    fn lower_watermark(&self, t: &Thread);
    /// Returns once no thread relies on an assumption about one of these subjects.
    fn invalidate(&self, t: &mut Thread, subjects: &[usize]);
}

/// One activation as Java sees it. A compiled frame holds one for each inlined method.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: MethodRef,
    /// Zero in a native method.
    pub bci: u16,
}

/// Calls exactly this method, whose class must be initialised or being initialised.
pub fn call(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<Value> {
    let references = arguments.iter().map(|argument| matches!(argument, Value::Ref(_)));
    let expected = (0..method.argument_count).map(|index| method.is_reference_argument(index));
    assert!(references.eq(expected), "arguments of {method}");
    let words: SmallVec<[u64; 8]> = arguments.iter().map(|argument| argument.to_bits(t)).collect();
    // SAFETY: the words are copied before any safepoint, and the result is read before the next.
    unsafe {
        let bits = vm().engine.call(t, method, &words)?;
        Ok(Value::from_bits(t, method.result, bits))
    }
}

/// Calls the method, or the receiver's override of it.
pub fn call_virtual(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<Value> {
    if method.is_static() {
        return call(t, method, arguments);
    }
    let class = require(t, arguments[0].reference())?.get(t).class();
    match class.select(method) {
        Some(selected) => call(t, selected, arguments),
        None => Err(throw_not_implemented(t, class, method.class)),
    }
}

pub fn construct(t: &mut Thread, constructor: MethodRef, arguments: &[Value]) -> Result<Local> {
    link::initialize(t, constructor.class)?;
    let object = new_object(t, constructor.class)?;
    let arguments: SmallVec<[Value; 8]> =
        [object.into()].into_iter().chain(arguments.iter().copied()).collect();
    call(t, constructor, &arguments)?;
    Ok(object)
}

#[cold]
pub fn throw_not_implemented(t: &mut Thread, class: ClassRef, interface: ClassRef) -> Thrown {
    let message = format!("Class {class} does not implement the requested interface {interface}");
    throw(t, Throwable::IncompatibleClassChangeError, message)
}

/// Throws `StackOverflowError` if the native stack is nearly full. Recursive Rust code calls it.
#[inline]
pub fn check_stack(t: &mut Thread) -> Result<()> {
    if stack_pointer() < t.stack_limit { Err(throw_stack_overflow(t)) } else { Ok(()) }
}

/// Throws `StackOverflowError` unless both native and interpreter frames have `bytes` to grow into.
pub(crate) fn check_headroom(t: &mut Thread, bytes: usize) -> Result<()> {
    let fits = stack_pointer() >= t.stack_limit + bytes
        && vm().engine.frames_end(t).wrapping_byte_add(bytes) <= t.slots_limit;
    if fits { Ok(()) } else { Err(throw_stack_overflow(t)) }
}

/// Parks the running continuation, which is not pinned, until it is run again. A parked stack has no watermark.
#[inline]
pub(crate) fn suspend(t: &mut Thread) {
    while t.watermark.guard.get() != 0 {
        std::hint::cold_path();
        vm().engine.lower_watermark(t);
        t.safepoint();
    }
    t.switch_to_enclosing();
}

/// Visits a context's own activations, newest first. It is the caller's, stopped, or parked.
pub fn walk_own(context: &Thread, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    vm().engine.walk(context, visit)
}

/// Visits the Java thread's activations, newest first: through the continuations that it runs, but
/// not from a virtual thread into its carrier.
pub fn walk(t: &Thread, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) {
    let mut contexts = t.contexts_of_java_thread();
    let _stopped_early = contexts.try_for_each(|context| walk_own(context, visit));
}
