use molt_classfile::{Checks, ClassFile, FormatError};

use crate::assembler::{Subject, constructor, method};

fn refusal(bytes: Vec<u8>) -> FormatError {
    ClassFile::parse(bytes.into(), Checks::On).expect_err("the class is refused")
}

#[test]
fn the_outline_is_read() {
    let class =
        method("(JI)V", "nop nop return").code_attribute("LineNumberTable", "0 2  0 2 0 9  0 0 0 7").parse();
    assert_eq!(class.name(), "Subject");
    assert_eq!(class.super_name().unwrap(), "lib/Base");
    assert_eq!(class.utf8(class.fields[0].name), "count");
    assert_eq!(class.argument_slots(&class.methods[0]), 3);
    let code = class.code(&class.methods[0]).unwrap();
    assert_eq!([0, 1, 2].map(|bci| code.line_at(bci)), [7, 7, 9].map(Some));
}

#[test]
fn every_truncation_is_a_format_error() {
    let bytes = method("()V", "return").bytes();
    for length in 0..bytes.len() {
        assert!(matches!(refusal(bytes[..length].to_vec()), FormatError::ClassFormat(_)));
    }
}

#[test]
fn versions_and_modules_have_errors_of_their_own() {
    let valid = method("()V", "return");
    for version in [44, 70] {
        assert!(matches!(
            refusal(Subject { version, ..valid.clone() }.bytes()),
            FormatError::UnsupportedVersion(_)
        ));
    }
    assert!(matches!(refusal(Subject { flags: 0x8000, ..valid }.bytes()), FormatError::NoClassDefFound(_)));
}

#[test]
fn each_broken_rule_is_named() {
    let valid = || method("()V", "return");
    for (subject, reason) in [
        (Subject { flags: 0x0431, ..valid() }, "Illegal class modifiers"),
        (Subject { flags: 0x0601, ..valid() }, "Interfaces must have java.lang.Object as superclass"),
        (Subject { method_flags: 0x0003, ..valid() }, "illegal modifiers"),
        (Subject { method_flags: 0x0008, ..constructor("return") }, "illegal modifiers"),
        (Subject { method_flags: 0x0100, ..valid() }, "Code attribute in native"),
        (Subject { name: "a;b", ..valid() }, "Illegal method name"),
        (method("(V)V", "return"), "illegal signature"),
        (method(&format!("({})V", "J".repeat(40_000)), "return"), "illegal signature"),
        (method("(JJJI)V", "return"), "Arguments can't fit"),
        (method("()V", ""), "Invalid method Code length"),
        (method("()V", "new #a//b"), "Illegal class name"),
        (valid().handler("0 0 0 2 0 0 0 0"), "Illegal exception table range"),
        (valid().frames("0 0").frames("0 0"), "Multiple StackMapTable"),
        (valid().code_attribute("LineNumberTable", "0 0 0"), "Wrong LineNumberTable attribute length"),
    ] {
        let message = refusal(subject.bytes()).to_string();
        assert!(message.contains(reason), "expected \"{reason}\", got \"{message}\"");
    }
}
