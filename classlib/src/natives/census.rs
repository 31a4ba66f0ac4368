//! Accounts for every native method of the JDK, and for every function that its libraries want of the VM.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

use molt_classfile::{AccessFlags, Checks, ClassFile, Kind, MethodDescriptor, MethodInfo};

use super::bindings_of;
use crate::image::Image;
use crate::jdk::Jdk;
use crate::{jni, libjvm};

/// Natives, by the start of their name, that need no function of that name.
const NEEDLESS: &[&str] = &[
    // libnio registers these.
    "java/nio/MappedMemoryUtils.",
    // Only for other systems, so that HotSpot lacks them too.
    "com/sun/security/auth/module/NTSystem.",
    "sun/jvm/hotspot/debugger/",
    "sun/font/FileFontStrike._getGlyphImageFromWindows",
    "sun/nio/ch/Net.discardOOB",
    "sun/security/krb5/",
    // No library has these, and they are only for a display or never called.
    "sun/java2d/loops/TransformBlit.",
    "sun/java2d/xr/",
];

/// libmanagement's table of the VM's functions. Molt fills it with refusals.
const MANAGEMENT_TABLE: &str = "jmm_interface";

fn libraries(jdk: &Jdk) -> impl Iterator<Item = PathBuf> {
    let files = std::fs::read_dir(jdk.library_directory()).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "so"))
}

/// What one of binutils prints about a library.
fn ask(tool: &str, flags: [&str; 2], library: &Path) -> String {
    let output = Command::new(tool).args(flags).arg(library).output().unwrap();
    assert!(output.status.success(), "{tool} failed on {}", library.display());
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn symbols(library: &Path, which: &str) -> Vec<String> {
    let lines = ask("nm", ["--dynamic", which], library);
    lines.lines().filter_map(|line| line.rsplit(' ').next()?.split('@').next().map(String::from)).collect()
}

fn vm_imports(library: &Path) -> impl Iterator<Item = String> + use<> {
    symbols(library, "--undefined-only").into_iter().filter(|name| name.starts_with("JVM_"))
}

/// Each C function of a native method, and something that it uses and Molt lacks, if there is any.
type CFunctions = HashMap<String, Option<String>>;

fn c_functions(jdk: &Jdk) -> CFunctions {
    let lacking: BTreeSet<_> = libjvm::lacking().collect();
    let mut functions = HashMap::new();
    for library in libraries(jdk) {
        functions.extend(symbols(&library, "--defined-only").into_iter().map(|name| (name, None)));
        if !vm_imports(&library).any(|name| lacking.contains(&*name) || name == "JVM_GetManagement") {
            continue;
        }
        let mut current = "";
        let code = ask("objdump", ["--disassemble", "--no-show-raw-insn"], &library);
        for line in code.lines() {
            let Some(name) = line.split(['<', '>']).nth(1).and_then(|label| label.split('@').next()) else {
                continue;
            };
            if line.ends_with(">:") {
                current = name;
            } else if lacking.contains(name) || name.starts_with(MANAGEMENT_TABLE) {
                functions.insert(current.to_owned(), Some(name.to_owned()));
            }
        }
    }
    functions
}

/// What would go wrong at the first call of a native method.
fn fault(class: &ClassFile, method: &MethodInfo, functions: &CFunctions) -> Option<String> {
    let (name, descriptor) = (class.utf8(method.name), class.utf8(method.descriptor));
    let title = format!("{}.{name}{descriptor}", class.name());
    if NEEDLESS.iter().any(|start| title.starts_with(start))
        || name == "registerNatives" && bindings_of(class.name()).next().is_some()
    {
        return None;
    }
    if let Some(binding) = bindings_of(class.name()).find(|binding| binding.names(name, descriptor)) {
        let descriptor = MethodDescriptor::new(descriptor);
        let receiver = (!method.flags.contains(AccessFlags::STATIC)).then_some(Kind::Reference);
        let arguments = receiver.into_iter().chain(descriptor.parameter_kinds());
        return (!binding.fits(arguments, descriptor.result_kind()))
            .then(|| format!("{title} has other types"));
    }
    match jni::symbols(class.name(), name, descriptor).iter().find_map(|symbol| functions.get(symbol)) {
        Some(lacking) => lacking.as_ref().map(|lacking| format!("{title} uses {lacking}")),
        None => Some(format!("{title} has no code")),
    }
}

#[test]
fn every_native_method_is_bound_or_refused_on_purpose() {
    let jdk = Jdk::find().unwrap();
    let (image, functions) = (Image::open(&jdk.image_path()).unwrap(), c_functions(&jdk));
    let (mut natives, mut faults) = (0, Vec::new());
    for bytes in image.classes() {
        let class = ClassFile::parse(bytes.into(), Checks::Off).unwrap();
        for method in class.methods.iter().filter(|method| method.flags.contains(AccessFlags::NATIVE)) {
            natives += 1;
            faults.extend(fault(&class, method, &functions));
        }
    }
    assert!(natives > 1000, "only {natives} native methods were found");
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_stand_in_has_every_function_that_a_library_imports() {
    let defined: BTreeSet<_> = libjvm::symbols().into_iter().map(|(name, _)| name).collect();
    let imported: Vec<_> =
        libraries(&Jdk::find().unwrap()).flat_map(|library| vm_imports(&library)).collect();
    let missing: Vec<_> = imported.iter().filter(|name| !defined.contains(name.as_str())).collect();
    assert!(imported.len() > 100 && missing.is_empty(), "{missing:?} of {} imports", imported.len());
}
