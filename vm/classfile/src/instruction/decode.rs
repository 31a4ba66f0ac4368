//! From opcodes to instructions. Opcodes come in runs that differ only in type or operation, so most
//! rows below index a small table with the opcode's position in its run.

use super::opcode::TABLESWITCH;
use super::{ArithmeticOp, Bci, Comparands, Condition, Instruction, InvokeKind, StackOp, Switch};
use crate::Kind::{self, Boolean, Byte, Char, Double, Float, Int, Long, Reference, Short, Void};
use crate::reader::{Reader, Truncated};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("Instruction runs past the end of the code")]
    Truncated,
    #[error("Bad instruction: {0:#04x}")]
    BadOpcode(u8),
    #[error("Bad operand for instruction {0:#04x}")]
    BadOperand(u8),
}

impl From<Truncated> for DecodeError {
    fn from(_: Truncated) -> Self {
        DecodeError::Truncated
    }
}

const KINDS: [Kind; 8] = [Int, Long, Float, Double, Reference, Byte, Char, Short];
const NEWARRAY_KINDS: [Kind; 8] = [Boolean, Char, Float, Double, Byte, Short, Int, Long];
const CONVERSIONS: [(Kind, Kind); 15] = [
    (Int, Long),
    (Int, Float),
    (Int, Double),
    (Long, Int),
    (Long, Float),
    (Long, Double),
    (Float, Int),
    (Float, Long),
    (Float, Double),
    (Double, Int),
    (Double, Long),
    (Double, Float),
    (Int, Byte),
    (Int, Char),
    (Int, Short),
];
const COMPARISONS: [(Kind, i8); 5] = [(Long, 0), (Float, -1), (Float, 1), (Double, -1), (Double, 1)];
const CONDITIONS: [Condition; 6] = {
    use Condition::*;
    [Eq, Ne, Lt, Ge, Gt, Le]
};
const ARITHMETIC_OPS: [ArithmeticOp; 11] = {
    use ArithmeticOp::*;
    [Add, Sub, Mul, Div, Rem, Shl, Shr, Ushr, And, Or, Xor]
};
const STACK_OPS: [StackOp; 9] = {
    use StackOp::*;
    [Pop, Pop2, Dup, DupX1, DupX2, Dup2, Dup2X1, Dup2X2, Swap]
};

impl<'a> Instruction<'a> {
    /// The instruction at `bci`, and the index of the next. Branch targets are not checked.
    #[inline(always)]
    pub fn decode(bytecode: &'a [u8], bci: Bci) -> Result<(Instruction<'a>, Bci), DecodeError> {
        use Instruction::*;
        let mut reader = Reader::new(bytecode.get(bci as usize..).ok_or(Truncated)?);
        let r = &mut reader;
        let opcode = r.u8()?;
        let after = |first: u8| usize::from(opcode - first);
        let near = |r: &mut Reader| r.u16().map(|offset| bci.wrapping_add_signed((offset as i16).into()));
        let branch = |r: &mut Reader, first, operands| {
            near(r).map(|target| If { cond: CONDITIONS[after(first)], operands, target })
        };
        let instruction = match opcode {
            0 => Nop,
            1 => NullConst,
            2..=8 => IntConst(i32::from(opcode) - 3),
            9..=10 => LongConst((opcode - 9).into()),
            11..=13 => FloatConst((opcode - 11).into()),
            14..=15 => DoubleConst((opcode - 14).into()),
            16 => IntConst((r.u8()? as i8).into()),
            17 => IntConst((r.u16()? as i16).into()),
            18 => LoadConstant(r.u8()?.into()),
            19..=20 => LoadConstant(r.u16()?),
            21..=25 => Load(KINDS[after(21)], r.u8()?.into()),
            26..=45 => Load(KINDS[after(26) / 4], after(26) as u16 % 4),
            46..=53 => ArrayLoad(KINDS[after(46)]),
            54..=58 => Store(KINDS[after(54)], r.u8()?.into()),
            59..=78 => Store(KINDS[after(59) / 4], after(59) as u16 % 4),
            79..=86 => ArrayStore(KINDS[after(79)]),
            87..=95 => Stack(STACK_OPS[after(87)]),
            96..=115 => Arithmetic(ARITHMETIC_OPS[after(96) / 4], KINDS[after(96) % 4]),
            116..=119 => Negate(KINDS[after(116)]),
            120..=131 => Arithmetic(ARITHMETIC_OPS[5 + after(120) / 2], KINDS[after(120) % 2]),
            132 => Increment { local: r.u8()?.into(), by: (r.u8()? as i8).into() },
            133..=147 => Convert { from: CONVERSIONS[after(133)].0, to: CONVERSIONS[after(133)].1 },
            148..=152 => Compare { kind: COMPARISONS[after(148)].0, unordered: COMPARISONS[after(148)].1 },
            153..=158 => branch(r, 153, Comparands::IntAndZero)?,
            159..=164 => branch(r, 159, Comparands::Ints)?,
            165..=166 => branch(r, 165, Comparands::References)?,
            167 => Goto(near(r)?),
            168 => Jsr(near(r)?),
            169 => Ret(r.u8()?.into()),
            170..=171 => Switch(decode_switch(r, opcode, bci)?),
            172..=176 => Return(KINDS[after(172)]),
            177 => Return(Void),
            178 => GetStatic(r.u16()?),
            179 => PutStatic(r.u16()?),
            180 => GetField(r.u16()?),
            181 => PutField(r.u16()?),
            182 => Invoke(InvokeKind::Virtual, r.u16()?),
            183 => Invoke(InvokeKind::Special, r.u16()?),
            184 => Invoke(InvokeKind::Static, r.u16()?),
            185..=186 => match (opcode, r.u16()?, r.u8()?, r.u8()?) {
                (185, method, _argument_slots, 0) => Invoke(InvokeKind::Interface, method),
                (186, call_site, 0, 0) => Invoke(InvokeKind::Dynamic, call_site),
                _ => return Err(DecodeError::BadOperand(opcode)),
            },
            187 => New(r.u16()?),
            188 => match r.u8()? {
                code @ 4..=11 => NewPrimitiveArray(NEWARRAY_KINDS[usize::from(code - 4)]),
                _ => return Err(DecodeError::BadOperand(opcode)),
            },
            189 => NewReferenceArray(r.u16()?),
            190 => ArrayLength,
            191 => Throw,
            192 => CheckCast(r.u16()?),
            193 => InstanceOf(r.u16()?),
            194 => MonitorEnter,
            195 => MonitorExit,
            196 => match (usize::from(r.u8()?), r.u16()?) {
                (widened @ 21..=25, local) => Load(KINDS[widened - 21], local),
                (widened @ 54..=58, local) => Store(KINDS[widened - 54], local),
                (132, local) => Increment { local, by: (r.u16()? as i16).into() },
                (169, local) => Ret(local),
                _ => return Err(DecodeError::BadOperand(opcode)),
            },
            197 => NewMultiArray { class: r.u16()?, dimensions: r.u8()? },
            198..=199 => branch(r, 198, Comparands::ReferenceAndNull)?,
            200 => Goto(bci.wrapping_add(r.u32()?)),
            201 => Jsr(bci.wrapping_add(r.u32()?)),
            _ => return Err(DecodeError::BadOpcode(opcode)),
        };
        Ok((instruction, (bytecode.len() - reader.rest.len()) as Bci))
    }
}

fn decode_switch<'a>(reader: &mut Reader<'a>, opcode: u8, bci: Bci) -> Result<Switch<'a>, DecodeError> {
    let _padding = reader.take(3 - bci as usize % 4)?;
    let default = bci.wrapping_add(reader.u32()?);
    let (low, size) = if opcode == TABLESWITCH {
        let (low, high) = (reader.u32()? as i32, reader.u32()? as i32);
        if low > high {
            return Err(DecodeError::BadOperand(opcode));
        }
        (Some(low), (high.abs_diff(low) as usize + 1) * 4)
    } else {
        (None, reader.u32()? as usize * 8)
    };
    Ok(Switch { default, low, origin: bci, table: reader.take(size)? })
}
