//! The notes by which a debugger finds a core's threads and libraries, on x86-64.

use std::time::{Duration, Instant};
use std::{fs, thread};

use object::elf;

/// A thread that has just been woken soon blocks again, since the world is stopped. One that runs on is left out.
const PATIENCE: Duration = Duration::from_millis(300);
/// The size of the kernel's `elf_prstatus`, and where it has the thread's id and its registers.
const STATUS_BYTES: usize = 336;
const ID_AT: usize = 32;
const REGISTERS_AT: usize = 112;
/// The registers that unwinding needs: each one's place in `user_regs_struct`, and in a `ucontext_t`.
const SAVED: [(i32, i32); 8] = [
    (libc::R15, libc::REG_R15),
    (libc::R14, libc::REG_R14),
    (libc::R13, libc::REG_R13),
    (libc::R12, libc::REG_R12),
    (libc::RBP, libc::REG_RBP),
    (libc::RBX, libc::REG_RBX),
    (libc::RIP, libc::REG_RIP),
    (libc::RSP, libc::REG_RSP),
];

/// Runs `write` with this process's notes. The calling thread comes first, and its frames stay as they are noted.
#[inline(never)]
pub fn with_own<R>(write: impl FnOnce(&[u8]) -> R) -> R {
    // SAFETY: zeroes are a valid context, which is only filled in and never resumed.
    let (own, context) = unsafe {
        let mut context: libc::ucontext_t = std::mem::zeroed();
        libc::getcontext(&mut context);
        (libc::gettid(), context)
    };
    let mut notes =
        status(own, &SAVED.map(|(place, at)| (place, context.uc_mcontext.gregs[at as usize] as u64)));
    let tasks = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let others = tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).filter(|&id| id != own);
    let deadline = Instant::now() + PATIENCE;
    notes.extend(others.filter_map(|thread| blocked_status(thread, deadline)).flatten());
    notes.extend(note(elf::NT_AUXV, &fs::read("/proc/self/auxv").unwrap_or_default()));
    write(&notes)
}

/// The kernel tells where a blocked thread is without disturbing it, as a signal would.
fn blocked_status(thread: i32, deadline: Instant) -> Option<Vec<u8>> {
    let read = || fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).ok();
    let mut call = read()?;
    while call.starts_with("running") && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
        call = read()?;
    }
    let mut from_end =
        call.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    Some(status(thread, &[(libc::RIP, from_end.next()??), (libc::RSP, from_end.next()??)]))
}

fn status(thread: i32, registers: &[(i32, u64)]) -> Vec<u8> {
    let mut status = [0; STATUS_BYTES];
    status[ID_AT..][..4].copy_from_slice(&thread.to_le_bytes());
    for &(place, value) in registers {
        status[REGISTERS_AT + 8 * place as usize..][..8].copy_from_slice(&value.to_le_bytes());
    }
    note(elf::NT_PRSTATUS, &status)
}

/// The length of `content` is a multiple of four.
fn note(kind: u32, content: &[u8]) -> Vec<u8> {
    [[5, content.len() as u32, kind].map(u32::to_le_bytes).as_flattened(), b"CORE\0\0\0\0", content].concat()
}
