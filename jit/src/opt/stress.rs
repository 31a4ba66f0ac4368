//! `--deopt-stress`: makes every frame state prove itself, by leaving through it now and then.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::mir::{Cfg, Graph, Leaf, LeafEffect, Node, Op, Reason, Type};

static IS_DUE: Leaf =
    Leaf { name: "is_due", address: || is_due as *const () as usize, effect: LeafEffect::Reads };

/// True once in `period` calls, irregularly, so that a loop does not always leave at the same place.
extern "C" fn is_due(period: u32) -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let count = CALLS.fetch_add(1, Relaxed);
    let scrambled = (count ^ count >> 7).wrapping_mul(0x9e37_79b9) >> 8;
    scrambled.is_multiple_of(period).into()
}

/// Follows each node that has a state with a guard that fails once in `period` times.
pub fn add_failing_guards(graph: &mut Graph, period: u32) {
    let period = graph.constant(Type::I32, period.into());
    for block in Cfg::new(graph).order {
        for value in std::mem::take(&mut graph[block].nodes) {
            graph[block].nodes.push(value);
            let Node { site, state: state @ Some(_), .. } = graph[value] else { continue };
            // What such a guard follows is repeated only if it has declined, or was skipped.
            if matches!(graph[value].op, Op::Guard { reason: Reason::Intrinsic | Reason::BadMapping, .. }) {
                continue;
            }
            let is_due = graph.append(block, Node::new(Op::CallLeaf(&IS_DUE), Type::I32, &[period]));
            let guard = Op::Guard { expect: false, reason: Reason::Stress };
            graph.append(block, Node { site, state, ..Node::new(guard, Type::Void, &[is_due]) });
        }
    }
}
