//! The file `/tmp/hsperfdata_USER/PID`, through which `jps` and `jstat` read a VM's counters.

use std::ffi::{CStr, OsStr};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::{mem, process, ptr, slice};

use super::{TEMPORARY_DIRECTORY, own_user};
use crate::library::library;

const PREFIX: &str = "hsperfdata_";

/// Makes this process's file, and maps it for good.
pub(super) fn create(words: usize) -> io::Result<&'static [AtomicU64]> {
    let directory = Path::new(TEMPORARY_DIRECTORY).join(format!("{PREFIX}{}", user_name()));
    let _it_may_exist = DirBuilder::new().mode(0o755).create(&directory);
    if owner_of_private(&directory) != Some(own_user()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    remove_stale(&directory)?;
    let path = directory.join(process::id().to_string());
    let open = || File::options().read(true).write(true).create_new(true).mode(0o600).open(&path);
    let mut file = library().state.exit_files.add(&path, open)?;
    // The lock lasts as long as the mapping. It tells VMs that cannot see this process that the file is in use.
    file.try_lock()?;
    // A hole would end the process if the disk had no room for it later.
    file.write_all(&vec![0; 8 * words])?;
    let start = map(&file, 8 * words, libc::PROT_READ | libc::PROT_WRITE)?;
    // SAFETY: the mapping has that size, is aligned, and is never undone.
    Ok(unsafe { slice::from_raw_parts(start.cast(), words) })
}

/// Maps the file of another VM, and returns the address and size. Only [`unmap`] undoes that.
pub fn map_other(process: u32) -> io::Result<(*mut u8, usize)> {
    let is_for_counters = |name: &OsStr| name.as_bytes().starts_with(PREFIX.as_bytes());
    let user = fs::metadata(format!("/proc/{process}"))?.uid();
    let entries = fs::read_dir(TEMPORARY_DIRECTORY)?.flatten();
    let directories = entries.filter(|entry| is_for_counters(&entry.file_name())).map(|entry| entry.path());
    let open = |directory: PathBuf| {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        File::options().read(true).custom_flags(flags).open(directory.join(process.to_string())).ok()
    };
    let mut usable = directories.filter(|directory| owner_of_private(directory) == Some(user));
    let file = usable.find_map(open).ok_or(io::ErrorKind::NotFound)?;
    let size = file.metadata()?.len() as usize;
    Ok((map(&file, size, libc::PROT_READ)?, size))
}

/// # Safety
/// [`map_other`] returned these, and the memory is not used again.
pub unsafe fn unmap(start: *mut u8, size: usize) {
    // SAFETY: as the caller promises.
    unsafe { libc::munmap(start.cast(), size) };
}

fn map(file: &File, size: usize, protection: i32) -> io::Result<*mut u8> {
    // SAFETY: the kernel chooses an unused address.
    let start =
        unsafe { libc::mmap(ptr::null_mut(), size, protection, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}

/// The owner of a directory, unless it is a link or others may write to it.
fn owner_of_private(directory: &Path) -> Option<libc::uid_t> {
    let facts = fs::symlink_metadata(directory).ok()?;
    (facts.is_dir() && facts.mode() & 0o022 == 0).then(|| facts.uid())
}

/// Removes what killed VMs have left, also under the id that this process has now.
fn remove_stale(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()) else { continue };
        let has_ended = id == process::id() || !Path::new(&format!("/proc/{id}")).exists();
        if has_ended && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _another_may_be_first = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// A user that has no name goes by number.
fn user_name() -> String {
    let (mut strings, mut found) = ([0; 4096], ptr::null_mut());
    // SAFETY: the entry and its strings are written to buffers of the sizes given, and read only on success.
    unsafe {
        let mut entry = mem::zeroed();
        libc::getpwuid_r(own_user(), &mut entry, strings.as_mut_ptr(), strings.len(), &mut found);
        found
            .as_ref()
            .map_or(own_user().to_string(), |user| CStr::from_ptr(user.pw_name).to_string_lossy().into())
    }
}
