//! Throwing, examining and clearing the pending exception.

use std::io::Write;
use std::ops::ControlFlow::Continue;

use molt_classfile::Utf8;
use molt_vm::heap::{Root, current_thread};
use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::{self, catch, construct, link, thread_name, throw_object, walk};
use molt_vm::{Local, Result, Thread, Throwable, Thrown};

use super::env::{CText, Env, FAILED, OK, Succeeded, enter, serve};
use super::references::Ref;
use super::strings::string_from_c;

static PRINT_STACK_TRACE: KnownMethod = KnownMethod::new("java/lang/Throwable", "printStackTrace", "()V");

/// Throws what `make` returns. The status says whether that exception is the one now pending.
fn throw_made(make: impl FnOnce(&mut Thread) -> Result<Local>) -> i32 {
    let mut status = FAILED;
    serve(|t| -> Result<Succeeded> {
        let exception = make(t)?;
        status = OK;
        Err(throw_object(t, exception.get(t)))
    });
    status
}

pub extern "C" fn throw(_: Env, exception: Ref) -> i32 {
    throw_made(|t| exception.require(t))
}

pub extern "C" fn throw_new(_: Env, class: Ref, message: CText) -> i32 {
    throw_made(|t| {
        let class = class.class(t)?;
        link::initialize(t, class)?;
        let message = message.get().map(|text| string_from_c(t, text).map(Into::into)).transpose()?;
        let descriptor = Utf8::from_ascii(if message.is_some() { "(Ljava/lang/String;)V" } else { "()V" });
        match class.declared_method(Utf8::from_ascii("<init>"), descriptor) {
            Some(constructor) => construct(t, constructor, message.as_slice()),
            None => {
                let parameter = if message.is_some() { "java.lang.String" } else { "" };
                let message = format!("{class}: method 'void <init>({parameter})' not found");
                Err(runtime::throw(t, Throwable::NoSuchMethodError, message))
            }
        }
    })
}

pub extern "C" fn exception_occurred(_: Env) -> Ref {
    enter(|t| Ref::new_local(t, t.pending.get(t)))
}

pub extern "C" fn exception_check(_: Env) -> bool {
    enter(|t| t.pending.get(t).is_some())
}

pub extern "C" fn exception_clear(_: Env) {
    enter(|t| t.pending.set(t, None));
}

pub extern "C" fn exception_describe(_: Env) {
    enter(|t| {
        t.scope(|t| {
            let Err(thrown) = Thrown::check(t) else { return };
            let exception = catch(t, thrown);
            let heading = format!("Exception in thread \"{}\" ", thread_name(current_thread(t)));
            let _unprintable = t.blocking(|| std::io::stderr().write_all(heading.as_bytes()));
            let _unprintable = PRINT_STACK_TRACE.call(t, &[exception.into()]);
            t.pending.set(t, None);
        });
    });
}

pub extern "C" fn fatal_error(_: Env, message: CText) {
    molt_vm::say!("FATAL ERROR in native method: {}", message.get().map(Utf8::to_str).unwrap_or_default());
    enter(|t| {
        walk(t, &mut |frame| {
            molt_vm::say!("\tat {} @{}", frame.method, frame.bci);
            Continue(())
        })
    });
    std::process::abort();
}
