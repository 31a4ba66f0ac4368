//! Verification by type checking (JVMS 4.10.1): one pass over the code, in which every jump must fit the
//! frame that the compiler declared at its target.

use super::frame::Frame;
use super::types::Type;
use super::{MethodVerifier, Verdict, VerifyFailure, ensure, reject};
use crate::{Bci, Instruction};

type Declared = [(Bci, Frame)];

impl MethodVerifier<'_, '_> {
    pub fn check_types(&mut self) -> Verdict {
        ensure!(self.code.inlined.is_none(), "Subroutines cannot be checked against a stack map");
        if !self.code.local_variables().all(|variable| self.boundaries.delimit(variable.start, variable.end))
        {
            return Err(VerifyFailure::Malformed("Local variable table entry splits an instruction".into()));
        }
        let mut frame = self.entry_frame();
        let declared = self.read_stack_map(&frame)?;
        let mut upcoming = declared.iter().peekable();
        let mut is_reached = true;
        for (bci, instruction) in self.code.instructions() {
            let here = upcoming.next_if(|(at, _)| *at == bci).map(|(_, frame)| frame);
            self.arrive(&mut frame, is_reached, here)
                .and_then(|()| self.check_instruction(&declared, &mut frame, bci, instruction))
                .map_err(|failure| failure.at(bci))?;
            is_reached = instruction.falls_through();
        }
        ensure!(!is_reached, "Control flow falls through code end");
        Ok(())
    }

    /// Moves on to an instruction, adopting the frame that is declared there.
    fn arrive(&mut self, frame: &mut Frame, is_reached: bool, declared: Option<&Frame>) -> Verdict {
        match declared {
            None => ensure!(is_reached, "Expecting a stack map frame"),
            Some(declared) => {
                if is_reached {
                    self.check_fits(frame, &frame.stack, declared)?;
                }
                frame.clone_from(declared);
            }
        }
        Ok(())
    }

    fn check_instruction(
        &mut self,
        declared: &Declared,
        frame: &mut Frame,
        bci: Bci,
        instruction: Instruction,
    ) -> Verdict {
        self.step(frame, bci, instruction, |verifier, frame, stack, target| {
            let Ok(at) = declared.binary_search_by_key(&target, |(bci, _)| *bci) else {
                reject!("Expecting a stackmap frame at branch target {target}")
            };
            verifier.check_fits(frame, stack, &declared[at].1)
        })
    }

    /// Checks that the locals of `frame`, with `stack`, can be assigned to a declared frame.
    fn check_fits(&mut self, frame: &Frame, stack: &[Type], declared: &Frame) -> Verdict {
        const PROBLEM: &str = "Inconsistent stackmap frames";
        ensure!(stack.len() == declared.stack.len(), "{PROBLEM}: the stack sizes differ");
        ensure!(
            declared.this_is_uninitialized || !frame.this_is_uninitialized,
            "{PROBLEM}: this is uninitialized"
        );
        for (place, found, expected) in
            [("local", &frame.locals[..], &declared.locals), ("stack slot", stack, &declared.stack)]
        {
            for (index, &expected) in expected.iter().enumerate() {
                let found = found.get(index).copied().unwrap_or(Type::Top);
                ensure!(
                    self.types.is_assignable(found, expected)?,
                    "{PROBLEM}: expected {} in {place} {index}, found {}",
                    self.types.describe(expected),
                    self.types.describe(found)
                );
            }
        }
        Ok(())
    }
}
