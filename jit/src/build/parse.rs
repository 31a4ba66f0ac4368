//! Walks a method's blocks in reverse postorder, and sends each bytecode to the module that translates it.
//!
//! A jump back to a header that does not dominate it (on-stack replacement enters in the middle of a nest,
//! and bytecode may be irreducible) parses the loop once more. So the graph is always reducible.

use std::collections::BTreeSet;

use molt_classfile::{Bci, Instruction, Kind, SlotKind};
use molt_vm::MethodRef;
use molt_vm::engine::interp::Profile;

use super::blocks::BlockMap;
use super::frame::{Frame, Path, drop_dead};
use super::{Bailout, Builder, Effort, Ended, Step};
use crate::mir::{BinaryOp, Block, Op, Reason, SiteId, StateId, Terminator, Type, Value};

const MAX_NODES: usize = 40_000;
const MAX_BLOCKS: usize = 20_000;
const MAX_FREQUENCY: f32 = 1e12;
/// The turns, and the bytes of bytecode in them all, up to which a loop is peeled to its end.
const MOST_TURNS: u64 = 8;
const MOST_PEELED_BYTES: u64 = 320;
/// These stop a loop that makes no progress, and one whose calls bring in much code.
const MOST_COPIES: u8 = 32;
const PEELING_BUDGET: usize = 1200;

/// The parsing of one method: the root, or an inlined callee.
pub struct Scope {
    pub method: MethodRef,
    pub profile: Option<Profile>,
    pub map: BlockMap,
    /// The caller's frame during the call.
    pub caller: Option<StateId>,
    /// What a synchronized method has locked.
    pub lock: Option<Value>,
    /// The block and the bytecode being parsed.
    pub block: usize,
    pub bci: Bci,
    pub site: Option<SiteId>,
    pub stack_before: Vec<Option<Value>>,
    /// Paths that have left the method, with nothing in their frames but the result or the exception.
    pub returns: Vec<Path>,
    pub escaping: Vec<Path>,
    /// If only the method's light blocks are being inlined, the paths that need the rest.
    pub unfinished: Option<Vec<Path>>,
    pub progress: Vec<Progress>,
    /// The blocks with waiting paths, by twice the position after which each is due.
    queue: BTreeSet<(usize, std::cmp::Reverse<usize>)>,
}

#[derive(Default)]
pub struct Progress {
    waiting: Vec<Path>,
    /// The latest header built for this block, and the frame in it.
    header: Option<(Block, Frame)>,
    /// How many copies of a loop have been made with no header.
    peeled: u8,
    /// For a dispatch block, whether the interpreter has seen an exception go there.
    pub has_caught: bool,
}

impl Scope {
    pub fn new(method: MethodRef, caller: Option<StateId>) -> Self {
        let profile = Profile::of(method);
        let map = BlockMap::new(method.code().expect("only bytecode is parsed"), profile);
        Scope {
            method,
            profile,
            progress: map.blocks.iter().map(|_| Progress::default()).collect(),
            map,
            caller,
            lock: None,
            block: 0,
            bci: 0,
            site: None,
            stack_before: Vec::new(),
            returns: Vec::new(),
            escaping: Vec::new(),
            unfinished: None,
            queue: BTreeSet::new(),
        }
    }

    /// The header of the innermost of the method's loops that the current block lies within.
    pub fn loop_header(&self) -> Option<Block> {
        let reaches = |&index: &usize| {
            self.map.blocks[index].cycle.as_ref().is_some_and(|cycle| cycle.last >= self.block)
        };
        (0..=self.block).rev().filter(reaches).find_map(|index| Some(self.progress[index].header.as_ref()?.0))
    }
}

impl Builder<'_> {
    /// Sets up the frame of the scope's method, locks it if it is synchronized, and goes to its start.
    pub(super) fn enter_method(&mut self, arguments: &[Value]) {
        let method = self.scope.method;
        arguments.iter().for_each(|&argument| self.push(argument));
        self.frame.locals = std::mem::take(&mut self.frame.stack);
        self.frame.locals.resize(method.code().map_or(0, |code| code.max_locals.into()), None);
        if method.is_synchronized() {
            let lock = if method.is_static() { self.mirror(method.class.principal()) } else { arguments[0] };
            self.effect(Op::MonitorEnter, Type::Void, &[lock]);
            self.scope.lock = Some(lock);
        }
        self.jump(0);
    }

    pub(super) fn jump(&mut self, bci: Bci) -> Ended {
        self.jump_to_block(self.scope.map.at(bci))
    }

    pub(super) fn jump_to_block(&mut self, index: usize) -> Ended {
        let mut due = 2 * index;
        if let Some(cycle) = self.scope.map.blocks[index].cycle.as_ref().filter(|_| index <= self.scope.block)
        {
            match &self.scope.progress[index].header {
                Some((header, _)) if self.asm.dominators.dominates(*header, self.asm.block()) => {
                    return self.close_loop(index);
                }
                _ => due = 2 * cycle.last + 1,
            }
        }
        let path = self.suspend();
        self.scope.progress[index].waiting.push(path);
        self.scope.queue.insert((due, std::cmp::Reverse(index)));
        Ended
    }

    pub(super) fn parse_scope(&mut self) {
        while let Some((_, std::cmp::Reverse(index))) = self.scope.queue.pop_first() {
            if self.asm.graph.nodes.len() > MAX_NODES || self.asm.graph.blocks.len() > MAX_BLOCKS {
                self.give_up(Bailout::TooLarge);
            }
            if self.bailout.is_some() {
                return;
            }
            let Err(Ended) = self.parse_block(index);
        }
    }

    fn parse_block(&mut self, index: usize) -> Step<std::convert::Infallible> {
        self.scope.block = index;
        let mut paths = std::mem::take(&mut self.scope.progress[index].waiting);
        let block = &self.scope.map.blocks[index];
        if let Some(unfinished) = self.scope.unfinished.as_mut().filter(|_| !block.is_light) {
            unfinished.extend(paths.into_iter().map(Path::without_frame));
            return Err(Ended);
        }
        let (mut bci, end, is_dispatch) = (block.start, block.end, !block.handlers.is_empty());
        if paths.len() > 1 || block.cycle.is_some() || is_dispatch {
            let live = self.live_locals(index);
            paths.iter_mut().for_each(|path| drop_dead(&mut path.frame.locals, &live));
        }
        self.join(paths)?;
        self.begin_instruction(bci);
        if self.scope.map.blocks[index].cycle.is_some() && (is_dispatch || self.peel(index).is_none()) {
            self.open_loop(index, is_dispatch);
        }
        if is_dispatch {
            return Err(self.choose_handler(index));
        }
        let method = self.scope.method;
        let bytecode = method.code().map_or(&[][..], |code| code.bytecode);
        let decode = |bci| Instruction::decode(bytecode, bci).expect("the method has been linked");
        while bci < end {
            self.t.safepoint();
            self.begin_instruction(bci);
            let (instruction, next) = decode(bci);
            if let Instruction::Compare { unordered, .. } = instruction
                && let Some((Instruction::If { cond, target, .. }, after)) =
                    (next < end).then(|| decode(next)).filter(compares_with_zero)
            {
                // The interpreter must start from the comparison, whose result is never computed.
                self.state();
                self.begin_instruction(next);
                let test = self.compare_values(cond, unordered);
                return Err(self.branch(test, target, after));
            }
            self.translate(instruction, next)?;
            bci = next;
        }
        Err(self.jump(end))
    }

    fn live_locals(&self, index: usize) -> Vec<SlotKind> {
        let (block, flow) = (&self.scope.map.blocks[index], self.scope.method.flow());
        let mut entries = block.handlers.iter().map(|handler| handler.target);
        let mut live = flow.slots(entries.next().unwrap_or(block.start)).locals().to_vec();
        for other in entries.map(|target| flow.slots(target)) {
            let unread = live.iter_mut().zip(other.locals()).filter(|(kind, _)| **kind == SlotKind::Dead);
            unread.for_each(|(kind, &other)| *kind = other);
        }
        live
    }

    /// Parses one turn of a loop as plain code, if its test compares constants that are only a few turns apart.
    fn peel(&mut self, index: usize) -> Option<()> {
        let (blocks, bytecode) = (&self.scope.map.blocks, self.scope.method.code()?.bytecode);
        let (mut operands, mut bci) = (Vec::new(), blocks[index].start);
        loop {
            let (instruction, next) = Instruction::decode(bytecode, bci).ok()?;
            operands.push(match instruction {
                Instruction::IntConst(value) => value.into(),
                Instruction::Load(Kind::Int, local) => {
                    self.asm.graph.as_constant(self.frame.locals[usize::from(local)]?)?
                }
                Instruction::If { .. } => break,
                _ => return None,
            });
            bci = next;
        }
        let turns = operands.first()?.abs_diff(operands.get(1).copied().unwrap_or(0));
        let body = &blocks[index..=blocks[index].cycle.as_ref()?.last];
        let size: u64 = body.iter().map(|block| u64::from(block.end.saturating_sub(block.start))).sum();
        let (progress, has_room) =
            (&mut self.scope.progress[index], self.asm.graph.nodes.len() < PEELING_BUDGET);
        let pays = self.effort == Effort::Full && turns <= MOST_TURNS && turns * size <= MOST_PEELED_BYTES;
        (pays && has_room && progress.peeled < MOST_COPIES)
            .then(|| (progress.header, progress.peeled) = (None, progress.peeled + 1))
    }

    fn open_loop(&mut self, index: usize, is_dispatch: bool) {
        self.asm.graph.is_draft |= self.effort == Effort::Quick;
        if !is_dispatch {
            // Hoisted guards see memory as it is here, so an older state would serve; but a new one keeps
            // what has died since from living on.
            self.state = None;
            let reasons = [Reason::Predicate, Reason::LoopLimit, Reason::Overlap];
            let failed = reasons.into_iter().filter(|&reason| !self.may_speculate(reason)).collect();
            self.emit_with_state(Op::LoopEntry { failed }, &[]);
        }
        let cycle = self.scope.map.blocks[index].cycle.as_ref().expect("the block is a header");
        let (preheader, frequency) = (self.asm.block(), (self.frequency() * cycle.trips).min(MAX_FREQUENCY));
        let header = self.asm.graph.add_block(frequency);
        let locals = self
            .frame
            .locals
            .iter_mut()
            .zip(&cycle.assigned)
            .filter_map(|(slot, &varies)| varies.then_some(slot));
        let args = locals.chain(&mut self.frame.stack).flatten().map(|value| {
            let param = self.asm.graph.add_param(header, self.asm.graph[*value].ty);
            std::mem::replace(value, param)
        });
        let args = args.collect();
        self.asm.close(Terminator::Jump(header, args));
        self.asm.enter(header, &[preheader]);
        self.asm.memory.forget_all();
        self.scope.progress[index].header = Some((header, self.frame.clone()));
        self.state = None;
        self.begin_instruction(self.scope.bci);
        if is_dispatch {
            self.emit_at_site(Op::Poll, Type::Void, &[]);
        } else {
            self.emit_with_state(Op::Poll, &[]);
        }
    }

    fn close_loop(&mut self, index: usize) -> Ended {
        let (header, at_header) = self.scope.progress[index].header.as_ref().expect("the loop is open");
        let graph = &self.asm.graph;
        let is_param = |value: &Value| graph[*value].block == *header && graph[*value].op == Op::Param;
        let pairs = at_header
            .slots()
            .zip(self.frame.slots())
            .filter_map(|(old, new)| Some((old.filter(is_param)?, new)));
        let args: Option<Vec<Value>> =
            pairs.map(|(param, new)| new.filter(|&new| graph[new].ty == graph[param].ty)).collect();
        match args.filter(|_| at_header.monitors == self.frame.monitors) {
            Some(args) => self.asm.close(Terminator::Jump(*header, args)),
            None => return self.give_up(Bailout::InconsistentFrames),
        }
        Ended
    }

    /// Translates one bytecode. `next` is the index of the one after it.
    fn translate(&mut self, instruction: Instruction, next: Bci) -> Step {
        let result = match instruction {
            Instruction::NullConst => self.asm.null(),
            Instruction::IntConst(value) => self.asm.int(value),
            Instruction::LongConst(value) => self.asm.long(value),
            Instruction::FloatConst(value) => self.asm.float(Type::F32, value.into()),
            Instruction::DoubleConst(value) => self.asm.float(Type::F64, value),
            Instruction::LoadConstant(index) => self.load_constant(index)?,
            Instruction::Load(_, local) => self.local(local)?,
            Instruction::Arithmetic(op, _) => self.arithmetic(op)?,
            Instruction::Negate(_) => self.negate(),
            Instruction::Convert { to, .. } => self.convert(to),
            Instruction::Compare { unordered, .. } => self.compare_three_ways(unordered),
            Instruction::ArrayLoad(kind) => self.load_element(kind)?,
            Instruction::ArrayLength => {
                let array = self.pop();
                self.array_length(array)?
            }
            Instruction::GetField(index) => self.get_field(index, false)?,
            Instruction::GetStatic(index) => self.get_field(index, true)?,
            Instruction::New(index) => self.new_instance_of(index)?,
            Instruction::NewPrimitiveArray(kind) => self.new_primitive_array(kind)?,
            Instruction::NewReferenceArray(index) => self.new_reference_array(index)?,
            Instruction::NewMultiArray { class, dimensions } => self.new_multi_array(class, dimensions)?,
            Instruction::CheckCast(index) => self.check_cast(index)?,
            Instruction::InstanceOf(index) => self.instance_of(index)?,
            _ => return self.translate_statement(instruction, next),
        };
        self.push(result);
        Ok(())
    }

    fn translate_statement(&mut self, instruction: Instruction, next: Bci) -> Step {
        match instruction {
            Instruction::Store(_, local) => self.frame.locals[usize::from(local)] = Some(self.pop()),
            Instruction::Increment { local, by } => {
                let old = self.local(local)?;
                self.frame.locals[usize::from(local)] =
                    Some(self.asm.binary_with(BinaryOp::Add, old, by.into()));
            }
            Instruction::Stack(op) => op.apply(&mut self.frame.stack),
            Instruction::ArrayStore(kind) => self.store_element(kind)?,
            Instruction::PutField(index) => self.put_field(index, false)?,
            Instruction::PutStatic(index) => self.put_field(index, true)?,
            Instruction::Invoke(kind, index) => self.invoke(kind, index)?,
            Instruction::MonitorEnter => self.enter_monitor()?,
            Instruction::MonitorExit => self.exit_monitor()?,
            Instruction::If { cond, operands, target } => {
                let test = self.compare_operands(cond, operands);
                return Err(self.branch(test, target, next));
            }
            Instruction::Goto(target) => return Err(self.jump(target)),
            Instruction::Switch(switch) => return Err(self.switch(switch)),
            Instruction::Return(kind) => return Err(self.return_from_method(kind != Kind::Void)),
            Instruction::Throw => {
                let exception = self.pop();
                self.check_not_null(exception)?;
                return Err(self.throw(exception));
            }
            Instruction::Nop => {}
            other => unreachable!("{other:?} is an expression, or was removed by linking"),
        }
        Ok(())
    }

    fn local(&mut self, local: u16) -> Step<Value> {
        self.frame.locals[usize::from(local)].ok_or_else(|| self.give_up(Bailout::InconsistentFrames))
    }
}

fn compares_with_zero((instruction, _): &(Instruction, Bci)) -> bool {
    matches!(instruction, Instruction::If { operands: molt_classfile::Comparands::IntAndZero, .. })
}
