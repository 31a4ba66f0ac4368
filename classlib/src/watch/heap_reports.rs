//! Histograms, heap dumps and the list of class loaders, laid out as HotSpot's for the tools that read them.

use std::cmp::Reverse;
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use molt_gc_api::Cause;
use molt_vm::heap::loader_object;
use molt_vm::observe::{self, dump::while_still};
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::{collect, load, throw};
use molt_vm::{Obj, Result, Thread, Throwable, clock};

use crate::library::library;

static PARENT: KnownField = KnownField::new("java/lang/ClassLoader", "parent");

pub(super) fn histogram(t: &mut Thread, only_live: bool) -> Result<String> {
    if only_live {
        collect(t, Cause::Explicit);
    }
    let damaged =
        |t: &mut Thread| throw(t, Throwable::InternalError, "the heap cannot be walked; try --gc-verify");
    let mut rows = observe::histogram(t).ok_or_else(|| damaged(t))?;
    rows.sort_by_key(|row| Reverse(row.bytes));
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{:-<55}\n", "");
    for (row, rank) in rows.iter().zip(1..) {
        let module = row.module.as_ref().map(|module| format!(" ({module})")).unwrap_or_default();
        text += &format!("{rank:4}: {:13} {:14}  {}{module}\n", row.objects, row.bytes, row.class);
    }
    let (objects, bytes) = rows.iter().fold((0, 0), |sum, row| (sum.0 + row.objects, sum.1 + row.bytes));
    Ok(text + &format!("Total {objects:13} {bytes:14}\n"))
}

/// Writes a new HPROF file and says so, or throws `IOException`.
pub fn dump(t: &mut Thread, file: &str, only_live: bool) -> Result<String> {
    let (path, start) = (Path::new(file), clock::now());
    // Refused before the program has had to stand still for it.
    if path.symlink_metadata().is_ok() {
        return Err(throw(t, Throwable::IOException, format_args!("File exists: {file}")));
    }
    if only_live {
        collect(t, Cause::Explicit);
    }
    let mut written = Ok(());
    t.blocking(|| {
        while_still("a requested heap dump", || written = (library().options.watching.write_heap)(path))
    });
    written.map_err(|problem| throw(t, Throwable::IOException, format_args!("{file}: {problem}")))?;
    let (bytes, seconds) =
        (path.metadata().map_or(0, |file| file.len()), (clock::now() - start) as f64 / 1e9);
    Ok(format!("Dumping heap to {file} ...\nHeap dump file created [{bytes} bytes in {seconds:.3} secs]\n"))
}

/// A loader is named by its identity hash, since it may move.
pub(super) fn loaders(t: &Thread) -> String {
    let (mut totals, mut units) = (HashMap::<_, (usize, usize)>::new(), HashSet::new());
    for class in load::loaded_classes(t) {
        let (classes, bytes) = totals.entry(class.loader).or_default();
        *classes += usize::from(class.file().is_some());
        *bytes += if units.insert(class.unit()) { class.unit().bytes() } else { 0 };
    }
    let mut rows: Vec<_> = totals.into_iter().collect();
    rows.sort_by_key(|&(_, totals)| Reverse(totals));
    let mut text = format!("{:19} {:19} {:>7} {:>10}  Type\n", "ClassLoader", "Parent", "Classes", "Bytes");
    for &(loader, (classes, bytes)) in &rows {
        let object = loader_object(t, loader);
        let [own, parent] =
            [object, object.and_then(|it| it.get_ref(&PARENT))].map(|it| it.map_or(0, Obj::identity_hash));
        let class = object.map_or("<boot class loader>".into(), |object| object.class().to_string());
        text += &format!("{own:#018x}  {parent:#018x}  {classes:7} {bytes:10}  {class}\n");
    }
    let (classes, bytes) = rows.iter().fold((0, 0), |sum, (_, row)| (sum.0 + row.0, sum.1 + row.1));
    text + &format!("Total = {:<31} {classes:7} {bytes:10}\n", rows.len())
}
