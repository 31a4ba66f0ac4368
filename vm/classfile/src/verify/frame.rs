//! The types of a method's locals and stack at one instruction.

use super::types::Type;
use super::{Verdict, ensure};
use crate::StackOp;

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// Locals past the end are `Top`.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// Whether a constructor has yet to call another on `this`.
    pub this_is_uninitialized: bool,
}

impl Frame {
    /// A frame as a descriptor or a stack map declares it.
    pub fn declared(locals: Vec<Type>, stack: Vec<Type>) -> Frame {
        Frame { this_is_uninitialized: locals.contains(&Type::UninitializedThis), locals, stack }
    }

    pub fn local(&self, index: usize) -> Type {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    pub fn set_local(&mut self, index: usize, ty: Type) {
        let end = index + ty.slots().count();
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if index > 0 && self.locals[index - 1].is_wide() {
            self.locals[index - 1] = Type::Top;
        }
        self.locals[index..end].iter_mut().zip(ty.slots()).for_each(|(slot, ty)| *slot = ty);
    }

    pub fn push(&mut self, ty: Type) {
        self.stack.extend(ty.slots());
    }

    /// Pops a whole value, of one slot or two.
    pub fn pop(&mut self) -> Verdict<Type> {
        self.stack.pop_if(|slot| *slot == Type::SecondHalf);
        self.stack.pop().ok_or_else(|| super::VerifyFailure::Rejected("Operand stack underflow".into()))
    }

    pub fn rearrange(&mut self, op: StackOp) -> Verdict {
        let (taken, results) = op.shape();
        ensure!(self.stack.len() >= taken, "Operand stack underflow");
        let slots = &self.stack[self.stack.len() - taken..];
        // Each operation moves one or two runs of slots, and the second run is the first to be put back.
        let splits_value =
            [0, results.first().copied().unwrap_or(0)].iter().any(|&start| slots[start] == Type::SecondHalf);
        ensure!(!splits_value, "Attempt to split long or double on the stack");
        ensure!(!slots.contains(&Type::Top), "Attempt to use an unusable value on the stack");
        op.apply(&mut self.stack);
        Ok(())
    }

    /// Replaces every copy of a type.
    pub fn replace(&mut self, old: Type, new: Type) {
        self.locals
            .iter_mut()
            .chain(&mut self.stack)
            .filter(|slot| **slot == old)
            .for_each(|slot| *slot = new);
    }
}
