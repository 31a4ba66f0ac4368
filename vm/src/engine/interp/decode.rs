//! From bytecode to [`Instr`]s.
//!
//! The stack depth at each bytecode is known, so stack entries become fixed slots. Loads and constants
//! wait, and the next instruction reads them in place; a store after it becomes its destination. Only
//! neighbours fuse, so wherever an instruction stops, the frame is as it was before its first bytecode.

use std::sync::atomic::AtomicU32;

use molt_classfile::{
    ArithmeticOp, Bci, ClassFile, Comparands, Constant, Instruction, InvokeKind, Kind, MethodDescriptor,
    StackDepths, StackOp, Switch,
};
use smallvec::SmallVec;

use super::frame::HEADER_SLOTS;
use super::instr::{Case, Decoded, Instr, Op, Position, SHUFFLES, Site, SwitchTable};
use crate::model::Method;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Variant {
    Fused,
    Exact,
}

#[derive(Clone, Copy)]
enum Source {
    Slot(u16),
    Const(u64),
}

/// A value that is not yet in its stack slot.
#[derive(Clone, Copy)]
struct Waiting {
    source: Source,
    slot: u16,
    bci: Bci,
}

struct Decoder<'a> {
    file: &'a ClassFile,
    result: Kind,
    instrs: Vec<Instr>,
    positions: Vec<Position>,
    waiting: SmallVec<[Waiting; 8]>,
    /// The position of the bytecode being decoded, with the loads that it consumes.
    position: Position,
    /// The slot above the top of the stack.
    top: u16,
    /// Whether the last instruction's destination is the top of the stack, and a store may replace it.
    can_retarget: bool,
    branches: Vec<(usize, Bci)>,
    sites: Vec<usize>,
    switches: Vec<(usize, Switch<'a>)>,
}

/// `None` if the frame has more slots than an instruction can name.
pub(super) fn decode(method: &Method, variant: Variant) -> Option<Decoded> {
    let (file, info) = method.source().expect("only bytecode is decoded");
    let code = file.code(info).expect("only bytecode is decoded");
    let stack_base = code.max_locals.checked_add(HEADER_SLOTS)?;
    // One more for the appendix of a call.
    let frame_slots = stack_base.checked_add(code.max_stack)?.checked_add(1)?;
    let depths = StackDepths::of(file, info);
    let mut decoder = Decoder {
        file,
        result: method.result,
        instrs: Vec::with_capacity(code.bytecode.len() / 2 + 1),
        positions: Vec::with_capacity(code.bytecode.len() / 2 + 1),
        waiting: SmallVec::new(),
        position: Position { state: 0, bci: 0 },
        top: 0,
        can_retarget: false,
        branches: Vec::new(),
        sites: Vec::new(),
        switches: Vec::new(),
    };
    for (bci, instruction) in code.instructions() {
        let Some(depth) = depths.at(bci) else { continue };
        let is_entry = variant == Variant::Exact || depths.is_jump_target(bci);
        if is_entry {
            decoder.flush();
            decoder.can_retarget = false;
        }
        decoder.position = Position { state: bci, bci };
        decoder.top = stack_base + depth;
        decoder.instruction(instruction, is_entry);
    }
    Some(decoder.finish(code.max_locals, frame_slots))
}

impl<'a> Decoder<'a> {
    fn instruction(&mut self, instruction: Instruction<'a>, is_entry: bool) {
        use Instruction as I;
        match instruction {
            I::Nop | I::Stack(StackOp::Pop | StackOp::Pop2) => {
                self.flush();
                self.can_retarget = false;
                if is_entry {
                    self.emit(Op::Nop, [], 0);
                }
            }
            I::NullConst => self.push(Source::Const(0)),
            I::IntConst(value) => self.push(Source::Const((value as u32).into())),
            I::LongConst(value) => self.push(Source::Const(value as u64)),
            I::FloatConst(value) => self.push(Source::Const(value.to_bits().into())),
            I::DoubleConst(value) => self.push(Source::Const(value.to_bits())),
            I::LoadConstant(index) => match self.file.constant(index) {
                Constant::Integer(value) => self.instruction(I::IntConst(value), is_entry),
                Constant::Long(value) => self.instruction(I::LongConst(value), is_entry),
                Constant::Float(value) => self.instruction(I::FloatConst(value), is_entry),
                Constant::Double(value) => self.instruction(I::DoubleConst(value), is_entry),
                _ => self.compute(Op::Resolve, [], 0),
            },
            I::Load(_, local) => self.push(Source::Slot(local)),
            I::Store(kind, local) => self.store(kind, local),
            I::Increment { local, by } => {
                self.flush();
                self.emit(Op::IAddImm, [local, 0, local], by as u64);
            }
            I::ArrayLoad(kind) => {
                let op = [Op::LoadByte, Op::LoadChar, Op::LoadShort, Op::Load32, Op::Load64, Op::LoadRef];
                self.compute(op[storage_class(kind)], [1, 1], 0);
            }
            I::ArrayStore(kind) => {
                let op = [Op::StoreByte, Op::Store16, Op::Store16, Op::Store32, Op::Store64, Op::StoreRef];
                self.consume(op[storage_class(kind)], [1, 1, kind.slots()], 0);
                if kind == Kind::Reference {
                    self.add_site();
                }
            }
            I::Stack(StackOp::Dup) => {
                self.flush();
                self.emit(Op::Move, [self.top - 1, 0, self.top], 0);
                self.can_retarget = true;
            }
            I::Stack(op) => {
                self.flush();
                let shuffle =
                    SHUFFLES.iter().position(|&other| other == op).expect("the rest is matched above");
                self.emit(Op::Shuffle, [self.top - op.shape().0 as u16], shuffle as u64);
            }
            I::Arithmetic(op, kind) => self.arithmetic(op, kind),
            I::Negate(kind) => {
                self.compute(
                    [Op::INeg, Op::LNeg, Op::FNeg, Op::DNeg][numeric_class(kind)],
                    [kind.slots()],
                    0,
                );
            }
            I::Convert { from, to } => self.compute(conversion(from, to), [from.slots()], 0),
            I::Compare { kind, unordered } => {
                let op = [Op::LCmp, Op::FCmp, Op::DCmp][numeric_class(kind) - 1];
                self.compute(op, [kind.slots(); 2], unordered as u64);
            }
            I::If { cond, operands, target } => {
                self.compare(cond as usize, operands);
                self.branches.push((self.instrs.len() - 1, target));
            }
            I::Goto(target) => {
                self.consume(if target <= self.position.bci { Op::GotoBack } else { Op::Goto }, [], 0);
                self.branches.push((self.instrs.len() - 1, target));
            }
            I::Switch(switch) => {
                self.consume(Op::Switch, [1], 0);
                self.switches.push((self.instrs.len() - 1, switch));
            }
            I::Return(Kind::Void) => self.consume(Op::ReturnVoid, [], 0),
            I::Return(kind) => {
                let op = match self.result {
                    Kind::Boolean => Op::ReturnBoolean,
                    Kind::Byte | Kind::Char | Kind::Short => Op::ReturnNarrow,
                    _ => Op::Return,
                };
                self.consume(op, [kind.slots()], self.result.letter().into());
            }
            I::GetStatic(_) | I::New(_) => self.compute(Op::Resolve, [], 0),
            I::PutStatic(index) => {
                let [value] = self.operands([self.field_slots(index)]);
                self.emit(Op::Resolve, [value, value], 0);
            }
            I::PutField(index) => self.consume(Op::Resolve, [1, self.field_slots(index)], 0),
            I::GetField(_) | I::NewPrimitiveArray(_) | I::NewReferenceArray(_) => {
                self.compute(Op::Resolve, [1], 0)
            }
            I::NewMultiArray { dimensions, .. } => self.in_place(dimensions.into()),
            I::Invoke(kind, index) => {
                let descriptor = MethodDescriptor::new(self.file.descriptor(index));
                self.in_place(descriptor.parameter_slots() + u16::from(kind.has_receiver()));
                self.can_retarget = descriptor.result_kind() != Kind::Void;
                if !matches!(kind, InvokeKind::Static | InvokeKind::Special) {
                    self.add_site();
                }
            }
            I::ArrayLength => self.compute(Op::ArrayLength, [1], 0),
            I::Throw => self.consume(Op::Throw, [1], 0),
            I::CheckCast(_) | I::InstanceOf(_) => {
                self.compute(Op::Resolve, [1], 0);
                self.add_site();
            }
            I::MonitorEnter => self.consume(Op::MonitorEnter, [1], 0),
            I::MonitorExit => self.consume(Op::MonitorExit, [1], 0),
            I::Jsr(_) | I::Ret(_) => unreachable!("subroutines are inlined when the class is parsed"),
        }
    }

    fn field_slots(&self, index: u16) -> u16 {
        Kind::from_descriptor(self.file.descriptor(index)).slots()
    }

    fn arithmetic(&mut self, op: ArithmeticOp, kind: Kind) {
        use Op::*;
        if let (Kind::Int, Some(constant)) = (kind, self.waiting_int()) {
            let immediate = match op {
                ArithmeticOp::Add => Some((IAddImm, constant)),
                ArithmeticOp::Sub => Some((IAddImm, constant.wrapping_neg())),
                ArithmeticOp::Mul => Some((IMulImm, constant)),
                ArithmeticOp::And => Some((IAndImm, constant)),
                ArithmeticOp::Shl => Some((IShlImm, constant)),
                ArithmeticOp::Shr => Some((IShrImm, constant)),
                ArithmeticOp::Ushr => Some((IUshrImm, constant)),
                _ => None,
            };
            if let Some((op, constant)) = immediate {
                self.take_waiting_int();
                return self.compute(op, [1], constant as u64);
            }
        }
        let by_kind: [&[Op]; 4] = [
            &[IAdd, ISub, IMul, IDiv, IRem, IShl, IShr, IUshr, IAnd, IOr, IXor],
            &[LAdd, LSub, LMul, LDiv, LRem, LShl, LShr, LUshr, LAnd, LOr, LXor],
            &[FAdd, FSub, FMul, FDiv, FRem],
            &[DAdd, DSub, DMul, DDiv, DRem],
        ];
        let right = if op.is_shift() { 1 } else { kind.slots() };
        self.compute(by_kind[numeric_class(kind)][op as usize], [kind.slots(), right], 0);
    }

    fn compare(&mut self, condition: usize, operands: Comparands) {
        use Op::*;
        let small = self.waiting_int().and_then(|constant| i16::try_from(constant).ok());
        let constant = match (operands, small) {
            (Comparands::ReferenceAndNull, _) => return self.consume([IfNull, IfNotNull][condition], [1], 0),
            (Comparands::References, _) => return self.consume([IfSame, IfNotSame][condition], [1, 1], 0),
            (Comparands::Ints, None) => {
                return self.consume([IfEq, IfNe, IfLt, IfGe, IfGt, IfLe][condition], [1, 1], 0);
            }
            (Comparands::Ints, Some(constant)) => {
                self.take_waiting_int();
                constant
            }
            (Comparands::IntAndZero, _) => 0,
        };
        let [value] = self.operands([1]);
        self.emit(
            [IfEqImm, IfNeImm, IfLtImm, IfGeImm, IfGtImm, IfLeImm][condition],
            [value, constant as u16],
            0,
        );
    }

    fn waiting_int(&self) -> Option<i32> {
        match self.waiting.last()?.source {
            Source::Const(bits) => Some(bits as i32),
            Source::Slot(_) => None,
        }
    }

    fn take_waiting_int(&mut self) {
        self.position.state = self.waiting.pop().expect("`waiting_int` found it").bci;
        self.top -= 1;
    }

    fn push(&mut self, source: Source) {
        self.waiting.push(Waiting { source, slot: self.top, bci: self.position.bci });
        self.can_retarget = false;
    }

    fn store(&mut self, kind: Kind, local: u16) {
        if let Some(value) = self.waiting.pop() {
            self.flush();
            self.materialize(Waiting { slot: local, ..value }, value.bci);
        } else if std::mem::take(&mut self.can_retarget) {
            self.instrs.last_mut().expect("the flag follows an instruction").c = local;
        } else {
            self.emit(Op::Move, [self.top - kind.slots(), 0, local], 0);
        }
    }

    /// Pops operands of these widths, and says in which slot each can be read.
    fn operands<const N: usize>(&mut self, widths: [u16; N]) -> [u16; N] {
        let mut used = [None; N];
        for value in used.iter_mut().rev() {
            *value = self.waiting.pop();
        }
        self.flush();
        if let Some(first) = used.iter().flatten().next() {
            self.position.state = first.bci;
        }
        let mut slots = [0; N];
        for (slot, width) in slots.iter_mut().zip(widths).rev() {
            self.top -= width;
            *slot = self.top;
        }
        for (slot, value) in slots.iter_mut().zip(used) {
            let Some(value) = value else { continue };
            match value.source {
                Source::Slot(local) => *slot = local,
                Source::Const(_) => self.materialize(value, self.position.state),
            }
        }
        slots
    }

    fn consume<const N: usize>(&mut self, op: Op, widths: [u16; N], x: u64) {
        let operands = self.operands(widths);
        self.emit(op, operands, x);
    }

    /// Emits an instruction that pushes a result.
    fn compute<const N: usize>(&mut self, op: Op, widths: [u16; N], x: u64) {
        self.consume(op, widths, x);
        self.set_result();
    }

    /// Emits an instruction whose operands must be side by side on the stack.
    fn in_place(&mut self, slots: u16) {
        self.flush();
        self.top -= slots;
        self.emit(Op::Resolve, [self.top, slots], 0);
        self.set_result();
    }

    fn set_result(&mut self) {
        let instr = self.instrs.last_mut().expect("an instruction was just emitted");
        instr.c = self.top;
        self.can_retarget = true;
    }

    #[inline]
    fn flush(&mut self) {
        if !self.waiting.is_empty() {
            self.materialize_waiting();
        }
    }

    fn materialize_waiting(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        let mut rest = &waiting[..];
        while let [first, others @ ..] = rest {
            rest = others;
            match (first.source, others.first()) {
                (Source::Slot(a), Some(&Waiting { source: Source::Slot(b), slot, .. })) => {
                    self.add(Instr::new(Op::MovePair, a, b, first.slot, slot.into()), first.bci, first.bci);
                    rest = &others[1..];
                }
                _ => self.materialize(*first, first.bci),
            }
        }
    }

    fn materialize(&mut self, value: Waiting, state: Bci) {
        let instr = match value.source {
            Source::Slot(source) => Instr::new(Op::Move, source, 0, value.slot, 0),
            Source::Const(bits) => Instr::new(Op::Const, 0, 0, value.slot, bits),
        };
        self.add(instr, state, value.bci);
    }

    fn emit<const N: usize>(&mut self, op: Op, operands: [u16; N], x: u64) {
        let operand = |index| operands.get(index).copied().unwrap_or(0);
        self.add(
            Instr::new(op, operand(0), operand(1), operand(2), x),
            self.position.state,
            self.position.bci,
        );
    }

    fn add(&mut self, instr: Instr, state: Bci, bci: Bci) {
        self.instrs.push(instr);
        self.positions.push(Position { state, bci });
        self.can_retarget = false;
    }

    fn add_site(&mut self) {
        self.sites.push(self.instrs.len() - 1);
    }

    /// Turns bytecode targets into distances, and points instructions at their tables.
    fn finish(mut self, max_locals: u16, frame_slots: u16) -> Decoded {
        let distance = |from: usize, target| {
            self.positions.partition_point(|position| position.state < target) as i32 - from as i32
        };
        for &(index, target) in &self.branches {
            let (instr, distance) = (&mut self.instrs[index], distance(index, target));
            match instr.op() {
                Op::Goto | Op::GotoBack => (instr.a, instr.b) = (distance as u16, (distance >> 16) as u16),
                // No bytecode becomes more instructions than it has bytes, so this fits as its offset did.
                _ => instr.c = distance as u16,
            }
        }
        let table = |&(index, switch): &(usize, Switch)| SwitchTable {
            low: switch.low,
            keys: switch.cases().filter(|_| switch.low.is_none()).map(|(key, _)| key).collect(),
            cases: (switch.cases().map(|(_, target)| target).chain([switch.default]))
                .map(|target| Case { target, distance: distance(index, target), count: AtomicU32::new(0) })
                .collect(),
        };
        let switches: Box<[_]> = self.switches.iter().map(table).collect();
        let sites: Box<[_]> = self.sites.iter().map(|_| Site::default()).collect();
        for (&(index, _), table) in self.switches.iter().zip(&switches) {
            self.instrs[index].rewrite(Op::Switch, std::ptr::from_ref(table) as u64);
        }
        for (&index, site) in self.sites.iter().zip(&sites) {
            self.instrs[index].rewrite(self.instrs[index].op(), std::ptr::from_ref(site) as u64);
        }
        Decoded {
            instrs: self.instrs.into(),
            positions: self.positions.into(),
            max_locals,
            frame_slots,
            _sites: sites,
            _switches: switches,
        }
    }
}

/// Byte, char, short, 32 bits, 64 bits or a reference.
pub(super) fn storage_class(kind: Kind) -> usize {
    match kind {
        Kind::Boolean | Kind::Byte => 0,
        Kind::Char => 1,
        Kind::Short => 2,
        Kind::Int | Kind::Float => 3,
        Kind::Long | Kind::Double => 4,
        Kind::Reference | Kind::Void => 5,
    }
}

/// Int, long, float or double.
fn numeric_class(kind: Kind) -> usize {
    match kind {
        Kind::Long => 1,
        Kind::Float => 2,
        Kind::Double => 3,
        _ => 0,
    }
}

fn conversion(from: Kind, to: Kind) -> Op {
    use Op::*;
    match to {
        Kind::Byte => I2B,
        Kind::Char => I2C,
        Kind::Short => I2S,
        // An int is the low half of its slot, so narrowing a long is a move.
        _ => [[Move, I2L, I2F, I2D], [Move, Move, L2F, L2D], [F2I, F2L, Move, F2D], [D2I, D2L, D2F, Move]]
            [numeric_class(from)][numeric_class(to)],
    }
}
