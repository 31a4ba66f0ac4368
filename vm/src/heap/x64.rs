//! Assembles a fast path as an [`Entry`](super::stub::Entry), for x86-64.
//!
//! Each instruction fetches its operands into scratch registers and puts its result away, and the machine
//! makes those moves almost free. A path's registers get the machine's while any are left, and then stack slots.

use molt_gc_api::fast_path::{AtomicOp, BinaryOp, Condition, Op, Order, Program, Register, Width};

use super::stub::Routines;

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RSP: u8 = 4;
const RSI: u8 = 6;
const RDI: u8 = 7;
const MUTATOR: u8 = 8;
const R11: u8 = 11;
/// The first four start with the inputs.
const HOMES: [u8; 5] = [RDI, RSI, RDX, 9, 10];
/// A slot for every register, and what aligns a call.
const FRAME: u32 = 8 * Register::COUNT as u32 + 8;

const MOV_TO: u8 = 0x89;
const MOV_FROM: u8 = 0x8b;
const LOCK: u8 = 0xf0;

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Register(u8),
    /// A base register and an offset.
    Memory(u8, u32),
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    Constant(u64),
    In(Operand),
}

struct Assembler<'a> {
    code: &'a mut Vec<u8>,
    homes: [Option<Home>; Register::COUNT],
}

/// Returns where the function starts. The program is valid.
pub(super) fn append(code: &mut Vec<u8>, Program(ops): &Program, routines: Routines) -> usize {
    let (start, mut asm) = (code.len(), Assembler { code, homes: [None; _] });
    (0..4).for_each(|input| asm.homes[input] = Some(Home::In(Operand::Register(HOMES[input]))));
    asm.emit(Width::U64, &[MOV_TO], RCX, Operand::Register(HOMES[3]));
    asm.move_stack(5);
    let (mut places, mut jumps) = (Vec::new(), Vec::new());
    for (index, &op) in ops.iter().enumerate() {
        places.push(asm.code.len());
        asm.operation(op, routines);
        if let Op::Branch { target, .. } = op {
            jumps.push((asm.code.len(), usize::from(target)));
        }
        // Branches lead only forwards, so a register that no later instruction reads is free on every path.
        let read: Vec<_> = ops[index + 1..].iter().flat_map(|later| later.inputs()).collect();
        (0..)
            .zip(&mut asm.homes)
            .filter(|(number, _)| !read.contains(&Register(*number)))
            .for_each(|it| *it.1 = None);
        match op {
            Op::Constant { to, value } => asm.homes[usize::from(to.0)] = Some(Home::Constant(value)),
            _ => op.output().filter(|to| read.contains(to)).into_iter().for_each(|to| asm.put_away(to)),
        }
    }
    for (end, target) in jumps {
        code[end - 4..end].copy_from_slice(&((places[target] - end) as u32).to_le_bytes());
    }
    start
}

impl Assembler<'_> {
    /// An instruction with a register, or an opcode's extension, and another operand. Its byte-wide form has
    /// the opcode before.
    fn emit(&mut self, width: Width, opcode: &[u8], register: u8, other: Operand) {
        let (Operand::Register(base) | Operand::Memory(base, _)) = other;
        self.code.extend((width == Width::U16).then_some(0x66));
        self.code.push(0x40 | u8::from(width == Width::U64) << 3 | register >> 3 << 2 | base >> 3);
        self.code.extend(opcode);
        *self.code.last_mut().expect("an opcode") -= u8::from(width == Width::U8);
        let registers = (register & 7) << 3 | base & 7;
        match other {
            Operand::Register(_) => self.code.push(0xc0 | registers),
            Operand::Memory(_, offset) => {
                self.code.push(0x80 | registers);
                self.code.extend((base == RSP).then_some(0x24));
                self.code.extend(offset.to_le_bytes());
            }
        }
    }

    /// The extension of `add` is 0, and that of `sub` 5.
    fn move_stack(&mut self, extension: u8) {
        self.emit(Width::U64, &[0x81], extension, Operand::Register(RSP));
        self.code.extend(FRAME.to_le_bytes());
    }

    fn constant(&mut self, to: u8, value: u64) {
        self.code.extend([0x48 | to >> 3, 0xb8 | to & 7].into_iter().chain(value.to_le_bytes()));
    }

    fn fetch(&mut self, to: u8, from: Register) {
        match self.homes[usize::from(from.0)].expect("a valid program sets what it reads") {
            Home::Constant(value) => self.constant(to, value),
            Home::In(operand) => self.emit(Width::U64, &[MOV_FROM], to, operand),
        }
    }

    /// Gives the result, which is in `rax`, a home.
    fn put_away(&mut self, result: Register) {
        let free =
            HOMES.map(Operand::Register).into_iter().find(|&it| !self.homes.contains(&Some(Home::In(it))));
        let home = free.unwrap_or(Operand::Memory(RSP, 8 * u32::from(result.0)));
        self.homes[usize::from(result.0)] = Some(Home::In(home));
        self.emit(Width::U64, &[MOV_TO], RAX, home);
    }

    fn memory_at(&mut self, address: Register) -> Operand {
        self.fetch(R11, address);
        Operand::Memory(R11, 0)
    }

    fn zero_extend(&mut self, width: Width, from: Operand) {
        match width {
            Width::U8 => self.emit(Width::U32, &[0x0f, 0xb6], RAX, from),
            Width::U16 => self.emit(Width::U32, &[0x0f, 0xb7], RAX, from),
            _ => self.emit(width, &[MOV_FROM], RAX, from),
        }
    }

    /// A locked instruction on `rcx` and memory, which leaves what that held in `found`.
    fn locked(&mut self, width: Width, opcode: &[u8], memory: Operand, found: u8) {
        self.code.push(LOCK);
        self.emit(width, opcode, RCX, memory);
        self.zero_extend(width, Operand::Register(found));
    }

    fn fence(&mut self) {
        self.code.extend([0x0f, 0xae, 0xf0]);
    }

    fn finish(&mut self, is_done: bool) {
        self.constant(RDX, is_done.into());
        self.move_stack(0);
        self.code.push(0xc3);
    }

    /// Leaves any result in `rax`. A branch ends with room for its distance.
    fn operation(&mut self, op: Op, routines: Routines) {
        let word = |word: u8| Operand::Memory(MUTATOR, 8 * u32::from(word));
        match op {
            Op::Constant { .. } => {}
            Op::ReadWord { word: number, .. } => self.emit(Width::U64, &[MOV_FROM], RAX, word(number)),
            Op::WriteWord { word: number, value } => {
                self.fetch(RAX, value);
                self.emit(Width::U64, &[MOV_TO], RAX, word(number));
            }
            Op::Load { width, address, .. } | Op::OrderedLoad { width, address, .. } => {
                let memory = self.memory_at(address);
                self.zero_extend(width, memory);
            }
            Op::Store { width, address, value } | Op::OrderedStore { width, address, value, .. } => {
                let memory = self.memory_at(address);
                self.fetch(RAX, value);
                self.emit(width, &[MOV_TO], RAX, memory);
                if matches!(op, Op::OrderedStore { order: Order::Sequential, .. }) {
                    self.fence();
                }
            }
            Op::CompareExchange { width, address, expected, value, .. }
            | Op::OrderedExchange { width, address, expected, value, .. } => {
                let memory = self.memory_at(address);
                self.fetch(RAX, expected);
                self.fetch(RCX, value);
                self.locked(width, &[0x0f, 0xb1], memory, RAX);
            }
            Op::Atomic { width, op, address, value, .. } => self.atomic(op, width, address, value),
            Op::Fence => self.fence(),
            Op::Binary { op, left, right, .. } => {
                self.fetch(RAX, left);
                self.fetch(RCX, right);
                let (opcode, register) = match op {
                    BinaryOp::Add => (0x01, RCX),
                    BinaryOp::Subtract => (0x29, RCX),
                    BinaryOp::And => (0x21, RCX),
                    BinaryOp::Or => (0x09, RCX),
                    BinaryOp::Xor => (0x31, RCX),
                    BinaryOp::ShiftLeft => (0xd3, 4),
                    BinaryOp::ShiftRight => (0xd3, 5),
                };
                self.emit(Width::U64, &[opcode], register, Operand::Register(RAX));
            }
            Op::Branch { condition, left, right, .. } => {
                self.fetch(RAX, left);
                self.fetch(RCX, right);
                self.emit(Width::U64, &[0x39], RCX, Operand::Register(RAX));
                let jump = match condition {
                    Condition::Equal => 0x84,
                    Condition::NotEqual => 0x85,
                    Condition::Above => 0x87,
                    Condition::AtMost => 0x86,
                };
                self.code.extend([0x0f, jump, 0, 0, 0, 0]);
            }
            Op::Call { routine, first, second, .. } => {
                self.fetch(RAX, first);
                self.fetch(RCX, second);
                self.call(routines, routine);
            }
            Op::Return { value } => {
                self.fetch(RAX, value);
                self.finish(true);
            }
            Op::Slow => self.finish(false),
        }
    }

    fn atomic(&mut self, op: AtomicOp, width: Width, address: Register, value: Register) {
        let memory = self.memory_at(address);
        self.fetch(RCX, value);
        let combine = match op {
            AtomicOp::Swap => return self.locked(width, &[0x87], memory, RCX),
            AtomicOp::Add => return self.locked(width, &[0x0f, 0xc1], memory, RCX),
            AtomicOp::And => 0x21,
            AtomicOp::Or => 0x09,
            AtomicOp::Xor => 0x31,
        };
        // These give the old value only by a compare-and-exchange, which is repeated until it succeeds.
        self.zero_extend(width, memory);
        let again = self.code.len();
        self.fetch(RCX, value);
        self.emit(Width::U64, &[combine], RAX, Operand::Register(RCX));
        self.locked(width, &[0x0f, 0xb1], memory, RAX);
        self.code.extend([0x75, (again as isize - self.code.len() as isize - 2) as u8]);
    }

    /// The routine's arguments are in `rax` and `rcx`.
    fn call(&mut self, routines: Routines, routine: u8) {
        let saved = || HOMES.into_iter().chain([MUTATOR]);
        self.code.extend(saved().flat_map(|register| [0x40 | register >> 3, 0x50 | register & 7]));
        self.emit(Width::U64, &[MOV_TO], MUTATOR, Operand::Register(RDI));
        self.constant(RSI, routine.into());
        self.emit(Width::U64, &[MOV_TO], RAX, Operand::Register(RDX));
        self.constant(RAX, routines as usize as u64);
        self.emit(Width::U32, &[0xff], 2, Operand::Register(RAX));
        self.code.extend(saved().rev().flat_map(|register| [0x40 | register >> 3, 0x58 | register & 7]));
    }
}
