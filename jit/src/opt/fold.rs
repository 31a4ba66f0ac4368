//! Constant folding and algebra. A rule either finds the node's value or rewrites the node into its
//! canonical form, in which a constant comes second, so that value numbering finds more.

use super::{Assembler, Test, infer};
use crate::mir::{
    BinaryOp, ClassRef, Condition, Graph, MemoryKind, Node, OnNull, Op, Range, Type, TypeTest, UnaryOp, Value,
};

/// Whether the class is final, or an array of such a class or of a primitive type.
pub fn has_no_subtypes(class: ClassRef) -> bool {
    match class.component() {
        Some(component) => has_no_subtypes(component),
        None => class.is_primitive() || class.flags.is_final(),
    }
}

/// Matches `x op constant`.
pub fn with_constant(graph: &Graph, value: Value, op: BinaryOp) -> Option<(Value, i64)> {
    let node = &graph[value];
    if node.op != Op::Binary(op) || !node.ty.is_integer() {
        return None;
    }
    Some((node.args[0], graph.as_constant(node.args[1])?))
}

impl Assembler {
    /// The value of a node that is not needed. For a node without a result, any value.
    pub(super) fn fold(&mut self, node: &mut Node) -> Option<Value> {
        if node.op.is_pure() {
            node.args.iter_mut().for_each(|arg| *arg = self.sharpen(*arg));
        }
        let first = *node.args.first()?;
        match node.op {
            Op::Unbox(_) => matches!(self.graph[first].op, Op::Box(_)).then(|| self.graph[first].args[0]),
            _ if matches!(node.ty, Type::Vector(_)) => None,
            Op::Unary(op) => self.fold_unary(op, node.ty, first),
            Op::Binary(op) if node.ty.is_float() => {
                self.order_arguments(node, op == BinaryOp::Mul);
                self.fold_floats(op, node.ty, node.args[0], node.args[1])
            }
            Op::Binary(op) => {
                self.order_arguments(node, op.is_commutative());
                self.fold_binary(op, node.ty, node.args[0], node.args[1])
            }
            Op::Compare(condition) => {
                self.order_arguments(node, condition == Condition::Equal);
                self.fold_comparison(condition, node.args[0], node.args[1])
            }
            Op::Select => self.fold_select(first, node.args[1], node.args[2]),
            Op::ArrayLength if matches!(self.graph[first].op, Op::NewArray(_)) => {
                Some(self.graph[first].args[1])
            }
            Op::ClassOf => {
                let class = self.reference(first).exact_class()?;
                Some(self.graph.floating(Op::Class(class), Type::I64))
            }
            Op::InstanceOf(mut test) => {
                test.exact |= has_no_subtypes(test.class);
                if self.reference(first).non_null {
                    test.null = OnNull::Impossible;
                }
                node.op = Op::InstanceOf(test);
                self.fold_type_test(test, first)
            }
            Op::IsSubtype => self.fold_subtype(first, node.args[1]),
            Op::Guard { expect, reason } => {
                let test = if expect { self.test(first) } else { !self.test(first) };
                (node.op, node.args[0]) = (Op::Guard { expect: test.expect, reason }, test.value);
                self.decide(test)?.then_some(first)
            }
            _ => None,
        }
    }

    fn order_arguments(&self, node: &mut Node, is_commutative: bool) {
        let rank = |value: Value| (self.graph[value].op.is_floating(), self.is_null(value), value);
        if is_commutative && rank(node.args[0]) > rank(node.args[1]) {
            node.args.swap(0, 1);
        }
    }

    fn as_float(&self, value: Value) -> Option<f64> {
        let bits = self.graph.as_constant(value)?;
        match self.graph[value].ty {
            Type::F32 => Some(f32::from_bits(bits as u32).into()),
            Type::F64 => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }

    /// Rounding a `double` sum, product or quotient to `float` gives what `float` arithmetic gives.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.graph.constant(ty, bits as i64)
    }

    fn fold_floats(&mut self, op: BinaryOp, ty: Type, x: Value, y: Value) -> Option<Value> {
        let constant = self.as_float(y)?;
        let has_exact_inverse =
            constant.to_bits().trailing_zeros() >= 52 && (1e-30..1e30).contains(&constant);
        match (op, self.as_float(x)) {
            (_, Some(x)) => Some(self.float(ty, evaluate_float(op, x, constant)?)),
            (BinaryOp::Mul, _) if constant == 2.0 => Some(self.binary(BinaryOp::Add, x, x)),
            (BinaryOp::Div, _) if has_exact_inverse => {
                let inverse = self.float(ty, 1.0 / constant);
                Some(self.binary(BinaryOp::Mul, x, inverse))
            }
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: UnaryOp, ty: Type, x: Value) -> Option<Value> {
        if let Some(bits) = self.graph.as_constant(x) {
            return self.evaluate_unary(op, ty, x, bits);
        }
        let fits = |kind| infer::range_in_memory(kind).is_some_and(|range| self.range(x).is_within(range));
        let inner = &self.graph[x];
        match (op, inner.op) {
            (UnaryOp::ToByte, _) if fits(MemoryKind::I8) => Some(x),
            (UnaryOp::ToShort, _) if fits(MemoryKind::I16) => Some(x),
            (UnaryOp::Reinterpret, Op::Unary(UnaryOp::Reinterpret)) => Some(inner.args[0]),
            (UnaryOp::Convert, Op::Unary(UnaryOp::Convert)) => {
                let source = inner.args[0];
                ([self.graph[source].ty, inner.ty, ty] == [Type::I32, Type::I64, Type::I32]).then_some(source)
            }
            _ => None,
        }
    }

    fn evaluate_unary(&mut self, op: UnaryOp, ty: Type, x: Value, bits: i64) -> Option<Value> {
        let result = match (op, self.as_float(x), ty) {
            (UnaryOp::Reinterpret, ..) => bits,
            (UnaryOp::Convert, Some(x), Type::I32) => (x as i32).into(),
            (UnaryOp::Convert, Some(x), Type::I64) => x as i64,
            (UnaryOp::Convert, Some(x), _) => return Some(self.float(ty, x)),
            (UnaryOp::Convert, None, Type::F32) => (bits as f32).to_bits().into(),
            (UnaryOp::Convert, None, Type::F64) => (bits as f64).to_bits() as i64,
            (_, Some(_), _) => return None,
            (UnaryOp::Convert, ..) => bits,
            (UnaryOp::Negate, ..) => bits.wrapping_neg(),
            (UnaryOp::Abs, ..) => bits.wrapping_abs(),
            (UnaryOp::ToByte, ..) => (bits as i8).into(),
            (UnaryOp::ToShort, ..) => (bits as i16).into(),
            (UnaryOp::LeadingZeros, _, Type::I32) => (bits as u32).leading_zeros().into(),
            (UnaryOp::LeadingZeros, ..) => bits.leading_zeros().into(),
            _ => return None,
        };
        Some(self.graph.constant(ty, result))
    }

    fn fold_binary(&mut self, op: BinaryOp, ty: Type, x: Value, y: Value) -> Option<Value> {
        use BinaryOp::*;
        let Some(constant) = self.graph.as_constant(y) else { return self.fold_variables(op, ty, x, y) };
        if let Some(x) = self.graph.as_constant(x) {
            return Some(self.graph.constant(ty, evaluate(op, ty, x, constant)?));
        }
        if let (Add | Mul | And | Or | Xor, Some((inner, other))) = (op, self.with_constant(x, op)) {
            return Some(self.binary_with(op, inner, evaluate(op, ty, other, constant)?));
        }
        let range = self.range(x);
        let is_power_of_two = constant > 0 && constant.count_ones() == 1;
        let is_mask = constant > 0 && constant & constant.wrapping_add(1) == 0;
        let exponent = constant.trailing_zeros().into();
        let (op, constant) = match (op, constant) {
            (Add | Or | Xor | Shl | Shr | UnsignedShr | RotateLeft, 0) | (Mul | Div, 1) | (And, -1) => {
                return Some(x);
            }
            (Mul | And, 0) => return Some(y),
            (And, _) if is_mask && range.is_within(Range::new(0, constant)) => return Some(x),
            (And, _) if is_mask && let Some(rest) = self.without_multiples(x, constant.count_ones()) => {
                return Some(self.binary_with(And, rest, constant));
            }
            (Sub, _) => (Add, constant.wrapping_neg()),
            (Mul, _) if is_power_of_two => (Shl, exponent),
            (Div, 1..) if range.min >= 0 => (UnsignedDiv, constant),
            (Rem, 1..) if range.min >= 0 => (UnsignedRem, constant),
            (UnsignedDiv, _) if is_power_of_two => (UnsignedShr, exponent),
            (UnsignedRem, _) if is_power_of_two => (And, constant - 1),
            _ => return self.fold_variables(op, ty, x, y),
        };
        Some(self.binary_with(op, x, constant))
    }

    /// Something simpler than `x` that has the same lowest bits, such as an address without its aligned offset.
    fn without_multiples(&mut self, x: Value, bits: u32) -> Option<Value> {
        let is_multiple = |value| self.trailing_zeros(value) >= bits;
        match (self.graph[x].op, &self.graph[x].args[..]) {
            _ if is_multiple(x) => Some(self.graph.constant(self.graph[x].ty, 0)),
            (Op::Binary(BinaryOp::Add | BinaryOp::Or), &[a, b]) => {
                [(a, b), (b, a)].into_iter().find(|pair| is_multiple(pair.1)).map(|pair| pair.0)
            }
            _ => None,
        }
    }

    /// How many of an integer's lowest bits are sure to be zero.
    pub(super) fn trailing_zeros(&self, x: Value) -> u32 {
        let node = &self.graph[x];
        let constant = node.args.last().and_then(|&last| self.graph.as_constant(last));
        match (node.op, constant) {
            (Op::Const(bits), _) | (Op::Binary(BinaryOp::Mul), Some(bits)) => bits.trailing_zeros(),
            (Op::Binary(BinaryOp::Shl), Some(count @ 0..32)) => count as u32,
            (Op::Unary(UnaryOp::Convert), _) if self.graph[node.args[0]].ty.is_integer() => {
                self.trailing_zeros(node.args[0])
            }
            _ => self.counter_zeros.get(&x).copied().unwrap_or(0),
        }
    }

    fn fold_variables(&mut self, op: BinaryOp, ty: Type, x: Value, y: Value) -> Option<Value> {
        use BinaryOp::*;
        match op {
            Sub | Xor if x == y => Some(self.graph.constant(ty, 0)),
            And | Or | Min | Max if x == y => Some(x),
            Sub if self.graph[x].op == Op::Binary(Add) => {
                let terms = &self.graph[x].args;
                terms.iter().position(|&term| term == y).map(|position| terms[1 - position])
            }
            Min | Max => {
                let (low, high) =
                    [(x, y), (y, x)].into_iter().find(|&(a, b)| self.range(a).max <= self.range(b).min)?;
                Some(if op == Min { low } else { high })
            }
            _ => None,
        }
    }

    fn fold_comparison(&mut self, condition: Condition, x: Value, y: Value) -> Option<Value> {
        let outcome = match self.graph[x].ty {
            Type::Ref => self.are_same_object(x, y)?,
            Type::F32 | Type::F64 => match (condition, self.as_float(x)?, self.as_float(y)?) {
                (Condition::Equal, x, y) => x == y,
                (Condition::Less, x, y) => x < y,
                (_, x, y) => x <= y,
            },
            _ => match self.compare_integers(condition, x, y) {
                Some(outcome) => outcome,
                None if condition == Condition::Equal => return self.rewrite_equality(x, y),
                None => return None,
            },
        };
        Some(self.int(outcome.into()))
    }

    fn are_same_object(&self, x: Value, y: Value) -> Option<bool> {
        let is_distinct = |value: Value| {
            matches!(self.graph[value].op, Op::Const(_) | Op::Object(_) | Op::New(_) | Op::NewArray(_))
        };
        let differ = is_distinct(x) && is_distinct(y) || self.is_null(y) && self.reference(x).non_null;
        (x == y || differ).then_some(x == y)
    }

    fn compare_integers(&self, condition: Condition, x: Value, y: Value) -> Option<bool> {
        if x == y {
            return Some(condition == Condition::Equal);
        }
        let (first, second) = (self.range(x), self.range(y));
        infer::outcome(condition, first, second).or_else(|| match condition {
            Condition::Equal => {
                matches!((self.graph[x].op, self.graph[y].op), (Op::Class(_), Op::Class(_))).then_some(false)
            }
            // A mask that is one less than a length gives an index into it.
            Condition::Below if second.min > 0 && self.is_masked_below(x, y) => Some(true),
            _ if first.min < 0 || second.min < 0 => None,
            Condition::Below if self.is_just_below(x, y) => Some(true),
            Condition::Below => self.known_outcome(Condition::Less, x, y),
            _ => self.known_outcome(Condition::Below, x, y),
        })
    }

    fn is_just_below(&self, x: Value, bound: Value) -> bool {
        self.with_constant(x, BinaryOp::Add).is_some_and(|(base, offset)| base == bound && offset < 0)
    }

    fn is_masked_below(&self, x: Value, bound: Value) -> bool {
        let node = &self.graph[x];
        node.op == Op::Binary(BinaryOp::And)
            && node.args.iter().any(|&mask| self.with_constant(mask, BinaryOp::Add) == Some((bound, -1)))
    }

    fn rewrite_equality(&mut self, x: Value, y: Value) -> Option<Value> {
        match (self.graph[x].op, self.graph[y].op) {
            (_, Op::Const(bit @ (0 | 1))) if self.is_truth(x) => {
                Some(self.truth(Test { value: x, expect: bit == 1 }))
            }
            (Op::ClassOf, Op::Class(class)) => {
                let test = TypeTest { class, exact: true, null: OnNull::Impossible };
                Some(self.op(Op::InstanceOf(test), Type::I32, &[self.graph[x].args[0]]))
            }
            _ => None,
        }
    }

    fn fold_select(&mut self, condition: Value, x: Value, y: Value) -> Option<Value> {
        let test = self.test(condition);
        if let Some(outcome) = self.decide(test).or((x == y).then_some(true)) {
            return Some(if outcome { x } else { y });
        }
        match (self.graph[x].ty, self.graph.as_constant(x), self.graph.as_constant(y)) {
            (Type::I32, Some(1), Some(0)) => Some(self.truth(test)),
            (Type::I32, Some(0), Some(1)) => Some(self.truth(!test)),
            (ty, ..) if !test.expect => Some(self.op(Op::Select, ty, &[test.value, y, x])),
            _ => None,
        }
    }

    fn fold_type_test(&mut self, test: TypeTest, object: Value) -> Option<Value> {
        let null_passes = test.null == OnNull::Passes;
        if self.is_null(object) {
            return Some(self.int(null_passes.into()));
        }
        let info = self.reference(object);
        let is_plain = |class: ClassRef| !class.is_interface() && !class.is_array();
        let passes = match info.class {
            _ if !test.exact && is_plain(test.class) && test.class.superclass.is_none() => true,
            None => return None,
            Some(class) if info.exact && test.exact => class == test.class,
            Some(class) if info.exact => class.is_subtype_of(test.class),
            Some(class) if !test.exact && class.is_subtype_of(test.class) => true,
            Some(class) if test.class.is_subtype_of(class) => return None,
            Some(class) if test.exact || is_plain(class) && is_plain(test.class) => false,
            Some(_) => return None,
        };
        if test.null == OnNull::Impossible || passes == null_passes {
            return Some(self.int(passes.into()));
        }
        let is_null = self.is_zero(object);
        Some(self.truth(if null_passes { is_null } else { !is_null }))
    }

    fn fold_subtype(&mut self, class: Value, other: Value) -> Option<Value> {
        match (self.graph[class].op, self.graph[other].op) {
            _ if class == other => Some(self.int(1)),
            (Op::Class(class), Op::Class(other)) => Some(self.int(class.is_subtype_of(other).into())),
            (Op::ClassOf, Op::Class(other)) => {
                let test = TypeTest { class: other, exact: false, null: OnNull::Impossible };
                Some(self.op(Op::InstanceOf(test), Type::I32, &[self.graph[class].args[0]]))
            }
            _ => None,
        }
    }
}

/// Integer arithmetic on sign-extended values. The result may have spare high bits.
pub fn evaluate(op: BinaryOp, ty: Type, x: i64, y: i64) -> Option<i64> {
    let (count, mask) = if ty == Type::I32 { (y & 31, u64::from(u32::MAX)) } else { (y & 63, u64::MAX) };
    Some(match op {
        _ if op.is_division() && y == 0 => return None,
        BinaryOp::Add => x.wrapping_add(y),
        BinaryOp::Sub => x.wrapping_sub(y),
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::Div => x.wrapping_div(y),
        BinaryOp::Rem => x.wrapping_rem(y),
        BinaryOp::UnsignedDiv => ((x as u64 & mask) / (y as u64 & mask)) as i64,
        BinaryOp::UnsignedRem => ((x as u64 & mask) % (y as u64 & mask)) as i64,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Shl => x << count,
        BinaryOp::Shr => x >> count,
        BinaryOp::UnsignedShr => ((x as u64 & mask) >> count) as i64,
        BinaryOp::Min => x.min(y),
        BinaryOp::Max => x.max(y),
        BinaryOp::MulHigh | BinaryOp::UnsignedMulHigh | BinaryOp::RotateLeft => return None,
    })
}

fn evaluate_float(op: BinaryOp, x: f64, y: f64) -> Option<f64> {
    match op {
        BinaryOp::Add => Some(x + y),
        BinaryOp::Sub => Some(x - y),
        BinaryOp::Mul => Some(x * y),
        BinaryOp::Div => Some(x / y),
        _ => None,
    }
}
