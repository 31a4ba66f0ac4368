//! The machine code that Cranelift does not write, and what it does not tell about the code that it does.

use std::mem::offset_of;

use molt_vm::Thread;
use molt_vm::engine::code::{self, CALLEE_SAVED, Code};

/// What Cranelift's code is aligned to.
const BODY_ALIGNMENT: usize = 32;
/// `jmp [rip]`, and the address that it reads.
const FAR_JUMP_BYTES: usize = 14;
const JUMP_IF_BELOW: u8 = 0x72;
const JUMP_IF_NOT_EQUAL: u8 = 0x75;
const TRAP: u8 = 0xcc;

/// The code in front of a method's body. Its tests fall into the body, or else go to the interpreter's stub
/// with the arguments untouched.
pub struct Prologue {
    pub bytes: Vec<u8>,
    pub entry: usize,
}

impl Prologue {
    /// Code that cannot recurse need not check the stack, or poll.
    pub fn new(code: &Code, may_recurse: bool) -> Self {
        let is_method = code.osr_bci().is_none();
        let mut tests: Vec<(Vec<u8>, u8)> = Vec::new();
        if is_method && may_recurse {
            // cmp rsp, [r15 + poll]
            let poll = offset_of!(Thread, poll) as u32;
            tests.push(([&[0x49, 0x3b, 0xa7][..], &poll.to_le_bytes()].concat(), JUMP_IF_BELOW));
        }
        if is_method && code.has_entry_barrier() {
            // mov eax, [code.epoch]; cmp eax, [r15 + code_epoch]
            let (own, current) = (code.epoch.as_ptr() as u64, offset_of!(Thread, code_epoch) as u32);
            let test = [&[0xa1][..], &own.to_le_bytes(), &[0x41, 0x3b, 0x87], &current.to_le_bytes()];
            tests.push((test.concat(), JUMP_IF_NOT_EQUAL));
        }
        if tests.is_empty() {
            return Self { bytes: Vec::new(), entry: 0 };
        }

        let length: usize = tests.iter().map(|(test, _)| test.len() + 2).sum();
        let entry = (FAR_JUMP_BYTES + length).next_multiple_of(BODY_ALIGNMENT) - length;
        let mut bytes = [&[0xff, 0x25, 0, 0, 0, 0][..], &code::interpreter_entry().to_le_bytes()].concat();
        bytes.resize(entry, TRAP);
        for (test, jump) in tests {
            bytes.extend(test);
            bytes.extend([jump, (bytes.len() as u8 + 2).wrapping_neg()]);
        }
        Self { bytes, entry }
    }
}

/// Reads from Cranelift's prologue how far below the frame pointer it saves each of [`CALLEE_SAVED`].
pub fn saved_register_depths(body: &[u8]) -> [u32; CALLEE_SAVED.len()] {
    let mut depths = [0; CALLEE_SAVED.len()];
    // push rbp; mov rbp, rsp
    let rest = body.strip_prefix(&[0x55, 0x48, 0x89, 0xe5]).expect("every function keeps a frame pointer");
    // sub rsp, size
    let (size, mut rest) = match *rest {
        [0x48, 0x83, 0xec, size, ref rest @ ..] => (size.into(), rest),
        [0x48, 0x81, 0xec, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return depths,
    };
    // mov [rsp + offset], register
    while let [prefix @ (0x48 | 0x4c), 0x89, operands, 0x24, ref tail @ ..] = *rest {
        let (offset, tail) = match (operands & 0b1100_0111, tail) {
            (0x04, _) => (0, tail),
            (0x44, &[offset, ref tail @ ..]) => (offset.into(), tail),
            (0x84, &[a, b, c, d, ref tail @ ..]) => (u32::from_le_bytes([a, b, c, d]), tail),
            _ => break,
        };
        let register = (prefix & 4) << 1 | operands >> 3 & 7;
        // The body stores no such register before it has given it a value.
        let Some(index) = CALLEE_SAVED.iter().position(|&saved| saved == register) else { break };
        (depths[index], rest) = (size - offset, tail);
    }
    depths
}

/// Whether anything in the code reads as `lea register, [rsp + offset]`. Lowering gives Cranelift no cause for one.
pub fn may_take_frame_address(body: &[u8]) -> bool {
    body.windows(4).any(|bytes| matches!(*bytes, [0x48 | 0x4c, 0x8d, operands, 0x24] if operands & 7 == 4))
}

/// Drops `mov rsp, rbp` from the end of an epilogue. It changes nothing, but stalls the processor's
/// tracking of the stack pointer.
pub fn shorten_epilogue(epilogue: &mut [u8]) {
    if let Some(end @ [0x48, 0x89, 0xec, 0x5d, 0xc3]) = epilogue.last_chunk_mut() {
        *end = [0x5d, 0xc3, TRAP, TRAP, TRAP];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lea_takes_an_address() {
        assert!(!may_take_frame_address(&[0x48, 0x8b, 0x34, 0x24])); // mov rsi, [rsp]
        assert!(may_take_frame_address(&[0x55, 0x48, 0x8d, 0x34, 0x24])); // lea rsi, [rsp]
        assert!(may_take_frame_address(&[0x4c, 0x8d, 0x6c, 0x24, 8])); // lea r13, [rsp + 8]
    }

    #[test]
    fn finds_the_saved_registers_and_no_others() {
        let code = [
            &[0x55, 0x48, 0x89, 0xe5, 0x48, 0x81, 0xec, 0x90, 0, 0, 0][..],
            &[0x48, 0x89, 0x5c, 0x24, 0x78],          // mov [rsp + 0x78], rbx
            &[0x4c, 0x89, 0xac, 0x24, 0x80, 0, 0, 0], // mov [rsp + 0x80], r13
            &[0x48, 0x89, 0x34, 0x24],                // mov [rsp], rsi
        ];
        assert_eq!(saved_register_depths(&code.concat()), [0x18, 0, 0x10, 0]);
    }
}
