//! Compares the heap with the model after a collection, and names the rule that a difference breaks.

use std::collections::{HashMap, HashSet};

use molt_gc_api::{Access, Cause, Delegate, Object};

use crate::classes::DISCOVERED;
use crate::history::{History, Outcome, Place};
use crate::model::{Id, WeakRoot};
use crate::{Class, verify};

/// A requested full collection that has just returned.
#[derive(Clone, Copy)]
pub struct FullCollection {
    pub cause: Cause,
    /// Whether no other trace has run since the last audit. An earlier one may have queued a finalizer, whose
    /// object this collection then found strongly reachable. A later one may have cleared what this one kept.
    pub was_alone: bool,
    /// Whether a later trace is in progress, and may have references yet to enqueue.
    pub is_overtaken: bool,
}

/// What a walk of the heap found.
#[derive(Default)]
struct Findings {
    addresses: HashMap<Id, Object>,
    /// References that the collector has cleared, each with its referent.
    cleared: Vec<(Id, Id)>,
    /// Weak roots that it has cleared, each with its object.
    swept: Vec<(WeakRoot, Id)>,
}

/// Fails with the formatted rule unless the condition holds.
macro_rules! require {
    ($condition:expr, $($rule:tt)*) => {
        if !$condition {
            return Err(format!($($rule)*));
        }
    };
}
pub(crate) use require;

impl History<'_> {
    /// Audits the heap, and then does the work of the reference handler and the finalizer thread.
    pub fn audit(&mut self, full: Option<FullCollection>) -> Outcome {
        let pending = self.take_pending()?;
        let found = self.walk(&pending)?;
        let queued: Vec<Id> = pending.iter().map(|&(id, _)| id).collect();
        self.check_nothing_died_early(&found, &queued)?;
        found.cleared.iter().for_each(|&(reference, _)| self.model.nodes[reference].referent = None);
        found.swept.iter().for_each(|&(root, _)| *self.model.weak(root) = None);
        let retained = full.map(|full| self.check_nothing_outlived(full, &found, &queued)).transpose()?;
        self.live_bytes = found.addresses.keys().map(|&id| self.model.nodes[id].size).sum();
        for (id, reference) in pending {
            if self.model.nodes[id].class == Class::Final {
                self.finalize(id, reference)?;
            }
        }
        // With other threads about, stopping the world would let them collect in mid-audit.
        let retained = retained.filter(|_| self.thread.vm.delegate.realms.len() == 1);
        retained.map_or(Ok(()), |retained| self.check_description(&retained))
    }

    fn take_pending(&mut self) -> Outcome<Vec<(Id, Object)>> {
        let (thread, mut pending) = (&self.thread, Vec::new());
        let updates = thread.realm.updates.lock();
        let mut next = thread.load_global(&thread.realm.pending, Access::STRONG);
        thread.store_global(&thread.realm.pending, Object::NULL, Access::STRONG);
        drop(updates);
        while !next.is_null() {
            let id = self.identify(next).ok_or("the pending list leads to something that is no object")?;
            require!(self.model.enqueued.insert(id), "reference {id} was enqueued twice");
            pending.push((id, next));
            let (holder, link) = (next, next.slot(DISCOVERED));
            next = thread.load(holder, link, Access::STRONG);
            thread.store(holder, link, Object::NULL);
        }
        Ok(pending)
    }

    /// Follows every edge, weak ones too, in the heap and in the model together.
    fn walk(&mut self, pending: &[(Id, Object)]) -> Outcome<Findings> {
        let mut found = Findings::default();
        let mut work: Vec<_> =
            pending.iter().map(|&(id, object)| (Some(id), object, "the pending list")).collect();
        for root in WeakRoot::all() {
            match (*self.model.weak(root), self.load_weak(root)) {
                (Some(id), Object::NULL) => found.swept.push((root, id)),
                (id, object) => work.push((id, object, "a weak root")),
            }
        }
        let (thread, model) = (&self.thread, &self.model);
        work.extend(model.locals.iter().enumerate().map(|(index, &id)| (id, thread.local(index), "a local")));
        let handles = model.handles.iter().chain(&model.unfinalized);
        let cells = thread.realm.handles.iter().chain(&thread.realm.unfinalized);
        work.extend(
            handles.zip(cells).map(|(&id, cell)| (id, thread.load_global(cell, Access::STRONG), "a handle")),
        );
        let mut work: Vec<_> =
            work.into_iter().map(|(id, object, place)| (id, object, place, None)).collect();
        while let Some((expected, object, place, slot)) = work.pop() {
            // SAFETY: the holder has been found intact.
            let blame_for = |(holder, slot)| unsafe { thread.realm.writers.blame(holder, slot) };
            let blame = || slot.map(blame_for).unwrap_or_default();
            let Some(id) = self.expect(expected, object, place).map_err(|rule| rule + &blame())? else {
                continue;
            };
            if let Some(earlier) = found.addresses.insert(id, object) {
                require!(earlier == object, "object {id} has two copies in use{}", blame());
                continue;
            }
            let node = &model.nodes[id];
            require!(self.is_intact(id, object), "the class, length or data of object {id} changed");
            let place = if node.class == Class::Continuation {
                "a continuation's stack"
            } else {
                "a field or element"
            };
            let edges = node.edges.iter().enumerate();
            let slot = |index| {
                if let Place::Heap(slot) = self.place(id, object, index) {
                    Some((object, slot))
                } else {
                    None
                }
            };
            work.extend(
                edges.map(|(index, &edge)| (edge, self.load_edge(id, object, index), place, slot(index))),
            );
            if let Some(slot) = self.layout(id).referent(object) {
                match (node.referent, thread.load(object, slot, node.class.strength())) {
                    (Some(referent), Object::NULL) => found.cleared.push((id, referent)),
                    (referent, target) => work.push((referent, target, "a referent", Some((object, slot)))),
                }
            }
        }
        Ok(found)
    }

    fn check_nothing_died_early(&self, found: &Findings, queued: &[Id]) -> Outcome {
        let model = &self.model;
        let strong = &model.reach(&[], |_, _| false) - &model.revived;
        let resurrectable = model.reach(&[], |_, class| class == Class::Final);
        for &(reference, referent) in &found.cleared {
            let class = model.nodes[reference].class;
            require!(class != Class::Final, "object {referent} was freed before its finalizer ran");
            let reachable = if class == Class::Phantom { &resurrectable } else { &strong };
            require!(
                !reachable.contains(&referent),
                "a {class:?} reference to reachable object {referent} was cleared"
            );
        }
        for &(root, id) in &found.swept {
            let loss = match root {
                WeakRoot::Mirror(_) => "a class was unloaded",
                WeakRoot::Constant(_) => "compiled code was dropped",
                WeakRoot::StackOwner(_) => "a continuation's stack was released",
                WeakRoot::Handle(_) => "a weak handle was cleared",
            };
            require!(!resurrectable.contains(&id), "{loss}, although its object {id} is reachable");
        }
        for node in queued.iter().map(|&id| &model.nodes[id]).filter(|node| node.class == Class::Final) {
            require!(
                node.referent.is_none_or(|id| !strong.contains(&id)),
                "a reachable object was finalized"
            );
        }
        Ok(())
    }

    /// Returns the objects that may remain.
    fn check_nothing_outlived(
        &mut self,
        full: FullCollection,
        found: &Findings,
        queued: &[Id],
    ) -> Outcome<HashSet<Id>> {
        let model = &self.model;
        let held = model.reach(queued, |_, class| class == Class::Soft && full.cause != Cause::LastResort);
        // References that only a finalizer can reach are allowed to keep their referents.
        let cleared_later = found.cleared.iter().filter(|_| !full.was_alone).map(|&(_, referent)| referent);
        let roots: Vec<_> = cleared_later.chain(queued.iter().copied()).collect();
        let retained = model.reach(&roots, |id, class| class != Class::Phantom || !held.contains(&id));
        for (id, node) in held.iter().map(|&id| (id, &model.nodes[id])) {
            let (class, is_queued) = (node.class, model.enqueued.contains(&id));
            match node.referent {
                Some(_) if is_queued => {
                    require!(class == Class::Final, "reference {id} was enqueued but not cleared")
                }
                Some(referent) => {
                    let alive = if class == Class::Phantom || !full.was_alone { &retained } else { &held };
                    require!(
                        alive.contains(&referent),
                        "a full collection left a {class:?} reference to garbage"
                    );
                }
                None if self.layout(id).kind.has_referent() && !model.cleared_by_thread.contains(&id) => {
                    require!(is_queued || full.is_overtaken, "reference {id} was cleared but not enqueued");
                }
                None => {}
            }
        }
        for root in WeakRoot::all() {
            let is_garbage = self.model.weak(root).is_some_and(|id| !retained.contains(&id));
            require!(!is_garbage, "a full collection left weak root {root:?} referring to garbage");
        }
        Ok(retained)
    }

    /// The heap must list all that is reachable, and nothing but what is `retained`.
    fn check_description(&self, retained: &HashSet<Id>) -> Outcome {
        let (vm, mutator, mut objects) = (self.thread.vm, self.thread.mutator(), Ok(Vec::new()));
        vm.delegate.stop_world(Some(mutator));
        // SAFETY: the world is stopped.
        vm.collector().describe_heap(&mut |heap| objects = unsafe { verify::objects(&vm.delegate, heap) });
        let listed = objects.map(|objects| Vec::from_iter(objects.into_iter().map(|it| self.identify(it))));
        vm.delegate.resume_at_once(mutator);
        let listed = listed?;
        let dead = listed.iter().filter(|id| id.is_none_or(|id| !retained.contains(&id))).count();
        require!(dead == 0, "a full collection left {dead} dead objects in the heap");
        let omitted = &self.model.reach(&[], |_, _| false) - &listed.into_iter().flatten().collect();
        require!(omitted.is_empty(), "the heap's description leaves out {} live objects", omitted.len());
        Ok(())
    }
}
