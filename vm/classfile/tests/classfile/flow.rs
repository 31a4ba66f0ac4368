use molt_classfile::SlotKind::{Dead, Int, Long, Reference};
use molt_classfile::{Flow, StackDepths};

use crate::assembler::{Subject, method, old_method};

fn analyse(subject: Subject) -> Flow {
    let class = subject.verified();
    Flow::analyse(&class, &class.methods[0])
}

#[test]
fn a_local_is_live_until_its_last_read() {
    let flow = analyse(method("(LError;J)V", "aload 0 lload 1 dup2_x1 return"));
    assert_eq!(flow.slots(0).locals()[..3], [Reference, Long, Dead]);
    assert_eq!(flow.slots(2).locals()[..3], [Dead, Long, Dead]);
    assert_eq!(flow.slots(5).stack(), [Long, Dead, Reference, Long, Dead]);
    assert_eq!(flow.slots(5).references().collect::<Vec<_>>(), [8]);
}

#[test]
fn loops_keep_locals_live() {
    let class = old_method("(LError;I)V", "nop top: aload 0 pop iload 1 ifeq @top return").verified();
    let (flow, depths) =
        (Flow::analyse(&class, &class.methods[0]), StackDepths::of(&class, &class.methods[0]));
    assert_eq!(flow.slots(6).locals()[..2], [Reference, Int]);
    assert_eq!(flow.slots(9).locals()[..2], [Dead, Dead]);
    assert!(flow.is_loop_header(1) && depths.is_jump_target(1) && !flow.is_loop_header(0));
}

#[test]
fn handlers_keep_locals_live_even_before_a_store() {
    let code = "a: aconst_null astore 0 b: return c: aload 0 athrow";
    let flow = analyse(old_method("(LError;)V", code).handler("@a @b @c 0 0"));
    assert_eq!([0, 1, 3, 4].map(|bci| flow.slots(bci)[0]), [Reference, Reference, Dead, Reference]);
    assert_eq!(flow.slots(4).stack(), [Reference]);
}

#[test]
fn a_stack_slot_on_which_paths_disagree_is_dead() {
    let code = "iload 0 ifeq @null iconst_1 goto @end null: aconst_null end: return";
    assert_eq!(analyse(method("(I)V", code).frames("0 2 9 64 0")).slots(10).stack(), [Dead]);
}

#[test]
fn dead_code_and_its_handlers_have_no_depth() {
    let class = old_method("()V", "return a: pop b: pop2").handler("@a @b @b 0 0").verified();
    let depths = StackDepths::of(&class, &class.methods[0]);
    assert_eq!([0, 1, 2].map(|bci| depths.at(bci)), [Some(0), None, None]);
}
