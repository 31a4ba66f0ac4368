//! Calls: to Java methods, to C, to the runtime's services, and to leaf functions.
//!
//! A call that has no handler in this frame is a plain call. The unwinder finds the frame's saved
//! registers in a table, so only a `Catch` needs Cranelift's `try_call`.
//!
//! Cranelift's register allocator knows nothing of frequencies, and would spill on the usual path for the
//! sake of a call on a rare one. So services and rare calls go through stubs that preserve every register.
//! Their arguments go through memory, so that no value is tied to a register for their sake either.
//! If such a call has a handler, an exception returns like a result, and the code tests for it.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_codegen::isa::CallConv;
use hashbrown::HashMap;
use molt_vm::engine::code::{self, Activation};
use molt_vm::model::{Class, InterfaceTable, Method};
use molt_vm::{MethodRef, Thread, thread};
use smallvec::SmallVec;

use super::control::Test;
use super::roots::Arrival;
use super::{Lowering, WORD, machine_type, passing_type};
use crate::mir::{Block, Callee, Leaf, Node, Op, SiteId, Type};
use crate::runtime::Service;

type Shape = (CallConv, SmallVec<[ir::Type; 8]>, Option<ir::Type>);

/// What the function has declared so far.
#[derive(Default)]
pub struct Imports {
    signatures: HashMap<Shape, ir::SigRef>,
    veneers: HashMap<(u32, ir::SigRef), ir::FuncRef>,
}

/// Calls are rare if together they are made on a smaller share than this of their loop's turns, or of entries to the
/// code. Beside frequent ones, which have had values spilt already, it takes far less to be rare.
const RARE: f32 = 0.05;
const RARE_AMONG_OTHERS: f32 = 0.002;
const NEVER_REACHED: ir::TrapCode = ir::TrapCode::unwrap_user(1);

impl Lowering<'_> {
    fn signature(
        &mut self,
        convention: CallConv,
        args: &[ir::Value],
        result: Option<ir::Type>,
    ) -> ir::SigRef {
        let shape = (convention, args.iter().map(|&arg| self.type_of(arg)).collect(), result);
        *self.imports.signatures.entry(shape).or_insert_with_key(|(_, params, _)| {
            self.cursor.func.import_signature(ir::Signature {
                params: params.iter().map(|&ty| ir::AbiParam::new(ty)).collect(),
                returns: result.map(ir::AbiParam::new).into_iter().collect(),
                call_conv: convention,
            })
        })
    }

    fn veneer(&mut self, service: Service, signature: ir::SigRef) -> ir::FuncRef {
        let function = &mut *self.cursor.func;
        let index = service as u32;
        *self.imports.veneers.entry((index, signature)).or_insert_with(|| {
            let name = function.declare_imported_user_function(ir::UserExternalName::new(0, index));
            let name = ir::ExternalName::user(name);
            function.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }

    pub(super) fn activation(&mut self, site: SiteId) -> u32 {
        if let Some(index) = self.activation_of_site[site.index()] {
            return index;
        }
        let position = self.graph[site];
        let caller = position.caller.map(|caller| self.activation(caller));
        self.tables.activations.push(Activation {
            method: position.method,
            bci: position.bci as u16,
            caller,
        });
        *self.activation_of_site[site.index()].insert(self.tables.activations.len() as u32 - 1)
    }

    pub(super) fn call(&mut self, callee: Callee, node: &Node) -> Option<ir::Value> {
        let mut args = self.values(&node.args);
        if !matches!(callee, Callee::C { .. }) {
            args.iter_mut().for_each(|arg| *arg = self.bits(*arg));
        }
        let entry = match callee {
            Callee::C { stack_words, is_safe } => return self.call_c(&args, stack_words, is_safe, node),
            Callee::Runtime(runtime) => return self.call_service(Service::for_runtime(runtime), &args, node),
            Callee::Interface(declared) => {
                let [method, entry] = self.select_from_interface(args[0], declared);
                args.insert(0, method);
                entry
            }
            Callee::Direct(method) => {
                args.insert(0, self.word(method.address()));
                self.entry_of(args[0])
            }
            Callee::Virtual(declared) => {
                let method = match declared.dispatch_index() {
                    Some(index) => {
                        let class = self.class_of(args[0]);
                        let vtable = self.read(WORD, class, offset_of!(Class, vtable));
                        self.read(WORD, vtable, index as usize * 8)
                    }
                    None => self.word(declared.address()),
                };
                args.insert(0, method);
                self.entry_of(method)
            }
            Callee::Indirect => self.entry_of(args[0]),
        };
        self.tables.calls_java = true;
        let result = (node.ty != Type::Void).then(|| passing_type(node.ty));
        let safepoint = self.safepoint(node);
        let word = if self.is_rare_call(&args, result) {
            let inst = self.call_through_stub(entry, &args);
            self.after_preserving_call(inst, safepoint);
            result.map(|ty| self.service_result_as(ty))
        } else {
            self.call_plainly(entry, &args, result, safepoint)
        };
        word.map(|word| self.bitcast(word, machine_type(node.ty)))
    }

    /// The method and its entry. Each site has its own search, so that the processor predicts each on its own.
    fn select_from_interface(&mut self, receiver: ir::Value, declared: MethodRef) -> [ir::Value; 2] {
        let ([search, further, done], missing) = ([(); 3].map(|()| self.new_block()), self.cold_block());
        let class = self.class_of(receiver);
        let first = self.read(WORD, class, offset_of!(Class, itables));
        self.jump(search, &[first]);
        self.switch_to(search);
        let table = self.cursor.func.dfg.append_block_param(search, WORD);
        let interface = self.read(WORD, table, offset_of!(InterfaceTable, interface));
        let is_found = Test::Int(IntCC::Equal, interface, self.word(declared.class.address()));
        self.divert(is_found, false, further);
        let methods = self.read(WORD, table, offset_of!(InterfaceTable, methods));
        let index = declared.dispatch_index().expect("any other method is called directly");
        let method = self.read(WORD, methods, index as usize * size_of::<MethodRef>());
        let entry = self.entry_of(method);
        self.jump(done, &[method, entry]);

        self.switch_to(further);
        let next = self.cursor.ins().iadd_imm_u(table, size_of::<InterfaceTable>() as i64);
        self.cursor.ins().brif(interface, search, &[next.into()], missing, &[]);
        self.switch_to(missing);
        let refusal = [declared.address(), code::not_implemented()].map(|address| self.word(address));
        self.jump(done, &refusal);
        self.switch_to(done);
        [(); 2].map(|()| self.cursor.func.dfg.append_block_param(done, WORD))
    }

    fn call_c(
        &mut self,
        args: &[ir::Value],
        stack_words: u8,
        is_safe: bool,
        node: &Node,
    ) -> Option<ir::Value> {
        let stack_words = self.word(stack_words.into());
        let thread = self.pass_in_memory(&[stack_words]);
        self.write(args[0], thread, offset_of!(Thread, service_result));
        // The prologue then checks that the stack's reserve is there for C.
        self.tables.calls_java = true;
        let (stub, safepoint) = (self.word(code::c_call(is_safe)), self.safepoint(node));
        self.call_plainly(stub, &args[1..], None, safepoint)
    }

    fn entry_of(&mut self, method: ir::Value) -> ir::Value {
        self.read(WORD, method, offset_of!(Method, entry))
    }

    fn call_plainly(
        &mut self,
        entry: ir::Value,
        args: &[ir::Value],
        result: Option<ir::Type>,
        safepoint: u32,
    ) -> Option<ir::Value> {
        let (signature, location) =
            (self.signature(CallConv::SystemV, args, result), ir::SourceLoc::new(safepoint));
        let Some(handler) = self.handler else {
            let inst = self.cursor.ins().call_indirect(signature, entry, args);
            self.cursor.func.set_srcloc(inst, location);
            return result.map(|_| self.cursor.func.dfg.first_result(inst));
        };
        let (next, handler) = (self.new_block(), self.successor(handler));
        let dfg = &mut self.cursor.func.dfg;
        let normal =
            ir::BlockCall::new(next, result.map(|_| ir::BlockArg::TryCallRet(0)), &mut dfg.value_lists);
        let thrown = ir::ExceptionTableItem::Default(ir::BlockCall::new(handler, [], &mut dfg.value_lists));
        let table = dfg.exception_tables.push(ir::ExceptionTableData::new(signature, normal, [thrown]));
        let inst = self.cursor.ins().try_call_indirect(entry, args, table);
        self.cursor.func.set_srcloc(inst, location);
        self.switch_to(next);
        result.map(|ty| self.cursor.func.dfg.append_block_param(next, ty))
    }

    fn region(&self, block: Block) -> usize {
        self.cfg.loops_around(block).next().unwrap_or(self.cfg.loops.len())
    }

    pub(super) fn count_calls(&mut self) {
        for &block in &self.cfg.order {
            let ops = self.graph[block].nodes.iter().map(|&value| self.graph[value].op);
            let count = ops.filter(|op| matches!(op, Op::Call(_) | Op::CallLeaf(_))).count();
            let region = self.region(block);
            self.calls[region] += count as f32 * self.share(block).min(1.0);
        }
    }

    /// Whether a call here is rare, and is one that the stub can pass on.
    fn is_rare_call(&self, args: &[ir::Value], result: Option<ir::Type>) -> bool {
        let mut types = args.iter().map(|&arg| self.type_of(arg)).chain(result);
        (self.calls[self.region(self.block)] < RARE || self.share(self.block) < RARE_AMONG_OTHERS)
            && args.len() <= thread::ARGUMENT_REGISTERS
            && types.all(ir::Type::is_int)
    }

    fn call_through_stub(&mut self, function: ir::Value, args: &[ir::Value]) -> ir::Inst {
        let thread = self.pass_in_memory(args);
        self.write(function, thread, offset_of!(Thread, service_result));
        let (signature, stub) =
            (self.signature(CallConv::PreserveAll, &[], None), self.word(code::preserving_call()));
        self.cursor.ins().call_indirect(signature, stub, &[])
    }

    /// Returns the thread, which holds them.
    fn pass_in_memory(&mut self, args: &[ir::Value]) -> ir::Value {
        let thread = self.thread();
        for (index, &arg) in args.iter().enumerate() {
            self.write(arg, thread, offset_of!(Thread, service_arguments) + index * 8);
        }
        thread
    }

    fn after_preserving_call(&mut self, call: ir::Inst, safepoint: u32) {
        self.cursor.func.set_srcloc(call, ir::SourceLoc::new(safepoint));
        if let Some(handler) = self.handler {
            self.tables.safepoints[safepoint as usize].tests_for_exception = true;
            let (thread, handler) = (self.thread(), self.successor(handler));
            let pending = self.read(WORD, thread, offset_of!(Thread, pending));
            let has_thrown = self.against_constant(IntCC::NotEqual, pending, 0);
            self.divert(has_thrown, true, handler);
        }
    }

    /// Calls a service that may safepoint, and returns a word or nothing.
    pub(super) fn call_service(
        &mut self,
        service: Service,
        args: &[ir::Value],
        node: &Node,
    ) -> Option<ir::Value> {
        let safepoint = self.safepoint(node);
        let inst = self.call_preserving(service, args);
        self.after_preserving_call(inst, safepoint);
        (node.ty != Type::Void).then(|| self.service_result())
    }

    pub(super) fn call_preserving(&mut self, service: Service, args: &[ir::Value]) -> ir::Inst {
        if !args.is_empty() {
            self.pass_in_memory(args);
        }
        let signature = self.signature(CallConv::PreserveAll, &[], None);
        let veneer = self.veneer(service, signature);
        self.cursor.ins().call(veneer, &[])
    }

    /// What the last service returned.
    pub(super) fn service_result(&mut self) -> ir::Value {
        self.service_result_as(WORD)
    }

    fn service_result_as(&mut self, ty: ir::Type) -> ir::Value {
        let thread = self.thread();
        self.read(ty, thread, offset_of!(Thread, service_result))
    }

    /// Fills `slow` with a call that may safepoint, and continues where that meets the `fast` paths.
    /// If they carry a word, the call's result stands in for it.
    pub(super) fn rejoin_after_safepoint(
        &mut self,
        mut fast: Vec<Arrival>,
        slow: ir::Block,
        node: &Node,
        service: Service,
        args: &[ir::Value],
    ) -> Option<ir::Value> {
        let is_cold = self.is_cold(self.block);
        self.switch_to(slow);
        let result = self.call_service(service, args, node);
        if node.state.is_some() {
            self.check_assumptions(node);
        }
        fast.push(self.arrival(result.into_iter().collect(), f32::MIN_POSITIVE));
        self.join(fast, is_cold).pop()
    }

    pub(super) fn throw(&mut self, exception: ir::Value) {
        self.call_preserving(Service::Throw, &[exception]);
        self.cursor.ins().trap(NEVER_REACHED);
    }

    /// Ends the block with the exit that has this index.
    pub(super) fn call_deoptimizer(&mut self, exit: ir::Value) {
        let signature = self.signature(CallConv::PreserveAll, &[exit], None);
        let veneer = self.veneer(Service::Deoptimize, signature);
        self.cursor.ins().call(veneer, &[exit]);
        self.cursor.ins().trap(NEVER_REACHED);
    }

    pub(super) fn call_leaf(&mut self, leaf: &Leaf, node: &Node) -> Option<ir::Value> {
        let args = self.values(&node.args);
        let result = (node.ty != Type::Void).then(|| machine_type(node.ty));
        let address = self.word((leaf.address)());
        if self.is_rare_call(&args, result) {
            self.call_through_stub(address, &args);
            return result.map(|ty| self.service_result_as(ty));
        }
        let signature = self.signature(CallConv::SystemV, &args, result);
        let inst = self.cursor.ins().call_indirect(signature, address, &args);
        self.cursor.func.dfg.inst_results(inst).first().copied()
    }

    pub(super) fn take_exception(&mut self) -> ir::Value {
        let (thread, null) = (self.thread(), self.word(0));
        let exception = self.read(WORD, thread, offset_of!(Thread, pending));
        self.write(null, thread, offset_of!(Thread, pending));
        exception
    }
}
