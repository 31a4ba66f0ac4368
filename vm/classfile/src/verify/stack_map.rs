//! Reads a `StackMapTable` (JVMS 4.7.4), in which each frame is written as a change to the one before.

use super::frame::Frame;
use super::types::Type;
use super::{MethodVerifier, Verdict, VerifyFailure, ensure};
use crate::reader::{Reader, Truncated};
use crate::{Bci, Kind};

fn malformed(problem: &str) -> VerifyFailure {
    VerifyFailure::Malformed(format!("StackMapTable format error: {problem}"))
}

impl From<Truncated> for VerifyFailure {
    fn from(_: Truncated) -> Self {
        malformed("access beyond the end of attribute")
    }
}

impl MethodVerifier<'_, '_> {
    /// The declared frames in the order of their indexes, each of which starts an instruction.
    pub fn read_stack_map(&mut self, entry: &Frame) -> Verdict<Vec<(Bci, Frame)>> {
        let mut frames: Vec<(Bci, Frame)> = Vec::new();
        let Some(body) = self.code.attributes.get("StackMapTable") else { return Ok(frames) };
        let mut reader = Reader::new(body);
        for _ in 0..reader.u16()? {
            let (base, previous) = frames.last().map_or((0, entry), |(bci, frame)| (bci + 1, frame));
            let (offset, frame) = self.read_frame(&mut reader, &previous.locals)?;
            if frame.locals.len() > self.code.max_locals.into()
                || frame.stack.len() > self.code.max_stack.into()
            {
                return Err(malformed("a frame is larger than the method's"));
            }
            let bci = base + Bci::from(offset);
            ensure!(self.boundaries.starts_instruction(bci), "StackMapTable error: bad offset {bci}");
            self.account_for(&frame)?;
            frames.push((bci, frame));
        }
        if reader.rest.is_empty() { Ok(frames) } else { Err(malformed("wrong attribute size")) }
    }

    fn read_frame(&mut self, reader: &mut Reader, previous: &[Type]) -> Verdict<(u16, Frame)> {
        let sort = reader.u8()?;
        let offset = match sort {
            0..128 => u16::from(sort % 64),
            128..247 => return Err(malformed("reserved frame type")),
            247.. => reader.u16()?,
        };
        let (mut locals, mut stack) = (previous.to_vec(), Vec::new());
        match sort {
            64..128 | 247 => self.read_types(reader, 1, &mut stack)?,
            248..=250 => {
                for _ in sort..251 {
                    locals.pop_if(|slot| *slot == Type::SecondHalf);
                    locals.pop().ok_or_else(|| malformed("bad chop"))?;
                }
            }
            252..=254 => self.read_types(reader, u16::from(sort - 251), &mut locals)?,
            255 => {
                locals.clear();
                for slots in [&mut locals, &mut stack] {
                    let count = reader.u16()?;
                    self.read_types(reader, count, slots)?;
                }
            }
            _ => {}
        }
        Ok((offset, Frame::declared(locals, stack)))
    }

    fn read_types(&mut self, reader: &mut Reader, count: u16, slots: &mut Vec<Type>) -> Verdict {
        for _ in 0..count {
            let ty = match reader.u8()? {
                0 => Type::Top,
                1 => Type::INT,
                2 => Type::Primitive(Kind::Float),
                3 => Type::Primitive(Kind::Double),
                4 => Type::Primitive(Kind::Long),
                5 => Type::Null,
                6 => Type::UninitializedThis,
                7 => self.types.of_class(
                    self.class.try_class_name(reader.u16()?).ok_or_else(|| malformed("bad class index"))?,
                ),
                8 => {
                    let bci = reader.u16()?.into();
                    self.class_created_at(bci).ok_or_else(|| malformed("bad offset for Uninitialized"))?;
                    Type::Uninitialized(bci)
                }
                _ => return Err(malformed("bad verification type")),
            };
            slots.extend(ty.slots());
        }
        Ok(())
    }
}
