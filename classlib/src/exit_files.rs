//! Files by which tools find the process, and which it removes as it exits.

use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;

/// `None` once they have been removed.
pub struct ExitFiles(Mutex<Option<Vec<PathBuf>>>);

impl Default for ExitFiles {
    fn default() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }
}

impl ExitFiles {
    /// Has `create` make the file at `path`, unless it is too late to remove it.
    pub fn add<R>(&self, path: &Path, create: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        let mut paths = self.0.lock();
        let paths = paths.as_mut().ok_or(io::ErrorKind::Interrupted)?;
        create().inspect(|_| paths.push(path.into()))
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.lock().iter().flatten().any(|added| added == path)
    }

    pub fn remove_all(&self) {
        self.0.lock().take().into_iter().flatten().for_each(|path| _ = fs::remove_file(path));
    }
}
