// How the standard library's atomics look from C.

/// A word that other threads may read.
#[repr(transparent)]
pub struct AtomicUsize(usize);

/// A pointer that other threads may write.
#[repr(transparent)]
pub struct AtomicPtr<T>(*const T);
