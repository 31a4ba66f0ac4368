//! Damaged class files never cause a panic, and those that still verify can be analysed.

use molt_classfile::{
    Checks, ClassFile, Flow, Instruction, SlotKind, null_pointer_message, print_method, verify,
};

use crate::assembler::Library;
use crate::{subroutines, verifier};

/// Checks that `Flow` agrees with what each instruction expects to find.
fn analyse(class: &ClassFile) {
    for method in &class.methods {
        print_method(class, method);
        let flow = Flow::analyse(class, method);
        for (bci, instruction) in class.code(method).iter().flat_map(|code| code.instructions()) {
            null_pointer_message(class, method, bci);
            let Some(depth) = flow.stack_depth(bci) else { continue };
            let slots = flow.slots(bci);
            assert_eq!(slots.stack().len(), depth.into());
            match instruction {
                Instruction::Load(kind, local) => assert_eq!(slots[usize::from(local)], SlotKind::from(kind)),
                Instruction::Store(kind, _) => {
                    assert_eq!(slots[slots.len() - usize::from(kind.slots())], SlotKind::from(kind))
                }
                Instruction::Jsr(_) | Instruction::Ret(_) => panic!("{instruction:?} was not inlined"),
                _ => {}
            }
        }
    }
}

#[test]
fn damaged_classes_are_refused_or_safe() {
    let old = subroutines::with_traces().into_iter().map(|(subject, _)| subject);
    let seeds: Vec<_> =
        verifier::well_typed().into_iter().chain(old).map(|subject| subject.bytes()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut accepted, mut rejected) = (0, 0);
    for mut bytes in seeds.iter().cycle().take(100_000).cloned() {
        for _ in 0..random.usize(1..4) {
            // The code is near the end, and is where damage is most telling.
            let start = if random.bool() { 0 } else { bytes.len() - 50 };
            let at = random.usize(start..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[at] ^ 1 << random.u8(..3) };
        }
        let Ok(class) = ClassFile::parse(bytes.into(), Checks::On) else { continue };
        if verify(&class, &mut Library).is_ok() {
            analyse(&class);
            accepted += 1;
        } else {
            rejected += 1;
        }
    }
    assert!(accepted > 1000 && rejected > 1000, "{accepted} accepted and {rejected} rejected");
}
