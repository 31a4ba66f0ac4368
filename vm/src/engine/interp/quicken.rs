//! Linking an instruction at its first execution, and rewriting it so that this happens once.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::{AccessFlags, Instruction, InvokeKind, Kind};

use super::decode::storage_class;
use super::frame::top_frame;
use super::instr::{Instr, Op};
use super::slow;
use crate::model::{CallTarget, ClassRef, FieldRef, Loadable, Location, MethodRef};
use crate::runtime::{Result, Throwable, allocate_object, link, load, resolve, throw};
use crate::thread::Thread;

/// An instruction stays as it is while its class is being initialised, since other threads must wait there.
pub(super) enum Outcome {
    Rewritten,
    /// It was carried out.
    Done,
    Call(MethodRef),
}

/// # Safety
/// `instr` must be the one that the newest frame is at.
#[cold]
pub(super) unsafe fn resolve(t: &mut Thread, instr: &Instr) -> Result<Outcome> {
    // SAFETY: the caller vouches for the frame.
    let (method, bci, locals) = unsafe { (top_frame(t).method, top_frame(t).bci(), top_frame(t).locals) };
    let from = method.class;
    let code = method.code().expect("a bytecode frame has code");
    let (instruction, _) = Instruction::decode(code.bytecode, bci).expect("the code was decoded before");
    let done = |value| {
        // SAFETY: an instruction's destination is in its frame.
        unsafe { *locals.add(instr.c.into()) = value };
        Ok(Outcome::Done)
    };
    let with_site = |op, target, detail| {
        // SAFETY: decoding gave these bytecodes a site, and every thread links them alike.
        let site = unsafe { instr.site() };
        site.target.store(target, Relaxed);
        site.detail.store(detail, Relaxed);
        (op, instr.x() as usize)
    };

    t.scope(|t| {
        let (op, x) = match instruction {
            Instruction::LoadConstant(index) => match resolve::resolve_constant(t, from, index)? {
                Loadable::Primitive(bits) => (Op::Const, bits as usize),
                Loadable::Reference(None) => (Op::Const, 0),
                Loadable::Reference(Some(constant)) => (Op::ConstRef, constant.address()),
            },
            Instruction::GetField(index) => {
                instance_get(resolve::resolve_field(t, method, index, false, false)?)
            }
            Instruction::PutField(index) => {
                instance_put(resolve::resolve_field(t, method, index, false, true)?)
            }
            Instruction::GetStatic(index) => {
                let field = resolve::resolve_field(t, method, index, true, false)?;
                if !initialize(t, field.class)? {
                    // SAFETY: this is the instruction's field.
                    return done(unsafe { slow::get_field(t, field, instr) }?);
                }
                static_get(field)
            }
            Instruction::PutStatic(index) => {
                let field = resolve::resolve_field(t, method, index, true, true)?;
                if !initialize(t, field.class)? {
                    // SAFETY: this is the instruction's field.
                    return unsafe { slow::put_field(t, field, instr) }.map(|()| Outcome::Done);
                }
                (Op::PutAny, field.address())
            }
            Instruction::New(index) => {
                let class = resolve::resolve_class(t, from, index)?;
                if class.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE) {
                    return Err(throw(t, Throwable::InstantiationError, class));
                }
                if !initialize(t, class)? {
                    return done(allocate_object(t, class)?.address() as u64);
                }
                (Op::New, class.address())
            }
            Instruction::NewPrimitiveArray(kind) => {
                (Op::NewArray, load::primitive_array_class(kind).address())
            }
            Instruction::NewReferenceArray(index) => {
                let component = resolve::resolve_class(t, from, index)?;
                (Op::NewArray, load::array_of(t, component)?.address())
            }
            Instruction::NewMultiArray { class, .. } => {
                (Op::NewMultiArray, resolve::resolve_class(t, from, class)?.address())
            }
            Instruction::CheckCast(index) | Instruction::InstanceOf(index) => {
                // Null passes without the class being loaded.
                // SAFETY: an instruction's operand is in its frame.
                if unsafe { *locals.add(instr.a.into()) } == 0
                    && resolve::resolved_class(from, index).is_none()
                {
                    return done(0);
                }
                let is_cast = matches!(instruction, Instruction::CheckCast(_));
                let op = if is_cast { Op::CheckCast } else { Op::InstanceOf };
                with_site(op, resolve::resolve_class(t, from, index)?.address(), 0)
            }
            Instruction::Invoke(kind, index) => {
                let target = match kind {
                    InvokeKind::Dynamic => resolve::resolve_call_site(t, method, bci as u16, index)?,
                    _ => resolve::resolve_call(t, from, kind, index)?,
                };
                match target {
                    CallTarget::Direct(callee) if is_reachability_fence(callee) => (Op::Nop, 0),
                    CallTarget::Direct(callee) if callee.is_static() => {
                        if !initialize(t, callee.class)? {
                            return Ok(Outcome::Call(callee));
                        }
                        (Op::InvokeStatic, callee.address())
                    }
                    CallTarget::Direct(callee)
                        if callee.class.superclass.is_none() && callee.is_constructor() =>
                    {
                        (Op::InvokeObjectInit, callee.address())
                    }
                    CallTarget::Direct(callee) => (Op::InvokeDirect, callee.address()),
                    CallTarget::Virtual { declared, index } => {
                        with_site(Op::InvokeVirtual, declared.address(), index as usize)
                    }
                    CallTarget::Interface { interface, declared } => {
                        with_site(Op::InvokeInterface, declared.address(), interface.address())
                    }
                    CallTarget::Adapted { adapter, appendix } => with_site(
                        Op::InvokeAdapted,
                        adapter.address(),
                        appendix.map_or(0, |appendix| appendix.address()),
                    ),
                }
            }
            other => unreachable!("{other:?} needs no resolution"),
        };
        instr.rewrite(op, x as u64);
        Ok(Outcome::Rewritten)
    })
}

/// Whether initialisation is complete, rather than under way on this thread.
fn initialize(t: &mut Thread, class: ClassRef) -> Result<bool> {
    link::initialize(t, class)?;
    Ok(class.is_initialized())
}

fn instance_get(field: FieldRef) -> (Op, usize) {
    if field.is_referent {
        return (Op::GetAny, field.address());
    }
    (
        [Op::GetByte, Op::GetChar, Op::GetShort, Op::Get32, Op::Get64, Op::GetRef][storage_class(field.kind)],
        field.offset(),
    )
}

fn instance_put(field: FieldRef) -> (Op, usize) {
    match field.kind {
        _ if field.is_volatile() => (Op::PutAny, field.address()),
        Kind::Boolean => (Op::PutBoolean, field.offset()),
        kind => (
            [Op::Put8, Op::Put16, Op::Put16, Op::Put32, Op::Put64, Op::PutRef][storage_class(kind)],
            field.offset(),
        ),
    }
}

fn static_get(field: FieldRef) -> (Op, usize) {
    match (field.location, field.kind) {
        (Location::StaticPrimitive(address), Kind::Int | Kind::Float) => (Op::GetStatic32, address),
        (Location::StaticPrimitive(address), Kind::Long | Kind::Double) => (Op::GetStatic64, address),
        (Location::StaticPrimitive(address), Kind::Boolean) => (Op::GetStaticBoolean, address),
        (Location::StaticReference(_), _) => (Op::GetStaticRef, field.address()),
        _ => (Op::GetAny, field.address()),
    }
}

/// A call would be a safepoint. `Cleaner.register` has a second fence between its object's last use and the store of
/// the action, and a collection there would lose the action.
fn is_reachability_fence(method: MethodRef) -> bool {
    method.name() == "reachabilityFence" && &*method.class.name == "java/lang/ref/Reference"
}
