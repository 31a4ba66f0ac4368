//! Waiting for a word to change.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps if `word` still holds `expected`. May return early.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: timeout.subsec_nanos().into(),
    });
    futex(word, libc::FUTEX_WAIT, expected, timeout.as_ref());
}

pub fn wake_all(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, i32::MAX as u32, None);
}

fn futex(word: &AtomicU32, operation: i32, value: u32, timeout: Option<&libc::timespec>) {
    let (operation, timeout) =
        (operation | libc::FUTEX_PRIVATE_FLAG, timeout.map_or(ptr::null(), ptr::from_ref));
    // SAFETY: the kernel only reads the word and the timeout, which the references keep alive.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
