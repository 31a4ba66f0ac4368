//! The mock calls a collector when and how the VM does.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use molt_gc_api::{
    Access, Allocation, Capabilities, Cause, Collector, CollectorFactory, Delegate, Encoding, GlobalSlot,
    HeapDescription, HeapSlot, Mutator, Object, PlainSlot, RootMode, RootVisitor, SpaceUsage,
};
use molt_gc_testkit::{MockVm, Plan, Setup, check};

const REPAIRS_WORD: u8 = 0;

thread_local! {
    static HEARD: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

fn hear(call: impl Into<String>) {
    HEARD.with_borrow_mut(|heard| heard.insert(call.into()));
}

/// It never frees anything, and notes the calls that it gets on this thread.
struct Spy(Arc<dyn Delegate>);

const SPY: CollectorFactory = CollectorFactory {
    name: "spy",
    summary: "",
    spellings: &[],
    options: &[],
    create: |_, _, _, delegate| Ok(Box::new(Spy(delegate))),
};

/// Counts the plain slots that it is shown.
struct Counter(usize);

impl RootVisitor for Counter {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        self.0 += slots.len();
    }

    unsafe fn visit_global(&mut self, _: &[GlobalSlot]) {}
}

impl Collector for Spy {
    fn encoding(&self) -> Encoding {
        Encoding::WIDE
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::PLAIN_FRESH_STORES
    }

    fn attach(&self, mutator: &Mutator) {
        assert_eq!(mutator.word(REPAIRS_WORD), 0, "a thread's words start as zero");
    }

    fn allocate(&self, _: &Mutator, request: Allocation) -> Object {
        // SAFETY: the memory is zeroed, and never freed.
        unsafe { request.place(vec![0u64; request.size / 8].leak().as_mut_ptr() as usize) }
    }

    fn collect(&self, mutator: &Mutator, cause: Cause) {
        hear(format!("{cause:?}"));
        if cause == Cause::Heuristic {
            self.0.handshake(Some(mutator), &mut |_| self.0.arm_thread_repair());
        }
        if cause == Cause::AllocationFailure {
            return self.0.scan_newest_frames(mutator, RootMode::All, &mut Counter(0));
        }
        let repairs = mutator.word(REPAIRS_WORD);
        hear(format!("{repairs} repairs"));
        self.0.stop_world(Some(mutator));
        self.0.arm_thread_repair();
        self.0.arm_code_barriers();
        self.0.resume_world(Some(mutator));
        assert_eq!(mutator.word(REPAIRS_WORD), repairs + 1, "a thread is repaired as it resumes");
    }

    fn repair_thread(&self, mutator: &Mutator) {
        mutator.set_word(REPAIRS_WORD, mutator.word(REPAIRS_WORD) + 1);
    }

    fn repair_frames(&self, _: &Mutator, scan: &mut dyn FnMut(&mut dyn RootVisitor)) {
        let mut counter = Counter(0);
        scan(&mut counter);
        hear(format!("{} slots returned to", counter.0));
    }

    unsafe fn load(&self, _: &Mutator, _: Object, slot: HeapSlot, access: Access) -> Object {
        access.contains(Access::PEEK).then(|| hear("peek"));
        // SAFETY: the trait's contract.
        unsafe { slot.read(Encoding::WIDE) }
    }

    unsafe fn clear_referent(&self, _: &Mutator, _: Object, slot: HeapSlot) {
        hear("clear_referent");
        // SAFETY: the trait's contract.
        unsafe { slot.write(Encoding::WIDE, Object::NULL) }
    }

    unsafe fn release_global(&self, slot: GlobalSlot, access: Access) {
        hear(if access == Access::STRONG { "release strong" } else { "release weak" });
        // SAFETY: the trait's contract.
        unsafe { slot.write(Encoding::WIDE, Object::NULL) }
    }

    unsafe fn repair_code(&self, _: &Mutator, _: &[PlainSlot]) -> bool {
        panic!("only a collector that asks for an entry barrier has one")
    }

    fn each_space<'a>(&'a self, _: &mut dyn FnMut(SpaceUsage<'a>)) {
        hear("each_space");
    }

    fn describe_heap(&self, _: &mut dyn FnMut(&HeapDescription<'_>)) {
        unreachable!("it claims to reclaim nothing")
    }

    unsafe fn pin(&self, _: &Mutator, _: Object) -> bool {
        true
    }
}

#[test]
fn a_history_makes_the_rarer_calls_too() {
    check(&Setup::new(&SPY, 0), &Plan { seed: 0, steps: 30_000, live_bytes: 16 << 10 }).unwrap();
    let accesses = ["peek", "clear_referent", "release strong", "release weak", "each_space"];
    for call in accesses.into_iter().chain(["MetadataGrowth", "CodeGrowth", "StackGrowth", "TableGrowth"]) {
        assert!(HEARD.with_borrow(|heard| heard.contains(call)), "{call}");
    }
}

#[test]
fn a_new_thread_inherits_neither_words_nor_a_repair() {
    let vm = MockVm::new(&Setup { threads: 2, ..Setup::new(&SPY, 0) }).unwrap();
    for number in [0, 1, 0] {
        let thread = vm.attach(number);
        thread.blocked(|| {});
        thread.collect(Cause::Explicit);
    }
    assert!(HEARD.with_borrow(|heard| heard.contains("0 repairs") && !heard.contains("1 repairs")));
}

#[test]
#[should_panic(expected = "without stopping the world")]
fn a_handshake_does_not_stop_the_world() {
    MockVm::new(&Setup::new(&SPY, 0)).unwrap().attach(0).collect(Cause::Heuristic);
}

#[test]
fn a_thread_repairs_an_older_frame_only_when_it_needs_it() {
    let vm = MockVm::new(&Setup::new(&SPY, 0)).unwrap();
    let (thread, has_repaired) =
        (vm.attach(0), || HEARD.with_borrow(|heard| heard.contains("2 slots returned to")));
    thread.collect(Cause::AllocationFailure);
    thread.clear(1);
    assert!(!has_repaired());
    thread.clear(2);
    assert!(has_repaired());
}

#[test]
#[should_panic(expected = "before its last scan was finished")]
fn a_watermark_cannot_be_forgotten() {
    let vm = MockVm::new(&Setup::new(&SPY, 0)).unwrap();
    let thread = vm.attach(0);
    (0..2).for_each(|_| thread.collect(Cause::AllocationFailure));
}
