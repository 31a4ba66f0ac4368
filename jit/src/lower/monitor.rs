//! The uncontended paths of `monitorenter` and `monitorexit`.
//!
//! They work on the top of the thread's lock stack, whose entries are an object and whether the thread
//! owned it already. The entry below the first is always readable, and never matches.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use molt_gc_api::{Header, LockState};
use molt_vm::Thread;
use molt_vm::thread::LockStack;

use super::control::Test;
use super::{Lowering, TRUSTED, WORD};
use crate::mir::Node;
use crate::runtime::Service;

const TOP: usize = offset_of!(Thread, lock_stack) + LockStack::TOP;
const LIMIT: usize = offset_of!(Thread, lock_stack) + LockStack::LIMIT;
const ENTRY_BYTES: i64 = 16;
const IS_REENTRY: usize = 8;
const LOCKED: u64 = Header(0).with_lock_state(LockState::Locked).0;

impl Lowering<'_> {
    pub(super) fn monitor_enter(&mut self, node: &Node) {
        let [object] = self.operands(node);
        self.prepare_cold_safepoint();
        let (again, slow) = (self.new_block(), self.cold_block());
        let thread = self.thread();
        let (top, limit) = (self.read(WORD, thread, TOP), self.read(WORD, thread, LIMIT));
        self.divert(Test::Int(IntCC::Equal, top, limit), true, slow);
        let (_, is_newest) = self.newest_lock(top, object);
        self.divert(is_newest, true, again);

        self.change_lock_bits(object, true, slow);
        self.push_lock(top, object, false);
        let first = self.arrival(Vec::new(), 1.0);

        self.switch_to(again);
        self.push_lock(top, object, true);
        let fast = vec![first, self.arrival(Vec::new(), 1.0)];
        self.rejoin_after_safepoint(fast, slow, node, Service::MonitorEnter, &[object]);
    }

    pub(super) fn monitor_exit(&mut self, node: &Node) {
        let [object] = self.operands(node);
        let (owned, done, slow) = (self.new_block(), self.new_block(), self.cold_block());
        let thread = self.thread();
        let top = self.read(WORD, thread, TOP);
        let (newest, is_newest) = self.newest_lock(top, object);
        self.divert(is_newest, false, slow);
        let is_reentry = self.read(types::I32, newest, IS_REENTRY);
        let is_reentry = self.against_constant(IntCC::NotEqual, is_reentry, 0);
        self.divert(is_reentry, true, owned);

        self.change_lock_bits(object, false, slow);
        self.jump(owned, &[]);

        self.switch_to(owned);
        self.write(newest, thread, TOP);
        self.jump(done, &[]);

        self.switch_to(slow);
        self.call_preserving(Service::MonitorExit, &[object]);
        self.jump(done, &[]);
        self.switch_to(done);
    }

    /// The entry below `top`, and whether it is this object's.
    fn newest_lock(&mut self, top: ir::Value, object: ir::Value) -> (ir::Value, Test) {
        let newest = self.cursor.ins().iadd_imm_s(top, -ENTRY_BYTES);
        (newest, Test::Int(IntCC::Equal, self.read(WORD, newest, 0), object))
    }

    fn push_lock(&mut self, top: ir::Value, object: ir::Value, is_reentry: bool) {
        let (thread, flags) = (self.thread(), self.word(is_reentry.into()));
        let above = self.cursor.ins().iadd_imm_s(top, ENTRY_BYTES);
        self.write(object, top, 0);
        self.write(flags, top, IS_REENTRY);
        self.write(above, thread, TOP);
    }

    /// Goes to `slow` unless the header was in the opposite state.
    fn change_lock_bits(&mut self, object: ir::Value, to_locked: bool, slow: ir::Block) {
        let header = self.read(WORD, object, 0);
        let unlocked = self.cursor.ins().band_imm_s(header, !Header::LOCK_MASK as i64);
        let locked = self.cursor.ins().bor_imm_u(unlocked, LOCKED as i64);
        let (expected, new) = if to_locked { (unlocked, locked) } else { (locked, unlocked) };
        let found = self.cursor.ins().atomic_cas(TRUSTED, object, expected, new);
        self.divert(Test::Int(IntCC::Equal, found, expected), false, slow);
    }
}
