//! The threads and parked continuations of a snapshot. The world is stopped.

use std::ops::ControlFlow::Continue;

use molt_dump::{Frame, Holdings, Stack};
use molt_gc_api::Object;

use super::classes::{id_of, object_in};
use crate::continuation::{self, Parked};
use crate::engine::code::{Code, CompiledFrame};
use crate::engine::{PhysicalFrame, StackVisitor, physical_frames};
use crate::model::ClassRef;
use crate::runtime::{JavaFrame, vm};
use crate::thread::Thread;

/// Showing a packed stack's frames means unpacking it, so the rest show only what they hold.
const MOST_UNPACKED: usize = 10_000;

pub(super) fn describe() -> Vec<Stack> {
    let mut stacks = Vec::new();
    for carrier in vm().threads.carriers() {
        // SAFETY: the carrier is stopped, so its slot and its contexts stay as they are.
        let (thread, innermost) = unsafe { (*carrier.java_thread.as_ptr(), carrier.mounted().as_ref()) };
        let mut stack = Stack { thread: thread.address() as u64, ..Stack::default() };
        innermost.contexts().for_each(|context| add_context(&mut stack, context));
        stacks.push(stack);
    }
    continuation::each_parked(MOST_UNPACKED, |owner, parked| {
        let mut stack = Stack { owner: object_in(owner), ..Stack::default() };
        match parked {
            Parked::Frames(context) => add_context(&mut stack, context),
            Parked::Roots(visit_roots) => visit_roots(&mut Gather(&mut stack.rest)),
        }
        stacks.push(stack);
    });
    stacks
}

fn add_context(stack: &mut Stack, context: &Thread) {
    // SAFETY: the context is stopped or parked.
    unsafe { context.visit_handles(&mut |slot| Gather(&mut stack.rest).slot(slot)) };
    for physical in physical_frames(context) {
        let (before, is_compiled) = (stack.frames.len(), matches!(physical, PhysicalFrame::Compiled(_)));
        let _never_breaks = physical.each_activation(&mut |JavaFrame { method, bci }| {
            let line = method.code().and_then(|code| code.line_at(bci.into()));
            stack.frames.push(Frame {
                method: id_of(method),
                bci,
                line,
                is_compiled,
                holds: Holdings::default(),
            });
            Continue(())
        });
        let holdings = stack.frames[before..].last_mut().map_or(&mut stack.rest, |frame| &mut frame.holds);
        // SAFETY: as above.
        unsafe { physical.visit_roots(&mut Gather(holdings)) };
    }
}

pub(super) fn constants_of(code: &Code) -> impl Iterator<Item = u64> {
    // SAFETY: the cells last as long as the code.
    code.constants()
        .iter()
        .map(|cell| unsafe { cell.read() }.address() as u64)
        .filter(|&address| address != 0)
}

struct Gather<'a>(&'a mut Holdings);

impl StackVisitor for Gather<'_> {
    fn slot(&mut self, slot: *mut Object) {
        // SAFETY: a stack reports slots that can be read.
        let object = unsafe { *slot };
        self.0.references.extend((!object.is_null()).then_some(object.address() as u64));
    }

    fn class(&mut self, class: ClassRef) {
        self.0.classes.extend(class.is_unloadable().then_some(class.index));
    }

    fn compiled(&mut self, frame: &CompiledFrame) {
        self.0.code_constants.extend(constants_of(frame.code()));
    }
}
