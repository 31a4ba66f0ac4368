//! Objects and handles, and what safe code cannot do to them.

use molt_classfile::Kind;
use molt_gc_api::Cause;
use molt_vm::Value;
use molt_vm::heap::{Ref, TypedField, get_field, set_field};
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::{JavaString, call, collect, new_array, new_array_from, new_string};

use crate::library::{class, instance};
use crate::{in_vm, is_refused};

static SIDES: KnownField<i32> = KnownField::new("Shape", "sides");
static NEXT: KnownField = KnownField::new("Shape", "next");

#[test]
fn a_handle_follows_its_object_as_it_moves() {
    in_vm(|t| {
        let (square, text) = (instance(t, "Square")?, new_string(t, "größer € 1")?);
        square.get(t).set(&SIDES, 4);
        square.get(t).set_ref(&NEXT, Some(text.get(t)));
        let (address, hash) = (square.get(t).address(), square.get(t).identity_hash());
        collect(t, Cause::Explicit);
        let square = square.get(t);
        assert_ne!(square.address(), address);
        assert_eq!((square.get(&SIDES), square.identity_hash()), (4, hash));
        assert_eq!(square.get_ref(&NEXT).unwrap().to_rust_string(), "größer € 1");
        Ok(())
    });
}

#[test]
fn a_field_is_reached_only_in_its_class_and_at_its_type() {
    in_vm(|t| {
        let (shape, other) = (instance(t, "Shape")?, instance(t, "java/lang/String")?);
        let (sides, next) = (SIDES.load(t)?, NEXT.load(t)?);
        assert!(TypedField::<i64>::new(sides).is_none() && TypedField::<Ref>::new(sides).is_none());
        assert!(
            is_refused(|| other.get(t).set(&SIDES, 1))
                && is_refused(|| other.get(t).get_ref(&NEXT).is_some())
        );
        assert!(is_refused(|| shape.get(t).get(&KnownField::<i64>::new("Shape", "next"))));
        assert!(is_refused(|| get_field(t, Some(other.get(t)), sides)));
        assert!(is_refused(|| set_field(t, Some(shape.get(t)), next, Value::Long(8))));
        Ok(())
    });
}

#[test]
fn elements_are_reached_only_within_bounds_and_at_their_type() {
    in_vm(|t| {
        let (squares, shape) = (class(t, "[LSquare;")?, instance(t, "Shape")?);
        let (squares, ints) = (new_array(t, squares, 2)?, new_array_from(t, Kind::Int, &[1, 2, 3])?);
        let (squares, ints, shape) = (squares.get(t), ints.get(t), shape.get(t));
        ints.write_elements(1, &[7, 8]);
        assert!(is_refused(|| ints.write_elements(2, &[0, 0])) && is_refused(|| ints.elements::<i64>()));
        assert!(is_refused(|| ints.element(0)) && is_refused(|| squares.write_elements(0, &[8])));
        assert!(is_refused(|| squares.element(2)) && is_refused(|| squares.set_element(0, Some(shape))));
        assert!(is_refused(|| shape.length()));
        assert_eq!(ints.elements::<i32>(), [1, 7, 8]);
        Ok(())
    });
}

#[test]
fn a_released_handle_reaches_nothing() {
    in_vm(|t| {
        let released = t.scope(|t| instance(t, "Shape"))?;
        assert!(is_refused(|| released.get(t).address()));
        Ok(())
    });
}

#[test]
fn a_call_cannot_pass_a_number_for_a_reference() {
    in_vm(|t| {
        let loader = instance(t, "java/lang/ClassLoader")?;
        let (load_class, name) = (loader.get(t).class().methods[0].this(), new_string(t, "Shape")?);
        assert!(call(t, load_class, &[loader.into(), name.into()])?.reference().is_some());
        assert!(is_refused(|| call(t, load_class, &[loader.into(), Value::Int(8)])));
        Ok(())
    });
}
