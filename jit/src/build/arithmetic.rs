//! Arithmetic, conversions and comparisons.

use molt_classfile::{ArithmeticOp, Comparands, Condition as Relation, Kind};

use super::{Builder, Step, type_of};
use crate::mir::{BinaryOp, Condition, Fault, Leaf, LeafEffect, Op, Type, UnaryOp, Value};
use crate::opt::Test;

static REMAINDER: Leaf =
    Leaf { name: "remainder", address: || remainder as *const () as usize, effect: LeafEffect::Pure };

/// Exact, so it serves `float` too.
extern "C" fn remainder(dividend: f64, divisor: f64) -> f64 {
    dividend % divisor
}

impl Builder<'_> {
    pub(super) fn arithmetic(&mut self, op: ArithmeticOp) -> Step<Value> {
        let [x, y] = self.pop_array();
        let ty = self.asm.graph[x].ty;
        let op = match op {
            ArithmeticOp::Rem if ty.is_float() => {
                let operands = [x, y].map(|operand| self.cast(Type::F64, operand));
                let result = self.asm.op(Op::CallLeaf(&REMAINDER), Type::F64, &operands);
                return Ok(self.cast(ty, result));
            }
            ArithmeticOp::Add => BinaryOp::Add,
            ArithmeticOp::Sub => BinaryOp::Sub,
            ArithmeticOp::Mul => BinaryOp::Mul,
            ArithmeticOp::Div => BinaryOp::Div,
            ArithmeticOp::Rem => BinaryOp::Rem,
            ArithmeticOp::Shl => BinaryOp::Shl,
            ArithmeticOp::Shr => BinaryOp::Shr,
            ArithmeticOp::Ushr => BinaryOp::UnsignedShr,
            ArithmeticOp::And => BinaryOp::And,
            ArithmeticOp::Or => BinaryOp::Or,
            ArithmeticOp::Xor => BinaryOp::Xor,
        };
        if op.is_division() && ty.is_integer() {
            let is_zero = self.asm.is_zero(y);
            self.check(!is_zero, Fault::DivisionByZero, &[])?;
        }
        Ok(self.asm.binary(op, x, y))
    }

    pub(super) fn negate(&mut self) -> Value {
        let x = self.pop();
        self.asm.unary(UnaryOp::Negate, self.asm.graph[x].ty, x)
    }

    pub(super) fn convert(&mut self, to: Kind) -> Value {
        let x = self.pop();
        let converted = self.cast(type_of(to), x);
        self.narrow(to, converted)
    }

    pub(super) fn cast(&mut self, ty: Type, x: Value) -> Value {
        if self.asm.graph[x].ty == ty { x } else { self.asm.unary(UnaryOp::Convert, ty, x) }
    }

    /// Cuts a value down to what a variable of `kind` holds.
    pub(super) fn narrow(&mut self, kind: Kind, x: Value) -> Value {
        match kind {
            Kind::Boolean => self.asm.binary_with(BinaryOp::And, x, 1),
            Kind::Char => self.asm.binary_with(BinaryOp::And, x, 0xffff),
            Kind::Byte => self.asm.unary(UnaryOp::ToByte, Type::I32, x),
            Kind::Short => self.asm.unary(UnaryOp::ToShort, Type::I32, x),
            _ => x,
        }
    }

    pub(super) fn compare_three_ways(&mut self, unordered: i8) -> Value {
        let [x, y] = self.pop_array();
        let [greater, less] = [Relation::Gt, Relation::Lt].map(|relation| {
            let test = self.relate(relation, x, y, unordered);
            self.asm.truth(test)
        });
        self.asm.binary(BinaryOp::Sub, greater, less)
    }

    /// Pops two values, and tests how their three-way comparison would relate to zero.
    pub(super) fn compare_values(&mut self, relation: Relation, unordered: i8) -> Test {
        let [x, y] = self.pop_array();
        self.relate(relation, x, y, unordered)
    }

    pub(super) fn compare_operands(&mut self, relation: Relation, operands: Comparands) -> Test {
        if let (kind, 1) = operands.popped() {
            let zero = self.asm.graph.constant(type_of(kind), 0);
            self.push(zero);
        }
        self.compare_values(relation, 0)
    }

    /// NaN counts as greater than everything if `unordered` is positive, and otherwise as less.
    fn relate(&mut self, relation: Relation, x: Value, y: Value, unordered: i8) -> Test {
        match relation {
            Relation::Eq => self.are_equal(x, y),
            Relation::Lt if unordered < 0 && self.asm.graph[x].ty.is_float() => {
                !self.asm.compare(Condition::LessOrEqual, y, x)
            }
            Relation::Lt => self.asm.compare(Condition::Less, x, y),
            Relation::Gt => self.relate(Relation::Lt, y, x, -unordered),
            Relation::Ne => !self.relate(Relation::Eq, x, y, unordered),
            Relation::Ge => !self.relate(Relation::Lt, x, y, unordered),
            Relation::Le => !self.relate(Relation::Gt, x, y, unordered),
        }
    }

    /// Compares mirrors by their classes, which tells the optimiser more and saves loading them.
    fn are_equal(&mut self, x: Value, y: Value) -> Test {
        let classes = (self.asm.graph[x].ty == Type::Ref)
            .then(|| self.known_class_of_mirror(x).zip(self.known_class_of_mirror(y)));
        let (x, y) = classes.flatten().unwrap_or((x, y));
        self.asm.compare(Condition::Equal, x, y)
    }
}
