//! What keeps what alive, as a collection that unloads classes sees it.

use anyhow::{Context, Result, ensure};
use hashbrown::{HashMap, HashSet};
use molt_dump::{Frame, Holdings, Pool, Shape, Stack};

use crate::dump::Dump;
use crate::memory::PAGE;
use crate::objects::{ARRAY_BASE, Object};

const MOST_CHUNKS: u64 = 1 << 24;

/// How one thing holds another.
#[derive(Clone, Copy)]
pub enum Edge<'a> {
    /// A field or an element, by its offset.
    Slot(u64),
    Referent(Shape),
    /// An instance keeps its class.
    Class,
    Pool(&'a Pool),
    /// The object of a running thread.
    Thread,
    Stack(&'a Stack, Option<&'a Frame>, Held),
}

#[derive(Clone, Copy)]
pub enum Held {
    Reference,
    RunningClass,
    CodeConstant,
}

pub struct Graph<'a> {
    dump: &'a Dump,
    parked: HashMap<u64, &'a Stack>,
}

impl<'a> Graph<'a> {
    pub fn new(dump: &'a Dump) -> Self {
        let parked = dump.snapshot.stacks.iter().filter(|stack| stack.owner != 0);
        Self { dump, parked: parked.map(|stack| (dump.current(stack.owner), stack)).collect() }
    }

    pub fn each_root(&self, visit: &mut dyn FnMut(Edge<'a>, u64)) {
        for pool in self.dump.facts.pools.iter().filter(|pool| pool.is_strong) {
            self.dump.each_in_pool(pool, |object| visit(Edge::Pool(pool), object));
        }
        for stack in self.dump.snapshot.stacks.iter().filter(|stack| stack.owner == 0) {
            if stack.thread != 0 {
                visit(Edge::Thread, self.dump.current(stack.thread));
            }
            self.each_held_by(stack, visit);
        }
    }

    pub fn each_held_by(&self, stack: &'a Stack, visit: &mut dyn FnMut(Edge<'a>, u64)) {
        let frames = stack.frames.iter().map(|frame| (Some(frame), &frame.holds));
        for (frame, Holdings { references, classes, code_constants }) in frames.chain([(None, &stack.rest)]) {
            let mirrors = classes
                .iter()
                .filter_map(|&index| Some((Held::RunningClass, self.dump.class(index)?.mirror)));
            let references = references.iter().map(|&object| (Held::Reference, object));
            let constants = code_constants.iter().map(|&object| (Held::CodeConstant, object));
            for (held, object) in
                references.chain(mirrors).chain(constants).filter(|&(_, object)| object != 0)
            {
                visit(Edge::Stack(stack, frame, held), self.dump.current(object));
            }
        }
    }

    /// Visits what `object` refers to, except null.
    pub fn each_edge(&self, object: Object<'a>, visit: &mut dyn FnMut(Edge<'a>, u64)) {
        let (dump, class) = (self.dump, object.class);
        let mut follow = |edge, offset: u64| -> Result<()> {
            if let target @ 1.. = dump.object_in_slot(object.address + offset)? {
                visit(edge, target);
            }
            Ok(())
        };
        let mut slots = || {
            class
                .reference_offsets
                .iter()
                .try_for_each(|&offset| follow(Edge::Slot(offset.into()), offset.into()))?;
            if class.referent_offset != 0 {
                follow(Edge::Referent(class.shape), class.referent_offset.into())?;
            }
            let step = u64::from(dump.facts.slot_bytes);
            let end =
                if class.shape == Shape::ReferenceArray { ARRAY_BASE + object.length * step } else { 0 };
            let mut offset = ARRAY_BASE;
            while offset < end {
                follow(Edge::Slot(offset), offset)?;
                offset += step;
                if (object.address + offset).is_multiple_of(PAGE) {
                    offset = offset.saturating_add(dump.memory.zeros_at(object.address + offset));
                }
            }
            anyhow::Ok(())
        };
        dump.salvage(slots().with_context(|| format!("the object at {:#x} cannot be read", object.address)));
        if class.is_unloadable && class.mirror != 0 {
            visit(Edge::Class, dump.current(class.mirror));
        }
        if class.shape == Shape::Continuation {
            self.parked.get(&object.address).inspect(|stack| self.each_held_by(stack, visit));
        }
    }
}

impl Dump {
    /// Visits the objects in a pool's handles, and returns how many handles it has room for.
    pub fn each_in_pool(&self, pool: &Pool, mut visit: impl FnMut(u64)) -> u64 {
        let mut read = || {
            let (chunks, count) =
                (self.memory.word(pool.directory)?, self.memory.word(pool.directory.wrapping_add(8))?);
            ensure!(count < MOST_CHUNKS, "it claims {count} chunks");
            for index in 0..count {
                let chunk = self.memory.word(chunks.wrapping_add(8 * index))?;
                for handle in 0..self.facts.handles_per_chunk.min(PAGE) {
                    Some(self.object_in_handle(chunk.wrapping_add(8 * handle))?)
                        .filter(|&object| object != 0)
                        .map(&mut visit);
                }
            }
            Ok(count.saturating_mul(self.facts.handles_per_chunk))
        };
        self.salvage(read().with_context(|| format!("the {} are damaged", pool.name))).unwrap_or(0)
    }

    /// Follows weak edges too, from every pool.
    pub fn each_reachable<'a>(&'a self, mut visit: impl FnMut(Object<'a>)) {
        let (graph, mut seen, mut work) = (Graph::new(self), HashSet::new(), Vec::new());
        for pool in &self.facts.pools {
            self.each_in_pool(pool, |root| work.extend(seen.insert(root).then_some(root)));
        }
        while let Some(address) = work.pop() {
            if let Some(object) = self.salvage(self.object(address)) {
                visit(object);
                graph.each_edge(object, &mut |_, target| work.extend(seen.insert(target).then_some(target)));
            }
        }
    }
}
