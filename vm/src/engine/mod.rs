//! What runs Java: the interpreter, and the code that a [compiler](code::Compiler) installs.

mod batches;
pub mod code;
pub mod interp;
mod walk;
pub(crate) mod watermark;

use std::ops::ControlFlow;
use std::sync::OnceLock;

use crate::model::MethodRef;
use crate::runtime::{Engine, JavaFrame, Result};
use crate::thread::Thread;
use code::{CodeTable, Compiler};
use interp::first_free_slot;
use watermark::Scans;

pub(crate) use batches::Batches;
pub use walk::{PhysicalFrame, PhysicalFrames, StackVisitor, physical_frames, visit_stack};

static ENGINES: OnceLock<Engines> = OnceLock::new();

pub(crate) struct Engines {
    /// `None` with `-Xint`.
    compiler: Option<Box<dyn Compiler>>,
    code: CodeTable,
    scans: Scans,
}

#[inline]
fn engines() -> &'static Engines {
    ENGINES.get().expect("the VM has been created")
}

impl Engines {
    pub fn install(compiler: Option<Box<dyn Compiler>>) -> &'static Self {
        ENGINES.get_or_init(|| Self { compiler, code: CodeTable::default(), scans: Scans::default() })
    }
}

impl Engine for Engines {
    unsafe fn call(&self, t: &mut Thread, method: MethodRef, arguments: &[u64]) -> Result<u64> {
        t.owner.runtime_calls.update(|count| count + 1);
        // SAFETY: as the caller promises.
        let result = unsafe { interp::call_from_compiled(t, method, arguments.iter().copied()) };
        t.owner.runtime_calls.update(|count| count - 1);
        result
    }

    fn entry(&self) -> usize {
        code::interpreter_entry()
    }

    fn walk(&self, context: &Thread, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
        physical_frames(context).try_for_each(|frame| frame.each_activation(visit))
    }

    fn frames_end(&self, t: &Thread) -> *mut u64 {
        first_free_slot(t)
    }

    fn lower_watermark(&self, t: &Thread) {
        watermark::lower(t);
    }

    fn invalidate(&self, t: &mut Thread, subjects: &[usize]) {
        code::assumptions_broken(t, subjects);
    }
}
