//! Resolving each site once.
//!
//! Threads resolve without a lock. The first outcome to be recorded is the one that all of them get.

use std::sync::Arc;

use crate::heap::Local;
use crate::model::{CallTarget, ClassRef, FieldRef, LinkFailure, Loadable, Outcome, Site};
use crate::runtime::exception::{CAUSE, MESSAGE};
use crate::runtime::known::KnownMethod;
use crate::runtime::load::depend_on;
use crate::runtime::{
    Result, Throwable, call, catch, new_object, new_string, pending_is, text_in, throw_object,
};
use crate::thread::Thread;

static NEW_THROWABLE: KnownMethod =
    KnownMethod::new("java/lang/Throwable", "<init>", "(Ljava/lang/String;Ljava/lang/Throwable;)V");

/// What a site can resolve to.
pub(super) trait Resolved: Copy {
    fn wrap(self) -> Outcome;
    fn unwrap(outcome: &Outcome) -> Option<Self>;
}

macro_rules! resolved {
    ($($variant:ident($type:ty)),*) => {$(
        impl Resolved for $type {
            fn wrap(self) -> Outcome {
                Outcome::$variant(self)
            }

            fn unwrap(outcome: &Outcome) -> Option<Self> {
                if let Outcome::$variant(value) = outcome { Some(*value) } else { None }
            }
        }
    )*};
}

resolved!(Class(ClassRef), Field(FieldRef), Call(CallTarget), Constant(Loadable));

pub(super) fn already_resolved<T: Resolved>(class: ClassRef, site: Site) -> Option<T> {
    T::unwrap(class.linkage.resolved.read().get(&site)?)
}

/// The site's outcome, which `resolve` finds if there is none yet.
pub(super) fn resolve_once<T: Resolved>(
    t: &mut Thread,
    class: ClassRef,
    site: Site,
    resolve: impl FnOnce(&mut Thread) -> Result<T>,
) -> Result<T> {
    let outcomes = &class.linkage.resolved;
    let record = |outcome| outcomes.write().entry(site).or_insert(outcome).clone();
    let known = outcomes.read().get(&site).cloned();
    t.scope(|t| {
        let outcome = match known.ok_or(()).or_else(|()| resolve(t).map(|value| record(value.wrap()))) {
            Ok(outcome) => outcome,
            Err(thrown) if !pending_is(t, Throwable::LinkageError) => return Err(thrown),
            Err(thrown) => {
                let error = catch(t, thrown);
                let failure = Arc::new(describe_failure(t, class, error, true)?);
                match record(Outcome::Failed(failure.clone())) {
                    Outcome::Failed(first) if Arc::ptr_eq(&first, &failure) => {
                        return Err(throw_object(t, error.get(t)));
                    }
                    earlier => earlier,
                }
            }
        };
        match outcome {
            Outcome::Failed(failure) => {
                recreate(t, &failure).and_then(|error| Err(throw_object(t, error.get(t))))
            }
            outcome => Ok(T::unwrap(&outcome).expect("a site resolves to one sort of thing")),
        }
    })
}

fn describe_failure(t: &mut Thread, owner: ClassRef, error: Local, with_cause: bool) -> Result<LinkFailure> {
    let error = error.get(t);
    let (class, message) = (error.class(), text_in(error, &MESSAGE));
    let cause =
        error.get_ref(&CAUSE).filter(|&cause| with_cause && cause != error).map(|cause| cause.local());
    depend_on(t, owner.unit(), class)?;
    let cause = cause.map(|cause| describe_failure(t, owner, cause, false)).transpose()?;
    Ok(LinkFailure { class, message, cause: cause.map(Box::new) })
}

/// Runs only `Throwable`'s constructor, since the class may have no suitable one of its own.
fn recreate(t: &mut Thread, failure: &LinkFailure) -> Result<Local> {
    let cause = failure.cause.as_ref().map(|cause| recreate(t, cause)).transpose()?;
    let message = failure.message.as_ref().map(|message| new_string(t, message)).transpose()?;
    let error = new_object(t, failure.class)?;
    let constructor = NEW_THROWABLE.get(t)?;
    call(t, constructor, &[error.into(), message.into(), cause.into()])?;
    Ok(error)
}
