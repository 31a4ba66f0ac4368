//! How a draft asks to be replaced.

use std::sync::atomic::Ordering::Relaxed;

use molt_vm::MethodRef;
use molt_vm::engine::code::compilations;

use super::queue::Queue;
use crate::mir::{Graph, Leaf, LeafEffect};
use crate::opt;

/// The calls and iterations before a draft's first request, and between later ones. Compiled in full, they
/// would save about as much time as the work behind one of the interpreter's reports would.
const FIRST_COUNTDOWN: i32 = 20_000;
const COUNTDOWN: i32 = 4000;

static REPORT: Leaf =
    Leaf { name: "report_heat", address: || report as *const () as usize, effect: LeafEffect::Writes };

extern "C" fn report(method: MethodRef, queue: &Queue) {
    compilations(&method).countdown.store(COUNTDOWN, Relaxed);
    if compilations(&method).has_draft() && !compilations(&method).is_refused(None) {
        queue.add(method, None);
    }
}

/// The queue lives as long as the process.
pub fn count_heat(graph: &mut Graph, method: MethodRef, queue: &Queue) {
    let countdown = &compilations(&method).countdown;
    countdown.store(FIRST_COUNTDOWN, Relaxed);
    let args = [method.address(), std::ptr::from_ref(queue) as usize];
    opt::add_countdown(graph, countdown.as_ptr() as usize, &REPORT, &args);
}
