//! Keeps Cranelift from putting off arithmetic, by storing a value to a scratch word where it should be computed.
//!
//! Cranelift computes a pure value where it is used, and again on each side path that uses it. A long chain that only
//! exits and the final result need would be repeated in every exit, with all its inputs live to the end. And a value
//! that a loop uses would be computed on every turn: Cranelift stops hoisting once it has met an exit from the loop.

use std::mem::offset_of;

use molt_vm::Thread;
use molt_vm::runtime::c_call::RESULT_REGISTERS;

use super::{Form, Lowering};
use crate::mir::{Op, Value};

const LONGEST_CHAIN: u8 = 16;
/// Room for a vector, in arguments that no call has been given yet and that hold no C function's result.
const SCRATCH: usize = offset_of!(Thread, service_arguments) + 8 * RESULT_REGISTERS;

impl Lowering<'_> {
    /// Takes account of a node that has been lowered.
    pub(super) fn anchor_if_due(&mut self, value: Value) {
        let node = &self.graph[value];
        let is_chained = matches!(
            node.op,
            Op::Unary(_) | Op::Binary(_) | Op::FusedMultiplyAdd | Op::Select | Op::Compare(_) | Op::Vector(_)
        );
        if !is_chained {
            // A use in another block does not help the paths that pass that block by.
            for arg in node.args.iter().filter(|&&arg| self.graph[arg].block == self.block) {
                self.chain_length[arg.index()] = 0;
            }
            return;
        }
        let longest = node.args.iter().map(|arg| self.chain_length[arg.index()]).max().unwrap_or(0);
        match self.forms[value.index()] {
            Form::Plain(result) if longest >= LONGEST_CHAIN || self.liveness.is_used_in_loop(value) => {
                let thread = self.thread();
                self.write(result, thread, SCRATCH);
                // Or the next such store would make this one dead.
                self.compiler_fence();
            }
            _ => self.chain_length[value.index()] = longest.saturating_add(1),
        }
    }
}
