//! `java.lang.Module`, which tells the VM about the module graph, and the boot loader's packages.

use std::collections::BTreeMap;

use molt_classfile::Utf8;
use molt_vm::model::Audience;
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::load::{self, ModuleDeclaration};
use molt_vm::runtime::{JavaString, throw};
use molt_vm::{Local, Result, Thread, Throwable};

use super::loader::internal_name;
use crate::arrays::string_array;
use crate::library::library;

natives! {
    "java/lang/Module" {
        "defineModule0" => define,
        "addReads0" => add_reads,
        "addExports0" => |t: &mut Thread, from: Local, package: Local, to: Local| {
            export(t, from, package, only(t, to))
        },
        "addExportsToAll0" => |t: &mut Thread, from: Local, package: Local| {
            export(t, from, package, Audience::Everyone)
        },
        "addExportsToAllUnnamed0" => |t: &mut Thread, from: Local, package: Local| {
            export(t, from, package, Audience::AllUnnamed)
        },
    }
    "jdk/internal/loader/BootLoader" {
        "setBootLoaderUnnamedModule0" => |t: &mut Thread, module: Local| {
            load::set_boot_unnamed_module(module.get(t))
        },
        "getSystemPackageNames" => boot_package_names,
        "getSystemPackageLocation" => |_: &mut Thread, package: String| {
            boot_packages().remove(&*Utf8::encode(&package))
        },
    }
}

static NAME: KnownField = KnownField::new("java/lang/Module", "name");

fn define(
    t: &mut Thread,
    module: Local,
    is_open: bool,
    version: Option<String>,
    location: Option<String>,
    packages: Option<Local>,
) -> Result<()> {
    let Some(name) = module.get(t).get_ref(&NAME).map(|name| name.to_rust_string()) else {
        return Err(throw(t, Throwable::IllegalArgumentException, "Module name cannot be null"));
    };
    let packages = packages.map(|packages| packages.get(t)).into_iter();
    let packages =
        packages.flat_map(|array| (0..array.length()).filter_map(move |index| array.element(index)));
    let packages = packages.map(internal_name).collect();
    load::define_module(t, module, ModuleDeclaration { name, is_open, version, location, packages })
}

fn only(t: &Thread, module: Local) -> Audience {
    Audience::Only(load::module_of(t, module.get(t)))
}

/// Null stands for every unnamed module.
fn add_reads(t: &mut Thread, from: Local, to: Option<Local>) {
    load::module_of(t, from.get(t)).add_reads(to.map_or(Audience::AllUnnamed, |to| only(t, to)));
}

fn export(t: &Thread, from: Local, package: Local, to: Audience) {
    load::module_of(t, from.get(t)).add_exports(&internal_name(package.get(t)), to);
}

fn boot_packages() -> BTreeMap<Box<Utf8>, String> {
    load::boot_packages().into_iter().chain(library().agents.boot_path.packages()).collect()
}

fn boot_package_names(t: &mut Thread) -> Result<Local> {
    let names: Vec<_> = boot_packages().keys().map(ToString::to_string).collect();
    string_array(t, &names)
}
