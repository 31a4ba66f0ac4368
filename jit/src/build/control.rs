//! Branches, switches, returns and monitors.

use molt_classfile::{Bci, Switch};

use super::frame::{Frame, Path};
use super::{Builder, Ended, Step};
use crate::mir::{Condition, Op, Reason, Terminator, Type, Value};
use crate::opt::Test;

/// A branch must have run this often before a side that it never took is left out.
const ENOUGH_SAMPLES: u64 = 20;

/// The probability of one way among those of a branch that ran `total` times. Never quite zero.
fn probability(count: u32, total: u64, ways: usize) -> f32 {
    (count as f32 + 0.5) / (total as f32 + 0.5 * ways as f32)
}

impl Builder<'_> {
    /// Whether code that the profile never saw run may be left out. `total` is how often the branch ran.
    fn may_prune(&self, total: u64) -> bool {
        let is_telling = total >= ENOUGH_SAMPLES || total == 0 && self.is_well_profiled();
        is_telling && self.may_speculate(Reason::Unreached)
    }

    fn is_well_profiled(&self) -> bool {
        let runs = |profile: molt_vm::engine::interp::Profile| {
            u64::from(profile.calls()) + u64::from(profile.iterations())
        };
        self.scope.profile.is_some_and(|profile| runs(profile) >= ENOUGH_SAMPLES)
    }

    pub(super) fn branch(&mut self, test: Test, target: Bci, next: Bci) -> Ended {
        if let Some(is_taken) = self.asm.decide(test) {
            return self.jump(if is_taken { target } else { next });
        }
        let (taken, not_taken) = self.scope.profile.map_or((0, 0), |profile| profile.branch(self.scope.bci));
        let total = u64::from(taken) + u64::from(not_taken);
        if (taken == 0 || not_taken == 0) && self.may_prune(total) {
            let (seen, destination) = match (taken, not_taken) {
                (0, 0) => return self.trap(Reason::Unreached),
                (0, _) => (!test, next),
                _ => (test, target),
            };
            return self.guard(seen, Reason::Unreached).map_or(Ended, |()| self.jump(destination));
        }
        for (path, destination) in
            self.split(test, probability(taken, total, 2)).into_iter().zip([target, next])
        {
            self.along(path, |this| Err(this.jump(destination)));
        }
        Ended
    }

    pub(super) fn switch(&mut self, switch: Switch) -> Ended {
        let key = self.pop();
        let range = self.asm.range(key);
        let cases = switch
            .cases()
            .filter(|&(value, target)| range.contains(value.into()) && target != switch.default);
        if range.single().is_some() {
            return self.jump(cases.map(|case| case.1).next().unwrap_or(switch.default));
        }
        let mut targets: Vec<Bci> = cases.clone().map(|case| case.1).chain([switch.default]).collect();
        targets.sort_unstable();
        targets.dedup();
        let count = |&target: &Bci| {
            self.scope.profile.map_or(0, |profile| profile.switch_count(self.scope.bci, target))
        };
        let counts: Vec<u32> = targets.iter().map(count).collect();
        let total = counts.iter().copied().map(u64::from).sum();
        let prunes = counts.contains(&0) && self.may_prune(total);

        // Each block, and where it leads. The targets that are left out share one, which traps.
        let mut ways = Vec::new();
        if prunes {
            ways.push((self.asm.graph.add_block(0.0), None));
        }
        let frequency = self.frequency();
        let blocks = targets.iter().zip(&counts).map(|(&target, &count)| {
            if prunes && count == 0 {
                return ways[0].0;
            }
            let block = self.asm.graph.add_block(frequency * probability(count, total, targets.len()));
            ways.push((block, Some(target)));
            block
        });
        let blocks: Vec<_> = blocks.collect();
        let block_for = |target: Bci| blocks[targets.partition_point(|&other| other < target)];
        let default = block_for(switch.default);
        let cases = cases
            .map(|(value, target)| (value, block_for(target)))
            .filter(|case| case.1 != default)
            .collect();
        let (blocks, destinations): (Vec<_>, Vec<_>) = ways.into_iter().unzip();
        for (path, destination) in
            self.fork(Terminator::Switch { key, cases, default }, &blocks).into_iter().zip(destinations)
        {
            self.resume(path);
            match destination {
                Some(target) => self.jump(target),
                None => self.trap(Reason::Unreached),
            };
        }
        Ended
    }

    pub(super) fn return_from_method(&mut self, has_result: bool) -> Ended {
        if !self.frame.monitors.is_empty() {
            return self.trap(Reason::Unsupported);
        }
        let result = has_result.then(|| {
            let value = self.pop();
            self.narrow(self.scope.method.result, value)
        });
        let path = self.leave_method(result);
        self.scope.returns.push(path);
        Ended
    }

    /// Unlocks a synchronized method, and puts the path aside with only `value` in its frame.
    pub(super) fn leave_method(&mut self, value: Option<Value>) -> Path {
        if let Some(lock) = self.scope.lock {
            self.effect(Op::MonitorExit, Type::Void, &[lock]);
        }
        self.frame = Frame::default();
        value.into_iter().for_each(|value| self.push(value));
        self.suspend()
    }

    pub(super) fn enter_monitor(&mut self) -> Step {
        let object = self.pop();
        self.check_not_null(object)?;
        self.effect(Op::MonitorEnter, Type::Void, &[object]);
        self.frame.monitors.push(Some(object));
        Ok(())
    }

    /// Only the newest of the monitors that this code entered is released here.
    pub(super) fn exit_monitor(&mut self) -> Step {
        let object = self.pop();
        let Some(&Some(newest)) = self.frame.monitors.last() else {
            return Err(self.trap(Reason::Unsupported));
        };
        let is_newest = self.asm.compare(Condition::Equal, object, newest);
        self.guard(is_newest, Reason::Unsupported)?;
        self.frame.monitors.pop();
        self.effect(Op::MonitorExit, Type::Void, &[newest]);
        Ok(())
    }
}
