//! Which final fields really keep their values.

use molt_classfile::{Constant, Instruction};

use super::{Class, Field};

/// From this version on, only an initialiser may write a final field.
pub(crate) const STRICT_FINAL_VERSION: u16 = 53;

impl Field {
    /// Whether not even reflection may change the field.
    pub fn is_trusted_final(&self) -> bool {
        let in_record = || self.class.superclass.is_some_and(|parent| *parent.name == *"java/lang/Record");
        self.flags.is_final() && (self.is_static() || self.class.hidden || in_record())
    }

    /// Whether the field is final, and no bytecode but its initialisers' writes it. In an old class file any
    /// method of the class may.
    pub fn is_set_once(&self) -> bool {
        let rewritten = || self.class.linkage.rewritten_finals.get_or_init(|| rewritten_finals(&self.class));
        self.flags.is_final() && !rewritten().contains(&self.index)
    }
}

fn rewritten_finals(class: &Class) -> Box<[u16]> {
    let Some(file) = class.file().filter(|file| file.major_version < STRICT_FINAL_VERSION) else {
        return Box::default();
    };
    let mut rewritten = Vec::new();
    for method in &class.methods {
        let instructions = method.code().into_iter().flat_map(|code| code.instructions());
        for (_, instruction) in instructions {
            let index = match instruction {
                Instruction::PutStatic(index) if method.name() != "<clinit>" => index,
                Instruction::PutField(index) if method.name() != "<init>" => index,
                _ => continue,
            };
            // By name alone, as the instruction may reach the field through a subclass.
            let Constant::Field(member) = file.constant(index) else { continue };
            let finals = class.fields.iter().filter(|field| field.flags.is_final());
            rewritten.extend(finals.filter(|field| field.name() == member.name).map(|field| field.index));
        }
    }
    rewritten.into()
}
