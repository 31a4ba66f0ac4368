//! Finds the installed JDK whose class library Molt runs.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The only Java feature release whose class library Molt can boot.
pub const FEATURE_RELEASE: u32 = 25;

/// The file that marks a home which `--make-home` made. It holds the path of the JDK behind it.
pub const MADE_FROM: &str = ".molt-home";

/// The home directory of a JDK of the right release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jdk {
    home: PathBuf,
    /// The made home whose launcher started this process.
    made_home: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum JdkError {
    #[error("no JDK {FEATURE_RELEASE} found: pass --jdk DIR, set MOLT_JDK, or let `./dev run` install one")]
    NotFound,
    #[error(
        "{0} is not a JDK: give the directory that holds `release` and `lib/modules` of a JDK {FEATURE_RELEASE}"
    )]
    NotAJdk(PathBuf),
    #[error("{home} is JDK {release}: point --jdk or MOLT_JDK at a JDK {FEATURE_RELEASE}")]
    WrongRelease { home: PathBuf, release: u32 },
    #[error(
        "{home} was made from {jdk}, which is no longer a JDK {FEATURE_RELEASE}: make it again with --make-home"
    )]
    Gone { home: PathBuf, jdk: PathBuf },
}

impl Jdk {
    /// Takes the JDK at `home`, or the one behind it if that is a made home.
    pub fn at(home: &Path) -> Result<Jdk, JdkError> {
        match fs::read(home.join(MADE_FROM)).map(|path| PathBuf::from(OsString::from_vec(path))) {
            Ok(jdk) => Jdk::installed_at(&jdk).map_err(|_| JdkError::Gone { home: home.to_owned(), jdk }),
            Err(_) => Jdk::installed_at(home),
        }
    }

    /// Takes the JDK behind a made home, which programs then see in its place.
    pub fn through(made_home: &Path) -> Result<Jdk, JdkError> {
        Ok(Jdk { made_home: Some(made_home.to_owned()), ..Jdk::at(made_home)? })
    }

    fn installed_at(home: &Path) -> Result<Jdk, JdkError> {
        let not_a_jdk = || JdkError::NotAJdk(home.to_owned());
        let release = feature_release(home).ok_or_else(not_a_jdk)?;
        if release != FEATURE_RELEASE {
            return Err(JdkError::WrongRelease { home: home.to_owned(), release });
        }
        let jdk = Jdk { home: home.canonicalize().map_err(|_| not_a_jdk())?, made_home: None };
        if jdk.image_path().is_file() { Ok(jdk) } else { Err(not_a_jdk()) }
    }

    /// Takes the JDK that `MOLT_JDK` names, or else the first that fits in the usual places.
    pub fn find() -> Result<Jdk, JdkError> {
        match path_variable("MOLT_JDK") {
            Some(home) => Jdk::at(&home),
            None => usual_homes().find_map(|home| Jdk::at(&home).ok()).ok_or(JdkError::NotFound),
        }
    }

    /// Where it is installed: absolute, and free of symbolic links.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The value of `java.home`.
    pub fn java_home(&self) -> &Path {
        self.made_home.as_ref().unwrap_or(&self.home)
    }

    /// The directory of the JDK's native libraries.
    pub fn library_directory(&self) -> PathBuf {
        self.home.join("lib")
    }

    /// The file of the native library `name`, such as `java` or `nio`.
    pub fn library(&self, name: &str) -> PathBuf {
        self.library_directory().join(format!("lib{name}.so"))
    }

    /// The file that holds the classes of every module.
    pub fn image_path(&self) -> PathBuf {
        self.library_directory().join("modules")
    }
}

/// Lazy, so that start-up pays only for the places before the first hit.
fn usual_homes() -> impl Iterator<Item = PathBuf> {
    let places: [fn() -> Vec<PathBuf>; 4] = [
        || path_variable("JAVA_HOME").into_iter().collect(),
        || home_of_java_on_path().into_iter().collect(),
        system_homes,
        || data_home().map(|data| data.join("molt/jdk")).into_iter().collect(),
    ];
    places.into_iter().flat_map(|place| place())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn home_of_java_on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let java = env::split_paths(&path).map(|directory| directory.join("java")).find(|java| java.is_file())?;
    Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned())
}

fn system_homes() -> Vec<PathBuf> {
    let entries = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten();
    let mut homes: Vec<_> = entries.map(|entry| entry.path()).collect();
    homes.sort();
    homes
}

fn data_home() -> Option<PathBuf> {
    path_variable("XDG_DATA_HOME").or_else(|| Some(path_variable("HOME")?.join(".local/share")))
}

fn feature_release(home: &Path) -> Option<u32> {
    let release = fs::read_to_string(home.join("release")).ok()?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    // Up to Java 8 a version reads 1.8.0.
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn home_of_version(version: &str) -> tempfile::TempDir {
        let home = tempfile::tempdir().unwrap();
        let release = format!("IMPLEMENTOR=\"Someone\"\nJAVA_VERSION=\"{version}\"\n");
        fs::write(home.path().join("release"), release).unwrap();
        fs::create_dir(home.path().join("lib")).unwrap();
        fs::write(home.path().join("lib/modules"), "").unwrap();
        home
    }

    #[test]
    fn takes_any_update_of_the_release() {
        for version in ["25", "25.0.3", "25-ea"] {
            assert!(Jdk::at(home_of_version(version).path()).is_ok(), "{version}");
        }
    }

    #[test]
    fn names_the_release_it_cannot_use() {
        for (version, expected) in [("21.0.2", 21), ("1.8.0_402", 8), ("250", 250)] {
            let error = Jdk::at(home_of_version(version).path()).unwrap_err();
            assert!(matches!(error, JdkError::WrongRelease { release, .. } if release == expected));
        }
    }

    #[test]
    fn refuses_a_home_without_classes() {
        let home = home_of_version("25");
        fs::remove_file(home.path().join("lib/modules")).unwrap();
        assert!(matches!(Jdk::at(home.path()), Err(JdkError::NotAJdk(_))));
        assert!(matches!(Jdk::at(&home.path().join("lib")), Err(JdkError::NotAJdk(_))));
    }
}
