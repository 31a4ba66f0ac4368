//! Rust functions that stand in for Java methods, and that compiled code calls without leaving its frame.
//!
//! Each takes the thread and then its Java method's arguments. It declines, having changed nothing, if the
//! method would throw or the work would hold up a safepoint.

use molt_classfile::Kind;
use molt_gc_api::ARRAY_BASE;
use molt_vm::Obj;
use molt_vm::heap::Primitive;

use super::Expansion;
use crate::build::{Builder, Step};
use crate::mir::{Condition, Leaf, LeafEffect, Op, Type, Value};

pub const DECLINED: i64 = i64::MIN;
pub const MAX_ELEMENTS: usize = 1 << 17;

/// Defines a [`Leaf`] from a body that gives an `Option<i32>`. It declines if a `ref` is null or an `index`
/// is negative.
macro_rules! leaf {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $effect:ident, |$($param:ident: $sort:tt),*| $body:expr) => {
        $(#[$doc])*
        $visibility static $name: $crate::mir::Leaf = {
            #[allow(clippy::redundant_closure_call, reason = "the closure is what `?` returns from")]
            extern "C" fn run(t: &molt_vm::Thread, $($param: leaf!(@type $sort)),*) -> i64 {
                let result: Option<i32> = (|| {
                    $(let $param = leaf!(@value t, $param, $sort);)*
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
    let fits = count <= MAX_ELEMENTS && (start + count) * size_of::<T>() <= bytes;
    // SAFETY: the part lies within the array, whose elements start at an aligned address.
    fits.then(|| unsafe {
        std::slice::from_raw_parts_mut(((array.address() + ARRAY_BASE) as *mut T).add(start), count)
    })
}
