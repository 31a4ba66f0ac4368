//! The VM's side of a [`Mover`], and the thread that runs its cycles.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use molt_gc_api::fast_path::Program;
use molt_gc_api::{
    Access, Allocation, Capabilities, Cause, Collector, Encoding, FastPaths, GlobalSlot, HeapDescription,
    HeapSlot, HotSpotNames, Moves, Mutator, Object, PlainSlot, RootVisitor, SpaceUsage, Stall, Usage,
};

use super::director::{Duty, Request};
use super::liveness::Found;
use super::repair::{self, load};
use super::run::make_walkable;
use super::stacks::{self, Stamp};
use super::{Flush, Mover, Pressure, REPAIRED_WORD, Repairs, Run};
use crate::machine::stop_preempting;
use crate::{Cycle, spawn};

/// A [`Mover`] as a whole collector.
///
/// Each `unsafe` block that gives no other reason passes on the contract of [`Collector`].
pub struct Concurrent<M>(Arc<M>);

impl<M: Mover> Concurrent<M> {
    /// The collector, whose thread begins when the VM starts it.
    pub fn boxed(mover: M) -> Box<dyn Collector> {
        Box::new(Self(Arc::new(mover)))
    }

    fn serve(&self) {
        // Whoever asks for a cycle often sleeps next, and leaves a better core than a Java thread's.
        stop_preempting();
        let core = self.0.core();
        let (delay, mut last_uncommit) =
            (Duration::from_millis(core.settings.uncommit_delay), Instant::now());
        // Where cycles never cease, every third is major.
        for turn in 0u64.. {
            if core.settings.is_continuous {
                core.director.request(Request { is_major: turn % 3 == 2, ..Request::new(Cause::Heuristic) });
            }
            match core.director.next_duty(delay.saturating_sub(last_uncommit.elapsed())) {
                Duty::Exit => return,
                Duty::Idle => {}
                Duty::Cycle(mut request) => {
                    request.is_major |=
                        !core.has_generations() || core.trigger.wants_major_cycle(core.delegate.now());
                    let id = (core.director.next_id(), core.name_of(request), request.cause);
                    Run::lead(&*self.0, Cycle::begin(self, &*core.delegate, id), request);
                    if request.is_major {
                        core.director.overhead.lock().judge(
                            core.delegate.now(),
                            request.cause,
                            core.arena.free(),
                        );
                        let is_idle = request.cause == Cause::Explicit;
                        core.arena.shrink_to(
                            2 * if is_idle { core.arena.used() } else { core.trigger.comfortable() },
                        );
                    }
                    core.director.end_cycle();
                    // A program that needs cycles will fill its initial heap, so its threads are spared the wait.
                    while request.cause == Cause::Heuristic
                        && !core.director.is_busy()
                        && let Some(end) = core.arena.unpopulated_initial()
                    {
                        core.arena.populate_below(end);
                    }
                }
            }
            if last_uncommit.elapsed() >= delay {
                core.arena.uncommit_spare();
                last_uncommit = Instant::now();
            }
        }
    }

    #[inline(always)]
    unsafe fn load_any(
        &self,
        mutator: &Mutator,
        slot: HeapSlot,
        encoding: Encoding,
        access: Access,
    ) -> Object {
        let (mover, mut bits) = (&*self.0, 0);
        // SAFETY: see the type.
        unsafe {
            if !access.intersects(Access::WEAK | Access::PHANTOM) {
                return load(mover, mutator, slot, encoding);
            }
            let live = mover.core().load_weakly(mutator, access, || {
                bits = slot.bits(encoding);
                mover.resolve(mutator, bits, encoding)
            });
            live.inspect(|&object| mover.heal(slot, encoding, bits, object)).unwrap_or(Object::NULL)
        }
    }

    #[inline(always)]
    unsafe fn store_strongly(&self, mutator: &Mutator, slot: HeapSlot, encoding: Encoding, value: Object) {
        let (mover, core) = (&*self.0, self.0.core());
        // SAFETY: see the type.
        unsafe {
            if core.is_marking() {
                core.keep_alive(mutator, mover.resolve(mutator, slot.bits(encoding), encoding));
            }
            slot.set_bits(encoding, mover.bits_of(value, encoding));
        }
    }
}

impl<M: Mover> Collector for Concurrent<M> {
    #[inline]
    fn encoding(&self) -> Encoding {
        self.0.encoding()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::COLLECTS | Capabilities::CODE_ENTRY_BARRIER | M::CAPABILITIES
    }

    fn fast_paths(&self) -> FastPaths {
        self.0.fast_paths()
    }

    fn initialising_path(&self) -> Option<Program> {
        self.0.initialising_path()
    }

    fn start(&self) {
        let collector = Self(Arc::clone(&self.0));
        if let Err(error) = spawn(&format!("{} Driver", M::NAME), move || collector.serve()) {
            // This method has no way to fail, and no Java code has run yet.
            let _ = writeln!(std::io::stderr(), "molt: {error}");
            std::process::exit(1);
        }
    }

    fn shut_down(&self) {
        // The exit does not wait for a cycle in progress.
        self.0.core().director.close();
    }

    fn attach(&self, mutator: &Mutator) {
        mutator.set_word(REPAIRED_WORD, self.0.core().arena.flips() as usize);
        self.0.set_barriers(mutator);
    }

    fn detach(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's.
        unsafe {
            self.0.flush(mutator, Flush::Detach);
            repair::retire_buffers(mutator);
            self.0.core().liveness.snapshot.detach(mutator);
            self.0.core().has_generations().then(|| self.0.core().young.snapshot.detach(mutator));
        }
    }

    fn allocate(&self, mutator: &Mutator, request: Allocation) -> Object {
        let (core, attempt) = (self.0.core(), || self.0.try_allocate(mutator, request));
        if let Some(end) = core.arena.unpopulated_ahead() {
            // A page fault in running code would hold up a pause.
            core.delegate.block(mutator, &mut || core.arena.populate_below(end));
        }
        let object = if core.director.pressure() == Pressure::Starving { None } else { attempt() };
        let can_fit = request.size <= core.arena.allocatable();
        let object = object.or_else(|| {
            let start = core.delegate.now();
            let object =
                core.director.stall((&*core.delegate, mutator), (can_fit, core.has_generations()), attempt);
            core.delegate.report_stall(Stall::Allocation, start);
            object
        });
        if !core.director.is_busy() && core.is_cycle_due() {
            core.director.request(Request::minor(Cause::Heuristic));
        }
        object.unwrap_or(Object::NULL)
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        let core = self.0.core();
        let cycles =
            core.director.request(Request { is_major: cause != Cause::Stress, ..Request::new(cause) });
        if cause.is_awaited() {
            core.director.wait_for(cycles, &*core.delegate, mutator);
        }
    }

    unsafe fn load(&self, mutator: &Mutator, _holder: Object, slot: HeapSlot, access: Access) -> Object {
        // SAFETY: see the type.
        unsafe { self.load_any(mutator, slot, self.encoding(), access) }
    }

    unsafe fn store(&self, mutator: &Mutator, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            self.0.flush(mutator, Flush::Store);
            self.store_strongly(mutator, slot, self.encoding(), value);
            self.0.remember(slot);
        }
    }

    unsafe fn initialise(&self, _mutator: &Mutator, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            slot.set_bits(self.encoding(), self.0.bits_of(value, self.encoding()));
            self.0.remember(slot);
        }
    }

    /// An object has many spellings in a slot, so this compares addresses and exchanges the bits it found.
    unsafe fn compare_exchange(
        &self,
        mutator: &Mutator,
        _holder: Object,
        slot: HeapSlot,
        expected: Object,
        value: Object,
    ) -> Object {
        let (mover, encoding) = (&*self.0, self.encoding());
        // SAFETY: see the type.
        unsafe {
            loop {
                let bits = slot.bits(encoding);
                let found = mover.resolve(mutator, bits, encoding);
                if found != expected {
                    mover.heal(slot, encoding, bits, found);
                    return found;
                }
                if mover.core().is_marking() {
                    mover.core().keep_alive(mutator, found);
                }
                if slot.exchange_bits(encoding, bits, mover.bits_of(value, encoding)) == bits {
                    mover.remember(slot);
                    return found;
                }
            }
        }
    }

    unsafe fn copy_elements(
        &self,
        mutator: &Mutator,
        _: Object,
        from: HeapSlot,
        _: Object,
        to: HeapSlot,
        count: usize,
    ) {
        let (mover, encoding) = (&*self.0, self.encoding());
        // SAFETY: see the type.
        unsafe {
            if mover.copy_in_bulk(mutator, from, to, count) {
                return;
            }
            // The source is not healed: it is usually about to be dropped or overwritten.
            let copy = |index| {
                let value = mover.resolve(mutator, from.step(index, encoding).bits(encoding), encoding);
                self.store_strongly(mutator, to.step(index, encoding), encoding, value);
                mover.remember(to.step(index, encoding));
            };
            if to <= from { (0..count).for_each(copy) } else { (0..count).rev().for_each(copy) }
        }
    }

    unsafe fn load_global(&self, mutator: &Mutator, slot: GlobalSlot, access: Access) -> Object {
        // SAFETY: see the type.
        unsafe { self.load_any(mutator, slot.as_heap_slot(), self.encoding().of_globals(), access) }
    }

    unsafe fn store_global(&self, mutator: &Mutator, slot: GlobalSlot, value: Object, access: Access) {
        let (slot, encoding) = (slot.as_heap_slot(), self.encoding().of_globals());
        // SAFETY: see the type.
        unsafe {
            match access {
                Access::STRONG => self.store_strongly(mutator, slot, encoding, value),
                _ => slot.set_bits(encoding, self.0.bits_of(value, encoding)),
            }
        }
    }

    unsafe fn release_global(&self, slot: GlobalSlot, access: Access) {
        let (core, encoding) = (self.0.core(), self.encoding().of_globals());
        // SAFETY: see the type. Nothing moves during such a marking, so the copier stays empty.
        unsafe {
            if access == Access::STRONG && core.newest().is_marking() {
                let mut found = Found::default();
                found.add(
                    core,
                    self.0.resolve(&Mutator::default(), slot.as_heap_slot().bits(encoding), encoding),
                );
                found.publish(core);
            }
            slot.write(encoding, Object::NULL);
        }
    }

    unsafe fn pin(&self, _mutator: &Mutator, object: Object) -> bool {
        // SAFETY: see the type.
        unsafe { self.0.pin(object) };
        true
    }

    unsafe fn unpin(&self, _mutator: &Mutator, object: Object) {
        // SAFETY: see the type.
        unsafe { self.0.unpin(object) }
    }

    unsafe fn mount_continuation(&self, mutator: &Mutator, owner: Object) {
        // SAFETY: see the type.
        unsafe {
            Repairs::heal_stack(&*self.0, mutator, owner);
            stacks::stamp(owner, Stamp::Running);
        }
    }

    unsafe fn unmount_continuation(&self, _mutator: &Mutator, owner: Object) {
        // SAFETY: see the type.
        unsafe {
            stacks::stamp(owner, Stamp::Parked(self.0.core().arena.flips()));
            self.0.remember_stack(owner);
        }
    }

    fn repair_thread(&self, mutator: &Mutator) {
        // SAFETY: the mutator is the calling thread's, or is stopped.
        unsafe { repair::repair_thread(&*self.0, mutator) }
    }

    fn repair_frames(&self, mutator: &Mutator, scan: &mut dyn FnMut(&mut dyn RootVisitor)) {
        repair::repair_frames(&*self.0, mutator, scan);
    }

    unsafe fn repair_code(&self, mutator: &Mutator, constants: &[PlainSlot]) -> bool {
        // SAFETY: see the type.
        unsafe { repair::repair_code(&*self.0, mutator, constants) }
    }

    fn each_space<'a>(&'a self, visit: &mut dyn FnMut(SpaceUsage<'a>)) {
        let (core, all) = (self.0.core(), self.0.core().arena.usage());
        if !core.has_generations() {
            return visit(SpaceUsage { name: M::NAME.into(), usage: all });
        }
        // Free regions count as old.
        let young = core.arena.young_bytes().min(all.used);
        visit(SpaceUsage {
            name: "Young".into(),
            usage: Usage { used: young, committed: young, max: young },
        });
        let [used, committed, max] = [all.used, all.committed, all.max].map(|bytes| bytes - young);
        visit(SpaceUsage { name: "Old".into(), usage: Usage { used, committed, max } });
    }

    fn hotspot_names(&self) -> HotSpotNames {
        self.0.hotspot_names()
    }

    fn describe_heap(&self, visit: &mut dyn FnMut(&HeapDescription<'_>)) {
        let _at_rest = self.0.core().busy.lock();
        make_walkable(&*self.0);
        self.0.settle();
        self.0.describe(visit);
    }

    fn describe_moves(&self, visit: &mut dyn FnMut(&Moves<'_>)) {
        self.0.describe_moves(visit);
    }
}
