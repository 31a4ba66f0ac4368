//! The x86-64 System V calling convention: variable argument lists, calls of any signature, and the
//! floating-point mode.

pub mod linker;

use std::arch::asm;

use molt_classfile::Kind;
use molt_vm::engine::code::{STANDARD_MODE, STATUS_FLAGS};
use molt_vm::runtime::c_call::{Location, RESULT_REGISTERS};
use smallvec::SmallVec;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// Undoes what C code may have done to the floating-point mode: a library linked with `-ffast-math`
/// flushes subnormals from the moment that it is loaded. Returns the mode that it found, if that differed.
#[inline]
pub fn reset_floating_point() -> Option<u32> {
    let mut mode = 0u32;
    // SAFETY: the instruction writes only `mode`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
    (mode & !STATUS_FLAGS != STANDARD_MODE).then(|| {
        set_mode(STANDARD_MODE);
        mode
    })
}

/// Runs `work` for a C caller, who gets its own floating-point mode back.
#[inline]
pub fn with_standard_floating_point<R>(work: impl FnOnce() -> R) -> R {
    let callers = reset_floating_point();
    let result = work();
    if let Some(mode) = callers {
        set_mode(mode);
    }
    result
}

fn set_mode(mode: u32) {
    // SAFETY: the mode is the standard one, or is put back just before returning to the C code that set it.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack, readonly)) };
}

/// A C value of any JNI type. It travels in one integer and one floating-point register, so a
/// function that returns it, or takes it last, fits the signatures of a whole `<Type>` family.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Scalar {
    integer: u64,
    float: f64,
}

impl Scalar {
    pub fn from_bits(bits: u64) -> Scalar {
        Scalar { integer: bits, float: f64::from_bits(bits) }
    }

    /// The register that holds a value of this kind. Bits beyond the kind's width are undefined.
    pub fn bits(self, kind: Kind) -> u64 {
        if is_floating(kind) { self.float.to_bits() } else { self.integer }
    }
}

fn is_floating(kind: Kind) -> bool {
    matches!(kind, Kind::Float | Kind::Double)
}

/// What a C `va_list` argument points to.
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    overflow: *const u64,
    registers: *const u64,
}

impl VaList {
    /// Takes the next argument, undoing C's promotion of `float` to `double`.
    ///
    /// # Safety
    /// The next argument must exist and be of this kind.
    pub unsafe fn take(&mut self, kind: Kind) -> u64 {
        let (offset, step, end) = match is_floating(kind) {
            true => (&mut self.float_offset, 16, INTEGER_REGISTERS * 8 + FLOAT_REGISTERS * 16),
            false => (&mut self.integer_offset, 8, INTEGER_REGISTERS * 8),
        };
        let place = if (*offset as usize) < end {
            self.registers.wrapping_byte_add(std::mem::replace(offset, *offset + step) as usize)
        } else {
            let next = self.overflow.wrapping_add(1);
            std::mem::replace(&mut self.overflow, next)
        };
        // SAFETY: the caller vouches that an argument is there.
        let bits = unsafe { *place };
        if kind == Kind::Float { (f64::from_bits(bits) as f32).to_bits().into() } else { bits }
    }
}

/// Defines `$name(fixed..., ...)`, which calls `$target(fixed..., &mut VaList)`. The fixed arguments are
/// `$fixed` integers, and `$next` is the register after theirs.
macro_rules! variadic {
    ($name:ident, $fixed:literal, $next:literal, $target:path) => {
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            // The frame is the register save area, then at 176 the list itself.
            std::arch::naked_asm!(
                "sub rsp, 200",
                "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
                ".irp n,0,1,2,3,4,5,6,7", "movaps [rsp + 48 + 16 * \\n], xmm\\n", ".endr",
                "mov dword ptr [rsp + 176], {integer_offset}",
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]", "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $next, ", [rsp + 176]"),
                "call {target}",
                "add rsp, 200",
                "ret",
                integer_offset = const 8 * $fixed,
                target = sym $target,
            )
        }
    };
}
pub(crate) use variadic;

/// The arguments of a call to C, sorted into where the callee looks for them.
#[derive(Default)]
pub struct CArguments {
    integers: [u64; INTEGER_REGISTERS],
    floats: [u64; FLOAT_REGISTERS],
    integer_count: usize,
    float_count: usize,
    overflow: SmallVec<[u64; 8]>,
}

impl CArguments {
    pub fn push(&mut self, kind: Kind, bits: u64) {
        let (registers, count): (&mut [u64], _) = match is_floating(kind) {
            true => (&mut self.floats, &mut self.float_count),
            false => (&mut self.integers, &mut self.integer_count),
        };
        match registers.get_mut(*count) {
            Some(register) => *register = bits,
            None => self.overflow.push(bits),
        }
        *count += 1;
    }

    /// For a caller that has sorted the arguments itself.
    pub fn set(&mut self, location: Location, bits: u64) {
        match location {
            Location::Integer(register) => self.integers[register] = bits,
            Location::Float(register) => self.floats[register] = bits,
            Location::Stack(word) => {
                self.overflow.resize(self.overflow.len().max(word + 1), 0);
                self.overflow[word] = bits;
            }
            _ => unreachable!("C takes nothing in {location:?}"),
        }
    }

    /// # Safety
    /// `function` must be a C function that takes these arguments.
    pub unsafe fn call(&self, function: usize) -> Scalar {
        // SAFETY: as the caller promises.
        let [integer, _, float, _] = unsafe { self.call_for_registers(function) };
        Scalar { integer, float: f64::from_bits(float) }
    }

    /// # Safety
    /// As for [`CArguments::call`].
    pub unsafe fn call_for_registers(&self, function: usize) -> [u64; RESULT_REGISTERS] {
        let [rax, rdx, xmm0, xmm1];
        // SAFETY: the block keeps the stack aligned and restores it; the caller vouches for the callee.
        unsafe {
            asm!(
                "mov r12, rsp",
                "test r10, 1", "jz 3f", "push rax", "jmp 3f",
                "2: push qword ptr [r11 + 8 * r10]",
                "3: sub r10, 1", "jae 2b",
                "mov r11, rax",
                // A variadic function is told that any vector register may hold an argument.
                "mov eax, 8", "call r11",
                "mov rsp, r12",
                inout("rax") function as u64 => rax,
                in("r10") self.overflow.len(), in("r11") self.overflow.as_ptr(), out("r12") _,
                in("rdi") self.integers[0], in("rsi") self.integers[1], inout("rdx") self.integers[2] => rdx,
                in("rcx") self.integers[3], in("r8") self.integers[4], in("r9") self.integers[5],
                inout("xmm0") self.floats[0] => xmm0, inout("xmm1") self.floats[1] => xmm1,
                in("xmm2") self.floats[2], in("xmm3") self.floats[3],
                in("xmm4") self.floats[4], in("xmm5") self.floats[5], in("xmm6") self.floats[6],
                in("xmm7") self.floats[7],
                clobber_abi("C"),
            );
        }
        reset_floating_point();
        [rax, rdx, xmm0, xmm1]
    }
}
