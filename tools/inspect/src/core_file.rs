//! ELF core files: reading anyone's, and writing this process's.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadCache, U16, U32, U64, pod};

use crate::live;
use crate::memory::{Memory, PAGE, Segment};

/// An ELF header counts segments in 16 bits.
const MOST_SEGMENTS: usize = 0xfff0;
/// In `/proc/self/pagemap`: the page is in memory, or in swap.
const IS_COMMITTED: u64 = 0b11 << 62;

pub fn read(path: &Path) -> Result<Memory> {
    let file = File::open(path)?;
    let data = &ReadCache::new(&file);
    let header = FileHeader64::<LE>::parse(data).ok().filter(|header| header.e_type(LE) == elf::ET_CORE);
    let headers = header.context("it is not an ELF core file")?.program_headers(LE, data);
    let headers = headers.ok().context("its table of segments is damaged or cut off")?;
    let segments = headers.iter().filter(|header| header.p_type(LE) == elf::PT_LOAD).map(|header| Segment {
        address: header.p_vaddr(LE),
        length: header.p_memsz(LE),
        offset: header.p_offset(LE),
        stored: header.p_filesz(LE),
    });
    let segments = segments.collect();
    Ok(Memory::new(file, segments))
}

/// Writes the pages of writable memory that have been touched, and of the tables that lead to the libraries.
pub fn write_own(file: File, notes: &[u8]) -> Result<()> {
    let (memory, pagemap) = (File::open("/proc/self/mem")?, File::open("/proc/self/pagemap")?);
    let mut mappings = live::mappings(std::process::id(), true)?;
    // The heap comes last, so a file that is cut off still says what it holds.
    mappings.sort_by_key(|mapping| mapping.end - mapping.start);
    let mut segments = Vec::new();
    for mapping in &mappings {
        let limit = (MOST_SEGMENTS - segments.len()).saturating_sub(mappings.len());
        segments.extend(committed_segments(&pagemap, mapping, limit)?);
        ensure!(segments.len() <= MOST_SEGMENTS, "the process has over {MOST_SEGMENTS} mappings");
    }
    let table_end = size_of::<FileHeader64<LE>>() + (segments.len() + 1) * size_of::<ProgramHeader64<LE>>();
    let mut offset = ((table_end + notes.len()) as u64).next_multiple_of(PAGE);
    let mut out = BufWriter::new(file);
    out.write_all(pod::bytes_of(&file_header(segments.len() + 1)))?;
    let place = Segment { address: 0, length: 0, offset: table_end as u64, stored: notes.len() as u64 };
    let (p_type, p_align) = (U32::new(LE, elf::PT_NOTE), U64::new(LE, 4));
    out.write_all(pod::bytes_of(&ProgramHeader64 { p_type, p_align, ..program_header(&place) }))?;
    let padding = vec![0; offset as usize - table_end - notes.len()];
    for segment in &segments {
        out.write_all(pod::bytes_of(&program_header(&Segment { offset, ..*segment })))?;
        offset += segment.stored;
    }
    out.write_all(&[notes, &padding].concat())?;
    let mut buffer = vec![0; 1 << 20];
    for segment in &segments {
        for start in (0..segment.stored).step_by(buffer.len()) {
            let length = buffer.len().min((segment.stored - start) as usize);
            // A thread in native code may have unmapped it since.
            if memory.read_exact_at(&mut buffer[..length], segment.address + start).is_err() {
                buffer.fill(0);
            }
            out.write_all(&buffer[..length])?;
        }
    }
    Ok(out.flush()?)
}

/// Cuts a mapping where a gap ends, in at most `limit` places.
fn committed_segments(pagemap: &File, mapping: &Range<u64>, limit: usize) -> Result<Vec<Segment>> {
    const PAGES_AT_ONCE: u64 = 1 << 16;
    const SMALLEST_GAP: u64 = 16 * PAGE;
    let mut segments = vec![Segment { address: mapping.start, length: 0, offset: 0, stored: 0 }];
    for first in (mapping.start / PAGE..mapping.end / PAGE).step_by(PAGES_AT_ONCE as usize) {
        let mut entries = vec![0; 8 * PAGES_AT_ONCE.min(mapping.end / PAGE - first) as usize];
        pagemap.read_exact_at(&mut entries, first * 8)?;
        let pages = entries.as_chunks().0.iter().zip(first..);
        for (_, page) in pages.filter(|&(&entry, _)| u64::from_le_bytes(entry) & IS_COMMITTED != 0) {
            let (count, address) = (segments.len(), page * PAGE);
            let last = &mut segments[count - 1];
            if address - last.address - last.stored < SMALLEST_GAP || count > limit {
                last.stored = address + PAGE - last.address;
            } else {
                last.length = address - last.address;
                segments.push(Segment { address, length: 0, offset: 0, stored: PAGE });
            }
        }
    }
    segments.last_mut().into_iter().for_each(|last| last.length = mapping.end - last.address);
    Ok(segments)
}

fn file_header(segments: usize) -> FileHeader64<LE> {
    let half = |value: usize| U16::new(LE, value as u16);
    FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(LE, elf::ET_CORE),
        e_machine: U16::new(LE, elf::EM_X86_64),
        e_version: U32::new(LE, elf::EV_CURRENT.into()),
        e_entry: U64::default(),
        e_phoff: U64::new(LE, size_of::<FileHeader64<LE>>() as u64),
        e_shoff: U64::default(),
        e_flags: U32::default(),
        e_ehsize: half(size_of::<FileHeader64<LE>>()),
        e_phentsize: half(size_of::<ProgramHeader64<LE>>()),
        e_phnum: half(segments),
        e_shentsize: half(0),
        e_shnum: half(0),
        e_shstrndx: half(0),
    }
}

fn program_header(segment: &Segment) -> ProgramHeader64<LE> {
    ProgramHeader64 {
        p_type: U32::new(LE, elf::PT_LOAD),
        p_flags: U32::new(LE, elf::PF_R | elf::PF_W),
        p_offset: U64::new(LE, segment.offset),
        p_vaddr: U64::new(LE, segment.address),
        p_paddr: U64::default(),
        p_filesz: U64::new(LE, segment.stored),
        p_memsz: U64::new(LE, segment.length),
        p_align: U64::new(LE, PAGE),
    }
}
