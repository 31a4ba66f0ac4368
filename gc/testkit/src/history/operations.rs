//! The things that a history does.

use std::sync::atomic::AtomicU64;

use fastrand::Rng;
use molt_gc_api::{Access, Capabilities, Cause, Object};

use super::objects::{Place, stack_of};
use super::{History, Outcome, hoard};
use crate::Class;
use crate::audit::{FullCollection, require};
use crate::model::{Id, WeakRoot};
use crate::realm::{self, HANDLES, STACK_SLOTS, STACKS, UNLOADABLE_CLASSES};

/// A local that no random choice falls on, and that holds an object across a safepoint.
const HELD: usize = hoard::HEADS.start - 1;

/// The causes with which the VM asks for a collection that it does not wait for.
const GROWTH: [Cause; 4] = [Cause::MetadataGrowth, Cause::CodeGrowth, Cause::StackGrowth, Cause::TableGrowth];

/// An object in the model, and its present address.
type Value = (Option<Id>, Object);

/// What it does in words, and the doing.
type Operation = (&'static str, fn(&mut History<'_>) -> Outcome);

pub(super) fn random_operation(random: &mut Rng) -> Operation {
    match random.u32(..1000) {
        0..150 => ("build a chain of objects", |history| history.build()),
        150..155 => ("fill a new array with one object", |history| history.share_widely()),
        155..450 => ("write a field or element", |history| history.write_edge()),
        450..530 => ("read a field or element", |history| history.read_edge()),
        530..560 => ("test, read or clear a reference", |history| history.use_reference()),
        560..700 => ("allocate garbage", |history| history.churn()),
        700..740 => ("copy array elements", |history| history.copy_elements()),
        740..760 => ("clone an object", |history| history.clone_instance()),
        760..820 => ("make a reference or a finalizer", |history| history.make_reference()),
        820..890 => ("use a handle or a constant in code", |history| history.use_handles()),
        890..920 => ("use a class that can unload", |history| history.use_class()),
        920..970 => ("run a continuation", |history| history.run_continuation()),
        970..990 => ("pin an object", |history| history.pin()),
        990..997 => ("ask for any collection", |history| history.collect(Cause::Stress)),
        997 => ("ask for a collection, as memory outside the heap has grown", |history| {
            let cause = GROWTH[history.random.usize(..GROWTH.len())];
            history.collect(cause)
        }),
        998 => ("ask for a full collection", |history| history.collect(Cause::Explicit)),
        _ => ("ask for a last-resort collection", |history| history.collect(Cause::LastResort)),
    }
}

impl History<'_> {
    pub(super) fn get(&self, local: usize) -> Value {
        (self.model.locals[local], self.thread.local(local))
    }

    pub(super) fn set(&mut self, local: usize, (id, object): Value) {
        self.model.locals[local] = id;
        self.thread.set_local(local, object);
    }

    /// Keeps the value across safepoints, and returns the one that was kept so far.
    pub(super) fn hold(&mut self, value: Value) -> Value {
        let earlier = self.get(HELD);
        self.set(HELD, value);
        earlier
    }

    fn any_value(&mut self) -> Value {
        let local = self.random.usize(..HELD);
        self.get(local)
    }

    fn set_any(&mut self, value: Value) {
        let local = self.random.usize(..HELD);
        self.set(local, value);
    }

    /// A local that holds an object whose class `accept`s.
    fn any_local(&mut self, accept: impl Fn(Class) -> bool) -> Option<(usize, Id)> {
        let start = self.random.usize(..HELD);
        let mut held =
            (start..HELD).chain(0..start).filter_map(|local| Some((local, self.model.locals[local]?)));
        held.find(|&(_, id)| accept(self.model.nodes[id].class))
    }

    /// An object in a local, and one of its edges.
    fn any_edge(&mut self) -> Option<(Id, Object, usize)> {
        let (local, id) = self.any_local(|class| class == Class::References || !class.fields().is_empty())?;
        let edge = self.random.choice(0..self.model.nodes[id].edges.len())?;
        Some((id, self.thread.local(local), edge))
    }

    /// Mostly small, and now and then a good part of all live data.
    fn any_length(&mut self) -> u32 {
        let limit = if self.random.u32(..40) == 0 { self.live_target / 16 } else { 40 };
        self.random.u32(..limit as u32)
    }

    pub(super) fn link_fresh(&mut self, id: Id, object: Object, edge: usize, (target, value): Value) {
        if let Place::Heap(slot) = self.place(id, object, edge) {
            self.initialise(object, slot, value);
            self.model.nodes[id].edges[edge] = target;
        }
    }

    /// Drops roots until live data is back under its target.
    pub(super) fn limit_live_data(&mut self) {
        let hoarded: usize = self.hoarded.iter().sum();
        while self.live_bytes > hoarded + self.live_target {
            let reached = self.model.reach(&[], |_, class| matches!(class, Class::Soft | Class::Final));
            self.live_bytes = reached.into_iter().map(|id| self.model.nodes[id].size).sum();
            if self.live_bytes < hoarded + self.live_target * 3 / 4 {
                return;
            }
            self.set_any((None, Object::NULL));
            let handle = self.random.usize(..HANDLES);
            self.set_handle(handle, (None, Object::NULL));
            if self.model.locals[..HELD].iter().chain(&self.model.handles).all(Option::is_none) {
                self.live_bytes = 0;
            }
        }
    }

    /// Grows a chain of new objects on a local.
    fn build(&mut self) -> Outcome {
        let local = self.random.usize(..HELD);
        for _ in 0..self.random.usize(1..12) {
            let class = match self.random.u32(..20) {
                0 => Class::Empty,
                1 => Class::Wide,
                2 => Class::Bytes,
                3..7 => Class::References,
                _ => Class::Pair,
            };
            let length = self.any_length();
            let (id, object) = self.allocate(class, length)?;
            let Some(last) = self.model.nodes[id].edges.len().checked_sub(1) else {
                self.write_anywhere((Some(id), object))?;
                continue;
            };
            let other = self.any_value();
            self.link_fresh(id, object, 0, other);
            self.link_fresh(id, object, last, self.get(local));
            self.set(local, (Some(id), object));
        }
        Ok(())
    }

    /// Gives an object more referrers than a small count holds.
    fn share_widely(&mut self) -> Outcome {
        let length = self.random.u32(100..600);
        let ((id, array), value) = (self.allocate(Class::References, length)?, self.any_value());
        (0..length as usize).for_each(|edge| self.link_fresh(id, array, edge, value));
        self.set_any((Some(id), array));
        Ok(())
    }

    fn churn(&mut self) -> Outcome {
        for _ in 0..4 {
            let limit = if self.random.u32(..200) == 0 { self.live_target } else { 3000 };
            let length = self.random.u32(..limit as u32);
            self.allocate_garbage(Class::Bytes, length)?;
        }
        Ok(())
    }

    fn write_edge(&mut self) -> Outcome {
        let value = if self.random.u32(..8) == 0 { (None, Object::NULL) } else { self.any_value() };
        self.write_anywhere(value)
    }

    fn write_anywhere(&mut self, (target, value): Value) -> Outcome {
        let Some((id, holder, edge)) = self.any_edge() else { return Ok(()) };
        let Place::Heap(slot) = self.place(id, holder, edge) else { return Ok(()) };
        let (gc, old) = (self.thread.gc(), self.model.nodes[id].edges[edge]);
        // SAFETY: see the type.
        unsafe {
            match self.random.u32(..4) {
                0 => {
                    let found = gc.swap(self.thread.mutator(), holder, slot, value);
                    self.expect(old, found, "a swapped slot")?;
                    self.thread.wrote((holder, slot), value, "Collector::swap");
                }
                1 => {
                    // The first attempt fails unless the slot holds the value already.
                    let found = self.thread.compare_exchange(holder, slot, value, value);
                    self.expect(old, found, "a compared slot")?;
                    let again = self.thread.compare_exchange(holder, slot, found, value);
                    require!(
                        again == found,
                        "a compare-and-exchange failed on the object that it had just found"
                    );
                }
                2 if value.is_null() && gc.capabilities().contains(Capabilities::PLAIN_NULL_STORES) => {
                    self.thread.store_plainly(
                        (holder, slot),
                        value,
                        "a plain store, under PLAIN_NULL_STORES",
                    );
                }
                _ => {
                    self.thread.store(holder, slot, value);
                    self.model.nodes[id].edges[edge] = target;
                    self.store_again(id, holder, edge);
                    return Ok(());
                }
            }
        }
        self.model.nodes[id].edges[edge] = target;
        Ok(())
    }

    /// Sometimes follows a store with one that the collector lets compiled code make with no barrier.
    fn store_again(&mut self, id: Id, holder: Object, edge: usize) {
        let allows = |capability| self.thread.gc().capabilities().contains(capability);
        let (edge, excuse) = if allows(Capabilities::PLAIN_STORES_TO_SAME_HOLDER) {
            (
                self.random.usize(..self.model.nodes[id].edges.len()),
                "a plain store, under PLAIN_STORES_TO_SAME_HOLDER",
            )
        } else if allows(Capabilities::PLAIN_REPEATED_STORES) {
            (edge, "a plain store, under PLAIN_REPEATED_STORES")
        } else {
            return;
        };
        if let (Place::Heap(slot), (target, value), 0) =
            (self.place(id, holder, edge), self.any_value(), self.random.u32(..3))
        {
            self.thread.store_plainly((holder, slot), value, excuse);
            self.model.nodes[id].edges[edge] = target;
        }
    }

    fn read_edge(&mut self) -> Outcome {
        let Some((id, holder, edge)) = self.any_edge() else { return Ok(()) };
        let object = self.load_edge(id, holder, edge);
        if let Some(target) = self.expect(self.model.nodes[id].edges[edge], object, "a field or element")? {
            self.set_any((Some(target), object));
        }
        Ok(())
    }

    fn copy_elements(&mut self) -> Outcome {
        let mut array = || self.any_local(|class| class == Class::References);
        let (Some((source_local, source)), Some((target_local, target))) = (array(), array()) else {
            return Ok(());
        };
        let lengths = [source, target].map(|id| self.model.nodes[id].edges.len());
        let count = self.random.usize(..=lengths[0].min(lengths[1]));
        let [from, to] = lengths.map(|length| self.random.usize(..=length - count));
        let (source_array, target_array) = (self.thread.local(source_local), self.thread.local(target_local));
        if let (Place::Heap(from), Place::Heap(to)) =
            (self.place(source, source_array, from), self.place(target, target_array, to))
        {
            self.thread.copy_elements((source_array, from), (target_array, to), count);
        }
        let copied = self.model.nodes[source].edges[from..from + count].to_vec();
        self.model.nodes[target].edges[to..to + count].copy_from_slice(&copied);
        Ok(())
    }

    fn clone_instance(&mut self) -> Outcome {
        let Some((local, original)) = self.any_local(|class| matches!(class, Class::Pair | Class::Wide))
        else {
            return Ok(());
        };
        self.set(HELD, self.get(local));
        let (id, copy) = self.allocate(self.model.nodes[original].class, 0)?;
        let source = self.thread.local(HELD);
        // SAFETY: see the type.
        unsafe {
            self.thread.gc().clone_fields(self.thread.mutator(), self.layout(id), source, copy);
            self.thread.realm.writers.note(
                copy,
                copy.slot(0),
                self.model.nodes[id].size,
                "Collector::clone_fields",
            );
        }
        self.model.nodes[id] = self.model.nodes[original].clone();
        self.set(HELD, (None, Object::NULL));
        self.set_any((Some(id), copy));
        Ok(())
    }

    /// Makes a reference to a new object, which has other holders for a while, or none.
    fn make_reference(&mut self) -> Outcome {
        let class = [Class::Soft, Class::Weak, Class::Final, Class::Phantom][self.random.usize(..4)];
        let record = self.random.usize(..HANDLES);
        if class == Class::Final && self.model.unfinalized[record].is_some() {
            return self.read_referent();
        }
        let (target, referent) = self.allocate(Class::Pair, 0)?;
        let other = self.any_value();
        self.link_fresh(target, referent, 0, other);
        self.set(HELD, (Some(target), referent));
        let (id, reference) = self.allocate(class, 0)?;
        let held = self.get(HELD);
        self.initialise(reference, self.layout(id).referent(reference).expect("a reference"), held.1);
        self.model.nodes[id].referent = held.0;
        if class == Class::Final {
            self.thread.store_global(&self.thread.realm.unfinalized[record], reference, Access::STRONG);
            self.model.unfinalized[record] = Some(id);
        } else {
            self.write_anywhere((Some(id), reference))?;
            self.set_any((Some(id), reference));
        }
        if self.random.bool() {
            self.set_any(held);
        }
        self.set(HELD, (None, Object::NULL));
        Ok(())
    }

    fn load_referent(&self, id: Id, reference: Object, access: Access) -> Value {
        let slot = self.layout(id).referent(reference).expect("a reference");
        (self.model.nodes[id].referent, self.thread.load(reference, slot, access))
    }

    fn read_referent(&mut self) -> Outcome {
        let Some((local, id)) = self.any_local(|class| matches!(class, Class::Soft | Class::Weak)) else {
            return Ok(());
        };
        self.resurrect(self.load_referent(id, self.thread.local(local), Access::WEAK), "a referent")
    }

    /// `Reference.refersTo`, and then perhaps `get` or `clear`.
    fn use_reference(&mut self) -> Outcome {
        let is_reference = |class| matches!(class, Class::Soft | Class::Weak | Class::Phantom);
        let Some((local, id)) = self.any_local(is_reference) else { return Ok(()) };
        let reference = self.thread.local(local);
        let slot = self.layout(id).referent(reference).expect("a reference");
        let strength = self.model.nodes[id].class.strength();
        let referent = self.thread.load(reference, slot, strength | Access::PEEK);
        if referent.is_null() {
            return Ok(());
        }
        self.expect(self.model.nodes[id].referent, referent, "a referent that is only compared")?;
        match self.random.u32(..4) {
            0 => {
                // SAFETY: see the type.
                unsafe { self.thread.gc().clear_referent(self.thread.mutator(), reference, slot) };
                self.model.nodes[id].referent = None;
                self.model.cleared_by_thread.insert(id);
                Ok(())
            }
            1 => self.read_referent(),
            _ => Ok(()),
        }
    }

    /// Reads a weak root in order to keep its object.
    fn revive(&mut self, root: WeakRoot) -> Value {
        let id = *self.model.weak(root);
        if !self.thread.vm.delegate.traces.lock().is_empty() {
            let held = self.model.reach(&[], |_, _| false);
            let regained = self.model.reach(id.as_slice(), |_, class| class != Class::Phantom);
            self.model.revived.extend(regained.difference(&held));
        }
        (id, self.load_weak(root))
    }

    /// Takes a strong hold of what a weak load gave. Whether null was right is for the audit to say.
    fn resurrect(&mut self, (expected, object): Value, place: &str) -> Outcome {
        if object.is_null() {
            return if expected.is_some() { self.audit(None) } else { Ok(()) };
        }
        let id = self.expect(expected, object, place)?;
        self.set_any((id, object));
        Ok(())
    }

    /// Runs a finalizer, which sometimes brings its object back.
    pub(crate) fn finalize(&mut self, id: Id, reference: Object) -> Outcome {
        let record = self.model.unfinalized.iter().position(|&entry| entry == Some(id));
        let record = record.ok_or("an object was finalized twice")?;
        self.model.unfinalized[record] = None;
        self.thread.store_global(&self.thread.realm.unfinalized[record], Object::NULL, Access::STRONG);
        let value = self.load_referent(id, reference, Access::STRONG);
        if self.random.u32(..4) == 0 {
            self.set_handle(record, value);
        }
        Ok(())
    }

    /// Overwrites a handle, or frees it and makes another in its place.
    fn write_global(&mut self, cell: &AtomicU64, object: Object, access: Access) {
        if self.random.bool() {
            self.thread.release_global(cell, access);
        }
        self.thread.store_global(cell, object, access);
    }

    fn set_handle(&mut self, index: usize, (id, object): Value) {
        self.write_global(&self.thread.realm.handles[index], object, Access::STRONG);
        self.model.handles[index] = id;
    }

    fn use_handles(&mut self) -> Outcome {
        let (index, (id, object)) = (self.random.usize(..HANDLES), self.any_value());
        let realm = self.thread.realm;
        match self.random.u32(..6) {
            0 => self.set_handle(index, (id, object)),
            1 => self.set_any((
                self.model.handles[index],
                self.thread.load_global(&realm.handles[index], Access::STRONG),
            )),
            2 => {
                self.write_global(&realm.weak_handles[index], object, Access::PHANTOM);
                *self.model.weak(WeakRoot::Handle(index)) = id;
            }
            3 if self.thread.can_replace_constant(index) => {
                self.thread.replace_constant(index, object);
                *self.model.weak(WeakRoot::Constant(index)) = id;
            }
            choice => {
                let root = if choice == 4 { WeakRoot::Handle(index) } else { WeakRoot::Constant(index) };
                let value = self.revive(root);
                return self.resurrect(value, "a weak root");
            }
        }
        Ok(())
    }

    /// Runs a method of a class that can unload, or makes an instance, defining the class if need be.
    fn use_class(&mut self) -> Outcome {
        let index = self.random.usize(..UNLOADABLE_CLASSES);
        let (root, class) =
            (WeakRoot::Mirror(index), Class::Unloadable(self.number * UNLOADABLE_CLASSES + index));
        let classes = &self.thread.vm.delegate.classes;
        if !classes.is_loaded(class) {
            let (id, mirror) = self.allocate(Class::Pair, 0)?;
            self.thread.store_global(&self.thread.realm.keepers[index], mirror, Access::PHANTOM);
            *self.model.weak(root) = Some(id);
            classes.load(class);
        }
        let mirror = self.revive(root);
        if !mirror.1.is_null() && self.random.u32(..3) == 0 {
            (*self.thread.realm.running_class.lock(), self.model.running_class) = (Some(index), mirror.0);
            self.churn()?;
            (*self.thread.realm.running_class.lock(), self.model.running_class) = (None, None);
        } else if !mirror.1.is_null() {
            self.set(HELD, mirror);
            let (id, object) = self.allocate(class, 0)?;
            self.model.nodes[id].mirror = mirror.0;
            self.set(HELD, (None, Object::NULL));
            self.set_any((Some(id), object));
        }
        Ok(())
    }

    /// Mounts a continuation, puts a new object on its stack, and unmounts it.
    fn run_continuation(&mut self) -> Outcome {
        let (realm, root) = (self.thread.realm, self.random.usize(..STACKS));
        let is_new = self.model.weak(WeakRoot::StackOwner(root)).is_none();
        if is_new {
            let (id, owner) = self.allocate(Class::Continuation, 0)?;
            realm.stacks[root].iter().for_each(|cell| realm::write(cell, Object::NULL));
            // SAFETY: the object is new.
            unsafe { realm.give_stack(root, owner) };
            self.thread.store_global(&realm.stack_owners[root], owner, Access::PHANTOM);
            *self.model.weak(WeakRoot::StackOwner(root)) = Some(id);
        }
        let (id, owner) = self.revive(WeakRoot::StackOwner(root));
        let Some(id) = id.filter(|_| !owner.is_null()) else { return Ok(()) };
        self.set(HELD, (Some(id), owner));
        if !is_new {
            // SAFETY: see the type.
            unsafe { self.thread.gc().mount_continuation(self.thread.mutator(), owner) };
        }
        realm.switch_to(Some(stack_of(owner)));
        self.churn()?;
        let ((target, object), slot) = (self.allocate(Class::Pair, 0)?, self.random.usize(..STACK_SLOTS));
        realm::write(&realm.stacks[root][slot], object);
        self.model.nodes[id].edges[slot] = Some(target);
        realm.switch_to(None);
        let owner = self.get(HELD);
        // SAFETY: see the type.
        unsafe { self.thread.gc().unmount_continuation(self.thread.mutator(), owner.1) };
        self.set(HELD, (None, Object::NULL));
        if self.random.u32(..8) == 0 { self.write_anywhere(owner) } else { Ok(()) }
    }

    fn pin(&mut self) -> Outcome {
        let gc = self.thread.gc();
        self.thread.pinned(self.random.usize(..HELD), || {
            // Any thread may ask, even during a pause.
            gc.usage();
            std::thread::yield_now();
        });
        self.audit_if_collected()
    }

    fn collect(&mut self, cause: Cause) -> Outcome {
        let audited = self.traces_audited;
        self.thread.collect(cause);
        let is_overtaken = !self.thread.vm.delegate.traces.lock().is_empty();
        self.note_traces();
        let reclaims = self.thread.gc().capabilities().contains(Capabilities::COLLECTS);
        let full = FullCollection {
            cause,
            was_alone: self.traces_audited == audited + 1 && !is_overtaken,
            is_overtaken,
        };
        self.audit((reclaims && cause.is_awaited()).then_some(full))
    }
}
