//! Address space. All of it is reserved up front and reads as zero; the kernel supplies a page when
//! it is first touched, so a large maximum heap costs nothing at start-up.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Encoding};

use crate::HUGE_PAGE;
use crate::machine::touch;

/// The lowest address, and the stride, at which room for a compressed heap is sought.
const PLACEMENT_STEP: usize = 256 << 20;

/// A range of zeroed address space, unmapped on drop.
#[derive(Debug)]
pub struct Reservation {
    mapping: Range<usize>,
}

impl Reservation {
    /// Reserves `bytes` anywhere.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(bytes: usize) -> Result<Self, ConfigError> {
        Self::map(None, bytes).ok_or_else(|| {
            let (megabytes, reason) = (bytes.div_ceil(1 << 20), std::io::Error::last_os_error());
            ConfigError(format!("cannot reserve {megabytes} MB of address space ({reason}); lower -Xmx"))
        })
    }

    /// Reserves a heap of huge pages, as low as possible, and returns the narrowest encoding that
    /// reaches all of it.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn for_heap(bytes: usize, wide_slots: bool) -> Result<(Self, Encoding), ConfigError> {
        let compressed_limit: usize = if wide_slots { 0 } else { 32 << 30 };
        let mut starts = (PLACEMENT_STEP..compressed_limit.saturating_sub(bytes)).step_by(PLACEMENT_STEP);
        let (heap, encoding) = match starts.find_map(|start| Self::map(Some(start), bytes)) {
            Some(heap) if heap.mapping.end <= 4 << 30 => (heap, Encoding::NARROW),
            Some(heap) => (heap, Encoding::SHIFTED),
            None => (Self::new(bytes + HUGE_PAGE)?.aligned(bytes), Encoding::WIDE),
        };
        heap.prefer_huge_pages();
        Ok((heap, encoding))
    }

    pub(crate) fn prefer_huge_pages(&self) {
        // SAFETY: the advice changes no contents. A kernel without huge pages refuses it harmlessly.
        unsafe { libc::madvise(self.mapping.start as _, self.mapping.len(), libc::MADV_HUGEPAGE) };
    }

    /// The reserved addresses.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.mapping.clone()
    }

    fn map(start: Option<usize>, bytes: usize) -> Option<Self> {
        let placement = if start.is_some() { libc::MAP_FIXED_NOREPLACE } else { 0 };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the new mapping replaces no other.
        let address = unsafe { libc::mmap(start.unwrap_or(0) as _, bytes, access, flags, -1, 0) };
        (address != libc::MAP_FAILED).then(|| Self { mapping: address as usize..address as usize + bytes })
    }

    /// Keeps the `bytes` that follow the first huge-page boundary.
    fn aligned(mut self, bytes: usize) -> Self {
        let start = self.mapping.start.next_multiple_of(HUGE_PAGE);
        let whole = std::mem::replace(&mut self.mapping, start..start + bytes);
        drop([Self { mapping: whole.start..start }, Self { mapping: start + bytes..whole.end }]);
        self
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping.start as _, self.mapping.len()) };
    }
}

/// Gives pages back to the kernel. They read as zero afterwards.
///
/// # Safety
/// `range` is whole pages of a reservation, and their contents are dead.
pub(crate) unsafe fn release(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(range.start as _, range.len(), libc::MADV_DONTNEED) };
}

/// Overwrites freed memory, so that a stale reference to it fails at once: the pattern is neither the header of
/// any class in use, nor a forwarding address, nor an aligned reference.
///
/// # Safety
/// The range lies in a reservation, is dead, and will be zeroed before it holds new objects.
pub unsafe fn poison(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { (range.start as *mut u8).write_bytes(0xde, range.len()) }
}

/// Has the kernel supply the pages of `range` now, and leaves their contents as they are. The first
/// touch of a huge page can take milliseconds.
///
/// # Safety
/// The range lies in a reservation.
pub unsafe fn populate(range: Range<usize>) {
    // Not `MADV_POPULATE_WRITE`, which would hold up every `mmap` of the process meanwhile.
    // SAFETY: the caller's promise.
    (range.start & !4095..range.end).step_by(4096).for_each(|page| unsafe { touch(page) });
}

/// One integer for every `1 << SHIFT` bytes of heap, at first zero.
///
/// Entries are reached through raw pointers, with no bounds check and no synchronisation: the
/// `unsafe` methods ask for heap addresses whose entries no other thread is writing.
#[derive(Debug)]
pub struct SideTable<T, const SHIFT: u32> {
    /// Where the entry of address zero would be.
    base: usize,
    memory: Reservation,
    entry: PhantomData<T>,
}

impl<T: Copy, const SHIFT: u32> SideTable<T, SHIFT> {
    /// The bytes of heap that an entry covers.
    pub const GRANULE: usize = 1 << SHIFT;

    /// A table for `heap`, its end included.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>) -> Result<Self, ConfigError> {
        let memory = Reservation::new(((heap.len() >> SHIFT) + 2) * size_of::<T>())?;
        let base = memory.mapping.start.wrapping_sub((heap.start >> SHIFT) * size_of::<T>());
        Ok(Self { base, memory, entry: PhantomData })
    }

    /// Asks for huge pages, which suit a large table that is read at random.
    pub fn prefer_huge_pages(&self) {
        self.memory.prefer_huge_pages();
    }

    /// Where the entry that covers `address` is.
    #[inline(always)]
    pub fn entry(&self, address: usize) -> *mut T {
        self.base.wrapping_add((address >> SHIFT) * size_of::<T>()) as *mut T
    }

    /// Has the kernel supply the pages of the entries for `range`.
    ///
    /// # Safety
    /// The range is in the heap.
    pub unsafe fn populate(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { populate(self.entry(range.start) as usize..self.entry(range.end) as usize) }
    }

    /// Reads the entry that covers `address`.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn get(&self, address: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.entry(address).read() }
    }

    /// Writes the entry that covers `address`.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn set(&self, address: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.entry(address).write(value) }
    }

    /// Sets every byte of the entries that cover any part of `range`.
    ///
    /// # Safety
    /// See the type.
    #[inline]
    pub unsafe fn fill(&self, range: Range<usize>, byte: u8) {
        if !range.is_empty() {
            let count = ((range.end - 1) >> SHIFT) - (range.start >> SHIFT) + 1;
            // SAFETY: the caller's promise.
            unsafe { self.entry(range.start).write_bytes(byte, count) }
        }
    }
}

/// A byte, read as a `T`, for every region's worth of addresses from zero to the end of a heap. So a
/// lookup needs no test for null. Any thread may use it, and clones share their entries.
#[derive(Clone, Debug)]
pub struct RegionTable<T> {
    entries: Range<usize>,
    shift: u32,
    _memory: Arc<Reservation>,
    entry: PhantomData<T>,
}

impl<T: Copy> RegionTable<T> {
    /// A table of zeros for regions of `1 << shift` bytes.
    ///
    /// # Errors
    /// If the process is out of address space.
    ///
    /// # Safety
    /// Each `T` is one initialised byte, and zero is a `T`.
    pub unsafe fn new(heap_end: usize, shift: u32) -> Result<Self, ConfigError> {
        let memory = Reservation::new((heap_end >> shift) + 1)?;
        Ok(Self { entries: memory.range(), shift, _memory: Arc::new(memory), entry: PhantomData })
    }

    /// Where the first entry is, for a fast path.
    pub fn address(&self) -> usize {
        self.entries.start
    }

    /// Whether two addresses have the same entry.
    #[inline(always)]
    pub fn in_one_region(&self, first: usize, second: usize) -> bool {
        (first ^ second) >> self.shift == 0
    }

    /// The entry of `address`, for an inner loop.
    ///
    /// # Safety
    /// The address is at most the heap's end.
    #[inline(always)]
    pub unsafe fn get_unchecked(&self, address: usize) -> T {
        let entry = (self.entries.start + (address >> self.shift)) as *mut u8;
        // SAFETY: the table covers the address, and holds only values of `T`.
        unsafe { std::mem::transmute_copy(&AtomicU8::from_ptr(entry).load(Relaxed)) }
    }

    /// The entry of `address`. It panics beyond the heap.
    #[inline]
    pub fn get(&self, address: usize) -> T {
        assert!(address >> self.shift < self.entries.len(), "an address beyond the heap");
        // SAFETY: just checked.
        unsafe { self.get_unchecked(address) }
    }

    /// Writes the entry of `address`. It panics beyond the heap.
    pub fn set(&self, address: usize, value: T) {
        let entry = self.entries.clone().nth(address >> self.shift).expect("an address within the heap");
        // SAFETY: the entry is in the table, and a `T` is a byte.
        unsafe { AtomicU8::from_ptr(entry as *mut u8).store(std::mem::transmute_copy(&value), Relaxed) }
    }
}
