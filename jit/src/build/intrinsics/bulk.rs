//! Copying, comparing, searching and hashing arrays, in Rust that its compiler vectorises.
//!
//! Each function takes the thread and then its Java method's arguments. It declines, having changed
//! nothing, if the method would throw or the work would hold up a safepoint.

use molt_gc_api::{ARRAY_BASE, Object};
use molt_vm::heap::Primitive;
use molt_vm::{Obj, Thread};

use super::Expansion;
use crate::build::{Builder, Step};
use crate::mir::{Condition, Leaf, LeafEffect, Op, Type, Value};

const DECLINED: i64 = i64::MIN;
const MAX_ELEMENTS: usize = 1 << 17;
/// Each may need a barrier.
pub const MAX_REFERENCES: usize = 1 << 13;

/// Defines a [`Leaf`] from a body that gives an `Option<i32>`. A parameter marked `ref` is an object.
macro_rules! leaf {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $effect:ident, |$($param:ident: $sort:tt),*| $body:expr) => {
        $(#[$doc])*
        $visibility static $name: Leaf = {
            #[allow(clippy::redundant_closure_call, reason = "the closure is what `?` returns from")]
            extern "C" fn run(t: &Thread, $($param: leaf!(@type $sort)),*) -> i64 {
                let result: Option<i32> = (|| {
                    $(let $param = leaf!(@value t, $param, $sort);)*
                    $body
                })();
                result.map_or(DECLINED, i64::from)
            }
            Leaf { name: stringify!($name), address: || run as *const () as usize, effect: LeafEffect::$effect }
        };
    };
    (@type ref) => { Object };
    (@type index) => { i32 };
    (@type $type:ty) => { $type };
    // SAFETY: compiled code passes current addresses, and a leaf reaches no safepoint.
    (@value $t:ident, $param:ident, ref) => { unsafe { $t.adopt($param) }? };
    (@value $t:ident, $param:ident, index) => { usize::try_from($param).ok()? };
    (@value $t:ident, $param:ident, $type:ty) => { $param };
}

pub fn find(class: &str, name: &str, descriptor: &str) -> Option<&'static Leaf> {
    Some(match (class, name, descriptor) {
        ("java/lang/System", "arraycopy", _) => &COPY,
        ("java/lang/StringLatin1", "equals", "([B[B)Z") => &EQUALS,
        ("java/lang/StringLatin1", "compareTo", "([B[B)I") => &COMPARE,
        ("java/lang/StringLatin1", "indexOfChar", "([BIII)I") => &INDEX_OF_BYTE,
        ("java/lang/StringLatin1", "inflate", "([BI[CII)V" | "([BI[BII)V") => &INFLATE,
        ("java/lang/StringUTF16", "compress", "([CI[BII)I" | "([BI[BII)I") => &COMPRESS,
        ("java/lang/StringCoding", "countPositives", "([BII)I") => &COUNT_POSITIVES,
        ("jdk/internal/util/ArraysSupport", "vectorizedHashCode", _) => &HASH,
        _ => return None,
    })
}

pub fn call(b: &mut Builder, leaf: &'static Leaf, args: &[Value]) -> Value {
    let thread = b.asm.op(Op::Thread, Type::I64, &[]);
    b.asm.op(Op::CallLeaf(leaf), Type::I64, &[&[thread], args].concat())
}

pub fn expand(expansion: &mut Expansion, leaf: &'static Leaf) -> Step<Option<Value>> {
    let (result, declined) = (call(expansion.b, leaf, expansion.args), expansion.b.asm.long(DECLINED));
    let has_declined = expansion.b.asm.compare(Condition::Equal, result, declined);
    expansion.require(!has_declined)?;
    let (b, kind) = (&mut *expansion.b, expansion.method.result);
    if leaf.effect == LeafEffect::Writes {
        b.state = None;
    }
    Ok((kind != molt_classfile::Kind::Void).then(|| {
        let int = b.cast(Type::I32, result);
        b.narrow(kind, int)
    }))
}

/// Part of a primitive array, seen as elements of any width. Two parts must not overlap.
fn part<T: Primitive>(array: Obj<'_>, start: usize, count: usize) -> Option<&mut [T]> {
    let bytes = array.length() << array.class().layout.element_shift;
    let fits = count <= MAX_ELEMENTS && (start + count) * size_of::<T>() <= bytes;
    // SAFETY: the part lies within the array, whose elements start at an aligned address.
    fits.then(|| unsafe {
        std::slice::from_raw_parts_mut(((array.address() + ARRAY_BASE) as *mut T).add(start), count)
    })
}

fn bytes(array: Obj<'_>) -> Option<&[u8]> {
    Some(array.elements()).filter(|bytes| bytes.len() <= MAX_ELEMENTS)
}

/// How many elements at the start pass a test. Whole chunks are tested without branches.
fn count_leading<T: Copy>(elements: &[T], passes: impl Fn(T) -> bool) -> usize {
    const CHUNK: usize = 16;
    let chunks = elements.as_chunks::<CHUNK>().0.iter();
    let whole = CHUNK
        * chunks.take_while(|chunk| chunk.iter().fold(true, |all, &element| all & passes(element))).count();
    whole + elements[whole..].iter().take_while(|&&element| passes(element)).count()
}

/// Java's polynomial hash, eight elements to each dependent multiplication.
fn hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    const POWERS: [i32; 9] = {
        let (mut powers, mut exponent) = ([1i32; 9], 1);
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1].wrapping_mul(31);
            exponent += 1;
        }
        powers
    };
    let (chunks, rest) = elements.as_chunks::<8>();
    let hash = chunks.iter().fold(initial, |hash, chunk| {
        let terms =
            chunk.iter().rev().zip(POWERS).map(|(&element, power)| element.into().wrapping_mul(power));
        hash.wrapping_mul(POWERS[8]).wrapping_add(terms.fold(0, i32::wrapping_add))
    });
    rest.iter().fold(hash, |hash, &element| hash.wrapping_mul(31).wrapping_add(element.into()))
}

leaf!(pub COPY, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    let class = source.class();
    let limit = if class.element_class.is_some() { MAX_REFERENCES } else { MAX_ELEMENTS };
    let is_compatible = source.class_index() == target.class_index()
        || target.class().element_class.is_some() && class.is_subtype_of(target.class());
    let is_simple = class.layout.kind.is_array() && is_compatible && count <= limit;
    (is_simple && from + count <= source.length() && to + count <= target.length()).then(|| {
        // SAFETY: types and bounds were just checked.
        unsafe { source.copy_elements(from, target, to, count) };
        0
    })
});

leaf!(EQUALS, Reads, |first: ref, second: ref| Some((bytes(first)? == bytes(second)?).into()));

leaf!(COMPARE, Reads, |first: ref, second: ref| {
    let (first, second) = (bytes(first)?, bytes(second)?);
    let difference = first.iter().zip(second).find(|(a, b)| a != b).map(|(&a, &b)| i32::from(a) - i32::from(b));
    Some(difference.unwrap_or(first.len() as i32 - second.len() as i32))
});

leaf!(INDEX_OF_BYTE, Reads, |text: ref, wanted: i32, from: index, end: index| {
    let rest = text.elements::<u8>().get(from..end)?;
    let searched = &rest[..rest.len().min(MAX_ELEMENTS)];
    match count_leading(searched, |byte| byte != wanted as u8) {
        skipped if skipped < searched.len() => Some((from + skipped) as i32),
        skipped => (skipped == rest.len()).then_some(-1),
    }
});

leaf!(INFLATE, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    let (source, target) = (source != target).then(|| part::<u8>(source, from, count).zip(part::<u16>(target, to, count)))??;
    target.iter_mut().zip(source).for_each(|(wide, narrow)| *wide = (*narrow).into());
    Some(0)
});

leaf!(COMPRESS, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    let (source, target) = (source != target).then(|| part::<u16>(source, from, count).zip(part::<u8>(target, to, count)))??;
    let fitting = count_leading(source, |unit| unit <= 0xff);
    target.iter_mut().zip(&source[..fitting]).for_each(|(narrow, &wide)| *narrow = wide as u8);
    Some(fitting as i32)
});

leaf!(COUNT_POSITIVES, Reads, |text: ref, from: index, count: index| {
    Some(count_leading(part::<i8>(text, from, count)?, |byte| byte >= 0) as i32)
});

leaf!(
    /// The sorts of element have the codes that `newarray` uses; the one for booleans means unsigned bytes.
    HASH, Reads, |array: ref, from: index, count: index, initial: i32, sort: i32| {
    Some(match sort {
        4 => hash::<u8>(initial, part(array, from, count)?),
        5 => hash::<u16>(initial, part(array, from, count)?),
        8 => hash::<i8>(initial, part(array, from, count)?),
        9 => hash::<i16>(initial, part(array, from, count)?),
        10 => hash::<i32>(initial, part(array, from, count)?),
        _ => return None,
    })
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunked_loops_agree_with_plain_ones() {
        let text: Vec<i8> = (0..70).map(|position| (position * 3) as i8).collect();
        for end in 0..text.len() {
            let part = &text[..end];
            assert_eq!(
                hash(7, part),
                part.iter().fold(7i32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
            );
            assert_eq!(count_leading(part, |byte| byte >= 0), end.min(43));
        }
    }
}
