//! What an operation tells about its result, and a comparison about its arguments.

use super::Assembler;
use crate::mir::{BinaryOp, Boxed, Condition, Info, MemoryKind, Node, Op, Range, RefInfo, Type, UnaryOp};

impl Assembler {
    pub(super) fn infer(&self, node: &Node) -> Info {
        let range = |position: usize| self.range(node.args[position]);
        let non_null = Info::Ref(RefInfo { non_null: true, ..RefInfo::default() });
        let result = match node.op {
            Op::Select => return self.merged_info(node.args[1..].iter().map(|&arg| (self.block(), arg))),
            Op::New(class) | Op::Box(Boxed { class, .. }) => return Info::Ref(RefInfo::exactly(class)),
            Op::NewArray(_) => match self.graph[node.args[0]].op {
                Op::Class(class) => return Info::Ref(RefInfo::exactly(class)),
                _ => return non_null,
            },
            Op::CaughtException => return non_null,
            _ if !node.ty.is_integer() => None,
            Op::Compare(_) | Op::InstanceOf(_) | Op::IsSubtype => Some(Range::TRUTH),
            Op::ArrayLength => Some(Range::LENGTH),
            Op::Load(access) => range_in_memory(access.kind),
            Op::Unary(op) if self.graph[node.args[0]].ty.is_integer() => unary(op, range(0)),
            Op::Binary(op) => binary(op, node.ty, range(0), range(1)),
            _ => None,
        };
        // A range that leaves the type has wrapped around, so the result could be anything.
        result.filter(|range| range.is_within(Range::of(node.ty))).map_or(Info::any(node.ty), Info::Int)
    }
}

/// The values that a kind narrower than its type can hold.
pub fn range_in_memory(kind: MemoryKind) -> Option<Range> {
    match kind {
        MemoryKind::I8 => Some(Range::new(-0x80, 0x7f)),
        MemoryKind::U8 => Some(Range::new(0, 0xff)),
        MemoryKind::I16 => Some(Range::new(-0x8000, 0x7fff)),
        MemoryKind::U16 => Some(Range::new(0, 0xffff)),
        _ => None,
    }
}

fn unary(op: UnaryOp, x: Range) -> Option<Range> {
    match op {
        UnaryOp::Negate => Some(Range::new(x.max.checked_neg()?, x.min.checked_neg()?)),
        UnaryOp::Abs => Some(Range::new(0, x.min.checked_abs()?.max(x.max.checked_abs()?))),
        UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::BitCount => Some(Range::new(0, 64)),
        UnaryOp::ToByte => range_in_memory(MemoryKind::I8),
        UnaryOp::ToShort => range_in_memory(MemoryKind::I16),
        UnaryOp::Convert => Some(x),
        _ => None,
    }
}

fn binary(op: BinaryOp, ty: Type, x: Range, y: Range) -> Option<Range> {
    let width = if ty == Type::I32 { 32 } else { 64 };
    let count = y.single().map(|count| count & (width - 1));
    let both_natural = x.min >= 0 && y.min >= 0;
    Some(match op {
        BinaryOp::Add => Range::new(x.min.checked_add(y.min)?, x.max.checked_add(y.max)?),
        BinaryOp::Sub => Range::new(x.min.checked_sub(y.max)?, x.max.checked_sub(y.min)?),
        BinaryOp::Mul => corners(x, y, i64::checked_mul)?,
        BinaryOp::Div if y.min > 0 => corners(x, y, i64::checked_div)?,
        BinaryOp::UnsignedDiv if x.min >= 0 && y.min > 0 => corners(x, y, i64::checked_div)?,
        BinaryOp::Rem if y.min >= 0 && y.max > 0 => {
            Range::new(if x.min >= 0 { 0 } else { 1 - y.max }, y.max - 1)
        }
        BinaryOp::UnsignedRem if y.min >= 0 && y.max > 0 => Range::new(0, y.max - 1),
        BinaryOp::And => Range::new(0, [x, y].iter().filter(|r| r.min >= 0).map(|r| r.max).min()?),
        BinaryOp::Or | BinaryOp::Xor if both_natural => {
            Range::new(0, i64::MAX >> ((x.max | y.max).leading_zeros() - 1))
        }
        BinaryOp::Shl if count? < 63 => corners(x, Range::new(1 << count?, 1 << count?), i64::checked_mul)?,
        BinaryOp::UnsignedShr if x.min < 0 => {
            Range::new(0, Range::of(ty).max >> (count.filter(|&count| count > 0)? - 1))
        }
        BinaryOp::Shr | BinaryOp::UnsignedShr => match count {
            Some(count) => Range::new(x.min >> count, x.max >> count),
            None => Range::new(x.min.min(0), x.max.max(0)),
        },
        BinaryOp::Min => Range::new(x.min.min(y.min), x.max.min(y.max)),
        BinaryOp::Max => Range::new(x.min.max(y.min), x.max.max(y.max)),
        _ => return None,
    })
}

/// The range of an operation that is monotonic in each argument.
fn corners(x: Range, y: Range, op: fn(i64, i64) -> Option<i64>) -> Option<Range> {
    let results = [op(x.min, y.min)?, op(x.min, y.max)?, op(x.max, y.min)?, op(x.max, y.max)?];
    Some(Range::new(results.into_iter().min()?, results.into_iter().max()?))
}

/// The outcome of comparing integers, if their ranges settle it.
pub fn outcome(condition: Condition, x: Range, y: Range) -> Option<bool> {
    match condition {
        Condition::Equal if x.max < y.min || y.max < x.min => Some(false),
        Condition::Equal => x.single().and(y.single()).map(|_| true),
        Condition::Below if x.max < 0 && y.min >= 0 => Some(false),
        Condition::Below if x.min < 0 || y.min < 0 => None,
        _ if x.max < y.min => Some(true),
        _ => (x.min >= y.max).then_some(false),
    }
}

/// Bounds on the arguments of a comparison, given its outcome.
pub fn narrow(condition: Condition, outcome: bool, x: Range, y: Range) -> (Range, Range) {
    let without = |range: Range, other: Range| match other.single() {
        Some(value) if value == range.min && value < range.max => Range::new(value + 1, range.max),
        Some(value) if value == range.max && value > range.min => Range::new(range.min, value - 1),
        _ => range,
    };
    let less =
        |x: Range| (Range::new(x.min, y.max.saturating_sub(1)), Range::new(x.min.saturating_add(1), y.max));
    match (condition, outcome) {
        (Condition::Equal, true) => (y, x),
        (Condition::Equal, false) => (without(x, y), without(y, x)),
        (Condition::Less, true) => less(x),
        (Condition::Less, false) => (Range::new(y.min, x.max), Range::new(y.min, x.max)),
        (Condition::Below, true) if y.min >= 0 => less(Range::new(x.min.max(0), x.max)),
        _ => (x, y),
    }
}
