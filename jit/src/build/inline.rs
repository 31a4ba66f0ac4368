//! Decides what to inline, and parses it in place.

use molt_classfile::Code;
use molt_vm::MethodRef;
use molt_vm::engine::code::compilations;
use molt_vm::engine::interp::Profile;
use molt_vm::model::{Body, Method, MethodTraits};

use super::blocks::BlockMap;
use super::frame::Frame;
use super::objects::field_access;
use super::parse::Scope;
use super::{Builder, Effort, Step};
use crate::mir::{Callee, Info, RefInfo, Resume, Value};

/// Sizes in bytes of bytecode: no bigger than the call itself, worth it on most paths, and worth it if hot.
const TRIVIAL: usize = 10;
const SMALL: usize = 40;
const LARGE: usize = 325;
/// Frequencies, for each entry to the compiled code, from which small and large methods are inlined.
const WARM: f32 = 0.02;
const HOT: f32 = 0.3;
/// The share of calls that must return early for that to be inlined.
const OFTEN: f32 = 0.3;
/// From this frequency on, the budgets below are doubled.
const LOOPING: f32 = 50.0;
/// The graph's sizes, in nodes, up to which large, small and forced methods are inlined.
const LARGE_BUDGET: usize = 1500;
const SMALL_BUDGET: usize = 3000;
const FORCED_BUDGET: usize = 20_000;
/// The size up to which a quick compilation inlines small methods.
const QUICK_BUDGET: usize = 150;
/// A method whose own compilation had more nodes than this is called instead.
const COMPILED_SIZE: u32 = 400;
const MAX_DEPTH: usize = 15;
const MAX_FORCED_DEPTH: usize = 100;
/// A method is inlined into itself once, and a small one twice while the graph is smaller than this.
const RECURSION_BUDGET: usize = 100;

const BOXES: [&str; 6] = [
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Character",
    "java/lang/Short",
    "java/lang/Byte",
    "java/lang/Boolean",
];

fn is_forced(method: MethodRef) -> bool {
    method.traits.intersects(MethodTraits::FORCE_INLINE | MethodTraits::LAMBDA_FORM)
}

fn inlinable_code(method: &Method) -> Option<Code<'_>> {
    let refuses = method.traits.intersects(MethodTraits::DONT_INLINE | MethodTraits::CHANGES_CURRENT_THREAD);
    method.code().filter(|_| method.body == Body::Bytecode && !refuses)
}

impl Builder<'_> {
    /// The methods being parsed, outermost first.
    pub(super) fn active_methods(&self) -> impl Iterator<Item = MethodRef> {
        self.callers.iter().chain([&self.scope]).map(|scope| scope.method)
    }

    pub(super) fn should_inline(&mut self, method: MethodRef) -> bool {
        let method = method.current();
        let size = method.code().map_or(0, |code| code.bytecode.len());
        let is_quick = size <= TRIVIAL
            || is_forced(method)
            || size <= SMALL && self.asm.graph.nodes.len() < QUICK_BUDGET && self.frequency() >= HOT;
        let (pays, can_wait) = (self.pays_to_inline(method), self.effort == Effort::Quick && !is_quick);
        self.asm.graph.is_draft |= pays && can_wait;
        pays && !can_wait
    }

    fn pays_to_inline(&self, method: MethodRef) -> bool {
        let Some(code) = inlinable_code(&method) else { return false };
        let (size, nodes) = (code.bytecode.len(), self.asm.graph.nodes.len());
        if is_forced(method) {
            return nodes < FORCED_BUDGET && self.callers.len() < MAX_FORCED_DEPTH;
        }
        let recursions = if size <= SMALL && nodes < RECURSION_BUDGET { 2 } else { 1 };
        if self.active_methods().filter(|&active| !is_forced(active)).count() > MAX_DEPTH
            || self.active_methods().filter(|&active| active == method).count() > recursions
        {
            return false;
        }
        if size <= TRIVIAL && !method.is_synchronized() {
            return nodes < FORCED_BUDGET;
        }
        let is_exception = method.is_constructor()
            && molt_vm::runtime::known::THROWABLE
                .if_loaded()
                .is_some_and(|throwable| method.class.principal().is_subtype_of(throwable));
        if is_exception || Profile::of(method).is_none() || compilations(&method).graph_size() > COMPILED_SIZE
        {
            return false;
        }
        let frequency = self.frequency();
        // What seldom runs in a loop would take registers from the rest of it.
        let is_hot = frequency >= HOT && frequency >= WARM * self.loop_frequency();
        // The code in front of a hot loop must not use up its budget.
        let nodes = if frequency >= LOOPING { nodes / 2 } else { nodes };
        size <= SMALL && frequency >= WARM && nodes < SMALL_BUDGET
            || size <= LARGE && is_hot && nodes < LARGE_BUDGET
    }

    /// Whether it pays to inline just the tests at a method's start, such as a recursion's base case.
    pub(super) fn often_returns_early(&self, method: MethodRef) -> bool {
        let method = method.current();
        let has_room = self.effort == Effort::Full && self.asm.graph.nodes.len() < LARGE_BUDGET;
        let code = inlinable_code(&method)
            .filter(|_| has_room && self.frequency() >= WARM && !method.is_synchronized());
        code.filter(|code| code.bytecode.len() <= 4 * LARGE)
            .zip(Profile::of(method))
            .is_some_and(|(code, profile)| BlockMap::new(code, None).early_returns(profile) >= OFTEN)
    }

    /// The frequency of the innermost loop around the current bytecode.
    fn loop_frequency(&self) -> f32 {
        let header = self.callers.iter().chain([&self.scope]).rev().find_map(Scope::loop_header);
        header.map_or(0.0, |header| self.asm.graph[header].frequency)
    }

    /// Unless it `is_whole`, the method is called from its start wherever it does more than its light blocks.
    pub(super) fn inline(&mut self, called: MethodRef, args: &[Value], is_whole: bool) -> Step {
        let method = called.current();
        self.assume_current(method.class);
        // Until the callee does something visible, its guards can go back to before the call.
        self.state();
        let during_call = self.snapshot(Resume::AfterCall, self.frame.stack.clone());
        let frame = std::mem::take(&mut self.frame);
        self.callers.push(std::mem::replace(&mut self.scope, Scope::new(method, Some(during_call))));
        self.scope.unfinished = (!is_whole).then(Vec::new);
        self.enter_method(args);
        self.parse_scope();
        let caller = self.callers.pop().expect("it was pushed above");
        let callee = std::mem::replace(&mut self.scope, caller);

        if self.join(callee.escaping).is_ok() {
            let exception = self.pop();
            self.frame = frame.clone();
            self.throw(exception);
        }
        let mut results = Vec::new();
        if self.join(callee.unfinished.unwrap_or_default()).is_ok() {
            self.frame = frame.clone();
            self.emit_call(Callee::Direct(called), called, args);
            results.push(self.suspend());
        }
        if self.join(callee.returns).is_ok() {
            let Frame { stack: result, .. } = std::mem::replace(&mut self.frame, frame);
            if let ([Some(boxed)], &[value]) = (&result[..], args) {
                self.note_boxing(method, value, *boxed);
            }
            self.frame.stack.extend(result);
            results.push(self.suspend());
        }
        self.join(results)
    }

    /// A box holds its value whether it is new or comes from the cache, so unboxing it needs no load.
    fn note_boxing(&mut self, method: MethodRef, value: Value, boxed: Value) {
        let class = method.class;
        if method.name() == "valueOf"
            && !class.is_later_edition()
            && BOXES.iter().any(|&name| &*class.name == name)
            && let Some(field) = class.fields.iter().find(|field| field.name() == "value")
            && method.argument_kinds().eq([field.kind])
        {
            self.asm.learn(boxed, Info::Ref(RefInfo::exactly(class)));
            self.asm.memory.remember(field_access(field.this()), boxed, None, value);
        }
    }
}
