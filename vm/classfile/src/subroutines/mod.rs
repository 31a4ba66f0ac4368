//! Removes `jsr` and `ret` from old class files, so that the rest of the VM never meets them.
//!
//! An instruction is copied once for each set of return addresses that can still be used when it runs.
//! Within a copy every `ret` has one destination, so it becomes a `goto`; a `jsr` becomes a `goto` too,
//! after pushing null in place of the address. Addresses that can no longer be used are forgotten, which
//! is how a jump or an exception out of a subroutine rejoins the code outside.

mod emit;

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use crate::code::Inlined;
use crate::effect::StackEffect;
use crate::error::{Verdict, ensure, reject};
use crate::{Bci, Code, Instruction, Kind, Pool, VerifyFailure, structure};

pub(crate) fn occur_in(code: &Code) -> bool {
    code.instructions()
        .any(|(_, instruction)| matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_)))
}

pub(crate) fn inline(class: &Pool, code: &Code) -> Verdict<Inlined> {
    structure::check(class, code)?;
    let mut expansion = Expansion {
        class,
        code,
        awaited: awaited_locals(code)?,
        sites: Vec::new(),
        numbers: HashMap::new(),
        edges: 0,
    };
    expansion.number(0, Addresses::default())?;
    let mut copies = Vec::new();
    while let Some((addresses, bci)) = expansion.sites.get(copies.len()).cloned() {
        copies.push(expansion.copy(bci, addresses).map_err(|failure| failure.at(bci))?);
    }
    // The copies for one call of a subroutine stay together and in order, after the method's own code.
    let mut order: Vec<usize> = (0..copies.len()).collect();
    order.sort_by_key(|&copy| &expansion.sites[copy]);
    emit::emit(code, &copies, &order)
}

/// Bounds on the expansion, which a few nested subroutines can make exponential.
const MAX_COPIES: usize = Code::MAX_LENGTH as usize;
const MAX_EDGES: usize = 1 << 21;
const MAX_HELD: usize = 64;

fn too_large() -> VerifyFailure {
    VerifyFailure::Rejected("Method is too large once its subroutines are inlined".into())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ReturnAddress {
    to: Bci,
    subroutine: Bci,
}

/// Where return addresses are held.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Addresses {
    locals: BTreeMap<u16, ReturnAddress>,
    /// The top of the stack, from its deepest address up.
    stack: Vec<Option<ReturnAddress>>,
}

impl Addresses {
    fn held(&self) -> impl Iterator<Item = ReturnAddress> {
        self.locals.values().chain(self.stack.iter().flatten()).copied()
    }

    /// Follows an instruction other than `jsr` or `ret`. Misuse of an address is left for the verifier.
    fn execute(&mut self, class: &Pool, instruction: &Instruction) {
        if let Instruction::Store(kind, local) = *instruction {
            self.locals.retain(|slot, _| !(local..local + kind.slots()).contains(slot));
            if let (Kind::Reference, Some(&Some(address))) = (kind, self.stack.last()) {
                self.locals.insert(local, address);
            }
        }
        if !self.stack.is_empty() {
            let effect = StackEffect::of(class, instruction);
            self.stack.splice(..0, std::iter::repeat_n(None, effect.taken()));
            effect.apply(&mut self.stack, |_| None);
            self.stack.drain(..self.stack.iter().take_while(|slot| slot.is_none()).count());
        }
    }
}

/// One copy of an instruction. Its edges are the numbers of other copies.
struct InstructionCopy {
    bci: Bci,
    /// In the order of `Instruction::targets`; for a `ret`, its destination.
    targets: Vec<usize>,
    next: Option<usize>,
    /// For each handler that covers the instruction, its row in the table and its target.
    handlers: Vec<(usize, usize)>,
}

struct Expansion<'a> {
    class: &'a Pool,
    code: &'a Code<'a>,
    awaited: HashSet<(Bci, u16)>,
    /// The state of each copy, by number.
    sites: Vec<(Addresses, Bci)>,
    numbers: HashMap<(Addresses, Bci), usize>,
    edges: usize,
}

impl Expansion<'_> {
    fn copy(&mut self, bci: Bci, mut addresses: Addresses) -> Verdict<InstructionCopy> {
        let Ok((instruction, next)) = Instruction::decode(self.code.bytecode, bci) else {
            reject!("Falling off the end of the code")
        };
        let mut handlers = Vec::new();
        for (row, handler) in self.code.handlers().enumerate().filter(|(_, handler)| handler.covers(bci)) {
            let thrown = Addresses { locals: addresses.locals.clone(), stack: Vec::new() };
            handlers.push((row, self.number(handler.target, thrown)?));
        }
        let mut targets: Vec<Bci> = instruction.targets().collect();
        match instruction {
            Instruction::Jsr(subroutine) => {
                ensure!(
                    addresses.held().all(|held| held.subroutine != subroutine),
                    "Recursive call to jsr entry"
                );
                addresses.stack.push(Some(ReturnAddress { to: next, subroutine }));
            }
            Instruction::Ret(local) => {
                let Some(address) = addresses.locals.get(&local).copied() else {
                    reject!("Local {local} does not contain a return address")
                };
                addresses.locals.retain(|_, held| *held != address);
                targets.push(address.to);
            }
            _ => addresses.execute(self.class, &instruction),
        }
        let targets = targets
            .into_iter()
            .map(|target| self.number(target, addresses.clone()))
            .collect::<Verdict<_>>()?;
        let next = instruction.falls_through().then(|| self.number(next, addresses)).transpose()?;
        Ok(InstructionCopy { bci, targets, next, handlers })
    }

    /// The number of the copy of `bci` that runs with `addresses`.
    fn number(&mut self, bci: Bci, mut addresses: Addresses) -> Verdict<usize> {
        self.forget_unusable(bci, &mut addresses);
        self.edges += 1;
        if self.sites.len() > MAX_COPIES
            || self.edges > MAX_EDGES
            || addresses.locals.len() + addresses.stack.len() > MAX_HELD
        {
            return Err(too_large());
        }
        Ok(*self.numbers.entry((addresses, bci)).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            self.sites.len() - 1
        }))
    }

    /// Keeps the addresses that are awaited at `bci`, or wherever an address that is kept leads.
    fn forget_unusable(&self, bci: Bci, addresses: &mut Addresses) {
        let mut doubtful = std::mem::take(&mut addresses.locals);
        let mut places: Vec<Bci> = addresses.held().map(|address| address.to).chain([bci]).collect();
        while let Some(place) = places.pop() {
            for (local, address) in
                doubtful.extract_if(.., |&local, _| self.awaited.contains(&(place, local)))
            {
                addresses.locals.insert(local, address);
                places.push(address.to);
            }
        }
    }
}

/// The instructions from which a `ret` of some local can be reached with no store to that local on the
/// way, each paired with the local. A path may enter a subroutine or step over it.
fn awaited_locals(code: &Code) -> Verdict<HashSet<(Bci, u16)>> {
    let mut predecessors: HashMap<Bci, Vec<(Bci, Option<u16>)>> = HashMap::new();
    let mut pending = Vec::new();
    let mut instructions = code.instructions();
    while let Some((bci, instruction)) = instructions.next() {
        let stored = if let Instruction::Store(_, local) = instruction { Some(local) } else { None };
        let continues = instruction.falls_through() || matches!(instruction, Instruction::Jsr(_));
        for successor in instruction.targets().chain(continues.then_some(instructions.next_bci())) {
            predecessors.entry(successor).or_default().push((bci, stored));
        }
        if let Instruction::Ret(local) = instruction {
            pending.push((bci, local));
        }
    }
    let mut awaited: HashSet<_> = pending.iter().copied().collect();
    while let Some((bci, local)) = pending.pop() {
        let normal =
            predecessors.get(&bci).into_iter().flatten().filter(|(_, stored)| *stored != Some(local));
        let throwing = code
            .handlers()
            .filter(|handler| handler.target == bci)
            .flat_map(|handler| handler.start..handler.end);
        let earlier = normal.map(|&(from, _)| from).chain(throwing);
        pending.extend(earlier.map(|from| (from, local)).filter(|&fact| awaited.insert(fact)));
        if awaited.len() > MAX_EDGES {
            return Err(too_large());
        }
    }
    Ok(awaited)
}
