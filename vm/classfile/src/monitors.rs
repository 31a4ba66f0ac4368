//! Which `synchronized` blocks enclose an instruction.

use crate::{Bci, Code, Instruction};

/// The `monitorenter` instructions whose monitors verified code holds before the one at `bci`, oldest first.
/// Compilers make all paths agree on that. Where they do not, one path decides.
pub fn monitors_held(code: &Code, bci: Bci) -> Vec<Bci> {
    if !code.instructions().any(|(_, instruction)| matches!(instruction, Instruction::MonitorEnter)) {
        return Vec::new();
    }
    let mut seen = vec![false; code.bytecode.len()];
    let mut pending = vec![(0, Vec::new())];
    while let Some((at, mut held)) = pending.pop() {
        if at == bci {
            return held;
        }
        if std::mem::replace(&mut seen[at as usize], true) {
            continue;
        }
        // A block's own handler catches everything, and so hides those that do not expect its monitor.
        for handler in code.handlers().filter(|handler| handler.covers(at)) {
            pending.push((handler.target, held.clone()));
            if handler.catch_type.is_none() {
                break;
            }
        }
        let (instruction, next) = Instruction::decode(code.bytecode, at).expect("verified code");
        match instruction {
            Instruction::MonitorEnter => held.push(at),
            Instruction::MonitorExit => _ = held.pop(),
            _ => {}
        }
        let successors = instruction.targets().chain(instruction.falls_through().then_some(next));
        pending.extend(successors.map(|successor| (successor, held.clone())));
    }
    Vec::new()
}
