//! Copying objects.

use molt_gc_api::Object;
use molt_gc_kit::copy_object;

/// As when the last object of one region is the first to go into the next.
#[test]
fn a_copy_may_lie_right_after_its_original() {
    for words in 1..20 {
        let mut memory: Vec<usize> = (0..64).collect();
        let start = memory.as_mut_ptr() as usize;
        // SAFETY: the two places are distinct, and have slack after them.
        unsafe {
            copy_object(Object::from_address(start), Object::from_address(start + 8 * words), 8 * words)
        };
        assert!(memory[..2 * words].iter().copied().eq((0..words).chain(0..words)));
    }
}
