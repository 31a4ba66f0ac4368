//! Verification by type inference (JVMS 4.10.2), for class files without stack maps: the frames at jump
//! targets are widened until they fit every path.
//!
//! It runs on the code with its subroutines inlined, so each call of a subroutine has frames of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::frame::Frame;
use super::types::Type;
use super::{MethodVerifier, Verdict, ensure};
use crate::{Bci, Instruction};

#[derive(Default)]
struct Inferred {
    frames: BTreeMap<Bci, Frame>,
    /// Where the frame has changed since the code from there was last followed.
    changed: BTreeSet<Bci>,
}

impl MethodVerifier<'_, '_> {
    pub fn infer_types(&mut self) -> Verdict {
        let mut joins: BTreeSet<Bci> = self.code.handlers().map(|handler| handler.target).collect();
        self.code.instructions().for_each(|(_, instruction)| joins.extend(instruction.targets()));
        let mut inferred = Inferred::default();
        let entry = self.entry_frame();
        self.merge(&mut inferred, &entry, &[], 0)?;
        while let Some(mut bci) = inferred.changed.pop_first() {
            let mut frame = inferred.frames[&bci].clone();
            while let Some(next) = self
                .follow(&mut inferred, &joins, &mut frame, bci)
                .map_err(|failure| failure.at(self.code.original_bci(bci)))?
            {
                bci = next;
            }
        }
        Ok(())
    }

    /// Follows one instruction, and returns the next if it is in the same block.
    fn follow(
        &mut self,
        inferred: &mut Inferred,
        joins: &BTreeSet<Bci>,
        frame: &mut Frame,
        bci: Bci,
    ) -> Verdict<Option<Bci>> {
        let (instruction, next) =
            Instruction::decode(self.code.bytecode, bci).expect("the structure was checked");
        self.step(frame, bci, instruction, |verifier, frame, stack, target| {
            verifier.merge(inferred, frame, stack, target)
        })?;
        if !instruction.falls_through() {
            return Ok(None);
        }
        ensure!(self.boundaries.starts_instruction(next), "Falling off the end of the code");
        if joins.contains(&next) {
            self.merge(inferred, frame, &frame.stack, next).and(Ok(None))
        } else {
            Ok(Some(next))
        }
    }

    /// Widens the frame at `target` to admit the locals of `frame` with `stack`.
    fn merge(&mut self, inferred: &mut Inferred, frame: &Frame, stack: &[Type], target: Bci) -> Verdict {
        let Some(known) = inferred.frames.get_mut(&target) else {
            ensure!(stack.len() <= self.code.max_stack.into(), "Operand stack overflow");
            let first = Frame { locals: frame.locals.clone(), stack: stack.to_vec(), ..*frame };
            self.account_for(&first)?;
            inferred.frames.insert(target, first);
            inferred.changed.insert(target);
            return Ok(());
        };
        ensure!(
            stack.len() == known.stack.len(),
            "Inconsistent stack height {} != {}",
            stack.len(),
            known.stack.len()
        );
        let mut changed = frame.this_is_uninitialized && !known.this_is_uninitialized;
        known.this_is_uninitialized |= changed;
        let locals = known.locals.iter_mut().enumerate().map(|(index, slot)| (slot, frame.local(index)));
        for (slot, incoming) in locals.chain(known.stack.iter_mut().zip(stack.iter().copied())) {
            let joined = self.types.join(*slot, incoming)?;
            changed |= std::mem::replace(slot, joined) != joined;
        }
        ensure!(!known.stack.contains(&Type::Top), "Mismatched stack types");
        if changed {
            inferred.changed.insert(target);
        }
        Ok(())
    }
}
