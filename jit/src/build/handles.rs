//! The calls at the bottom of method handles: `invokeBasic` and the `linkTo*` family.

use molt_vm::MethodRef;
use molt_vm::link::{self, member_name};
use molt_vm::model::Polymorphic;

use super::types::argument_infos;
use super::{Builder, Step, type_of};
use crate::mir::{Access, Alias, Callee, Info, MemoryKind, RefInfo, Value};

impl Builder<'_> {
    pub(super) fn call_polymorphic(&mut self, sort: Polymorphic, linker: MethodRef, args: &[Value]) -> Step {
        // What names the target: a handle, which is also its first argument, or a member name, which is none.
        let (name, passed) = match (sort, args) {
            (Polymorphic::InvokeBasic, [handle, ..]) => (*handle, args),
            (_, [rest @ .., member]) => (*member, rest),
            _ => unreachable!("the linker gives a polymorphic method its last argument"),
        };
        if let Some(target) =
            self.constant_target(sort, name).filter(|&target| self.fits(target, linker, passed))
        {
            return self.call_constant_target(sort, target, passed);
        }
        let offsets = member_name::offsets_to_target();
        let path = match sort {
            Polymorphic::InvokeBasic => &offsets[..],
            Polymorphic::LinkToStatic => &offsets[2..],
            Polymorphic::LinkToSpecial => self.check_not_null(passed[0]).map(|()| &offsets[2..])?,
            Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => {
                self.emit_call(Callee::Direct(linker), linker, args);
                return Ok(());
            }
        };
        self.check_not_null(name)?;
        let target = path.iter().enumerate().fold(name, |base, (position, &offset)| {
            let kind = if position + 1 < path.len() { MemoryKind::Ref } else { MemoryKind::I64 };
            self.load(Access::new(kind, Alias::Any, offset as i32), &[base])
        });
        self.emit_call(Callee::Indirect, linker, &[&[target], passed].concat());
        Ok(())
    }

    fn constant_target(&self, sort: Polymorphic, name: Value) -> Option<MethodRef> {
        let name = self.as_object(name)?;
        if sort == Polymorphic::InvokeBasic {
            Some(link::method_handle_target(name))
        } else {
            member_name::method_of(name)
        }
    }

    /// Lambda forms may hold calls, never executed, whose types do not match.
    fn fits(&self, target: MethodRef, linker: MethodRef, args: &[Value]) -> bool {
        let types = args.iter().map(|&arg| self.asm.graph[arg].ty);
        target.argument_kinds().map(type_of).eq(types) && type_of(target.result) == type_of(linker.result)
    }

    fn call_constant_target(&mut self, sort: Polymorphic, target: MethodRef, args: &[Value]) -> Step {
        self.keep_loaded(target.class);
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
            Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface => self.call_dispatched(target, args),
            _ => self.call_direct(target, args),
        }
    }
}
