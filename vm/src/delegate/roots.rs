//! Walking each kind of root.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Budget, GlobalSlot, Progress, RootKind, RootMode, RootVisitor};
use smallvec::SmallVec;

use super::claims::{ChunkClaims, Claims, progress};
use crate::engine::Batches;
use crate::engine::code::{self, Code};
use crate::heap::{Chunk, heap};
use crate::runtime::vm;
use crate::thread::Carrier;

/// Compiled methods in one piece of work.
const CODE_BLOCK: usize = 64;

pub(super) fn code_blocks() -> usize {
    code::capacity().div_ceil(CODE_BLOCK)
}

pub(super) fn code_block(block: usize) -> std::ops::Range<usize> {
    block * CODE_BLOCK..(block + 1) * CODE_BLOCK
}

pub(crate) struct Walk {
    kind: RootKind,
    mode: RootMode,
    carriers: Vec<Arc<Carrier>>,
    claims: Claims,
    chunks: ChunkClaims,
}

impl Walk {
    pub fn new(kind: RootKind, mode: RootMode) -> Self {
        let carriers = if kind == RootKind::Threads { vm().threads.carriers() } else { Vec::new() };
        Self { kind, mode, carriers, claims: Claims::default(), chunks: ChunkClaims::default() }
    }

    pub fn advance(&self, visitor: &mut dyn RootVisitor, budget: &mut Budget) -> Progress {
        let globals = &heap().globals;
        let pool = match (self.kind, self.mode) {
            (RootKind::Classes | RootKind::Code, RootMode::Unloading) => return Progress::Done,
            (RootKind::Threads, mode) => {
                let scan = |index: usize| {
                    Batches::run(visitor, mode, |batches| batches.carrier(&self.carriers[index]))
                };
                return progress(self.claims.run(budget, || self.carriers.len(), scan));
            }
            (RootKind::Code, _) => {
                let visit = |block| visit_code(block, self.mode, visitor);
                return progress(self.claims.run(budget, code_blocks, visit));
            }
            (RootKind::VmHandles, _) => &globals.strong,
            (RootKind::JniHandles, _) => &globals.jni,
            (RootKind::Classes, _) => &globals.class,
            (RootKind::WeakTables, _) => &globals.weak,
        };
        progress(self.chunks.run((pool, self.mode), budget, |chunk| visit_chunk(chunk, self.mode, visitor)))
    }
}

fn visit_chunk(chunk: &Chunk, mode: RootMode, visitor: &mut dyn RootVisitor) -> usize {
    chunk.process(mode, visitor, |visitor| {
        let used = chunk.cells.iter().filter(|cell| cell.load(Relaxed) != 0).map(GlobalSlot::new);
        // SAFETY: a pool's slots are never freed.
        unsafe { visitor.visit_global(&used.collect::<SmallVec<[_; Chunk::SLOTS + 1]>>()) };
    })
}

fn visit_code(block: usize, mode: RootMode, visitor: &mut dyn RootVisitor) -> usize {
    let mut slots = CODE_BLOCK;
    let mut visit = |code: &Code, visitor: &mut dyn RootVisitor| {
        slots += code.constants().len();
        // SAFETY: the cells last as long as the code, which is not freed during a visit.
        unsafe { visitor.visit_constants(code.constants()) };
    };
    if mode == RootMode::Young {
        code::visit_young(code_block(block), |code| {
            visit(code, visitor);
            // SAFETY: as above.
            let mut constants = code.constants().iter().map(|cell| unsafe { cell.read() });
            constants.any(|constant| !constant.is_null() && !visitor.is_tenured(constant))
        });
    } else {
        code::visit(code_block(block), |code| visit(code, visitor));
    }
    slots
}
