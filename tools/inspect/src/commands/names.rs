//! Objects, fields, stacks and paths in words.

use molt_dump::{Class, Field, Frame, Shape, Stack};
use serde_json::{Value, json};

use super::report::hex;
use crate::dump::{Dump, java_name};
use crate::graph::{Edge, Held};
use crate::objects::{ARRAY_BASE, Object};
use crate::retention::{Grip, Links, Node, ROOT};

/// A path in one line shows no more steps than these.
const MOST_STEPS: usize = 4;

impl Dump {
    pub(super) fn class_with(&self, address: u64, part: impl Fn(&Class) -> u64) -> Option<&Class> {
        self.snapshot.classes.iter().find(|&class| address != 0 && self.current(part(class)) == address)
    }

    pub(super) fn classes_named(&self, name: &str) -> impl Iterator<Item = &Class> {
        self.snapshot.classes.iter().filter(move |class| class.name == name || java_name(class) == name)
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

    pub(super) fn edge_name(&self, holder: Option<Object<'_>>, edge: Edge<'_>) -> String {
        match edge {
            Edge::Slot(offset) => holder.map(|holder| self.slot_name(holder, offset)).unwrap_or_default(),
            Edge::Referent(shape) => format!("the referent of a {shape:?}"),
            Edge::Class => "the class of that instance".into(),
            Edge::Pool(pool) => format!("the {}", pool.name),
            Edge::Thread => "a live thread".into(),
            Edge::Stack(stack, frame, held) => {
                let what = match held {
                    Held::Reference if frame.is_some() => "a variable of",
                    Held::Reference => "a handle, monitor or variable of",
                    Held::RunningClass => "the class of a method of",
                    Held::CodeConstant => "a constant in the compiled code of",
                };
                let frame = frame.map(|frame| format!("frame {} in ", self.frame_name(frame)));
                format!("{what} {}{}", frame.unwrap_or_default(), self.stack_name(stack))
            }
        }
    }
}

impl Links<'_> {
    /// The most lasting of the ways in which `holder` holds `held`.
    pub(super) fn step_name(&self, holder: Node, held: Node) -> Option<String> {
        let holder = (holder != ROOT).then(|| self.dump.object(self.address(holder)).ok()).flatten();
        let mut edges = Vec::new();
        let mut note = |edge, target| edges.extend((target == self.address(held)).then_some(edge));
        match holder {
            Some(holder) => self.graph.each_edge(holder, &mut note),
            None => self.graph.each_root(&mut note),
        }
        Some(self.dump.edge_name(holder, edges.into_iter().min_by_key(|&edge| Grip::of(edge))?))
    }

    /// Which step is the last that is a static field.
    pub(super) fn last_static(&self, path: &[(Node, Node)]) -> Option<usize> {
        path.iter().rposition(|(holder, _)| self.statics.contains_key(holder))
    }

    /// A path in one line, from its last static field or else from its root.
    pub(super) fn holding(&self, path: &[(Node, Node)]) -> String {
        let path = &path[self.last_static(path).unwrap_or(0)..];
        let name = |&(holder, held): &(Node, Node)| {
            let name = self.step_name(holder, held).unwrap_or_default();
            match (self.statics.get(&holder), name.strip_prefix("static field ")) {
                (Some(class), Some(field)) => format!("static field {}.{field}", java_name(class)),
                (Some(class), None) => format!("{name} of the statics of {}", java_name(class)),
                (None, _) => name,
            }
        };
        let names =
            path.iter().take(MOST_STEPS).map(name).chain((path.len() > MOST_STEPS).then(|| "...".into()));
        names.collect::<Vec<_>>().join(", ")
    }
}
