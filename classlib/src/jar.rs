//! Reading a jar without Java: for the boot loader, and before the class library is up.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hashbrown::HashMap;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};

/// No class file or manifest comes near this size.
const LARGEST_ENTRY: usize = 256 << 20;

pub struct Jar {
    archive: ZipArchive<FileReader>,
    entries: HashMap<Box<[u8]>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
}

impl Jar {
    pub fn open(path: &Path) -> io::Result<Jar> {
        let not_a_jar = |error| io::Error::other(format!("it is not a jar ({error})"));
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let archive = ZipArchive::from_file(File::open(path)?, &mut buffer).map_err(not_a_jar)?;
        let (mut directory, mut entries) = (archive.entries(&mut buffer), HashMap::new());
        while let Some(entry) = directory.next_entry().map_err(not_a_jar)? {
            entries
                .insert(entry.file_path().as_ref().into(), (entry.wayfinder(), entry.compression_method()));
        }
        Ok(Jar { archive, entries })
    }

    /// `None` if there is no such entry.
    pub fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(&(place, method)) = self.entries.get(name.as_bytes()) else { return Ok(None) };
        let mut stored = Vec::new();
        let entry = self.archive.get_entry(place).map_err(io::Error::other)?;
        entry.reader().take(LARGEST_ENTRY as u64).read_to_end(&mut stored)?;
        match method {
            CompressionMethod::STORE => Ok(Some(stored)),
            CompressionMethod::DEFLATE => {
                miniz_oxide::inflate::decompress_to_vec_with_limit(&stored, LARGEST_ENTRY)
                    .map(Some)
                    .map_err(|error| io::Error::other(format!("{name} is damaged ({error})")))
            }
            other => Err(io::Error::other(format!("{name} is compressed with {other}"))),
        }
    }
}
