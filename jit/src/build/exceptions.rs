//! Throwing and catching. All the exceptions that the same handlers cover meet in one dispatch block,
//! which is only a trap until the interpreter has seen one arrive.

use molt_classfile::{Bci, Instruction, SlotKind};
use molt_vm::Throwable;
use molt_vm::runtime::resolve;

use super::parse::Scope;
use super::{Builder, Ended};
use crate::mir::{Fault, OnNull, Op, Reason, Resume, Terminator, Type, Value};

/// How often a call that has been seen to throw is taken to do so.
const THROWING: f32 = 0.01;

fn exception_for(fault: Fault) -> Throwable {
    match fault {
        Fault::NullPointer => Throwable::NullPointerException,
        Fault::IndexOutOfBounds => Throwable::ArrayIndexOutOfBoundsException,
        Fault::DivisionByZero => Throwable::ArithmeticException,
        Fault::ClassCast => Throwable::ClassCastException,
        Fault::ArrayStore => Throwable::ArrayStoreException,
        Fault::NegativeArraySize => Throwable::NegativeArraySizeException,
    }
}

impl Scope {
    pub fn has_thrown(&self) -> bool {
        self.profile.is_some_and(|profile| profile.has_thrown(self.bci))
    }

    /// Whether the interpreter has seen the current bytecode raise an exception of its own.
    pub fn has_faulted(&self) -> bool {
        let decoded = || Instruction::decode(self.method.code()?.bytecode, self.bci).ok();
        self.has_thrown() && !matches!(decoded(), Some((Instruction::Invoke(..) | Instruction::Throw, _)))
    }

    /// Whether an exception at the current bytecode gives this method something to do.
    fn intercepts(&self) -> bool {
        self.lock.is_some() || self.map.blocks[self.block].dispatch.is_some()
    }
}

impl Builder<'_> {
    /// Follows the exception of the node just emitted, unless it would simply leave the compiled frame.
    pub(super) fn add_exception_edge(&mut self) {
        if !self.scope.intercepts()
            && !self.callers.iter().any(Scope::intercepts)
            && self.frame.monitors.is_empty()
        {
            return;
        }
        let (frequency, share) = (self.frequency(), if self.scope.has_thrown() { THROWING } else { 0.0 });
        let [normal, handler] =
            [frequency, frequency * share].map(|frequency| self.asm.graph.add_block(frequency));
        let mut paths = self.fork(Terminator::Catch { normal, handler }, &[normal, handler]);
        self.along(paths.pop(), |this| {
            let exception = this.asm.op(Op::CaughtException, Type::Ref, &[]);
            Err(this.throw(exception))
        });
        self.resume(paths.swap_remove(0));
    }

    /// Throws a non-null exception at the current bytecode.
    pub(super) fn throw(&mut self, exception: Value) -> Ended {
        self.frame.stack = vec![Some(exception)];
        self.state = None;
        let Some(dispatch) = self.scope.map.blocks[self.scope.block].dispatch else {
            return self.throw_to_caller(exception);
        };
        self.scope.progress[dispatch].has_caught |= self.scope.has_thrown();
        self.jump_to_block(dispatch)
    }

    /// The handler, in this method, that would catch a fault here and drop the exception unseen.
    pub(super) fn handler_that_ignores(&self, fault: Fault) -> Option<Bci> {
        let (Scope { method, map, block, .. }, thrown) =
            (&self.scope, exception_for(fault).class().if_loaded()?);
        for handler in &map.blocks[map.blocks[*block].dispatch?].handlers {
            if !thrown.is_subtype_of(resolve::resolved_class(method.class, handler.catch_type?)?) {
                continue;
            }
            let is_dropped = match Instruction::decode(method.code()?.bytecode, handler.target).ok()? {
                (Instruction::Store(_, local), next) => {
                    method.flow().slots(next).locals()[usize::from(local)] == SlotKind::Dead
                }
                _ => false,
            };
            return (is_dropped && map.at(handler.target) > *block).then_some(handler.target);
        }
        None
    }

    pub(super) fn choose_handler(&mut self, index: usize) -> Ended {
        let exception = self.frame.stack[0].expect("a dispatch block starts with the exception");
        if !self.scope.progress[index].has_caught && self.may_speculate(Reason::Handler) {
            return self.trap_throwing(Reason::Handler, exception);
        }
        for handler in self.scope.map.blocks[index].handlers.clone() {
            let Some(catch_type) = handler.catch_type else { return self.jump(handler.target) };
            let Some(class) = resolve::resolved_class(self.scope.method.class, catch_type) else {
                return self.trap_throwing(self.unresolved(), exception);
            };
            let is_caught = self.test_type(exception, class, OnNull::Impossible);
            let [caught, missed] = self.split(is_caught, 0.5);
            self.along(caught, |this| Err(this.jump(handler.target)));
            let Some(missed) = missed else { return Ended };
            self.resume(missed);
        }
        self.throw_to_caller(exception)
    }

    fn throw_to_caller(&mut self, exception: Value) -> Ended {
        if !self.frame.monitors.is_empty() {
            return self.trap_throwing(Reason::Unsupported, exception);
        }
        let path = self.leave_method(Some(exception));
        self.scope.escaping.push(path);
        Ended
    }

    fn trap_throwing(&mut self, reason: Reason, exception: Value) -> Ended {
        let state = self.snapshot(Resume::Throw, vec![Some(exception)]);
        self.trap_to(reason, state)
    }
}
