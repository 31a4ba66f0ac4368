//! The Vector API, whose every operation ends in a method of `VectorSupport`. That is told the operation, the classes,
//! the element type and the length, and then gets the operands and a Java fallback.
//!
//! Where those are constants and the shape has 64 or 128 bits, the operands are unboxed and the result is boxed. The
//! optimiser removes the boxes. Anything else is left to the fallback.

mod access;
mod species;

use self::species::Species;
use super::{Expanded, Expansion};
use crate::build::{Builder, Step};
use crate::mir::{BinaryOp, Condition, Lane, Op, Type, UnaryOp, Value, VectorOp};

const ROTATE_LEFT: i64 = 24;
const ROTATE_RIGHT: i64 = 25;

pub fn find(name: &str) -> Option<fn(&mut Expansion) -> Expanded> {
    Some(match name {
        "fromBitsCoerced" => broadcast,
        "unaryOp" | "binaryOp" | "ternaryOp" | "broadcastInt" => lanewise,
        "reductionCoerced" => reduce,
        "compare" => compare,
        "blend" => blend,
        "test" => test_mask,
        "maskReductionCoerced" => reduce_mask,
        "extract" => extract,
        "insert" => insert,
        "rearrangeOp" => |call| rearrange(call, 2, [5, 6]),
        "selectFromOp" => |call| rearrange(call, 1, [5, 4]),
        "convert" => convert,
        "load" => access::load::<0>,
        "loadMasked" => access::load::<1>,
        "store" => access::store::<0>,
        "storeMasked" => access::store::<1>,
        _ => return None,
    })
}

/// What the first argument asks for, by `VectorSupport`'s numbers.
fn operation(call: &mut Expansion) -> Step<Op> {
    use BinaryOp::*;
    use UnaryOp::*;
    Ok(match call.constant(0)? as usize {
        code @ 0..=3 => Op::Unary([Abs, Negate, Sqrt, BitCount][code]),
        code @ 4..=12 => Op::Binary([Add, Sub, Mul, Div, Min, Max, And, Or, Xor][code - 4]),
        13 => Op::FusedMultiplyAdd,
        code @ 14..=16 => Op::Binary([Shl, Shr, UnsignedShr][code - 14]),
        29 => Op::Unary(TrailingZeros),
        30 => Op::Unary(LeadingZeros),
        32 => Op::Unary(ReverseBytes),
        _ => return Err(call.decline()),
    })
}

fn broadcast(call: &mut Expansion) -> Expanded {
    let species = call.result_species(0, 0)?;
    if call.constant(4)? != 0 {
        return Err(call.decline());
    }
    let value = call.b.lane_from_bits(species.lane, call.args[3]);
    let vector = call.b.vector(VectorOp::Splat, species.ty(), &[value]);
    call.boxed(species, vector)
}

fn lanewise(call: &mut Expansion) -> Expanded {
    let (species, mask_position) = (call.result_species(1, 2)?, call.args.len() - 2);
    let (lane, has_count) = (species.lane, call.method.name() == "broadcastInt");
    let operand =
        |position| if has_count && position == 6 { Ok(call.args[6]) } else { call.unbox(species, position) };
    let operands = (5..mask_position).map(operand).collect::<Step<Vec<_>>>()?;
    let mask = call.mask(2, 2, mask_position)?;
    let result = match call.constant(0)? {
        code @ (ROTATE_LEFT | ROTATE_RIGHT) if has_count => {
            let mut counts = [operands[1], call.b.asm.unary(UnaryOp::Negate, Type::I32, operands[1])];
            counts.rotate_left((code - ROTATE_LEFT) as usize);
            let high = call.b.asm.binary(BinaryOp::Shl, operands[0], counts[0]);
            let low = call.b.asm.binary(BinaryOp::UnsignedShr, operands[0], counts[1]);
            call.b.asm.binary(BinaryOp::Or, high, low)
        }
        _ => match operation(call)? {
            Op::Binary(BinaryOp::Div) if !lane.scalar().is_float() => return Err(call.decline()),
            Op::Binary(BinaryOp::Mul) if lane == Lane::I8 => call.b.multiply_bytes(operands[0], operands[1]),
            op if has_count || has_vector_form(op) => call.b.asm.op(op, species.ty(), &operands),
            _ if lane.bytes() < 4 => return Err(call.decline()),
            op => call.b.lane_by_lane(lane, species.length, |b, index| {
                let mut args: Vec<Value> =
                    operands.iter().map(|&operand| b.extract(lane, operand, index)).collect();
                args[1..].iter_mut().for_each(|count| *count = b.cast(Type::I32, *count));
                b.asm.op(op, lane.scalar(), &args)
            }),
        },
    };
    let result = call.b.masked(lane, mask, result, Some(operands[0]));
    call.boxed(species, result)
}

fn has_vector_form(op: Op) -> bool {
    match op {
        Op::Unary(op) => matches!(op, UnaryOp::Abs | UnaryOp::Negate | UnaryOp::Sqrt),
        Op::Binary(op) => !op.is_shift(),
        _ => true,
    }
}

/// Takes the lanes in order, as the fallback does, so that compiling does not change a sum of floats.
fn reduce(call: &mut Expansion) -> Expanded {
    let (op, species) = (operation(call)?, call.species(1, 2)?);
    let (vector, mask, lane) = (call.unbox(species, 5)?, call.mask(2, 2, 6)?, species.lane);
    let starts_from_zero = matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor));
    if mask.is_some() && !starts_from_zero {
        return Err(call.decline());
    }
    let b = &mut *call.b;
    let (vector, zero) = (b.masked(lane, mask, vector, None), b.asm.graph.constant(lane.scalar(), 0));
    let lanes: Vec<Value> = (0..species.length).map(|index| b.extract(lane, vector, index)).collect();
    let values = starts_from_zero.then_some(zero).into_iter().chain(lanes);
    let result = values.reduce(|x, y| b.asm.op(op, lane.scalar(), &[x, y]));
    Ok(result.map(|result| b.bits_of_lane(lane, result)))
}

fn compare(call: &mut Expansion) -> Expanded {
    const UNSIGNED: i64 = 16;
    let (result, species, code) = (call.result_species(2, 2)?, call.species(1, 2)?, call.constant(0)?);
    let (x, y, mask) = (call.unbox(species, 5)?, call.unbox(species, 6)?, call.mask(2, 2, 7)?);
    let less = if code & UNSIGNED == 0 { Condition::Less } else { Condition::Below };
    let (condition, args, is_negated) = match code & !UNSIGNED {
        0 | 4 => (Condition::Equal, [x, y], code == 4),
        3 => (less, [x, y], false),
        1 => (less, [y, x], false),
        5 if code == 5 => (Condition::LessOrEqual, [x, y], false),
        7 if code == 7 => (Condition::LessOrEqual, [y, x], false),
        5 => (less, [y, x], true),
        7 => (less, [x, y], true),
        _ => return Err(call.decline()),
    };
    let b = &mut *call.b;
    let (outcome, ones) =
        (b.vector(VectorOp::Compare(condition), result.ty(), &args), b.filled(result.lane, -1));
    let outcome = if is_negated { b.asm.binary(BinaryOp::Xor, outcome, ones) } else { outcome };
    let outcome = b.masked(result.lane, mask, outcome, None);
    call.boxed(result, outcome)
}

fn blend(call: &mut Expansion) -> Expanded {
    let (species, masks) = (call.result_species(0, 1)?, call.species(1, 1)?);
    let (if_clear, if_set, mask) = (call.unbox(species, 4)?, call.unbox(species, 5)?, call.unbox(masks, 6)?);
    let result = call.b.masked(species.lane, Some(mask), if_set, Some(if_clear));
    call.boxed(species, result)
}

/// The species of the mask that is being asked about, and a bit for each of its lanes.
fn mask_bits(call: &mut Expansion) -> Step<(Species, Value)> {
    let species = call.species(1, 1)?;
    let mask = call.unbox(species, 4)?;
    Ok((species, call.b.sign_bits(species, mask)))
}

fn test_mask(call: &mut Expansion) -> Expanded {
    const ANY: i64 = 4;
    let (asks_for_any, (species, bits)) = (call.constant(0)? == ANY, mask_bits(call)?);
    let expected = call.b.asm.int(if asks_for_any { 0 } else { (1 << species.length) - 1 });
    let is_expected = call.b.asm.compare(Condition::Equal, bits, expected);
    Ok(Some(call.b.asm.truth(if asks_for_any { !is_expected } else { is_expected })))
}

fn reduce_mask(call: &mut Expansion) -> Expanded {
    const COUNT: i64 = 20;
    const FIRST: i64 = 21;
    const LAST: i64 = 22;
    let (code, (species, bits), asm) = (call.constant(0)?, mask_bits(call)?, &mut call.b.asm);
    let result = match code {
        COUNT => asm.unary(UnaryOp::BitCount, Type::I32, bits),
        FIRST => {
            let bounded = asm.binary_with(BinaryOp::Or, bits, 1 << species.length);
            asm.unary(UnaryOp::TrailingZeros, Type::I32, bounded)
        }
        LAST => {
            let (top, zeros) = (asm.int(31), asm.unary(UnaryOp::LeadingZeros, Type::I32, bits));
            asm.binary(BinaryOp::Sub, top, zeros)
        }
        _ => bits,
    };
    Ok(Some(call.b.cast(Type::I64, result)))
}

/// The vector and the constant lane of `extract` or `insert`.
fn chosen_lane(call: &mut Expansion, species: Species) -> Step<(Value, usize)> {
    let index = call.constant(4)? as usize;
    if index < species.length { Ok((call.unbox(species, 3)?, index)) } else { Err(call.decline()) }
}

fn extract(call: &mut Expansion) -> Expanded {
    let species = call.species(0, 0)?;
    let (vector, index) = chosen_lane(call, species)?;
    let value = call.b.extract(species.lane, vector, index);
    let bits = call.b.bits_of_lane(species.lane, value);
    Ok(Some(call.b.asm.binary_with(BinaryOp::And, bits, if species.is_mask { 1 } else { -1 })))
}

fn insert(call: &mut Expansion) -> Expanded {
    let species = call.result_species(0, 0)?;
    let (vector, index) = chosen_lane(call, species)?;
    let value = call.b.lane_from_bits(species.lane, call.args[5]);
    let result = call.b.vector(VectorOp::Insert(index as u8), species.ty(), &[vector, value]);
    call.boxed(species, result)
}

/// The class of the indices comes just before the mask's, and the mask just after the operands.
fn rearrange(call: &mut Expansion, mask_class: usize, [source, indices]: [usize; 2]) -> Expanded {
    let (species, shuffle) = (call.result_species(0, mask_class)?, call.species(mask_class - 1, mask_class)?);
    if shuffle.lane.scalar().is_float() {
        return Err(call.decline());
    }
    let mask = call.mask(mask_class, mask_class, source.max(indices) + 1)?;
    let (source, indices, b) = (call.unbox(species, source)?, call.unbox(shuffle, indices)?, &mut *call.b);
    let (size, last) = (species.lane.bytes(), b.filled(shuffle.lane, species.length as i64 - 1));
    let indices = b.asm.binary(BinaryOp::And, indices, last);
    let starts = b.asm.binary_with(BinaryOp::Shl, indices, size.ilog2().into());
    let starts = b.permute(Lane::I8, starts, |byte| Some(byte - byte % size));
    let offsets = b.vector_of_bytes(Lane::I8, |byte| (byte % size) as u8);
    let bytes = b.asm.binary(BinaryOp::Add, starts, offsets);
    let result = b.swizzle(species.lane, source, bytes);
    let result = b.masked(species.lane, mask, result, None);
    call.boxed(species, result)
}

/// Lanes that the source does not have become zero.
fn convert(call: &mut Expansion) -> Expanded {
    const CAST: i64 = 17;
    const REINTERPRET: i64 = 19;
    let (to, from, code) = (call.result_species(4, 4)?, call.species(1, 1)?, call.constant(0)?);
    let (x, b, count) = (call.unbox(from, 7)?, &mut *call.b, from.length.min(to.length));
    let is_integer = |lane: Lane| lane.scalar().is_integer();
    let result = match (from.lane, to.lane) {
        _ if code == REINTERPRET && from.bytes() >= to.bytes() => b.reinterpret(to.ty(), x),
        _ if code == REINTERPRET => b.permute(to.lane, x, |byte| (byte < from.bytes()).then_some(byte)),
        (source, target) if is_integer(source) && is_integer(target) => {
            b.resize_lanes(x, (source, target), count, code == CAST)
        }
        (source @ (Lane::I8 | Lane::I16 | Lane::I32), Lane::F32) => {
            let ints = b.resize_lanes(x, (source, Lane::I32), count, true);
            b.cast(to.ty(), ints)
        }
        (Lane::F32, Lane::I32) if count == to.length => b.cast(to.ty(), x),
        (source, target) => b.lane_by_lane(target, count, |b, index| {
            let value = b.extract(source, x, index);
            b.cast(target.scalar(), value)
        }),
    };
    call.boxed(to, result)
}

impl Builder<'_> {
    /// The machine multiplies nothing narrower than pairs of bytes.
    fn multiply_bytes(&mut self, x: Value, y: Value) -> Value {
        let pairs = [x, y].map(|bytes| self.reinterpret(Type::Vector(Lane::I16), bytes));
        let [x, y] = pairs.map(|pairs| self.asm.binary_with(BinaryOp::UnsignedShr, pairs, 8));
        let (low, high) =
            (self.asm.binary(BinaryOp::Mul, pairs[0], pairs[1]), self.asm.binary(BinaryOp::Mul, x, y));
        let (is_low, high) = (self.filled(Lane::I16, 0xff), self.asm.binary_with(BinaryOp::Shl, high, 8));
        let product = self.masked(Lane::I16, Some(is_low), low, Some(high));
        self.reinterpret(Type::Vector(Lane::I8), product)
    }

    /// Cuts down or extends the first `count` lanes of integers. A sign is spread by shifting it down from the top.
    fn resize_lanes(&mut self, x: Value, (from, to): (Lane, Lane), count: usize, is_signed: bool) -> Value {
        let gap = if is_signed { to.bytes().saturating_sub(from.bytes()) } else { 0 };
        let moved = self.permute(to, x, |byte| {
            let (lane, part) = (byte / to.bytes(), (byte % to.bytes()).checked_sub(gap)?);
            (lane < count && part < from.bytes()).then(|| lane * from.bytes() + part)
        });
        if gap == 0 { moved } else { self.asm.binary_with(BinaryOp::Shr, moved, 8 * gap as i64) }
    }
}
