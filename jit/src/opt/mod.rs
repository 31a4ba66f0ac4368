//! The optimiser: passes over MIR, each linear in the size of the graph.
//!
//! Local reasoning (folding, value numbering, facts from checks, load elimination) lives in the
//! [`Assembler`], which the parser builds the graph with and which `simplify` runs the graph through again.
//! Loops are optimised by speculation: a check moves in front of the loop and deoptimises there, and a
//! loop at which that has failed is left alone. No pass reads the heap.

mod assembler;
mod boxes;
mod branches;
mod copy;
mod countdown;
mod counted;
mod dead;
mod escape;
mod finish;
mod fold;
mod hoist;
mod infer;
mod memory;
mod merges;
mod narrow;
mod range_checks;
mod simplify;
mod sink;
mod stress;
mod strips;
mod substitution;
#[cfg(test)]
mod tests;
mod unroll;
mod vectorize;

pub use assembler::{Assembler, Test};
pub use countdown::add_countdown;
pub use fold::has_no_subtypes;
pub use stress::add_failing_guards;

use self::counted::CountedLoop;
use crate::mir::{Cfg, Graph};

/// Objects nested deeper than this inside one another are not replaced.
const ESCAPE_ROUNDS: usize = 4;

pub fn optimize(graph: &mut Graph) {
    dead::remove(graph);
    branches::thread_jumps(graph);
    if !graph.is_draft {
        optimize_fully(graph);
    }
    finish::run(graph);
    dead::remove(graph);
    branches::merge_blocks(graph);
}

fn optimize_fully(graph: &mut Graph) {
    simplify::infer_classes(graph);
    clean_up(graph);
    for _ in 0..ESCAPE_ROUNDS {
        if merges::split(graph) {
            dead::remove(graph);
        }
        if !(boxes::remove(graph) | escape::replace_objects(graph)) {
            break;
        }
        clean_up(graph);
    }
    if sink::run(graph) {
        escape::replace_objects(graph);
        clean_up(graph);
    }
    branches::convert_to_selects(graph);
    branches::merge_blocks(graph);
    optimize_loops(graph);
}

fn optimize_loops(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    if cfg.loops.is_empty() {
        return;
    }
    hoist::run(graph, &cfg);
    clean_up(graph);
    if narrow::run(graph, &Cfg::new(graph)) {
        clean_up(graph);
    }
    if range_checks::remove(graph, &Cfg::new(graph)) {
        clean_up(graph);
    }
    branches::merge_blocks(graph);
    let cfg = Cfg::new(graph);
    let mut changed = false;
    for index in (0..cfg.loops.len()).filter(|&index| cfg.loops[index].is_innermost) {
        if let Some(counted) = CountedLoop::find(graph, &cfg, index) {
            changed |= vectorize::run(graph, &cfg, &counted) || unroll::run(graph, &cfg, &counted);
        }
    }
    if changed {
        simplify::run(graph);
    }
}

fn clean_up(graph: &mut Graph) {
    simplify::run(graph);
    dead::remove(graph);
}
