//! Inlines a collector's fast-path programs. Nothing here knows what any of them does.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, InstructionData, Opcode, types};
use molt_gc_api::fast_path::{AtomicOp, BinaryOp, Condition, Op, Order, Program, Register, Width};
use molt_vm::Thread;
use smallvec::SmallVec;

use super::control::Test;
use super::{Lowering, TRUSTED, WORD};
use crate::runtime::Service;

/// The ways out of an inlined program. Each block is still open.
#[derive(Default)]
pub struct Ends {
    /// Where it returns, and what.
    pub returns: SmallVec<[(ir::Block, ir::Value); 4]>,
    /// Where it leaves the access to the collector.
    pub slow: Option<ir::Block>,
}

fn integer(width: Width) -> ir::Type {
    match width {
        Width::U8 => types::I8,
        Width::U16 => types::I16,
        Width::U32 => types::I32,
        Width::U64 => types::I64,
    }
}

/// Whether a program seldom gets to an instruction: it leads straight to a call of the collector, or lies
/// beyond the first return and may lead to one.
fn is_rare(ops: &[Op], index: usize) -> bool {
    let calls = |op: &Op| matches!(op, Op::Slow | Op::Call { .. });
    let is_in_tail = ops[..index].iter().any(|op| matches!(op, Op::Return { .. }));
    let ends_search = |op: &&Op| match op {
        Op::Branch { target, .. } => !is_in_tail || is_rare(ops, usize::from(*target)),
        op => calls(op) || matches!(op, Op::Return { .. }),
    };
    ops[index..]
        .iter()
        .find(ends_search)
        .is_some_and(|op| calls(op) || is_in_tail && matches!(op, Op::Branch { .. }))
}

fn thread_word(word: u8) -> usize {
    offset_of!(Thread, mutator) + usize::from(word) * 8
}

impl Lowering<'_> {
    /// An access whose slow path is `service`, which takes the program's inputs and never safepoints.
    pub(super) fn barrier(&mut self, program: &Program, inputs: &[ir::Value], service: Service) -> ir::Value {
        let start = self.current_block();
        let has_result = !matches!(service, Service::Store | Service::InitialStore);
        let Ends { mut returns, slow } = self.inline(program, inputs);
        if let Some(slow) = slow {
            self.switch_to(slow);
            self.call_preserving(service, inputs);
            returns.push((slow, if has_result { self.service_result() } else { inputs[0] }));
        }
        if let [(block, result)] = returns[..] {
            self.switch_to(block);
            return result;
        }
        let done = self.make_block(self.cursor.func.layout.is_cold(start));
        for (block, result) in returns {
            self.switch_to(block);
            self.jump(done, has_result.then_some(result).as_slice());
        }
        self.switch_to(done);
        if has_result { self.cursor.func.dfg.append_block_param(done, WORD) } else { inputs[0] }
    }

    pub(super) fn inline(&mut self, program: &Program, inputs: &[ir::Value]) -> Ends {
        let ops = &program.0;
        let mut ends = Ends::default();
        let mut registers = [inputs[0]; Register::COUNT];
        registers[..inputs.len()].copy_from_slice(inputs);
        let mut labels = SmallVec::<[Option<ir::Block>; 32]>::from_elem(None, ops.len());
        let (mut is_open, mut thread) = (true, None);
        for (index, &op) in ops.iter().enumerate() {
            if let Some(label) = labels[index] {
                if is_open {
                    self.jump(label, &[]);
                }
                self.switch_to(label);
                thread = None;
            }
            is_open = !matches!(op, Op::Return { .. } | Op::Slow);
            let get = |register: Register| registers[usize::from(register.0)];
            match op {
                Op::Return { value } => ends.returns.push((self.current_block(), get(value))),
                Op::Slow => match ends.slow {
                    Some(slow) => self.jump(slow, &[]),
                    None => ends.slow = Some(self.current_block()),
                },
                Op::Branch { condition, left, right, target } => {
                    let target = usize::from(target);
                    let is_cold = self.cursor.func.layout.is_cold(self.current_block());
                    let (rarely_taken, rarely_not) = (is_rare(ops, target), is_rare(ops, index + 1));
                    let is_likely = rarely_not && !rarely_taken;
                    let taken =
                        *labels[target].get_or_insert_with(|| self.make_block(is_cold || rarely_taken));
                    let next = self.make_block(is_cold || rarely_not);
                    let condition = match condition {
                        Condition::Equal => IntCC::Equal,
                        Condition::NotEqual => IntCC::NotEqual,
                        Condition::Above => IntCC::UnsignedGreaterThan,
                        Condition::AtMost => IntCC::UnsignedLessThanOrEqual,
                    };
                    self.branch(Test::Int(condition, get(left), get(right)), taken, next, is_likely);
                    self.switch_to(next);
                }
                _ => {
                    if let Some((result, to)) = self.step(op, get, &mut thread).zip(op.output()) {
                        registers[usize::from(to.0)] = result;
                    }
                }
            }
        }
        ends
    }

    /// Takes a constant out of an address, so that the sum is computed only where the slow path needs it.
    fn displaced(&self, address: ir::Value) -> (ir::Value, i32) {
        let dfg = &self.cursor.func.dfg;
        let definition = |value| dfg.value_def(value).inst().map(|inst| dfg.insts[inst]);
        if let Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [base, addend] }) =
            definition(address)
            && let Some(InstructionData::UnaryImm { opcode: Opcode::Iconst, imm }) = definition(addend)
            && let Ok(offset) = imm.bits().try_into()
        {
            return (base, offset);
        }
        (address, 0)
    }

    /// Emits an instruction that falls through to the next.
    fn step(
        &mut self,
        op: Op,
        get: impl Fn(Register) -> ir::Value,
        thread: &mut Option<ir::Value>,
    ) -> Option<ir::Value> {
        match op {
            Op::Constant { value, .. } => return Some(self.word(value as usize)),
            Op::ReadWord { word, .. } => {
                let thread = *thread.get_or_insert_with(|| self.thread());
                return Some(self.read(WORD, thread, thread_word(word)));
            }
            Op::Load { width, address, .. } => {
                let ((base, offset), ins) = (self.displaced(get(address)), self.cursor.ins());
                return Some(match width {
                    Width::U8 => ins.uload8(WORD, TRUSTED, base, offset),
                    Width::U16 => ins.uload16(WORD, TRUSTED, base, offset),
                    Width::U32 => ins.uload32(TRUSTED, base, offset),
                    Width::U64 => ins.load(WORD, TRUSTED, base, offset),
                });
            }
            // Cranelift neither reuses a load nor moves an access across a sequence point. The machine orders
            // the rest, but for a store before a load, and its locked instructions order everything.
            Op::OrderedLoad { to, width, address, .. } => {
                self.compiler_fence();
                let value = self.step(Op::Load { to, width, address }, get, thread);
                self.compiler_fence();
                return value;
            }
            Op::OrderedStore { width, order, address, value } => {
                self.compiler_fence();
                self.step(Op::Store { width, address, value }, get, thread);
                if order == Order::Sequential { self.full_fence() } else { self.compiler_fence() }
            }
            Op::Atomic { width, op, address, value, .. } => {
                let op = match op {
                    AtomicOp::Swap => AtomicRmwOp::Xchg,
                    AtomicOp::Add => AtomicRmwOp::Add,
                    AtomicOp::And => AtomicRmwOp::And,
                    AtomicOp::Or => AtomicRmwOp::Or,
                    AtomicOp::Xor => AtomicRmwOp::Xor,
                };
                let value = self.resize(get(value), integer(width));
                let old = self.cursor.ins().atomic_rmw(integer(width), TRUSTED, op, get(address), value);
                return Some(self.resize(old, WORD));
            }
            Op::CompareExchange { width, address, expected, value, .. }
            | Op::OrderedExchange { width, address, expected, value, .. } => {
                let [expected, value] =
                    [expected, value].map(|register| self.resize(get(register), integer(width)));
                let found = self.cursor.ins().atomic_cas(TRUSTED, get(address), expected, value);
                return Some(self.resize(found, WORD));
            }
            Op::Binary { op, left, right, .. } => {
                let (ins, x, y) = (self.cursor.ins(), get(left), get(right));
                return Some(match op {
                    BinaryOp::Add => ins.iadd(x, y),
                    BinaryOp::Subtract => ins.isub(x, y),
                    // The machine can take the second operand from memory, if nothing has been loaded since.
                    BinaryOp::And => ins.band(x.min(y), x.max(y)),
                    BinaryOp::Or => ins.bor(x, y),
                    BinaryOp::Xor => ins.bxor(x, y),
                    BinaryOp::ShiftLeft => ins.ishl(x, y),
                    BinaryOp::ShiftRight => ins.ushr(x, y),
                });
            }
            Op::Call { routine, first, second, .. } => {
                let routine = self.int(routine.into());
                self.call_preserving(Service::BarrierCall, &[routine, get(first), get(second)]);
                return Some(self.service_result());
            }
            Op::WriteWord { word, value } => {
                let thread = *thread.get_or_insert_with(|| self.thread());
                self.write(get(value), thread, thread_word(word));
            }
            Op::Store { width, address, value } => {
                let value = self.resize(get(value), integer(width));
                self.write(value, get(address), 0);
            }
            Op::Fence => self.full_fence(),
            Op::Branch { .. } | Op::Return { .. } | Op::Slow => unreachable!("{op:?} does not fall through"),
        }
        None
    }
}
