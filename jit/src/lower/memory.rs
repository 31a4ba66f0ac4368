//! Loads, stores, atomics and fences.

use std::mem::offset_of;

use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use molt_gc_api::fast_path::{LoadShape, Program};
use molt_gc_api::{ARRAY_LENGTH_OFFSET, Capabilities};
use molt_vm::Thread;

use super::{Lowering, TRUSTED, WORD, machine_type};
use crate::mir::{Access, AtomicOp, MemoryKind, Node, Order, Precedent, Value};
use crate::runtime::Service;

/// `Unsafe` may ask for any alignment.
pub const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

/// The place of an access is `address + offset`.
#[derive(Clone, Copy)]
struct Place {
    base: ir::Value,
    address: ir::Value,
    offset: i32,
}

/// The integer type that is as wide as a primitive in memory.
fn memory_type(kind: MemoryKind) -> ir::Type {
    match kind {
        MemoryKind::I8 | MemoryKind::U8 => types::I8,
        MemoryKind::I16 | MemoryKind::U16 => types::I16,
        _ => machine_type(kind.value_type()).as_int(),
    }
}

impl<'a> Lowering<'a> {
    /// The collector says what a store needs.
    fn store_path(&self, precedent: Precedent, is_null: bool) -> (&'a Program, Service) {
        let (target, same_holder) = (self.target, Capabilities::PLAIN_STORES_TO_SAME_HOLDER);
        let excuses = match (precedent, &target.heap.initialising_path) {
            (Precedent::Allocation, Some(own)) => return (own, Service::InitialStore),
            (Precedent::Allocation, None) => Capabilities::PLAIN_FRESH_STORES,
            (Precedent::SameSlot, _) => Capabilities::PLAIN_REPEATED_STORES | same_holder,
            (Precedent::SameHolder, _) => same_holder,
            (Precedent::Unknown, _) => Capabilities::empty(),
        };
        let excuses = if is_null { excuses | Capabilities::PLAIN_NULL_STORES } else { excuses };
        let is_plain = target.heap.capabilities.intersects(excuses);
        (if is_plain { &target.plain_store } else { &target.heap.fast_paths.store }, Service::Store)
    }

    /// `args` is the base, and perhaps an index.
    fn locate(&mut self, access: Access, args: &[Value]) -> Place {
        let base = self.value(args[0]);
        let Some(&index) = args.get(1) else { return Place { base, address: base, offset: access.offset } };
        let scaled = self.graph.as_constant(index).and_then(|index| index.checked_mul(1 << access.shift));
        if let Some(offset) = scaled.and_then(|scaled| access.offset.checked_add(scaled.try_into().ok()?)) {
            return Place { base, address: base, offset };
        }
        let index = self.value(index);
        let mut index = self.resize(index, WORD);
        if access.shift != 0 {
            index = self.cursor.ins().ishl_imm_u(index, i64::from(access.shift));
        }
        Place { base, address: self.cursor.ins().iadd(base, index), offset: access.offset }
    }

    fn address_of(&mut self, place: Place) -> ir::Value {
        self.cursor.ins().iadd_imm_s(place.address, i64::from(place.offset))
    }

    pub(super) fn load(&mut self, access: Access, args: &[Value]) -> ir::Value {
        let place = self.locate(access, args);
        let (address, offset) = (place.address, place.offset);
        if access.order != Order::Plain {
            self.compiler_fence();
        }
        let ins = self.cursor.ins();
        let value = match access.kind {
            MemoryKind::I8 => ins.sload8(types::I32, UNALIGNED, address, offset),
            MemoryKind::U8 => ins.uload8(types::I32, UNALIGNED, address, offset),
            MemoryKind::I16 => ins.sload16(types::I32, UNALIGNED, address, offset),
            MemoryKind::U16 => ins.uload16(types::I32, UNALIGNED, address, offset),
            MemoryKind::Ref => {
                let (paths, inputs) = (&self.target.heap.fast_paths, [place.base, self.address_of(place)]);
                if access.is_weak {
                    self.barrier(&paths.load_weak, &inputs, Service::LoadWeak)
                } else {
                    self.barrier(&paths.load, &inputs, Service::Load)
                }
            }
            MemoryKind::GlobalRef => self.load_global(place),
            kind => ins.load(machine_type(kind.value_type()), UNALIGNED, address, offset),
        };
        if access.order != Order::Plain {
            self.compiler_fence();
        }
        value
    }

    fn load_global(&mut self, place: Place) -> ir::Value {
        let (slot, heap) = (self.address_of(place), self.target.heap);
        if heap.shapes.load != LoadShape::Plain {
            self.call_preserving(Service::LoadGlobal, &[slot]);
            return self.service_result();
        }
        let bits = self.read(WORD, slot, 0);
        self.cursor.ins().ushr_imm_u(bits, i64::from(heap.encoding.colour_bits))
    }

    pub(super) fn store(&mut self, access: Access, args: &[Value], precedent: Precedent) {
        let (&stored, args) = args.split_last().expect("a store has a value");
        if precedent == Precedent::Allocation
            && access.order == Order::Plain
            && self.graph.as_constant(stored) == Some(0)
        {
            return;
        }
        let (place, value) = (self.locate(access, args), self.value(stored));
        if access.order == Order::Volatile && access.kind != MemoryKind::Ref {
            self.atomic_primitive(AtomicOp::Swap, access.kind, place, &[value]);
            return;
        }
        if access.order != Order::Plain {
            self.compiler_fence();
        }
        let ins = self.cursor.ins();
        match access.kind {
            MemoryKind::I8 | MemoryKind::U8 => _ = ins.istore8(UNALIGNED, value, place.address, place.offset),
            MemoryKind::I16 | MemoryKind::U16 => {
                _ = ins.istore16(UNALIGNED, value, place.address, place.offset)
            }
            MemoryKind::Ref => {
                let (program, service) =
                    self.store_path(precedent, self.graph.as_constant(stored) == Some(0));
                let slot = self.address_of(place);
                self.barrier(program, &[place.base, slot, value], service);
            }
            _ => _ = ins.store(UNALIGNED, value, place.address, place.offset),
        }
        if access.order == Order::Volatile {
            self.full_fence();
        }
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, access: Access, args: &[Value]) -> ir::Value {
        let (args, operands) =
            args.split_at(args.len() - if op == AtomicOp::CompareExchange { 2 } else { 1 });
        let (place, operands) = (self.locate(access, args), self.values(operands));
        if access.kind != MemoryKind::Ref {
            return self.atomic_primitive(op, access.kind, place, &operands);
        }
        let slot = self.address_of(place);
        if let [expected, value] = operands[..] {
            let program = &self.target.heap.fast_paths.compare_exchange;
            self.barrier(program, &[place.base, slot, value, expected], Service::CompareExchange)
        } else {
            self.call_preserving(Service::Swap, &[place.base, slot, operands[0]]);
            self.service_result()
        }
    }

    fn atomic_primitive(
        &mut self,
        op: AtomicOp,
        kind: MemoryKind,
        place: Place,
        operands: &[ir::Value],
    ) -> ir::Value {
        let (address, ty) = (self.address_of(place), memory_type(kind));
        let mut operand = |index: usize| {
            let bits = self.bits(operands[index]);
            self.resize(bits, ty)
        };
        let (first, last) = (operand(0), operand(operands.len() - 1));
        let old = match op {
            AtomicOp::CompareExchange => self.cursor.ins().atomic_cas(TRUSTED, address, first, last),
            AtomicOp::Swap => self.cursor.ins().atomic_rmw(ty, TRUSTED, AtomicRmwOp::Xchg, address, first),
            AtomicOp::Add => self.cursor.ins().atomic_rmw(ty, TRUSTED, AtomicRmwOp::Add, address, first),
        };
        match kind {
            MemoryKind::I8 | MemoryKind::I16 => self.cursor.ins().sextend(types::I32, old),
            MemoryKind::U8 | MemoryKind::U16 => self.cursor.ins().uextend(types::I32, old),
            _ => self.bitcast(old, machine_type(kind.value_type())),
        }
    }

    /// A locked instruction on a private word orders as much as `mfence`, in a fraction of the time.
    pub(super) fn full_fence(&mut self) {
        let (thread, zero) = (self.thread(), self.word(0));
        let address = self.cursor.ins().iadd_imm_u(thread, offset_of!(Thread, service_result) as i64);
        self.cursor.ins().atomic_rmw(WORD, TRUSTED, AtomicRmwOp::Add, address, zero);
    }

    /// The machine already acquires on every load and releases on every store.
    pub(super) fn compiler_fence(&mut self) {
        self.cursor.ins().sequence_point();
    }

    pub(super) fn array_length(&mut self, node: &Node) -> ir::Value {
        let [array] = self.operands(node);
        self.read(types::I32, array, ARRAY_LENGTH_OFFSET)
    }
}
