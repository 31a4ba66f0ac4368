//! Access control (JVMS 5.4.4): run-time packages, modules and nests.

use std::fmt::Display;

use molt_classfile::AccessFlags;

use super::describe::describe_module;
use super::{joint_whereabouts, resolve_class};
use crate::model::{Accessor, ClassRef, MethodRef, Signature};
use crate::runtime::known::KnownClass;
use crate::runtime::load::Blueprint;
use crate::runtime::{Result, Throwable, Thrown, catch, throw, throw_object};
use crate::thread::Thread;

static VIRTUAL_MACHINE_ERROR: KnownClass = KnownClass::new("java/lang/VirtualMachineError");

#[derive(Clone, Copy)]
pub(crate) enum Denial {
    PackagePrivate,
    Unread,
    Unexported,
}

impl Denial {
    /// The whole complaint, if the reason lies in the module graph.
    pub fn explain(self, t: &Thread, name: impl Display, from: Accessor, target: ClassRef) -> Option<String> {
        let (own, other) = (describe_module(t, from), describe_module(t, target.accessor()));
        let reason = match self {
            Self::PackagePrivate => return None,
            Self::Unread => format!("{own} does not read {other}"),
            Self::Unexported => format!("{other} does not export {} to {own}", target.package().dotted()),
        };
        Some(format!("class {name} (in {own}) cannot access class {target} (in {other}) because {reason}"))
    }
}

pub(crate) fn class_access(from: Accessor, target: ClassRef) -> std::result::Result<(), Denial> {
    let target = target.innermost();
    let module = target.module();
    if !target.flags.is_public() {
        from.shares_package_with(&target).then_some(()).ok_or(Denial::PackagePrivate)
    } else if std::ptr::eq(from.module, module) || target.is_primitive() {
        Ok(())
    } else if !from.module.reads(module) {
        Err(Denial::Unread)
    } else {
        module.exports(target.package(), from.module).then_some(()).ok_or(Denial::Unexported)
    }
}

pub(super) fn check_class(t: &mut Thread, from: ClassRef, target: ClassRef) -> Result<()> {
    class_access(from.accessor(), target).map_err(|denial| {
        let target = target.innermost();
        let message = denial.explain(t, from, from.accessor(), target).unwrap_or_else(|| {
            let places = joint_whereabouts(t, target, target.accessor(), from);
            format!("failed to access class {target} from class {from} ({places})")
        });
        throw(t, Throwable::IllegalAccessError, message)
    })
}

/// A field or method, as a symbolic reference found it.
pub(super) struct Member {
    /// The class that the reference names.
    pub named: ClassRef,
    pub declarer: ClassRef,
    pub flags: AccessFlags,
}

impl Member {
    /// `describe` gives the words for the member, such as `field a.B.c`.
    pub fn check(&self, t: &mut Thread, from: ClassRef, describe: impl FnOnce() -> String) -> Result<()> {
        if self.is_accessible(t, from)? {
            return Ok(());
        }
        let visibility = match self.flags {
            flags if flags.is_private() => "private ",
            flags if flags.is_protected() => "protected ",
            _ => "",
        };
        let places = joint_whereabouts(t, from, from.accessor(), self.declarer);
        let message = format!("class {from} tried to access {visibility}{} ({places})", describe());
        Err(throw(t, Throwable::IllegalAccessError, message))
    }

    fn is_accessible(&self, t: &mut Thread, from: ClassRef) -> Result<bool> {
        let Self { named, declarer, flags } = *self;
        if flags.is_public() || from == declarer {
            return Ok(true);
        }
        if flags.is_private() {
            return are_nestmates(t, from, declarer);
        }
        let related = || flags.is_static() || named.is_subtype_of(from) || from.is_subtype_of(named);
        Ok(flags.is_protected() && from.is_subtype_of(declarer) && related() || from.same_package(&declarer))
    }
}

/// A final method of a superclass that the class would override.
pub(crate) fn overridden_final_method(class: &Blueprint) -> Option<MethodRef> {
    let (file, superclass) = class.file().zip(class.superclass)?;
    let overrides = |flags: AccessFlags| !flags.is_static() && !flags.is_private();
    let methods = file.methods.iter().filter(|method| file.utf8(method.name) != "<init>");
    methods.filter(|method| overrides(method.flags)).find_map(|method| {
        let signature = Signature::new(file.utf8(method.name), file.utf8(method.descriptor));
        superclass.ancestry().filter_map(|ancestor| ancestor.method_with(signature)).find(|inherited| {
            let flags = inherited.flags;
            let visible = || {
                flags.is_public()
                    || flags.is_protected()
                    || class.accessor().shares_package_with(&inherited.class)
            };
            flags.is_final() && overrides(flags) && visible()
        })
    })
}

/// A class whose claim to a host does not hold is its own host.
pub fn nest_host(t: &mut Thread, class: ClassRef) -> Result<ClassRef> {
    if let Some(&host) = class.linkage.nest_host.get() {
        return Ok(host);
    }
    let claimed = match class.file().and_then(|file| file.nest_host()) {
        Some(index) => resolve_leniently(t, class, index)?,
        None => None,
    };
    let lists_class = |host: &ClassRef| {
        host.file()
            .is_some_and(|file| file.nest_members().any(|index| *file.class_name(index) == *class.name))
    };
    let host = claimed.filter(|host| host.same_package(&class) && lists_class(host));
    Ok(*class.linkage.nest_host.get_or_init(|| host.unwrap_or(class)))
}

pub fn are_nestmates(t: &mut Thread, first: ClassRef, second: ClassRef) -> Result<bool> {
    Ok(nest_host(t, first)? == nest_host(t, second)?)
}

/// The host of the class's nest, then those of the members that it lists which agree.
pub fn nest_members(t: &mut Thread, class: ClassRef) -> Result<Vec<ClassRef>> {
    let host = nest_host(t, class)?;
    let mut members = vec![host];
    for index in host.file().filter(|_| !host.hidden).into_iter().flat_map(|file| file.nest_members()) {
        if let Some(member) = resolve_leniently(t, host, index)?
            && nest_host(t, member)? == host
        {
            members.push(member);
        }
    }
    Ok(members)
}

/// Swallows every failure but the VM's own.
fn resolve_leniently(t: &mut Thread, from: ClassRef, index: u16) -> Result<Option<ClassRef>> {
    resolve_class(t, from, index).map(Some).or_else(|thrown: Thrown| {
        t.scope(|t| {
            let exception = catch(t, thrown).get(t);
            match VIRTUAL_MACHINE_ERROR.if_loaded() {
                Some(fatal) if exception.is_instance_of(fatal) => Err(throw_object(t, exception)),
                _ => Ok(None),
            }
        })
    })
}
