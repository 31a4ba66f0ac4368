//! Sweeping weak handles, and then the tables that are built on them.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU64};

use molt_gc_api::{Budget, Fate, GlobalSlot, RootMode, Tracer};

use super::claims::{ChunkClaims, Claims, Stage};
use crate::continuation;
use crate::heap::{Pool, heap};
use crate::runtime::{self, SYNCHRONIZER_SHARDS, sweep_synchronizers};

/// What a piece of a table is reckoned to cost, in slots.
const TABLE_PIECE_COST: usize = 1024;

#[derive(Default)]
pub(super) struct WeakSweep {
    class_handles: ChunkClaims,
    weak_handles: ChunkClaims,
    /// Without a death, no table has anything to drop.
    cleared_any: AtomicBool,
    string_pieces: OnceLock<usize>,
    strings: Claims,
    synchronizers: Claims,
}

impl WeakSweep {
    pub fn run(&self, mode: RootMode, tracer: &mut dyn Tracer, budget: &mut Budget) -> Stage {
        let globals = &heap().globals;
        if mode == RootMode::Unloading {
            self.sweep_pool(&self.class_handles, &globals.class, mode, tracer, budget)?;
        }
        self.sweep_pool(&self.weak_handles, &globals.weak, mode, tracer, budget)?;
        if !self.cleared_any.load(SeqCst) {
            return Ok(());
        }
        let mut sweep_table = |claims: &Claims, pieces: usize, sweep: &dyn Fn(usize)| {
            let piece = |index| {
                sweep(index);
                TABLE_PIECE_COST
            };
            claims.run(budget, || pieces, piece)
        };
        let pieces = *self.string_pieces.get_or_init(runtime::intern_pieces);
        sweep_table(&self.strings, pieces, &|piece| runtime::sweep_interned(piece, pieces))?;
        sweep_table(&self.synchronizers, SYNCHRONIZER_SHARDS, &sweep_synchronizers)
    }

    fn sweep_pool(
        &self,
        claims: &ChunkClaims,
        pool: &Pool,
        mode: RootMode,
        tracer: &mut dyn Tracer,
        budget: &mut Budget,
    ) -> Stage {
        claims.run((pool, mode), budget, |chunk| {
            chunk.process(mode, tracer, |tracer| {
                let deaths = chunk.cells.iter().filter(|cell| sweep_cell(cell, tracer)).count();
                match chunk.lease() {
                    _ if deaths == 0 => {}
                    Some(batch) => continuation::release_abandoned(batch as usize),
                    None => self.cleared_any.store(true, Relaxed),
                }
            })
        })
    }
}

/// Returns whether the cell's object has died.
fn sweep_cell(cell: &AtomicU64, tracer: &mut dyn Tracer) -> bool {
    let bits = cell.load(Relaxed);
    // SAFETY: a pool's slots are never freed.
    let is_dead = bits != 0 && unsafe { tracer.refresh_global(GlobalSlot::new(cell)) } == Fate::Dead;
    // A running thread may have released the slot and used it again.
    is_dead && cell.compare_exchange(bits, 0, SeqCst, Relaxed).is_ok()
}
