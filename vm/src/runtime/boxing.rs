//! Primitives as reflection passes them: in boxes, and widened to the type that is wanted.

use molt_classfile::Kind;

use super::known::{KnownClass, KnownField};
use super::{Result, new_object};
use crate::heap::{Local, Value, get_field, set_field};
use crate::thread::Thread;

struct BoxClass {
    kind: Kind,
    class: KnownClass,
    value: KnownField,
}

impl BoxClass {
    const fn new(kind: Kind, name: &'static str) -> Self {
        Self { kind, class: KnownClass::new(name), value: KnownField::new(name, "value") }
    }
}

static BOXES: [BoxClass; 8] = [
    BoxClass::new(Kind::Int, "java/lang/Integer"),
    BoxClass::new(Kind::Long, "java/lang/Long"),
    BoxClass::new(Kind::Double, "java/lang/Double"),
    BoxClass::new(Kind::Boolean, "java/lang/Boolean"),
    BoxClass::new(Kind::Char, "java/lang/Character"),
    BoxClass::new(Kind::Byte, "java/lang/Byte"),
    BoxClass::new(Kind::Short, "java/lang/Short"),
    BoxClass::new(Kind::Float, "java/lang/Float"),
];

/// A primitive's box. A reference is its own, and `void` has null.
pub fn boxed(t: &mut Thread, kind: Kind, value: Value) -> Result<Option<Local>> {
    let Some(sort) = BOXES.iter().find(|sort| sort.kind == kind) else {
        return Ok(if kind == Kind::Void { None } else { value.reference() });
    };
    let class = sort.class.initialize(t)?;
    let object = new_object(t, class)?;
    let field = sort.value.load(t)?;
    set_field(t, Some(object.get(t)), field, value);
    Ok(Some(object))
}

/// What is in a box, as a `wanted`. `None` if the object is no box, or its value does not widen to that.
pub fn unboxed(t: &Thread, object: Local, wanted: Kind) -> Option<Value> {
    let object = object.get(t);
    let sort = BOXES.iter().find(|sort| sort.class.if_loaded() == Some(object.class()))?;
    widened(get_field(t, Some(object), sort.value.if_loaded()?), sort.kind, wanted)
}

/// An identity or widening primitive conversion (JLS 5.1.2), if there is one.
pub fn widened(value: Value, from: Kind, to: Kind) -> Option<Value> {
    Some(match (value, from, to) {
        _ if from == to => value,
        (_, Kind::Boolean, _) => return None,
        (Value::Int(_), Kind::Byte, Kind::Short) | (Value::Int(_), _, Kind::Int) => value,
        (Value::Int(value), _, Kind::Long) => Value::Long(value.into()),
        (Value::Int(value), _, Kind::Float) => Value::Float(value as f32),
        (Value::Int(value), _, Kind::Double) => Value::Double(value.into()),
        (Value::Long(value), _, Kind::Float) => Value::Float(value as f32),
        (Value::Long(value), _, Kind::Double) => Value::Double(value as f64),
        (Value::Float(value), _, Kind::Double) => Value::Double(value.into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_language_s_nineteen_conversions_widen() {
        let sample = |kind| match kind {
            Kind::Long => Value::Long(1),
            Kind::Float => Value::Float(1.0),
            Kind::Double => Value::Double(1.0),
            _ => Value::Int(1),
        };
        let widens = |from, to| from != to && widened(sample(from), from, to).is_some();
        let pairs = BOXES.iter().flat_map(|from| BOXES.iter().map(|to| (from.kind, to.kind)));
        assert_eq!(pairs.filter(|&(from, to)| widens(from, to)).count(), 19);
        assert!(widens(Kind::Char, Kind::Int) && widens(Kind::Long, Kind::Float));
        assert!(!widens(Kind::Byte, Kind::Char) && !widens(Kind::Char, Kind::Short));
    }
}
