//! Objects, fields and stacks in words.

use molt_dump::{Class, Field, Frame, Shape, Stack};
use serde_json::{Value, json};

use super::report::hex;
use crate::dump::{Dump, java_name};
use crate::objects::{ARRAY_BASE, Object};

impl Dump {
    pub(super) fn class_with(&self, address: u64, part: impl Fn(&Class) -> u64) -> Option<&Class> {
        self.snapshot.classes.iter().find(|&class| address != 0 && self.current(part(class)) == address)
    }

    pub(super) fn name_of(&self, named: u64) -> Option<String> {
        self.string(self.named_field(named, "name")?)
    }

    /// Its class, and whatever else tells it from its kind.
    pub(super) fn describe(&self, address: u64) -> String {
        let Ok(object) = self.object(address) else { return "no object".into() };
        let name = java_name(object.class);
        let is_named =
            |class: &Class| ["java/lang/Thread", "java/lang/ClassLoader"].contains(&class.name.as_str());
        let detail = match object.class.name.as_str() {
            "java/lang/Class" => self
                .class_with(address, |class| class.mirror)
                .map(|class| format!("class {}", java_name(class))),
            "java/lang/String" => self.string(address).map(|text| format!("{name} {text:?}")),
            "[Ljava/lang/Object;" => self
                .class_with(address, |class| class.statics)
                .map(|class| format!("the statics of {}", java_name(class))),
            _ if self.ancestry(object.class).any(is_named) => {
                self.name_of(address).map(|own| format!("{name} {own:?}"))
            }
            _ => None,
        };
        detail.unwrap_or(name)
    }

    pub(super) fn slot_name(&self, object: Object<'_>, offset: u64) -> String {
        let named =
            |field: &Field| format!("{}field {}", if field.is_static { "static " } else { "" }, field.name);
        let name = match object.class.shape {
            Shape::ReferenceArray => {
                let mut statics = self
                    .class_with(object.address, |class| class.statics)
                    .into_iter()
                    .flat_map(|class| &class.fields);
                let field = statics.find(|field| field.is_static && field.offset == offset);
                field
                    .map(named)
                    .or(Some(format!("element {}", (offset - ARRAY_BASE) >> object.class.element_shift)))
            }
            _ => self.instance_fields(object.class).find(|field| field.offset == offset).map(named),
        };
        name.unwrap_or(format!("the field at offset {offset}"))
    }

    pub(super) fn show_value(&self, letter: char, bits: u64) -> Value {
        match letter {
            'Z' => json!(bits != 0),
            'B' => json!(bits as i8),
            'S' => json!(bits as i16),
            'I' => json!(bits as i32),
            'C' | 'J' => json!(bits as i64),
            'F' => json!(f32::from_bits(bits as u32).to_string()),
            'D' => json!(f64::from_bits(bits).to_string()),
            _ if bits == 0 => json!("null"),
            _ => json!(format!("{} {}", hex(bits), self.describe(bits))),
        }
    }

    pub(super) fn stack_name(&self, stack: &Stack) -> String {
        match (stack.owner, stack.thread) {
            (0, 0) => "a thread of the VM's own".into(),
            (0, thread) => format!("thread {:?}", self.name_of(thread).unwrap_or_default()),
            (owner, _) => format!("the continuation parked in {}", hex(self.current(owner))),
        }
    }

    pub(super) fn frame_name(&self, frame: &Frame) -> String {
        let line = frame.line.map_or(format!("@{}", frame.bci), |line| format!("line {line}"));
        format!("{} {line}", self.method_name(frame.method))
    }
}
