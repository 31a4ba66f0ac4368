//! The stubs between compiled code and Rust.
//!
//! Compiled methods follow the System V convention, with the method as the first argument, every value in
//! an integer register or stack word, and the thread in `r15`. An exception is not returned: the unwinder
//! changes a return address.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::frame::serve;
use super::{ServiceCall, ServiceFn, compilations};
use crate::engine::{interp, watermark};
use crate::heap::Obj;
use crate::model::{Method, MethodRef};
use crate::runtime::{self, Result, Thrown, check_stack};
use crate::thread::{ARGUMENT_REGISTERS, Carrier, Thread};

/// The numbers of the registers that a compiled method must preserve: `rbx`, `r12`, `r13` and `r14`.
pub const CALLEE_SAVED: [u8; 4] = [3, 12, 13, 14];
/// How many of a Java method's own arguments travel in registers.
const REGISTER_ARGUMENTS: usize = ARGUMENT_REGISTERS - 1;

/// `MXCSR` as Java and Rust need it: round to nearest, keep subnormals, trap on nothing.
pub const STANDARD_MODE: u32 = 0x1F80;
/// The bits of `MXCSR` that only record what has happened.
pub const STATUS_FLAGS: u32 = 0x3F;

/// Calls compiled code with one word for each argument. `Thread::exit_fp` is zero.
///
/// # Safety
/// `entry` must be current code for `method`, and the arguments must fit it.
#[inline]
pub unsafe fn enter(t: &mut Thread, entry: usize, method: MethodRef, arguments: &[u64]) -> Result<u64> {
    check_stack(t)?;
    // SAFETY: as the caller promises.
    let result = unsafe { enter_stub(method, t, arguments.as_ptr(), arguments.len(), entry) };
    Thrown::check(t).map(|()| result)
}

#[unsafe(naked)]
unsafe extern "C" fn enter_stub(
    _: MethodRef,
    _: &mut Thread,
    arguments: *const u64,
    count: usize,
    entry: usize,
) -> u64 {
    naked_asm!(
        "push rbp; mov rbp, rsp; push r15; push r15",
        "mov r15, rsi; mov r10, rdx; mov r11, rcx; mov rax, r8",
        "cmp r11, 1; jb 3f; mov rsi, [r10]; je 3f",
        "mov rdx, [r10 + 8]; cmp r11, 3; jb 3f; mov rcx, [r10 + 16]; je 3f",
        "mov r8, [r10 + 24]; cmp r11, 5; jb 3f; mov r9, [r10 + 32]; je 3f",
        // An odd number of stack arguments needs padding.
        "test r11, 1; jnz 2f; push rax",
        "2: push [r10 + r11 * 8 - 8]; dec r11; cmp r11, 5; ja 2b",
        "3: call rax",
        "mov r15, [rbp - 8]; leave; ret",
    )
}

/// The stub by which compiled code calls a method that is not compiled. A compiled method's prologue also
/// goes there, if the stack is full, the thread must stop, or its entry barrier is armed.
pub fn interpreter_entry() -> usize {
    interpreter_stub as *const () as usize
}

#[unsafe(naked)]
unsafe extern "C" fn interpreter_stub() {
    naked_asm!(
        "push rbp; mov rbp, rsp",
        "push r9; push r8; push rcx; push rdx; push rsi; push rsi",
        "push r14; push r13; push r12; push rbx",
        "mov rsi, r15; mov rdx, rbp; call {call}",
        ".globl molt_after_interpreting; .hidden molt_after_interpreting; molt_after_interpreting:",
        "test dl, dl; jnz 2f",
        "leave; ret",
        "2: mov rsp, rbp; lea rax, [rip + {rethrow}]; push rax; jmp {service}",
        call = sym call_interpreter,
        rethrow = sym rethrow,
        service = sym service_stub,
    )
}

/// Where the interpreter's stub keeps what its caller had in [`CALLEE_SAVED`], given the link that it made.
pub(crate) fn registers_at(link: usize) -> *mut [usize; CALLEE_SAVED.len()] {
    (link - (ARGUMENT_REGISTERS + CALLEE_SAVED.len()) * size_of::<usize>()) as _
}

/// A return address, and then a frame like that of the interpreter's stub. Returning there
/// [resumes](interp::resume_after_call) the interpreter, and then returns to the stub's caller with these registers.
pub(crate) fn interpreter_stand_in(registers: [usize; CALLEE_SAVED.len()], is_replaced: bool) -> [usize; 11] {
    unsafe extern "C" fn resume(t: &mut Thread, result: u64, was_replaced: bool) -> Outcome {
        // SAFETY: the frame was made for the interpreter's frames as they were when they made the call.
        unsafe { interp::resume_after_call(t, result, was_replaced) }.into()
    }

    #[unsafe(naked)]
    unsafe extern "C" fn stub() {
        naked_asm!(
            "mov rdi, r15; mov rsi, rax; mov rdx, [rbp - 8]; call {resume}",
            "pop rbx; pop r12; pop r13; pop r14; jmp molt_after_interpreting",
            resume = sym resume,
        )
    }

    let [rbx, r12, r13, r14] = registers;
    [stub as *const () as usize, rbx, r12, r13, r14, 0, 0, 0, 0, 0, is_replaced.into()]
}

/// Returned in two registers.
#[repr(C)]
struct Outcome {
    result: u64,
    has_thrown: bool,
}

impl From<Result<u64>> for Outcome {
    fn from(outcome: Result<u64>) -> Self {
        Self { result: outcome.unwrap_or(0), has_thrown: outcome.is_err() }
    }
}

/// The register arguments lie just below `link`, and the others just above it.
unsafe extern "C" fn call_interpreter(method: MethodRef, t: &mut Thread, link: *const u64) -> Outcome {
    t.exit_fp.set(link as usize);
    if method.is_compiled()
        && let Some(code) = compilations(&method).installed(None)
    {
        code.pass_entry_barrier(t);
    }
    let place = |index| link.wrapping_add(if index < REGISTER_ARGUMENTS { index } else { index + 2 });
    // SAFETY: the caller passed one word for each of the method's arguments.
    let outcome = unsafe {
        let arguments = (0..method.argument_count.into()).map(|index| *place(index).sub(REGISTER_ARGUMENTS));
        interp::call_from_compiled(t, method, arguments)
    };
    t.exit_fp.set(0);
    outcome.into()
}

fn rethrow(t: &mut Thread, _: &mut ServiceCall) -> Result<u64> {
    Err(Thrown::already_pending(t))
}

/// The stub that a compiled frame returns to in place of its caller, while it guards a watermark. Unwinding stops there too.
pub(in crate::engine) fn return_barrier() -> usize {
    barrier_stub as *const () as usize
}

#[unsafe(naked)]
unsafe extern "C" fn barrier_stub() {
    fn pass(t: &mut Thread, _: &mut ServiceCall) -> Result<u64> {
        watermark::lower(t);
        Thrown::check(t).map(|()| 0)
    }

    static PASS: ServiceFn = pass;
    // This makes a link where the frame's was, so that removing the guard fills in its return address.
    naked_asm!(
        "push rax; push rbp; mov rbp, rsp; push [rip + {pass}]; jmp {service}",
        pass = sym PASS,
        service = sym service_stub,
    )
}

/// The stub that goes on to a method's successor.
pub(super) fn forwarding_entry() -> usize {
    forwarding_stub as *const () as usize
}

#[unsafe(naked)]
unsafe extern "C" fn forwarding_stub() {
    naked_asm!(
        "mov rdi, [rdi + {successor}]; jmp [rdi + {entry}]",
        successor = const offset_of!(Method, successor),
        entry = const offset_of!(Method, entry),
    )
}

/// The stub that is called in place of an interface's method if the receiver does not implement the interface.
pub fn not_implemented() -> usize {
    not_implemented_stub as *const () as usize
}

#[unsafe(naked)]
unsafe extern "C" fn not_implemented_stub() {
    naked_asm!(
        "push rbp; mov rbp, rsp; lea rax, [rip + {throw}]; push rax; jmp {service}",
        throw = sym throw_not_implemented,
        service = sym service_stub,
    )
}

unsafe fn throw_not_implemented(t: &mut Thread, call: &mut ServiceCall) -> Result<u64> {
    let [declared, receiver, ..] = call.arguments.map(|word| word as usize);
    // SAFETY: these are the arguments of an interface call, whose receiver is not null.
    let (declared, class) = unsafe {
        let receiver = Obj::adopt(t, molt_gc_api::Object::from_address(receiver)).unwrap_unchecked();
        (MethodRef::from_address(declared), receiver.class())
    };
    Err(runtime::throw_not_implemented(t, class, declared.class))
}

/// Position-independent code that calls a service. It preserves every register, unless the service throws.
pub fn service_veneer(service: ServiceFn) -> [u8; 32] {
    let mut veneer = [0; 32];
    // push rbp; mov rbp, rsp; push [rip + 6]; jmp [rip + 8]
    veneer[..16].copy_from_slice(&[0x55, 0x48, 0x89, 0xe5, 0xff, 0x35, 6, 0, 0, 0, 0xff, 0x25, 8, 0, 0, 0]);
    veneer[16..24].copy_from_slice(&(service as usize).to_le_bytes());
    veneer[24..].copy_from_slice(&(service_stub as *const () as usize).to_le_bytes());
    veneer
}

/// Moves all sixteen vector registers, given one instruction for register `\n`.
macro_rules! each_vector_register {
    ($instruction:literal) => {
        concat!(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n", $instruction, "\n.endr")
    };
}

/// Entered with a link and then the service on the stack. It lays a [`ServiceCall`] below the other registers.
#[unsafe(naked)]
unsafe extern "C" fn service_stub() {
    naked_asm!(
        "sub rsp, 264",
        each_vector_register!("movups [rsp + 16 * \\n], xmm\\n"),
        "push r11; push r10; push r14; push r13; push r12; push rbx",
        "push r9; push r8; push rcx; push rdx; push rsi; push rdi; push rax; push rbp",
        "mov rdi, r15; mov rsi, rsp; mov rdx, [rbp - 8]; call {serve}",
        "pop rbp; pop rax; pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9",
        "pop rbx; pop r12; pop r13; pop r14; pop r10; pop r11",
        each_vector_register!("movups xmm\\n, [rsp + 16 * \\n]"),
        "leave; ret",
        serve = sym serve,
    )
}

/// The stub that calls the function whose address is in [`Thread::service_result`], and leaves the result
/// there. It takes the arguments from [`Thread::service_arguments`], and preserves every register.
pub fn preserving_call() -> usize {
    preserving_stub as *const () as usize
}

/// Whether a return address is in the stub of [`preserving_call`].
#[inline]
pub(super) fn is_in_preserving_call(pc: usize) -> bool {
    unsafe extern "C" {
        static molt_after_preserving_call: u8;
    }
    pc == &raw const molt_after_preserving_call as usize
}

#[unsafe(naked)]
unsafe extern "C" fn preserving_stub() {
    static RETHROW: ServiceFn = rethrow;
    naked_asm!(
        "push rbp; mov rbp, rsp; sub rsp, 264",
        "push r11; push r10; push r9; push r8; push rcx; push rdx; push rsi; push rdi; push rax",
        each_vector_register!("movups [rbp - 256 + 16 * \\n], xmm\\n"),
        "mov rdi, [r15 + {arguments}]; mov rsi, [r15 + {arguments} + 8]; mov rdx, [r15 + {arguments} + 16]",
        "mov rcx, [r15 + {arguments} + 24]; mov r8, [r15 + {arguments} + 32]; mov r9, [r15 + {arguments} + 40]",
        "call [r15 + {word}]",
        ".globl molt_after_preserving_call; molt_after_preserving_call:",
        "mov [r15 + {word}], rax",
        each_vector_register!("movups xmm\\n, [rbp - 256 + 16 * \\n]"),
        "pop rax; pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop r10; pop r11",
        // Unwinding stops here, as it does wherever it meets code that is not a method's.
        "cmp qword ptr [r15 + {pending}], 0; jne 2f",
        "leave; ret",
        "2: mov rsp, rbp; push [rip + {rethrow}]; jmp {service}",
        arguments = const offset_of!(Thread, service_arguments),
        word = const offset_of!(Thread, service_result),
        pending = const offset_of!(Thread, pending),
        rethrow = sym RETHROW,
        service = sym service_stub,
    )
}

/// The stub that passes its own arguments to the C function whose address is in [`Thread::service_result`].
/// The first of [`Thread::service_arguments`] says how many are on the stack, and afterwards those words hold
/// the [result registers](runtime::c_call::RESULT_REGISTERS). Collections go on during a call that `is_safe`.
pub fn c_call(is_safe: bool) -> usize {
    (if is_safe { c_stub::<1> as *const () } else { c_stub::<0> as *const () }) as usize
}

#[unsafe(naked)]
unsafe extern "C" fn c_stub<const IS_SAFE: u8>() {
    naked_asm!(
        "push rbp; mov rbp, rsp; sub rsp, 16",
        "mov r11, [r15 + {word}]; mov r10, [r15 + {words}]; test r10, r10; jnz 5f",
        "2: .if {is_safe}",
        "mov [r15 + {exit_fp}], rbp; inc dword ptr [r15 + {native_frames}]",
        "mov r10, [r15 + {carrier}]; mov eax, {safe}; lock xadd [r10 + {state}], eax",
        "cmp eax, {one_suspension}; jae 7f",
        ".endif",
        // A variadic function is told that any vector register may hold an argument.
        "3: mov eax, 8; call r11",
        "mov [r15 + {words}], rax; mov [r15 + {words} + 8], rdx",
        "movq [r15 + {words} + 16], xmm0; movq [r15 + {words} + 24], xmm1",
        "stmxcsr [rbp - 8]; mov eax, [rbp - 8]; and eax, ~{status_flags}; cmp eax, {standard_mode}; jne 8f",
        "4: .if {is_safe}",
        "mov r10, [r15 + {carrier}]; mov eax, {safe}; xor ecx, ecx; lock cmpxchg [r10 + {state}], ecx",
        "je 9f; mov rdi, r15; call {leave_safe}",
        "9: dec dword ptr [r15 + {native_frames}]; mov qword ptr [r15 + {exit_fp}], 0",
        // The function may have used JNI.
        "cmp qword ptr [r15 + {pending}], 0; jne 22f",
        ".endif",
        "leave; ret",
        // An odd number of stack arguments needs padding.
        "5: test r10, 1; jz 6f; push rax",
        "6: push [rbp + r10 * 8 + 8]; dec r10; jnz 6b; jmp 2b",
        "7: mov [r15 + {words}], r10; lea rax, [rip + {wake}]; mov [r15 + {word}], rax; call {preserving}; jmp 3b",
        "8: mov dword ptr [rbp - 8], {standard_mode}; ldmxcsr [rbp - 8]; jmp 4b",
        "22: mov rsp, rbp; lea rax, [rip + {rethrow}]; push rax; jmp {service}",
        is_safe = const IS_SAFE,
        word = const offset_of!(Thread, service_result),
        words = const offset_of!(Thread, service_arguments),
        exit_fp = const offset_of!(Thread, exit_fp),
        native_frames = const offset_of!(Thread, owner.native_frames),
        pending = const offset_of!(Thread, pending),
        carrier = const Thread::CARRIER,
        state = const Carrier::STATE,
        safe = const Carrier::SAFE,
        one_suspension = const Carrier::ONE_SUSPENSION,
        standard_mode = const STANDARD_MODE,
        status_flags = const STATUS_FLAGS,
        wake = sym Carrier::wake_requesters,
        leave_safe = sym leave_safe_keeping_errno,
        preserving = sym preserving_stub,
        rethrow = sym rethrow,
        service = sym service_stub,
    )
}

extern "C" fn leave_safe_keeping_errno(t: &Thread) {
    // SAFETY: every thread has an `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        t.carrier().leave_safe(t);
        *libc::__errno_location() = errno;
    }
}

/// Calls `work`, having left in `recovery` what [`abandon_call`] needs.
///
/// # Safety
/// `recovery` must be writable.
pub(super) unsafe fn call_abandonably(mut work: &mut dyn FnMut(), recovery: *mut usize) {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }

    #[unsafe(naked)]
    unsafe extern "C" fn stub(work: &mut &mut dyn FnMut(), recovery: *mut usize) {
        naked_asm!(
            "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
            "mov [rsi], rsp; call {run}",
            ".globl molt_after_abandonable_call; molt_after_abandonable_call:",
            "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
            run = sym run,
        )
    }

    // SAFETY: as the caller promises.
    unsafe { stub(&mut work, recovery) }
}

/// Makes interrupted code return from [`call_abandonably`].
pub(super) fn abandon_call(context: &mut libc::ucontext_t, recovery: usize) {
    unsafe extern "C" {
        static molt_after_abandonable_call: u8;
    }
    context.uc_mcontext.gregs[libc::REG_RSP as usize] = recovery as i64;
    context.uc_mcontext.gregs[libc::REG_RIP as usize] = &raw const molt_after_abandonable_call as i64;
}

pub fn program_counter(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

/// # Safety
/// The interrupted instruction must be a load, a store or an atomic update.
pub(super) unsafe fn skip_memory_access(context: &mut libc::ucontext_t) {
    let start = program_counter(context) as *const u8;
    // SAFETY: only bytes of the instruction are read.
    let length = memory_access_length(|index| unsafe { *start.add(index) });
    context.uc_mcontext.gregs[libc::REG_RIP as usize] += length as i64;
}

/// The length of a move or an atomic update that has a memory operand.
fn memory_access_length(byte: impl Fn(usize) -> u8) -> usize {
    let is_prefix = |index: &usize| matches!(byte(*index), 0x40..=0x4f | 0x66 | 0xf0 | 0xf2 | 0xf3);
    let prefixes = (0..).take_while(is_prefix).count();
    let is_halfword = (0..prefixes).any(|index| byte(index) == 0x66);
    let (opcode, immediate) = match (byte(prefixes), byte(prefixes + 1)) {
        (0xc5, _) | (0x0f, 0x38) => (3, 0),
        (0xc4, map) => (4, usize::from(map & 0x1f == 3)),
        (0x0f, 0x3a) => (3, 1),
        (0x0f, _) => (2, 0),
        (0x80 | 0x83 | 0xc6, _) => (1, 1),
        (0x81 | 0xc7, _) => (1, if is_halfword { 2 } else { 4 }),
        _ => (1, 0),
    };
    let operand = prefixes + opcode;
    let has_index = byte(operand) & 7 == 4;
    let base = byte(operand + usize::from(has_index)) & 7;
    let displacement = match (byte(operand) >> 6, base) {
        (0, 5) | (2, _) => 4,
        (1, _) => 1,
        _ => 0,
    };
    operand + 1 + usize::from(has_index) + displacement + immediate
}

#[cfg(test)]
mod tests {
    use std::arch::global_asm;

    /// Each instruction is preceded by its length, as the assembler counts it.
    macro_rules! measured {
        ($($instruction:literal)*) => {
            global_asm!(
                ".pushsection .rodata; .globl molt_measured_accesses; molt_measured_accesses:",
                $(".byte 3f - 2f; 2:", $instruction, "3:",)*
                ".byte 0; .popsection",
            );
            const INSTRUCTIONS: &[&str] = &[$($instruction),*];
        };
    }

    measured! {
        "mov eax, [rdi]" "mov r9, [r13]" "mov [r12 + 8], r10w" "mov [rsp + r9 * 8 + 4096], sil"
        "movzx r8d, byte ptr [rax + rcx]" "movsx eax, word ptr [rcx * 2 + 16]" "movsxd rax, dword ptr [rbp - 1]"
        "mov byte ptr [rax], 1" "mov word ptr [r8 + 300], 1" "mov qword ptr [rax + rbx], 1" "movbe [rdi], r11"
        "movss xmm9, [rax]" "vmovsd [rax + 8], xmm1" "vmovss xmm0, [r8 + r9]" "vpextrw [rax], xmm1, 0"
        "xchg [rdx], r14" "lock xadd [rdx + 12], ecx" "lock cmpxchg [r15], rbx" "lock add dword ptr [rax], 1"
        "lock add qword ptr [rax], 1000"
    }

    #[test]
    fn accesses_are_as_long_as_the_assembler_made_them() {
        unsafe extern "C" {
            static molt_measured_accesses: [u8; 0];
        }
        // SAFETY: the reads stay within the list above, if the lengths are right.
        let byte = |index: usize| unsafe { *(&raw const molt_measured_accesses).cast::<u8>().add(index) };
        let mut start = 0;
        for instruction in INSTRUCTIONS {
            let length = super::memory_access_length(|index| byte(start + 1 + index));
            assert_eq!(length, usize::from(byte(start)), "{instruction}");
            start += 1 + length;
        }
    }
}
