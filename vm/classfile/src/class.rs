//! A class file as the rest of the VM has it: checked, and rid of subroutines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use crate::code::Inlined;
use crate::error::Verdict;
use crate::reader::Reader;
use crate::{Code, FormatError, MethodInfo, Outline, format, subroutines, version};

/// Whether to apply the format checks of JVMS 4.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    /// For the JDK's own classes. Accessors may panic if the file is ill formed.
    Off,
    On,
}

pub struct ClassFile {
    outline: Outline,
    /// For each method with subroutines, by the offset of its attributes: its code without them, or the
    /// failure that the verifier will report.
    inlined: BTreeMap<u32, Verdict<Inlined>>,
}

impl ClassFile {
    pub fn parse(bytes: Cow<'static, [u8]>, checks: Checks) -> Result<ClassFile, FormatError> {
        let outline = Outline::locate(bytes)?;
        if checks == Checks::On {
            format::check(&outline)?;
        }
        let mut class = ClassFile { outline, inlined: BTreeMap::new() };
        if class.major_version < version::JAVA_7 {
            let inline = |method: &MethodInfo| {
                let code = class.code(method).filter(subroutines::occur_in)?;
                Some((method.attributes, subroutines::inline(&class, &code)))
            };
            class.inlined = class.methods.iter().filter_map(inline).collect();
        }
        Ok(class)
    }

    /// The code to run, which never contains `jsr` or `ret`. Abstract and native methods have none.
    pub fn code(&self, method: &MethodInfo) -> Option<Code<'_>> {
        let code = Code::read(self, &mut Reader::new(self.method_attributes(method).get("Code")?)).ok()?;
        Some(match self.inlined(method) {
            Some(Ok(inlined)) => code.replaced_by(inlined),
            _ => code,
        })
    }

    pub(crate) fn inlined(&self, method: &MethodInfo) -> Option<&Verdict<Inlined>> {
        self.inlined.get(&method.attributes)
    }
}

impl Deref for ClassFile {
    type Target = Outline;

    fn deref(&self) -> &Outline {
        &self.outline
    }
}

impl std::fmt::Debug for ClassFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ClassFile").field(&self.name()).finish()
    }
}
