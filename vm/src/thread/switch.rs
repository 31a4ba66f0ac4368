//! Switching native stacks on x86-64.
//!
//! A stack that is not running is known by its stack pointer, at which lie the six registers that
//! SystemV callees preserve and then the address to go on from.

use std::arch::naked_asm;

use super::Thread;

type Entry = extern "C" fn(&mut Thread) -> !;

/// Stores the running stack's pointer in `save` and continues the stack at `resume`. Returns when
/// another switch continues the saved one, perhaps on another OS thread.
///
/// # Safety
/// `resume` must come from [`prepare_stack`] or from a switch, and must not have been continued since.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn switch(save: *mut usize, resume: usize) {
    naked_asm!(
        "push rbp",
        "push rbx",
        "push r12",
        "push r13",
        "push r14",
        "push r15",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "pop r15",
        "pop r14",
        "pop r13",
        "pop r12",
        "pop rbx",
        "pop rbp",
        // The result of a call that `prepare_return` has cut short.
        "xor eax, eax",
        "ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn begin() {
    // The zero stands for a return address, which aligns the stack and ends a debugger's backtrace.
    naked_asm!("mov rdi, r15", "push 0", "jmp rbx")
}

/// Readies a stack whose first switch calls `entry` with `thread`, and returns its stack pointer.
///
/// # Safety
/// `top` must be the 16-aligned upper end of unused stack memory.
pub(crate) unsafe fn prepare_stack(top: usize, entry: Entry, thread: *mut Thread) -> usize {
    let (r15, rbx, resume_at) = (thread as usize, entry as usize, begin as *const () as usize);
    let frame = [r15, 0, 0, 0, rbx, 0, resume_at];
    let pointer = top - size_of_val(&frame);
    // SAFETY: the caller gives the memory below `top`.
    unsafe { (pointer as *mut [usize; 7]).write(frame) };
    pointer
}

/// Readies a stack whose first switch returns zero by `link`, with these values in `rbx`, `r12`, `r13`, `r14` and
/// `r15`. Returns its stack pointer.
///
/// # Safety
/// `link` must be the lowest word in use of a stack.
pub(crate) unsafe fn prepare_return(
    link: *mut usize,
    [rbx, r12, r13, r14]: [usize; 4],
    r15: *mut Thread,
) -> usize {
    let pointer = link.cast::<[usize; 5]>().wrapping_sub(1);
    // SAFETY: the caller gives the memory below the link.
    unsafe { pointer.write([r15 as usize, r14, r13, r12, rbx]) };
    pointer as usize
}

/// A link for a stack's oldest compiled frame, by which it returns or unwinds into `end`.
pub(crate) fn prepare_end(end: Entry) -> [usize; 2] {
    #[unsafe(naked)]
    unsafe extern "C" fn stub() {
        naked_asm!("mov rdi, r15", "push 0", "jmp rbp")
    }

    [end as usize, stub as *const () as usize]
}
