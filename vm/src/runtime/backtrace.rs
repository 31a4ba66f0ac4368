//! The frames that a `Throwable` records: a `long[]` of methods and positions, up to a zero. If any of their classes
//! could be unloaded, it is wrapped in an `Object[]` whose other elements are those mirrors.

use std::ops::ControlFlow::{Break, Continue};

use molt_classfile::Kind;
use smallvec::SmallVec;

use super::known::{KnownField, OBJECT_ARRAY};
use super::{Result, load, new_array, walk};
use crate::heap::{Local, Mirrored, Obj};
use crate::model::{ClassRef, Meta, MethodRef, MethodTraits};
use crate::thread::Thread;

pub(crate) const DEEPEST: usize = 1024;
/// How many frames fit in a record that is made ahead.
const RESERVED: usize = 64;
/// Set in the first entry if newer frames were hidden.
const BELOW_HIDDEN: i64 = i64::MIN;

static BACKTRACE: KnownField = KnownField::new("java/lang/Throwable", "backtrace");
static DEPTH: KnownField<i32> = KnownField::new("java/lang/Throwable", "depth");

/// Frames on their way into a record. No safepoint may unload their classes meanwhile.
#[derive(Default)]
struct Trace {
    entries: SmallVec<[i64; 64]>,
    unloadable: SmallVec<[ClassRef; 4]>,
}

impl Trace {
    /// Up to `depth` of the thread's frames, from below those that are making a throwable of this class.
    fn of_thread(t: &Thread, class: ClassRef, depth: usize) -> Self {
        let (mut trace, mut mark) = (Self::default(), 0);
        walk(t, &mut |frame| {
            let method = frame.method;
            let is_making_it = trace.entries.is_empty()
                && (method.is_constructor() || method.name() == "fillInStackTrace")
                && class.is_subtype_of(method.class.principal());
            if method.traits.contains(MethodTraits::HIDDEN) {
                mark = if trace.entries.is_empty() { BELOW_HIDDEN } else { 0 };
            } else if !is_making_it {
                trace.push(method, frame.bci, std::mem::take(&mut mark));
            }
            if trace.entries.len() < depth { Continue(()) } else { Break(()) }
        });
        trace
    }

    fn push(&mut self, method: MethodRef, bci: u16, mark: i64) {
        self.entries.push((method.address() << 16 | usize::from(bci)) as i64 | mark);
        if method.class.is_unloadable() && !self.unloadable.contains(&method.class) {
            self.unloadable.push(method.class);
        }
    }

    fn attach(&self, t: &mut Thread, throwable: Local) -> Result<()> {
        let record = new_record(t, self.entries.len(), self.unloadable.len())?;
        self.write(t, throwable.get(t), record.get(t));
        Ok(())
    }

    /// The record must have room.
    fn write(&self, t: &Thread, throwable: Obj<'_>, record: Obj<'_>) {
        entry_array(record).write_elements(0, &self.entries);
        for (index, class) in self.unloadable.iter().enumerate() {
            record.set_element(index + 1, Some(class.mirror(t)));
        }
        throwable.set_ref(&BACKTRACE, Some(record));
        throwable.set(&DEPTH, self.entries.len() as i32);
    }
}

fn new_record(t: &mut Thread, frames: usize, mirrors: usize) -> Result<Local> {
    let entries = new_array(t, load::primitive_array_class(Kind::Long), frames as i32)?;
    if mirrors == 0 {
        return Ok(entries);
    }
    let array_class = OBJECT_ARRAY.load(t)?;
    let holder = new_array(t, array_class, mirrors as i32 + 1)?;
    holder.get(t).set_element(0, Some(entries.get(t)));
    Ok(holder)
}

/// `Throwable.fillInStackTrace`.
pub fn fill_in(t: &mut Thread, throwable: Local) -> Result<()> {
    Trace::of_thread(t, throwable.get(t).class(), DEEPEST).attach(t, throwable)
}

/// Gives a throwable room for the frames of [`fill_in_place`].
pub(crate) fn reserve(t: &mut Thread, throwable: Local) -> Result<()> {
    let record = new_record(t, RESERVED, RESERVED)?;
    throwable.get(t).set_ref(&BACKTRACE, Some(record.get(t)));
    Ok(())
}

/// Records the newest frames without allocating.
pub(crate) fn fill_in_place(t: &Thread, throwable: Obj<'_>) {
    let record = throwable.get_ref(&BACKTRACE).expect("room was reserved");
    Trace::of_thread(t, throwable.class(), RESERVED).write(t, throwable, record);
}

/// Replaces a throwable's frames. The caller keeps their classes loaded.
pub(crate) fn replace(t: &mut Thread, throwable: Local, frames: &[(MethodRef, u16)]) -> Result<()> {
    let mut trace = Trace::default();
    frames.iter().for_each(|&(method, bci)| trace.push(method, bci, 0));
    trace.attach(t, throwable)
}

/// A throwable's frames, newest first. The methods stay loaded while it is reachable.
pub fn frames(throwable: Obj<'_>) -> impl Iterator<Item = (MethodRef, u16)> {
    throwable.get_ref(&BACKTRACE).into_iter().flat_map(recorded)
}

/// The instruction at which a throwable was made, unless that is in a hidden frame.
pub fn origin(throwable: Obj<'_>) -> Option<(MethodRef, u16)> {
    let record = throwable.get_ref(&BACKTRACE)?;
    recorded(record).next().filter(|_| entry_array(record).elements::<i64>()[0] & BELOW_HIDDEN == 0)
}

fn entry_array(record: Obj<'_>) -> Obj<'_> {
    record.class().element_class.and_then(|_| record.element(0)).unwrap_or(record)
}

/// The frames in the value of a `Throwable.backtrace` field.
pub fn recorded(record: Obj<'_>) -> impl Iterator<Item = (MethodRef, u16)> {
    entry_array(record).elements::<i64>().iter().take_while(|&&entry| entry != 0).map(|&entry| {
        // SAFETY: `fill_in` packed the address, and the record keeps the method's class loaded.
        (unsafe { Meta::from_address(((entry & !BELOW_HIDDEN) >> 16) as usize) }, entry as u16)
    })
}
