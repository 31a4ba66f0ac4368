//! Classes as data.

use molt_classfile::Utf8;
use molt_vm::runtime::link::{sole_subtype, unique_target};

use crate::in_vm;
use crate::library::{class, plugin};

#[test]
fn arrays_are_covariant_in_classes_and_in_interfaces() {
    in_vm(|t| {
        for (from, to, expected) in [
            ("Square", "Drawable", true),
            ("Shape", "Square", false),
            ("[[LSquare;", "[[LDrawable;", true),
            ("[[LSquare;", "[Ljava/lang/Cloneable;", true),
            ("[[LSquare;", "[LDrawable;", false),
            ("[[I", "[Ljava/lang/Object;", true),
            ("[I", "[Ljava/lang/Object;", false),
        ] {
            assert_eq!(class(t, from)?.is_subtype_of(class(t, to)?), expected, "{from} to {to}");
        }
        Ok(())
    });
}

#[test]
fn a_subclass_keeps_what_it_inherits_and_ends_assumptions_about_what_it_overrides() {
    in_vm(|t| {
        let (shape, square) = (class(t, "Shape")?, class(t, "Square")?);
        let [area, scale] = [0, 1].map(|index| shape.methods[index].this());
        assert_eq!(
            [square.select(area), square.select(scale)],
            [Some(square.methods[0].this()), Some(scale)]
        );
        assert!(unique_target(t, shape, area).is_none() && sole_subtype(t, shape).is_none());
        assert_eq!(unique_target(t, shape, scale).map(|(target, _)| target), Some(scale));
        assert_eq!(
            square.find_field(Utf8::from_ascii("sides"), Utf8::from_ascii("I")),
            Some(shape.fields[0].this())
        );
        assert!(square.fields[0].offset() >= shape.layout.size as usize);
        Ok(())
    });
}

#[test]
fn one_name_in_two_loaders_is_two_classes() {
    in_vm(|t| {
        let (first, second) = (plugin(t)?, plugin(t)?);
        assert!(first.name == second.name && !first.is_subtype_of(second) && !first.same_package(&second));
        assert_eq!(first.superclass, second.superclass);
        Ok(())
    });
}
