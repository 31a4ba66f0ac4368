//! `Unsafe`'s single accesses to variables, and the offsets that it hands out for them.
//!
//! A variable is a base and an offset. A null base makes the offset an address, as it is for native
//! memory and for a static primitive. The Java caller vouches that a variable of the accessed type is
//! there, which is the safety argument for this whole module.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use molt_gc_api::ARRAY_BASE;
use molt_vm::engine::code::mapped;
use molt_vm::heap::{Root, Unchecked};
use molt_vm::model::Location;
use molt_vm::runtime::{self, JavaString, link, throw_object, throw_plain};
use molt_vm::{ClassRef, Local, Obj, Result, Thread, Throwable};

use super::Unused;
use crate::{jni, reflect};

natives! {
    "jdk/internal/misc/Unsafe" {
        "getReference" | "getReferenceVolatile" => get_reference,
        "putReference" => put_reference::<false>,
        "putReferenceVolatile" => put_reference::<true>,
        "compareAndSetReference" => compare_and_set_reference,
        "compareAndExchangeReference" => compare_and_exchange_reference,
        "compareAndSetInt" => compare_and_set::<i32>,
        "compareAndSetLong" => compare_and_set::<i64>,
        "compareAndExchangeInt" => compare_and_exchange::<i32>,
        "compareAndExchangeLong" => compare_and_exchange::<i64>,
        "getBoolean" | "getBooleanVolatile" => get_boolean,
        "getByte" | "getByteVolatile" => get::<i8>,
        "getChar" | "getCharVolatile" => get::<u16>,
        "getShort" | "getShortVolatile" => get::<i16>,
        "getInt" | "getIntVolatile" => get::<i32>,
        "getLong" | "getLongVolatile" => get::<i64>,
        "getFloat" | "getFloatVolatile" => get::<f32>,
        "getDouble" | "getDoubleVolatile" => get::<f64>,
        "putBoolean" => put::<bool, false>,
        "putByte" => put::<i8, false>,
        "putChar" => put::<u16, false>,
        "putShort" => put::<i16, false>,
        "putInt" => put::<i32, false>,
        "putLong" => put::<i64, false>,
        "putFloat" => put::<f32, false>,
        "putDouble" => put::<f64, false>,
        "putBooleanVolatile" => put::<bool, true>,
        "putByteVolatile" => put::<i8, true>,
        "putCharVolatile" => put::<u16, true>,
        "putShortVolatile" => put::<i16, true>,
        "putIntVolatile" => put::<i32, true>,
        "putLongVolatile" => put::<i64, true>,
        "putFloatVolatile" => put::<f32, true>,
        "putDoubleVolatile" => put::<f64, true>,
        "fullFence" => |_: &mut Thread| fence(SeqCst),

        "objectFieldOffset0" => field_offset::<false>,
        "objectFieldOffset1" => named_field_offset,
        "staticFieldOffset0" => field_offset::<true>,
        "staticFieldBase0" => static_field_base,
        "arrayBaseOffset0" => |t: &mut Thread, _: Unused, class| element_size(t, class).map(|_| ARRAY_BASE as i32),
        "arrayIndexScale0" => |t: &mut Thread, _: Unused, class| element_size(t, class),

        "shouldBeInitialized0" => |_: &mut Thread, _: Unused, class: ClassRef| !class.is_initialized(),
        "ensureClassInitialized0" => |t: &mut Thread, _: Unused, class| link::initialize(t, class),
        "allocateInstance" => |t: &mut Thread, _: Unused, class| jni::allocate_instance(t, class),
        "throwException" => throw,
    }
    "java/util/concurrent/atomic/AtomicLong" {
        "VMSupportsCS8" => |_: &mut Thread| true,
    }
}

/// Where a variable is, until the next safepoint.
#[inline(always)]
pub(super) fn address<T>(t: &Thread, base: Option<Local>, offset: i64) -> *mut T {
    base.map_or(0, |base| base.get(t).address()).wrapping_add(offset as usize) as *mut T
}

/// Runs `work` on a primitive variable, which is in a mapped file perhaps if it has no base.
#[inline(always)]
fn access<T, R>(t: &mut Thread, base: Option<Local>, offset: i64, work: impl Fn(*mut T) -> R) -> Result<R> {
    let variable = address(t, base, offset);
    if base.is_some() {
        return Ok(work(variable));
    }
    // SAFETY: the work of each caller is one instruction.
    unsafe { mapped::attempt(|| work(variable)) }.or_else(|bad| bad.throw(t))
}

/// On x86-64 one aligned load is atomic and acquires, so it serves for a volatile read too.
fn get<T>(t: &mut Thread, _: Unused, base: Option<Local>, offset: i64) -> Result<T> {
    // SAFETY: the caller vouches for the variable.
    let value = access(t, base, offset, |variable: *mut T| unsafe { variable.read_unaligned() });
    fence(Acquire);
    value
}

fn get_boolean(t: &mut Thread, _: Unused, base: Option<Local>, offset: i64) -> Result<bool> {
    Ok(get::<u8>(t, Unused, base, offset)? != 0)
}

fn put<T: Copy, const VOLATILE: bool>(
    t: &mut Thread,
    _: Unused,
    base: Option<Local>,
    offset: i64,
    value: T,
) -> Result<()> {
    // SAFETY: the caller vouches for the variable.
    access(t, base, offset, |variable: *mut T| unsafe { variable.write_unaligned(value) })?;
    if VOLATILE {
        fence(SeqCst);
    }
    Ok(())
}

trait Word: Copy + PartialEq {
    /// Returns what the variable held.
    ///
    /// # Safety
    /// The variable must be aligned and writable.
    unsafe fn compare_exchange(variable: *mut Self, expected: Self, value: Self) -> Self;
}

macro_rules! words {
    ($($type:ty: $atomic:ty),*) => {$(
        impl Word for $type {
            unsafe fn compare_exchange(variable: *mut Self, expected: Self, value: Self) -> Self {
                // SAFETY: as the caller promises.
                let variable = unsafe { <$atomic>::from_ptr(variable) };
                variable.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }
        }
    )*};
}

words!(i32: AtomicI32, i64: AtomicI64);

fn compare_and_exchange<T: Word>(
    t: &mut Thread,
    _: Unused,
    base: Option<Local>,
    offset: i64,
    expected: T,
    value: T,
) -> Result<T> {
    // SAFETY: the caller vouches for the variable.
    access(t, base, offset, |variable| unsafe { T::compare_exchange(variable, expected, value) })
}

fn compare_and_set<T: Word>(
    t: &mut Thread,
    _: Unused,
    base: Option<Local>,
    offset: i64,
    expected: T,
    value: T,
) -> Result<bool> {
    Ok(compare_and_exchange(t, Unused, base, offset, expected, value)? == expected)
}

fn place(offset: i64) -> Unchecked {
    // SAFETY: the caller of `Unsafe` vouches for the variable.
    unsafe { Unchecked::at(offset as usize) }
}

fn get_reference(t: &mut Thread, _: Unused, base: Local, offset: i64) -> Option<Local> {
    base.get(t).get_ref_of_unknown_strength(place(offset)).map(Obj::local)
}

fn put_reference<const VOLATILE: bool>(
    t: &mut Thread,
    _: Unused,
    base: Local,
    offset: i64,
    value: Option<Local>,
) {
    base.get(t).set_ref(place(offset), value.map(|value| value.get(t)));
    if VOLATILE {
        fence(SeqCst);
    }
}

fn compare_and_exchange_reference(
    t: &mut Thread,
    _: Unused,
    base: Local,
    offset: i64,
    expected: Option<Local>,
    value: Option<Local>,
) -> Option<Local> {
    let [expected, value] = [expected, value].map(|local| local.map(|local| local.get(t)));
    base.get(t).compare_exchange_ref(place(offset), expected, value).map(Obj::local)
}

fn compare_and_set_reference(
    t: &mut Thread,
    _: Unused,
    base: Local,
    offset: i64,
    expected: Option<Local>,
    value: Option<Local>,
) -> bool {
    let [expected, value] = [expected, value].map(|local| local.map(|local| local.get(t)));
    base.get(t).compare_exchange_ref(place(offset), expected, value) == expected
}

fn field_offset<const STATIC: bool>(t: &mut Thread, _: Unused, field: Local) -> Result<i64> {
    let field = reflect::field_of(field.get(t));
    if field.is_static() != STATIC {
        return Err(throw_plain(t, Throwable::IllegalArgumentException));
    }
    Ok(field.offset() as i64)
}

fn named_field_offset(t: &mut Thread, _: Unused, class: ClassRef, name: Local) -> Result<i64> {
    let name = name.get(t).to_utf8();
    let field = class.declared_field(&name).filter(|field| field.injected.is_none());
    field.map(|field| field.offset() as i64).ok_or_else(|| runtime::throw(t, Throwable::InternalError, name))
}

fn static_field_base(t: &mut Thread, _: Unused, field: Local) -> Result<Option<Local>> {
    let field = reflect::field_of(field.get(t));
    match field.location {
        Location::Instance(_) => Err(throw_plain(t, Throwable::IllegalArgumentException)),
        Location::StaticReference(_) => Ok(field.class.statics.get(t).map(Obj::local)),
        Location::StaticPrimitive(_) => Ok(None),
    }
}

fn element_size(t: &mut Thread, class: ClassRef) -> Result<i32> {
    if !class.is_array() {
        let message = format_args!("{class} is not an array class");
        return Err(runtime::throw(t, Throwable::IllegalArgumentException, message));
    }
    Ok(1 << class.layout.element_shift)
}

fn throw(t: &mut Thread, _: Unused, exception: Local) -> Result<()> {
    Err(throw_object(t, exception.get(t)))
}
