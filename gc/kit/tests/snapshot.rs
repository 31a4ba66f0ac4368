//! The snapshot barrier's buffers and fast path.

use molt_gc_api::fast_path::StoreShape;
use molt_gc_api::{Encoding, FastPaths, Mutator, Object};
use molt_gc_kit::Snapshot;

#[test]
fn every_unmarked_record_reaches_the_markers_once() {
    let (snapshot, mutator) = (Snapshot::new(3, 4), Mutator::default());
    let objects = || (0..5000).map(|index| Object::from_address(8 * index));
    let is_marked = |object: Object| object.address().is_multiple_of(24);
    // SAFETY: the mutator is this thread's.
    unsafe {
        objects().for_each(|object| snapshot.record(&mutator, object, is_marked));
        snapshot.detach(&mutator);
    }
    let mut seen: Vec<_> = std::iter::from_fn(|| snapshot.take()).flatten().collect();
    seen.sort();
    assert_eq!(seen, objects().filter(|&object| !is_marked(object)).collect::<Vec<_>>());
}

#[test]
fn the_interpreter_sees_a_guarded_store() {
    let snapshot = Snapshot::new(3, 4);
    for encoding in [Encoding::NARROW, Encoding::SHIFTED, Encoding::WIDE] {
        let paths = FastPaths { store: snapshot.store_program(encoding), ..FastPaths::calls() };
        assert_eq!(paths.validate(), Ok(()));
        assert_eq!(paths.shapes(encoding).store, StoreShape::Guarded(snapshot.guard()));
    }
}
