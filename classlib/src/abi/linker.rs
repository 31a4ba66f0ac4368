//! What the foreign linker needs of the convention: the JDK's names for registers, and stubs for C to call.

use std::arch::naked_asm;

use molt_vm::engine::code::Block;
use molt_vm::runtime::c_call::{Location, RESULT_REGISTERS, ResultWord};

use super::{FLOAT_REGISTERS, INTEGER_REGISTERS};

// The JDK's `X86_64Architecture.StorageType`.
const INTEGER: i8 = 0;
const VECTOR: i8 = 1;
const STACK: i8 = 3;
const PLACEHOLDER: i8 = 4;

/// The numbers of `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
const INTEGER_ARGUMENTS: [usize; INTEGER_REGISTERS] = [7, 6, 2, 1, 8, 9];
const RAX: usize = 0;
const RDX: usize = 2;

/// The JDK's `VMStorage`.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub sort: i8,
    pub index: usize,
}

impl Storage {
    pub fn as_argument(self) -> Location {
        let register = INTEGER_ARGUMENTS.iter().position(|&number| number == self.index);
        match (self.sort, self.index) {
            (INTEGER, _) if let Some(register) = register => Location::Integer(register),
            // How many vector registers a variadic call uses. The highest number is always right too.
            (INTEGER, RAX) => Location::Nowhere,
            (VECTOR, register @ ..FLOAT_REGISTERS) => Location::Float(register),
            (STACK, offset) => Location::Stack(offset / 8),
            (PLACEHOLDER, index) => [Location::Function, Location::Results, Location::Errno][index],
            _ => unreachable!("no argument travels in {self:?}"),
        }
    }
}

/// The words of a result, as the JDK lays them out in a buffer.
pub fn result_words(storages: &[Storage]) -> impl Iterator<Item = ResultWord> {
    storages.iter().scan(0, |end, storage| {
        let (register, size) = match (storage.sort, storage.index) {
            (INTEGER, RAX) => (0, 8),
            (INTEGER, RDX) => (1, 8),
            (VECTOR, index @ ..2) => (2 + index, 16),
            _ => unreachable!("no result travels in {storage:?}"),
        };
        Some(ResultWord { register, offset: std::mem::replace(end, *end + size) })
    })
}

/// A call from C, as the stub found it.
#[repr(C)]
pub struct Incoming {
    /// At first the first argument, which is what a function returns whose result goes through memory.
    pub results: [u64; RESULT_REGISTERS],
    integers: [u64; INTEGER_REGISTERS],
    floats: [u64; FLOAT_REGISTERS],
    stack: *const u64,
}

impl Incoming {
    /// # Safety
    /// The caller must have passed an argument there.
    pub unsafe fn argument(&self, location: Location) -> u64 {
        match location {
            Location::Integer(register) => self.integers[register],
            Location::Float(register) => self.floats[register],
            // SAFETY: as the caller promises.
            Location::Stack(word) => unsafe { *self.stack.add(word) },
            _ => unreachable!("C passes nothing in {location:?}"),
        }
    }
}

/// What a stub calls, with the data that it was made with.
pub type Handler<T> = unsafe extern "C" fn(*const T, &mut Incoming);

/// Where the data's address lies in a stub.
const DATA_OFFSET: usize = 2;

/// Makes the block a C function of any signature, which calls the handler.
pub fn write_stub<T>(block: &Block, handler: Handler<T>, data: *const T) {
    let [data, handler, common] = [data as usize, handler as usize, receive as *const () as usize];
    // mov r10, data; mov r11, handler; jmp [rip]
    let code = [
        &[0x49, 0xba][..],
        &data.to_le_bytes(),
        &[0x49, 0xbb],
        &handler.to_le_bytes(),
        &[0xff, 0x25, 0, 0, 0, 0],
        &common.to_le_bytes(),
    ]
    .concat();
    assert!(code.len() == STUB_BYTES && STUB_BYTES <= block.range().len());
    // SAFETY: the block is writable, and has the room.
    unsafe { (block.range().start as *mut u8).copy_from(code.as_ptr(), code.len()) }
}

pub const STUB_BYTES: usize = 34;

/// # Safety
/// The address must be that of a stub.
pub unsafe fn data_of_stub<T>(stub: usize) -> *mut T {
    // SAFETY: as the caller promises.
    unsafe { ((stub + DATA_OFFSET) as *const *mut T).read_unaligned() }
}

/// Lays an [`Incoming`] on the stack. Nothing returns into the stub, so a call may free its own.
#[unsafe(naked)]
unsafe extern "C" fn receive() {
    naked_asm!(
        "push rbp; mov rbp, rsp; lea rax, [rbp + 16]; push rax; push rax; sub rsp, 64",
        ".irp n,0,1,2,3,4,5,6,7",
        "movq [rsp + 8 * \\n], xmm\\n",
        ".endr",
        "push r9; push r8; push rcx; push rdx; push rsi; push rdi",
        "push rdi; push rdi; push rdi; push rdi",
        "mov rdi, r10; mov rsi, rsp; call r11",
        "pop rax; pop rdx; movq xmm0, [rsp]; movq xmm1, [rsp + 8]",
        "leave; ret",
    )
}
