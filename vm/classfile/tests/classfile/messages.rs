use molt_classfile::{null_pointer_message, print_method};

use crate::assembler::{method, old_method};

/// The message for the instruction that ends `code`.
fn message(descriptor: &str, code: &str) -> Option<String> {
    let class = old_method(descriptor, &format!("{code} return")).verified();
    let method = &class.methods[0];
    let instructions: Vec<_> = class.code(method).unwrap().instructions().collect();
    null_pointer_message(&class, method, instructions[instructions.len() - 2].0)
}

#[test]
fn null_pointer_messages_name_the_expression() {
    for (descriptor, code, expected) in [
        ("(J[I)V", "aload 2 arraylength", r#"Cannot read the array length because "<parameter2>" is null"#),
        (
            "([B)V",
            "aconst_null astore 0 aload 0 iconst_0 baload",
            r#"Cannot load from byte/boolean array because "<local0>" is null"#,
        ),
        (
            "()V",
            "getstatic #a/B.all:[LA; bipush 7 aaload getfield #A.next:LA; checkcast #C lconst_0 putfield #C.size:J",
            r#"Cannot assign field "size" because "a.B.all[7].next" is null"#,
        ),
        (
            "()V",
            "invokestatic #A.get:()Ljava/lang/String; aconst_null invokevirtual #java/lang/String.f:([Ljava/lang/Object;)V",
            r#"Cannot invoke "String.f(Object[])" because the return value of "A.get()" is null"#,
        ),
        (
            "()V",
            "iconst_1 anewarray #A iconst_0 iconst_0 iadd aaload monitorenter",
            r#"Cannot enter synchronized block because "<array>[...]" is null"#,
        ),
        (
            "(I[I)V",
            "aload 1 iload 0 ifeq @end pop aconst_null end: arraylength",
            "Cannot read the array length",
        ),
    ] {
        assert_eq!(message(descriptor, code).as_deref(), Some(expected));
    }
    assert_eq!(message("()V", "new #Error invokespecial #Error.<init>:()V"), None);
}

#[test]
fn a_listing_shows_the_references_live_at_safepoints() {
    let class = method("(LA;LA;)LA;", "aload 0 invokevirtual #A.run:()V aload 1 areturn").verified();
    let listing = print_method(&class, &class.methods[0]);
    let lines: Vec<_> =
        listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "Subject.run(LA;LA;)LA;",
        "locals: 6, stack: 6",
        "0: aload 0",
        "2: invokevirtual A.run()V ; live: local 1, stack 0",
        "5: aload 1",
        "7: areturn",
    ];
    assert_eq!(lines, expected);
}
