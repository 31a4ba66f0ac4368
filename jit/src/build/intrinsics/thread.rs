//! Intrinsics for the references that a thread's own record holds.

use std::mem::offset_of;

use molt_vm::Thread;
use molt_vm::thread::Carrier;

use super::{Expanded, Expansion};
use crate::mir::{Access, Alias, Info, MemoryKind, Op, Order, RefInfo, Type, Value};

const CURRENT_THREAD: usize = offset_of!(Thread, current_thread);
const SCOPED_VALUE_CACHE: usize = offset_of!(Thread, scoped_value_cache);

pub(super) fn find(name: &str) -> Option<fn(&mut Expansion) -> Expanded> {
    Some(match name {
        "currentThread" => |call| {
            let context = context(call);
            load_thread(call, context, CURRENT_THREAD)
        },
        "currentCarrierThread" => |call| {
            let context = context(call);
            let carrier = Access::new(MemoryKind::I64, Alias::Any, Thread::CARRIER as i32);
            let carrier = call.b.load(carrier, &[context]);
            load_thread(call, carrier, offset_of!(Carrier, java_thread))
        },
        "scopedValueCache" => |call| {
            let context = context(call);
            Ok(Some(call.b.load(slot(SCOPED_VALUE_CACHE), &[context])))
        },
        "setCurrentThread" => |call| {
            call.require_not_null(call.args[1])?;
            store(call, CURRENT_THREAD, call.args[1])
        },
        "setScopedValueCache" => |call| store(call, SCOPED_VALUE_CACHE, call.args[0]),
        // Programs spin on plain fields around it, which works on other VMs.
        "onSpinWait" => |call| super::unsafe_access::fence(call, Order::Acquire),
        _ => return None,
    })
}

fn context(call: &mut Expansion) -> Value {
    call.b.asm.op(Op::Thread, Type::I64, &[])
}

fn slot(offset: usize) -> Access {
    Access::new(MemoryKind::PlainRef, Alias::UntilSafepoint, offset as i32)
}

fn load_thread(call: &mut Expansion, record: Value, offset: usize) -> Expanded {
    let thread = call.b.load(slot(offset), &[record]);
    call.b.asm.graph[thread].info =
        Info::Ref(RefInfo { non_null: true, class: Some(call.method.class), exact: false });
    Ok(Some(thread))
}

fn store(call: &mut Expansion, offset: usize, value: Value) -> Expanded {
    let context = context(call);
    call.b.store(slot(offset), &[context, value]);
    Ok(None)
}
