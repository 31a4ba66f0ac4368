//! The dispatch loop. It keeps its [`Cursor`]'s contract: each arm uses the operands that its operation has.
//!
//! Everything here is inlined into [`run`], so that the cursor stays in two registers. Nothing here owns
//! memory across a call of Java: a continuation that moves to another stack leaves the loop's frames behind.

mod cursor;

use std::hint::cold_path;
use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Kind;

use self::cursor::Cursor;
use super::call::{self, Callee};
use super::frame::{has_room, is_at_watermark, push_frame, set_newest_frame, top_frame};
use super::instr::{Instr, Op, fused};
use super::profile::bump;
use super::{CALLS_PER_REPORT, ITERATIONS_PER_REPORT, quicken, slow, unwind};
use crate::heap::{Obj, Root, narrow};
use crate::model::{ClassRef, MethodRef, Route};
use crate::runtime::{
    Result, Throwable, allocate_array, allocate_object, sync, throw, throw_not_implemented,
    throw_null_pointer, throw_object,
};
use crate::thread::Thread;

/// What follows an instruction.
enum Next {
    Dispatch,
    Call(MethodRef),
    /// A backward branch, now taken this many times, is due for a safepoint or a report.
    Poll(u32),
    Leave(u64),
}

/// Interprets until the newest entry frame is returned to, or an exception reaches it.
///
/// # Safety
/// The frames above that entry frame must be in the states that their code expects.
pub(super) unsafe fn run(t: &mut Thread) -> Result<u64> {
    loop {
        // SAFETY: as the caller promises, or as unwinding has left the frame.
        let at = &mut unsafe { Cursor::at_top(t) };
        let thrown = loop {
            let outcome = match execute(t, at) {
                Ok(Next::Dispatch) => continue,
                Ok(Next::Call(callee)) => invoke(t, at, callee),
                Ok(Next::Poll(count)) => poll(t, at, count),
                Ok(Next::Leave(result)) => return Ok(result),
                Err(thrown) => Err(thrown),
            };
            if let Err(thrown) = outcome {
                cold_path();
                break thrown;
            }
        };
        // SAFETY: whatever throws has saved its place.
        unsafe { unwind::unwind(t, thrown) }?;
    }
}

/// Moves the newest frame past its call.
///
/// # Safety
/// It must be a bytecode frame, at a call that has returned `result`.
pub(super) unsafe fn finish_call(t: &Thread, result: u64) {
    // SAFETY: as the caller promises.
    let mut at = unsafe { Cursor::at_top(t) };
    at.finish(result);
    at.save(t);
}

#[inline(always)]
fn execute(t: &mut Thread, at: &mut Cursor) -> Result<Next> {
    let i = at.instr();
    macro_rules! saved {
        ($work:expr) => {{
            at.save(t);
            $work
        }};
    }
    macro_rules! throw {
        ($thrown:expr) => {{
            cold_path();
            return Err(saved!($thrown));
        }};
    }
    macro_rules! operand {
        () => {
            match at.object(t, i.a) {
                Some(object) => object,
                None => throw!(throw_null_pointer(t)),
            }
        };
    }
    macro_rules! divide {
        ($type:ty, $operation:expr) => {
            match at.get::<$type>(i.b) {
                0 => throw!(throw(t, Throwable::ArithmeticException, "/ by zero")),
                _ => at.binary($operation),
            }
        };
    }
    macro_rules! branch_if {
        ($type:ty, $test:tt $other:expr) => {
            if at.get::<$type>(i.a) $test $other {
                return Ok(take_branch(t, at, (i.c as i16).into(), bump(&i.counts()[0])));
            } else {
                bump(&i.counts()[1]);
                at.jump(1)
            }
        };
    }
    macro_rules! element {
        () => {{
            let (array, index) = (operand!(), at.get::<u32>(i.b) as usize);
            let length = at.length_of(array);
            if index >= length {
                throw!(slow::throw_out_of_bounds(t, index as i32, length as i32))
            }
            (array, index)
        }};
    }
    macro_rules! load {
        ($type:ty) => {{
            let (array, index) = element!();
            // SAFETY: the index is in bounds, and verification has checked the type of the elements.
            at.finish(unsafe { *array.element_address::<$type>(index) })
        }};
    }
    macro_rules! store {
        ($type:ty, $mask_for:expr) => {{
            let (array, index) = element!();
            let value = at.get::<$type>(i.c) & $mask_for(array);
            // SAFETY: the index is in bounds, and verification has checked the type of the elements.
            unsafe { *array.element_address::<$type>(index) = value };
            at.jump(1)
        }};
    }
    macro_rules! get_field {
        ($type:ty) => {
            at.finish(operand!().get::<$type>(at.place()))
        };
    }
    macro_rules! put_field {
        ($value:expr) => {{
            operand!().set(at.place(), $value);
            at.jump(1)
        }};
    }

    match i.op() {
        Op::Nop => at.jump(1),
        Op::Leave => return Ok(Next::Leave(at.get(0))),
        // SAFETY: the frame is at `i`.
        Op::Resolve => match saved!(unsafe { quicken::resolve(t, i) })? {
            quicken::Outcome::Rewritten => {}
            quicken::Outcome::Done => at.jump(1),
            quicken::Outcome::Call(method) => return Ok(Next::Call(method)),
        },
        Op::Move => at.unary(|a: u64| a),
        Op::MovePair => {
            at.set(i.x() as u16, at.get::<u64>(i.b));
            at.unary(|a: u64| a)
        }
        Op::Const => at.finish(i.x()),
        Op::ConstRef => at.finish(bits(at.constant().get(t))),
        Op::Shuffle => {
            // SAFETY: the stack has room for the results, as decoding has counted them.
            unsafe { slow::shuffle(at.slots_from(i.a), i.x() as usize) };
            at.jump(1)
        }

        Op::IAdd => at.binary(i32::wrapping_add),
        Op::ISub => at.binary(i32::wrapping_sub),
        Op::IMul => at.binary(i32::wrapping_mul),
        Op::IDiv => divide!(i32, i32::wrapping_div),
        Op::IRem => divide!(i32, i32::wrapping_rem),
        Op::IShl => at.binary(i32::wrapping_shl),
        Op::IShr => at.binary(i32::wrapping_shr),
        Op::IUshr => at.binary(u32::wrapping_shr),
        Op::IAnd | Op::LAnd => at.binary(|a: u64, b: u64| a & b),
        Op::IOr | Op::LOr => at.binary(|a: u64, b: u64| a | b),
        Op::IXor | Op::LXor => at.binary(|a: u64, b: u64| a ^ b),
        Op::INeg => at.unary(i32::wrapping_neg),
        Op::IAddImm => at.immediate(i32::wrapping_add),
        Op::IMulImm => at.immediate(i32::wrapping_mul),
        Op::IAndImm => at.immediate(|a: i32, b: i32| a & b),
        Op::IShlImm => at.immediate(i32::wrapping_shl),
        Op::IShrImm => at.immediate(i32::wrapping_shr),
        Op::IUshrImm => at.immediate(u32::wrapping_shr),
        Op::LAdd => at.binary(i64::wrapping_add),
        Op::LSub => at.binary(i64::wrapping_sub),
        Op::LMul => at.binary(i64::wrapping_mul),
        Op::LDiv => divide!(i64, i64::wrapping_div),
        Op::LRem => divide!(i64, i64::wrapping_rem),
        Op::LShl => at.binary(i64::wrapping_shl),
        Op::LShr => at.binary(i64::wrapping_shr),
        Op::LUshr => at.binary(u64::wrapping_shr),
        Op::LNeg => at.unary(i64::wrapping_neg),
        Op::LCmp => at.binary(|a: i64, b: i64| compare(a, b, 0)),
        Op::FAdd => at.binary(|a: f32, b: f32| a + b),
        Op::FSub => at.binary(|a: f32, b: f32| a - b),
        Op::FMul => at.binary(|a: f32, b: f32| a * b),
        Op::FDiv => at.binary(|a: f32, b: f32| a / b),
        Op::FRem => at.binary(|a: f32, b: f32| a % b),
        Op::FNeg => at.unary(|a: f32| -a),
        Op::FCmp => at.binary(|a: f32, b: f32| compare(a, b, i.x() as i32)),
        Op::DAdd => at.binary(|a: f64, b: f64| a + b),
        Op::DSub => at.binary(|a: f64, b: f64| a - b),
        Op::DMul => at.binary(|a: f64, b: f64| a * b),
        Op::DDiv => at.binary(|a: f64, b: f64| a / b),
        Op::DRem => at.binary(|a: f64, b: f64| a % b),
        Op::DNeg => at.unary(|a: f64| -a),
        Op::DCmp => at.binary(|a: f64, b: f64| compare(a, b, i.x() as i32)),
        Op::I2L => at.unary(|a: i32| i64::from(a)),
        Op::I2F => at.unary(|a: i32| a as f32),
        Op::I2D => at.unary(|a: i32| f64::from(a)),
        Op::I2B => at.unary(|a: i32| a as i8),
        Op::I2C => at.unary(|a: i32| a as u16),
        Op::I2S => at.unary(|a: i32| a as i16),
        Op::L2F => at.unary(|a: i64| a as f32),
        Op::L2D => at.unary(|a: i64| a as f64),
        Op::F2I => at.unary(|a: f32| a as i32),
        Op::F2L => at.unary(|a: f32| a as i64),
        Op::F2D => at.unary(|a: f32| f64::from(a)),
        Op::D2I => at.unary(|a: f64| a as i32),
        Op::D2L => at.unary(|a: f64| a as i64),
        Op::D2F => at.unary(|a: f64| a as f32),

        Op::IfEqImm => branch_if!(i32, == i32::from(i.b as i16)),
        Op::IfNeImm => branch_if!(i32, != i32::from(i.b as i16)),
        Op::IfLtImm => branch_if!(i32, < i32::from(i.b as i16)),
        Op::IfGeImm => branch_if!(i32, >= i32::from(i.b as i16)),
        Op::IfGtImm => branch_if!(i32, > i32::from(i.b as i16)),
        Op::IfLeImm => branch_if!(i32, <= i32::from(i.b as i16)),
        Op::IfEq => branch_if!(i32, == at.get::<i32>(i.b)),
        Op::IfNe => branch_if!(i32, != at.get::<i32>(i.b)),
        Op::IfLt => branch_if!(i32, < at.get::<i32>(i.b)),
        Op::IfGe => branch_if!(i32, >= at.get::<i32>(i.b)),
        Op::IfGt => branch_if!(i32, > at.get::<i32>(i.b)),
        Op::IfLe => branch_if!(i32, <= at.get::<i32>(i.b)),
        Op::IfSame => branch_if!(u64, == at.get::<u64>(i.b)),
        Op::IfNotSame => branch_if!(u64, != at.get::<u64>(i.b)),
        Op::IfNull => branch_if!(u64, == 0),
        Op::IfNotNull => branch_if!(u64, != 0),
        Op::Goto => at.jump(long_distance(i)),
        Op::GotoBack => {
            at.jump(long_distance(i));
            return Ok(after_backward_branch(t, bump(&i.counts()[0])));
        }
        Op::Switch => {
            let case = at.switch().select(at.get(i.a));
            return Ok(take_branch(t, at, case.distance as isize, bump(&case.count)));
        }

        Op::LoadByte => load!(i8),
        Op::LoadChar => load!(u16),
        Op::LoadShort => load!(i16),
        Op::Load32 => load!(i32),
        Op::Load64 => load!(i64),
        Op::LoadRef => {
            let (array, index) = element!();
            // SAFETY: the index is in bounds, and verification has seen that the elements are references.
            at.finish(bits(unsafe { array.get_ref(array.element_place(index)) }))
        }
        Op::StoreByte => store!(u8, byte_mask),
        Op::Store16 => store!(u16, |_| !0),
        Op::Store32 => store!(u32, |_| !0),
        Op::Store64 => store!(u64, |_| !0),
        Op::StoreRef => {
            let ((array, index), value) = (element!(), at.object(t, i.c));
            at.site().types.record(array.class_index());
            if let Some(class) = value.map(Obj::class)
                // SAFETY: verification has seen that the elements are references.
                && !class.is_subtype_of(unsafe { array.class().element_class.unwrap_unchecked() })
            {
                throw!(slow::throw_array_store(t, class))
            }
            // SAFETY: the index and the value's class were just checked.
            unsafe { array.set_ref(array.element_place(index), value) };
            at.jump(1)
        }
        Op::ArrayLength => at.finish(at.length_of(operand!()) as i32),

        Op::GetByte => get_field!(i8),
        Op::GetChar => get_field!(u16),
        Op::GetShort => get_field!(i16),
        Op::Get32 => get_field!(i32),
        Op::Get64 => get_field!(i64),
        Op::GetRef => at.finish(bits(operand!().get_ref(at.place()))),
        Op::PutBoolean => put_field!(at.get::<i8>(i.b) & 1),
        Op::Put8 => put_field!(at.get::<i8>(i.b)),
        Op::Put16 => put_field!(at.get::<i16>(i.b)),
        Op::Put32 => put_field!(at.get::<i32>(i.b)),
        Op::Put64 => put_field!(at.get::<i64>(i.b)),
        Op::PutRef => {
            operand!().set_ref(at.place(), at.object(t, i.b));
            at.jump(1)
        }
        Op::GetStaticBoolean => at.finish(at.load_static::<u8>()),
        Op::GetStatic32 => at.finish(at.load_static::<i32>()),
        Op::GetStatic64 => at.finish(at.load_static::<i64>()),
        Op::GetStaticRef => at.finish(bits(at.load_static_reference(t))),
        // SAFETY: the frame is at `i`.
        Op::GetAny => at.finish(saved!(unsafe { slow::get_field(t, at.field(), i) })?),
        Op::PutAny => {
            // SAFETY: the frame is at `i`.
            saved!(unsafe { slow::put_field(t, at.field(), i) })?;
            at.jump(1)
        }

        Op::New => at.finish(saved!(allocate_object(t, at.class()))?.address()),
        Op::NewArray => at.finish(saved!(allocate_array(t, at.class(), at.get(i.a)))?.address()),
        // SAFETY: the frame is at `i`.
        Op::NewMultiArray => at.finish(saved!(unsafe { slow::new_arrays(t, i) })?),
        Op::CheckCast => match tested_class(t, at) {
            Some((class, wanted)) if !class.is_subtype_of(wanted) => {
                throw!(slow::throw_failed_cast(t, class, wanted))
            }
            _ => at.unary(|a: u64| a),
        },
        Op::InstanceOf => {
            let is_instance = tested_class(t, at).is_some_and(|(class, wanted)| class.is_subtype_of(wanted));
            at.finish(i32::from(is_instance))
        }
        Op::MonitorEnter => {
            let object = operand!();
            if !sync::try_enter(t, object) {
                // SAFETY: the object is not null, and no safepoint has passed since it was read.
                saved!(unsafe { slow::lock(t, object.raw()) });
            }
            at.jump(1)
        }
        Op::MonitorExit => {
            if !sync::exit(t, operand!()) {
                throw!(sync::throw_not_owner(t))
            }
            at.jump(1)
        }
        Op::Throw => {
            let exception = operand!();
            throw!(throw_object(t, exception))
        }

        Op::InvokeStatic => return Ok(Next::Call(at.method())),
        Op::InvokeDirect => {
            operand!();
            return Ok(Next::Call(at.method()));
        }
        Op::InvokeObjectInit => match operand!().class().listing.is_empty() {
            true => at.jump(1),
            false => return Ok(Next::Call(at.method())),
        },
        Op::InvokeVirtual => {
            let (receiver, site) = (operand!(), at.site());
            site.types.record(receiver.class_index());
            // SAFETY: the receiver's class inherits the method that the site has the index of.
            let callee = unsafe { receiver.class().virtual_method(site.detail.load(Relaxed) as u32) };
            return Ok(Next::Call(callee));
        }
        Op::InvokeInterface => {
            let (receiver, interface, declared) = (operand!(), at.site_interface(), at.site_method());
            at.site().types.record(receiver.class_index());
            let class = receiver.class();
            let is_implied = declared.class == interface && declared.dispatch_index().is_some();
            match class.select(declared) {
                Some(method) if is_implied || class.is_subtype_of(interface) => {
                    return Ok(Next::Call(method));
                }
                _ => throw!(throw_not_implemented(t, class, interface)),
            }
        }
        Op::InvokeAdapted => {
            if let Some(appendix) = at.site_appendix() {
                at.set(i.a + i.b, bits(appendix.get(t)));
            }
            return Ok(Next::Call(at.site_method()));
        }
        Op::Return => leave_frame(t, at, Some(at.get(i.a)))?,
        Op::ReturnBoolean => leave_frame(t, at, Some(at.get::<u64>(i.a) & 1))?,
        Op::ReturnNarrow => {
            // SAFETY: decoding took the letter from a kind.
            let kind = unsafe { Kind::from_letter(i.x() as u8).unwrap_unchecked() };
            leave_frame(t, at, Some(narrow(kind, at.get(i.a))))?
        }
        Op::ReturnVoid => leave_frame(t, at, None)?,
    }
    Ok(Next::Dispatch)
}

#[inline(always)]
fn take_branch(t: &Thread, at: &mut Cursor, distance: isize, count: u32) -> Next {
    at.jump(distance);
    if distance > 0 { Next::Dispatch } else { after_backward_branch(t, count) }
}

#[inline(always)]
fn after_backward_branch(t: &Thread, count: u32) -> Next {
    if count.is_multiple_of(ITERATIONS_PER_REPORT) || t.should_stop() {
        cold_path();
        return Next::Poll(count);
    }
    Next::Dispatch
}

#[inline(always)]
fn poll(t: &mut Thread, at: &mut Cursor, count: u32) -> Result<()> {
    at.save(t);
    // SAFETY: the frame is at the head of its loop.
    match unsafe { slow::loop_back(t, count) }? {
        Some(result) => return leave_frame(t, at, Some(result)),
        // SAFETY: the newest frame is this one, or one that deoptimisation has rebuilt.
        None => *at = unsafe { Cursor::at_top(t) },
    }
    Ok(())
}

/// Leaves the cursor in the callee, or after the call if that is over.
#[inline(always)]
fn invoke(t: &mut Thread, at: &mut Cursor, callee: MethodRef) -> Result<()> {
    at.save(t);
    let arguments = at.slots_from(at.instr().a);
    let route = callee.route();
    let progress = if route == Route::Compiled && !t.should_stop() {
        // SAFETY: verification has fitted the arguments to the method.
        at.finish(unsafe { call::call_compiled(t, callee, arguments) }?);
        return Ok(());
    } else if route == Route::Plain
        && let Some(code) = fused(&callee)
        && has_room(t, arguments, code.frame_slots)
    {
        // SAFETY: the arguments fit the method and are the top of the stack, and there is room above them.
        unsafe {
            push_frame(t, callee, arguments, code.max_locals, code.instrs.as_ptr());
            *at = Cursor::at_top(t);
        }
        let calls = bump(&callee.calls);
        if !calls.is_multiple_of(CALLS_PER_REPORT) && !callee.is_synchronized() && !t.should_stop() {
            return Ok(());
        }
        // SAFETY: the new frame is at its first instruction.
        unsafe { call::finish_entry(t, calls) }?
    } else {
        // SAFETY: the arguments fit the method, and are the top of the stack.
        unsafe { call::begin(t, callee, arguments) }?
    };
    // SAFETY: the newest frame is the callee's at its start, or the caller's at the call.
    *at = unsafe { Cursor::at_top(t) };
    if let Callee::Returned(result) = progress {
        at.finish(result);
    }
    Ok(())
}

/// Moves the cursor to the caller, past its call.
#[inline(always)]
fn leave_frame(t: &mut Thread, at: &mut Cursor, mut result: Option<u64>) -> Result<()> {
    // SAFETY: the cursor's frame is the newest, and its caller is a bytecode or an entry frame at a call.
    unsafe {
        if top_frame(t).extra != 0 || is_at_watermark(t) {
            at.save(t);
            let kept = slow::prepare_to_return(t, result.unwrap_or(0))?;
            result = result.and(Some(kept));
        }
        set_newest_frame(t, top_frame(t).caller);
        *at = Cursor::at_top(t);
    }
    match result {
        Some(result) => at.finish(result),
        None => at.jump(1),
    }
    Ok(())
}

/// Profiles a type test. Gives the class of its operand, unless that is null, and the class that is wanted.
#[inline(always)]
fn tested_class(t: &Thread, at: &Cursor) -> Option<(ClassRef, ClassRef)> {
    let Some(object) = at.object(t, at.instr().a) else {
        bump(&at.site().types.nulls);
        return None;
    };
    at.site().types.record(object.class_index());
    Some((object.class(), at.site_class()))
}

/// One instruction stores both bytes and booleans.
#[inline(always)]
fn byte_mask(array: Obj<'_>) -> u8 {
    if array.class().element_kind() == Some(Kind::Boolean) { 1 } else { !0 }
}

fn compare<T: PartialOrd>(left: T, right: T, unordered: i32) -> i32 {
    left.partial_cmp(&right).map_or(unordered, |order| order as i32)
}

#[inline(always)]
fn bits(reference: Option<Obj<'_>>) -> u64 {
    reference.map_or(0, |object| object.address() as u64)
}

#[inline(always)]
fn long_distance(goto: &Instr) -> isize {
    (u32::from(goto.a) | u32::from(goto.b) << 16) as i32 as isize
}
