//! Classification and validation of fast paths.

use molt_gc_api::fast_path::{
    AllocationShape, Bump, CardMark, Condition, Guard, HOLDER, LoadShape, Op, Program, Register, SLOT,
    Shapes, SizeClasses, StoreShape, Width,
};
use molt_gc_api::{Encoding, FastPaths};

const COLOURED: Encoding = Encoding { colour_bits: 16, ..Encoding::WIDE };

#[test]
fn every_shape_is_valid_and_is_recognised() {
    let bump = |header_bits| AllocationShape::Bump(Bump { top: 4, limit: 2, header_bits });
    let cards = StoreShape::CardMark(CardMark { base: usize::MAX - 7, shift: 9, dirty: 0 });
    let guarded = |guard| Shapes {
        load: LoadShape::Guarded(guard),
        load_weak: LoadShape::Guarded(Guard::Flag(15)),
        ..Shapes::with_plain_loads(AllocationShape::Call, StoreShape::Guarded(guard))
    };
    let all = [
        Shapes::CALLS,
        Shapes::with_plain_loads(bump(None), StoreShape::Plain),
        Shapes::with_plain_loads(bump(Some(7)), cards),
        Shapes::with_plain_loads(AllocationShape::SizeClasses(SizeClasses { table: 2, largest: 256 }), cards),
        guarded(Guard::Flag(3)),
        guarded(Guard::Mask(3)),
        guarded(Guard::Table { word: 3, shift: 18 }),
        Shapes::with_plain_loads(bump(None), StoreShape::Coloured(Guard::Mask(3), 5)),
        guarded(Guard::Card { base: 0x1000, shift: 9, word: 3 }),
    ];
    for encoding in [Encoding::NARROW, Encoding::SHIFTED, Encoding::WIDE, COLOURED] {
        for shapes in all {
            let paths = FastPaths::from_shapes(shapes, encoding);
            assert_eq!(paths.validate(), Ok(()));
            assert_eq!(paths.shapes(encoding), shapes);
        }
    }
}

#[test]
fn a_program_that_does_more_is_a_call() {
    let mut paths = FastPaths { store: StoreShape::Plain.program(Encoding::WIDE), ..FastPaths::calls() };
    paths.store.0.insert(0, Op::Fence);
    assert_eq!(paths.validate(), Ok(()));
    assert_eq!(paths.shapes(Encoding::WIDE).store, StoreShape::Call);
}

#[test]
fn malformed_programs_are_named() {
    let (to, result) = (Register(5), Op::Return { value: Register(5) });
    let load = Op::Load { to, width: Width::U64, address: SLOT };
    let branch = |target| Op::Branch { condition: Condition::Equal, left: HOLDER, right: SLOT, target };
    let cases: [(&[Op], _); 8] = [
        (&[], "runs off the end"),
        (&[load], "runs off the end"),
        (&[Op::Slow, Op::Slow], "cannot be reached"),
        (&[branch(0), Op::Slow], "does not branch forward"),
        (&[branch(2), load, result], "not set"),
        (&[load, load, result], "taken"),
        (&[Op::Constant { to: Register(64), value: 0 }, Op::Slow], "does not exist"),
        (&[Op::ReadWord { to, word: 16 }, result], "thread word"),
    ];
    for (ops, fault) in cases {
        let message = FastPaths { load: Program(ops.to_vec()), ..FastPaths::calls() }
            .validate()
            .unwrap_err()
            .to_string();
        assert!(message.contains("load fast path") && message.contains(fault), "{message}");
    }
}
