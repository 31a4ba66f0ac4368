//! Initialising a class (JVMS 5.5).

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Utf8;
use parking_lot::{Condvar, Mutex};

use super::{WeakMethod, constant, link};
use crate::backtrace;
use crate::exception::{MESSAGE, Result, Throwable, Thrown};
use crate::heap::{Local, Obj};
use crate::known::{KnownField, KnownMethod};
use crate::model::{ClassRef, ClassState};
use crate::thread::Thread;

static THREAD_NAME: KnownField = KnownField::new("java/lang/Thread", "name");
static WRAPPER: KnownMethod =
    KnownMethod::new("java/lang/ExceptionInInitializerError", "<init>", "(Ljava/lang/Throwable;)V");

/// Stands for every class's initialisation lock, which is only ever held for a moment.
static LOCK: Mutex<()> = Mutex::new(());
static FINISHED: Condvar = Condvar::new();

/// Bytes of stack that are enough for the class library's initialisers and those that they cause.
const HEADROOM: usize = 32 << 10;

thread_local! {
static IS_INITIALIZING: Cell<bool> = const { Cell::new(false) };
}

/// Tells threads apart. A virtual thread is pinned while it loads or initialises, so its carrier serves.
pub(super) fn identity(t: &Thread) -> usize {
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
    t.check_headroom(if is_nested { 0 } else { HEADROOM })?;
    t.pinned(|t| {
        link(t, class)?;
        if !claim(t, class)? {
            return Ok(());
        }
        IS_INITIALIZING.set(true);
        let result = t.scope(|t| run(t, class));
        IS_INITIALIZING.set(is_nested);
        let _lock = LOCK.lock();
        class.set_state(if result.is_ok() { ClassState::Initialized } else { ClassState::Erroneous });
        FINISHED.notify_all();
        result
    })
}

/// Waits for any other thread that is initialising the class. True if this one must now do so.
fn claim(t: &mut Thread, class: ClassRef) -> Result<bool> {
    loop {
        let lock = LOCK.lock();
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
                    FINISHED.wait_while(&mut LOCK.lock(), |()| class.state() == ClassState::Initializing);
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
    let Some(Err(thrown)) = initializer.filter(|method| method.is_static()).map(|method| t.call(method, &[]))
    else {
        return Ok(());
    };
    record_failure(t, class);
    if t.pending_is(Throwable::Error) {
        return Err(thrown);
    }
    let cause = t.catch(thrown);
    let wrapper = WRAPPER.construct(t, &[cause.into()])?;
    Err(t.throw_object(wrapper.get(t)))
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
    t.check_stack()?;
    class.interfaces.iter().try_for_each(|&interface| {
        initialize_interfaces(t, interface)?;
        if is_due(interface) { initialize(t, interface) } else { Ok(()) }
    })
}

/// How an initialiser failed. It is not the exception itself, whose trace would keep other classes loaded.
pub(super) struct Failure {
    words: Box<str>,
    frames: Box<[(WeakMethod, u16)]>,
}

fn record_failure(t: &Thread, class: ClassRef) {
    let Some(exception) = t.pending.get(t) else { return };
    let text = |string: Option<Obj>| string.map(|string| string.to_rust_string());
    let message = text(exception.get_ref(&MESSAGE)).map_or(String::new(), |message| format!(": {message}"));
    let thread = text(t.java_thread().and_then(|thread| thread.get_ref(&THREAD_NAME))).unwrap_or_default();
    let words = format!("Exception {}{message} [in thread \"{thread}\"]", exception.class()).into();
    let frames = backtrace::frames(exception).map(|(method, bci)| (WeakMethod::new(method), bci)).collect();
    class.linkage.initialization_failure.get_or_init(|| Box::new(Failure { words, frames }));
}

fn throw_erroneous(t: &mut Thread, class: ClassRef) -> Thrown {
    t.scope(|t| {
        let cause = class.linkage.initialization_failure.get().map(|failure| failure.to_exception(t));
        match cause.transpose() {
            Ok(cause) => {
                let message = format!("Could not initialize class {class}");
                t.throw_new(Throwable::NoClassDefFoundError, Some(&message), cause)
            }
            Err(thrown) => thrown,
        }
    })
}

impl Failure {
    /// It has the frames whose classes are still loaded.
    fn to_exception(&self, t: &mut Thread) -> Result<Local> {
        let thrown = t.throw(Throwable::ExceptionInInitializerError, &self.words);
        if !t.pending_is(Throwable::ExceptionInInitializerError) {
            return Err(thrown);
        }
        let exception = t.catch(thrown);
        let frames = self.frames.iter().filter_map(|&(method, bci)| Some((method.upgrade(t)?, bci)));
        let frames: Vec<_> = frames.collect();
        backtrace::replace(t, exception, &frames).map(|()| exception)
    }
}
