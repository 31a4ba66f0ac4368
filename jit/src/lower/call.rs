//! Calls: to Java methods, to the runtime's services, and to leaf functions.
//!
//! A call that has no handler in this frame is a plain call. The unwinder finds the frame's saved
//! registers in a table, so only a `Catch` needs Cranelift's `try_call`.

use std::mem::offset_of;

use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_codegen::isa::CallConv;
use hashbrown::HashMap;
use molt_vm::code::{self, Activation};
use molt_vm::model::{Class, Method};
use molt_vm::thread::Thread;
use smallvec::SmallVec;

use super::roots::Arrival;
use super::{Lowering, WORD, machine_type, passing_type};
use crate::mir::{Callee, Leaf, Node, Runtime, SiteId, Type};
use crate::runtime::Service;

type Shape = (CallConv, SmallVec<[ir::Type; 8]>, Option<ir::Type>);

/// What the function has declared so far.
#[derive(Default)]
pub struct Imports {
    signatures: HashMap<Shape, ir::SigRef>,
    veneers: HashMap<(u32, ir::SigRef), ir::FuncRef>,
}

#[derive(Clone, Copy)]
enum Destination {
    Address(ir::Value),
    Service(Service),
}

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
        args.iter_mut().for_each(|arg| *arg = self.bits(*arg));
        let destination = match callee {
            Callee::Runtime(runtime) => Destination::Service(match runtime {
                Runtime::NewException(fault) => Service::for_fault(fault),
                Runtime::Initialize => Service::Initialize,
                Runtime::NewMultiArray => Service::NewMultiArray,
                Runtime::RegisterFinalizer => Service::RegisterFinalizer,
            }),
            Callee::Interface(declared) => {
                args.insert(0, self.word(declared.address()));
                Destination::Address(self.word(code::interface_dispatch()))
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
        self.tables.calls_java |= matches!(destination, Destination::Address(_));
        let result = (node.ty != Type::Void).then(|| passing_type(node.ty));
        let word = self.call_at_safepoint(destination, &args, result, node)?;
        Some(self.bitcast(word, machine_type(node.ty)))
    }

    fn entry_of(&mut self, method: ir::Value) -> Destination {
        Destination::Address(self.read(WORD, method, offset_of!(Method, entry)))
    }

    fn call_at_safepoint(
        &mut self,
        destination: Destination,
        args: &[ir::Value],
        result: Option<ir::Type>,
        node: &Node,
    ) -> Option<ir::Value> {
        let safepoint = self.safepoint(node.site.expect("a safepoint has a site"));
        let returned = result.filter(|_| matches!(destination, Destination::Address(_)));
        let signature = self.signature(CallConv::SystemV, args, returned);
        let edges = self.handler.map(|handler| {
            let (next, handler) = (self.new_block(), self.successor(handler));
            let dfg = &mut self.cursor.func.dfg;
            let passed = returned.map(|_| ir::BlockArg::TryCallRet(0));
            let normal = ir::BlockCall::new(next, passed, &mut dfg.value_lists);
            let thrown =
                ir::ExceptionTableItem::Default(ir::BlockCall::new(handler, [], &mut dfg.value_lists));
            (next, dfg.exception_tables.push(ir::ExceptionTableData::new(signature, normal, [thrown])))
        });
        let inst = match (destination, edges) {
            (Destination::Address(to), None) => self.cursor.ins().call_indirect(signature, to, args),
            (Destination::Address(to), Some((_, table))) => {
                self.cursor.ins().try_call_indirect(to, args, table)
            }
            (Destination::Service(service), _) => {
                let veneer = self.veneer(service, signature);
                match edges {
                    None => self.cursor.ins().call(veneer, args),
                    Some((_, table)) => self.cursor.ins().try_call(veneer, args, table),
                }
            }
        };
        self.cursor.func.set_srcloc(inst, ir::SourceLoc::new(safepoint));
        edges.into_iter().for_each(|(next, _)| self.switch_to(next));
        Some(match (returned, edges) {
            (Some(ty), Some((next, _))) => self.cursor.func.dfg.append_block_param(next, ty),
            (Some(_), None) => self.cursor.func.dfg.first_result(inst),
            (None, _) => return result.map(|_| self.service_result()),
        })
    }

    /// Calls a service that has no handler here. Its stub preserves every register, so the paths around
    /// this one need not give any up.
    pub(super) fn call_preserving(&mut self, service: Service, args: &[ir::Value]) -> ir::Inst {
        let signature = self.signature(CallConv::PreserveAll, args, None);
        let veneer = self.veneer(service, signature);
        self.cursor.ins().call(veneer, args)
    }

    /// What the last service returned.
    pub(super) fn service_result(&mut self) -> ir::Value {
        let thread = self.thread();
        self.read(WORD, thread, offset_of!(Thread, service_result))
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
        let result = (node.ty != Type::Void).then_some(WORD);
        self.switch_to(slow);
        let mut result = if self.handler.is_some() {
            self.call_at_safepoint(Destination::Service(service), args, result, node)
        } else {
            let safepoint = self.safepoint(node.site.expect("a safepoint has a site"));
            let inst = self.call_preserving(service, args);
            self.cursor.func.set_srcloc(inst, ir::SourceLoc::new(safepoint));
            result.map(|_| self.service_result())
        };
        if node.state.is_some() {
            self.check_assumptions(node);
        }
        fast.push(self.arrival(result.take().into_iter().collect(), f32::MIN_POSITIVE));
        self.join(fast, is_cold).pop()
    }

    /// Ends the block with a call that never comes back to this frame.
    pub(super) fn leave_by(&mut self, service: Service, arg: ir::Value) {
        let signature = self.signature(CallConv::SystemV, &[arg], None);
        let veneer = self.veneer(service, signature);
        self.cursor.ins().call(veneer, &[arg]);
        self.cursor.ins().trap(ir::TrapCode::unwrap_user(1));
    }

    pub(super) fn call_leaf(&mut self, leaf: &Leaf, node: &Node) -> Option<ir::Value> {
        let args = self.values(&node.args);
        let result = (node.ty != Type::Void).then(|| machine_type(node.ty));
        let (signature, address) =
            (self.signature(CallConv::SystemV, &args, result), self.word((leaf.address)()));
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
