//! Imposing and keeping loader constraints (JVMS 5.3.4).

use std::sync::Arc;

use molt_classfile::{MethodDescriptor, Utf8};

use crate::model::{Agreement, ClassRef, Loader, LoaderRef};
use crate::runtime::load::live_class;
use crate::runtime::vm;
use crate::thread::Thread;

/// Only the JDK's own loaders define these, so there is nothing to disagree about.
fn is_reserved(name: &Utf8) -> bool {
    name.starts_with("java/")
}

/// Gives `class`'s name its meaning in `loader`, and returns the meaning, which an earlier class may
/// have given. The error is the class that a constraint demands instead.
pub(crate) fn bind_name(t: &Thread, loader: &Loader, class: ClassRef) -> Result<ClassRef, ClassRef> {
    if is_reserved(&class.name) {
        return Ok(loader.bind_name(class));
    }
    let _atomically = vm().classes.constraining.lock();
    if let Some(earlier) = loader.find_loaded(&class.name) {
        return Ok(earlier);
    }
    if let Some(set) = loader.constraints.root(&class.name) {
        let mut agreement = set.lock();
        if let Some(demanded) = agreed_class(t, &agreement).filter(|&demanded| demanded != class) {
            return Err(demanded);
        }
        *agreement = Agreement::On(class.downgrade());
    }
    Ok(loader.bind_name(class))
}

/// Binds two loaders to agree on each class in a field or method descriptor. The error is the name of
/// one on which they cannot.
pub(crate) fn impose<'d>(t: &Thread, loaders: [LoaderRef; 2], descriptor: &'d Utf8) -> Result<(), &'d Utf8> {
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    let impose_on = |descriptor: &'d Utf8| match class_named_in(descriptor) {
        Some(name) if !is_reserved(name) && !agree(t, loaders, name) => Err(name),
        _ => Ok(()),
    };
    if !descriptor.starts_with("(") {
        return impose_on(descriptor);
    }
    let method = MethodDescriptor::new(descriptor);
    method.parameters().chain([method.result()]).try_for_each(impose_on)
}

fn class_named_in(descriptor: &Utf8) -> Option<&Utf8> {
    let bytes = descriptor.as_bytes().strip_suffix(b";")?;
    Some(Utf8::from_bytes(&bytes[bytes.iter().position(|&byte| byte == b'L')? + 1..]))
}

fn agree(t: &Thread, loaders: [LoaderRef; 2], name: &Utf8) -> bool {
    let _atomically = vm().classes.constraining.lock();
    let loaded = loaders.map(|loader| loader.find_loaded(name));
    if let [Some(first), Some(second)] = loaded {
        return first == second;
    }
    let [mut first, mut second] = loaders.map(|loader| loader.constraints.root_or_new(name));
    // The more widely held set stays the root, so a lasting loader's does not grow a chain of dead ones.
    if Arc::strong_count(&first) <= Arc::strong_count(&second) {
        std::mem::swap(&mut first, &mut second);
    }
    let demanded = [&first, &second].map(|set| agreed_class(t, &set.lock()));
    let mut meanings = loaded.into_iter().chain(demanded).flatten();
    let meaning = meanings.next();
    if meanings.any(|other| Some(other) != meaning) {
        return false;
    }
    *first.lock() = meaning.map_or(Agreement::Open, |class| Agreement::On(class.downgrade()));
    if !Arc::ptr_eq(&first, &second) {
        *second.lock() = Agreement::MergedInto(first);
    }
    true
}

fn agreed_class(t: &Thread, agreement: &Agreement) -> Option<ClassRef> {
    if let Agreement::On(class) = agreement { live_class(t, *class) } else { None }
}
