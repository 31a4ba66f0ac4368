//! Guards and traps, and the history that says where they may be used.

use molt_vm::ClassRef;
use molt_vm::engine::code::compilations;
use molt_vm::model::ClassState;
use molt_vm::runtime::link::Assumption;

use super::frame::Path;
use super::{Builder, Ended, Step};
use crate::mir::{
    Callee, Fault, Graph, Info, Op, Reason, RefInfo, Runtime, StateId, Terminator, Trap, Type, Value,
};
use crate::opt::Test;

/// The probability of what speculation would have ruled out, had it not happened before.
pub const RARE: f32 = 0.01;

impl Builder<'_> {
    /// Whether the current bytecode has never trapped for a reason, and the budget allows that it might.
    pub(super) fn may_speculate(&self, reason: Reason) -> bool {
        self.budget.may_risk(reason.into()) && !self.has_trapped(reason)
    }

    fn has_trapped(&self, reason: Reason) -> bool {
        compilations(&self.scope.method).has_trapped(self.scope.bci as u16, reason as u8)
    }

    /// The reason for trapping at a site that is not linked. One that the interpreter failed to link never will be.
    pub(super) fn unresolved(&self) -> Reason {
        let is_hopeless =
            self.has_trapped(Reason::Unresolved) && (self.scope.has_thrown() || self.budget.is_spent());
        if is_hopeless { Reason::Unsupported } else { Reason::Unresolved }
    }

    /// Unwraps what the linker has resolved, or traps.
    pub(super) fn linked<T>(&mut self, resolved: Option<T>) -> Step<T> {
        resolved.ok_or_else(|| self.trap(self.unresolved()))
    }

    /// Traps unless a class is linked. Until then its methods are unverified, and have no places in its tables.
    pub(super) fn require_linked(&mut self, class: ClassRef) -> Step {
        self.linked((class.state() >= ClassState::Linked).then_some(()))
    }

    pub(super) fn trap(&mut self, reason: Reason) -> Ended {
        let state = self.state();
        self.trap_to(reason, state)
    }

    pub(super) fn trap_to(&mut self, reason: Reason, state: StateId) -> Ended {
        let trap = Trap { reason, site: self.site(), state };
        self.asm.close(Terminator::Deoptimize(trap));
        Ended
    }

    /// Deoptimises unless a test holds.
    pub(super) fn guard(&mut self, test: Test, reason: Reason) -> Step {
        match self.asm.decide(test) {
            Some(true) => {}
            Some(false) => return Err(self.trap(reason)),
            None => self.emit_with_state(Op::Guard { expect: test.expect, reason }, &[test.value]),
        }
        Ok(())
    }

    /// Ends the block with a branch. Returns the paths on which the test holds and fails, if it can.
    pub(super) fn split(&mut self, test: Test, probability: f32) -> [Option<Path>; 2] {
        match self.asm.decide(test) {
            Some(true) => return [Some(self.suspend()), None],
            Some(false) => return [None, Some(self.suspend())],
            None => {}
        }
        let frequency = self.frequency();
        let [holds, fails] =
            [probability, 1.0 - probability].map(|share| self.asm.graph.add_block(frequency * share));
        let (if_true, if_false) = if test.expect { (holds, fails) } else { (fails, holds) };
        let mut paths =
            self.fork(Terminator::Branch { condition: test.value, if_true, if_false }, &[fails, holds]);
        [paths.pop(), paths.pop()]
    }

    /// Runs `rest` on a path, if there is one, and returns the path if it has not ended.
    pub(super) fn along(&mut self, path: Option<Path>, rest: impl FnOnce(&mut Self) -> Step) -> Option<Path> {
        self.resume(path?);
        rest(self).ok().map(|()| self.suspend())
    }

    /// Runs `otherwise` where a test fails, and carries on with both paths.
    pub(super) fn unless(
        &mut self,
        test: Test,
        probability: f32,
        otherwise: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        let [holds, fails] = self.split(test, probability);
        let fails = self.along(fails, otherwise);
        self.join(holds.into_iter().chain(fails).collect())
    }

    /// `usual` where a test holds, and what `otherwise` computes where it fails.
    pub(super) fn value_unless(
        &mut self,
        test: Test,
        probability: f32,
        usual: Value,
        otherwise: impl FnOnce(&mut Self) -> Step<Value>,
    ) -> Step<Value> {
        self.push(usual);
        self.unless(test, probability, |this| {
            this.pop();
            otherwise(this).map(|value| this.push(value))
        })?;
        Ok(self.pop())
    }

    /// Raises an exception unless a test holds. The interpreter does that, until it has happened here.
    pub(super) fn check(&mut self, test: Test, fault: Fault, details: &[Value]) -> Step {
        if self.asm.decide(test) == Some(true) {
            return Ok(());
        }
        if self.may_speculate(Reason::Fault) && !self.scope.has_faulted() {
            return self.guard(test, Reason::Fault);
        }
        if let Some(handler) = self.handler_that_ignores(fault) {
            return self.unless(test, 1.0 - RARE, |this| {
                this.frame.stack = vec![Some(this.asm.null())];
                Err(this.jump(handler))
            });
        }
        self.unless(test, 1.0 - RARE * RARE, |this| {
            let exception =
                this.effect(Op::Call(Callee::Runtime(Runtime::NewException(fault))), Type::Ref, details);
            Err(this.throw(exception))
        })
    }

    pub(super) fn check_not_null(&mut self, object: Value) -> Step {
        let is_null = self.asm.is_zero(object);
        self.check(!is_null, Fault::NullPointer, &[])
    }

    /// Relies on an assumption about the class of `object`.
    pub(super) fn assume(&mut self, assumption: Assumption, object: Value) {
        if let Assumption::SoleSubtype { is, .. } = assumption {
            self.keep_loaded(is);
        }
        add_once(&mut self.asm.graph.assumptions, assumption);
        // An argument is older than this activation, which began while the assumption held.
        if !self.asm.graph[Graph::ENTRY].params.contains(&object) {
            self.emit_with_state(Op::CheckAssumptions, &[]);
        }
        if let Assumption::SoleSubtype { is, .. } = assumption {
            self.asm.learn(object, Info::Ref(RefInfo::exactly(is)));
        }
    }

    /// Relies on an edition's being the current one. Only code that is compiled with an agent present checks that.
    pub(super) fn assume_current(&mut self, edition: ClassRef) {
        self.keep_loaded(edition);
        if !edition.is_redefinable() {
            return;
        }
        if Assumption::NoRedefinition.holds() {
            add_once(&mut self.asm.graph.unchecked, Assumption::NoRedefinition);
            add_once(&mut self.asm.graph.unchecked, Assumption::Current(edition));
        } else {
            add_once(&mut self.asm.graph.assumptions, Assumption::Current(edition));
            self.emit_with_state(Op::CheckAssumptions, &[]);
        }
    }
}

fn add_once(assumptions: &mut Vec<Assumption>, assumption: Assumption) {
    if !assumptions.contains(&assumption) {
        assumptions.push(assumption);
    }
}
