//! `java.lang.ClassLoader`: defining classes, and finding those that the VM already has.

use molt_classfile::Utf8;
use molt_vm::engine::code::mapped;
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::load::{self, DefineFlags, Definition};
use molt_vm::runtime::{JavaString, link, throw};
use molt_vm::{ClassRef, Local, Obj, Result, Thread, Throwable};

use super::Unused;

natives! {
    "java/lang/ClassLoader" {
        "defineClass0" => define_for_lookup,
        "defineClass1" => define_from_array,
        "defineClass2" => define_from_buffer,
        "findBootstrapClass" => find_boot_class,
        "findLoadedClass0" => find_loaded_class,
    }
    "jdk/internal/misc/Unsafe" {
        "defineClass0" => define_unsafely,
    }
}

static BUFFER_ADDRESS: KnownField<usize> = KnownField::new("java/nio/Buffer", "address");

/// A class's or a package's name, with slashes for its dots.
pub(super) fn internal_name(string: Obj<'_>) -> Box<Utf8> {
    let dotted = string.to_utf8();
    Utf8::boxed(
        dotted.as_bytes().iter().map(|&byte| if byte == b'.' { b'/' } else { byte }).collect::<Vec<_>>(),
    )
}

fn copy_range(t: &mut Thread, array: Local, offset: i32, length: i32) -> Result<Vec<u8>> {
    let bytes = array.get(t).elements::<u8>();
    let range = usize::try_from(offset).ok().zip(usize::try_from(length).ok());
    let copy = range.and_then(|(offset, length)| bytes.get(offset..offset + length)).map(<[u8]>::to_vec);
    let message = format_args!(
        "Array region {offset}..{} out of bounds for length {}",
        i64::from(offset) + i64::from(length),
        array.get(t).length()
    );
    copy.ok_or_else(|| throw(t, Throwable::ArrayIndexOutOfBoundsException, message))
}

fn define(
    t: &mut Thread,
    loader: Option<Local>,
    name: Option<Local>,
    bytes: Vec<u8>,
    how: Definition,
) -> Result<ClassRef> {
    let loader = load::loader_of(t, loader.map(|loader| loader.get(t)));
    let name = name.map(|name| internal_name(name.get(t)));
    load::define_class(t, loader, bytes, Definition { name: name.as_deref(), ..how })
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_for_lookup(
    t: &mut Thread,
    loader: Option<Local>,
    lookup: ClassRef,
    name: Option<Local>,
    array: Local,
    offset: i32,
    length: i32,
    protection_domain: Option<Local>,
    initialize: bool,
    flags: i32,
    class_data: Option<Local>,
) -> Result<ClassRef> {
    let flags = DefineFlags::from_bits_truncate(flags);
    let how =
        Definition { protection_domain, class_data, lookup: Some(lookup), flags, ..Definition::default() };
    let bytes = copy_range(t, array, offset, length)?;
    let class = define(t, loader, name, bytes, how)?;
    if initialize { link::initialize(t, class) } else { link::link(t, class) }?;
    Ok(class)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_from_array(
    t: &mut Thread,
    loader: Option<Local>,
    name: Option<Local>,
    array: Local,
    offset: i32,
    length: i32,
    protection_domain: Option<Local>,
    source: Option<String>,
) -> Result<ClassRef> {
    let bytes = copy_range(t, array, offset, length)?;
    let how = Definition { protection_domain, source: source.as_deref(), ..Definition::default() };
    define(t, loader, name, bytes, how)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_from_buffer(
    t: &mut Thread,
    loader: Option<Local>,
    name: Option<Local>,
    buffer: Local,
    offset: i32,
    length: i32,
    protection_domain: Option<Local>,
    source: Option<String>,
) -> Result<ClassRef> {
    let start = buffer.get(t).get::<usize>(&BUFFER_ADDRESS) + offset as usize;
    let mut bytes = vec![0; length as usize];
    let copy = bytes.as_mut_ptr();
    // SAFETY: `ClassLoader` passes the position and the remaining length of a direct buffer.
    unsafe { mapped::attempt(|| copy.copy_from(start as *const u8, length as usize)) }
        .or_else(|bad| bad.throw(t))?;
    let how = Definition { protection_domain, source: source.as_deref(), ..Definition::default() };
    define(t, loader, name, bytes, how)
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn define_unsafely(
    t: &mut Thread,
    _: Unused,
    name: Option<Local>,
    array: Local,
    offset: i32,
    length: i32,
    loader: Option<Local>,
    protection_domain: Option<Local>,
) -> Result<ClassRef> {
    define_from_array(t, loader, name, array, offset, length, protection_domain, None)
}

fn find_boot_class(t: &mut Thread, name: Option<Local>) -> Result<Option<ClassRef>> {
    let Some(name) = name.map(|name| internal_name(name.get(t))) else { return Ok(None) };
    load::find_boot_class(t, &name)
}

fn find_loaded_class(t: &mut Thread, loader: Local, name: Option<Local>) -> Option<ClassRef> {
    load::find_loaded(&load::loader_of(t, Some(loader.get(t))), &internal_name(name?.get(t)))
}
