//! `jdk.internal.misc.Unsafe`, on which variable handles and `java.util.concurrent` are built.

use std::mem::offset_of;

use molt_classfile::Kind;
use molt_vm::{FieldRef, Thread};

use super::{Expansion, Intrinsic};
use crate::build::objects::{field_access, instance_fields};
use crate::build::{Builder, Step, memory_kind};
use crate::mir::{
    Access, Alias, AtomicOp, Condition, MemoryKind, Node, Op, Order, Reason, StateId, Type, Value,
};
use crate::opt::Test;

#[derive(Clone, Copy)]
pub struct Operation {
    action: Action,
    kind: Kind,
    order: Order,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Get,
    Put,
    CompareAndSet,
    Atomic(AtomicOp),
}

/// A name is an action, a kind and an order. Longer prefixes come first.
const ACTIONS: [(&str, Action); 7] = [
    ("getAndAdd", Action::Atomic(AtomicOp::Add)),
    ("getAndSet", Action::Atomic(AtomicOp::Swap)),
    ("compareAndExchange", Action::Atomic(AtomicOp::CompareExchange)),
    ("compareAndSet", Action::CompareAndSet),
    ("weakCompareAndSet", Action::CompareAndSet),
    ("get", Action::Get),
    ("put", Action::Put),
];

const KINDS: [(&str, Kind); 9] = [
    ("Boolean", Kind::Boolean),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
    ("Reference", Kind::Reference),
];

pub fn find(name: &str, descriptor: &str) -> Option<Intrinsic> {
    Some(Intrinsic::Custom(match name {
        "loadFence" => |call| fence(call, Order::Acquire),
        "storeFence" | "storeStoreFence" => |call| fence(call, Order::Release),
        "fullFence" => |call| fence(call, Order::Volatile),
        "allocateInstance" => allocate_instance,
        _ => return parse(name, descriptor).map(Intrinsic::Unsafe),
    }))
}

fn parse(name: &str, descriptor: &str) -> Option<Operation> {
    let (action, rest) =
        ACTIONS.iter().find_map(|&(prefix, action)| Some((action, name.strip_prefix(prefix)?)))?;
    let (kind, rest) = KINDS.iter().find_map(|&(prefix, kind)| Some((kind, rest.strip_prefix(prefix)?)))?;
    let order = match (rest, action) {
        ("" | "Plain" | "Unaligned", _) => Order::Plain,
        ("Volatile", _) => Order::Volatile,
        ("Acquire", _) | ("Opaque", Action::Get) => Order::Acquire,
        ("Release" | "Opaque", _) => Order::Release,
        _ => return None,
    };
    let has_base = descriptor.starts_with("(Ljava/lang/Object;J");
    let picks_byte_order = rest == "Unaligned" && descriptor.contains("Z)");
    let is_supported = matches!(action, Action::Get | Action::Put)
        || matches!(kind, Kind::Int | Kind::Long | Kind::Reference);
    (has_base && !picks_byte_order && is_supported).then_some(Operation { action, kind, order })
}

pub fn expand(call: &mut Expansion, Operation { action, kind, order }: Operation) -> Step<Option<Value>> {
    let (base, offset, operands) = (call.args[1], call.args[2], &call.args[3..]);
    let field = call.b.field_at(base, offset).filter(|field| field.kind == kind);
    if kind == Kind::Reference || field.is_some() {
        call.require_not_null(base)?;
    }
    let b = &mut *call.b;
    let is_in_heap = b.asm.reference(base).non_null;
    let (access, mut args) = match field {
        Some(field) => (Access { order, ..field_access(field) }, vec![base]),
        None => {
            let (access, address) = b.raw_place(memory_kind(kind), base, offset);
            (Access { order, ..access }, address.to_vec())
        }
    };
    args.extend(operands);
    let may_be_mapped = field.is_none() && kind != Kind::Reference && !is_in_heap;
    let before = may_be_mapped.then(|| b.state());
    let ty = access.kind.value_type();
    let atomic = |op| Op::Atomic(op, Access { order: Order::Volatile, ..access });
    let found = match (action, field) {
        (Action::Get, Some(field)) => Some(b.read_field(Some(base), field, access)),
        (Action::Get, None) => Some(b.load(access, &args)),
        (Action::Put, _) => {
            b.store(access, &args);
            None
        }
        (Action::Atomic(op), _) => Some(b.effect(atomic(op), ty, &args)),
        (Action::CompareAndSet, _) => Some(b.effect(atomic(AtomicOp::CompareExchange), ty, &args)),
    };
    before.into_iter().for_each(|state| b.check_mapping(state));
    Ok(found.map(|found| match action {
        Action::CompareAndSet => {
            let was_expected = b.asm.compare(Condition::Equal, found, operands[0]);
            b.asm.truth(was_expected)
        }
        Action::Get if kind == Kind::Boolean && field.is_none() => {
            let is_false = b.asm.is_zero(found);
            b.asm.truth(!is_false)
        }
        _ => found,
    }))
}

impl Builder<'_> {
    /// A null base makes the offset an address, and adding null's bits to it changes nothing.
    pub(super) fn raw_place(&mut self, kind: MemoryKind, base: Value, offset: Value) -> (Access, [Value; 2]) {
        let (base, alias) =
            if self.asm.is_null(base) { (self.asm.long(0), Alias::OffHeap) } else { (base, Alias::Any) };
        (Access::new(kind, alias, 0), [base, offset])
    }

    /// Goes back to `before` if the access just made was [skipped](molt_vm::engine::code::mapped).
    pub(super) fn check_mapping(&mut self, before: StateId) {
        // To Cranelift a load sets no flag, and a store sets only its own variable.
        self.asm.op(Op::Fence(Order::Release), Type::Void, &[]);
        let thread = self.asm.op(Op::Thread, Type::I64, &[]);
        let flag = Access::new(MemoryKind::U8, Alias::Any, offset_of!(Thread, met_bad_mapping) as i32);
        let flag = self.load(flag, &[thread]);
        let Test { value, expect } = self.asm.is_zero(flag);
        let guard = Node::new(Op::Guard { expect, reason: Reason::BadMapping }, Type::Void, &[value]);
        let site = Some(self.site());
        self.asm.emit(Node { site, state: Some(before), ..guard });
    }

    /// The field that a constant offset names in an object of a known class.
    fn field_at(&self, base: Value, offset: Value) -> Option<FieldRef> {
        let (class, offset) = (self.asm.reference(base).class?, self.asm.graph.as_constant(offset)?);
        instance_fields(class).find(|field| field.injected.is_none() && field.offset() as i64 == offset)
    }
}

pub fn fence(call: &mut Expansion, order: Order) -> Step<Option<Value>> {
    call.b.asm.op(Op::Fence(order), Type::Void, &[]);
    Ok(None)
}

fn allocate_instance(call: &mut Expansion) -> Step<Option<Value>> {
    let is_ordinary = |class: &molt_vm::ClassRef| {
        class.file().is_some()
            && !class.flags.is_abstract()
            && Some(*class) != molt_vm::runtime::known::CLASS.if_loaded()
    };
    let Some(class) =
        call.b.as_class(call.args[1]).filter(|class| class.is_initialized()).filter(is_ordinary)
    else {
        return Err(call.decline());
    };
    Ok(Some(call.b.allocate(class)))
}
