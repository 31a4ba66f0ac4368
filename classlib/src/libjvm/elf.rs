//! Writes the smallest x86-64 shared object that can give names to addresses in this process.
//!
//! It has no sections, code or relocations: only a dynamic table and absolute, versioned symbols.

const HEADER_BYTES: u16 = 64;
const SEGMENT_BYTES: u16 = 56;
const SEGMENTS: u16 = 3;
const SYMBOL_BYTES: u64 = 24;
const HASH_BUCKETS: u32 = 251;

const ET_DYN: u16 = 3;
const EM_X86_64: u16 = 62;
const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_STACK: u32 = 0x6474_E551;
const READ_WRITE: u32 = 6;
const GLOBAL_FUNCTION: u8 = 0x12;
const SHN_ABS: u16 = 0xFFF1;
const VER_FLG_BASE: u16 = 1;
/// Version 1 is the file itself.
const SYMBOL_VERSION: u16 = 2;

const DT_NULL: u64 = 0;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SYMENT: u64 = 11;
const DT_SONAME: u64 = 14;
const DT_VERSYM: u64 = 0x6FFF_FFF0;
const DT_VERDEF: u64 = 0x6FFF_FFFC;
const DT_VERDEFNUM: u64 = 0x6FFF_FFFD;

/// Appends integers of any width, little-endian.
macro_rules! put {
    ($bytes:expr; $($value:expr),+) => {{ $($bytes.extend($value.to_le_bytes());)+ }};
}

/// A shared object called `soname` that defines each of `symbols`, at its address, in `version`.
pub fn shared_object(soname: &str, version: &str, symbols: &[(&str, usize)]) -> Vec<u8> {
    let mut strings = vec![0];
    let mut intern = |name: &str| {
        let offset = strings.len() as u32;
        strings.extend(name.bytes().chain([0]));
        offset
    };
    let mut symbol_table = vec![0; SYMBOL_BYTES as usize];
    let mut symbol_versions = vec![0; 2];
    for &(name, address) in symbols {
        put!(symbol_table; intern(name), GLOBAL_FUNCTION, 0u8, SHN_ABS, address, 0u64);
        put!(symbol_versions; SYMBOL_VERSION);
    }
    let soname_offset = intern(soname);
    // Each is a 20-byte definition, then its 8-byte name record.
    let mut versions = Vec::new();
    put!(versions; 1u16, VER_FLG_BASE, 1u16, 1u16, hash(soname), 20u32, 28u32, soname_offset, 0u32);
    put!(versions; 1u16, 0u16, SYMBOL_VERSION, 1u16, hash(version), 20u32, 0u32, intern(version), 0u32);

    let mut file = vec![0; usize::from(HEADER_BYTES + SEGMENTS * SEGMENT_BYTES)];
    let mut place = |table: &[u8]| {
        let offset = file.len().next_multiple_of(8);
        file.resize(offset, 0);
        file.extend(table);
        offset as u64
    };
    let dynamic = [
        [DT_SONAME, soname_offset.into()],
        [DT_STRTAB, place(&strings)],
        [DT_STRSZ, strings.len() as u64],
        [DT_SYMTAB, place(&symbol_table)],
        [DT_SYMENT, SYMBOL_BYTES],
        [DT_HASH, place(&hash_table(symbols))],
        [DT_VERSYM, place(&symbol_versions)],
        [DT_VERDEF, place(&versions)],
        [DT_VERDEFNUM, 2],
        [DT_NULL, 0],
    ];
    let dynamic: Vec<u8> = dynamic.into_iter().flatten().flat_map(u64::to_le_bytes).collect();
    let dynamic_offset = place(&dynamic);
    let headers = headers(file.len() as u64, dynamic_offset);
    file[..headers.len()].copy_from_slice(&headers);
    file
}

/// The file header and the segment table, for a file that ends with its dynamic table.
fn headers(file_bytes: u64, dynamic_offset: u64) -> Vec<u8> {
    let mut bytes = b"\x7FELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    put!(bytes; ET_DYN, EM_X86_64, 1u32, 0u64, u64::from(HEADER_BYTES), 0u64, 0u32);
    put!(bytes; HEADER_BYTES, SEGMENT_BYTES, SEGMENTS, 0u16, 0u16, 0u16);
    let segments: [(u32, u64, u64, u64); SEGMENTS as usize] = [
        (PT_LOAD, 0, file_bytes, 4096),
        (PT_DYNAMIC, dynamic_offset, file_bytes - dynamic_offset, 8),
        // Without this the dynamic linker would make every stack executable.
        (PT_GNU_STACK, 0, 0, 16),
    ];
    for (kind, offset, size, alignment) in segments {
        put!(bytes; kind, READ_WRITE, offset, offset, offset, size, size, alignment);
    }
    bytes
}

fn hash_table(symbols: &[(&str, usize)]) -> Vec<u8> {
    let mut buckets = [0; HASH_BUCKETS as usize];
    let mut chains = vec![0];
    for (name, _) in symbols {
        let head = &mut buckets[(hash(name) % HASH_BUCKETS) as usize];
        chains.push(std::mem::replace(head, chains.len() as u32));
    }
    let words = [HASH_BUCKETS, chains.len() as u32].into_iter().chain(buckets).chain(chains);
    words.flat_map(u32::to_le_bytes).collect()
}

/// The System V ABI's hash of a symbol or version name.
fn hash(name: &str) -> u32 {
    name.bytes().fold(0u32, |hash, byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xF0)) & 0x0FFF_FFFF
    })
}
