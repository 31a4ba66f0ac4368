//! Giving loaded classes new code.
//!
//! Each gets a later [edition](crate::model::Class::principal). While the world is stopped, its methods are
//! forwarded to that edition, and the compiled code that has inlined the one before is retired. Frames go on
//! in the edition that they began in, which a collection frees once none is left.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use molt_gc_api::Object;

use crate::continuation::{self, Parked};
use crate::engine::code::{self, CompiledFrame};
use crate::engine::{PhysicalFrame, StackVisitor, physical_frames};
use crate::heap::Mirrored;
use crate::model::{Body, ClassRef};
use crate::runtime::known::KnownField;
use crate::runtime::link::Assumption;
use crate::runtime::load::new_edition;
use crate::runtime::native::ClassBytes;
use crate::runtime::{Result, vm};
use crate::thread::Thread;

static NEWEST: KnownField = KnownField::new("java/lang/Class", "vmEdition");

/// Has compiled code check, from now on, that what it has inlined is still current.
pub fn expect_redefinition(t: &mut Thread) {
    if !vm().classes.expects_redefinition.swap(true, SeqCst) {
        while_stopped(t, || code::outdate(&[Assumption::NoRedefinition.subject()]));
    }
}

/// Redefines all of the classes, or none. The caller keeps them loaded.
///
/// # Panics
/// If one is not [redefinable](crate::model::Class::is_redefinable).
pub fn redefine_classes(t: &mut Thread, changes: Vec<(ClassRef, ClassBytes)>) -> Result<()> {
    expect_redefinition(t);
    t.scope(|t| {
        let editions = changes.into_iter().map(|(class, bytes)| t.pinned(|t| new_edition(t, class, bytes)));
        let editions: Vec<_> = editions.collect::<Result<_>>()?;
        let _one_at_a_time = t.blocking(|| vm().classes.redefining.lock());
        let outgoing: Vec<_> = editions.iter().map(|edition| edition.current_edition()).collect();
        // Threads enter an edition without reading its mirror, so a concurrent trace may learn of it only here.
        outgoing.iter().for_each(|edition| _ = edition.mirror(t).local());
        let subjects: Vec<_> =
            outgoing.iter().map(|&edition| Assumption::Current(edition).subject()).collect();
        let is_still_run = while_stopped(t, || {
            editions.iter().copied().for_each(make_current);
            code::outdate(&subjects);
            has_unchecked_frame(&subjects)
        });
        for edition in editions {
            edition.principal().mirror(t).set_ref(&NEWEST, Some(edition.mirror(t)));
        }
        if is_still_run {
            crate::say!(
                "molt: warning: a method that has been running since before the agent was loaded may use the \
                 old code of a redefined class until it returns; -XX:+EnableDynamicAgentLoading prevents this"
            );
        }
        Ok(())
    })
}

fn while_stopped<R>(t: &mut Thread, work: impl FnOnce() -> R) -> R {
    t.blocking(|| {
        vm().threads.stop_all();
        let result = work();
        // SAFETY: stopped just above.
        unsafe { vm().threads.resume_all() };
        result
    })
}

/// The world is stopped, so no thread is between choosing a method and having its frame.
fn make_current(edition: ClassRef) {
    let principal = edition.principal();
    for successor in edition.methods.iter().filter(|method| method.body == Body::Bytecode) {
        let method = principal.method_with(successor.signature()).expect("editions have the same methods");
        code::forward(method, successor.this());
    }
    principal.linkage.edition.newest.store(edition.address(), Relaxed);
}

/// Whether some frame has inlined one of these editions and does not check for its end. The world is stopped.
fn has_unchecked_frame(editions: &[usize]) -> bool {
    let mut search = UncheckedFrames { editions, found: false };
    let mut may_exist = false;
    code::visit(0..usize::MAX, |code| may_exist |= search.concerns(code));
    if !may_exist {
        return false;
    }
    for carrier in vm().threads.carriers() {
        // SAFETY: the carrier is stopped, so its contexts stay mounted and do not run.
        unsafe { carrier.mounted().as_ref() }.contexts().for_each(|context| search.walk(context));
    }
    continuation::each_parked(0, |_, parked| match parked {
        Parked::Frames(context) => search.walk(context),
        Parked::Roots(visit_roots) => visit_roots(&mut search),
    });
    search.found
}

struct UncheckedFrames<'a> {
    editions: &'a [usize],
    found: bool,
}

impl UncheckedFrames<'_> {
    fn concerns(&self, code: &code::Code) -> bool {
        code.rests_on(&[Assumption::NoRedefinition.subject()]) && code.rests_on(self.editions)
    }

    fn walk(&mut self, context: &Thread) {
        for frame in physical_frames(context) {
            if let PhysicalFrame::Compiled(frame) = frame {
                self.compiled(&frame);
            }
        }
    }
}

impl StackVisitor for UncheckedFrames<'_> {
    fn slot(&mut self, _: *mut Object) {}

    fn class(&mut self, _: ClassRef) {}

    fn compiled(&mut self, frame: &CompiledFrame) {
        self.found |= self.concerns(frame.code());
    }
}
