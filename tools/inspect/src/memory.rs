//! Another process's address space, read a page at a time from a file.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};

pub const PAGE: u64 = 4096;
const CACHED_PAGES: usize = 1 << 16;

/// A range of addresses. The first `stored` bytes are in the file, and the rest are zero.
#[derive(Clone, Copy)]
pub struct Segment {
    pub address: u64,
    pub length: u64,
    pub offset: u64,
    pub stored: u64,
}

type CachedPage = Option<(u64, Box<[u8; PAGE as usize]>)>;

pub struct Memory {
    pub file: File,
    /// In address order.
    segments: Vec<Segment>,
    cache: RefCell<Vec<CachedPage>>,
}

impl Memory {
    pub fn new(file: File, mut segments: Vec<Segment>) -> Self {
        segments.sort_by_key(|segment| segment.address);
        Self { file, segments, cache: RefCell::new(vec![None; CACHED_PAGES]) }
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// For a process that has run since it was last read.
    pub fn forget(&self) {
        self.cache.borrow_mut().fill(None);
    }

    fn segment_of(&self, address: u64) -> Result<&Segment> {
        let last =
            self.segments[..self.segments.partition_point(|segment| segment.address <= address)].last();
        last.filter(|segment| address - segment.address < segment.length)
            .with_context(|| format!("{address:#x} is not in the dump"))
    }

    /// How many bytes from `address` are known to be zero without reading them.
    pub fn zeros_at(&self, address: u64) -> u64 {
        let segment =
            self.segment_of(address).ok().filter(|segment| address - segment.address >= segment.stored);
        segment.map_or(0, |segment| segment.length - (address - segment.address))
    }

    #[cold]
    fn load(&self, page: u64) -> Result<CachedPage> {
        let (segment, mut bytes) = (self.segment_of(page)?, Box::new([0; PAGE as usize]));
        let within = page - segment.address;
        let stored = &mut bytes[..segment.stored.saturating_sub(within).min(PAGE) as usize];
        let read = self.file.read_exact_at(stored, segment.offset.saturating_add(within));
        read.ok().with_context(|| format!("the dump is cut off before {page:#x}"))?;
        Ok(Some((page, bytes)))
    }

    /// Lends the bytes from `address` to the end of its page.
    #[inline]
    fn with_page<R>(&self, address: u64, look: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let (page, mut cache) = (address - address % PAGE, self.cache.borrow_mut());
        let entry = &mut cache[(page / PAGE) as usize % CACHED_PAGES];
        if entry.as_ref().is_none_or(|entry| entry.0 != page) {
            *entry = self.load(page)?;
        }
        Ok(look(entry.as_ref().map_or(&[], |entry| &entry.1[(address - page) as usize..])))
    }

    /// An aligned integer of 1, 2, 4 or 8 bytes.
    #[inline]
    pub fn integer(&self, address: u64, bytes: u64) -> Result<u64> {
        ensure!(address & (bytes - 1) == 0, "{address:#x} is not aligned");
        let word =
            self.with_page(address & !7, |page| page.first_chunk().copied().map_or(0, u64::from_le_bytes))?;
        Ok(word >> (address % 8 * 8) & u64::MAX >> (64 - bytes * 8))
    }

    #[inline]
    pub fn word(&self, address: u64) -> Result<u64> {
        self.integer(address, 8)
    }

    /// The caller has checked that the length is sane.
    pub fn bytes(&self, address: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let missing @ 1.. = length as usize - bytes.len() {
            self.with_page(address.wrapping_add(bytes.len() as u64), |page| {
                bytes.extend(&page[..page.len().min(missing)])
            })?;
        }
        Ok(bytes)
    }
}
