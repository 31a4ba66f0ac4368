//! Allocation, and tests of an object's class.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use molt_gc_api::{ARRAY_BASE, ARRAY_LENGTH_OFFSET, Header, OBJECT_ALIGNMENT};
use molt_vm::ClassRef;
use molt_vm::model::{Class, DISPLAY_DEPTH, Display};

use super::control::Test;
use super::{Lowering, TRUSTED, WORD};
use crate::mir::{MemoryKind, Node, OnNull, Op, TypeTest, Value};
use crate::runtime::Service;

const INDICES: usize = offset_of!(Class, display) + offset_of!(Display, indices);
const CROWDED: usize = offset_of!(Class, display) + offset_of!(Display, crowded);

impl Lowering<'_> {
    pub(super) fn new_instance(&mut self, class: ClassRef, node: &Node) -> ir::Value {
        let header = self.word(Header::new(class.index).0 as usize);
        let (size, pointer) = (self.word(class.layout.size as usize), self.word(class.address()));
        self.allocate(node, [header, size], None, Service::New, &[pointer])
    }

    pub(super) fn new_array(&mut self, element: MemoryKind, node: &Node) -> ir::Value {
        let [class, length] = self.operands(node);
        let header = if let Op::Class(class) = self.graph[node.args[0]].op {
            self.word(Header::new(class.index).0 as usize)
        } else {
            let index = self.cursor.ins().uload32(TRUSTED, class, offset_of!(Class, index) as i32);
            self.cursor.ins().ishl_imm_u(index, i64::from(Header::CLASS_SHIFT))
        };
        let shift = element.shift(self.target.heap.encoding.slot_shift);
        let elements = self.resize(length, WORD);
        let bytes = self.cursor.ins().ishl_imm_u(elements, i64::from(shift));
        let padded = self.cursor.ins().iadd_imm_u(bytes, (ARRAY_BASE + OBJECT_ALIGNMENT - 1) as i64);
        let size = self.cursor.ins().band_imm_s(padded, -(OBJECT_ALIGNMENT as i64));
        self.allocate(node, [header, size], Some(length), Service::NewArray, &[class, length])
    }

    fn allocate(
        &mut self,
        node: &Node,
        inputs: [ir::Value; 2],
        length: Option<ir::Value>,
        service: Service,
        args: &[ir::Value],
    ) -> ir::Value {
        self.prepare_cold_safepoint();
        let ends = self.inline(&self.target.heap.fast_paths.allocate, &inputs);
        let mut fast = Vec::new();
        for (block, object) in ends.returns {
            self.switch_to(block);
            if let Some(length) = length {
                self.write(length, object, ARRAY_LENGTH_OFFSET);
            }
            fast.push(self.arrival(vec![object], 1.0));
        }
        // A path that never gives up still needs the edge to a handler.
        let slow = ends.slow.unwrap_or_else(|| self.cold_block());
        self.rejoin_after_safepoint(fast, slow, node, service, args).expect("an allocation has a result")
    }

    fn class_index_of(&mut self, object: ir::Value) -> ir::Value {
        let upper_half = self.read(types::I32, object, 4);
        self.cursor.ins().ushr_imm_u(upper_half, i64::from(Header::CLASS_SHIFT - 32))
    }

    pub(super) fn class_of(&mut self, object: ir::Value) -> ir::Value {
        let index = self.class_index_of(object);
        let (table, index) = (self.word(molt_vm::model::class_table_address()), self.resize(index, WORD));
        let offset = self.cursor.ins().ishl_imm_u(index, 3);
        let entry = self.cursor.ins().iadd(table, offset);
        self.read(WORD, entry, 0)
    }

    pub(super) fn instance_test(&mut self, object: Value, test: TypeTest) -> Test {
        let object = self.value(object);
        if test.null == OnNull::Impossible && is_decided_at_once(test) {
            self.first_comparison(object, test).0
        } else {
            Test::Instance(object, test)
        }
    }

    /// The comparison that accepts most instances of the class. It comes with the object's class
    /// pointer, if it needed that.
    fn first_comparison(&mut self, object: ir::Value, test: TypeTest) -> (Test, Option<ir::Value>) {
        let class = (!test.exact).then(|| self.class_of(object));
        let index = match class {
            Some(class) => self.read(types::I32, class, INDICES + test.class.place as usize * 4),
            None => self.class_index_of(object),
        };
        (self.against_constant(IntCC::Equal, index, test.class.index), class)
    }

    pub(super) fn branch_on_instance(
        &mut self,
        object: ir::Value,
        test: TypeTest,
        yes: ir::Block,
        no: ir::Block,
        likely: bool,
    ) {
        if test.null != OnNull::Impossible {
            let is_null = self.against_constant(IntCC::Equal, object, 0);
            self.divert(is_null, true, if test.null == OnNull::Passes { yes } else { no });
        }
        match self.first_comparison(object, test) {
            (matches, Some(class)) if !is_decided_at_once(test) => {
                let missed = if likely { self.cold_block() } else { self.new_block() };
                self.branch(matches, yes, missed, likely);
                self.switch_to(missed);
                let (of, place) = (self.word(test.class.address()), self.int(test.class.place as i32));
                self.search_if_crowded(class, of, place, yes, no);
            }
            (matches, _) => self.branch(matches, yes, no, likely),
        }
    }

    pub(super) fn branch_on_subtype(
        &mut self,
        class: ir::Value,
        of: ir::Value,
        yes: ir::Block,
        no: ir::Block,
    ) {
        let place = self.read(types::I32, of, offset_of!(Class, place));
        let wide_place = self.resize(place, WORD);
        let offset = self.cursor.ins().ishl_imm_u(wide_place, 2);
        let entry = self.cursor.ins().iadd(class, offset);
        let found = self.read(types::I32, entry, INDICES);
        let (wanted, missed) = (self.read(types::I32, of, offset_of!(Class, index)), self.cold_block());
        self.branch(Test::Int(IntCC::Equal, found, wanted), yes, missed, true);
        self.switch_to(missed);
        let is_primary = self.against_constant(IntCC::UnsignedLessThan, place, DISPLAY_DEPTH as u32);
        self.divert(is_primary, true, no);
        self.search_if_crowded(class, of, place, yes, no);
    }

    /// Follows a miss at the secondary place of `of`.
    fn search_if_crowded(
        &mut self,
        class: ir::Value,
        of: ir::Value,
        place: ir::Value,
        yes: ir::Block,
        no: ir::Block,
    ) {
        let (crowded, one, search) = (self.read(types::I32, class, CROWDED), self.int(1), self.cold_block());
        let bit = self.cursor.ins().ishl(one, place);
        let crowded = self.cursor.ins().band(crowded, bit);
        let is_crowded = self.against_constant(IntCC::NotEqual, crowded, 0);
        self.branch(is_crowded, search, no, false);
        self.switch_to(search);
        self.call_preserving(Service::IsSubtype, &[class, of]);
        let answer = self.service_result();
        let is_subtype = self.against_constant(IntCC::NotEqual, answer, 0);
        self.branch(is_subtype, yes, no, true);
    }
}

/// Whether one comparison refuses as surely as it accepts.
fn is_decided_at_once(test: TypeTest) -> bool {
    test.exact || !test.class.is_secondary()
}
