//! Comparing, searching, sorting and hashing arrays, in Rust that its compiler vectorises.

use molt_vm::Obj;
use molt_vm::heap::Primitive;

use super::leaf::{MAX_ELEMENTS, leaf, part};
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
        ("java/lang/StringLatin1", "equals", "([B[B)Z") => &EQUALS,
        ("java/lang/StringLatin1", "compareTo", "([B[B)I") => &COMPARE,
        ("java/lang/StringLatin1", "indexOfChar", "([BIII)I") => &INDEX_OF_BYTE,
        ("java/lang/StringLatin1", "indexOf", "([BI[BII)I") => &INDEX_OF_TEXT,
        ("java/lang/StringUTF16", "indexOfChar", "([BIII)I") => &INDEX_OF_CHAR,
        ("java/lang/StringCoding", "implEncodeAsciiArray", _) => &ENCODE_ASCII,
        ("java/lang/StringLatin1", "inflate", "([BI[CII)V" | "([BI[BII)V") => &INFLATE,
        ("java/lang/StringUTF16", "compress", "([CI[BII)I" | "([BI[BII)I") => &COMPRESS,
        ("java/lang/StringCoding", "countPositives", "([BII)I") => &COUNT_POSITIVES,
        ("jdk/internal/util/ArraysSupport", "vectorizedHashCode", _) => &HASH,
        _ => return None,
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

fn index_of<T: Primitive + PartialEq>(text: Obj<'_>, from: usize, end: usize, wanted: T) -> Option<i32> {
    let count = end.saturating_sub(from);
    let searched = part::<T>(text, from, count.min(MAX_ELEMENTS))?;
    match count_leading(searched, |element| element != wanted) {
        skipped if skipped < searched.len() => Some((from + skipped) as i32),
        skipped => (skipped == count).then_some(-1),
    }
}

/// Copies the leading chars that are at most `max` into bytes, and returns their number.
fn narrow(source: &[u16], target: &mut [u8], max: u16) -> i32 {
    let fitting = count_leading(source, |unit| unit <= max);
    target.iter_mut().zip(&source[..fitting]).for_each(|(narrow, &wide)| *narrow = wide as u8);
    fitting as i32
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

leaf!(EQUALS, Reads, |first: ref, second: ref| Some((bytes(first)? == bytes(second)?).into()));

leaf!(COMPARE, Reads, |first: ref, second: ref| {
    let (first, second) = (bytes(first)?, bytes(second)?);
    let difference = first.iter().zip(second).find(|(a, b)| a != b).map(|(&a, &b)| i32::from(a) - i32::from(b));
    Some(difference.unwrap_or(first.len() as i32 - second.len() as i32))
});

leaf!(INDEX_OF_BYTE, Reads, |text: ref, wanted: i32, from: index, end: index| {
    index_of(text, from, end, wanted as u8)
});

leaf!(INDEX_OF_CHAR, Reads, |text: ref, wanted: i32, from: index, end: index| {
    index_of(text, from, end, u16::try_from(wanted).ok()?)
});

leaf!(INDEX_OF_TEXT, Reads, |text: ref, end: index, wanted: ref, length: index, from: index| {
    let (text, wanted) = (part::<u8>(text, from, end.checked_sub(from)?)?, part::<u8>(wanted, 0, length)?);
    // SAFETY: both slices are readable.
    let found = unsafe { libc::memmem(text.as_ptr().cast(), text.len(), wanted.as_ptr().cast(), wanted.len()) };
    Some(if found.is_null() { -1 } else { (from + found.addr() - text.as_ptr().addr()) as i32 })
});

leaf!(INFLATE, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    let (source, target) = (source != target).then(|| part::<u8>(source, from, count).zip(part::<u16>(target, to, count)))??;
    target.iter_mut().zip(source).for_each(|(wide, narrow)| *wide = (*narrow).into());
    Some(0)
});

leaf!(COMPRESS, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    (source != target).then(|| Some(narrow(part(source, from, count)?, part(target, to, count)?, 0xff)))?
});

leaf!(ENCODE_ASCII, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    Some(narrow(part(source, from, count)?, part(target, to, count)?, 0x7f))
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
