//! Fast paths as functions, for the interpreter and the runtime, which have inline code only for some shapes.

use std::io;

use molt_gc_api::fast_path::{Op, Program, Shapes};
use molt_gc_api::{Encoding, FastPaths, Mutator, Object};

use super::{heap, x64};

/// What an assembled path returns.
#[repr(C)]
pub(super) struct Outcome {
    value: usize,
    is_done: usize,
}

/// It takes a path's four inputs.
pub(super) type Entry = unsafe extern "C" fn(usize, usize, usize, usize, &Mutator) -> Outcome;
/// It serves [`Op::Call`].
pub(super) type Routines = unsafe extern "C" fn(&Mutator, u8, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub(crate) struct Stub(Option<Entry>);

impl Stub {
    pub const NONE: Self = Self(None);

    /// `None` leaves the access to the collector.
    ///
    /// # Safety
    /// `mutator` is the calling thread's, and the inputs meet the contract of the path's method.
    #[inline(always)]
    pub unsafe fn run(self, mutator: &Mutator, [first, second, third, fourth]: [usize; 4]) -> Option<Object> {
        // SAFETY: the caller's promise.
        let Outcome { value, is_done } = unsafe { self.0?(first, second, third, fourth, mutator) };
        (is_done != 0).then_some(Object::from_address(value))
    }

    /// The programs are valid. Their code lasts as long as the process.
    pub(super) fn assemble<const N: usize>(
        programs: [Option<&Program>; N],
        routines: Routines,
    ) -> io::Result<[Self; N]> {
        let mut code = Vec::new();
        let starts = programs.map(|program| program.map(|program| x64::append(&mut code, program, routines)));
        if code.is_empty() {
            return Ok([Self::NONE; N]);
        }
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new and large enough, and then holds a function at each start.
        unsafe {
            let memory = libc::mmap(std::ptr::null_mut(), code.len(), access, flags, -1, 0);
            if memory == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            code.as_ptr().copy_to_nonoverlapping(memory.cast(), code.len());
            if libc::mprotect(memory, code.len(), libc::PROT_READ | libc::PROT_EXEC) != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(starts.map(|start| {
                Self(start.map(|start| std::mem::transmute::<*mut _, Entry>(memory.byte_add(start))))
            }))
        }
    }
}

/// There is none for a path that can do no more than its shape, where the shape is tried first.
pub(crate) struct Stubs {
    pub allocate: Stub,
    pub load: Stub,
    pub load_weak: Stub,
    pub store: Stub,
    pub compare_exchange: Stub,
}

impl Stubs {
    pub(super) fn new(paths: &FastPaths, shapes: Shapes, encoding: Encoding) -> io::Result<Self> {
        let (inline, call) = (FastPaths::from_shapes(shapes, encoding), Program(vec![Op::Slow]));
        let programs = [
            (&paths.allocate, &inline.allocate),
            (&paths.load, &inline.load),
            (&paths.load_weak, &call),
            (&paths.store, &inline.store),
            (&paths.compare_exchange, &call),
        ];
        let programs = programs.map(|(program, tried)| (program != tried).then_some(program));
        let [allocate, load, load_weak, store, compare_exchange] = Stub::assemble(programs, barrier_call)?;
        Ok(Self { allocate, load, load_weak, store, compare_exchange })
    }
}

unsafe extern "C" fn barrier_call(mutator: &Mutator, routine: u8, first: u64, second: u64) -> u64 {
    // SAFETY: the collector's own program makes this call.
    unsafe { heap().collector.barrier_call(mutator, routine, first, second) }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use molt_gc_api::fast_path::{self, AtomicOp, BinaryOp, Builder, Condition, Order, Register, Width};
    use molt_gc_api::{Allocation, Capabilities, Cause, Collector, HeapDescription, SpaceUsage};

    use super::*;

    unsafe extern "C" fn mix(mutator: &Mutator, routine: u8, first: u64, second: u64) -> u64 {
        // Formatting uses the stack's alignment, and the registers that a call may change.
        format!("{routine} {first} {:.1} {}", second as f64, mutator.word(3)).bytes().map(u64::from).sum()
    }

    struct Mixer;

    impl Collector for Mixer {
        unsafe fn barrier_call(&self, mutator: &Mutator, routine: u8, first: u64, second: u64) -> u64 {
            // SAFETY: it has no precondition.
            unsafe { mix(mutator, routine, first, second) }
        }
        fn encoding(&self) -> Encoding {
            Encoding::WIDE
        }
        fn capabilities(&self) -> Capabilities {
            Capabilities::empty()
        }
        fn allocate(&self, _: &Mutator, _: Allocation) -> Object {
            Object::NULL
        }
        fn collect(&self, _: &Mutator, _: Cause) {}
        fn each_space<'a>(&'a self, _: &mut dyn FnMut(SpaceUsage<'a>)) {}
        fn describe_heap(&self, _: &mut dyn FnMut(&HeapDescription<'_>)) {}
    }

    /// It reads and writes only the four words at `memory`.
    fn random_program(random: &mut Rng, memory: usize) -> Program {
        use {AtomicOp as A, BinaryOp as B, Condition as C};
        let (mut code, mut known, mut slow) =
            (Builder::default(), Vec::from_iter((0..4).map(Register)), Vec::new());
        let mut skipping = None;
        for _ in 0..random.u32(..19) {
            let [left, right] = [(); 2].map(|()| known[random.usize(..known.len())]);
            let width = random.choice([Width::U8, Width::U16, Width::U32, Width::U64]).unwrap();
            let order = random.choice([Order::Relaxed, Order::Sequential]).unwrap();
            let cell = code.constant((memory + 8 * random.usize(..4)) as u64);
            let address = if random.bool() { cell } else { code.binary(B::Or, cell, cell) };
            let binary = random
                .choice([B::Add, B::Subtract, B::And, B::Or, B::Xor, B::ShiftLeft, B::ShiftRight])
                .unwrap();
            let atomic = random.choice([A::Swap, A::Add, A::And, A::Or, A::Xor]).unwrap();
            let condition = random.choice([C::Equal, C::NotEqual, C::Above, C::AtMost]).unwrap();
            match random.u32(..16) {
                0 => known.push(code.constant(random.u64(..) >> random.u32(..64))),
                1 => known.push(code.word(random.u8(..16))),
                2 => code.emit(Op::WriteWord { word: random.u8(..16), value: left }),
                3 => known.push(code.load(width, address)),
                4 => code.store(width, address, left),
                5 => code.emit(Op::OrderedStore { width, order, address, value: left }),
                6 => known.push(code.compute(|to| Op::CompareExchange {
                    to,
                    width,
                    address,
                    expected: left,
                    value: right,
                })),
                7 | 8 => known.push(code.atomic(atomic, width, order, address, left)),
                9 => known.push(code.compute(|to| Op::Call { to, routine: 200, first: left, second: right })),
                10 => slow.push(code.branch(C::Equal, left, right)),
                11 | 12 => match skipping.take() {
                    None => skipping = Some((code.branch(condition, left, right), known.len())),
                    Some((label, defined)) => (code.bind(label), known.truncate(defined)).1,
                },
                _ => known.push(code.binary(binary, left, right)),
            }
        }
        slow.extend(skipping.map(|(label, _)| label));
        code.finish(known[random.usize(..known.len())], slow)
    }

    #[test]
    fn a_stub_does_what_its_program_means() {
        let (mut random, memory) = (Rng::with_seed(1), Box::into_raw(Box::new([0u64; 4])));
        for _ in 0..3000 {
            let program = random_program(&mut random, memory as usize);
            program.validate("random", 4).unwrap();
            let [stub] = Stub::assemble([Some(&program)], mix).unwrap();
            let mut value = |_| [0, 1, u64::MAX, 0x1_0000_0001, random.u64(..)][random.usize(..5)];
            let (inputs, before): ([u64; 4], [u64; 4]) =
                (std::array::from_fn(&mut value), std::array::from_fn(&mut value));
            // SAFETY: the program touches only the memory, which is this test's.
            let observe = |run: &dyn Fn(&Mutator) -> Option<u64>| unsafe {
                let mutator = Mutator::default();
                (0..16).for_each(|word| mutator.set_word(word, usize::from(word) << 40));
                memory.write(before);
                (run(&mutator), memory.read(), format!("{mutator:?}"))
            };
            // SAFETY: as above.
            let meant = observe(&|mutator| match unsafe { program.evaluate(&Mixer, mutator, &inputs) } {
                fast_path::Outcome::Returned(value) => Some(value),
                fast_path::Outcome::Slow => None,
            });
            // SAFETY: as above.
            let run = |mutator: &Mutator| unsafe { stub.run(mutator, inputs.map(|input| input as usize)) };
            assert_eq!(
                observe(&|mutator| Some(run(mutator)?.address() as u64)),
                meant,
                "{inputs:x?} {program:#?}"
            );
        }
    }
}
