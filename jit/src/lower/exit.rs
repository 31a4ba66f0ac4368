//! Guards, and the exits by which they leave for the interpreter.
//!
//! An exit writes the values of its frame state to the frame's area and calls the deoptimiser with the
//! index of its record. Small constants and stored roots need no code at all.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, types};

use super::Lowering;
use super::control::Test;
use super::liveness::is_root;
use crate::mir::{MemoryKind, Node, Op, StateId, Trap, Type, Value, VirtualField};
use crate::runtime::{Exit, ExitFrame, ExitObject, ExitState, Source};

/// The code that writes a state out, for other guards with the same state to jump to.
pub struct SharedExit {
    /// It takes the index of the record.
    block: ir::Block,
    state: u32,
    /// The registers that it takes the state's references from.
    registers: Vec<Option<ir::Value>>,
}

/// Assigns the values of one state to words of the area.
struct Placement {
    state: StateId,
    next_word: u16,
    placed: Vec<(Value, Source)>,
}

impl Lowering<'_> {
    pub(super) fn guard(&mut self, test: Test, expect: bool, trap: Trap) {
        let exit = self.cold_block();
        self.divert(test, !expect, exit);
        let next = self.current_block();
        self.switch_to(exit);
        self.deoptimize(trap);
        self.switch_to(next);
    }

    pub(super) fn check_assumptions(&mut self, node: &Node) {
        let address = self.word(self.code.invalid.as_ptr() as usize);
        let flag = self.read(types::I32, address, 0);
        let is_valid = self.against_constant(IntCC::NotEqual, flag, 1);
        self.guard(is_valid, true, node.trap().expect("a check has a state"));
    }

    /// Ends the current block with an exit. The roots stay as they are.
    pub(super) fn deoptimize(&mut self, trap: Trap) {
        let graph = self.graph;
        let index = self.int(self.exits.exits.len() as i32);
        let state = if self.liveness.state_uses(trap.state) == 1 {
            self.write_state(trap.state, index)
        } else {
            let roots = graph.state_values(trap.state).filter(|&value| is_root(graph, value));
            let roots = roots.map(|value| self.root(value));
            let registers: Vec<_> = roots.map(|root| root.register.filter(|_| !root.is_stored)).collect();
            match self.shared_exits.get(&trap.state).filter(|shared| shared.registers == registers) {
                Some(&SharedExit { block, state, .. }) => {
                    self.jump(block, &[index]);
                    state
                }
                None => {
                    let block = self.cold_block();
                    self.jump(block, &[index]);
                    self.switch_to(block);
                    let index = self.cursor.func.dfg.append_block_param(block, types::I32);
                    let state = self.write_state(trap.state, index);
                    self.shared_exits.insert(trap.state, SharedExit { block, state, registers });
                    state
                }
            }
        };
        let site = &graph[trap.site];
        self.exits.exits.push(Exit { reason: trap.reason, method: site.method, bci: site.bci as u16, state });
    }

    fn write_state(&mut self, state: StateId, exit: ir::Value) -> u32 {
        let graph = self.graph;
        let homes = graph.state_values(state).filter(|&value| is_root(graph, value));
        let next_word = homes.map(|value| self.root(value).home + 1).max().unwrap_or(0);
        let mut placement = Placement { state, next_word, placed: Vec::new() };
        let start = self.exits.mark();

        for object in &graph[state].objects {
            let mut fields = Vec::new();
            for &VirtualField { offset, kind, value } in &object.fields {
                match (kind, self.place(value, &mut placement)) {
                    (MemoryKind::Vector(_), Source::Wide(word)) => fields.extend([0, 1].map(|half| {
                        (offset as u32 + 8 * u32::from(half), MemoryKind::I64, Source::Wide(word + half))
                    })),
                    (kind, source) => fields.push((offset as u32, kind, source)),
                }
            }
            let object = ExitObject { class: object.class, length: object.length, fields: fields.into() };
            self.exits.objects.push(object);
        }
        for frame in graph.frames(state) {
            let slots = frame.locals.iter().chain(&frame.stack).chain([&frame.method_lock]).copied();
            for slot in slots.chain(frame.monitors.iter().copied().map(Some)) {
                let source = slot.map_or(Source::Small(0), |value| self.place(value, &mut placement));
                self.exits.sources.push(source);
            }
            self.exits.frames.push(ExitFrame {
                method: graph[frame.site].method,
                bci: graph[frame.site].bci as u16,
                locals: frame.locals.len() as u16,
                stack: frame.stack.len() as u16,
                monitors: frame.monitors.len() as u16,
            });
        }
        self.call_deoptimizer(exit);
        self.exits.states.push(ExitState { resume: graph[state].resume, start, end: self.exits.mark() });
        self.exits.states.len() as u32 - 1
    }

    fn place(&mut self, value: Value, placement: &mut Placement) -> Source {
        if let Some(&(_, source)) = placement.placed.iter().find(|placed| placed.0 == value) {
            return source;
        }
        let node = &self.graph[value];
        let source = match (node.op, node.ty) {
            (Op::Const(bits), _) if i16::try_from(bits).is_ok() => return Source::Small(bits as i16),
            (Op::Object(object), _) => return Source::Cell(self.liveness.cell(object)),
            (Op::Virtual, _) => {
                let index = self.graph[placement.state].objects.iter().position(|object| object.id == value);
                return Source::Virtual(index.expect("a state describes its virtual objects") as u16);
            }
            (_, Type::Ref) => {
                let root = self.root(value);
                if let Some(register) = root.register.filter(|_| !root.is_stored) {
                    self.write_to_area(root.home, register);
                }
                Source::Reference(root.home)
            }
            (_, ty) => {
                let (word, value) = (placement.next_word, self.value(value));
                let is_vector = matches!(ty, Type::Vector(_));
                for part in if is_vector { self.halves(value).to_vec() } else { vec![value] } {
                    self.write_to_area(placement.next_word, part);
                    placement.next_word += 1;
                }
                if ty.is_wide() || is_vector { Source::Wide(word) } else { Source::Narrow(word) }
            }
        };
        placement.placed.push((value, source));
        source
    }
}
