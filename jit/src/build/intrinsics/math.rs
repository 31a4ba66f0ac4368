//! Arithmetic and bit operations that are single instructions, or calls of a pure function.

use molt_vm::MethodRef;
use molt_vm::runtime::math;

use super::Expansion;
use crate::build::type_of;
use crate::mir::{BinaryOp, Leaf, LeafEffect, Op, Type, UnaryOp, Value};

macro_rules! pure_leaves {
    ($($name:ident),*) => {
        [$(Leaf { name: stringify!($name), address: || math::$name as *const () as usize, effect: LeafEffect::Pure }),*]
    };
}

static ELEMENTARY: [Leaf; 6] = pure_leaves![sin, cos, tan, exp, log, pow];

pub fn find(class: &str, name: &str, method: MethodRef) -> Option<Op> {
    let is_float = type_of(method.result).is_float();
    Some(match (class.strip_prefix("java/lang/")?, name) {
        ("Math", _) if let Some(leaf) = ELEMENTARY.iter().find(|leaf| leaf.name == name) => {
            Op::CallLeaf(leaf)
        }
        ("Math" | "StrictMath", _) => match name {
            "abs" => Op::Unary(UnaryOp::Abs),
            "sqrt" => Op::Unary(UnaryOp::Sqrt),
            "floor" => Op::Unary(UnaryOp::Floor),
            "ceil" => Op::Unary(UnaryOp::Ceil),
            "rint" => Op::Unary(UnaryOp::Rint),
            "min" => Op::Binary(BinaryOp::Min),
            "max" => Op::Binary(BinaryOp::Max),
            "multiplyHigh" => Op::Binary(BinaryOp::MulHigh),
            "unsignedMultiplyHigh" => Op::Binary(BinaryOp::UnsignedMulHigh),
            "fma" if is_float => Op::FusedMultiplyAdd,
            _ => return None,
        },
        ("Integer" | "Long", "numberOfLeadingZeros") => Op::Unary(UnaryOp::LeadingZeros),
        ("Integer" | "Long", "numberOfTrailingZeros") => Op::Unary(UnaryOp::TrailingZeros),
        ("Integer" | "Long", "bitCount") => Op::Unary(UnaryOp::BitCount),
        ("Integer" | "Long", "reverseBytes") => Op::Unary(UnaryOp::ReverseBytes),
        ("Integer" | "Long", "rotateLeft") => Op::Binary(BinaryOp::RotateLeft),
        ("Float", "floatToRawIntBits" | "intBitsToFloat") => Op::Unary(UnaryOp::Reinterpret),
        ("Double", "doubleToRawLongBits" | "longBitsToDouble") => Op::Unary(UnaryOp::Reinterpret),
        _ => return None,
    })
}

pub fn expand(call: &mut Expansion, op: Op) -> Value {
    if call.method.name() == "pow" && call.args[1] == call.b.asm.float(Type::F64, 2.0) {
        return call.b.asm.binary(BinaryOp::Mul, call.args[0], call.args[0]);
    }
    let result = type_of(call.method.result);
    // A count of a long's bits is a long, until it is returned.
    let ty = if op == Op::Unary(UnaryOp::Reinterpret) { result } else { call.b.asm.graph[call.args[0]].ty };
    let value = call.b.asm.op(op, ty, call.args);
    call.b.cast(result, value)
}
