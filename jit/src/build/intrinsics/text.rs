//! Comparing, searching and coding strings.

use base64_simd::{AsOut, Base64};
use memchr::memmem::Finder;
use molt_vm::heap::Primitive;
use molt_vm::{Obj, Thread};
use smallvec::SmallVec;

use super::bulk::common_length;
use super::leaf::{MAX_ELEMENTS, advance, count_leading, in_slices, leaf, part, short_part};
use crate::mir::Leaf;

/// Preparing a search takes longer than going through this many bytes.
const SHORT_TEXT: usize = 128;

pub fn find(class: &str, name: &str, descriptor: &str) -> Option<&'static Leaf> {
    Some(match (class, name, descriptor) {
        ("java/lang/StringLatin1", "equals", "([B[B)Z") => &EQUALS,
        ("java/lang/StringLatin1", "compareTo", "([B[B)I") => &COMPARE_BYTES,
        ("java/lang/StringUTF16", "compareTo", "([B[B)I") => &COMPARE_CHARS,
        ("java/lang/StringLatin1", "indexOfChar", "([BIII)I") => &INDEX_OF_BYTE,
        ("java/lang/StringUTF16", "indexOfChar", "([BIII)I") => &INDEX_OF_CHAR,
        ("java/lang/StringLatin1", "indexOf", "([BI[BII)I") => &INDEX_OF_BYTES,
        ("java/lang/StringUTF16", "indexOfUnsafe", _) => &INDEX_OF_CHARS,
        ("java/lang/StringUTF16", "indexOfLatin1Unsafe", _) => &INDEX_OF_BYTES_IN_CHARS,
        ("java/lang/StringCoding", "implEncodeAsciiArray", _) => &ENCODE_ASCII,
        ("java/lang/StringLatin1", "inflate", "([BI[CII)V" | "([BI[BII)V") => &INFLATE,
        ("java/lang/StringUTF16", "compress", "([CI[BII)I" | "([BI[BII)I")
        | ("java/lang/StringCoding" | "sun/nio/cs/ISO_8859_1$Encoder", "implEncodeISOArray", _) => &COMPRESS,
        ("java/lang/StringCoding", "countPositives", "([BII)I") => &COUNT_POSITIVES,
        ("java/util/Base64$Encoder", "encodeBlock", _) => &ENCODE_BASE64,
        ("java/util/Base64$Decoder", "decodeBlock", _) => &DECODE_BASE64,
        _ => return None,
    })
}

#[inline(always)]
fn compare<T: Primitive + Into<i32>>(t: &Thread, first: Obj<'_>, second: Obj<'_>) -> Option<i32> {
    let same = common_length(t, first.elements(), second.elements())? / size_of::<T>();
    let [first, second] = [first, second].map(|text| part::<T>(text, 0, text.length() / size_of::<T>()));
    let (first, second) = (first?, second?);
    let difference = first.get(same).zip(second.get(same)).map(|(&a, &b)| a.into() - b.into());
    Some(difference.unwrap_or(first.len() as i32 - second.len() as i32))
}

/// `skip` counts the elements before the wanted one.
#[inline(always)]
fn index_of<T: Primitive>(
    text: Obj<'_>,
    from: usize,
    end: usize,
    skip: impl Fn(&[T]) -> usize,
) -> Option<i32> {
    let searched = part::<T>(text, from, end.saturating_sub(from))?;
    let skipped = advance(text.thread(), searched.len(), |slice| skip(&searched[slice]))?;
    Some(if skipped < searched.len() { (from + skipped) as i32 } else { -1 })
}

/// Searches a text whose characters have `WIDTH` bytes.
#[inline(always)]
fn search<const WIDTH: usize>(text: Obj<'_>, from: usize, end: usize, wanted: &[u8]) -> Option<i32> {
    let searched = part::<u8>(text, WIDTH * from, WIDTH * end.checked_sub(from)?)?;
    let (&first, places) = (wanted.first()?, (searched.len() + 1).saturating_sub(wanted.len()));
    let found = if places <= SHORT_TEXT && wanted.len() <= SHORT_TEXT {
        let is_match = |&at: &usize| at % WIDTH == 0 && searched[at..].starts_with(wanted);
        memchr::memchr_iter(first, &searched[..places]).find(is_match).unwrap_or(places)
    } else {
        let finder = Finder::new(wanted);
        advance(text.thread(), places, |slice| {
            let (window, mut at) =
                (searched.get(slice.start..slice.end + wanted.len() - 1).unwrap_or(&[]), 0);
            loop {
                match finder.find(&window[at..]).map(|further| at + further) {
                    Some(found) if found % WIDTH != 0 => at = found + 1,
                    found => return found.unwrap_or(slice.len()),
                }
            }
        })?
    };
    Some(if found < places { (from + found / WIDTH) as i32 } else { -1 })
}

/// Copies the leading chars that are at most `max` into bytes, and returns their number.
#[inline(always)]
fn narrow(source: (Obj<'_>, usize), target: (Obj<'_>, usize), count: usize, max: u16) -> Option<i32> {
    let (t, (source, target)) = (source.0.thread(), distinct::<u16, u8>((source, count), (target, count))?);
    let step = |slice: std::ops::Range<usize>| {
        let fitting = count_leading(&source[slice.clone()], |unit| unit <= max);
        let units = &source[slice.start..][..fitting];
        target[slice].iter_mut().zip(units).for_each(|(narrow, &wide)| *narrow = wide as u8);
        fitting
    };
    advance(t, count, step).map(|fitting| fitting as i32)
}

/// An array and a place in it, with a number of elements.
type Span<'t> = ((Obj<'t>, usize), usize);

#[inline(always)]
fn distinct<'t, S: Primitive, T: Primitive>(
    source: Span<'t>,
    target: Span<'t>,
) -> Option<(&'t [S], &'t mut [T])> {
    let (((source, from), length), ((target, to), room)) = (source, target);
    (source != target).then(|| Some((&*part(source, from, length)?, part(target, to, room)?)))?
}

fn alphabet(is_url: i32) -> Base64 {
    if is_url != 0 { base64_simd::URL_SAFE_NO_PAD } else { base64_simd::STANDARD_NO_PAD }
}

leaf!(EQUALS, Reads, |t; first: ref, second: ref| {
    let (first, second) = (first.elements::<u8>(), second.elements::<u8>());
    Some(match first.len() {
        ..=MAX_ELEMENTS => first == second,
        length => length == second.len() && common_length(t, first, second)? == length,
    }.into())
});

leaf!(COMPARE_BYTES, Reads, |t; first: ref, second: ref| compare::<u8>(t, first, second));

leaf!(COMPARE_CHARS, Reads, |t; first: ref, second: ref| compare::<u16>(t, first, second));

leaf!(INDEX_OF_BYTE, Reads, |text: ref, wanted: i32, from: index, end: index| {
    index_of(text, from, end, |bytes| match bytes.len() {
        ..=SHORT_TEXT => count_leading(bytes, |byte| byte != wanted as u8),
        length => memchr::memchr(wanted as u8, bytes).unwrap_or(length),
    })
});

leaf!(INDEX_OF_CHAR, Reads, |text: ref, wanted: i32, from: index, end: index| {
    let wanted = u16::try_from(wanted).ok()?;
    index_of(text, from, end, |units| count_leading(units, |unit: u16| unit != wanted))
});

leaf!(INDEX_OF_BYTES, Reads, |text: ref, end: index, wanted: ref, length: index, from: index| {
    search::<1>(text, from, end, short_part(wanted, 0, length)?)
});

leaf!(INDEX_OF_CHARS, Reads, |text: ref, end: index, wanted: ref, length: index, from: index| {
    search::<2>(text, from, end, short_part(wanted, 0, 2 * length)?)
});

leaf!(INDEX_OF_BYTES_IN_CHARS, Reads, |text: ref, end: index, wanted: ref, length: index, from: index| {
    let units = short_part::<u8>(wanted, 0, length)?.iter().flat_map(|&byte| u16::from(byte).to_ne_bytes());
    search::<2>(text, from, end, &units.collect::<SmallVec<[u8; 128]>>())
});

leaf!(INFLATE, Writes, |t; source: ref, from: index, target: ref, to: index, count: index| {
    let (source, target) = distinct::<u8, u16>(((source, from), count), ((target, to), count))?;
    in_slices(t, count, |slice| {
        target[slice.clone()].iter_mut().zip(&source[slice]).for_each(|(wide, &narrow)| *wide = narrow.into());
    })?;
    Some(0)
});

leaf!(COMPRESS, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    narrow((source, from), (target, to), count, 0xff)
});

leaf!(ENCODE_ASCII, Writes, |source: ref, from: index, target: ref, to: index, count: index| {
    narrow((source, from), (target, to), count, 0x7f)
});

leaf!(COUNT_POSITIVES, Reads, |t; text: ref, from: index, count: index| {
    let bytes = part::<i8>(text, from, count)?;
    advance(t, count, |slice| count_leading(&bytes[slice], |byte| byte >= 0)).map(|count| count as i32)
});

leaf!(ENCODE_BASE64, Writes, |t; _encoder: usize, source: ref, from: index, end: index, target: ref, to: index, is_url: i32| {
    let groups = end.checked_sub(from).filter(|length| length % 3 == 0)? / 3;
    let (source, target) = distinct::<u8, u8>(((source, from), 3 * groups), ((target, to), 4 * groups))?;
    in_slices(t, groups, |slice| {
        _ = alphabet(is_url).encode(&source[3 * slice.start..3 * slice.end], target[4 * slice.start..].as_out());
    })?;
    Some(0)
});

leaf!(
    /// It decodes some of the whole groups before the first byte that is no digit. The library comes back for more.
    DECODE_BASE64, Writes, |_decoder: usize, source: ref, from: index, end: index, target: ref, to: index, is_url: i32, _is_mime: i32| {
    let [plus, slash] = if is_url != 0 { *b"-_" } else { *b"+/" };
    let is_digit = |byte: u8| ((byte | 32).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == plus) | (byte == slash);
    let groups = count_leading(part(source, from, end.checked_sub(from)?.min(MAX_ELEMENTS))?, is_digit) / 4;
    let (source, target) = distinct::<u8, u8>(((source, from), 4 * groups), ((target, to), 3 * groups))?;
    alphabet(is_url).decode(source, target.as_out()).ok().map(|decoded| decoded.len() as i32)
});
