//! Intrinsics for objects, classes and arrays.

use std::mem::offset_of;

use molt_classfile::Kind;
use molt_gc_api::Header;
use molt_gc_api::fast_path::LoadShape;
use molt_vm::heap::heap;
use molt_vm::model::{Class, MethodTraits};
use molt_vm::runtime::{known, load};

use super::leaf::{call as call_leaf, expand as expand_leaf, leaf};
use super::{Expanded, Expansion, copy};
use crate::build::constants::is_field;
use crate::build::objects::{element_access, field_access, instance_fields};
use crate::build::types::instance_info;
use crate::build::{Builder, Step};
use crate::mir::{
    Access, Alias, BinaryOp, Callee, Condition, Info, Leaf, LeafEffect, MemoryKind, OnNull, Op, Reason,
    RefInfo, Runtime, Type, Value,
};

pub fn find(class: &str, name: &str) -> Option<fn(&mut Expansion) -> Expanded> {
    Some(match (class, name) {
        ("java/lang/Object", "<init>") => construct,
        ("java/lang/Object", "getClass") => get_class,
        ("java/lang/Object", "hashCode") | ("java/lang/System", "identityHashCode") => identity_hash,
        ("java/lang/Object", "clone") => copy::clone,
        ("java/lang/System", "arraycopy") => copy::arraycopy,
        ("jdk/internal/reflect/Reflection", "getCallerClass") => caller_class,
        ("java/lang/Class", "isInstance") => is_instance,
        ("java/lang/Class", "cast") => cast,
        ("java/lang/Class", "isAssignableFrom") => is_assignable_from,
        ("java/lang/reflect/Array", "newArray") => new_array,
        ("java/lang/reflect/Array", "getLength") => |call| expand_leaf(call, &ARRAY_LENGTH),
        ("java/lang/ref/Reference", "refersTo0") => refers_to,
        ("java/lang/System", "nanoTime") => |call| Ok(Some(nanoseconds(call.b, libc::CLOCK_MONOTONIC))),
        ("java/lang/System", "currentTimeMillis") => current_time_millis,
        ("java/lang/ref/Reference", "reachabilityFence") => keep_alive,
        ("java/lang/StringUTF16", "getChar" | "putChar") => utf16_char,
        ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => is_compile_constant,
        ("java/lang/invoke/MethodHandleImpl", "profileBoolean") => |call| Ok(Some(call.args[0])),
        ("jdk/internal/util/Preconditions", "checkIndex") => check_index,
        ("jdk/internal/foreign/AbstractMemorySegmentImpl", "sessionImpl") => session_of_segment,
        _ => return None,
    })
}

fn construct(call: &mut Expansion) -> Expanded {
    let (b, object) = (&mut *call.b, call.args[0]);
    let listing = match b.asm.reference(object).exact_class() {
        Some(class) => b.asm.int(class.listing.bits().into()),
        None => {
            let class = b.class_of(object);
            b.load_metadata(class, MemoryKind::U8, offset_of!(Class, listing))
        }
    };
    let is_ordinary = b.asm.is_zero(listing);
    if b.asm.decide(is_ordinary).is_none() && b.may_speculate(Reason::Intrinsic) {
        return b.guard(is_ordinary, Reason::Intrinsic).map(|()| None);
    }
    b.unless(is_ordinary, 0.5, |b| {
        b.effect(Op::Call(Callee::Runtime(Runtime::RegisterFinalizer)), Type::Void, &[object]);
        Ok(())
    })?;
    Ok(None)
}

fn get_class(call: &mut Expansion) -> Expanded {
    let b = &mut *call.b;
    if let Some(class) = b.asm.reference(call.args[0]).exact_class() {
        return Ok(Some(b.mirror(class)));
    }
    let class = b.class_of(call.args[0]);
    let slot = b.load_metadata(class, MemoryKind::I64, offset_of!(Class, mirror));
    let mirror = b.load_metadata(slot, MemoryKind::GlobalRef, 0);
    b.asm.graph[mirror].info =
        Info::Ref(RefInfo { non_null: true, class: known::CLASS.if_loaded(), exact: true });
    Ok(Some(mirror))
}

impl Builder<'_> {
    /// The class pointer for a mirror that is a constant or came from `getClass`.
    pub(in crate::build) fn known_class_of_mirror(&mut self, mirror: Value) -> Option<Value> {
        if let Some(class) = self.as_class(mirror) {
            return Some(self.class_pointer(class));
        }
        let graph = &self.asm.graph;
        let is_loaded = matches!(graph[mirror].op, Op::Load(access) if access.kind == MemoryKind::GlobalRef);
        is_loaded.then(|| graph[graph[mirror].args[0]].args[0])
    }

    fn class_of_mirror(&mut self, mirror: Value) -> Value {
        self.known_class_of_mirror(mirror)
            .unwrap_or_else(|| self.load_metadata(mirror, MemoryKind::I64, load::mirror_class_offset()))
    }
}

fn identity_hash(call: &mut Expansion) -> Expanded {
    let object = call.args[0];
    call.require_not_null(object)?;
    let b = &mut *call.b;
    let header = b.load(Access::new(MemoryKind::I64, Alias::Any, 0), &[object]);
    let shifted = b.asm.binary_with(BinaryOp::UnsignedShr, header, Header::HASH_SHIFT.into());
    let bits = b.cast(Type::I32, shifted);
    let hash = b.asm.binary_with(BinaryOp::And, bits, (Header::HASH_MASK >> Header::HASH_SHIFT) as i64);
    let is_unassigned = b.asm.is_zero(hash);
    let assign = |b: &mut Builder| {
        let hash = call_leaf(b, &IDENTITY_HASH, &[object]);
        Ok(b.cast(Type::I32, hash))
    };
    b.value_unless(!is_unassigned, 0.9, hash, assign).map(Some)
}

leaf!(IDENTITY_HASH, Reads, |object: ref| Some(object.identity_hash()));
leaf!(ARRAY_LENGTH, Reads, |array: ref| array.class().is_array().then(|| array.length() as i32));
leaf!(REFERS_TO, Reads, |reference: ref, object: nullable| Some(reference.refers_to(object).into()));

fn refers_to(call: &mut Expansion) -> Expanded {
    let (b, shapes) = (&mut *call.b, &heap().shapes);
    let referent = instance_fields(call.method.class).find(|field| field.is_referent);
    let Some(referent) = referent.filter(|_| shapes.load == LoadShape::Plain) else {
        return expand_leaf(call, &REFERS_TO);
    };
    // A plain load keeps nothing alive. It may find a referent that is as good as cleared, which is not an
    // object that the caller can have.
    let found = b.load(Access { alias: Alias::Any, ..field_access(referent) }, &call.args[..1]);
    let is_same = b.asm.compare(Condition::Equal, found, call.args[1]);
    let mut answer = b.asm.truth(is_same);
    if shapes.load_weak != LoadShape::Plain {
        answer = b.value_unless(is_same, 0.9, answer, |b| {
            let answer = call_leaf(b, &REFERS_TO, call.args);
            Ok(b.cast(Type::I32, answer))
        })?;
    }
    Ok(Some(answer))
}

/// Covers a caller that is among the methods being inlined.
fn caller_class(call: &mut Expansion) -> Expanded {
    let is_sensitive = call.b.scope.method.traits.contains(MethodTraits::CALLER_SENSITIVE);
    let caller = call.b.callers.iter().map(|scope| scope.method).rfind(|method| !method.only_forwards());
    let Some(caller) = caller.filter(|_| is_sensitive) else { return Err(call.decline()) };
    Ok(Some(call.b.mirror(caller.class.principal())))
}

fn nanoseconds(b: &mut Builder, clock: libc::clockid_t) -> Value {
    extern "C" fn read_clock(clock: libc::clockid_t) -> i64 {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is writable.
        unsafe { libc::clock_gettime(clock, &mut now) };
        now.tv_sec * 1_000_000_000 + now.tv_nsec
    }
    static READ_CLOCK: Leaf =
        Leaf { name: "read_clock", address: || read_clock as *const () as usize, effect: LeafEffect::Reads };

    let clock = b.asm.int(clock);
    b.asm.op(Op::CallLeaf(&READ_CLOCK), Type::I64, &[clock])
}

fn current_time_millis(call: &mut Expansion) -> Expanded {
    let now = nanoseconds(call.b, libc::CLOCK_REALTIME);
    Ok(Some(call.b.asm.binary_with(BinaryOp::Div, now, 1_000_000)))
}

/// Whether the object in argument 1 is an instance of the mirror in argument 0.
fn test_instance(call: &mut Expansion, null: OnNull) -> Step<crate::opt::Test> {
    let (b, object) = (&mut *call.b, call.args[1]);
    if let Some(class) = b.as_class(call.args[0]).filter(|class| !class.is_primitive()) {
        return Ok(b.test_type(object, class, null));
    }
    let (wanted, is_null) = (b.class_of_mirror(call.args[0]), b.asm.is_zero(object));
    let for_null = b.asm.int((null == OnNull::Passes).into());
    let passes = b.value_unless(is_null, 0.1, for_null, |b| {
        let class = b.class_of(object);
        let passes = b.test_subtype(class, wanted);
        Ok(b.asm.truth(passes))
    })?;
    Ok(b.asm.test(passes))
}

fn is_instance(call: &mut Expansion) -> Expanded {
    let passes = test_instance(call, OnNull::Fails)?;
    Ok(Some(call.b.asm.truth(passes)))
}

fn cast(call: &mut Expansion) -> Expanded {
    let passes = test_instance(call, OnNull::Passes)?;
    call.require(passes)?;
    Ok(Some(call.args[1]))
}

fn is_assignable_from(call: &mut Expansion) -> Expanded {
    call.require_not_null(call.args[1])?;
    let [wanted, class] = [0, 1].map(|position| call.b.class_of_mirror(call.args[position]));
    let passes = call.b.test_subtype(class, wanted);
    Ok(Some(call.b.asm.truth(passes)))
}

/// Covers a constant component, and the component of another array's class, which is what `copyOf` passes.
fn new_array(call: &mut Expansion) -> Expanded {
    let &[component, length] = call.args else { return Err(call.decline()) };
    let is_negative = call.b.is_negative(length);
    call.require(!is_negative)?;
    if let Some((class, element)) =
        call.b.as_class(component).and_then(|class| Some((class.array_class()?, class.kind())))
    {
        let class = call.b.class_pointer(class);
        return Ok(Some(call.b.allocate_array(class, element, length)));
    }
    let node = &call.b.asm.graph[component];
    let Op::Load(Access { alias: Alias::TrustedField(field), .. }) = node.op else {
        return Err(call.decline());
    };
    if !is_field(field, "java/lang/Class", "componentType") {
        return Err(call.decline());
    }
    let class = call.b.class_of_mirror(node.args[0]);
    let element = call.b.load_metadata(class, MemoryKind::I64, offset_of!(Class, element_class));
    let is_primitive = call.b.asm.is_zero(element);
    call.require(!is_primitive)?;
    let array = call.b.allocate_array(class, Kind::Reference, length);
    call.b.asm.learn(array, instance_info(known::OBJECT_ARRAY.if_loaded()));
    Ok(Some(array))
}

fn keep_alive(call: &mut Expansion) -> Expanded {
    if !call.b.asm.is_null(call.args[0]) {
        call.b.asm.op(Op::KeepAlive, Type::Void, call.args);
    }
    Ok(None)
}

/// Its callers have checked the bounds. The access counts as one to bytes, which is what the array holds.
fn utf16_char(call: &mut Expansion) -> Expanded {
    let (b, array) = (&mut *call.b, call.args[0]);
    let access = Access { kind: MemoryKind::U16, shift: 1, ..element_access(Kind::Byte) };
    b.check_not_null(array)?;
    match call.args {
        [_, _] => Ok(Some(b.load(access, call.args))),
        operands => {
            b.store(access, operands);
            Ok(None)
        }
    }
}

fn is_compile_constant(call: &mut Expansion) -> Expanded {
    let is_constant = call.b.asm.graph[call.args[0]].op.is_floating();
    Ok(Some(call.b.asm.int(is_constant.into())))
}

/// As a bounds check, which the optimiser knows how to remove.
fn check_index(call: &mut Expansion) -> Expanded {
    let (index, length) = (call.args[0], call.args[1]);
    let is_negative = call.b.is_negative(length);
    call.require(!is_negative)?;
    let is_inside = call.b.asm.compare(Condition::Below, index, length);
    call.require(is_inside)?;
    Ok(Some(index))
}

/// Every access tests this for null, in code that segments share with buffers that have no session.
fn session_of_segment(call: &mut Expansion) -> Expanded {
    let Some(field) = instance_fields(call.method.class).find(|field| field.name() == "scope") else {
        return Err(call.decline());
    };
    let session = call.b.read_field(Some(call.args[0]), field, field_access(field));
    call.require_not_null(session)?;
    Ok(Some(session))
}
