//! The class library as the VM sees it: a source of boot classes and of native methods.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::time::Instant;

use molt_classfile::Utf8;
use molt_vm::runtime::native::{BootClass, ClassBytes, ClassLibrary, Incoming, NativeFn};
use molt_vm::{MethodRef, Result, Thread, vm};

use crate::adapt::adapt;
use crate::agents::{Agents, BadAgent};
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
    #[error(transparent)]
    Agent(#[from] BadAgent),
}

/// Sets the process up as `java` does, and opens the JDK's classes and native code. A process does this
/// once, before it starts other threads.
pub fn open(mut options: LaunchOptions) -> std::result::Result<Box<dyn ClassLibrary>, OpenError> {
    let opened = Instant::now();
    signals::prepare();
    molt_host::allow_most_files();
    abi::reset_floating_point();
    let image = Image::open(&options.jdk.image_path())?;
    let libjava = libjvm::install(&options.jdk)?;
    let agents = Agents::new(&options.agents)?;
    let boot_path = Some(agents.boot_path.to_text()).filter(|path| !path.is_empty());
    options.properties.extend(boot_path.map(|path| ("jdk.boot.class.path.append".into(), path)));
    let library = Library { options, image, agents, libjava, opened, state: State::default() };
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
            Some(BootClass {
                bytes: Cow::Owned(bytes),
                source: Cow::Owned(path.to_owned()),
                is_trusted: true,
            })
        })
    }
}

impl ClassLibrary for Source {
    fn boot_class(&self, module: Option<&str>, name: &Utf8) -> Option<BootClass> {
        let Some(module) = module else { return self.0.agents.boot_path.class(name) };
        self.patched_class(module, name).or_else(|| {
            let bytes = self.0.image.class(module, &name.to_str())?;
            Some(BootClass {
                bytes: adapt(name, bytes),
                source: Cow::Owned(format!("jrt:/{module}")),
                is_trusted: true,
            })
        })
    }

    fn transform(&self, t: &mut Thread, class: Incoming, file: &mut ClassBytes) -> bool {
        self.0.agents.transform(t, class, file)
    }

    fn bind(&self, t: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        let in_rust = natives::find(method).or_else(|| natives::find(self.0.agents.wrapper_of(&method)?));
        in_rust.map_or_else(|| jni::bind(t, method), Ok)
    }
}
