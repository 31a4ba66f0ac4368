//! Comparing, sorting and hashing arrays, in Rust that its compiler vectorises.

use molt_gc_api::ARRAY_BASE;
use molt_vm::heap::Primitive;
use molt_vm::{Obj, Thread};

use super::leaf::{advance, in_slices, leaf, part};
use crate::mir::Leaf;

/// Longer parts are left to the library's quicksort, which comes back with their pieces.
const MAX_SORTED: usize = 1 << 13;

pub fn find(class: &str, name: &str, descriptor: &str) -> Option<&'static Leaf> {
    Some(match (class, name, descriptor) {
        ("java/util/DualPivotQuicksort", "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V") => {
            &SORT_INTS
        }
        ("java/util/DualPivotQuicksort", "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V") => {
            &SORT_LONGS
        }
        ("jdk/internal/util/ArraysSupport", "vectorizedMismatch", _) => &MISMATCH,
        ("jdk/internal/util/ArraysSupport", "vectorizedHashCode", _) => &HASH,
        _ => return None,
    })
}

/// How many bytes at the start are the same in both.
#[inline(always)]
pub fn common_length(t: &Thread, first: &[u8], second: &[u8]) -> Option<usize> {
    /// The C library compares a block fastest, but does not say where it differs.
    const BLOCK: usize = 512;
    fn same<const N: usize>(first: &[u8], second: &[u8]) -> usize {
        N * first.as_chunks::<N>().0.iter().zip(second.as_chunks().0).take_while(|(a, b)| a == b).count()
    }
    advance(t, first.len().min(second.len()), |slice| {
        let (first, second) = (&first[slice.clone()], &second[slice]);
        let blocks = same::<BLOCK>(first, second);
        let words = blocks + same::<8>(&first[blocks..], &second[blocks..]);
        words + same::<1>(&first[words..], &second[words..])
    })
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
    let one_by_one = |hash, part: &[T]| {
        part.iter().fold(hash, |hash: i32, &element| hash.wrapping_mul(31).wrapping_add(element.into()))
    };
    // A short string has often just been written in pieces, which a wide load would wait for.
    if elements.len() < 24 {
        return one_by_one(initial, elements);
    }
    let (chunks, rest) = elements.as_chunks::<8>();
    let hash = chunks.iter().fold(initial, |hash, chunk| {
        let terms =
            chunk.iter().rev().zip(POWERS).map(|(&element, power)| element.into().wrapping_mul(power));
        hash.wrapping_mul(POWERS[8]).wrapping_add(terms.fold(0, i32::wrapping_add))
    });
    one_by_one(hash, rest)
}

fn sort<T: Primitive + Ord>(array: Obj<'_>, from: usize, end: usize) -> Option<i32> {
    part::<T>(array, from, end.checked_sub(from).filter(|&count| count <= MAX_SORTED)?)?.sort_unstable();
    Some(0)
}

leaf!(SORT_INTS, Writes, |_sorter: usize, array: ref, _depth: i32, from: index, end: index| {
    sort::<i32>(array, from, end)
});

leaf!(SORT_LONGS, Writes, |_sorter: usize, array: ref, _depth: i32, from: index, end: index| {
    sort::<i64>(array, from, end)
});

leaf!(
    /// The offsets count from the objects' starts. Memory outside the heap is left to the library.
    MISMATCH, Reads, |t; first: ref, first_offset: usize, second: ref, second_offset: usize, count: index, shift: index| {
    let bytes = |array, offset: usize| part::<u8>(array, offset.checked_sub(ARRAY_BASE)?, count << shift);
    let same = common_length(t, bytes(first, first_offset)?, bytes(second, second_offset)?)? >> shift;
    Some(if same < count { same as i32 } else { !0 })
});

fn hash_part<T: Primitive + Into<i32>>(
    array: Obj<'_>,
    from: usize,
    count: usize,
    mut sum: i32,
) -> Option<i32> {
    let elements = part::<T>(array, from, count)?;
    in_slices(array.thread(), count, |slice| sum = hash(sum, &elements[slice])).map(|()| sum)
}

leaf!(
    /// The sorts of element have the codes that `newarray` uses; the one for booleans means unsigned bytes.
    HASH, Reads, |array: ref, from: index, count: index, initial: i32, sort: i32| {
    Some(match sort {
        4 => hash_part::<u8>(array, from, count, initial)?,
        5 => hash_part::<u16>(array, from, count, initial)?,
        8 => hash_part::<i8>(array, from, count, initial)?,
        9 => hash_part::<i16>(array, from, count, initial)?,
        10 => hash_part::<i32>(array, from, count, initial)?,
        _ => return None,
    })
});

#[cfg(test)]
mod tests {
    use super::super::leaf::count_leading;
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
