//! A made home: a folder in the shape of a JDK, whose launchers run on Molt.
//!
//! Each launcher is a copy of `molt` that knows its part by its own path. A link would lead tools, which
//! find a home from the real path of `bin/java`, out of the folder, and a script would cost a shell.

mod launcher;

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use molt_classlib::jdk::{Jdk, MADE_FROM};

pub use launcher::Launcher;

/// HotSpot and its launchers, which nothing should reach through a made home.
const LEFT_OUT: [&str; 3] = ["bin", "lib/server", "lib/client"];
/// What people edit, as with `keytool -cacerts`. A link would pass the change on to the JDK.
const SETTINGS: [&str; 2] = ["conf", "lib/security"];

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("{0} holds files that Molt did not make: give --make-home a new or empty folder")]
    NotOurs(PathBuf),
    #[error("{0} is inside the JDK: give --make-home a folder elsewhere")]
    InsideJdk(PathBuf),
    #[error("cannot make the home: {0}: {1}")]
    Io(PathBuf, io::Error),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> HomeError {
    |error| HomeError::Io(path.to_owned(), error)
}

/// Makes `folder` a home over `jdk`, and returns its real path. A home that is made again gets new
/// launchers and links, and keeps its settings and whatever was added to it.
pub fn make(folder: &Path, jdk: &Jdk) -> Result<PathBuf, HomeError> {
    let home = std::path::absolute(folder).and_then(|folder| real_path(&folder)).map_err(at(folder))?;
    if home.starts_with(jdk.home()) {
        return Err(HomeError::InsideJdk(home));
    }
    fs::create_dir_all(&home).map_err(at(&home))?;
    let marker = home.join(MADE_FROM);
    if !marker.is_file() && fs::read_dir(&home).map_err(at(&home))?.next().is_some() {
        return Err(HomeError::NotOurs(home));
    }
    // First, so that a home that is left half made can be made again.
    replace(&marker, |new| fs::write(new, jdk.home().as_os_str().as_bytes()))?;
    mirror(jdk.home(), &home, Path::new(""))?;
    write_launchers(jdk, &home.join("bin"))?;
    Ok(home)
}

/// Resolves the links of a path whose last parts may not exist yet.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => Ok(real_path(parent)?.join(name)),
        _ => Err(error),
    })
}

/// Folders are real, so that a file added to one stays out of the JDK.
fn mirror(jdk: &Path, home: &Path, folder: &Path) -> Result<(), HomeError> {
    let source = jdk.join(folder);
    for entry in fs::read_dir(&source).map_err(at(&source))? {
        let name = folder.join(entry.map_err(at(&source))?.file_name());
        let (from, to) = (jdk.join(&name), home.join(&name));
        let is_among = |parts: &[&str]| parts.iter().any(|part| name.starts_with(part));
        if is_among(&LEFT_OUT) {
            continue;
        }
        if from.is_dir() {
            make_folder(&to)?;
            mirror(jdk, home, &name)?;
        } else if name == Path::new("release") {
            replace(&to, |new| fs::copy(&from, new).map(drop))?;
        } else if is_among(&SETTINGS) && fs::File::open(&from).is_ok() {
            if !to.exists() {
                replace(&to, |new| fs::copy(&from, new).map(drop))?;
            }
        } else if to.is_symlink() || !to.exists() {
            replace(&to, |new| symlink(&from, new))?;
        }
    }
    Ok(())
}

fn write_launchers(jdk: &Jdk, bin: &Path) -> Result<(), HomeError> {
    make_folder(bin)?;
    let java = bin.join("java");
    replace(&java, |new| fs::copy("/proc/self/exe", new).map(drop))?;
    let mut tools = launcher::tool_names().filter(|name| jdk.home().join("bin").join(name).exists());
    tools.try_for_each(|name| replace(&bin.join(name), |new| fs::hard_link(&java, new)))
}

fn make_folder(path: &Path) -> Result<(), HomeError> {
    if path.is_symlink() {
        fs::remove_file(path).map_err(at(path))?;
    }
    fs::create_dir_all(path).map_err(at(path))
}

/// Writes beside `path` and renames, which follows no link and disturbs no VM that is running.
fn replace(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), HomeError> {
    let new = path.with_added_extension(format!("new-{}", std::process::id()));
    write(&new).and_then(|()| fs::rename(&new, path)).map_err(|error| {
        let _absent = fs::remove_file(&new);
        at(path)(error)
    })
}
