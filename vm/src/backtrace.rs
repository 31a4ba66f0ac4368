//! The frames that a `Throwable` records: a `long[]` of methods and positions. If any of their classes
//! could be unloaded, it is wrapped in an `Object[]` whose other elements are those mirrors.

use std::ops::ControlFlow::{Break, Continue};

use molt_classfile::Kind;
use smallvec::SmallVec;

use crate::exception::Result;
use crate::heap::{Local, Obj};
use crate::known::{KnownField, OBJECT_ARRAY};
use crate::model::{ClassRef, Meta, MethodRef, MethodTraits};
use crate::thread::Thread;

pub(crate) const DEEPEST: usize = 1024;
/// Set in the first entry if newer frames were hidden.
const BELOW_HIDDEN: i64 = i64::MIN;

static BACKTRACE: KnownField = KnownField::new("java/lang/Throwable", "backtrace");
static DEPTH: KnownField = KnownField::new("java/lang/Throwable", "depth");

/// `Throwable.fillInStackTrace`.
pub fn fill_in(t: &mut Thread, throwable: Local) -> Result<()> {
    let class = throwable.get(t).class();
    let mut entries = SmallVec::<[i64; 64]>::new();
    let mut unloadable = SmallVec::<[ClassRef; 4]>::new();
    let mut mark = 0;
    t.walk(&mut |frame| {
        let method = frame.method;
        let is_making_it = entries.is_empty()
            && (method.is_constructor() || method.name() == "fillInStackTrace")
            && class.is_subtype_of(method.class);
        if method.traits.contains(MethodTraits::HIDDEN) {
            mark = if entries.is_empty() { BELOW_HIDDEN } else { 0 };
        } else if !is_making_it {
            entries.push((method.address() << 16 | frame.bci as usize) as i64 | std::mem::take(&mut mark));
            if method.class.is_unloadable() && !unloadable.contains(&method.class) {
                unloadable.push(method.class);
            }
        }
        if entries.len() < DEEPEST { Continue(()) } else { Break(()) }
    });

    let mut record = t.new_array_from(Kind::Long, &entries)?;
    if !unloadable.is_empty() {
        let array_class = OBJECT_ARRAY.load(t)?;
        let holder = t.new_array(array_class, unloadable.len() as i32 + 1)?;
        let kept = std::iter::once(record.get(t)).chain(unloadable.iter().map(|class| class.mirror(t)));
        kept.enumerate().for_each(|(index, object)| holder.get(t).set_element(index, Some(object)));
        record = holder;
    }
    throwable.get(t).set_ref(&BACKTRACE, Some(record.get(t)));
    throwable.get(t).set(&DEPTH, entries.len() as i32);
    Ok(())
}

/// A throwable's frames, newest first. The methods stay loaded while it is reachable.
pub fn frames(throwable: Obj<'_>) -> impl Iterator<Item = (MethodRef, u16)> {
    throwable.get_ref(&BACKTRACE).into_iter().flat_map(recorded)
}

/// The instruction at which a throwable was made, unless that is in a hidden frame.
pub fn origin(throwable: Obj<'_>) -> Option<(MethodRef, u16)> {
    let record = throwable.get_ref(&BACKTRACE)?;
    recorded(record).next().filter(|_| entries(record)[0] & BELOW_HIDDEN == 0)
}

fn entries(record: Obj<'_>) -> &[i64] {
    let array = if record.class().element_class.is_some() { record.element(0) } else { Some(record) };
    array.map_or(&[], Obj::elements)
}

/// The frames in the value of a `Throwable.backtrace` field.
pub fn recorded(record: Obj<'_>) -> impl Iterator<Item = (MethodRef, u16)> {
    entries(record).iter().map(|&entry| {
        // SAFETY: `fill_in` packed the address, and the record keeps the method's class loaded.
        (unsafe { Meta::from_address(((entry & !BELOW_HIDDEN) >> 16) as usize) }, entry as u16)
    })
}
