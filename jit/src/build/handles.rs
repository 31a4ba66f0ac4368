//! The calls at the bottom of method handles: `invokeBasic` and the `linkTo*` family.

use molt_vm::MethodRef;
use molt_vm::model::Polymorphic;
use molt_vm::runtime::resolve::member_name;

use super::types::argument_infos;
use super::{Builder, Step, memory_kind, type_of};
use crate::mir::{Access, Alias, Callee, Info, RefInfo, Value};

impl Builder<'_> {
    pub(super) fn call_polymorphic(&mut self, sort: Polymorphic, linker: MethodRef, args: &[Value]) -> Step {
        // What names the target: a handle, which is also its first argument, or a member name, which is none.
        let (name, passed) = match (sort, args) {
            (Polymorphic::InvokeBasic, [handle, ..]) => (*handle, args),
            (_, [rest @ .., member]) => (*member, rest),
            _ => unreachable!("the linker gives a polymorphic method its last argument"),
        };
        let from_handle = sort == Polymorphic::InvokeBasic;
        let constant = self.as_object(name).and_then(|name| member_name::target_of(name, from_handle));
        if let Some(target) = constant.filter(|&target| self.fits(target, linker, passed)) {
            return self.call_constant_target(sort, target, passed);
        }
        match sort {
            Polymorphic::InvokeBasic | Polymorphic::LinkToStatic => {}
            Polymorphic::LinkToSpecial => self.check_not_null(passed[0])?,
            Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => {
                self.emit_call(Callee::Direct(linker), linker, args);
                return Ok(());
            }
        }
        let path = self.linked(member_name::path_to_target(from_handle))?;
        self.check_not_null(name)?;
        let target = path.iter().fold(name, |base, field| {
            self.load(Access::new(memory_kind(field.kind), Alias::Any, field.offset() as i32), &[base])
        });
        self.emit_call(Callee::Indirect, linker, &[&[target], passed].concat());
        Ok(())
    }

    /// Lambda forms may hold calls, never executed, whose types do not match.
    fn fits(&self, target: MethodRef, linker: MethodRef, args: &[Value]) -> bool {
        let types = args.iter().map(|&arg| self.asm.graph[arg].ty);
        target.argument_kinds().map(type_of).eq(types) && type_of(target.result) == type_of(linker.result)
    }

    fn call_constant_target(&mut self, sort: Polymorphic, target: MethodRef, args: &[Value]) -> Step {
        self.keep_loaded(target.class);
        self.require_linked(target.class)?;
        if sort != Polymorphic::InvokeBasic {
            // The handle has cast its arguments, though the bytecode no longer shows it.
            for (&arg, info) in args.iter().zip(argument_infos(target)) {
                if let Info::Ref(info) = info {
                    self.asm.learn(arg, Info::Ref(RefInfo { non_null: false, ..info }));
                }
            }
        }
        if !target.is_static() {
            self.check_not_null(args[0])?;
        }
        match sort {
            Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => self.dispatch(None, target, args),
            _ => self.call_direct(target, args),
        }
    }
}
