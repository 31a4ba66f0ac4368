//! The class library as the VM sees it: a source of boot classes and of native methods.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Instant;

use molt_classfile::Utf8;
use molt_vm::native::{BootClass, ClassLibrary, NativeFn};
use molt_vm::{MethodRef, Result, Thread};

use crate::image::{Image, ImageError};
use crate::launch_options::LaunchOptions;
use crate::libjvm::{self, LibjvmError};
use crate::{jni, natives};

static LIBRARY: OnceLock<Library> = OnceLock::new();

pub struct Library {
    pub(crate) options: LaunchOptions,
    pub(crate) image: Image,
    pub(crate) opened: Instant,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Libjvm(#[from] LibjvmError),
}

/// Opens the JDK's classes and native code. A process does this once, as that code keeps statics.
pub fn open(options: LaunchOptions) -> std::result::Result<Box<dyn ClassLibrary>, OpenError> {
    let opened = Instant::now();
    let image = Image::open(&options.jdk.image_path())?;
    libjvm::install(&options.jdk)?;
    Ok(Box::new(LIBRARY.get_or_init(|| Library { options, image, opened })))
}

pub(crate) fn library() -> &'static Library {
    LIBRARY.get().expect("the class library is opened before the VM is made")
}

impl ClassLibrary for &Library {
    fn boot_class(&self, module: Option<&str>, name: &Utf8) -> Option<BootClass> {
        let module = module?;
        let bytes = self.image.class(module, &name.to_str())?;
        Some(BootClass { bytes: Cow::Borrowed(bytes), source: Cow::Owned(format!("jrt:/{module}")) })
    }

    fn bind(&self, t: &mut Thread, method: MethodRef) -> Result<NativeFn> {
        natives::find(method).map_or_else(|| jni::bind(t, method), Ok)
    }
}
