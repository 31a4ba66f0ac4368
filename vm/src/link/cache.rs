//! A class's memory of what its symbolic references resolved to, or how they failed (JVMS 5.4.3).
//!
//! Threads resolve without a lock. The first outcome to be recorded is the one that all of them get.

use std::sync::Arc;

use hashbrown::HashMap;
use molt_classfile::InvokeKind;
use parking_lot::RwLock;

use super::{CallTarget, Loadable};
use crate::exception::{CAUSE, MESSAGE, Result, Throwable};
use crate::heap::Local;
use crate::known::KnownMethod;
use crate::model::{Class, ClassRef, FieldRef};
use crate::thread::Thread;

static NEW_THROWABLE: KnownMethod =
    KnownMethod::new("java/lang/Throwable", "<init>", "(Ljava/lang/String;Ljava/lang/Throwable;)V");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Site {
    /// A pool entry.
    Entry(u16),
    /// A pool entry, as one sort of call uses it.
    Call(u16, InvokeKind),
    /// An `invokedynamic` instruction.
    Instruction { method: u16, bci: u16 },
}

#[derive(Clone)]
pub(super) enum Outcome {
    Class(ClassRef),
    Field(FieldRef),
    Call(CallTarget),
    Constant(Loadable),
    Failed(Arc<Failure>),
}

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

#[derive(Default)]
pub(super) struct Cache(RwLock<HashMap<Site, Outcome>>);

impl Class {
    pub(super) fn already_resolved<T: Resolved>(&self, site: Site) -> Option<T> {
        T::unwrap(self.linkage.resolved.0.read().get(&site)?)
    }

    /// The site's outcome, which `resolve` finds if there is none yet.
    pub(super) fn resolve_once<T: Resolved>(
        &self,
        t: &mut Thread,
        site: Site,
        resolve: impl FnOnce(&mut Thread) -> Result<T>,
    ) -> Result<T> {
        let outcomes = &self.linkage.resolved.0;
        let record = |outcome| outcomes.write().entry(site).or_insert(outcome).clone();
        let known = outcomes.read().get(&site).cloned();
        t.scope(|t| {
            let outcome = match known.ok_or(()).or_else(|()| resolve(t).map(|value| record(value.wrap()))) {
                Ok(outcome) => outcome,
                Err(thrown) if !t.pending_is(Throwable::LinkageError) => return Err(thrown),
                Err(thrown) => {
                    let error = t.catch(thrown);
                    let failure = Arc::new(Failure::of(t, self, error, true)?);
                    match record(Outcome::Failed(failure.clone())) {
                        Outcome::Failed(first) if Arc::ptr_eq(&first, &failure) => {
                            return Err(t.throw_object(error.get(t)));
                        }
                        earlier => earlier,
                    }
                }
            };
            match outcome {
                Outcome::Failed(failure) => Err(failure.throw(t)),
                outcome => Ok(T::unwrap(&outcome).expect("a site resolves to one sort of thing")),
            }
        })
    }
}

/// Enough of an error to throw its like again. The error itself would keep its whole trace loaded.
pub(super) struct Failure {
    class: ClassRef,
    message: Option<String>,
    cause: Option<Box<Failure>>,
}

impl Failure {
    fn of(t: &mut Thread, owner: &Class, error: Local, with_cause: bool) -> Result<Self> {
        let error = error.get(t);
        let (class, message) = (error.class(), error.get_ref(&MESSAGE).map(|text| text.to_rust_string()));
        let cause =
            error.get_ref(&CAUSE).filter(|&cause| with_cause && cause != error).map(|cause| cause.local());
        owner.unit().depend_on(t, class)?;
        let cause = cause.map(|cause| Self::of(t, owner, cause, false)).transpose()?;
        Ok(Self { class, message, cause: cause.map(Box::new) })
    }

    fn throw(&self, t: &mut Thread) -> crate::exception::Thrown {
        self.recreate(t).map_or_else(std::convert::identity, |error| t.throw_object(error.get(t)))
    }

    /// Runs only `Throwable`'s constructor, since the class may have no suitable one of its own.
    fn recreate(&self, t: &mut Thread) -> Result<Local> {
        let cause = self.cause.as_ref().map(|cause| cause.recreate(t)).transpose()?;
        let message = self.message.as_ref().map(|message| t.new_string(message)).transpose()?;
        let error = t.new_object(self.class)?;
        let constructor = NEW_THROWABLE.get(t)?;
        t.call(constructor, &[error.into(), message.into(), cause.into()])?;
        Ok(error)
    }
}
