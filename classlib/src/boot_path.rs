//! Where the boot loader looks for the packages that none of its modules has.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use molt_classfile::Utf8;
use molt_vm::runtime::native::BootClass;
use parking_lot::{Mutex, RwLock};

use crate::jar::Jar;

#[derive(Default)]
pub struct BootPath {
    entries: RwLock<Vec<Entry>>,
    /// The entry that gave each package its first class.
    packages: Mutex<BTreeMap<Box<Utf8>, String>>,
}

struct Entry {
    path: String,
    /// `None` for a directory.
    jar: Option<Jar>,
}

impl BootPath {
    /// Adds a jar or a directory.
    pub fn append(&self, path: &str) -> io::Result<()> {
        let jar = (!Path::new(path).is_dir()).then(|| Jar::open(path.as_ref())).transpose()?;
        self.entries.write().push(Entry { path: path.to_owned(), jar });
        Ok(())
    }

    /// As [`BootPath::append`], for an entry that need not exist.
    pub fn append_leniently(&self, path: &str) {
        if let Err(error) = self.append(path)
            && error.kind() != io::ErrorKind::NotFound
        {
            molt_vm::say!("molt: warning: leaving {path} out of the boot class path: {error}");
        }
    }

    /// In the form of a class path.
    pub fn to_text(&self) -> String {
        self.entries.read().iter().map(|entry| &*entry.path).collect::<Vec<_>>().join(":")
    }

    pub fn class(&self, name: &Utf8) -> Option<BootClass> {
        let (bytes, path) =
            self.entries.read().iter().find_map(|it| Some((it.class(name)?, it.path.clone())))?;
        if let Some((package, _)) = name.to_str().rsplit_once('/') {
            self.packages.lock().entry(Utf8::encode(package)).or_insert_with(|| path.clone());
        }
        Some(BootClass { bytes: bytes.into(), source: path.into(), is_trusted: false })
    }

    /// The packages of which a class has been read, and where from.
    pub fn packages(&self) -> BTreeMap<Box<Utf8>, String> {
        self.packages.lock().clone()
    }
}

impl Entry {
    fn class(&self, name: &Utf8) -> Option<Vec<u8>> {
        let Some(jar) = &self.jar else { return fs::read(format!("{}/{name}.class", self.path)).ok() };
        let warn = |error: &io::Error| molt_vm::say!("molt: warning: cannot read {}: {error}", self.path);
        jar.read(&format!("{name}.class")).inspect_err(warn).ok()?
    }
}
