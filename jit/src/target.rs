//! What all compilations share: the machine, the collector's fast paths, and the veneers of the services.

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use molt_gc_api::fast_path::{Program, StoreShape};
use molt_vm::engine::code::{self, Block};
use molt_vm::heap::Heap;

use crate::runtime::Service;

const VENEER_BYTES: usize = 32;

pub struct Target {
    pub isa: OwnedTargetIsa,
    pub heap: &'static Heap,
    /// A store with no barrier.
    pub plain_store: Program,
    /// They lie in the code cache, within reach of a direct call.
    veneers: Block,
}

impl Target {
    pub fn new(heap: &'static Heap) -> Result<Self, String> {
        let mut flags = settings::builder();
        let verifies = cfg!(debug_assertions) || molt_vm::vm().options.deopt_stress.is_some();
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_verifier", &verifies.to_string()),
        ] {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        let isa = cranelift_native::builder()?
            .finish(settings::Flags::new(flags))
            .map_err(|error| error.to_string())?;

        let bytes = Service::ALL.iter().flat_map(|service| code::service_veneer(service.function()));
        let bytes: Vec<u8> = bytes.collect();
        let veneers = Block::allocate(bytes.len()).ok_or("no executable memory can be had")?;
        // SAFETY: the block is new, and is large enough.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(veneers.range().start as *mut u8, bytes.len()) };
        Ok(Self { isa, heap, plain_store: StoreShape::Plain.program(heap.encoding), veneers })
    }

    pub fn veneer(&self, service: Service) -> *const u8 {
        (self.veneers.range().start + service as usize * VENEER_BYTES) as *const u8
    }
}
