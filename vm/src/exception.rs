//! Throwing from Rust. The exception waits in the thread, and [`Thrown`] says that it is there.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::backtrace;
use crate::dump::{self, Occasion};
use crate::heap::{Global, Local, Obj};
use crate::known::{KnownClass, KnownField, KnownMethod};
use crate::thread::Thread;
use crate::value::Value;
use crate::vm;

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
struct Spares {
    /// Each is thrown once, and has room for its trace.
    traced: Mutex<Vec<Global>>,
    /// Serves all the rest, with no trace.
    shared: Global,
}

static SPARES: OnceLock<Spares> = OnceLock::new();

/// Readies the errors that are thrown when no Java code can run.
pub fn prepare_errors(t: &mut Thread) -> Result<()> {
    Throwable::StackOverflowError.class().initialize(t)?;
    let mut spare = |is_traced: bool| {
        t.scope(|t| {
            let error = t.bare_error(Throwable::OutOfMemoryError, Some("Java heap space"))?;
            is_traced.then(|| backtrace::reserve(t, error)).transpose()?;
            Ok(vm().globals.strong.insert(error.get(t)))
        })
    };
    let traced = (0..TRACED_SPARES).map(|_| spare(true)).collect::<Result<_>>()?;
    let spares = Spares { traced: Mutex::new(traced), shared: spare(false)? };
    SPARES.get_or_init(|| spares);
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
        t.throw_object(error)
    }
}

impl Thread {
    #[cold]
    pub fn throw(&mut self, kind: Throwable, message: impl Display) -> Thrown {
        self.throw_new(kind, Some(&message.to_string()), None)
    }

    #[cold]
    pub fn throw_plain(&mut self, kind: Throwable) -> Thrown {
        self.throw_new(kind, None, None)
    }

    #[cold]
    pub fn throw_null_pointer(&mut self) -> Thrown {
        self.throw_plain(Throwable::NullPointerException)
    }

    #[cold]
    pub fn throw_new(&mut self, kind: Throwable, message: Option<&str>, cause: Option<Local>) -> Thrown {
        self.scope(|t| {
            let made = match message {
                Some(message) => {
                    t.new_string(message).and_then(|m| WITH_MESSAGE[kind as usize].construct(t, &[m.into()]))
                }
                None => WITHOUT_MESSAGE[kind as usize].construct(t, &[]),
            };
            made.map_or_else(std::convert::identity, |exception| {
                if let Some(cause) = cause {
                    exception.get(t).set_ref(&CAUSE, Some(cause.get(t)));
                }
                t.throw_object(exception.get(t))
            })
        })
    }

    pub fn throw_object(&self, exception: Obj<'_>) -> Thrown {
        self.pending.set(Some(exception));
        Thrown(())
    }

    #[cold]
    pub fn throw_stack_overflow(&mut self) -> Thrown {
        self.throw_bare(Throwable::StackOverflowError, None)
    }

    #[cold]
    pub fn throw_out_of_memory(&mut self, message: &str) -> Thrown {
        let Some(spares) = SPARES.get() else {
            vm().fatal(format_args!("the class library does not fit in memory ({message}): raise the limit"));
        };
        if dump::is_wanted(Occasion::OutOfMemory) {
            self.blocking(|| dump::take(Occasion::OutOfMemory));
        }
        if vm().options.exit_on_out_of_memory {
            // The words and the status are HotSpot's, which supervisors look for.
            let _ = writeln!(std::io::stdout(), "Terminating due to java.lang.OutOfMemoryError: {message}");
            self.halt(3);
        }
        if self.out_of_memory.replace(true) {
            return spares.throw(self);
        }
        let thrown = self.throw_bare(Throwable::OutOfMemoryError, Some(message));
        self.out_of_memory.set(false);
        thrown
    }

    fn throw_bare(&mut self, kind: Throwable, message: Option<&str>) -> Thrown {
        self.scope(|t| {
            let error = t.bare_error(kind, message)?;
            backtrace::fill_in(t, error)?;
            Err::<Value, _>(t.throw_object(error.get(t)))
        })
        .expect_err("every path throws")
    }

    /// Makes an error without running its constructor, for which there may be no stack.
    fn bare_error(&mut self, kind: Throwable, message: Option<&str>) -> Result<Local> {
        let class = kind.class().initialize(self)?;
        let message = message.map(|message| self.new_string(message)).transpose()?;
        let error = self.new_object(class)?;
        error.get(self).set_ref(&MESSAGE, message.map(|message| message.get(self)));
        Ok(error)
    }

    /// Takes the pending exception.
    pub fn catch(&self, _: Thrown) -> Local {
        let exception = self.pending.get(self).expect("`Thrown` proves that an exception is pending").local();
        self.pending.set(None);
        exception
    }

    /// Whether the pending exception is an instance of `kind`.
    pub fn pending_is(&self, kind: Throwable) -> bool {
        let pending = self.pending.get(self);
        pending.zip(kind.class().if_loaded()).is_some_and(|(pending, class)| pending.is_instance_of(class))
    }

    /// Throws `NullPointerException` for null.
    #[inline]
    pub fn require(&mut self, reference: Option<Local>) -> Result<Local> {
        reference.ok_or_else(|| self.throw_null_pointer())
    }
}

/// An exception's class and message, its trace and its causes, read without running Java code.
pub fn describe(exception: Obj<'_>) -> String {
    let causes = std::iter::successors(Some(exception), |&e| e.get_ref(&CAUSE).filter(|&cause| cause != e));
    let texts = causes.take(8).map(|exception| {
        let message =
            exception.get_ref(&MESSAGE).map_or(String::new(), |m| format!(": {}", m.to_rust_string()));
        let frames = backtrace::frames(exception).map(|(method, bci)| format!("\n\tat {method} @{bci}"));
        format!("{}{message}{}", exception.class(), frames.collect::<String>())
    });
    texts.collect::<Vec<_>>().join("\nCaused by: ")
}
