//! Runs Cranelift, and puts what it makes into the code cache. Nothing here reads the heap or metadata.

use std::io;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::{CodegenError, CompiledCode, Context, FinalizedMachExceptionHandler, ir};
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{Linkage, Module, ModuleError, ModuleReloc, ModuleRelocTarget, ModuleResult};
use molt_vm::engine::code::{Block, Body, CallSite, Code, FrameTables};

use crate::failure::Failure;
use crate::lower::{Lowered, RETURN_LOCATION, Tables};
use crate::runtime::Service;
use crate::target::Target;
use crate::x64::{self, Prologue};

/// A frame is not probed, so it must fit well within the reserve at the end of a stack.
const LARGEST_FRAME: u32 = molt_vm::thread::NATIVE_RESERVE as u32 / 4;

/// The context keeps its buffers from one method to the next, and holds this one's listing afterwards.
pub fn emit(
    target: &Target,
    context: &mut Context,
    code: &Code,
    lowered: Lowered,
    name: &str,
) -> Result<Body, Failure> {
    let Lowered { function, area, tables, exits } = lowered;
    context.func = function;
    context.compile(&*target.isa, &mut ControlPlane::default()).map_err(|error| match error.inner {
        CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge => Failure::TooLarge,
        fault => Failure::Fault(format!("Cranelift refused it: {fault:?}")),
    })?;
    let compiled = context.compiled_code().expect("it was just compiled");
    let layout = compiled.buffer.frame_layout().expect("a function has a frame");
    if layout.frame_to_fp_offset > LARGEST_FRAME {
        return Err(Failure::TooLarge);
    }

    let Prologue { mut bytes, entry } = Prologue::new(code, tables.calls_java);
    let start = bytes.len();
    bytes.extend(compiled.code_buffer());
    for place in
        compiled.buffer.get_srclocs_sorted().iter().filter(|place| place.loc.bits() == RETURN_LOCATION)
    {
        x64::shorten_epilogue(&mut bytes[start..][place.start as usize..place.end as usize]);
    }
    let block = Block::allocate(bytes.len()).ok_or(Failure::CacheFull)?;
    link(target, context, &block, &bytes, start, name).map_err(|error| Failure::Fault(error.to_string()))?;

    let frames = FrameTables {
        calls: call_sites(compiled, &tables, start as u32),
        activations: tables.activations.into(),
        elided_locks: tables.elided_locks.into(),
        roots: tables.roots.into(),
        area_depth: layout.frame_to_fp_offset - layout.stackslots[area].offset,
        can_move: !x64::may_take_frame_address(compiled.code_buffer()),
        saved_depths: x64::saved_register_depths(compiled.code_buffer()),
    };
    Ok(Body { entry: block.range().start + entry, block, frames, notes: Box::new(exits) })
}

/// The calls whose source location names a safepoint.
fn call_sites(compiled: &CompiledCode, tables: &Tables, start: u32) -> Box<[CallSite]> {
    let places = compiled.buffer.get_srclocs_sorted();
    let calls = compiled.buffer.call_sites().filter_map(|call| {
        let place = places.get(places.partition_point(|place| place.end < call.ret_addr));
        let safepoint =
            tables.safepoints.get(place.filter(|place| place.start < call.ret_addr)?.loc.bits() as usize)?;
        let handler_offset = match call.exception_handlers {
            [FinalizedMachExceptionHandler::Default(handler)] => start + handler,
            _ if safepoint.tests_for_exception => start + call.ret_addr,
            _ => 0,
        };
        let (activation, roots) = (safepoint.activation, safepoint.roots.clone());
        Some(CallSite { return_offset: start + call.ret_addr, handler_offset, activation, roots })
    });
    calls.collect()
}

/// Copies the code to its block, and binds its calls. Cranelift's part of it begins at `start`.
fn link(
    target: &Target,
    context: &Context,
    block: &Block,
    bytes: &[u8],
    start: usize,
    name: &str,
) -> Result<(), Box<ModuleError>> {
    let mut builder = JITBuilder::with_isa(target.isa.clone(), cranelift_module::default_libcall_names());
    builder.symbols(Service::ALL.iter().map(|&service| (service.name(), target.veneer(service))));
    builder.memory_provider(Box::new(Reserved(block.range().start)));
    let mut module = JITModule::new(builder);

    let function = module.declare_function(name, Linkage::Local, &context.func.signature)?;
    let any_signature = ir::Signature::new(context.func.signature.call_conv);
    let mut relocations = Vec::new();
    for relocation in context.compiled_code().expect("it was compiled").buffer.relocs() {
        let mut relocation = ModuleReloc::from_mach_reloc(relocation, &context.func, function);
        relocation.offset += start as u32;
        if let ModuleRelocTarget::User { index, .. } = relocation.name {
            let service = Service::ALL[index as usize].name();
            relocation.name = module.declare_function(service, Linkage::Import, &any_signature)?.into();
        }
        relocations.push(relocation);
    }
    module.define_function_bytes(function, 1, bytes, &relocations)?;
    Ok(module.finalize_definitions()?)
}

/// Lends a module the block for its one function. The block is executable already, and outlives the module.
struct Reserved(usize);

impl JITMemoryProvider for Reserved {
    fn allocate(&mut self, _size: usize, _align: u64, _kind: JITMemoryKind) -> io::Result<*mut u8> {
        Ok(self.0 as *mut u8)
    }

    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}
