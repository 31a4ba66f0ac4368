//! `MethodHandle.linkToNative` with a constant entry point: a call of the C function itself.

use std::mem::offset_of;

use molt_gc_api::Object;
use molt_vm::runtime::c_call::{self, CSignature, Location};
use molt_vm::thread::ARGUMENT_REGISTERS;
use molt_vm::{Obj, Thread, vm};

use super::{Expanded, Expansion, leaf};
use crate::build::{Builder, memory_kind};
use crate::mir::{Access, Alias, BinaryOp, Callee, Leaf, LeafEffect, MemoryKind, Op, Type, UnaryOp, Value};

/// A call with more heap arrays than this is left to the class library.
const MOST_ARRAYS: usize = 5;

/// Leaves that the optimiser must neither move nor drop.
macro_rules! ordered_leaves {
    ($($name:ident = $function:path;)*) => {$(
        static $name: Leaf = Leaf {
            name: stringify!($function),
            address: || $function as *const () as usize,
            effect: LeafEffect::Writes,
        };
    )*};
}

ordered_leaves! {
    PIN = pin;
    UNPIN = unpin;
    ADDRESS = address;
    STORE_ERRNO = c_call::store_errno;
}

/// # Safety
/// The addresses must be current or null.
unsafe fn present(t: &Thread, arrays: [Object; MOST_ARRAYS]) -> impl Iterator<Item = Obj<'_>> + Clone {
    // SAFETY: as the caller promises.
    arrays.into_iter().filter_map(move |array| unsafe { Obj::adopt(t, array) })
}

unsafe extern "C" fn pin(t: &Thread, a: Object, b: Object, c: Object, d: Object, e: Object) -> i64 {
    // SAFETY: compiled code passes current addresses, and keeps the arrays for `unpin`.
    unsafe { c_call::pin_all(t, present(t, [a, b, c, d, e])) }.into()
}

unsafe extern "C" fn unpin(t: &Thread, a: Object, b: Object, c: Object, d: Object, e: Object) -> i64 {
    // SAFETY: compiled code passes what `pin` has pinned.
    unsafe { c_call::unpin_all(t, present(t, [a, b, c, d, e])) };
    0
}

extern "C" fn address(_: &Thread, pinned: Object) -> usize {
    pinned.address()
}

pub(super) fn expand(call: &mut Expansion) -> Expanded {
    let (&entry_point, args) = call.args.split_last().expect("the entry point is the last argument");
    let Some(signature) = call.b.as_object(entry_point).map(CSignature::of) else {
        return Err(call.decline());
    };
    let (locations, results, is_critical) =
        (signature.arguments.clone(), signature.results.clone(), signature.is_critical);
    let asm = &call.b.asm;
    let mut arrays: Vec<Value> =
        args.iter().copied().filter(|&arg| asm.graph[arg].ty == Type::Ref && !asm.is_null(arg)).collect();
    if arrays.len() > MOST_ARRAYS {
        return Err(call.decline());
    }

    let exiting = call.b.asm.long(vm().exiting.as_ptr() as i64);
    let exiting = call.b.load(word_at(0), &[exiting]);
    let is_running = call.b.asm.is_zero(exiting);
    call.require(is_running)?;
    let has_arrays = !arrays.is_empty();
    if has_arrays {
        arrays.resize(MOST_ARRAYS, call.b.asm.null());
        let are_pinned = leaf::call(call.b, &PIN, &arrays);
        let is_refused = call.b.asm.is_zero(are_pinned);
        call.decline_unless(!is_refused)?;
    }

    let b = &mut *call.b;
    let values = locate(b, &locations, args);
    let find = |wanted| values.iter().find(|(location, _)| *location == wanted).map(|&(_, value)| value);
    let function = find(Location::Function).expect("every call has a function");
    let (operands, stack_words) = in_order(b, &values);
    let callee = Callee::C { stack_words, is_safe: has_arrays || !is_critical };
    b.effect(Op::Call(callee), Type::Void, &[&[function], &operands[..]].concat());

    let thread = b.asm.op(Op::Thread, Type::I64, &[]);
    let register = |index: usize| word_at(offset_of!(Thread, service_arguments) + index * 8);
    let mut result = None;
    for word in &results {
        match find(Location::Results) {
            Some(buffer) => {
                let bits = b.load(register(word.register), &[thread]);
                b.store(word_at(word.offset), &[buffer, bits]);
            }
            None => {
                let access = Access { kind: memory_kind(call.method.result), ..register(word.register) };
                result = Some(b.load(access, &[thread]));
            }
        }
    }
    if let Some(place) = find(Location::Errno) {
        b.asm.op(Op::CallLeaf(&STORE_ERRNO), Type::Void, &[place]);
    }
    if has_arrays {
        leaf::call(b, &UNPIN, &arrays);
    }
    Ok(result)
}

fn word_at(offset: usize) -> Access {
    Access::new(MemoryKind::I64, Alias::Any, offset as i32)
}

/// Gives each location its value. The arrays among the arguments have been pinned.
fn locate(b: &mut Builder, locations: &[Location], args: &[Value]) -> Vec<(Location, Value)> {
    let mut args = args.iter().copied();
    let mut next = || args.next().expect("the signature was made for these arguments");
    let mut value = || match next() {
        primitive if b.asm.graph[primitive].ty != Type::Ref => primitive,
        array if b.asm.is_null(array) => next(),
        array => {
            let start = leaf::call(b, &ADDRESS, &[array]);
            b.asm.binary(BinaryOp::Add, start, next())
        }
    };
    locations.iter().map(|&location| (location, value())).collect()
}

/// The values in an order in which the convention gives each its location, and how many go on the stack.
fn in_order(b: &mut Builder, values: &[(Location, Value)]) -> (Vec<Value>, u8) {
    let mut values = values.to_vec();
    values.sort_by_key(|&(location, _)| location);
    let (mut integers, mut floats, mut stack) = (Vec::new(), Vec::new(), Vec::new());
    for (location, value) in values {
        match (location, b.asm.graph[value].ty) {
            (Location::Integer(_), _) => integers.push(value),
            (Location::Float(_), _) => floats.push(value),
            (Location::Stack(_), Type::F32) => {
                stack.push(b.asm.unary(UnaryOp::Reinterpret, Type::I32, value))
            }
            (Location::Stack(_), Type::F64) => {
                stack.push(b.asm.unary(UnaryOp::Reinterpret, Type::I64, value))
            }
            (Location::Stack(_), _) => stack.push(value),
            _ => {}
        }
    }
    // A struct may go on the stack while registers are free.
    if !stack.is_empty() {
        integers.resize(ARGUMENT_REGISTERS, b.asm.long(0));
    }
    let stack_words = stack.len().try_into().expect("a method has at most 255 arguments");
    ([integers, floats, stack].concat(), stack_words)
}
