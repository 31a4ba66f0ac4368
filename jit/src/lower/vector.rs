//! The operations that only vectors have.

use cranelift_codegen::ir::{self, InstBuilder, types};
use molt_gc_api::ARRAY_BASE;

use super::{Lowering, WORD, machine_type};
use crate::mir::{Access, Alias, Boxed, MemoryKind, Node, VectorOp};
use crate::runtime::Service;

impl Lowering<'_> {
    pub(super) fn vector(&mut self, op: VectorOp, node: &Node) -> ir::Value {
        let (args, ty) = (self.values(&node.args), machine_type(node.ty));
        match op {
            VectorOp::Constant(bytes) => {
                let constant = self.cursor.func.dfg.constants.insert(bytes[..].into());
                self.cursor.ins().vconst(ty, constant)
            }
            VectorOp::Splat => {
                let lane = self.resize(args[0], ty.lane_type());
                self.cursor.ins().splat(ty, lane)
            }
            VectorOp::Extract(index) => {
                let lane = self.cursor.ins().extractlane(args[0], index);
                if self.type_of(lane) == ty { lane } else { self.cursor.ins().sextend(ty, lane) }
            }
            VectorOp::Insert(index) => {
                let lane = self.resize(args[1], ty.lane_type());
                self.cursor.ins().insertlane(args[0], lane, index)
            }
            VectorOp::Compare(condition) => {
                let test = self.comparison(condition, node);
                self.flag(test, true).expect("a comparison has a flag")
            }
            VectorOp::Blend => self.cursor.ins().bitselect(args[0], args[1], args[2]),
            VectorOp::Swizzle => self.cursor.ins().swizzle(args[0], args[1]),
            VectorOp::SignBits => self.cursor.ins().vhigh_bits(ty, args[0]),
        }
    }

    pub(super) fn halves(&mut self, vector: ir::Value) -> [ir::Value; 2] {
        let words = self.bitcast(vector, types::I64X2);
        [0, 1].map(|lane| self.cursor.ins().extractlane(words, lane))
    }

    pub(super) fn new_box(&mut self, boxed: Boxed, node: &Node) -> Option<ir::Value> {
        let [bytes] = self.operands(node);
        let Boxed { class, field_offset, array, length } = boxed;
        let shape = [class.address(), field_offset.into(), array.address(), length.into()];
        let args = [&shape.map(|word| self.word(word))[..], &self.halves(bytes)].concat();
        self.call_service(Service::NewBox, &args, node)
    }

    pub(super) fn unbox(&mut self, boxed: Boxed, node: &Node) -> ir::Value {
        let array =
            self.load(Access::new(MemoryKind::Ref, Alias::Any, boxed.field_offset.into()), &node.args);
        if boxed.is_wide() {
            return self.cursor.ins().load(types::I8X16, super::memory::UNALIGNED, array, ARRAY_BASE as i32);
        }
        let word = self.read(WORD, array, ARRAY_BASE);
        let words = self.cursor.ins().splat(types::I64X2, word);
        self.bitcast(words, types::I8X16)
    }
}
