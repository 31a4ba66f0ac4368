//! Intrinsics for objects, classes, arrays and threads.

use std::mem::offset_of;

use molt_classfile::Kind;
use molt_gc_api::Header;
use molt_vm::known::{self, KnownClass};
use molt_vm::model::Class;
use molt_vm::{ClassRef, Thread, link};

use super::leaf::{call as call_leaf, expand as expand_leaf, leaf};
use super::{Expansion, bulk};
use crate::build::constants::is_field;
use crate::build::objects::{element_access, field_access, instance_fields};
use crate::build::types::instance_info;
use crate::build::{Builder, Step};
use crate::mir::{
    Access, Alias, BinaryOp, Callee, Condition, Info, Leaf, LeafEffect, MemoryKind, OnNull, Op, Order,
    Reason, RefInfo, Runtime, Type, Value,
};

const MAX_CLONED_FIELDS: usize = 12;

type Expanded = Step<Option<Value>>;

pub fn find(class: &str, name: &str, descriptor: &str) -> Option<fn(&mut Expansion) -> Expanded> {
    Some(match (class, name) {
        ("java/lang/Object", "<init>") => construct,
        ("java/lang/Object", "getClass") => get_class,
        ("java/lang/Object", "hashCode") | ("java/lang/System", "identityHashCode") => identity_hash,
        ("java/lang/Object", "clone") => clone,
        ("java/lang/Class", "isInstance") => is_instance,
        ("java/lang/Class", "cast") => cast,
        ("java/lang/Class", "isAssignableFrom") => is_assignable_from,
        ("java/lang/reflect/Array", "newArray") => new_array,
        ("java/lang/reflect/Array", "getLength") => |call| expand_leaf(call, &ARRAY_LENGTH),
        ("java/lang/ref/Reference", "refersTo0") => |call| expand_leaf(call, &REFERS_TO),
        ("java/lang/System", "nanoTime") => |call| Ok(Some(nanoseconds(call.b, libc::CLOCK_MONOTONIC))),
        ("java/lang/System", "currentTimeMillis") => current_time_millis,
        ("java/lang/Thread", "currentThread") => current_thread,
        ("java/lang/Thread", "scopedValueCache") => {
            |call| Ok(Some(thread_slot(call.b, offset_of!(Thread, scoped_value_cache))))
        }
        ("java/lang/ref/Reference", "reachabilityFence") => keep_alive,
        ("java/lang/StringUTF16", "getChar" | "putChar") => utf16_char,
        ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => is_compile_constant,
        ("java/lang/invoke/MethodHandleImpl", "profileBoolean") => |call| Ok(Some(call.args[0])),
        ("jdk/internal/util/Preconditions", "checkIndex") if descriptor.starts_with("(II") => check_index,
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
            .unwrap_or_else(|| self.load_metadata(mirror, MemoryKind::I64, link::mirror_class_offset()))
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
    b.push(hash);
    b.unless(!is_unassigned, 0.9, |b| {
        b.pop();
        let hash = call_leaf(b, &IDENTITY_HASH, &[object]);
        let hash = b.cast(Type::I32, hash);
        b.push(hash);
        Ok(())
    })?;
    Ok(Some(b.pop()))
}

leaf!(IDENTITY_HASH, Reads, |object: ref| Some(object.identity_hash()));
leaf!(ARRAY_LENGTH, Reads, |array: ref| array.class().is_array().then(|| array.length() as i32));
leaf!(REFERS_TO, Reads, |reference: ref, object: nullable| Some(reference.refers_to(object).into()));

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

fn clone(call: &mut Expansion) -> Expanded {
    static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");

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
    let Some(element) = known.class.and_then(|class| class.element_kind()) else {
        return Err(call.decline());
    };
    let (class, length) = (call.b.class_of(original), call.b.array_length(original)?);
    let limit = call.b.asm.int(bulk::MAX_REFERENCES as i32);
    let is_short = call.b.asm.compare(Condition::Less, length, limit);
    call.require(is_short)?;
    let (copy, start) = (call.b.allocate_array(class, element, length), call.b.asm.int(0));
    call.b.asm.learn(copy, Info::Ref(known));
    call_leaf(call.b, &bulk::COPY, &[original, start, copy, start, length]);
    call.b.state = None;
    Ok(Some(copy))
}

/// Whether the object in argument 1 is an instance of the mirror in argument 0.
fn test_instance(call: &mut Expansion, null: OnNull) -> Step<crate::opt::Test> {
    let (b, object) = (&mut *call.b, call.args[1]);
    if let Some(class) = b.as_class(call.args[0]).filter(|class| !class.is_primitive()) {
        return Ok(b.test_type(object, class, null));
    }
    let (wanted, is_null) = (b.class_of_mirror(call.args[0]), b.asm.is_zero(object));
    let for_null = b.asm.int((null == OnNull::Passes).into());
    b.push(for_null);
    b.unless(is_null, 0.1, |b| {
        b.pop();
        let class = b.class_of(object);
        let passes = b.test_subtype(class, wanted);
        let passes = b.asm.truth(passes);
        b.push(passes);
        Ok(())
    })?;
    let passes = b.pop();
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

fn thread_slot(b: &mut Builder, offset: usize) -> Value {
    let thread = b.asm.op(Op::Thread, Type::I64, &[]);
    b.load(Access::new(MemoryKind::PlainRef, Alias::Any, offset as i32), &[thread])
}

fn current_thread(call: &mut Expansion) -> Expanded {
    let thread = thread_slot(call.b, offset_of!(Thread, current_thread));
    call.b.asm.graph[thread].info =
        Info::Ref(RefInfo { non_null: true, class: Some(call.method.class), exact: false });
    Ok(Some(thread))
}

fn keep_alive(call: &mut Expansion) -> Expanded {
    call.b.asm.op(Op::KeepAlive, Type::Void, call.args);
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
