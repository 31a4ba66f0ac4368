//! The two classes of the JDK that Molt changes as it loads them.

use std::borrow::Cow;

use molt_classfile::{AccessFlags, Checks, ClassFile, Utf8};

pub fn adapt(name: &Utf8, class: &'static [u8]) -> Cow<'static, [u8]> {
    let change = match name.as_bytes() {
        b"sun/awt/PlatformGraphicsInfo" => keep_off_the_display,
        b"jdk/jfr/Event" => let_dynamic_events_override,
        _ => return Cow::Borrowed(class),
    };
    let mut class = class.to_vec();
    change(&mut class);
    Cow::Owned(class)
}

/// Makes AWT headless by default, so that images and fonts work on a desktop as they do on a server.
fn keep_off_the_display(class: &mut Vec<u8>) {
    replace_text(class, "DISPLAY", "");
    replace_text(class, "\nNo X11 DISPLAY", "\nMolt does not support windows on a display");
}

/// A text in the constant pool is a tag, a length of two bytes, and then its own bytes.
fn replace_text(class: &mut Vec<u8>, start: &str, text: &str) {
    const TEXT_TAG: u8 = 1;
    let is_wanted = |entry: &[u8]| entry[0] == TEXT_TAG && &entry[3..] == start.as_bytes();
    if let Some(entry) = class.windows(3 + start.len()).position(is_wanted) {
        let end = entry + 3 + usize::from(u16::from_be_bytes([class[entry + 1], class[entry + 2]]));
        class.splice(entry + 1..end, (text.len() as u16).to_be_bytes().into_iter().chain(text.bytes()));
    }
}

/// The classes that `EventFactory` makes override `set`, which counts on the VM to make it not final.
fn let_dynamic_events_override(class: &mut Vec<u8>) {
    let Ok(file) = ClassFile::parse(class.clone().into(), Checks::Off) else { return };
    let Some(set) = file.methods.iter().find(|method| file.utf8(method.name) == "set") else { return };
    let header = |flags: AccessFlags| [flags.bits(), set.name, set.descriptor].map(u16::to_be_bytes).concat();
    let (old, new) = (header(set.flags), header(set.flags - AccessFlags::FINAL));
    if let Some(start) = class.windows(old.len()).position(|bytes| bytes == old) {
        class.splice(start..start + old.len(), new);
    }
}
