//! A method's body: its bytecode, exception handlers and debugging tables.

use crate::reader::{Reader, Truncated, counted_rows, rows};
use crate::{Attributes, Bci, Instructions, Pool, Utf8};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    handlers: &'a [u8],
    pub(crate) attributes: Attributes<'a>,
    pub(crate) inlined: Option<&'a Inlined>,
}

/// A method's code with its subroutines inlined.
pub(crate) struct Inlined {
    pub bytecode: Vec<u8>,
    /// The exception table, in the class file's format.
    pub handlers: Vec<u8>,
    /// For each byte, the index of the original instruction.
    pub origins: Vec<u16>,
    /// The instructions that push null for a return address, in order.
    pub return_addresses: Vec<Bci>,
}

/// A row of the exception table: what is thrown in `start..end` continues at `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handler {
    pub start: Bci,
    pub end: Bci,
    pub target: Bci,
    /// The pool index of the class caught; none catches everything.
    pub catch_type: Option<u16>,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: Bci) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

/// A source variable that lives in `slot` during `start..end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LocalVariable<'a> {
    pub start: Bci,
    pub end: Bci,
    pub slot: u16,
    pub name: &'a Utf8,
}

impl<'a> Code<'a> {
    pub(crate) const MAX_LENGTH: Bci = 65535;

    /// Reads the body of a `Code` attribute, up to its own attributes.
    pub(crate) fn read(pool: &'a Pool, reader: &mut Reader<'a>) -> Result<Self, Truncated> {
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        let (bytecode, handlers) = (reader.take(length as usize)?, reader.table(8)?);
        let attributes = Attributes::new(pool, reader.rest);
        Ok(Code { max_stack, max_locals, bytecode, handlers, attributes, inlined: None })
    }

    pub(crate) fn replaced_by(self, inlined: &'a Inlined) -> Self {
        Code { bytecode: &inlined.bytecode, handlers: &inlined.handlers, inlined: Some(inlined), ..self }
    }

    /// The index in the class file of the instruction at `bci`, which differs if subroutines were inlined.
    pub(crate) fn original_bci(&self, bci: Bci) -> Bci {
        self.inlined
            .and_then(|inlined| inlined.origins.get(bci as usize))
            .map_or(bci, |&origin| origin.into())
    }

    /// Whether the null pushed at `bci` stands for the return address of an inlined subroutine.
    pub(crate) fn is_return_address(&self, bci: Bci) -> bool {
        self.inlined.is_some_and(|inlined| inlined.return_addresses.binary_search(&bci).is_ok())
    }

    /// Whether the frame has room for a value of `slots` slots at `local`.
    pub(crate) fn has_local(&self, local: u16, slots: u16) -> bool {
        local.checked_add(slots).is_some_and(|end| end <= self.max_locals)
    }

    /// The instructions of verified or trusted code.
    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::new(self.bytecode)
    }

    /// The handlers, in the order in which they are tried.
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + Clone + use<'a> {
        rows(self.handlers).map(|[start, end, target, class]| Handler {
            start: start.into(),
            end: end.into(),
            target: target.into(),
            catch_type: (class != 0).then_some(class),
        })
    }

    /// For each of some places, which are in the order of their indices, the handlers that cover it.
    pub fn handlers_of_each<T>(&self, places: &[T], bci: impl Fn(&T) -> Bci) -> Vec<Vec<Handler>> {
        let mut covering = vec![Vec::new(); places.len()];
        for handler in self.handlers() {
            let [first, end] =
                [handler.start, handler.end].map(|edge| places.partition_point(|it| bci(it) < edge));
            covering.iter_mut().take(end).skip(first).for_each(|list| list.push(handler));
        }
        covering
    }

    /// The source line of the instruction at `bci`.
    pub fn line_at(&self, bci: Bci) -> Option<u16> {
        let bci = self.original_bci(bci);
        let mut nearest = None;
        for [start, line] in self.attributes.all("LineNumberTable").flat_map(counted_rows) {
            if Bci::from(start) == bci {
                return Some(line);
            }
            if Bci::from(start) < bci && nearest.is_none_or(|(best, _)| start >= best) {
                nearest = Some((start, line));
            }
        }
        nearest.map(|(_, line)| line)
    }

    pub(crate) fn local_variables(&self) -> impl Iterator<Item = LocalVariable<'a>> + use<'a> {
        let pool = self.attributes.pool;
        let rows = self.attributes.all("LocalVariableTable").flat_map(counted_rows);
        rows.map(|[start, length, name, _descriptor, slot]| LocalVariable {
            start: start.into(),
            end: Bci::from(start) + Bci::from(length),
            slot,
            name: pool.utf8(name),
        })
    }

    /// The source name of the variable in `slot` at `bci`, if the class was compiled with `-g`.
    pub fn local_name(&self, slot: u16, bci: Bci) -> Option<&'a Utf8> {
        let bci = self.original_bci(bci);
        self.local_variables()
            .find(|variable| variable.slot == slot && (variable.start..=variable.end).contains(&bci))
            .map(|variable| variable.name)
    }
}
