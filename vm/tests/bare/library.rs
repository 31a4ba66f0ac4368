//! The least that the VM needs of a class library, and a few classes to test with.

use molt_classfile::{Kind, Utf8};
use molt_vm::heap::Mirrored;
use molt_vm::model::Audience;
use molt_vm::runtime::load::{self, Definition};
use molt_vm::runtime::native::{BootClass, ClassLibrary, NativeFn};
use molt_vm::runtime::{JavaString, link, new_object};
use molt_vm::{ClassRef, Local, MethodRef, Result, Thread};

/// A class on each line: its name, its supertypes, and after a bar its fields and native methods.
/// `L` is any reference, and the name of an interface ends in `able`.
const CLASSES: &str = "
    java/lang/Object |
    java/lang/Cloneable java/lang/Object |
    java/io/Serializable java/lang/Object |
    java/lang/Class java/lang/Object | classLoader:L module:L componentType:L modifiers:C primitive:Z protectionDomain:L classData:L
    java/lang/String java/lang/Object | value:L coder:B
    java/lang/ClassLoader java/lang/Object | unnamedModule:L parallelLockMap:L loadClass:(Ljava/lang/String;)Ljava/lang/Class;
    java/lang/ref/Reference java/lang/Object | referent:L next:L discovered:L
    java/lang/ref/WeakReference java/lang/ref/Reference |
    Drawable java/lang/Object |
    Shape java/lang/Object Drawable | sides:I next:L area:()I scale:(Ljava/lang/Object;)V
    Square Shape | filled:Z area:()I
    Plugin java/lang/Object |";

fn class_file(name: &str) -> Option<Vec<u8>> {
    let line = CLASSES.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    let (types, members) = line.split_once('|')?;
    let (mut pool, mut entries) = (Vec::new(), 0);
    let mut add = |text: &str, is_class: bool| {
        pool.extend([&[1], &(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat());
        entries += 1;
        if is_class {
            pool.extend([&[7], &u16::to_be_bytes(entries)[..]].concat());
            entries += 1;
        }
        entries
    };
    let mut types = types.split_whitespace().map(|name| add(name, true));
    let flags = if name.ends_with("able") { 0x601 } else { 0x21 };
    let mut body = vec![flags, types.next()?, types.next().unwrap_or(0)];
    let interfaces: Vec<_> = types.collect();
    body.extend([&[interfaces.len() as u16], &interfaces[..]].concat());
    let members = members.split_whitespace().filter_map(|member| member.split_once(':'));
    let (methods, fields): (Vec<_>, Vec<_>) =
        members.partition(|(_, descriptor)| descriptor.starts_with('('));
    for (members, flags) in [(fields, 0x1), (methods, 0x101)] {
        body.push(members.len() as u16);
        for (name, descriptor) in members {
            let descriptor = if descriptor == "L" { "Ljava/lang/Object;" } else { descriptor };
            body.extend([flags, add(name, false), add(descriptor, false), 0]);
        }
    }
    let bytes = |words: &[u16]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    Some([bytes(&[0xcafe, 0xbabe, 0, 69, entries + 1]), pool, bytes(&body), bytes(&[0])].concat())
}

pub struct Tiny;

impl ClassLibrary for Tiny {
    fn boot_class(&self, _: Option<&str>, name: &Utf8) -> Option<BootClass> {
        Some(BootClass {
            bytes: class_file(&name.to_str())?.into(),
            source: "a test".into(),
            is_trusted: true,
        })
    }

    fn bind(&self, _: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        assert!(method.name() == "loadClass", "{method} has no body");
        Ok(|t, mut arguments| {
            // SAFETY: the method takes a loader and a name.
            let [_, name] = [(); 2].map(|()| unsafe { arguments.take(t, Kind::Reference) });
            let name = name.reference().unwrap().get(t).to_rust_string().replace('.', "/");
            Ok(class(t, &name)?.mirror(t).local().into())
        })
    }
}

/// A linked class of the boot loader.
pub fn class(t: &mut Thread, name: &str) -> Result<ClassRef> {
    let class = load::load_class(t, load::boot_loader(), Utf8::from_ascii(name))?;
    link::link(t, class).map(|()| class)
}

pub fn instance(t: &mut Thread, name: &str) -> Result<Local> {
    let class = class(t, name)?;
    new_object(t, class)
}

/// Defines `Plugin` in a loader of its own.
pub fn plugin(t: &mut Thread) -> Result<ClassRef> {
    let loader = instance(t, "java/lang/ClassLoader")?;
    loader.get(t).class().module().add_exports(Utf8::from_ascii("java/lang"), Audience::Everyone);
    let loader = load::loader_of(t, Some(loader.get(t)));
    load::define_class(t, loader, class_file("Plugin").unwrap(), Definition::default())
}
