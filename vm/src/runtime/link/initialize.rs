//! Initialising a class (JVMS 5.5).

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Utf8;

use super::link;
use crate::heap::{Local, Root, current_thread};
use crate::model::{ClassRef, ClassState, InitializationFailure};
use crate::runtime::exception::MESSAGE;
use crate::runtime::execution::check_headroom;
use crate::runtime::known::KnownMethod;
use crate::runtime::load::live_method;
use crate::runtime::resolve::constant;
use crate::runtime::{
    Result, Throwable, Thrown, backtrace, call, catch, check_stack, pending_is, text_in, thread_name, throw,
    throw_new, throw_object, vm,
};
use crate::thread::Thread;

static WRAPPER: KnownMethod =
    KnownMethod::new("java/lang/ExceptionInInitializerError", "<init>", "(Ljava/lang/Throwable;)V");

/// Bytes of stack that are enough for the class library's initialisers and those that they cause.
const HEADROOM: usize = 32 << 10;

thread_local! {
    static IS_INITIALIZING: Cell<bool> = const { Cell::new(false) };
}

/// Tells threads apart. A virtual thread is pinned while it loads or initialises, so its carrier serves.
pub(crate) fn identity(t: &Thread) -> usize {
    std::ptr::from_ref(t.carrier()) as usize
}

/// Returns at once if the class is initialised, or is being initialised by this Java thread.
#[inline]
pub fn initialize(t: &mut Thread, class: ClassRef) -> Result<()> {
    if class.is_initialized() { Ok(()) } else { initialize_now(t, class) }
}

#[inline(never)]
fn initialize_now(t: &mut Thread, class: ClassRef) -> Result<()> {
    if class.state() == ClassState::Initializing && class.linkage.initializer.load(Relaxed) == identity(t) {
        return Ok(());
    }
    // An overflow in an initialiser spoils the class for good, so it is better thrown before one starts.
    let is_nested = IS_INITIALIZING.get();
    check_headroom(t, if is_nested { 0 } else { HEADROOM })?;
    t.pinned(|t| {
        link(t, class)?;
        if !claim(t, class)? {
            return Ok(());
        }
        IS_INITIALIZING.set(true);
        let result = t.scope(|t| run(t, class));
        IS_INITIALIZING.set(is_nested);
        let _lock = vm().classes.initializing.lock();
        class.set_state(if result.is_ok() { ClassState::Initialized } else { ClassState::Erroneous });
        vm().classes.initialized.notify_all();
        result
    })
}

/// Waits for any other thread that is initialising the class. True if this one must now do so.
fn claim(t: &mut Thread, class: ClassRef) -> Result<bool> {
    loop {
        let lock = vm().classes.initializing.lock();
        let state = class.state();
        if state == ClassState::Linked {
            class.linkage.initializer.store(identity(t), Relaxed);
            class.set_state(ClassState::Initializing);
            return Ok(true);
        }
        drop(lock);
        match state {
            ClassState::Erroneous => return Err(throw_erroneous(t, class)),
            ClassState::Initializing if class.linkage.initializer.load(Relaxed) != identity(t) => {
                t.blocking(|| {
                    vm().classes.initialized.wait_while(&mut vm().classes.initializing.lock(), |()| {
                        class.state() == ClassState::Initializing
                    });
                })
            }
            _ => return Ok(false),
        }
    }
}

fn run(t: &mut Thread, class: ClassRef) -> Result<()> {
    let prepared = constant::assign_constant_values(t, class).and_then(|()| initialize_supertypes(t, class));
    prepared.inspect_err(|_| record_failure(t, class))?;

    let initializer = class.declared_method(Utf8::from_ascii("<clinit>"), Utf8::from_ascii("()V"));
    let Some(Err(thrown)) =
        initializer.filter(|method| method.is_static()).map(|method| call(t, method, &[]))
    else {
        return Ok(());
    };
    record_failure(t, class);
    if pending_is(t, Throwable::Error) {
        return Err(thrown);
    }
    let cause = catch(t, thrown);
    let wrapper = WRAPPER.construct(t, &[cause.into()])?;
    Err(throw_object(t, wrapper.get(t)))
}

fn initialize_supertypes(t: &mut Thread, class: ClassRef) -> Result<()> {
    if class.is_interface() {
        return Ok(());
    }
    class.superclass.map_or(Ok(()), |superclass| initialize(t, superclass))?;
    initialize_interfaces(t, class)
}

/// Initialises the superinterfaces that declare an instance method with a body, supertypes first.
fn initialize_interfaces(t: &mut Thread, class: ClassRef) -> Result<()> {
    let is_due = |interface: ClassRef| {
        !interface.is_initialized()
            && interface.methods.iter().any(|m| !m.is_static() && !m.flags.is_abstract())
    };
    if !class.all_interfaces.iter().copied().any(is_due) {
        return Ok(());
    }
    check_stack(t)?;
    class.interfaces.iter().try_for_each(|&interface| {
        initialize_interfaces(t, interface)?;
        if is_due(interface) { initialize(t, interface) } else { Ok(()) }
    })
}

fn record_failure(t: &Thread, class: ClassRef) {
    let Some(exception) = t.pending.get(t) else { return };
    let message = text_in(exception, &MESSAGE).map_or(String::new(), |message| format!(": {message}"));
    let thread = thread_name(current_thread(t));
    let words = format!("Exception {}{message} [in thread \"{thread}\"]", exception.class()).into();
    let frames = backtrace::frames(exception).map(|(method, bci)| (method.downgrade(), bci)).collect();
    class.linkage.initialization_failure.get_or_init(|| Box::new(InitializationFailure { words, frames }));
}

fn throw_erroneous(t: &mut Thread, class: ClassRef) -> Thrown {
    t.scope(|t| {
        let cause =
            class.linkage.initialization_failure.get().map(|failure| failure_as_exception(t, failure));
        match cause.transpose() {
            Ok(cause) => {
                let message = format!("Could not initialize class {class}");
                throw_new(t, Throwable::NoClassDefFoundError, Some(&message), cause)
            }
            Err(thrown) => thrown,
        }
    })
}

/// It has the frames whose classes are still loaded.
fn failure_as_exception(t: &mut Thread, failure: &InitializationFailure) -> Result<Local> {
    let thrown = throw(t, Throwable::ExceptionInInitializerError, &failure.words);
    if !pending_is(t, Throwable::ExceptionInInitializerError) {
        return Err(thrown);
    }
    let exception = catch(t, thrown);
    let frames = failure.frames.iter().filter_map(|&(method, bci)| Some((live_method(t, method)?, bci)));
    let frames: Vec<_> = frames.collect();
    backtrace::replace(t, exception, &frames).map(|()| exception)
}
