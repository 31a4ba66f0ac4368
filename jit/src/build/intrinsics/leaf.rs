//! Rust functions that stand in for Java methods, and that compiled code calls without leaving its frame.
//!
//! Each takes the thread and then its Java method's arguments. It declines if the method would throw or the work
//! would hold up a safepoint, having changed nothing that the method will not write again.

use std::ops::Range;

use molt_classfile::Kind;
use molt_gc_api::ARRAY_BASE;
use molt_vm::heap::Primitive;
use molt_vm::{Obj, Thread};

use super::Expansion;
use crate::build::{Builder, Step};
use crate::mir::{Condition, Leaf, LeafEffect, Op, Type, Value};

pub const DECLINED: i64 = i64::MIN;
/// The most elements in work that cannot be given up half done.
pub const MAX_ELEMENTS: usize = 1 << 17;
/// The elements in one slice of work that can.
const SLICE: usize = 1 << 14;

/// Defines a [`Leaf`] from a body that gives an `Option<i32>`. It declines if a `ref` is null or an `index`
/// is negative. A name before a semicolon is the thread.
macro_rules! leaf {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $effect:ident, |$($param:ident: $sort:tt),*| $body:expr) => {
        leaf!($(#[$doc])* $visibility $name, $effect, |t; $($param: $sort),*| $body);
    };
    ($(#[$doc:meta])* $visibility:vis $name:ident, $effect:ident, |$t:ident; $($param:ident: $sort:tt),*| $body:expr) => {
        $(#[$doc])*
        $visibility static $name: $crate::mir::Leaf = {
            #[allow(clippy::redundant_closure_call, reason = "the closure is what `?` returns from")]
            extern "C" fn run($t: &molt_vm::Thread, $($param: leaf!(@type $sort)),*) -> i64 {
                let result: Option<i32> = (|| {
                    $(let $param = leaf!(@value $t, $param, $sort);)*
                    $body
                })();
                result.map_or(super::leaf::DECLINED, i64::from)
            }
            $crate::mir::Leaf {
                name: stringify!($name),
                address: || run as *const () as usize,
                effect: $crate::mir::LeafEffect::$effect,
            }
        };
    };
    (@type ref) => { molt_gc_api::Object };
    (@type nullable) => { molt_gc_api::Object };
    (@type index) => { i32 };
    (@type $type:ty) => { $type };
    (@value $t:ident, $param:ident, ref) => { leaf!(@value $t, $param, nullable)? };
    (@value $t:ident, $param:ident, nullable) => {
        // SAFETY: compiled code passes current addresses, and a leaf reaches no safepoint.
        unsafe { molt_vm::Obj::adopt($t, $param) }
    };
    (@value $t:ident, $param:ident, index) => { usize::try_from($param).ok()? };
    (@value $t:ident, $param:ident, $type:ty) => { $param };
}

pub(super) use leaf;

pub fn call(b: &mut Builder, leaf: &'static Leaf, args: &[Value]) -> Value {
    let thread = b.asm.op(Op::Thread, Type::I64, &[]);
    b.asm.op(Op::CallLeaf(leaf), Type::I64, &[&[thread], args].concat())
}

/// A method whose result is a reference returns its last argument of that type, which the leaf has filled.
pub fn expand(expansion: &mut Expansion, leaf: &'static Leaf) -> Step<Option<Value>> {
    let (result, declined) = (call(expansion.b, leaf, expansion.args), expansion.b.asm.long(DECLINED));
    let has_declined = expansion.b.asm.compare(Condition::Equal, result, declined);
    expansion.require(!has_declined)?;
    let b = &mut *expansion.b;
    if leaf.effect == LeafEffect::Writes {
        b.state = None;
    }
    Ok(match expansion.method.result {
        Kind::Void => None,
        Kind::Reference => expansion.args.iter().copied().rfind(|&arg| b.asm.graph[arg].ty == Type::Ref),
        kind => {
            let int = b.cast(Type::I32, result);
            Some(b.narrow(kind, int))
        }
    })
}

/// Part of a primitive array, seen as elements of any width. Two parts in use must not overlap.
#[inline]
pub fn part<T: Primitive>(array: Obj<'_>, start: usize, count: usize) -> Option<&mut [T]> {
    let bytes = array.length() << array.class().layout.element_shift;
    let fits = (start + count) * size_of::<T>() <= bytes;
    // SAFETY: the part lies within the array, whose elements start at an aligned address.
    fits.then(|| unsafe {
        std::slice::from_raw_parts_mut(((array.address() + ARRAY_BASE) as *mut T).add(start), count)
    })
}

/// As [`part`], for work that is not done in slices.
#[inline]
pub fn short_part<T: Primitive>(array: Obj<'_>, start: usize, count: usize) -> Option<&mut [T]> {
    part(array, start, count).filter(|_| count <= MAX_ELEMENTS)
}

/// Works through `count` elements a slice at a time, until `step` gets through less than its whole slice. Returns how
/// far it got, or gives up if a safepoint is waiting.
#[inline(always)]
pub fn advance(t: &Thread, count: usize, mut step: impl FnMut(Range<usize>) -> usize) -> Option<usize> {
    let mut start = 0;
    loop {
        let end = count.min(start + SLICE);
        start += step(start..end);
        if start < end || end == count {
            return Some(start);
        }
        if t.should_stop() {
            return None;
        }
    }
}

/// As [`advance`], for work that goes to the end.
#[inline(always)]
pub fn in_slices(t: &Thread, count: usize, mut work: impl FnMut(Range<usize>)) -> Option<()> {
    let step = |slice: Range<usize>| {
        work(slice.clone());
        slice.len()
    };
    advance(t, count, step).map(drop)
}

/// How many elements at the start pass a test. Whole chunks are tested without branches.
#[inline(always)]
pub fn count_leading<T: Copy>(elements: &[T], passes: impl Fn(T) -> bool) -> usize {
    const CHUNK: usize = 16;
    let chunks = elements.as_chunks::<CHUNK>().0.iter();
    let whole = CHUNK
        * chunks.take_while(|chunk| chunk.iter().fold(true, |all, &element| all & passes(element))).count();
    whole + elements[whole..].iter().take_while(|&&element| passes(element)).count()
}
