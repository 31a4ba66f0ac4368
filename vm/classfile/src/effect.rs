//! What each instruction does to the operand stack, in slots.

use crate::{Instruction, Kind, MethodDescriptor, Pool, StackOp};

#[derive(Clone, Copy, Debug)]
pub(crate) enum StackEffect {
    /// Pops some slots, then pushes a value unless its kind is `Void`.
    Replace {
        popped: u16,
        pushed: Kind,
    },
    Rearrange(StackOp),
}

impl StackEffect {
    /// The effect of an instruction whose pool operand, if it has one, is of the right sort.
    #[inline]
    pub fn of(class: &Pool, instruction: &Instruction) -> StackEffect {
        use Instruction::*;
        let field = |index| Kind::from_descriptor(class.descriptor(index));
        let (popped, pushed) = match *instruction {
            Stack(op) => return StackEffect::Rearrange(op),
            Nop | Increment { .. } | Goto(_) | Ret(_) => (0, Kind::Void),
            NullConst | New(_) | Jsr(_) => (0, Kind::Reference),
            IntConst(_) => (0, Kind::Int),
            LongConst(_) => (0, Kind::Long),
            FloatConst(_) => (0, Kind::Float),
            DoubleConst(_) => (0, Kind::Double),
            LoadConstant(index) => {
                (0, class.constant(index).loaded_kind().expect("the constant is loadable"))
            }
            Load(kind, _) => (0, kind),
            Store(kind, _) | Return(kind) => (kind.slots(), Kind::Void),
            ArrayLoad(kind) => (2, kind),
            ArrayStore(kind) => (2 + kind.slots(), Kind::Void),
            Arithmetic(op, kind) if op.is_shift() => (kind.slots() + 1, kind),
            Arithmetic(_, kind) => (2 * kind.slots(), kind),
            Negate(kind) => (kind.slots(), kind),
            Convert { from, to } => (from.slots(), to),
            Compare { kind, .. } => (2 * kind.slots(), Kind::Int),
            If { operands, .. } => (operands.popped().1, Kind::Void),
            Switch(_) | Throw | MonitorEnter | MonitorExit => (1, Kind::Void),
            GetStatic(index) => (0, field(index)),
            PutStatic(index) => (field(index).slots(), Kind::Void),
            GetField(index) => (1, field(index)),
            PutField(index) => (1 + field(index).slots(), Kind::Void),
            Invoke(kind, index) => {
                let descriptor = MethodDescriptor::new(class.descriptor(index));
                (descriptor.parameter_slots() + u16::from(kind.has_receiver()), descriptor.result_kind())
            }
            NewPrimitiveArray(_) | NewReferenceArray(_) | CheckCast(_) => (1, Kind::Reference),
            NewMultiArray { dimensions, .. } => (dimensions.into(), Kind::Reference),
            ArrayLength | InstanceOf(_) => (1, Kind::Int),
        };
        StackEffect::Replace { popped, pushed }
    }

    /// How many slots the instruction needs on the stack.
    pub fn taken(self) -> usize {
        match self {
            Self::Replace { popped, .. } => popped.into(),
            Self::Rearrange(op) => op.shape().0,
        }
    }

    #[inline]
    pub fn depth_after(self, depth: u16) -> u16 {
        match self {
            Self::Replace { popped, pushed } => depth - popped + pushed.slots(),
            Self::Rearrange(op) => {
                let (taken, results) = op.shape();
                depth - taken as u16 + results.len() as u16
            }
        }
    }

    /// Applies the effect to a model of the stack. `slot` models each slot of the value pushed, given the
    /// value's kind for the first and `Void` for a second.
    pub fn apply<T: Clone>(self, stack: &mut Vec<T>, slot: impl Fn(Kind) -> T) {
        match self {
            Self::Replace { popped, pushed } => {
                stack.truncate(stack.len() - usize::from(popped));
                stack.extend([pushed, Kind::Void].into_iter().take(pushed.slots().into()).map(slot));
            }
            Self::Rearrange(op) => op.apply(stack),
        }
    }
}
