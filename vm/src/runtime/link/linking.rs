//! Linking a class (JVMS 5.4): verifying it and giving it its dispatch tables.

use hashbrown::HashMap;
use molt_classfile::{AlreadyThrown, ClassFile, Hierarchy, Loaded, Utf8, VerifyFailure};

use super::dispatch::{self, Disagreement};
use super::hierarchy;
use crate::model::{ClassRef, ClassState};
use crate::runtime::load::load_class;
use crate::runtime::resolve::{describe_disagreement, describe_method};
use crate::runtime::{Result, Throwable, Thrown, check_stack, throw, vm};
use crate::thread::Thread;

#[inline]
pub fn link(t: &mut Thread, class: ClassRef) -> Result<()> {
    if class.state() >= ClassState::Linked { Ok(()) } else { link_now(t, class) }
}

fn link_now(t: &mut Thread, class: ClassRef) -> Result<()> {
    check_stack(t)?;
    for &supertype in class.superclass.iter().chain(&class.interfaces) {
        link(t, supertype)?;
    }
    if let Some(file) = class.file().filter(|_| !class.linkage.trusted) {
        verify(t, class, file)?;
    }
    prepare(t, class).map_err(|Disagreement { method, overridden, class_name }| {
        let action = format!("selecting overriding method {} for class {class}", describe_method(method));
        let message = describe_disagreement(t, &action, [method.class, overridden.class], &class_name);
        throw(t, Throwable::LinkageError, message)
    })
}

fn prepare(t: &mut Thread, class: ClassRef) -> std::result::Result<(), Disagreement> {
    let _changing =
        vm().classes.linking.try_lock().unwrap_or_else(|| t.blocking(|| vm().classes.linking.lock()));
    if class.state() >= ClassState::Linked {
        return Ok(());
    }
    let tables = dispatch::build(t, class)?;
    let mut broken = Vec::new();
    tables.overridden.iter().for_each(|&method| hierarchy::note_overridden(method, &mut broken));
    if !class.flags.is_abstract() {
        hierarchy::note_instantiable(class, &mut broken);
    }
    tables.install(class);
    if !broken.is_empty() {
        vm().engine.invalidate(t, &broken);
    }
    class.set_state(ClassState::Linked);
    Ok(())
}

pub(crate) fn verify(t: &mut Thread, class: ClassRef, file: &ClassFile) -> Result<()> {
    let mut questions = Questions { t, class, own_name: file.name(), met: HashMap::new() };
    molt_classfile::verify(file, &mut questions).map_err(|failure| match failure {
        VerifyFailure::Rejected(message) => throw(t, Throwable::VerifyError, message),
        VerifyFailure::Malformed(message) => throw(t, Throwable::ClassFormatError, message),
        VerifyFailure::AlreadyThrown => Thrown::already_pending(t),
    })
}

/// Answers the verifier by loading classes as the verified class would.
struct Questions<'a> {
    t: &'a mut Thread,
    class: ClassRef,
    own_name: &'a Utf8,
    /// The verified class's loader keeps each of these loaded.
    met: HashMap<Loaded, ClassRef>,
}

type Answer<T> = std::result::Result<T, AlreadyThrown>;

impl Questions<'_> {
    fn meet(&mut self, class: ClassRef) -> Loaded {
        self.met.insert(Loaded(class.index), class);
        Loaded(class.index)
    }
}

impl Hierarchy for Questions<'_> {
    fn load(&mut self, name: &Utf8) -> Answer<Loaded> {
        let class = match name == self.own_name {
            true => self.class,
            false => load_class(self.t, self.class.loader, name).map_err(|_| AlreadyThrown)?,
        };
        Ok(self.meet(class))
    }

    fn name(&self, class: Loaded) -> Box<Utf8> {
        self.met[&class].name.clone()
    }

    fn is_interface(&self, class: Loaded) -> bool {
        self.met[&class].is_interface()
    }

    fn superclass(&mut self, class: Loaded) -> Option<Loaded> {
        self.met[&class].superclass.map(|superclass| self.meet(superclass))
    }

    fn is_protected_in_other_package(
        &mut self,
        class: &Utf8,
        name: &Utf8,
        descriptor: &Utf8,
    ) -> Answer<bool> {
        if self.class.ancestry().all(|ancestor| *ancestor.name != *class) {
            return Ok(false);
        }
        let loaded = self.load(class)?;
        let class = self.met[&loaded];
        let member = match descriptor.starts_with("(") {
            true => class.find_method(name, descriptor).map(|method| (method.class, method.flags)),
            false => class.find_field(name, descriptor).map(|field| (field.class, field.flags)),
        };
        // Resolution refuses a protected member of a class that only shares a superclass's name.
        Ok(member.is_some_and(|(declarer, flags)| {
            flags.is_protected() && !declarer.same_package(&self.class) && self.class.is_subtype_of(declarer)
        }))
    }
}
