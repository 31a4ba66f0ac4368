//! Deoptimisation: the interpreter finishes what a compiled frame began.
//!
//! The frame's values are copied out and the frame is ended, so nothing depends on its code any more. The
//! interpreter then runs the rebuilt frames to their end, and the result goes to the frame's caller. Code
//! for a loop instead hands them back to the interpreter that entered it.

use molt_gc_api::Object;
use molt_vm::engine::code::{CompiledFrame, ServiceCall, compilations};
use molt_vm::engine::interp::{self, ResumedFrame, Resumption};
use molt_vm::heap::{Mirrored, Root, Unchecked};
use molt_vm::runtime::{new_array, new_object, sync};
use molt_vm::{ClassRef, Local, MethodRef, Obj, Result, Thread};

use super::{Exit, Exits, Source};
use crate::mir::{MemoryKind, Resume};
use crate::report;

/// A value that stays good across a safepoint.
#[derive(Clone, Copy)]
enum Saved {
    Bits(u64),
    Object(Local),
    Virtual(u16),
}

struct SavedFrame {
    method: MethodRef,
    bci: u16,
    locals: Vec<Saved>,
    stack: Vec<Saved>,
    lock: Saved,
    monitors: Vec<Saved>,
}

struct SavedObject {
    class: ClassRef,
    length: Option<u32>,
    fields: Vec<(u32, MemoryKind, Saved)>,
}

struct Snapshot {
    resume: Resume,
    is_loop: bool,
    /// Outermost first.
    frames: Vec<SavedFrame>,
    objects: Vec<SavedObject>,
}

/// # Safety
/// The caller must have written out the state of the exit whose index it passes.
pub(super) unsafe fn deoptimize(t: &mut Thread, call: &mut ServiceCall) -> Result<u64> {
    let frame = call.caller();
    let code = frame.code();
    let exits: &Exits = code.body().notes.downcast_ref().expect("this compiler made the code");
    let exit = &exits.exits[call.arguments[0] as u32 as usize];
    t.met_bad_mapping.set(false);
    if exit.reason.recompiles() {
        compilations(&exit.method).record_trap(exit.bci, exit.reason as u8);
        if !exits.tolerate_one() && code.retire(exit.reason.into()) {
            report::retired(t, code, exit.reason, exit.method, exit.bci);
        }
    }
    t.scope(|t| {
        let handles = t.handle_mark();
        // SAFETY: as the caller promises.
        let snapshot = unsafe { Snapshot::take(t, frame, exits, exit) };
        call.finish_caller(t, |t| {
            let (is_loop, resumption) = (snapshot.is_loop, snapshot.into_resumption(t)?);
            // The frames may run for long, and drop these objects.
            t.release_handles(handles);
            // SAFETY: these are the states that the bytecode would have been in, with current addresses.
            unsafe { if is_loop { resumption.restore(t).map(|()| 0) } else { resumption.run(t) } }
        })
    })
}

impl Snapshot {
    /// # Safety
    /// The frame must be at the exit.
    unsafe fn take(t: &Thread, frame: CompiledFrame, exits: &Exits, exit: &Exit) -> Self {
        // SAFETY: the exit wrote each word that its state names, and no safepoint has passed since.
        let save = |source: Source| unsafe {
            let word = |index: u16| frame.area().add(index.into());
            let object =
                |object| Obj::adopt(t, object).map_or(Saved::Bits(0), |object| Saved::Object(object.local()));
            match source {
                Source::Small(value) => Saved::Bits(i64::from(value) as u64),
                Source::Narrow(index) => Saved::Bits(word(index).cast::<u32>().read().into()),
                Source::Wide(index) => Saved::Bits(*word(index)),
                Source::Reference(index) => object(*word(index).cast()),
                Source::Cell(index) => object(frame.code().constants()[usize::from(index)].read()),
                Source::Virtual(index) => Saved::Virtual(index),
            }
        };
        // With the frame gone, a handle has to keep each class loaded.
        let keep = |class: ClassRef| _ = class.is_unloadable().then(|| class.mirror(t).local());
        let state = &exits.states[exit.state as usize];
        let (frames, objects, sources) = exits.parts(state);
        let mut values = sources.iter().copied().map(save);
        let mut next = |count: u16| values.by_ref().take(count.into()).collect::<Vec<_>>();
        let frames = frames.iter().inspect(|frame| keep(frame.method.class)).map(|frame| SavedFrame {
            method: frame.method,
            bci: frame.bci,
            locals: next(frame.locals),
            stack: next(frame.stack),
            lock: next(1)[0],
            monitors: next(frame.monitors),
        });
        let mut frames: Vec<_> = frames.collect();
        frames.reverse();
        let objects = objects.iter().inspect(|object| keep(object.class)).map(|object| SavedObject {
            class: object.class,
            length: object.length,
            fields: object
                .fields
                .iter()
                .map(|&(offset, kind, source)| (offset, kind, save(source)))
                .collect(),
        });
        Snapshot {
            resume: state.resume,
            is_loop: frame.code().osr_bci().is_some(),
            frames,
            objects: objects.collect(),
        }
    }

    fn locks(&self) -> impl Iterator<Item = Saved> {
        self.frames.iter().flat_map(|frame| [frame.lock].into_iter().chain(frame.monitors.iter().copied()))
    }

    fn into_resumption(mut self, t: &mut Thread) -> Result<Resumption> {
        let objects = interp::make_room_to_resume(t, self.frames.iter().map(|frame| frame.method))
            .and_then(|()| self.materialize(t))
            .inspect_err(|_| self.release_locks(t))?;
        let throws = self.resume == Resume::Throw;
        if throws {
            let exception = self.frames.last_mut().and_then(|frame| frame.stack.pop());
            t.pending.set(t, exception.and_then(|exception| exception.object(t, &objects)));
        }
        let words = |values: &[Saved]| values.iter().map(|value| value.bits(t, &objects)).collect::<Vec<_>>();
        let frames = self.frames.iter().map(|frame| ResumedFrame {
            method: frame.method,
            bci: frame.bci,
            locals: words(&frame.locals),
            stack: words(&frame.stack),
            lock: Object::from_address(frame.lock.bits(t, &objects) as usize),
        });
        Ok(Resumption { frames: frames.collect(), throws })
    }

    /// Allocates, fills and locks the virtual objects.
    fn materialize(&self, t: &mut Thread) -> Result<Vec<Local>> {
        let allocate = |object: &SavedObject| match object.length {
            Some(length) => new_array(t, object.class, length as i32),
            None => new_object(t, object.class),
        };
        let objects = self.objects.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        for (saved, object) in self.objects.iter().zip(&objects) {
            for &(offset, kind, value) in &saved.fields {
                let (object, bits) = (object.get(t), value.bits(t, &objects));
                // SAFETY: escape analysis took the offset and the kind from an access to this object.
                let offset = unsafe { Unchecked::at(offset as usize) };
                match kind {
                    MemoryKind::I8 | MemoryKind::U8 => object.set(offset, bits as i8),
                    MemoryKind::I16 | MemoryKind::U16 => object.set(offset, bits as i16),
                    MemoryKind::I32 | MemoryKind::F32 => object.set(offset, bits as i32),
                    MemoryKind::I64 | MemoryKind::F64 => object.set(offset, bits as i64),
                    _ => object.set_ref(offset, value.object(t, &objects)),
                }
            }
        }
        // Each lock that was left out takes the place among the others that it would have had.
        let mut newer = self.locks().filter(|lock| matches!(lock, Saved::Object(_))).count();
        for lock in self.locks() {
            match lock {
                Saved::Bits(_) => {}
                Saved::Object(_) => newer -= 1,
                Saved::Virtual(index) => {
                    sync::enter(t, objects[usize::from(index)]);
                    t.lock_stack.backdate(newer);
                }
            }
        }
        Ok(objects)
    }

    /// With no room for themselves or their objects, the frames cannot run even their handlers.
    fn release_locks(&self, t: &Thread) {
        for lock in self.locks() {
            if let Saved::Object(object) = lock {
                sync::exit(t, object.get(t));
            }
        }
    }
}

impl Saved {
    fn object<'t>(self, t: &'t Thread, objects: &[Local]) -> Option<Obj<'t>> {
        match self {
            Saved::Bits(_) => None,
            Saved::Object(object) => Some(object.get(t)),
            Saved::Virtual(index) => Some(objects[usize::from(index)].get(t)),
        }
    }

    fn bits(self, t: &Thread, objects: &[Local]) -> u64 {
        match self {
            Saved::Bits(bits) => bits,
            _ => Obj::raw_or_null(self.object(t, objects)).address() as u64,
        }
    }
}
