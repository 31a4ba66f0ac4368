//! From MIR to Cranelift's IR.
//!
//! MIR is already in SSA form, so blocks are written in reverse postorder with a plain cursor. A jump is
//! left open until its target is reached, because only then is it known where the target wants its
//! references (see [`roots`]). Cranelift knows nothing of references: each call that may safepoint is
//! tagged with a source location, which leads from its return address to a stack map made here.

mod anchor;
mod arithmetic;
mod barrier;
mod call;
mod control;
mod exit;
mod liveness;
mod memory;
mod monitor;
mod object;
mod region;
mod roots;
mod vector;

use std::ops::Range;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, Function, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::CallConv;
use hashbrown::HashMap;
use molt_vm::engine::code::{Activation, Code};

use self::call::Imports;
use self::control::Test;
use self::exit::SharedExit;
use self::roots::{Arrival, Junction, Roots};
use crate::mir::{Block, Cfg, Graph, Lane, Op, Order, StateId, Terminator, Type, Value};
use crate::runtime::Exits;
use crate::target::Target;

pub use liveness::Liveness;

/// The source location of every return. Safepoints use their indices.
pub const RETURN_LOCATION: u32 = u32::MAX - 1;

/// The type of addresses, references and raw words.
const WORD: ir::Type = types::I64;
const TRUSTED: MemFlagsData = MemFlagsData::trusted();

/// A function for Cranelift, with what the runtime needs to know of its frames.
pub struct Lowered {
    pub function: Function,
    /// The one stack slot: an array of words that holds references at safepoints and values at exits.
    pub area: ir::StackSlot,
    pub tables: Tables,
    pub exits: Exits,
}

#[derive(Default)]
pub struct Tables {
    pub safepoints: Vec<Safepoint>,
    pub activations: Vec<Activation>,
    /// Indices in `activations`.
    pub elided_locks: Vec<u32>,
    /// Indices of words in the area.
    pub roots: Vec<u16>,
    /// Whether the code calls Java methods, and so could recurse.
    pub calls_java: bool,
}

pub struct Safepoint {
    pub activation: u32,
    pub roots: Range<u32>,
    /// Whether an exception comes back to the call's return address.
    pub tests_for_exception: bool,
}

/// What a value other than a reference has become.
#[derive(Clone, Copy)]
enum Form {
    Undefined,
    Plain(ir::Value),
    /// A truth value, not yet computed: most only steer a branch.
    Test(Test),
}

struct Lowering<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    liveness: &'a Liveness,
    target: &'a Target,
    code: &'a Code,
    cursor: FuncCursor<'a>,
    imports: Imports,
    forms: Vec<Form>,
    /// For each value, the longest chain of operations behind it that Cranelift may put off.
    chain_length: Vec<u8>,
    /// For each loop, and last for the code outside them all, how often it calls on each turn.
    calls: Vec<f32>,

    /// The MIR block that is being lowered.
    block: Block,
    /// Counts nodes through the whole function, in steps of two.
    position: u32,
    /// For each reference, the position of its last use in this block.
    last_use: Vec<u32>,
    roots: Roots,
    /// The area, and how many of its words are used.
    area: ir::StackSlot,
    area_words: u16,
    /// Whether the node that is being lowered ends a block that catches.
    handler: Option<Block>,

    /// For each block, the forward edges that lead to it.
    arrivals: Vec<Vec<Arrival>>,
    /// For each loop header, what its back edges must bring.
    headers: Vec<Option<Junction>>,
    tables: Tables,
    activation_of_site: Vec<Option<u32>>,
    exits: Exits,
    shared_exits: HashMap<StateId, SharedExit>,
}

/// Lowers a graph. It reads metadata, but never the heap.
pub fn lower(graph: &Graph, cfg: &Cfg, liveness: &Liveness, target: &Target, code: &Code) -> Lowered {
    let mut function = Function::new();
    function.signature.call_conv = CallConv::SystemV;
    let area =
        function.create_sized_stack_slot(ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 0, 3));
    let mut cursor = FuncCursor::new(&mut function);
    let entry = cursor.func.dfg.make_block();
    cursor.insert_block(entry);
    let mut lowering = Lowering {
        graph,
        cfg,
        liveness,
        target,
        code,
        area,
        cursor,
        imports: Imports::default(),
        forms: vec![Form::Undefined; graph.nodes.len()],
        chain_length: vec![0; graph.nodes.len()],
        calls: vec![0.0; cfg.loops.len() + 1],
        block: Graph::ENTRY,
        position: 0,
        last_use: vec![0; graph.nodes.len()],
        roots: Roots::default(),
        area_words: 0,
        handler: None,
        arrivals: vec![Vec::new(); graph.blocks.len()],
        headers: vec![None; graph.blocks.len()],
        tables: Tables::default(),
        activation_of_site: vec![None; graph.sites.len()],
        exits: Exits::default(),
        shared_exits: HashMap::new(),
    };
    lowering.count_calls();
    cfg.order.iter().for_each(|&block| lowering.lower_block(block));
    lowering.tables.elided_locks = graph.elided_locks.iter().map(|&site| lowering.activation(site)).collect();
    let Lowering { area_words, tables, mut exits, .. } = lowering;
    exits.shrink_to_fit();
    region::assign(&mut function);
    function.sized_stack_slots[area].size = u32::from(area_words) * 8;
    Lowered { function, area, tables, exits }
}

fn machine_type(ty: Type) -> ir::Type {
    match ty {
        Type::I32 => types::I32,
        Type::I64 | Type::Ref => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        Type::Vector(Lane::I8) => types::I8X16,
        Type::Vector(Lane::I16) => types::I16X8,
        Type::Vector(Lane::I32) => types::I32X4,
        Type::Vector(Lane::I64) => types::I64X2,
        Type::Vector(Lane::F32) => types::F32X4,
        Type::Vector(Lane::F64) => types::F64X2,
        Type::Void => unreachable!("nothing holds a void"),
    }
}

/// The integer type that carries a value between Java methods.
fn passing_type(ty: Type) -> ir::Type {
    machine_type(ty).as_int()
}

impl Lowering<'_> {
    fn lower_block(&mut self, block: Block) {
        let graph = self.graph;
        self.block = block;
        self.note_last_uses();
        let params = if block == Graph::ENTRY { self.take_arguments() } else { self.open_block() };
        graph[block].params.iter().zip(params).for_each(|(&param, value)| self.define(param, value));
        let nodes = &graph[block].nodes;
        for (index, &value) in nodes.iter().enumerate() {
            self.position += 2;
            let next = nodes.get(index + 1).copied();
            self.handler = match graph[block].end {
                Terminator::Catch { handler, .. } if next.is_none() => Some(handler),
                _ => None,
            };
            self.lower_node(value, next);
            self.anchor_if_due(value);
        }
        self.position += 2;
        self.handler = None;
        self.lower_terminator();
    }

    fn take_arguments(&mut self) -> Vec<ir::Value> {
        let (graph, entry) = (self.graph, self.current_block());
        let mut take = |ty| {
            self.cursor.func.signature.params.push(ir::AbiParam::new(ty));
            self.cursor.func.dfg.append_block_param(entry, ty)
        };
        let _method = take(WORD);
        let params = &graph[Graph::ENTRY].params;
        let words: Vec<_> = params.iter().map(|&param| take(passing_type(graph[param].ty))).collect();
        params
            .iter()
            .zip(words)
            .map(|(&param, word)| self.bitcast(word, machine_type(graph[param].ty)))
            .collect()
    }

    /// `next` is the node after this one in its block.
    fn lower_node(&mut self, value: Value, next: Option<Value>) {
        let node = &self.graph[value];
        let result = match node.op {
            Op::Unary(op) => Some(self.unary(op, node)),
            Op::Binary(op) => Some(self.binary(op, node)),
            Op::FusedMultiplyAdd => {
                let [x, y, z] = self.operands(node);
                Some(self.cursor.ins().fma(x, y, z))
            }
            Op::Compare(condition) => {
                let test = self.comparison(condition, node);
                return self.define_test(value, test, next);
            }
            Op::InstanceOf(test) => {
                let test = self.instance_test(node.args[0], test);
                return self.define_test(value, test, next);
            }
            Op::IsSubtype => {
                let [class, of] = self.operands(node);
                return self.define_test(value, Test::Subtype { class, of }, next);
            }
            Op::Vector(op) => Some(self.vector(op, node)),
            Op::Box(boxed) => self.new_box(boxed, node),
            Op::Unbox(boxed) => Some(self.unbox(boxed, node)),
            Op::Select => Some(self.select(node)),
            Op::Load(access) => Some(self.load(access, &node.args)),
            Op::Atomic(op, access) => Some(self.atomic(op, access, &node.args)),
            Op::ArrayLength => Some(self.array_length(node)),
            Op::ClassOf => {
                let [object] = self.operands(node);
                Some(self.class_of(object))
            }
            Op::New(class) => Some(self.new_instance(class, node)),
            Op::NewArray(element) => Some(self.new_array(element, node)),
            Op::Call(callee) => self.call(callee, node),
            Op::CallLeaf(leaf) => self.call_leaf(leaf, node),
            Op::CaughtException => Some(self.take_exception()),
            Op::Store { access, precedent } => return self.store(access, &node.args, precedent),
            Op::Fence(Order::Volatile) => return self.full_fence(),
            Op::Fence(_) => return self.compiler_fence(),
            Op::MonitorEnter => return self.monitor_enter(node),
            Op::MonitorExit => return self.monitor_exit(node),
            Op::Guard { expect, .. } => {
                let test = self.test(node.args[0]);
                return self.guard(test, expect, node.trap().expect("a guard has a state"));
            }
            Op::CheckAssumptions => return self.check_assumptions(node),
            Op::Poll => return self.poll(node),
            Op::Thread | Op::KeepAlive | Op::LoopEntry { .. } => None,
            Op::Const(_) | Op::Object(_) | Op::Class(_) | Op::Method(_) | Op::Virtual | Op::Param => {
                unreachable!("{:?} is not listed in a block", node.op)
            }
        };
        if let Some(result) = result {
            self.define(value, result);
        }
    }

    fn define(&mut self, value: Value, result: ir::Value) {
        if self.graph[value].ty == Type::Ref {
            self.add_root(value, result);
        } else {
            self.forms[value.index()] = Form::Plain(result);
        }
    }

    /// A MIR value, for use here. This may load a reference and note that it did, so it must not be
    /// called on a side path that rejoins.
    fn value(&mut self, value: Value) -> ir::Value {
        let node = &self.graph[value];
        match (node.op, node.ty) {
            (Op::Const(bits), Type::F32) => self.cursor.ins().f32const(f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::F64) => self.cursor.ins().f64const(f64::from_bits(bits as u64)),
            (Op::Const(bits), Type::I32) => self.int(bits as i32),
            (Op::Const(bits), _) => self.word(bits as usize),
            (Op::Thread, _) => self.thread(),
            (Op::Class(class), _) => self.word(class.address()),
            (Op::Method(method), _) => self.word(method.address()),
            (Op::Object(object), _) => {
                let cell =
                    self.word(self.code.constants()[usize::from(self.liveness.cell(object))].address());
                self.read(WORD, cell, 0)
            }
            (_, Type::Ref) => self.root_in_register(value),
            _ => match self.forms[value.index()] {
                Form::Plain(value) => value,
                Form::Test(test) => self.truth_value(test),
                Form::Undefined => unreachable!("{value:?} is used before it is defined"),
            },
        }
    }

    fn values(&mut self, values: &[Value]) -> Vec<ir::Value> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn operands<const N: usize>(&mut self, node: &crate::mir::Node) -> [ir::Value; N] {
        std::array::from_fn(|index| self.value(node.args[index]))
    }
}

/// Shorthands for Cranelift's builder.
impl Lowering<'_> {
    fn int(&mut self, value: i32) -> ir::Value {
        self.cursor.ins().iconst(types::I32, i64::from(value as u32))
    }

    fn word(&mut self, value: usize) -> ir::Value {
        self.cursor.ins().iconst(WORD, value as i64)
    }

    /// Good only until the next call of Java, after which the frame may be on another stack with another context.
    fn thread(&mut self) -> ir::Value {
        self.cursor.ins().get_pinned_reg(WORD)
    }

    fn read(&mut self, ty: ir::Type, base: ir::Value, offset: usize) -> ir::Value {
        self.cursor.ins().load(ty, TRUSTED, base, offset as i32)
    }

    fn write(&mut self, value: ir::Value, base: ir::Value, offset: usize) {
        self.cursor.ins().store(TRUSTED, value, base, offset as i32);
    }

    fn type_of(&self, value: ir::Value) -> ir::Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn bitcast(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        let flags = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        if self.type_of(value) == ty { value } else { self.cursor.ins().bitcast(ty, flags, value) }
    }

    /// The bits of a value, as an integer of its width.
    fn bits(&mut self, value: ir::Value) -> ir::Value {
        self.bitcast(value, self.type_of(value).as_int())
    }

    /// Cuts an integer down, or extends it with zeros.
    fn resize(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        match self.type_of(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.cursor.ins().uextend(ty, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cursor.ins().ireduce(ty, value),
        }
    }

    fn current_block(&self) -> ir::Block {
        self.cursor.current_block().expect("the cursor is always in a block")
    }

    fn make_block(&mut self, is_cold: bool) -> ir::Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    /// A block that is as warm as the current one.
    fn new_block(&mut self) -> ir::Block {
        self.make_block(self.cursor.func.layout.is_cold(self.current_block()))
    }

    fn cold_block(&mut self) -> ir::Block {
        self.make_block(true)
    }

    fn switch_to(&mut self, block: ir::Block) {
        self.cursor.goto_bottom(block);
    }

    fn jump(&mut self, block: ir::Block, args: &[ir::Value]) {
        let args: smallvec::SmallVec<[ir::BlockArg; 8]> = args.iter().map(|&arg| arg.into()).collect();
        self.cursor.ins().jump(block, &args);
    }
}
