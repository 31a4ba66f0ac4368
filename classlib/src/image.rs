//! Reads the JDK's classes straight out of its mapped `lib/modules` file.
//!
//! The file is a header, a perfect hash table from names such as `/java.base/java/lang/Object.class`
//! to *locations*, a string table, and then the resources. A location is a short list of attributes:
//! the parts of the name, and where the bytes are.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{io, ptr, slice};

const MAGIC: usize = 0xCAFE_DADA;
const VERSION: usize = 1 << 16;
const HEADER_BYTES: usize = 28;
const HASH_PRIME: u32 = 0x0100_0193;

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} is damaged or is not a JDK 25 module image: reinstall the JDK")]
    Malformed(PathBuf),
    #[error("{0} is compressed, which Molt does not support: link the image without --compress")]
    Compressed(PathBuf),
}

/// A module image. It stays mapped for the life of the process, as boot classes borrow from it.
#[derive(Clone, Copy)]
pub struct Image {
    file: &'static [u8],
    redirects: &'static [u8],
    location_offsets: &'static [u8],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
}

/// A resource's attributes. The first four are offsets into the string table.
struct Location {
    module: usize,
    directory: usize,
    stem: usize,
    extension: usize,
    offset: usize,
    compressed_size: usize,
    size: usize,
}

impl Image {
    pub fn open(path: &Path) -> Result<Image, ImageError> {
        let file = map(path).map_err(|error| ImageError::Unreadable(path.to_owned(), error))?;
        let malformed = || ImageError::Malformed(path.to_owned());
        let image = Image::split(file).ok_or_else(malformed)?;
        let object = image.locate(&["/java.base/java/lang/Object.class"]).ok_or_else(malformed)?;
        if object.compressed_size != 0 {
            return Err(ImageError::Compressed(path.to_owned()));
        }
        image.contents(&object).ok_or_else(malformed)?;
        Ok(image)
    }

    /// The class file of `name`, such as `java/lang/Object`, in `module`.
    pub fn class(&self, module: &str, name: &str) -> Option<&'static [u8]> {
        self.contents(&self.locate(&["/", module, "/", name, ".class"])?)
    }

    /// Every class file, of every module.
    #[cfg(test)]
    pub fn classes(&self) -> impl Iterator<Item = &'static [u8]> {
        let locations =
            (0..).map_while(|index| word(self.location_offsets, index)).filter_map(|at| self.location(at));
        // The entries under `/packages` and `/modules` are directories, whatever they are called.
        let is_class = |location: &Location| {
            self.string(location.extension) == Some(b"class")
                && self.string(location.stem) != Some(b"module-info")
                && !matches!(self.string(location.module), Some(b"packages" | b"modules"))
        };
        locations.filter(is_class).filter_map(|location| self.contents(&location))
    }

    /// The whole file.
    pub fn bytes(&self) -> &'static [u8] {
        self.file
    }

    fn split(file: &'static [u8]) -> Option<Image> {
        if word(file, 0)? != MAGIC || word(file, 1)? != VERSION {
            return None;
        }
        let table_bytes = word(file, 4).filter(|&entries| entries > 0)? * 4;
        let (redirects, rest) = file.get(HEADER_BYTES..)?.split_at_checked(table_bytes)?;
        let (location_offsets, rest) = rest.split_at_checked(table_bytes)?;
        let (locations, rest) = rest.split_at_checked(word(file, 5)?)?;
        let (strings, resources) = rest.split_at_checked(word(file, 6)?)?;
        Some(Image { file, redirects, location_offsets, locations, strings, resources })
    }

    /// Finds the resource whose name is the concatenation of `parts`.
    fn locate(&self, parts: &[&str]) -> Option<Location> {
        let name = || parts.iter().flat_map(|part| part.bytes());
        let bucket = |seed: u32| {
            let hash = name().fold(seed, |hash, byte| hash.wrapping_mul(HASH_PRIME) ^ u32::from(byte));
            (hash & 0x7FFF_FFFF) as usize % (self.redirects.len() / 4)
        };
        let index = match word(self.redirects, bucket(HASH_PRIME))? as i32 {
            0 => return None,
            seed @ 1.. => bucket(seed as u32),
            complement => !complement as usize,
        };
        // A perfect hash sends a name that is not in the table to some other resource.
        let location = self.location(word(self.location_offsets, index)?)?;
        self.name_of(&location)?.into_iter().flatten().copied().eq(name()).then_some(location)
    }

    fn location(&self, at: usize) -> Option<Location> {
        let mut values = [0; 8];
        let mut stream = self.locations.get(at..)?;
        // An attribute is a byte of kind and length, then a big-endian value. Kind zero ends the list.
        while let (&tag @ 8.., rest) = stream.split_first()? {
            let (value, rest) = rest.split_at_checked(usize::from(tag & 7) + 1)?;
            *values.get_mut(usize::from(tag >> 3))? = value.iter().fold(0, |n, &b| n << 8 | usize::from(b));
            stream = rest;
        }
        let [_, module, directory, stem, extension, offset, compressed_size, size] = values;
        Some(Location { module, directory, stem, extension, offset, compressed_size, size })
    }

    fn name_of(&self, location: &Location) -> Option<[&'static [u8]; 8]> {
        let module = self.string(location.module)?;
        let directory = self.string(location.directory)?;
        let extension = self.string(location.extension)?;
        let mark = |part: &[u8], mark: &'static [u8]| if part.is_empty() { &[] } else { mark };
        let stem = self.string(location.stem)?;
        let slash = mark(module, b"/");
        Some([slash, module, slash, directory, mark(directory, b"/"), stem, mark(extension, b"."), extension])
    }

    fn string(&self, at: usize) -> Option<&'static [u8]> {
        Some(CStr::from_bytes_until_nul(self.strings.get(at..)?).ok()?.to_bytes())
    }

    fn contents(&self, location: &Location) -> Option<&'static [u8]> {
        self.resources.get(location.offset..)?.get(..location.size)
    }
}

fn word(table: &[u8], index: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*table.get(index * 4..)?.first_chunk()?) as usize)
}

fn map(path: &Path) -> io::Result<&'static [u8]> {
    let file = File::open(path)?;
    let length = file.metadata()?.len() as usize;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no other memory.
    let start = unsafe {
        libc::mmap(ptr::null_mut(), length, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0)
    };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the mapping is readable and never unmapped, and an installed JDK is not written to.
    Ok(unsafe { slice::from_raw_parts(start.cast(), length) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jdk::Jdk;

    fn image() -> Image {
        Image::open(&Jdk::find().unwrap().image_path()).unwrap()
    }

    #[test]
    fn finds_a_class_only_in_its_own_module() {
        let image = image();
        assert!(image.class("java.sql", "java/sql/Date").unwrap().starts_with(&[0xCA, 0xFE, 0xBA, 0xBE]));
        assert!(image.class("java.base", "java/sql/Date").is_none());
        assert!((0..1000).all(|n| image.class("java.base", &format!("java/lang/Absent{n}")).is_none()));
    }

    #[test]
    fn refuses_a_truncated_file() {
        for length in [3, HEADER_BYTES, 100_000] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &image().bytes()[..length]).unwrap();
            assert!(matches!(Image::open(file.path()), Err(ImageError::Malformed(_))));
        }
    }
}
