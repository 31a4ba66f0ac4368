//! Throwing from Rust. The exception waits in the thread, and [`Thrown`] says that it is there.

use std::fmt::Display;

use parking_lot::Mutex;

use super::known::{KnownClass, KnownField, KnownMethod};
use super::{backtrace, new_object, new_string, text_in, vm};
use crate::heap::{Local, Obj, Root, Value, heap};
use crate::model::Global;
use crate::thread::Thread;

/// Proof that the thread has a pending exception.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Thrown(());

impl Thrown {
    /// For code that knows the exception is pending, such as a stub that compiled code returned to.
    pub fn already_pending(t: &Thread) -> Self {
        debug_assert!(t.pending.get(t).is_some());
        Self(())
    }

    /// Fails if code that cannot return a [`Result`], as compiled code and C cannot, has left an exception.
    #[inline]
    pub fn check(t: &Thread) -> Result<()> {
        t.pending.get(t).map_or(Ok(()), |_| Err(Self(())))
    }
}

pub type Result<T> = std::result::Result<T, Thrown>;

macro_rules! throwables {
    ($($package:literal: $($name:ident)*;)*) => {
        /// The exceptions that the VM and its natives throw.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Throwable { $($($name,)*)* }

        static CLASSES: [KnownClass; COUNT] =
            [$($(KnownClass::new(concat!($package, "/", stringify!($name))),)*)*];
        static WITH_MESSAGE: [KnownMethod; COUNT] =
            [$($(KnownMethod::new(concat!($package, "/", stringify!($name)), "<init>", "(Ljava/lang/String;)V"),)*)*];
        static WITHOUT_MESSAGE: [KnownMethod; COUNT] =
            [$($(KnownMethod::new(concat!($package, "/", stringify!($name)), "<init>", "()V"),)*)*];
        const COUNT: usize = [$($(Throwable::$name,)*)*].len();
    };
}

throwables! {
    "java/lang":
        AbstractMethodError ArithmeticException ArrayIndexOutOfBoundsException ArrayStoreException
        BootstrapMethodError ClassCastException ClassCircularityError ClassFormatError ClassNotFoundException
        CloneNotSupportedException Error ExceptionInInitializerError IllegalAccessError IllegalAccessException
        IllegalArgumentException IllegalMonitorStateException IllegalStateException IllegalThreadStateException
        IncompatibleClassChangeError IndexOutOfBoundsException InstantiationError InstantiationException
        InternalError InterruptedException LinkageError NegativeArraySizeException NoClassDefFoundError
        NoSuchFieldError NoSuchMethodError NullPointerException OutOfMemoryError SecurityException
        StackOverflowError StringIndexOutOfBoundsException UnsatisfiedLinkError UnsupportedClassVersionError
        UnsupportedOperationException VerifyError;
    "java/io": IOException;
}

impl Throwable {
    pub fn class(self) -> &'static KnownClass {
        &CLASSES[self as usize]
    }
}

pub(crate) static MESSAGE: KnownField = KnownField::new("java/lang/Throwable", "detailMessage");
pub(crate) static CAUSE: KnownField = KnownField::new("java/lang/Throwable", "cause");

/// How many errors from a full heap have a stack trace.
const TRACED_SPARES: usize = 16;

/// The `OutOfMemoryError`s that are thrown when there is no room to make one.
pub(crate) struct Spares {
    /// Each is thrown once, and has room for its trace.
    traced: Mutex<Vec<Global>>,
    /// Serves all the rest, with no trace.
    shared: Global,
}

/// Readies the errors that are thrown when no Java code can run.
pub fn prepare_errors(t: &mut Thread) -> Result<()> {
    Throwable::StackOverflowError.class().initialize(t)?;
    let mut spare = |is_traced: bool| {
        t.scope(|t| {
            let error = bare_error(t, Throwable::OutOfMemoryError, Some("Java heap space"))?;
            is_traced.then(|| backtrace::reserve(t, error)).transpose()?;
            Ok(heap().globals.strong.insert(error.get(t)))
        })
    };
    let traced = (0..TRACED_SPARES).map(|_| spare(true)).collect::<Result<_>>()?;
    let spares = Spares { traced: Mutex::new(traced), shared: spare(false)? };
    vm().objects.spares.get_or_init(|| spares);
    Ok(())
}

impl Spares {
    fn throw(&self, t: &Thread) -> Thrown {
        let traced = self.traced.lock().pop();
        let error = traced.unwrap_or(self.shared).get(t).expect("a strong handle keeps its object");
        if let Some(handle) = traced {
            backtrace::fill_in_place(t, error);
            // Its trace keeps classes loaded, so it must be able to die.
            handle.set(t, None);
        }
        throw_object(t, error)
    }
}

#[cold]
pub fn throw(t: &mut Thread, kind: Throwable, message: impl Display) -> Thrown {
    throw_new(t, kind, Some(&message.to_string()), None)
}

#[cold]
pub fn throw_plain(t: &mut Thread, kind: Throwable) -> Thrown {
    throw_new(t, kind, None, None)
}

#[cold]
pub fn throw_null_pointer(t: &mut Thread) -> Thrown {
    throw_plain(t, Throwable::NullPointerException)
}

#[cold]
pub fn throw_new(t: &mut Thread, kind: Throwable, message: Option<&str>, cause: Option<Local>) -> Thrown {
    t.scope(|t| {
        let made = match message {
            Some(message) => {
                new_string(t, message).and_then(|m| WITH_MESSAGE[kind as usize].construct(t, &[m.into()]))
            }
            None => WITHOUT_MESSAGE[kind as usize].construct(t, &[]),
        };
        made.map_or_else(std::convert::identity, |exception| {
            if let Some(cause) = cause {
                exception.get(t).set_ref(&CAUSE, Some(cause.get(t)));
            }
            throw_object(t, exception.get(t))
        })
    })
}

pub fn throw_object(t: &Thread, exception: Obj<'_>) -> Thrown {
    t.pending.set(t, Some(exception));
    Thrown(())
}

#[cold]
pub fn throw_stack_overflow(t: &mut Thread) -> Thrown {
    throw_bare(t, Throwable::StackOverflowError, None)
}

#[cold]
pub fn throw_out_of_memory(t: &mut Thread, message: &str) -> Thrown {
    let Some(spares) = vm().objects.spares.get() else {
        vm().fatal(format_args!("the class library does not fit in memory ({message}): raise the limit"));
    };
    vm().watcher.out_of_memory(t, message);
    if t.out_of_memory.replace(true) {
        return spares.throw(t);
    }
    let thrown = throw_bare(t, Throwable::OutOfMemoryError, Some(message));
    t.out_of_memory.set(false);
    thrown
}

fn throw_bare(t: &mut Thread, kind: Throwable, message: Option<&str>) -> Thrown {
    t.scope(|t| {
        let error = bare_error(t, kind, message)?;
        backtrace::fill_in(t, error)?;
        Err::<Value, _>(throw_object(t, error.get(t)))
    })
    .expect_err("every path throws")
}

/// Makes an error without running its constructor, for which there may be no stack.
fn bare_error(t: &mut Thread, kind: Throwable, message: Option<&str>) -> Result<Local> {
    let class = kind.class().initialize(t)?;
    let message = message.map(|message| new_string(t, message)).transpose()?;
    let error = new_object(t, class)?;
    error.get(t).set_ref(&MESSAGE, message.map(|message| message.get(t)));
    Ok(error)
}

/// Takes the pending exception.
pub fn catch(t: &Thread, _: Thrown) -> Local {
    let exception = t.pending.get(t).expect("`Thrown` proves that an exception is pending").local();
    t.pending.set(t, None);
    exception
}

/// Whether the pending exception is an instance of `kind`.
pub fn pending_is(t: &Thread, kind: Throwable) -> bool {
    let pending = t.pending.get(t);
    pending.zip(kind.class().if_loaded()).is_some_and(|(pending, class)| pending.is_instance_of(class))
}

/// Throws `NullPointerException` for null.
#[inline]
pub fn require(t: &mut Thread, reference: Option<Local>) -> Result<Local> {
    reference.ok_or_else(|| throw_null_pointer(t))
}

/// An exception's class and message, its trace and its causes, read without running Java code.
pub fn describe(exception: Obj<'_>) -> String {
    let causes = std::iter::successors(Some(exception), |&e| e.get_ref(&CAUSE).filter(|&cause| cause != e));
    let texts = causes.take(8).map(|exception| {
        let message = text_in(exception, &MESSAGE).map_or(String::new(), |text| format!(": {text}"));
        let frames = backtrace::frames(exception).map(|(method, bci)| format!("\n\tat {method} @{bci}"));
        format!("{}{message}{}", exception.class(), frames.collect::<String>())
    });
    texts.collect::<Vec<_>>().join("\nCaused by: ")
}
