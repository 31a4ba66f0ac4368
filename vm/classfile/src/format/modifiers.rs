//! Which access flags may be combined (JVMS 4.1, 4.5 and 4.6). Files from before Java 5 get the latitude
//! that HotSpot gives them.

use crate::{AccessFlags as Flags, Outline, version};

fn has_one_visibility(flags: Flags) -> bool {
    (flags & (Flags::PUBLIC | Flags::PROTECTED | Flags::PRIVATE)).bits().count_ones() <= 1
}

/// The flags that came with Java 5, if the class is recent enough to mean them.
fn since_java_5(class: &Outline, flags: Flags) -> Flags {
    if class.major_version >= version::JAVA_5 { flags } else { Flags::empty() }
}

/// `flags` are those of `class` or of one of its inner classes.
pub(super) fn suit_class(class: &Outline, flags: Flags) -> bool {
    if flags.is_interface() {
        flags.is_abstract()
            && !flags.intersects(Flags::FINAL | since_java_5(class, Flags::SUPER | Flags::ENUM))
    } else {
        !flags.contains(Flags::ABSTRACT | Flags::FINAL)
            && !flags.intersects(since_java_5(class, Flags::ANNOTATION))
    }
}

pub(super) fn suit_field(class: &Outline, flags: Flags) -> bool {
    let fits_holder = if class.flags.is_interface() {
        flags.contains(Flags::PUBLIC | Flags::STATIC | Flags::FINAL)
            && !flags.intersects(Flags::TRANSIENT | since_java_5(class, Flags::ENUM))
    } else {
        true
    };
    fits_holder && has_one_visibility(flags) && !flags.contains(Flags::FINAL | Flags::VOLATILE)
}

pub(super) fn suit_method(class: &Outline, flags: Flags) -> bool {
    let strict = if class.major_version < version::JAVA_17 { Flags::STRICT } else { Flags::empty() };
    let needs_body = Flags::FINAL
        | Flags::NATIVE
        | Flags::PRIVATE
        | Flags::STATIC
        | since_java_5(class, Flags::SYNCHRONIZED | strict);
    let fits_holder = if !class.flags.is_interface() {
        true
    } else if class.major_version >= version::JAVA_8 {
        flags.intersects(Flags::PUBLIC | Flags::PRIVATE)
            && !flags.intersects(Flags::FINAL | Flags::NATIVE | Flags::SYNCHRONIZED)
    } else {
        flags.contains(Flags::PUBLIC | Flags::ABSTRACT)
    };
    fits_holder && has_one_visibility(flags) && !(flags.is_abstract() && flags.intersects(needs_body))
}

pub(super) fn suit_constructor(class: &Outline, flags: Flags) -> bool {
    let forbidden = Flags::STATIC | Flags::FINAL | Flags::SYNCHRONIZED | Flags::NATIVE | Flags::ABSTRACT;
    !class.flags.is_interface()
        && has_one_visibility(flags)
        && !flags.intersects(forbidden | since_java_5(class, Flags::BRIDGE))
}
