//! Tells Cranelift that all of memory is one alias region.
//!
//! Its alias analysis cannot be turned off, and is unsound for accesses that have no region: a later store
//! or call does not count as observing such a store, so one in a loop can be taken for dead. Within one
//! region every load, store, atomic, fence and call observes the last store. That leaves three rewrites, all
//! between neighbouring accesses to one address with no other store, fence or call between them: a load
//! takes the known value, a store of the known value goes, and a store that is overwritten unread goes.
//!
//! Java allows each for a plain access. An ordered access has a fence in front, and stack maps and frame
//! states are read only within calls. No load is `readonly` or `can_move`, so none ever moves.

use cranelift_codegen::ir::{AliasRegionData, Function};

/// Covers the finished function, so that no access can be forgotten.
pub fn assign(function: &mut Function) {
    let (layout, dfg) = (&function.stencil.layout, &mut function.stencil.dfg);
    let region = dfg.alias_regions.insert(AliasRegionData { user_id: 0, description: "memory".into() });
    for inst in layout.blocks().flat_map(|block| layout.block_insts(block)) {
        let opcode = dfg.insts[inst].opcode();
        if let Some(flags) =
            dfg.insts[inst].memflags_mut().filter(|_| opcode.can_load() || opcode.can_store())
        {
            *flags = dfg.mem_flags.insert_unchecked(dfg.mem_flags[*flags].with_alias_region(Some(region)));
        }
    }
}
