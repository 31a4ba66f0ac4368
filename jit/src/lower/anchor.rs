//! Keeps Cranelift from putting off arithmetic without limit.
//!
//! It computes a pure value where it is used, and again on each side path that uses it. A long chain that only
//! exits and the final result need would be repeated in every exit, with all its inputs live to the end. So
//! every so often a link is stored to a scratch word, which makes it be computed in its place.

use std::mem::offset_of;

use molt_vm::Thread;

use super::{Form, Lowering};
use crate::mir::{Op, Value};

const LONGEST_CHAIN: u8 = 16;

impl Lowering<'_> {
    /// Takes account of a node that has been lowered.
    pub(super) fn anchor_if_due(&mut self, value: Value) {
        let node = &self.graph[value];
        if !matches!(
            node.op,
            Op::Unary(_) | Op::Binary(_) | Op::FusedMultiplyAdd | Op::Select | Op::Compare(_)
        ) {
            // A use in another block does not help the paths that pass that block by.
            for arg in node.args.iter().filter(|&&arg| self.graph[arg].block == self.block) {
                self.chain_length[arg.index()] = 0;
            }
            return;
        }
        let longest = node.args.iter().map(|arg| self.chain_length[arg.index()]).max().unwrap_or(0);
        match self.forms[value.index()] {
            Form::Plain(result) if longest >= LONGEST_CHAIN && !self.type_of(result).is_vector() => {
                let thread = self.thread();
                self.write(result, thread, offset_of!(Thread, service_result));
            }
            _ => self.chain_length[value.index()] = longest.saturating_add(1),
        }
    }
}
