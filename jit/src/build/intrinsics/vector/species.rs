//! Between the Vector API's objects and MIR's vectors. A 64-bit shape uses the low lanes, and the rest hold anything.

use molt_classfile::Kind;
use molt_vm::runtime::load;

use crate::build::intrinsics::{Expanded, Expansion};
use crate::build::objects::instance_fields;
use crate::build::{Builder, Step};
use crate::mir::{
    BYTES, BinaryOp, Boxed, Lane, OnNull, Op, Type, TypeTest, UnaryOp, VECTOR_BYTES, Value, VectorOp,
};

const LANES: [(Kind, Lane); 6] = [
    (Kind::Byte, Lane::I8),
    (Kind::Short, Lane::I16),
    (Kind::Int, Lane::I32),
    (Kind::Long, Lane::I64),
    (Kind::Float, Lane::F32),
    (Kind::Double, Lane::F64),
];

/// A class of vector, mask or shuffle. The last two have integer lanes.
#[derive(Clone, Copy)]
pub struct Species {
    pub lane: Lane,
    pub length: usize,
    pub is_mask: bool,
    pub boxed: Boxed,
}

impl Species {
    pub fn ty(self) -> Type {
        Type::Vector(self.lane)
    }

    pub fn bytes(self) -> usize {
        self.length * self.lane.bytes()
    }

    fn find(b: &mut Builder, [class, element, length]: [Value; 3]) -> Option<Species> {
        let class = b.as_class(class).filter(|class| class.is_initialized())?;
        let (element, length) = (b.as_class(element)?.kind(), b.asm.range(length).single()?);
        let (name, lane) = (class.name.to_str(), LANES.iter().find(|entry| entry.0 == element)?.1);
        let is_mask = name.ends_with("Mask");
        let lane = if is_mask || name.ends_with("Shuffle") { lane.as_integer() } else { lane };
        let kind = if is_mask { Kind::Boolean } else { LANES.iter().find(|entry| entry.1 == lane)?.0 };
        let field_offset = instance_fields(class).next()?.offset() as u16;
        let boxed = Boxed {
            class,
            field_offset,
            array: load::primitive_array_class(kind),
            length: length.try_into().ok()?,
        };
        let species = Species { lane, length: boxed.length.into(), is_mask, boxed };
        [VECTOR_BYTES / 2, VECTOR_BYTES].contains(&species.bytes()).then_some(species)
    }
}

impl Expansion<'_, '_> {
    /// The species whose class is argument `class`, and whose element type and length follow argument `last_class`.
    pub(super) fn species(&mut self, class: usize, last_class: usize) -> Step<Species> {
        let args = [class, last_class + 1, last_class + 2].map(|position| self.args[position]);
        Species::find(self.b, args).ok_or_else(|| self.decline())
    }

    /// As [`species`](Self::species), for the result.
    pub(super) fn result_species(&mut self, class: usize, last_class: usize) -> Step<Species> {
        self.species(class, last_class).inspect(|species| self.result_class = Some(species.boxed.class))
    }

    pub(super) fn constant(&mut self, position: usize) -> Step<i64> {
        self.b.asm.range(self.args[position]).single().ok_or_else(|| self.decline())
    }

    pub(super) fn unbox(&mut self, species: Species, position: usize) -> Step<Value> {
        let object = self.args[position];
        let is_exact =
            self.b.test(object, TypeTest { class: species.boxed.class, exact: true, null: OnNull::Fails });
        self.require(is_exact)?;
        let b = &mut *self.b;
        let bytes = b.asm.op(Op::Unbox(species.boxed), BYTES, &[object]);
        if !species.is_mask {
            return Ok(b.reinterpret(species.ty(), bytes));
        }
        let graph = &b.asm.graph;
        let mask = match graph[object].op {
            Op::Box(_) => graph[graph[bytes].args[0]].args[0],
            _ => {
                let negated = b.asm.unary(UnaryOp::Negate, BYTES, bytes);
                b.permute(species.lane, negated, |byte| Some(byte / species.lane.bytes()))
            }
        };
        Ok(b.reinterpret(species.ty(), mask))
    }

    /// The mask in an argument, unless that is null. `class` and `last_class` are as for a species.
    pub(super) fn mask(&mut self, class: usize, last_class: usize, position: usize) -> Step<Option<Value>> {
        if self.b.asm.is_null(self.args[position]) {
            return Ok(None);
        }
        let species = self.species(class, last_class)?;
        self.unbox(species, position).map(Some)
    }

    /// A mask's array holds a boolean for each lane.
    pub(super) fn boxed(&mut self, species: Species, vector: Value) -> Expanded {
        let b = &mut *self.b;
        let mut bytes = b.reinterpret(BYTES, vector);
        if species.is_mask {
            let packed = b.permute(Lane::I8, bytes, |lane| {
                (lane < species.length).then(|| lane * species.lane.bytes())
            });
            bytes = b.asm.unary(UnaryOp::Negate, BYTES, packed);
        }
        b.state();
        Ok(Some(b.emit_at_site(Op::Box(species.boxed), Type::Ref, &[bytes])))
    }
}

impl Builder<'_> {
    pub(super) fn vector(&mut self, op: VectorOp, ty: Type, args: &[Value]) -> Value {
        self.asm.op(Op::Vector(op), ty, args)
    }

    pub(super) fn reinterpret(&mut self, ty: Type, mut x: Value) -> Value {
        if self.asm.graph[x].op == Op::Unary(UnaryOp::Reinterpret) {
            x = self.asm.graph[x].args[0];
        }
        if self.asm.graph[x].ty == ty { x } else { self.asm.unary(UnaryOp::Reinterpret, ty, x) }
    }

    /// The low bits of a `long`, as a lane's value.
    pub(super) fn lane_from_bits(&mut self, lane: Lane, bits: Value) -> Value {
        let bits = self.cast(lane.as_integer().scalar(), bits);
        self.reinterpret(lane.scalar(), bits)
    }

    pub(super) fn bits_of_lane(&mut self, lane: Lane, x: Value) -> Value {
        let bits = self.reinterpret(lane.as_integer().scalar(), x);
        let bits =
            self.narrow(LANES.iter().find(|entry| entry.1 == lane).map_or(Kind::Int, |entry| entry.0), bits);
        self.cast(Type::I64, bits)
    }

    /// A vector with these bits in each lane.
    pub(super) fn filled(&mut self, lane: Lane, bits: i64) -> Value {
        self.vector_of_bytes(lane, |byte| bits.to_le_bytes()[byte % lane.bytes()])
    }

    pub(super) fn vector_of_bytes(&mut self, lane: Lane, byte: impl FnMut(usize) -> u8) -> Value {
        self.vector(VectorOp::Constant(std::array::from_fn(byte)), Type::Vector(lane), &[])
    }

    /// Takes each byte from where `source` says, or else makes it zero.
    pub(super) fn permute(&mut self, lane: Lane, x: Value, source: impl Fn(usize) -> Option<usize>) -> Value {
        let indices =
            self.vector_of_bytes(Lane::I8, |byte| source(byte).map_or(u8::MAX, |index| index as u8));
        self.swizzle(lane, x, indices)
    }

    pub(super) fn swizzle(&mut self, lane: Lane, x: Value, indices: Value) -> Value {
        let args = [x, indices].map(|arg| self.reinterpret(BYTES, arg));
        let bytes = self.vector(VectorOp::Swizzle, BYTES, &args);
        self.reinterpret(Type::Vector(lane), bytes)
    }

    /// `x` where there is no mask or it is set, and elsewhere `other`, or zero.
    pub(super) fn masked(
        &mut self,
        lane: Lane,
        mask: Option<Value>,
        x: Value,
        other: Option<Value>,
    ) -> Value {
        let Some(mask) = mask else { return x };
        let (mask, other) =
            (self.reinterpret(Type::Vector(lane), mask), other.unwrap_or_else(|| self.filled(lane, 0)));
        self.vector(VectorOp::Blend, Type::Vector(lane), &[mask, x, other])
    }

    /// A bit for each of a mask's lanes.
    pub(super) fn sign_bits(&mut self, species: Species, mask: Value) -> Value {
        let bits = self.vector(VectorOp::SignBits, Type::I32, &[mask]);
        self.asm.binary_with(BinaryOp::And, bits, (1 << species.length) - 1)
    }

    pub(super) fn extract(&mut self, lane: Lane, vector: Value, index: usize) -> Value {
        self.vector(VectorOp::Extract(index as u8), lane.scalar(), &[vector])
    }

    /// Computes the first lanes one by one, where the machine has nothing better. The rest are zero.
    pub(super) fn lane_by_lane(
        &mut self,
        lane: Lane,
        count: usize,
        mut each: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        (0..count).fold(self.filled(lane, 0), |vector, index| {
            let value = each(self, index);
            self.vector(VectorOp::Insert(index as u8), Type::Vector(lane), &[vector, value])
        })
    }
}
