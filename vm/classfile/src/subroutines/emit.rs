//! Lays out the copied instructions as bytecode again.

use super::{Inlined, InstructionCopy, too_large};
use crate::error::Verdict;
use crate::instruction::opcode;
use crate::{Bci, Code, Instruction, Switch};

/// Emits the copies in `order`, which starts with the method's entry.
pub(super) fn emit(code: &Code, copies: &[InstructionCopy], order: &[usize]) -> Verdict<Inlined> {
    let mut assembler = Assembler::lay_out(code, copies, order, Reach::Near)?;
    if assembler.bytecode.len() > i16::MAX as usize {
        assembler = Assembler::lay_out(code, copies, order, Reach::Far)?;
    }
    assembler.resolve_jumps();
    let handlers = assembler.exception_table(code, copies, order)?;
    let Assembler { bytecode, origins, return_addresses, .. } = assembler;
    Ok(Inlined { bytecode, handlers, origins, return_addresses })
}

/// The size of a branch offset, in bytes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Reach {
    #[default]
    Near = 2,
    Far = 4,
}

/// An offset to fill in: at `position`, from the instruction at `from` to a copy.
struct Jump {
    position: usize,
    reach: Reach,
    from: usize,
    to: usize,
}

#[derive(Default)]
struct Assembler {
    reach: Reach,
    bytecode: Vec<u8>,
    origins: Vec<u16>,
    return_addresses: Vec<Bci>,
    /// The start and end of each copy, without the jump to its successor.
    extents: Vec<(usize, usize)>,
    jumps: Vec<Jump>,
}

impl Assembler {
    fn lay_out(code: &Code, copies: &[InstructionCopy], order: &[usize], reach: Reach) -> Verdict<Assembler> {
        let mut assembler = Assembler { reach, extents: vec![(0, 0); copies.len()], ..Assembler::default() };
        for (position, &number) in order.iter().enumerate() {
            let (copy, start) = (&copies[number], assembler.bytecode.len());
            assembler.instruction(code, copy);
            assembler.extents[number] = (start, assembler.bytecode.len());
            if let Some(next) = copy.next.filter(|next| order.get(position + 1) != Some(next)) {
                assembler.goto(next);
            }
            assembler.origins.resize(assembler.bytecode.len(), copy.bci as u16);
            if assembler.bytecode.len() > Code::MAX_LENGTH as usize {
                return Err(too_large());
            }
        }
        Ok(assembler)
    }

    fn instruction(&mut self, code: &Code, copy: &InstructionCopy) {
        let (instruction, end) =
            Instruction::decode(code.bytecode, copy.bci).expect("the structure was checked");
        let original = &code.bytecode[copy.bci as usize..end as usize];
        match instruction {
            Instruction::Goto(_) | Instruction::Ret(_) => self.goto(copy.targets[0]),
            Instruction::Jsr(_) => {
                self.return_addresses.push(self.bytecode.len() as Bci);
                self.bytecode.push(opcode::ACONST_NULL);
                self.goto(copy.targets[0]);
            }
            Instruction::If { .. } if self.reach == Reach::Near => self.branch(original[0], copy.targets[0]),
            Instruction::If { .. } => {
                // No conditional branch reaches far, so it hops to a `goto_w` that the other path skips.
                self.bytecode.extend([original[0], 0, 6, opcode::GOTO, 0, 8]);
                self.goto(copy.targets[0]);
            }
            Instruction::Switch(switch) => self.switch(original[0], switch, &copy.targets),
            _ => self.bytecode.extend(original),
        }
    }

    fn goto(&mut self, to: usize) {
        self.branch(if self.reach == Reach::Near { opcode::GOTO } else { opcode::GOTO_W }, to);
    }

    fn branch(&mut self, opcode: u8, to: usize) {
        self.bytecode.push(opcode);
        self.offset(self.reach, self.bytecode.len() - 1, to);
    }

    fn switch(&mut self, opcode: u8, switch: Switch, targets: &[usize]) {
        let from = self.bytecode.len();
        self.bytecode.push(opcode);
        self.bytecode.resize(self.bytecode.len().next_multiple_of(4), 0);
        self.offset(Reach::Far, from, targets[0]);
        let count = switch.cases().len() as i32;
        match switch.low {
            Some(low) => self.bytecode.extend([low, low + (count - 1)].map(i32::to_be_bytes).as_flattened()),
            None => self.bytecode.extend(count.to_be_bytes()),
        }
        for ((key, _), &to) in switch.cases().zip(&targets[1..]) {
            if switch.low.is_none() {
                self.bytecode.extend(key.to_be_bytes());
            }
            self.offset(Reach::Far, from, to);
        }
    }

    fn offset(&mut self, reach: Reach, from: usize, to: usize) {
        let position = self.bytecode.len();
        self.jumps.push(Jump { position, reach, from, to });
        self.bytecode.resize(position + reach as usize, 0);
    }

    fn resolve_jumps(&mut self) {
        for jump in &self.jumps {
            let (offset, size) = (self.extents[jump.to].0 as i32 - jump.from as i32, jump.reach as usize);
            self.bytecode[jump.position..][..size].copy_from_slice(&offset.to_be_bytes()[4 - size..]);
        }
    }

    /// Splits each original handler into the runs of adjacent copies that share a target.
    fn exception_table(&self, code: &Code, copies: &[InstructionCopy], order: &[usize]) -> Verdict<Vec<u8>> {
        let mut runs: Vec<Vec<[usize; 3]>> = vec![Vec::new(); code.handlers().len()];
        for &number in order {
            let (start, end) = self.extents[number];
            for &(row, target) in &copies[number].handlers {
                let target = self.extents[target].0;
                match runs[row].last_mut() {
                    Some([_, run_end, run_target]) if (*run_end, *run_target) == (start, target) => {
                        *run_end = end
                    }
                    _ => runs[row].push([start, end, target]),
                }
            }
        }
        if runs.iter().map(Vec::len).sum::<usize>() > u16::MAX.into() {
            return Err(too_large());
        }
        let rows = code.handlers().zip(runs).flat_map(|(handler, runs)| {
            let class = handler.catch_type.unwrap_or(0);
            runs.into_iter()
                .flat_map(move |[start, end, target]| [start as u16, end as u16, target as u16, class])
        });
        Ok(rows.flat_map(u16::to_be_bytes).collect())
    }
}
