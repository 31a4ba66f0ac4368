//! Resolving references to classes, fields and methods (JVMS 5.4.3).
//!
//! Resolution is remembered and checks access. It does not initialise. Each `resolved_*` twin never
//! loads or runs Java code, and serves the compiler.

use molt_classfile::{AccessFlags, ClassFile, Constant, InvokeKind, Utf8, source_type};

use super::access::{self, Member};
use super::cache::{already_resolved, resolve_once};
use super::describe::describe_conflict;
use super::{describe_disagreement, describe_method, describe_signature, invoke};
use crate::model::{CallTarget, Class, ClassRef, FieldRef, Inherited, MethodRef, STRICT_FINAL_VERSION, Site};
use crate::runtime::link::{constraint, link};
use crate::runtime::load::load_class;
use crate::runtime::{Result, Throwable, throw};
use crate::thread::Thread;

pub(super) fn pool_of(class: &Class) -> &ClassFile {
    class.file().expect("only a declared class has symbolic references")
}

pub fn resolve_class(t: &mut Thread, from: ClassRef, index: u16) -> Result<ClassRef> {
    if let Some(class) = resolved_class(from, index) {
        return Ok(class);
    }
    resolve_once(t, from, Site::Entry(index), |t| {
        let file = pool_of(&from);
        let name = file.class_name(index);
        // A hidden class is in no loader's table.
        let class = if name == file.name() { from.principal() } else { load_class(t, from.loader, name)? };
        access::check_class(t, from, class)?;
        Ok(class)
    })
}

pub fn resolved_class(from: ClassRef, index: u16) -> Option<ClassRef> {
    if index == pool_of(&from).this_class {
        Some(from.principal())
    } else {
        already_resolved(from, Site::Entry(index))
    }
}

/// A symbolic reference whose class is resolved.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    pub class: ClassRef,
    pub name: &'a Utf8,
    pub descriptor: &'a Utf8,
    /// The class whose access rights apply; none for a trusted lookup.
    pub accessor: Option<ClassRef>,
    /// The class whose loader must agree with the member's about the descriptor.
    pub constrained: Option<ClassRef>,
}

impl<'a> Reference<'a> {
    pub fn in_pool(t: &mut Thread, from: &'a Class, index: u16) -> Result<Self> {
        let molt_classfile::Member { class, name, descriptor } = pool_of(from).member(index);
        let class = resolve_class(t, from.this(), class)?;
        let expects_interface = match pool_of(from).constant(index) {
            Constant::Method(_) => false,
            Constant::InterfaceMethod(_) => true,
            _ => class.is_interface(),
        };
        if expects_interface != class.is_interface() {
            let (found, expected) =
                if expects_interface { ("class", "interface") } else { ("interface", "class") };
            let message = format!("Found {found} {class}, but {expected} was expected");
            return Err(throw(t, Throwable::IncompatibleClassChangeError, message));
        }
        Ok(Self {
            class,
            name,
            descriptor,
            accessor: Some(from.principal()),
            constrained: Some(from.principal()),
        })
    }

    pub fn field(self, t: &mut Thread) -> Result<FieldRef> {
        let Self { class, name, descriptor, .. } = self;
        let Some(field) = class.find_field(name, descriptor) else {
            let message =
                format!("Class {class} does not have member field '{} {name}'", source_type(descriptor));
            return Err(throw(t, Throwable::NoSuchFieldError, message));
        };
        self.check_member(t, field.class, field.flags, || format!("field {field}"))?;
        Ok(field)
    }

    /// The method that a call of this kind starts from. For a special call it is also the one that runs.
    pub fn method(self, t: &mut Thread, kind: InvokeKind) -> Result<MethodRef> {
        let Self { class, name, descriptor, .. } = self;
        let found = class.find_method(name, descriptor).or_else(|| invoke::polymorphic_method(class, name));
        let Some(method) = found else {
            return Err(throw(t, Throwable::NoSuchMethodError, describe_signature(class, name, descriptor)));
        };
        let flags = if class.is_array() && name == "clone" { AccessFlags::PUBLIC } else { method.flags };
        let checked =
            Self { constrained: self.constrained.filter(|_| !invoke::is_polymorphic(method)), ..self };
        checked.check_member(t, method.class, flags, || format!("method {}", describe_method(method)))?;
        if method.is_static() != (kind == InvokeKind::Static) {
            let expected = match kind {
                InvokeKind::Static => "Expected static",
                InvokeKind::Virtual => "Expecting non-static",
                _ => "Expected instance not static",
            };
            let message = format!("{expected} method {}", describe_method(method));
            return Err(throw(t, Throwable::IncompatibleClassChangeError, message));
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => Ok(method),
            InvokeKind::Special => self.select_special(t, method),
            // Linking numbers the methods.
            InvokeKind::Virtual | InvokeKind::Interface => link(t, method.class).map(|()| method),
        }
    }

    fn check_member(
        self,
        t: &mut Thread,
        declarer: ClassRef,
        flags: AccessFlags,
        describe: impl Fn() -> String,
    ) -> Result<()> {
        if let Some(from) = self.accessor {
            Member { named: self.class, declarer, flags }.check(t, from, &describe)?;
        }
        let Some(from) = self.constrained else { return Ok(()) };
        constraint::impose(t, [from.loader, declarer.loader], self.descriptor).map_err(|name| {
            let message =
                describe_disagreement(t, &format!("resolving {}", describe()), [from, declarer], name);
            throw(t, Throwable::LinkageError, message)
        })
    }

    /// `super.method()` starts from the caller's superclass, whichever ancestor it names.
    fn select_special(self, t: &mut Thread, resolved: MethodRef) -> Result<MethodRef> {
        if resolved.is_constructor() {
            return Ok(resolved);
        }
        let mut start = self.class;
        if let Some(from) = self.accessor.filter(|&from| from != self.class) {
            if !start.is_interface() {
                start = from.superclass.filter(|superclass| superclass.is_subtype_of(start)).unwrap_or(start);
            } else if !from.interfaces.contains(&start) {
                let method = describe_method(resolved);
                let message = format!(
                    "Interface method reference: {method}, is in an indirect superinterface of {from}"
                );
                return Err(throw(t, Throwable::IncompatibleClassChangeError, message));
            }
        }
        let method =
            start.find_method(self.name, self.descriptor).filter(|m| !m.is_static()).unwrap_or(resolved);
        if method.class.is_interface()
            && method.class != start
            && let Some(Inherited::Conflict(first, second)) = start.inherited(method.signature())
        {
            return Err(throw(t, Throwable::IncompatibleClassChangeError, describe_conflict(first, second)));
        }

        Ok(method)
    }
}

pub fn resolve_field(
    t: &mut Thread,
    from: MethodRef,
    index: u16,
    is_static: bool,
    is_write: bool,
) -> Result<FieldRef> {
    let class = from.class;
    let field =
        resolve_once(t, class, Site::Entry(index), |t| Reference::in_pool(t, &class, index)?.field(t))?;
    match misuse(field, from, is_static, is_write) {
        Some((error, message)) => Err(throw(t, error, message)),
        None => Ok(field),
    }
}

pub fn resolved_field(from: MethodRef, index: u16, is_static: bool, is_write: bool) -> Option<FieldRef> {
    let field = already_resolved(from.class, Site::Entry(index))?;
    misuse(field, from, is_static, is_write).is_none().then_some(field)
}

/// What is wrong with an instruction's use of a field, which other instructions may use rightly.
fn misuse(field: FieldRef, from: MethodRef, is_static: bool, is_write: bool) -> Option<(Throwable, String)> {
    let (sort, initializer) = if is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    if field.is_static() != is_static {
        return Some((Throwable::IncompatibleClassChangeError, format!("Expected {sort} field {field}")));
    }
    let place = if !is_write || !field.flags.is_final() {
        return None;
    } else if from.class.principal() != field.class {
        format!("class ({}) than the field's declaring class", from.class)
    } else if pool_of(&from.class).major_version >= STRICT_FINAL_VERSION && from.name() != initializer {
        format!("method ({}) than the initializer method {initializer} ", from.name())
    } else {
        return None;
    };
    let message = format!("Update to {sort} final field {field} attempted from a different {place}");
    Some((Throwable::IllegalAccessError, message))
}

pub fn resolve_call(t: &mut Thread, from: ClassRef, kind: InvokeKind, index: u16) -> Result<CallTarget> {
    resolve_once(t, from, Site::Call(index, kind), |t| {
        let reference = Reference::in_pool(t, &from, index)?;
        let (class, declared) = (reference.class, reference.method(t, kind)?);
        if invoke::is_polymorphic(declared) {
            return invoke::link_polymorphic(t, from, declared, reference.descriptor);
        }
        if kind == InvokeKind::Special && declared.flags.is_abstract() {
            return Err(throw(t, Throwable::AbstractMethodError, describe_method(declared)));
        }
        Ok(match (kind, declared.dispatch_index()) {
            (InvokeKind::Interface, _) => CallTarget::Interface { interface: class, declared },
            (InvokeKind::Virtual, _) if declared.class.is_interface() => {
                CallTarget::Interface { interface: declared.class, declared }
            }
            (InvokeKind::Virtual, Some(index)) if !class.flags.is_final() => {
                CallTarget::Virtual { declared, index }
            }
            _ => CallTarget::Direct(declared),
        })
    })
}

pub fn resolved_call(from: ClassRef, kind: InvokeKind, index: u16) -> Option<CallTarget> {
    already_resolved(from, Site::Call(index, kind))
}
