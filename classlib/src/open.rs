//! The class library as the VM sees it: a source of boot classes and of native methods.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::time::Instant;

use molt_classfile::Utf8;
use molt_vm::runtime::native::{BootClass, ClassLibrary, NativeFn};
use molt_vm::{MethodRef, Result, Thread, vm};

use crate::adapt::adapt;
use crate::image::{Image, ImageError};
use crate::launch_options::LaunchOptions;
use crate::libjvm::{self, LibjvmError};
use crate::library::{LIBRARY, Library, State};
use crate::{abi, jni, natives, signals};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Libjvm(#[from] LibjvmError),
}

/// Sets the process up as `java` does, and opens the JDK's classes and native code. A process does this
/// once, before it starts other threads.
pub fn open(options: LaunchOptions) -> std::result::Result<Box<dyn ClassLibrary>, OpenError> {
    let opened = Instant::now();
    signals::prepare();
    molt_host::allow_most_files();
    abi::reset_floating_point();
    let image = Image::open(&options.jdk.image_path())?;
    let libjava = libjvm::install(&options.jdk)?;
    let library = Library { options, image, libjava, opened, state: State::default() };
    Ok(Box::new(Source(LIBRARY.get_or_init(|| library))))
}

struct Source(&'static Library);

impl Source {
    /// A class that `--patch-module` adds to a module of the boot loader, or replaces there.
    fn patched_class(&self, module: &str, name: &Utf8) -> Option<BootClass> {
        let patches =
            self.0.options.properties.iter().filter(|(key, _)| key.starts_with("jdk.module.patch."));
        let paths = patches.filter_map(|(_, patch)| patch.strip_prefix(module)?.strip_prefix('='));
        paths.flat_map(|paths| paths.split(':')).find_map(|path| {
            if Path::new(path).is_file() {
                vm().fatal(format_args!(
                    "Molt cannot patch {module} from a jar: unpack {path} into a directory"
                ));
            }
            let bytes = fs::read(Path::new(path).join(format!("{name}.class"))).ok()?;
            Some(BootClass { bytes: Cow::Owned(bytes), source: Cow::Owned(path.to_owned()) })
        })
    }
}

impl ClassLibrary for Source {
    fn boot_class(&self, module: &str, name: &Utf8) -> Option<BootClass> {
        self.patched_class(module, name).or_else(|| {
            let bytes = self.0.image.class(module, &name.to_str())?;
            Some(BootClass { bytes: adapt(name, bytes), source: Cow::Owned(format!("jrt:/{module}")) })
        })
    }

    fn bind(&self, t: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        natives::find(method).map_or_else(|| jni::bind(t, method), Ok)
    }
}
