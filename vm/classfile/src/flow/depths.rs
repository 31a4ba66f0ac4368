//! The depth of the operand stack at each instruction: one visit to each, and no types.

use smallvec::{SmallVec, smallvec};

use super::StackEffect;
use crate::{Bci, ClassFile, Instruction, MethodInfo};

/// Stack depths and jump targets of a verified or trusted method.
#[derive(Default)]
pub struct StackDepths {
    points: Box<[Point]>,
}

#[derive(Clone, Copy, Default)]
struct Point {
    depth: u16,
    is_reachable: bool,
    is_jump_target: bool,
}

impl StackDepths {
    pub fn of(class: &ClassFile, method: &MethodInfo) -> StackDepths {
        let Some(code) = class.code(method) else { return StackDepths::default() };
        let mut points = vec![Point::default(); code.bytecode.len()].into_boxed_slice();
        let mut pending: SmallVec<[(Bci, u16); 16]> = smallvec![(0, 0)];
        while !pending.is_empty() {
            while let Some((mut bci, mut depth)) = pending.pop() {
                while !points[bci as usize].is_reachable {
                    points[bci as usize] = Point { depth, is_reachable: true, ..points[bci as usize] };
                    let (instruction, next) = Instruction::decode(code.bytecode, bci).expect("verified code");
                    depth = StackEffect::of(class, &instruction).depth_after(depth);
                    instruction.targets().for_each(|target| {
                        points[target as usize].is_jump_target = true;
                        pending.push((target, depth));
                    });
                    if instruction.falls_through() {
                        bci = next;
                    }
                }
            }
            // A handler that guards only dead code is dead too, and in an old class was never verified.
            for handler in code.handlers() {
                let guarded = &points[handler.start as usize..handler.end as usize];
                if guarded.iter().any(|point| point.is_reachable) {
                    let target = &mut points[handler.target as usize];
                    target.is_jump_target = true;
                    if !target.is_reachable {
                        pending.push((handler.target, 1));
                    }
                }
            }
        }
        StackDepths { points }
    }

    /// The slots in use before the instruction at `bci`; none if no reachable instruction starts there.
    #[inline]
    pub fn at(&self, bci: Bci) -> Option<u16> {
        self.points.get(bci as usize).filter(|point| point.is_reachable).map(|point| point.depth)
    }

    /// Whether a branch or an exception can lead to `bci`.
    #[inline]
    pub fn is_jump_target(&self, bci: Bci) -> bool {
        self.points.get(bci as usize).is_some_and(|point| point.is_jump_target)
    }
}
