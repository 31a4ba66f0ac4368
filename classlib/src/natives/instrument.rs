//! `sun.instrument.InstrumentationImpl`. Most of its natives take the position of their agent.

use std::sync::atomic::Ordering::Relaxed;

use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::{JavaString, load, require, throw};
use molt_vm::{ClassRef, Local, Obj, Result, Thread, Throwable};

use super::Unused;
use crate::agents::append_to_class_path;
use crate::arrays::class_array;
use crate::library::library;

natives! {
    "sun/instrument/InstrumentationImpl" {
        "loadAgent0" => |t: &mut Thread, jar: String| library().agents.load_for_launcher(t, &jar),
        "jarFile" => |_: &mut Thread, _: Unused, agent: i64| library().agents.get(agent).manifest.jar.clone(),
        "isModifiableClass0" => |_: &mut Thread, _: Unused, _: i64, class: ClassRef| class.is_redefinable(),
        "isRetransformClassesSupported0" => |_: &mut Thread, _: Unused, agent: i64| {
            library().agents.get(agent).manifest.can_retransform
        },
        "setHasTransformers" => set_has_transformers::<0>,
        "setHasRetransformableTransformers" => set_has_transformers::<1>,
        "setNativeMethodPrefixes" => set_prefixes,
        "retransformClasses0" => retransform,
        "redefineClasses0" => redefine,
        "getAllLoadedClasses0" => |t: &mut Thread| {
            let classes = load::loaded_classes(t);
            class_array(t, &classes)
        },
        "getInitiatedClasses0" => initiated_classes,
        "getObjectSize0" => |t: &mut Thread, _: Unused, _: i64, object: Local| object.get(t).size() as i64,
        "appendToClassLoaderSearch0" => append_to_search,
    }
}

static DEFINED_CLASS: KnownField = KnownField::new("java/lang/instrument/ClassDefinition", "mClass");
static DEFINED_FILE: KnownField = KnownField::new("java/lang/instrument/ClassDefinition", "mClassFile");

fn set_has_transformers<const SORT: usize>(_: &mut Thread, _: Unused, agent: i64, has: bool) {
    library().agents.get(agent).transformers[SORT].exist.store(has, Relaxed);
}

fn set_prefixes(t: &mut Thread, _: Unused, agent: i64, prefixes: Local, can_retransform: bool) {
    let array = prefixes.get(t);
    let prefixes = (0..array.length()).filter_map(|index| Some(array.element(index)?.to_rust_string()));
    *library().agents.get(agent).transformers[usize::from(can_retransform)].native_prefixes.lock() =
        prefixes.collect();
}

/// Handles to the elements, which keep their classes loaded whatever becomes of the array.
fn elements(t: &mut Thread, array: Local) -> Result<Vec<Local>> {
    (0..array.get(t).length()).map(|index| require(t, array.get(t).element(index).map(Obj::local))).collect()
}

fn retransform(t: &mut Thread, _: Unused, _: i64, classes: Local) -> Result<()> {
    let classes =
        elements(t, classes)?.into_iter().map(|class| (load::class_of_mirror(class.get(t)), None)).collect();
    library().agents.redefine(t, classes)
}

fn redefine(t: &mut Thread, _: Unused, _: i64, definitions: Local) -> Result<()> {
    let definitions = elements(t, definitions)?.into_iter().map(|definition| {
        let part = |field| definition.get(t).get_ref(field).expect("a definition has no null part");
        (load::class_of_mirror(part(&DEFINED_CLASS)), Some(part(&DEFINED_FILE).elements::<u8>().to_vec()))
    });
    let definitions = definitions.collect();
    library().agents.redefine(t, definitions)
}

/// The classes that the loader has given their names, the arrays of those, and the arrays of primitive types.
fn initiated_classes(t: &mut Thread, _: Unused, _: i64, loader: Option<Local>) -> Result<Local> {
    let loader = load::loader_of(t, loader.map(|loader| loader.get(t)));
    let mut classes = load::loaded_classes(t);
    classes.retain(|class| load::find_loaded(&loader, &class.name) == Some(*class));
    class_array(t, &classes)
}

fn append_to_search(t: &mut Thread, _: Unused, _: i64, jar: String, is_for_boot_loader: bool) -> Result<()> {
    if !is_for_boot_loader {
        return append_to_class_path(t, &jar);
    }
    let appended = library().agents.boot_path.append(&jar);
    appended.map_err(|error| {
        throw(t, Throwable::IllegalArgumentException, format_args!("cannot read {jar}: {error}"))
    })
}
