use molt_classfile::{ClassFile, Instruction};

use crate::assembler::{Subject, method, old_method};

/// Runs a method, and gives the amounts of the `iinc` instructions that it passes. Every `ifeq` branches and
/// every switch takes its first case.
fn trace(class: &ClassFile) -> Vec<i32> {
    let code = class.code(&class.methods[0]).unwrap();
    let (mut bci, mut marks) = (0, Vec::new());
    loop {
        let (instruction, next) = Instruction::decode(code.bytecode, bci).unwrap();
        bci = match instruction {
            Instruction::Jsr(_) | Instruction::Ret(_) => panic!("{instruction:?} was not inlined"),
            Instruction::Return(_) => return marks,
            Instruction::Throw => code.handlers().find(|handler| handler.covers(bci)).unwrap().target,
            Instruction::Switch(switch) => switch.cases().next().unwrap().1,
            Instruction::Increment { by, .. } => {
                marks.push(by);
                next
            }
            _ => instruction.targets().next().unwrap_or(next),
        };
    }
}

pub fn with_traces() -> Vec<(Subject, &'static [i32])> {
    let run = |code| old_method("(I)V", code);
    vec![
        // Local 3 has a different type for each caller.
        (
            run(
                "aconst_null astore 3 jsr @s aload 3 iconst_0 istore 3 pop jsr @s iinc 3 2 return s: astore 1 iinc 0 1 ret 1",
            ),
            &[1, 1, 2],
        ),
        (
            run("jsr @a jsr @b return a: astore 1 jsr @b iinc 0 1 ret 1 b: dup pop astore 2 iinc 0 2 ret 2"),
            &[2, 1, 2],
        ),
        // The inner subroutine returns from the outer.
        (run("jsr @a iinc 0 3 return a: astore 1 jsr @b iinc 0 1 ret 1 b: astore 2 iinc 0 2 ret 1"), &[2, 3]),
        // The subroutine is left by a jump, and then called again.
        (run("top: jsr @s goto @top s: astore 1 iload 0 ifeq @out goto @top out: iinc 0 1 return"), &[1]),
        (
            run("jsr @s jsr @s return s: astore 1 a: aconst_null athrow b: pop iinc 0 1 ret 1")
                .handler("@a @b @b 0 0"),
            &[1, 1],
        ),
        (
            run(
                "jsr @s jsr @s return s: astore 1 iload 0 tableswitch  0 0 @end  0 0 0 7  0 0 0 7  0 0 @case  case: iinc 0 1 end: ret 1",
            ),
            &[1, 1],
        ),
    ]
}

#[test]
fn inlined_subroutines_run_in_the_same_order() {
    for (subject, marks) in with_traces() {
        assert_eq!(trace(&subject.verified()), marks);
    }
}

#[test]
fn branches_widen_when_the_copies_are_large() {
    let calling = |calls: &str| {
        let padding = "sipush 0 0 pop ".repeat(5000);
        old_method(
            "(I)V",
            &format!("{calls} iload 0 ifeq @end iinc 0 9 end: return s: astore 1 {padding} iinc 0 1 ret 1"),
        )
    };
    assert_eq!(trace(&calling("jsr @s jsr @s jsr @s").verified()), [1, 1, 1]);
    calling("jsr @s jsr @s jsr @s jsr @s").assert_rejected("too large");
}

#[test]
fn copies_keep_their_lines() {
    let subject = old_method("(I)V", "jsr @s jsr @s return s: astore 1 iinc 0 1 ret 1");
    let class = subject.code_attribute("LineNumberTable", "0 2  0 0 0 10  @s 0 20").verified();
    let code = class.code(&class.methods[0]).unwrap();
    let increments =
        code.instructions().filter(|(_, instruction)| matches!(instruction, Instruction::Increment { .. }));
    assert_eq!(increments.map(|(bci, _)| code.line_at(bci)).collect::<Vec<_>>(), [Some(20); 2]);
}

#[test]
fn return_addresses_cannot_be_forged_or_used_as_values() {
    let run = |code| old_method("(I)V", code);
    run("ret 0").assert_rejected("does not contain a return address");
    run("jsr @s ret 1 s: astore 1 ret 1").assert_rejected("does not contain a return address");
    run("jsr @s return s: astore 1 lconst_0 lstore 0 ret 1")
        .assert_rejected("does not contain a return address");
    run("jsr @s return s: astore 1 aload 1 athrow").assert_rejected("found a return address");
    run("jsr @s return s: athrow").assert_rejected("found a return address");
    run("s: jsr @t return t: astore 1 jsr @t ret 1").assert_rejected("Recursive");
    method("()V", "jsr @s s: return").assert_rejected("jsr is not allowed");
}
