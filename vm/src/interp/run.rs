//! The dispatch loop.

use std::hint::cold_path;
use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Kind;
use molt_gc_api::Object;

use super::call::{self, Callee};
use super::instr::{Instr, Op, SwitchTable};
use super::profile::bump;
use super::{CALLS_PER_REPORT, ITERATIONS_PER_REPORT, quicken, slow, unwind};
use crate::exception::{Result, Throwable};
use crate::heap::{Global, Obj, narrow};
use crate::model::{ClassRef, FieldRef, MethodRef};
use crate::sync;
use crate::thread::Thread;

/// A value as it lies in a slot.
trait Slot: Copy {
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! slots {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Slot for $type {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self { $from(bits) }
            #[inline(always)]
            fn bits(self) -> u64 { $to(self) }
        }
    )*};
}

slots! {
    i32: |bits| bits as i32, |value| u64::from(value as u32);
    i64: |bits| bits as i64, |value| value as u64;
    u64: |bits| bits, |value| value;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: f64::from_bits, f64::to_bits;
}

fn compare<T: PartialOrd>(left: T, right: T, unordered: i32) -> i32 {
    left.partial_cmp(&right).map_or(unordered, |order| order as i32)
}

/// Interprets until the newest entry frame is returned to, or an exception reaches it.
///
/// # Safety
/// The frames above that entry frame must be in the states that their code expects.
pub(super) unsafe fn run(t: &mut Thread) -> Result<u64> {
    // SAFETY: decoding keeps each operand inside its frame and each branch inside its code, and
    // verification gives each slot the type that its instruction reads. No reference is read from a slot
    // before a safepoint and used after it.
    unsafe {
        let (mut pc, mut fp): (*const Instr, *mut u64) = (t.top().pc, t.top().locals);

        'dispatch: loop {
            let i = &*pc;
            // The block's value is an exception; all else continues the loop.
            let thrown = 'throw: {
                macro_rules! get {
                    ($slot:expr) => {
                        Slot::from_bits(*fp.add($slot as usize))
                    };
                }
                macro_rules! object {
                    ($slot:expr) => {
                        t.adopt(*fp.add($slot as usize).cast::<Object>())
                    };
                }
                macro_rules! next {
                    () => {{
                        pc = pc.add(1);
                        continue 'dispatch;
                    }};
                }
                macro_rules! result {
                    ($value:expr) => {{
                        *fp.add(i.c as usize) = Slot::bits($value);
                        next!()
                    }};
                }
                macro_rules! save {
                    () => {
                        t.top().pc = pc
                    };
                }
                macro_rules! resume_top {
                    () => {{
                        (pc, fp) = (t.top().pc, t.top().locals);
                        continue 'dispatch;
                    }};
                }
                macro_rules! throw {
                    ($thrown:expr) => {{
                        cold_path();
                        save!();
                        break 'throw $thrown;
                    }};
                }
                macro_rules! attempt {
                    ($work:expr) => {{
                        save!();
                        match $work {
                            Ok(value) => value,
                            Err(thrown) => {
                                cold_path();
                                break 'throw thrown;
                            }
                        }
                    }};
                }
                macro_rules! non_null {
                    ($slot:expr) => {
                        match object!($slot) {
                            Some(object) => object,
                            None => throw!(t.throw_null_pointer()),
                        }
                    };
                }
                macro_rules! unary {
                    ($from:ty, $f:expr) => {{
                        let a: $from = get!(i.a);
                        result!($f(a))
                    }};
                }
                macro_rules! binary {
                    ($left:ty, $right:ty, $f:expr) => {{
                        let (a, b): ($left, $right) = (get!(i.a), get!(i.b));
                        result!($f(a, b))
                    }};
                }
                macro_rules! immediate {
                    ($f:expr) => {
                        unary!(i32, |a| $f(a, i.x() as i32))
                    };
                }
                macro_rules! divide {
                    ($type:ty, $f:expr) => {{
                        if <$type as Slot>::from_bits(get!(i.b)) == 0 {
                            throw!(t.throw(Throwable::ArithmeticException, "/ by zero"))
                        }
                        binary!($type, $type, $f)
                    }};
                }
                macro_rules! leave_frame {
                    ($write:expr, $value:expr) => {{
                        let mut value: u64 = $value;
                        if t.top().extra != 0 {
                            value = attempt!(slow::unlock_on_return(t, value));
                        }
                        t.frame.set(t.top().caller);
                        (pc, fp) = (t.top().pc, t.top().locals);
                        if $write {
                            *fp.add((*pc).c as usize) = value;
                        }
                        next!()
                    }};
                }
                macro_rules! loop_back {
                    ($count:expr) => {{
                        if $count % ITERATIONS_PER_REPORT == 0 || t.should_stop() {
                            cold_path();
                            if let Some(value) = attempt!(slow::loop_back(t, $count)) {
                                leave_frame!(true, value)
                            }
                            resume_top!()
                        }
                        continue 'dispatch;
                    }};
                }
                macro_rules! branch {
                    ($taken:expr) => {{
                        if !$taken {
                            bump(&i.counts()[1]);
                            next!()
                        }
                        let (count, distance) = (bump(&i.counts()[0]), i.c as i16);
                        pc = pc.offset(distance.into());
                        if distance > 0 {
                            continue 'dispatch;
                        }
                        loop_back!(count)
                    }};
                }
                macro_rules! if_ints { ($op:tt) => { branch!(<i32 as Slot>::from_bits(get!(i.a)) $op <i32 as Slot>::from_bits(get!(i.b))) }; }
                macro_rules! if_constant { ($op:tt) => { branch!(<i32 as Slot>::from_bits(get!(i.a)) $op i32::from(i.b as i16)) }; }
                macro_rules! if_references { ($op:tt, $other:expr) => { branch!(*fp.add(i.a as usize) $op $other) }; }
                macro_rules! element {
                    () => {{
                        let (array, index): (_, i32) = (non_null!(i.a), get!(i.b));
                        let length = array.length();
                        if index as u32 as usize >= length {
                            throw!(slow::throw_out_of_bounds(t, index, length as i32))
                        }
                        (array, index as u32 as usize)
                    }};
                }
                macro_rules! load {
                    ($type:ty, $as:ty) => {{
                        let (array, index) = element!();
                        result!(*array.element_address::<$type>(index) as $as)
                    }};
                }
                macro_rules! store {
                    ($type:ty) => {{
                        let (array, index) = element!();
                        *array.element_address::<$type>(index) = *fp.add(i.c as usize) as $type;
                        next!()
                    }};
                }
                macro_rules! get_field {
                    ($type:ty, $as:ty) => {
                        result!(non_null!(i.a).get::<$type>(i.x() as usize) as $as)
                    };
                }
                macro_rules! put_field {
                    ($type:ty, $mask:expr) => {{
                        non_null!(i.a).set(i.x() as usize, (*fp.add(i.b as usize) & $mask) as $type);
                        next!()
                    }};
                }
                macro_rules! tested_class {
                    ($if_null:expr) => {{
                        let Some(object) = object!(i.a) else {
                            bump(&i.site().types.nulls);
                            $if_null
                        };
                        i.site().types.record(object.class_index());
                        (object.class(), ClassRef::from_address(i.site().target.load(Relaxed)))
                    }};
                }

                let callee = match i.op() {
                    Op::Nop => next!(),
                    Op::Leave => return Ok(*fp),
                    Op::Resolve => match attempt!(quicken::resolve(t, i)) {
                        quicken::Outcome::Rewritten => continue 'dispatch,
                        quicken::Outcome::Done => next!(),
                        quicken::Outcome::Call(method) => method,
                    },
                    Op::Move => unary!(u64, |a| a),
                    Op::MovePair => {
                        *fp.add(i.x() as usize) = get!(i.b);
                        unary!(u64, |a| a)
                    }
                    Op::Const => result!(i.x()),
                    Op::ConstRef => result!(bits(Global::from_address(i.x() as usize).get(t))),
                    Op::Shuffle => {
                        slow::shuffle(fp.add(i.a.into()), i.x() as usize);
                        next!()
                    }

                    Op::IAdd => binary!(i32, i32, i32::wrapping_add),
                    Op::ISub => binary!(i32, i32, i32::wrapping_sub),
                    Op::IMul => binary!(i32, i32, i32::wrapping_mul),
                    Op::IDiv => divide!(i32, i32::wrapping_div),
                    Op::IRem => divide!(i32, i32::wrapping_rem),
                    Op::IShl => binary!(i32, i32, |a: i32, b| a.wrapping_shl(b as u32)),
                    Op::IShr => binary!(i32, i32, |a: i32, b| a.wrapping_shr(b as u32)),
                    Op::IUshr => binary!(i32, i32, |a, b| (a as u32).wrapping_shr(b as u32) as i32),
                    Op::IAnd | Op::LAnd => binary!(u64, u64, |a, b| a & b),
                    Op::IOr | Op::LOr => binary!(u64, u64, |a, b| a | b),
                    Op::IXor | Op::LXor => binary!(u64, u64, |a, b| a ^ b),
                    Op::INeg => unary!(i32, i32::wrapping_neg),
                    Op::IAddImm => immediate!(i32::wrapping_add),
                    Op::IMulImm => immediate!(i32::wrapping_mul),
                    Op::IAndImm => immediate!(|a: i32, b| a & b),
                    Op::IShlImm => immediate!(|a: i32, b| a.wrapping_shl(b as u32)),
                    Op::IShrImm => immediate!(|a: i32, b| a.wrapping_shr(b as u32)),
                    Op::IUshrImm => immediate!(|a, b| (a as u32).wrapping_shr(b as u32) as i32),
                    Op::LAdd => binary!(i64, i64, i64::wrapping_add),
                    Op::LSub => binary!(i64, i64, i64::wrapping_sub),
                    Op::LMul => binary!(i64, i64, i64::wrapping_mul),
                    Op::LDiv => divide!(i64, i64::wrapping_div),
                    Op::LRem => divide!(i64, i64::wrapping_rem),
                    Op::LShl => binary!(i64, i32, |a: i64, b| a.wrapping_shl(b as u32)),
                    Op::LShr => binary!(i64, i32, |a: i64, b| a.wrapping_shr(b as u32)),
                    Op::LUshr => binary!(u64, i32, |a: u64, b| a.wrapping_shr(b as u32)),
                    Op::LNeg => unary!(i64, i64::wrapping_neg),
                    Op::LCmp => binary!(i64, i64, |a, b| compare(a, b, 0)),
                    Op::FAdd => binary!(f32, f32, |a, b| a + b),
                    Op::FSub => binary!(f32, f32, |a, b| a - b),
                    Op::FMul => binary!(f32, f32, |a, b| a * b),
                    Op::FDiv => binary!(f32, f32, |a, b| a / b),
                    Op::FRem => binary!(f32, f32, |a, b| a % b),
                    Op::FNeg => unary!(f32, |a: f32| -a),
                    Op::FCmp => binary!(f32, f32, |a, b| compare(a, b, i.x() as i32)),
                    Op::DAdd => binary!(f64, f64, |a, b| a + b),
                    Op::DSub => binary!(f64, f64, |a, b| a - b),
                    Op::DMul => binary!(f64, f64, |a, b| a * b),
                    Op::DDiv => binary!(f64, f64, |a, b| a / b),
                    Op::DRem => binary!(f64, f64, |a, b| a % b),
                    Op::DNeg => unary!(f64, |a: f64| -a),
                    Op::DCmp => binary!(f64, f64, |a, b| compare(a, b, i.x() as i32)),
                    Op::I2L => unary!(i32, i64::from),
                    Op::I2F => unary!(i32, |a| a as f32),
                    Op::I2D => unary!(i32, f64::from),
                    Op::I2B => unary!(i32, |a| i32::from(a as i8)),
                    Op::I2C => unary!(i32, |a| i32::from(a as u16)),
                    Op::I2S => unary!(i32, |a| i32::from(a as i16)),
                    Op::L2F => unary!(i64, |a| a as f32),
                    Op::L2D => unary!(i64, |a| a as f64),
                    Op::F2I => unary!(f32, |a| a as i32),
                    Op::F2L => unary!(f32, |a| a as i64),
                    Op::F2D => unary!(f32, f64::from),
                    Op::D2I => unary!(f64, |a| a as i32),
                    Op::D2L => unary!(f64, |a| a as i64),
                    Op::D2F => unary!(f64, |a| a as f32),

                    Op::IfEqImm => if_constant!(==),
                    Op::IfNeImm => if_constant!(!=),
                    Op::IfLtImm => if_constant!(<),
                    Op::IfGeImm => if_constant!(>=),
                    Op::IfGtImm => if_constant!(>),
                    Op::IfLeImm => if_constant!(<=),
                    Op::IfEq => if_ints!(==),
                    Op::IfNe => if_ints!(!=),
                    Op::IfLt => if_ints!(<),
                    Op::IfGe => if_ints!(>=),
                    Op::IfGt => if_ints!(>),
                    Op::IfLe => if_ints!(<=),
                    Op::IfSame => if_references!(==, *fp.add(i.b as usize)),
                    Op::IfNotSame => if_references!(!=, *fp.add(i.b as usize)),
                    Op::IfNull => if_references!(==, 0),
                    Op::IfNotNull => if_references!(!=, 0),
                    Op::Goto => {
                        pc = pc.offset(long_distance(i));
                        continue 'dispatch;
                    }
                    Op::GotoBack => {
                        let count = bump(&i.counts()[0]);
                        pc = pc.offset(long_distance(i));
                        loop_back!(count)
                    }
                    Op::Switch => {
                        let case = (*(i.x() as *const SwitchTable)).select(get!(i.a));
                        let count = bump(&case.count);
                        pc = pc.offset(case.distance as isize);
                        if case.distance > 0 {
                            continue 'dispatch;
                        }
                        loop_back!(count)
                    }

                    Op::LoadByte => load!(i8, i32),
                    Op::LoadChar => load!(u16, i32),
                    Op::LoadShort => load!(i16, i32),
                    Op::Load32 => load!(i32, i32),
                    Op::Load64 => load!(i64, i64),
                    Op::LoadRef => {
                        let (array, index) = element!();
                        result!(bits(array.element_unchecked(index)))
                    }
                    Op::StoreByte => {
                        let (array, index) = element!();
                        let mask = if array.class().element_kind() == Some(Kind::Boolean) { 1 } else { 0xff };
                        *array.element_address::<u8>(index) = *fp.add(i.c as usize) as u8 & mask;
                        next!()
                    }
                    Op::Store16 => store!(u16),
                    Op::Store32 => store!(u32),
                    Op::Store64 => store!(u64),
                    Op::StoreRef => {
                        let ((array, index), value) = (element!(), object!(i.c));
                        i.site().types.record(array.class_index());
                        if let Some(class) = value.map(Obj::class)
                            && !class.is_subtype_of(array.class().element_class.unwrap_unchecked())
                        {
                            throw!(slow::throw_array_store(t, class))
                        }
                        array.set_element_unchecked(index, value);
                        next!()
                    }
                    Op::ArrayLength => result!(non_null!(i.a).length() as i32),

                    Op::GetByte => get_field!(i8, i32),
                    Op::GetChar => get_field!(u16, i32),
                    Op::GetShort => get_field!(i16, i32),
                    Op::Get32 => get_field!(i32, i32),
                    Op::Get64 => get_field!(i64, i64),
                    Op::GetRef => result!(bits(non_null!(i.a).get_ref(i.x() as usize))),
                    Op::PutBoolean => put_field!(i8, 1),
                    Op::Put8 => put_field!(i8, !0),
                    Op::Put16 => put_field!(i16, !0),
                    Op::Put32 => put_field!(i32, !0),
                    Op::Put64 => put_field!(i64, !0),
                    Op::PutRef => {
                        non_null!(i.a).set_ref(i.x() as usize, object!(i.b));
                        next!()
                    }
                    Op::GetStaticBoolean => result!(i32::from((i.x() as *const u8).read_volatile())),
                    Op::GetStatic32 => result!((i.x() as *const i32).read_volatile()),
                    Op::GetStatic64 => result!((i.x() as *const i64).read_volatile()),
                    Op::GetStaticRef => {
                        let field = FieldRef::from_address(i.x() as usize);
                        result!(bits(field.class.statics.get(t).unwrap_unchecked().get_ref(field)))
                    }
                    Op::GetAny => {
                        result!(attempt!(slow::get_field(t, FieldRef::from_address(i.x() as usize), i)))
                    }
                    Op::PutAny => {
                        attempt!(slow::put_field(t, FieldRef::from_address(i.x() as usize), i));
                        next!()
                    }

                    Op::New => {
                        let class = ClassRef::from_address(i.x() as usize);
                        result!(attempt!(t.allocate_object(class).map(Obj::address)) as u64)
                    }
                    Op::NewArray => {
                        let class = ClassRef::from_address(i.x() as usize);
                        result!(attempt!(t.allocate_array(class, get!(i.a)).map(Obj::address)) as u64)
                    }
                    Op::NewMultiArray => result!(attempt!(slow::new_arrays(t, i))),
                    Op::CheckCast => {
                        let (class, wanted) = tested_class!(result!(0u64));
                        if !class.is_subtype_of(wanted) {
                            throw!(slow::throw_failed_cast(t, class, wanted))
                        }
                        unary!(u64, |a| a)
                    }
                    Op::InstanceOf => {
                        let (class, wanted) = tested_class!(result!(0));
                        result!(i32::from(class.is_subtype_of(wanted)))
                    }
                    Op::MonitorEnter => {
                        let object = non_null!(i.a);
                        if !sync::try_enter(t, object) {
                            save!();
                            slow::lock(t, object.raw());
                        }
                        next!()
                    }
                    Op::MonitorExit => {
                        let object = non_null!(i.a);
                        if !sync::exit(t, object) {
                            throw!(slow::throw_not_owner(t))
                        }
                        next!()
                    }
                    Op::Throw => {
                        let exception = non_null!(i.a);
                        throw!(t.throw_object(exception))
                    }

                    Op::InvokeStatic => MethodRef::from_address(i.x() as usize),
                    Op::InvokeDirect => {
                        non_null!(i.a);
                        MethodRef::from_address(i.x() as usize)
                    }
                    Op::InvokeObjectInit => {
                        if non_null!(i.a).class().listing.is_empty() {
                            next!()
                        }
                        MethodRef::from_address(i.x() as usize)
                    }
                    Op::InvokeVirtual => {
                        let receiver = non_null!(i.a);
                        i.site().types.record(receiver.class_index());
                        receiver.class().virtual_method(i.site().detail.load(Relaxed) as u32)
                    }
                    Op::InvokeInterface => {
                        let (receiver, site) = (non_null!(i.a), i.site());
                        site.types.record(receiver.class_index());
                        let (class, interface) =
                            (receiver.class(), ClassRef::from_address(site.detail.load(Relaxed)));
                        let declared = MethodRef::from_address(site.target.load(Relaxed));
                        let is_implied = declared.class == interface && declared.dispatch_index().is_some();
                        match class.select(declared) {
                            Some(method) if is_implied || class.is_subtype_of(interface) => method,
                            _ => throw!(slow::throw_not_implemented(t, class, interface)),
                        }
                    }
                    Op::InvokeAdapted => {
                        let appendix = i.site().detail.load(Relaxed);
                        if appendix != 0 {
                            *fp.add(i.a as usize + i.b as usize) =
                                bits(Global::from_address(appendix).get(t));
                        }
                        MethodRef::from_address(i.site().target.load(Relaxed))
                    }
                    Op::Return => leave_frame!(true, get!(i.a)),
                    Op::ReturnBoolean => leave_frame!(true, *fp.add(i.a as usize) & 1),
                    Op::ReturnNarrow => {
                        leave_frame!(
                            true,
                            narrow(Kind::from_letter(i.x() as u8).unwrap_unchecked(), get!(i.a))
                        )
                    }
                    Op::ReturnVoid => leave_frame!(false, 0),
                };

                save!();
                let arguments = fp.add(i.a.into());
                if callee.is_compiled() {
                    if !t.should_stop() {
                        match call::call_compiled(t, callee, arguments) {
                            Ok(value) => result!(value),
                            Err(thrown) => break 'throw thrown,
                        }
                    }
                } else if let Some(code) = callee.interpreted.fused.get()
                    && t.has_room(arguments, code.frame_slots)
                {
                    (pc, fp) = (code.instrs.as_ptr(), arguments);
                    t.push_frame(callee, fp, code.max_locals, pc);
                    let calls = bump(&callee.interpreted.calls);
                    if !calls.is_multiple_of(CALLS_PER_REPORT)
                        && !callee.is_synchronized()
                        && !t.should_stop()
                    {
                        continue 'dispatch;
                    }
                    match call::finish_entry(t, calls) {
                        Ok(Callee::Pushed) => continue 'dispatch,
                        Ok(Callee::Returned(value)) => {
                            (pc, fp) = (t.top().pc, t.top().locals);
                            *fp.add(i.c as usize) = value;
                            next!()
                        }
                        Err(thrown) => break 'throw thrown,
                    }
                }
                match call::begin(t, callee, arguments) {
                    Ok(Callee::Pushed) => resume_top!(),
                    Ok(Callee::Returned(value)) => result!(value),
                    Err(thrown) => thrown,
                }
            };
            unwind::unwind(t, thrown)?;
            (pc, fp) = (t.top().pc, t.top().locals);
        }
    }
}

#[inline(always)]
fn bits(reference: Option<Obj<'_>>) -> u64 {
    reference.map_or(0, |object| object.address() as u64)
}

#[inline(always)]
fn long_distance(goto: &Instr) -> isize {
    (u32::from(goto.a) | u32::from(goto.b) << 16) as i32 as isize
}
