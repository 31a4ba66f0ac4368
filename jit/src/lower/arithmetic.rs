//! Arithmetic and conversions, with Java's meaning.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::{Lowering, machine_type};
use crate::mir::{BinaryOp, Node, Range, UnaryOp};

impl Lowering<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, node: &Node) -> ir::Value {
        let [x] = self.operands(node);
        let (from, to) = (self.type_of(x), machine_type(node.ty));
        let ins = self.cursor.ins();
        match op {
            UnaryOp::Negate if to.lane_type().is_float() => ins.fneg(x),
            UnaryOp::Negate => ins.ineg(x),
            UnaryOp::Abs if to.lane_type().is_float() => ins.fabs(x),
            UnaryOp::Abs => ins.iabs(x),
            UnaryOp::Sqrt => ins.sqrt(x),
            UnaryOp::Floor => ins.floor(x),
            UnaryOp::Ceil => ins.ceil(x),
            UnaryOp::Rint => ins.nearest(x),
            UnaryOp::LeadingZeros => ins.clz(x),
            UnaryOp::TrailingZeros => ins.ctz(x),
            UnaryOp::BitCount => ins.popcnt(x),
            UnaryOp::ReverseBytes => ins.bswap(x),
            UnaryOp::ToByte | UnaryOp::ToShort => {
                let low = ins.ireduce(if op == UnaryOp::ToByte { types::I8 } else { types::I16 }, x);
                self.cursor.ins().sextend(to, low)
            }
            UnaryOp::Reinterpret => self.bitcast(x, to),
            UnaryOp::Convert if from == to => x,
            UnaryOp::Convert => {
                match (from.lane_type().is_float(), to.lane_type().is_float(), from.bits() < to.bits()) {
                    (false, false, true) => ins.sextend(to, x),
                    (false, false, false) => ins.ireduce(to, x),
                    (false, true, _) => ins.fcvt_from_sint(to, x),
                    (true, false, _) => ins.fcvt_to_sint_sat(to, x),
                    (true, true, true) => ins.fpromote(to, x),
                    (true, true, false) => ins.fdemote(to, x),
                }
            }
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, node: &Node) -> ir::Value {
        let [x, y] = self.operands(node);
        let ins = self.cursor.ins();
        match (op, machine_type(node.ty).lane_type().is_float()) {
            (BinaryOp::Add, true) => ins.fadd(x, y),
            (BinaryOp::Sub, true) => ins.fsub(x, y),
            (BinaryOp::Mul, true) => ins.fmul(x, y),
            (BinaryOp::Div, true) => ins.fdiv(x, y),
            (BinaryOp::Min, true) => ins.fmin(x, y),
            (BinaryOp::Max, true) => ins.fmax(x, y),
            (BinaryOp::Add, _) => ins.iadd(x, y),
            (BinaryOp::Sub, _) => ins.isub(x, y),
            (BinaryOp::Mul, _) => ins.imul(x, y),
            (BinaryOp::Div, _) => self.divide(x, y, node),
            (BinaryOp::Rem, _) => ins.srem(x, y),
            (BinaryOp::UnsignedDiv, _) => ins.udiv(x, y),
            (BinaryOp::UnsignedRem, _) => ins.urem(x, y),
            (BinaryOp::MulHigh, _) => ins.smulhi(x, y),
            (BinaryOp::UnsignedMulHigh, _) => ins.umulhi(x, y),
            (BinaryOp::And, _) => ins.band(x, y),
            (BinaryOp::Or, _) => ins.bor(x, y),
            (BinaryOp::Xor, _) => ins.bxor(x, y),
            (BinaryOp::Shl, _) => ins.ishl(x, y),
            (BinaryOp::Shr, _) => ins.sshr(x, y),
            (BinaryOp::UnsignedShr, _) => ins.ushr(x, y),
            (BinaryOp::RotateLeft, _) => ins.rotl(x, y),
            (BinaryOp::Min, _) => ins.smin(x, y),
            (BinaryOp::Max, _) => ins.smax(x, y),
        }
    }

    /// The machine faults on `MIN / -1`, where Java wraps.
    fn divide(&mut self, x: ir::Value, y: ir::Value, node: &Node) -> ir::Value {
        let [dividend, divisor] = [0, 1].map(|index| self.graph[node.args[index]].info.range());
        if !(dividend.contains(Range::of(node.ty).min) && divisor.contains(-1)) {
            return self.cursor.ins().sdiv(x, y);
        }
        let negates = self.cursor.ins().icmp_imm_s(IntCC::Equal, y, -1);
        let (negated, one) = (self.cursor.ins().ineg(x), self.cursor.ins().iconst(machine_type(node.ty), 1));
        let (x, y) =
            (self.cursor.ins().select(negates, negated, x), self.cursor.ins().select(negates, one, y));
        self.cursor.ins().sdiv(x, y)
    }
}
