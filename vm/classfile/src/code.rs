//! A method's body: its bytecode, exception handlers and debugging tables.

use crate::reader::{Reader, Truncated, counted_rows, rows};
use crate::{Attributes, Bci, ClassFile, Instructions, Utf8};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    handlers: &'a [u8],
    pub(crate) attributes: Attributes<'a>,
}

/// A row of the exception table: what is thrown in `start..end` continues at `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
pub struct LocalVariable<'a> {
    pub start: Bci,
    pub end: Bci,
    pub slot: u16,
    pub name: &'a Utf8,
    pub descriptor: &'a Utf8,
}

impl<'a> Code<'a> {
    /// Reads the body of a `Code` attribute.
    pub(crate) fn parse(class: &'a ClassFile, body: &'a [u8]) -> Result<Self, Truncated> {
        let mut reader = Reader::new(body);
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        let (bytecode, handlers) = (reader.take(length as usize)?, reader.table(8)?);
        Ok(Code {
            max_stack,
            max_locals,
            bytecode,
            handlers,
            attributes: Attributes::new(class, reader.rest),
        })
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

    /// The source line of the instruction at `bci`.
    pub fn line_at(&self, bci: Bci) -> Option<u16> {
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

    pub fn local_variables(&self) -> impl Iterator<Item = LocalVariable<'a>> + use<'a> {
        let class = self.attributes.class;
        let rows = self.attributes.all("LocalVariableTable").flat_map(counted_rows);
        rows.map(|[start, length, name, descriptor, slot]| LocalVariable {
            start: start.into(),
            end: Bci::from(start) + Bci::from(length),
            slot,
            name: class.utf8(name),
            descriptor: class.utf8(descriptor),
        })
    }

    /// The source name of the variable in `slot` at `bci`, if the class was compiled with `-g`.
    pub fn local_name(&self, slot: u16, bci: Bci) -> Option<&'a Utf8> {
        self.local_variables()
            .find(|variable| variable.slot == slot && (variable.start..variable.end).contains(&bci))
            .map(|variable| variable.name)
    }
}
