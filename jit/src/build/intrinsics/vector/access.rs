//! Loads and stores of vectors, in arrays and memory segments. The library has checked the bounds.

use super::species::Species;
use crate::build::Step;
use crate::build::intrinsics::{Expanded, Expansion};
use crate::build::objects::element_access;
use crate::mir::{Access, Condition, Lane, MemoryKind, Type, VECTOR_BYTES, Value, VectorOp};

/// `MASKED` is 1 for the forms with a mask, whose other arguments come that much later.
pub fn load<const MASKED: usize>(call: &mut Expansion) -> Expanded {
    let species = call.result_species(0, MASKED)?;
    let mask = if MASKED == 1 { call.mask(1, 1, 7)? } else { None };
    if mask.is_some() && call.constant(8)? == 0 {
        // Lanes that are off lie outside the array.
        return Err(call.decline());
    }
    let mut vector = access(call, species, (3 + MASKED, 7 + 3 * MASKED), None)?;
    if species.bytes() < VECTOR_BYTES {
        vector = call.b.vector(VectorOp::Splat, Type::Vector(Lane::I64), &[vector]);
    }
    let vector = call.b.reinterpret(species.ty(), vector);
    let vector = call.b.masked(species.lane, mask, vector, None);
    call.boxed(species, vector)
}

/// Lanes that are off may be another thread's, so a mask that has any is left to the library.
pub fn store<const MASKED: usize>(call: &mut Expansion) -> Expanded {
    let species = call.species(0, MASKED)?;
    let mut vector = call.unbox(species, 6 + MASKED)?;
    if let Some(mask) = if MASKED == 1 { call.mask(1, 1, 8)? } else { None } {
        let (bits, all) = (call.b.sign_bits(species, mask), call.b.asm.int((1 << species.length) - 1));
        let is_whole = call.b.asm.compare(Condition::Equal, bits, all);
        call.decline_unless(is_whole)?;
    }
    if species.bytes() < VECTOR_BYTES {
        let words = call.b.reinterpret(Type::Vector(Lane::I64), vector);
        vector = call.b.extract(Lane::I64, words, 0);
    }
    access(call, species, (3 + MASKED, 8 + 2 * MASKED), Some(vector)).map(|_| None)
}

/// Stores or loads. The base is followed by the offset, and by whether they are a segment's.
fn access(
    call: &mut Expansion,
    species: Species,
    (base, index): (usize, usize),
    stored: Option<Value>,
) -> Step<Value> {
    if species.is_mask {
        return Err(call.decline());
    }
    let kind =
        if species.bytes() < VECTOR_BYTES { MemoryKind::I64 } else { MemoryKind::Vector(species.lane) };
    let (is_array, b, args) = (call.constant(base + 2)? == 0, &mut *call.b, call.args);
    let element =
        b.asm.reference(args[base]).class.and_then(|class| class.element_kind()).filter(|_| is_array);
    let (access, address) = match element {
        Some(element) => {
            (Access { kind, ..element_access(element) }, [args[base], b.cast(Type::I32, args[index])])
        }
        None => b.raw_place(kind, args[base], args[base + 1]),
    };
    let before = (!b.asm.reference(args[base]).non_null).then(|| b.state());
    stored.into_iter().for_each(|vector| b.store(access, &[address[0], address[1], vector]));
    let value = stored.unwrap_or_else(|| b.load(access, &address));
    before.into_iter().for_each(|state| b.check_mapping(state));
    Ok(value)
}
