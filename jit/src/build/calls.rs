//! Finds what a call runs: from the receiver's known class, from the loaded class hierarchy or from the
//! profile. Each function here leaves the result on the stack.

use std::mem::offset_of;

use molt_classfile::{InvokeKind, Kind, MethodDescriptor};
use molt_vm::engine::code::Loss;
use molt_vm::heap::Root;
use molt_vm::model::{Body, CallTarget, Class};
use molt_vm::runtime::{link, resolve};
use molt_vm::{ClassRef, MethodRef, Obj};

use super::frame::Path;
use super::types::{Receivers, declared_info};
use super::{Builder, Step, type_of};
use crate::mir::{Callee, Condition, MemoryKind, OnNull, Op, Reason, Type, TypeTest, Value};

/// A class with less of a site's receivers than this is not tested for while others remain.
const WORTH_TESTING: f32 = 0.3;

impl Builder<'_> {
    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Step {
        let from = self.scope.method;
        let target = self.linked(match kind {
            InvokeKind::Dynamic => resolve::resolved_call_site(from, self.scope.bci as u16),
            _ => resolve::resolved_call(from.class, kind, index),
        })?;
        let (CallTarget::Direct(method)
        | CallTarget::Virtual { declared: method, .. }
        | CallTarget::Interface { declared: method, .. }
        | CallTarget::Adapted { adapter: method, .. }) = target;
        self.require_linked(method.class)?;
        if let CallTarget::Adapted { appendix: Some(appendix), .. } = target {
            let appendix = self.object(appendix.get(self.t).map(Obj::local));
            self.push(appendix);
        }
        let args = self.pop_many(method.argument_count.into());
        if kind.has_receiver() {
            self.check_not_null(args[0])?;
        }
        match target {
            CallTarget::Direct(_) if method.is_static() => self.initialize(method.class)?,
            CallTarget::Virtual { .. } => return self.dispatch(None, method, &args),
            CallTarget::Interface { interface, .. } => {
                // Dispatch checks only for the interface that declares the method.
                let is_checked = interface == method.class && method.dispatch_index().is_some();
                return self.dispatch((!is_checked).then_some(interface), method, &args);
            }
            _ => {}
        }
        self.call_direct(method, &args)
    }

    /// Calls this very method, by an intrinsic or by inlining if it can.
    pub(super) fn call_direct(&mut self, method: MethodRef, args: &[Value]) -> Step {
        self.keep_loaded(method.class);
        if let Body::Polymorphic(sort) = method.body {
            return self.call_polymorphic(sort, method, args);
        }
        if let Some(step) = self.try_intrinsic(method, args) {
            return step;
        }
        let is_whole = self.should_inline(method);
        if is_whole || self.often_returns_early(method) {
            return self.inline(method, args, is_whole);
        }
        self.emit_call(Callee::Direct(method), method, args);
        Ok(())
    }

    pub(super) fn emit_call(&mut self, callee: Callee, method: MethodRef, args: &[Value]) {
        let result = self.effect(Op::Call(callee), type_of(method.result), args);
        // A polymorphic method's descriptor is shared by calls that agree only in their basic types.
        if method.result != Kind::Void && !matches!(method.body, Body::Polymorphic(_)) {
            self.asm.graph[result].info =
                declared_info(method.class, MethodDescriptor::new(method.descriptor()).result());
        }
        self.push(result);
    }

    /// Calls what the non-null receiver selects. The receiver must also implement `interface`.
    pub(super) fn dispatch(
        &mut self,
        interface: Option<ClassRef>,
        declared: MethodRef,
        args: &[Value],
    ) -> Step {
        let receiver = args[0];
        let select = |class: ClassRef| {
            let fits = class.is_subtype_of(declared.class)
                && interface.is_none_or(|interface| class.is_subtype_of(interface));
            fits.then(|| class.select(declared))?
        };
        let known = self.asm.reference(receiver);
        if let Some(target) = known.exact_class().and_then(select) {
            return self.call_direct(target, args);
        }
        let bound = known.class.filter(|class| class.is_subtype_of(declared.class) && !class.is_interface());
        let bound = bound.or(Some(declared.class).filter(|class| !class.is_interface()));
        if let Some((target, assumption)) =
            bound.and_then(|bound| link::unique_target(self.t, bound, declared))
            && (assumption.is_none()
                || self.budget.may_risk(Loss::Assumption) && self.may_guess_at(target.class))
        {
            self.check_interface(receiver, interface)?;
            assumption.into_iter().for_each(|assumption| self.assume(assumption, receiver));
            return self.call_direct(target, args);
        }

        let Receivers { classes, is_complete } = self.profiled_classes(receiver);
        let mut guesses: Vec<_> =
            classes.iter().filter_map(|&(class, share)| Some((class, select(class)?, share))).collect();
        let is_complete = is_complete
            && guesses.len() == classes.len()
            && guesses.iter().all(|guess| self.should_inline(guess.1));
        // A direct call is no cheaper than one through the vtable, but it does save searching for an interface.
        let mut pays = |target: MethodRef| {
            declared.class.is_interface() || self.should_inline(target) || self.is_intrinsic(target)
        };
        guesses.retain(|&(_, target, share)| is_complete || share >= WORTH_TESTING && pays(target));

        let (mut results, mut remaining) = (Vec::new(), 1.0);
        for (position, &(class, target, share)) in guesses.iter().enumerate() {
            let is_class = self.test(receiver, TypeTest { class, exact: true, null: OnNull::Impossible });
            if is_complete && position + 1 == guesses.len() {
                let step =
                    self.guard(is_class, Reason::ClassCheck).and_then(|()| self.call_direct(target, args));
                results.extend(step.ok().map(|()| self.suspend()));
                return self.join(results);
            }
            let [matched, other] = self.split(is_class, f32::min(share / remaining, 0.99));
            remaining -= share;
            results.extend(self.along(matched, |this| this.call_direct(target, args)));
            let Some(other) = other else { return self.join(results) };
            self.resume(other);
        }
        if self.check_interface(receiver, interface).is_ok() {
            let callee = match declared.dispatch_index() {
                None => Callee::Direct(declared),
                Some(_) if declared.class.is_interface() => Callee::Interface(declared),
                Some(_) => Callee::Virtual(declared),
            };
            if matches!(callee, Callee::Virtual(_))
                && declared.body == Body::Native
                && declared.name() == "hashCode"
                && self.is_intrinsic(declared)
            {
                results.extend(self.call_if_not_overridden(declared, args));
            }
            self.emit_call(callee, declared, args);
            results.push(self.suspend());
        }
        self.join(results)
    }

    /// Expands a native method where the receiver inherits it, and returns that path. The other goes on.
    fn call_if_not_overridden(&mut self, declared: MethodRef, args: &[Value]) -> Option<Path> {
        let (class, index) = (self.class_of(args[0]), declared.dispatch_index()? as usize);
        let vtable = self.load_metadata(class, MemoryKind::I64, offset_of!(Class, vtable));
        let selected = self.load_metadata(vtable, MemoryKind::I64, index * size_of::<MethodRef>());
        let pointer = self.asm.graph.floating(Op::Method(declared), Type::I64);
        let is_inherited = self.asm.compare(Condition::Equal, selected, pointer);
        self.asm.decide(is_inherited).is_none().then_some(())?;
        let [inherited, overridden] = self.split(is_inherited, 0.3);
        let result = self.along(inherited, |this| this.call_direct(declared, args));
        self.resume(overridden.expect("the test is undecided"));
        result
    }

    fn check_interface(&mut self, receiver: Value, interface: Option<ClassRef>) -> Step {
        let Some(interface) = interface else { return Ok(()) };
        let implements = self.test_type(receiver, interface, OnNull::Impossible);
        self.guard(implements, Reason::Unsupported)
    }
}
