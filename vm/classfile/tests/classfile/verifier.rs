use molt_classfile::{VerifyFailure, verify};

use crate::assembler::{Library, Subject, constructor, method, old_method};

/// Code without branches gets the same verdict from type checking and from inference.
fn both_ways(subject: Subject) -> [Subject; 2] {
    [subject.clone(), Subject { version: 49, ..subject }]
}

fn returning(from: &str, to: &str) -> Subject {
    method(&format!("({from}){to}"), "aload 0 areturn")
}

pub fn well_typed() -> Vec<Subject> {
    vec![
        returning("LSubject;", "Llib/Base;"),
        returning("Lapi/Left;", "Ljava/lang/Throwable;"),
        returning("[[LSubject;", "[[Llib/Base;"),
        returning("LMissing;", "LRunnable;"),
        returning("[[I", "[Ljava/io/Serializable;"),
        method("()I", "aconst_null iconst_0 iaload ireturn"),
        method("([Z)I", "aload 0 iconst_0 baload ireturn"),
        method("([[J)J", "aload 0 iconst_0 aaload iconst_0 laload iconst_1 lshl lreturn"),
        method("()J", "iconst_0 lconst_0 dup2_x1 pop2 pop lreturn"),
        method("()LError;", "new #Error dup astore 0 invokespecial #Error.<init>:()V aload 0 areturn"),
        method("(LSubject;)I", "aload 0 getfield #lib/Base.guarded:I ireturn"),
        constructor(
            "aload 0 iconst_1 putfield #Subject.count:I aload 0 invokespecial #lib/Base.<init>:()V return",
        ),
        method("(I)V", "top: iinc 0 255 iload 0 ifeq @top return").frames("0 1 0"),
        method("()V", "a: return b: athrow").handler("@a @b @b #Error").frames("0 1 65 7 #Error"),
    ]
}

#[test]
fn well_typed_code_is_accepted() {
    for subject in well_typed().into_iter().flat_map(both_ways) {
        subject.verified();
    }
}

#[test]
fn ill_typed_code_is_rejected() {
    let void = |code| method("()V", code);
    for (subject, reason) in [
        (returning("Llib/Base;", "LSubject;"), "expected Subject, found lib.Base"),
        (returning("Lapi/Left;", "LError;"), "expected Error, found api.Left"),
        (returning("[I", "[Ljava/lang/Object;"), "found int[]"),
        (returning("[I", "LRunnable;"), "found int[]"),
        (returning("I", "LSubject;"), "Bad local variable type"),
        (method("([B)J", "aload 0 iconst_0 laload lreturn"), "expected an array of long"),
        (method("(J)J", "iconst_0 istore 1 lload 0 lreturn"), "Bad local variable type"),
        (method("()I", "return"), "Wrong return type"),
        (method("(LSibling;)I", "aload 0 getfield #lib/Base.guarded:I ireturn"), "protected"),
        (method("(LSubject;)V", "aload 0 invokespecial #Sibling.f:()V return"), "Bad invokespecial"),
        (void("fconst_0 iconst_0 iadd return"), "expected int, found float"),
        (void("pop return"), "underflow"),
        (void("lconst_0 dup2 dup2 dup2 return"), "overflow"),
        (void("lconst_0 iconst_0 swap return"), "split long"),
        (void("iconst_0 lconst_0 dup_x2 return"), "split long"),
        (void("lconst_0 lstore 5 return"), "Illegal local variable number"),
        (void("nop"), " end"),
        (void("sipush 1"), "past the end"),
        (void("224 return"), "Bad instruction"),
        (void("sipush 0 177 goto 255 255"), "Illegal target"),
        (void("ldc2_w #Subject return"), "Invalid type in ldc"),
        (void("getstatic #Subject return"), "not a field"),
        (void("new #Error athrow"), "uninitialized"),
        (void("new #Error invokespecial #Subject.<init>:()V return"), "wrong <init>"),
        (void("a: return b: return").handler("@a @b @b #Subject"), "not a subclass of Throwable"),
        (constructor("return"), "must call super()"),
        (constructor("aload 0 invokespecial #java/lang/Object.<init>:()V return"), "Bad <init>"),
        (constructor("aload 0 iconst_1 putfield #Subject.other:I return"), "uninitialized this"),
    ] {
        both_ways(subject).iter().for_each(|subject| subject.assert_rejected(reason));
    }
}

#[test]
fn jumps_must_fit_the_declared_frames() {
    let branch = || method("(I)V", "iload 0 ifeq @end end: return");
    branch().frames("0 1 5").verified();
    branch().assert_rejected("Expecting a stackmap frame");
    branch().frames("0 1 252 0 5 1").assert_rejected("expected int in local 1");
    branch().frames("0 1 1").assert_rejected("bad offset");
    method("()V", "top: iconst_0 goto @top").frames("0 1 0").assert_rejected("stack sizes differ");
    constructor("goto @end end: return").frames("0 1 250 0 3").assert_rejected("this is uninitialized");
    assert!(matches!(
        verify(&branch().frames("0 1 200").parse(), &mut Library),
        Err(VerifyFailure::Malformed(_))
    ));
}

#[test]
fn only_version_50_falls_back_on_inference() {
    let subject = method("()V", "goto @end end: return");
    Subject { version: 50, ..subject.clone() }.verified();
    Subject { version: 51, ..subject }.assert_rejected("Expecting a stackmap frame");
}

#[test]
fn inference_joins_types_where_paths_meet() {
    let either = |a: &str, b: &str, result: &str| {
        old_method(&format!("(I{a}{b}){result}"), "iload 0 ifeq @b aload 1 goto @end b: aload 2 end: areturn")
    };
    either("[LSubject;", "[LSibling;", "[Llib/Base;").verified();
    either("[[I", "[LError;", "[Ljava/lang/Object;").verified();
    either("LSubject;", "LSibling;", "LSubject;").assert_rejected("found lib.Base");
    either("Lapi/Left;", "Lapi/Right;", "Ljava/lang/Throwable;").verified();
    either("Lapi/Left;", "Lapi/Right;", "LError;").assert_rejected("found api.Hidden");
    either("Lapi/Left;", "LError;", "LError;").assert_rejected("found java.lang.Throwable");
    either("[I", "[J", "[I").assert_rejected("found java.lang.Object");
    old_method("(I)V", "iload 0 ifeq @end iconst_0 end: return").assert_rejected("Inconsistent stack height");
    old_method("(I)V", "top: iinc 0 1 aconst_null astore 0 goto @top")
        .assert_rejected("Bad local variable type");
}

#[test]
fn a_class_that_cannot_be_loaded_is_left_to_the_vm() {
    assert_eq!(
        verify(&returning("LMissing;", "LSubject;").parse(), &mut Library),
        Err(VerifyFailure::AlreadyThrown)
    );
}
