//! Bytecode to MIR.
//!
//! The builder interprets bytecode over SSA values, one block at a time, through the optimiser's
//! [`Assembler`], and parses a callee in place to inline it. So each call is decided with everything
//! before it already folded, which is what lets method handles and lambdas melt away.
//!
//! It speculates wherever the profile allows: code that never ran and exceptions that never happened become
//! traps. Each trap is recorded at its bytecode, and the next compilation does not speculate there.
//!
//! It reads the heap but never loads a class or runs Java code, and it stops for safepoints between
//! bytecodes. Every object it knows of, and the mirror of every class that could be unloaded, is in a handle.

mod arithmetic;
mod blocks;
mod calls;
mod constants;
mod control;
mod exceptions;
mod frame;
mod handles;
mod inline;
mod intrinsics;
mod objects;
mod parse;
mod speculate;
mod types;

use hashbrown::HashMap;
use molt_classfile::{Bci, Kind, SlotKind};
use molt_vm::engine::interp::Profile;
use molt_vm::{MethodRef, Thread, vm};

use self::frame::Frame;
use self::parse::Scope;
use crate::budget::Budget;
use crate::mir::{Access, Alias, Graph, MemoryKind, Op, StateId, Terminator, Type, Value};
use crate::opt::{self, Assembler};

/// A method that has been called this often is taken to return soon.
const MANY_CALLS: u32 = 256;

/// Why a method is left to the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Bailout {
    #[error("the method is too large")]
    TooLarge,
    /// Paths meet with different monitors held, or with slots of different types.
    #[error("its paths disagree about monitors or types")]
    InconsistentFrames,
}

/// How much time a compilation may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Inlines little and leaves loops alone. Where that matters, the result is a draft.
    Quick,
    Full,
}

/// The optimised graph of a method with bytecode, entered at its start or at the loop header `osr_bci`.
/// The graph's objects are handles in the caller's scope.
pub fn compile_graph(
    t: &mut Thread,
    method: MethodRef,
    osr_bci: Option<Bci>,
    effort: Effort,
    budget: &Budget,
) -> Result<Graph, Bailout> {
    let mut graph = Builder::build(t, method, osr_bci, effort, budget)?;
    t.blocking(|| opt::optimize(&mut graph));
    if let Some(period) = vm().options.deopt_stress {
        opt::add_failing_guards(&mut graph, period);
    }
    if cfg!(debug_assertions) || vm().options.foreground_compilation {
        // Whoever waits for each compilation is testing it.
        graph.verify().unwrap_or_else(|fault| panic!("the MIR of {method} is broken: {fault}\n{graph}"));
    }
    Ok(graph)
}

/// The path that was being built has ended: it returned, threw, jumped or trapped.
struct Ended;

type Step<T = ()> = Result<T, Ended>;

struct Builder<'t> {
    t: &'t mut Thread,
    asm: Assembler,
    /// The method being compiled.
    root: MethodRef,
    effort: Effort,
    budget: &'t Budget,
    /// The method being parsed, and those that it is being inlined into, outermost first.
    scope: Scope,
    callers: Vec<Scope>,
    frame: Frame,
    /// An earlier state that is still good to deoptimise to, because nothing visible has happened since.
    state: Option<StateId>,
    /// For each state, how many nodes there were when it was taken.
    nodes_before_state: Vec<usize>,
    /// For constant arrays with `@Stable` elements, how many dimensions are stable.
    stable_arrays: HashMap<Value, usize>,
    /// Whether the method became hot by looping, so that one frame of the code may last long.
    has_long_frames: bool,
    bailout: Option<Bailout>,
}

impl<'t> Builder<'t> {
    fn build(
        t: &'t mut Thread,
        root: MethodRef,
        osr_bci: Option<Bci>,
        effort: Effort,
        budget: &'t Budget,
    ) -> Result<Graph, Bailout> {
        let mut asm = Assembler::default();
        let entry = asm.graph.add_block(1.0);
        asm.enter(entry, &[]);
        let mut builder = Builder {
            t,
            asm,
            root,
            effort,
            budget,
            scope: Scope::new(root, None),
            callers: Vec::new(),
            frame: Frame::default(),
            state: None,
            nodes_before_state: Vec::new(),
            stable_arrays: HashMap::new(),
            has_long_frames: osr_bci.is_some() || Profile::of(root).is_none_or(|it| it.calls() < MANY_CALLS),
            bailout: None,
        };
        builder.keep_loaded(root.class);
        match osr_bci {
            Some(bci) => builder.enter_from_interpreter(bci),
            None => {
                let arguments = builder.receive_arguments();
                builder.enter_method(&arguments);
            }
        }
        builder.parse_scope();
        builder.leave_root();
        builder.bailout.map_or(Ok(builder.asm.graph), Err)
    }

    fn receive_arguments(&mut self) -> Vec<Value> {
        let root = self.root;
        let params: Vec<Value> =
            root.argument_kinds().map(|kind| self.asm.graph.add_param(Graph::ENTRY, type_of(kind))).collect();
        for (&param, info) in params.iter().zip(types::argument_infos(root)) {
            self.asm.graph[param].info = info;
        }
        params
    }

    fn enter_from_interpreter(&mut self, bci: Bci) {
        let locals = self.asm.graph.add_param(Graph::ENTRY, Type::I64);
        for (slot, kind) in self.root.flow().slots(bci).locals().iter().enumerate() {
            let kind = match kind {
                SlotKind::Dead => None,
                SlotKind::Int => Some(MemoryKind::I32),
                SlotKind::Long => Some(MemoryKind::I64),
                SlotKind::Float => Some(MemoryKind::F32),
                SlotKind::Double => Some(MemoryKind::F64),
                SlotKind::Reference => Some(MemoryKind::PlainRef),
            };
            let access = kind.map(|kind| Access::new(kind, Alias::Any, (slot * size_of::<u64>()) as i32));
            let value = access.map(|access| self.load(access, &[locals]));
            self.frame.locals.push(value);
        }
        self.jump(bci);
    }

    fn leave_root(&mut self) {
        for path in std::mem::take(&mut self.scope.returns) {
            let result = path.frame.stack.first().copied().flatten();
            self.asm.graph[path.block].end = Terminator::Return(result);
        }
        let escaping = std::mem::take(&mut self.scope.escaping);
        if self.join(escaping).is_ok() {
            let exception = self.pop();
            self.asm.close(Terminator::Throw(exception));
        }
    }

    fn give_up(&mut self, bailout: Bailout) -> Ended {
        self.bailout.get_or_insert(bailout);
        Ended
    }

    fn load(&mut self, access: Access, address: &[Value]) -> Value {
        self.asm.op(Op::Load(access), access.kind.value_type(), address)
    }
}

fn type_of(kind: Kind) -> Type {
    if kind == Kind::Void { Type::Void } else { memory_kind(kind).value_type() }
}

fn memory_kind(kind: Kind) -> MemoryKind {
    match kind {
        Kind::Boolean => MemoryKind::U8,
        Kind::Byte => MemoryKind::I8,
        Kind::Char => MemoryKind::U16,
        Kind::Short => MemoryKind::I16,
        Kind::Int => MemoryKind::I32,
        Kind::Long => MemoryKind::I64,
        Kind::Float => MemoryKind::F32,
        Kind::Double => MemoryKind::F64,
        Kind::Reference | Kind::Void => MemoryKind::Ref,
    }
}
