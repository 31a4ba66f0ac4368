//! `System.arraycopy` and `Object.clone`. Short copies of a known length become loads and stores.

use molt_classfile::Kind;
use molt_vm::runtime::known::KnownClass;
use molt_vm::{ClassRef, Obj};

use super::leaf::{MAX_ELEMENTS, call as call_leaf, expand as expand_leaf, leaf};
use super::{Expanded, Expansion};
use crate::build::Builder;
use crate::build::objects::{element_access, field_access, instance_fields};
use crate::mir::{Access, BinaryOp, Condition, Info, Leaf, Order, Value};

/// Each may need a barrier.
const MAX_REFERENCES: usize = 1 << 13;
const MAX_UNROLLED_ELEMENTS: i64 = 4;
const MAX_CLONED_FIELDS: usize = 12;

static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");

pub fn arraycopy(call: &mut Expansion) -> Expanded {
    let &[source, from, target, to, count] = call.args else { return Err(call.decline()) };
    let [first, second] = [source, target].map(|array| call.b.asm.reference(array).exact_class());
    let Some(kind) = first.filter(|_| first == second).and_then(|class| class.element_kind()) else {
        return expand_leaf(call, &COPY);
    };
    let Some(count) = call.b.unrolled_count(count) else { return expand_leaf(call, copier_of(kind)) };
    for (array, start) in [(source, from), (target, to)] {
        call.require_not_null(array)?;
        let (length, last) =
            (call.b.array_length(array)?, call.b.asm.binary_with(BinaryOp::Add, start, count - 1));
        for index in [start, last] {
            let is_inside = call.b.asm.compare(Condition::Below, index, length);
            call.require(is_inside)?;
        }
    }
    call.b.copy_unrolled(kind, [source, from], [target, to], count);
    Ok(None)
}

pub fn clone(call: &mut Expansion) -> Expanded {
    let (b, original) = (&mut *call.b, call.args[0]);
    let is_plain = |class: &ClassRef| {
        CLONEABLE.if_loaded().is_some_and(|cloneable| class.is_subtype_of(cloneable))
            && !class.is_array()
            && class.listing.is_empty()
            && instance_fields(*class).all(|field| field.injected.is_none() && !field.is_referent)
            && instance_fields(*class).count() <= MAX_CLONED_FIELDS
    };
    let Some(class) = b.asm.reference(original).exact_class().filter(is_plain) else {
        return clone_array(call);
    };
    let copy = b.allocate(class);
    for field in instance_fields(class) {
        let access = Access { order: Order::Plain, ..field_access(field) };
        let value = b.read_field(Some(original), field, access);
        b.store(access, &[copy, value]);
    }
    Ok(Some(copy))
}

fn clone_array(call: &mut Expansion) -> Expanded {
    let original = call.args[0];
    let known = call.b.asm.reference(original);
    let Some(kind) = known.class.and_then(|class| class.element_kind()) else { return Err(call.decline()) };
    let (class, length) = (call.b.class_of(original), call.b.array_length(original)?);
    let limit = call.b.asm.int(MAX_REFERENCES as i32);
    let is_short = call.b.asm.compare(Condition::Less, length, limit);
    call.require(is_short)?;
    let b = &mut *call.b;
    let (copy, start) = (b.allocate_array(class, kind, length), b.asm.int(0));
    b.asm.learn(copy, Info::Ref(known));
    match b.unrolled_count(length) {
        Some(count) => b.copy_unrolled(kind, [original, start], [copy, start], count),
        None => _ = call_leaf(b, copier_of(kind), &[original, start, copy, start, length]),
    }
    Ok(Some(copy))
}

impl Builder<'_> {
    fn unrolled_count(&self, count: Value) -> Option<i64> {
        self.asm.range(count).single().filter(|count| (1..=MAX_UNROLLED_ELEMENTS).contains(count))
    }

    /// All the loads come first, in case the ranges overlap.
    fn copy_unrolled(
        &mut self,
        kind: Kind,
        [source, from]: [Value; 2],
        [target, to]: [Value; 2],
        count: i64,
    ) {
        let load = |offset| {
            let index = self.asm.binary_with(BinaryOp::Add, from, offset);
            self.element(source, index, kind)
        };
        let values: Vec<Value> = (0..count).map(load).collect();
        for (offset, value) in (0..).zip(values) {
            let index = self.asm.binary_with(BinaryOp::Add, to, offset);
            self.store(element_access(kind), &[target, index, value]);
        }
    }
}

/// The leaf for two arrays of one class.
fn copier_of(kind: Kind) -> &'static Leaf {
    match kind {
        Kind::Reference => &COPY,
        _ => [&COPY_BYTES, &COPY_SHORTS, &COPY_INTS, &COPY_LONGS][usize::from(element_access(kind).shift)],
    }
}

leaf!(COPY_BYTES, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    copy_primitives(source, from, target, to, count, 0)
});

leaf!(COPY_SHORTS, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    copy_primitives(source, from, target, to, count, 1)
});

leaf!(COPY_INTS, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    copy_primitives(source, from, target, to, count, 2)
});

leaf!(COPY_LONGS, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    copy_primitives(source, from, target, to, count, 3)
});

leaf!(COPY, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    let (class, is_same) = (source.class(), source.class_index() == target.class_index());
    if class.element_class.is_none() {
        let shift = (is_same && class.layout.kind.is_array()).then_some(class.layout.element_shift)?;
        return copy_primitives(source, from, target, to, count, shift);
    }
    let wanted = target.class().element_class?;
    if count > MAX_REFERENCES || from + count > source.length() || to + count > target.length() {
        return None;
    }
    if is_same || class.is_subtype_of(target.class()) {
        // SAFETY: types and bounds were just checked.
        unsafe { source.copy_elements(from, target, to, count) };
        return Some(0);
    }
    // The arrays differ, so it does no harm if the real method copies the first elements again.
    for offset in 0..count {
        // SAFETY: the bounds were just checked, and the type is here.
        unsafe {
            let element = source.get_ref(source.element_place(from + offset));
            element.is_none_or(|element| element.is_instance_of(wanted)).then_some(())?;
            target.set_ref(target.element_place(to + offset), element);
        }
    }
    Some(0)
});

#[inline(always)]
fn copy_primitives(
    source: Obj<'_>,
    from: usize,
    target: Obj<'_>,
    to: usize,
    count: usize,
    shift: u8,
) -> Option<i32> {
    let fits = count <= MAX_ELEMENTS && from + count <= source.length() && to + count <= target.length();
    fits.then(|| {
        let (from, to) = (source.element_address(from << shift), target.element_address(to << shift));
        // SAFETY: both ranges lie within their arrays.
        unsafe { move_bytes(from, to, count << shift) };
        0
    })
}

/// `memmove`, but without the masked stores that would stall the loads that follow a short one.
///
/// # Safety
/// Both ranges must be valid.
#[inline(always)]
unsafe fn move_bytes(from: *const u8, to: *mut u8, count: usize) {
    /// Moves the first `N` bytes and the last `N`.
    unsafe fn move_ends<const N: usize>(from: *const u8, to: *mut u8, count: usize) {
        // SAFETY: the ranges have at least `N` bytes.
        unsafe {
            let ends = [0, count - N].map(|offset| (offset, from.add(offset).cast::<[u8; N]>().read()));
            ends.into_iter().for_each(|(offset, bytes)| to.add(offset).cast::<[u8; N]>().write(bytes));
        }
    }
    // SAFETY: as the caller promises.
    unsafe {
        match count {
            0 => {}
            1 => *to = *from,
            2..4 => move_ends::<2>(from, to, count),
            4..8 => move_ends::<4>(from, to, count),
            8..16 => move_ends::<8>(from, to, count),
            16..=32 => move_ends::<16>(from, to, count),
            _ => from.copy_to(to, count),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::move_bytes;

    #[test]
    fn short_moves_may_overlap() {
        for (count, (from, to)) in
            (0..40).flat_map(|count| [(0, 3), (3, 0), (1, 50)].map(|ends| (count, ends)))
        {
            let mut expected: Vec<u8> = (0..100).collect();
            let mut moved = expected.clone();
            expected.copy_within(from..from + count, to);
            let start = moved.as_mut_ptr();
            // SAFETY: both ranges lie within the vector.
            unsafe { move_bytes(start.add(from), start.add(to), count) };
            assert_eq!(moved, expected);
        }
    }
}
