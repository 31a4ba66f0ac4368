//! Fields, arrays, allocation and class initialisation.

use molt_classfile::Kind;
use molt_gc_api::ARRAY_BASE;
use molt_vm::engine::code::Loss;
use molt_vm::heap::{Root, heap};
use molt_vm::model::{Class, ClassState, Location};
use molt_vm::runtime::{load, resolve};
use molt_vm::{ClassRef, FieldRef, Obj};

use super::constants::{is_call_site_target, is_field, is_trusted};
use super::speculate::RARE;
use super::types::{declared_info, instance_info};
use super::{Builder, Step, memory_kind};
use crate::mir::{
    Access, Alias, Callee, Condition, Fault, Info, MemoryKind, Node, OnNull, Op, Order, Precedent, Reason,
    RefInfo, Runtime, Type, TypeTest, Value,
};

const SHORT_ARRAY: i64 = 256;
const MAX_UNROLLED_ROWS: i64 = 4;

pub fn field_access(field: FieldRef) -> Access {
    // The library reads the first two plainly, and counts on the VM to make every thread see a write.
    // A static final is trusted only after its class's initialiser, and is then a constant.
    let alias = if is_call_site_target(field) {
        Alias::Any
    } else if is_field(field, "jdk/internal/foreign/MemorySessionImpl", "state") {
        Alias::UntilSafepoint
    } else if !field.is_static() && is_trusted(field) {
        Alias::TrustedField(field)
    } else {
        Alias::Field(field)
    };
    let offset = if let Location::StaticPrimitive(_) = field.location { 0 } else { field.offset() as i32 };
    let order = if field.is_volatile() { Order::Volatile } else { Order::Plain };
    Access { order, ..Access::new(memory_kind(field.kind), alias, offset) }
}

/// The fields of a class's instances, inherited ones included.
pub fn instance_fields(class: ClassRef) -> impl Iterator<Item = FieldRef> {
    let declared = |class: ClassRef| (0..class.fields.len()).map(move |index| class.fields[index].this());
    class.ancestry().flat_map(declared).filter(|field| !field.is_static())
}

pub fn element_access(kind: Kind) -> Access {
    let kind = if kind == Kind::Boolean { MemoryKind::I8 } else { memory_kind(kind) };
    let shift = kind.shift(heap().encoding.slot_shift);
    Access { shift, ..Access::new(kind, Alias::Element(kind), ARRAY_BASE as i32) }
}

impl Builder<'_> {
    pub(super) fn store(&mut self, access: Access, operands: &[Value]) {
        // Going back to before an object's allocation undoes the stores into it.
        let base = operands[0];
        let is_new = matches!(self.asm.graph[base].op, Op::New(_) | Op::NewArray(_));
        self.state =
            self.state.filter(|state| is_new && base.index() >= self.nodes_before_state[state.index()]);
        self.asm.op(Op::Store { access, precedent: Precedent::Unknown }, Type::Void, operands);
    }

    fn load_with_info(&mut self, access: Access, address: &[Value], info: Info) -> Value {
        self.asm.emit(Node { info, ..Node::new(Op::Load(access), access.kind.value_type(), address) })
    }

    /// Makes sure that a class is initialised, or is being initialised by this thread.
    pub(super) fn initialize(&mut self, class: ClassRef) -> Step {
        // A static method can only have been called once that was so.
        if class.is_initialized()
            || self.active_methods().any(|method| method.is_static() && method.class.principal() == class)
        {
            return Ok(());
        }
        self.require_linked(class)?;
        if class.state() < ClassState::Initializing && self.may_speculate(Reason::Unresolved) {
            return Err(self.trap(Reason::Unresolved));
        }
        let pointer = self.class_pointer(class);
        let access = Access {
            order: Order::Acquire,
            ..Access::new(MemoryKind::U8, Alias::Any, Class::STATE_OFFSET as i32)
        };
        let (state, done) = (self.load(access, &[pointer]), self.asm.int(ClassState::Initialized as i32));
        let is_done = self.asm.compare(Condition::Equal, state, done);
        self.unless(is_done, 1.0 - RARE, |this| {
            this.effect(Op::Call(Callee::Runtime(Runtime::Initialize)), Type::Void, &[pointer]);
            Ok(())
        })
    }

    /// Resolves a field, and checks that it can be used: its class is initialised, or `holder` is not null.
    fn usable_field(&mut self, index: u16, holder: Option<Value>, is_write: bool) -> Step<FieldRef> {
        let field =
            self.linked(resolve::resolved_field(self.scope.method, index, holder.is_none(), is_write))?;
        match holder {
            Some(holder) => self.check_not_null(holder)?,
            None => self.initialize(field.class)?,
        }
        Ok(field)
    }

    fn field_base(&mut self, holder: Option<Value>, field: FieldRef) -> Value {
        match (holder, field.location) {
            (Some(holder), _) => holder,
            (_, Location::StaticPrimitive(address)) => self.asm.long(address as i64),
            _ => self.object(field.class.statics.get(self.t).map(Obj::local)),
        }
    }

    pub(super) fn get_field(&mut self, index: u16, is_static: bool) -> Step<Value> {
        let holder = (!is_static).then(|| self.pop());
        let field = self.usable_field(index, holder, false)?;
        let value = self.read_field(holder, field, field_access(field));
        // Call sites seldom change, and a constant target can be inlined.
        if is_call_site_target(field)
            && self.may_speculate(Reason::ClassCheck)
            && self.budget.may_risk(Loss::Unloading)
            && let Some(target) = self.current_value(holder, field)
        {
            let is_unchanged = self.asm.compare(Condition::Equal, value, target);
            self.guard(is_unchanged, Reason::ClassCheck)?;
            return Ok(target);
        }
        Ok(value)
    }

    pub(super) fn read_field(&mut self, holder: Option<Value>, field: FieldRef, access: Access) -> Value {
        if let Some(constant) = self.constant_field(holder, field) {
            return constant;
        }
        let base = self.field_base(holder, field);
        let access = Access { is_weak: field.is_referent, ..access };
        self.load_with_info(access, &[base], declared_info(field.class, field.descriptor()))
    }

    pub(super) fn put_field(&mut self, index: u16, is_static: bool) -> Step {
        let value = self.pop();
        let holder = (!is_static).then(|| self.pop());
        let field = self.usable_field(index, holder, true)?;
        let (base, value) = (self.field_base(holder, field), self.narrow(field.kind, value));
        self.store(field_access(field), &[base, value]);
        Ok(())
    }

    pub(super) fn array_length(&mut self, array: Value) -> Step<Value> {
        self.check_not_null(array)?;
        Ok(match self.as_object(array).filter(|array| array.class().is_array()).map(Obj::length) {
            Some(length) => self.asm.int(length as i32),
            None => self.asm.op(Op::ArrayLength, Type::I32, &[array]),
        })
    }

    fn check_bounds(&mut self, array: Value, index: Value) -> Step {
        let length = self.array_length(array)?;
        let is_inside = self.asm.compare(Condition::Below, index, length);
        self.check(is_inside, Fault::IndexOutOfBounds, &[index, length])
    }

    pub(super) fn load_element(&mut self, kind: Kind) -> Step<Value> {
        let [array, index] = self.pop_array();
        self.check_bounds(array, index)?;
        Ok(self.element(array, index, kind))
    }

    /// An element that is known to exist.
    pub(super) fn element(&mut self, array: Value, index: Value, kind: Kind) -> Value {
        if let Some(constant) = self.constant_element(array, index, kind) {
            return constant;
        }
        let access = element_access(kind);
        let info = match (kind, self.asm.reference(array).class) {
            (Kind::Reference, Some(class)) => instance_info(class.component()),
            _ => Info::any(access.kind.value_type()),
        };
        self.load_with_info(access, &[array, index], info)
    }

    pub(super) fn store_element(&mut self, kind: Kind) -> Step {
        let [array, index, mut value] = self.pop_array();
        self.check_bounds(array, index)?;
        if kind == Kind::Reference {
            self.check_array_store(array, value)?;
        } else if kind == Kind::Byte {
            // The same bytecode stores booleans, which are cut to one bit.
            let (class, bit) =
                (load::primitive_array_class(Kind::Boolean), self.narrow(Kind::Boolean, value));
            if bit != value {
                let holds_booleans =
                    self.test(array, TypeTest { class, exact: true, null: OnNull::Impossible });
                let holds_booleans = self.asm.truth(holds_booleans);
                value = self.asm.op(Op::Select, Type::I32, &[holds_booleans, bit, value]);
            }
        }
        self.store(element_access(kind), &[array, index, value]);
        Ok(())
    }

    fn resolved_class(&mut self, index: u16) -> Step<ClassRef> {
        self.linked(resolve::resolved_class(self.scope.method.class, index))
    }

    pub(super) fn new_instance_of(&mut self, index: u16) -> Step<Value> {
        let class = self.resolved_class(index)?;
        if class.flags.is_abstract() || class.is_interface() {
            return Err(self.trap(Reason::Unsupported));
        }
        self.initialize(class)?;
        Ok(self.allocate(class))
    }

    /// Takes a state first, which then serves until something other than the new object is written.
    pub(super) fn allocate(&mut self, class: ClassRef) -> Value {
        self.state();
        self.emit_at_site(Op::New(class), Type::Ref, &[])
    }

    pub(super) fn new_primitive_array(&mut self, kind: Kind) -> Step<Value> {
        let (length, class) = (self.pop(), self.class_pointer(load::primitive_array_class(kind)));
        self.new_array(class, kind, length)
    }

    pub(super) fn new_reference_array(&mut self, index: u16) -> Step<Value> {
        let component = self.resolved_class(index)?;
        let class = self.linked(component.array_class())?;
        let (length, class) = (self.pop(), self.class_pointer(class));
        self.new_array(class, Kind::Reference, length)
    }

    fn new_array(&mut self, class: Value, element: Kind, length: Value) -> Step<Value> {
        let is_negative = self.is_negative(length);
        self.check(!is_negative, Fault::NegativeArraySize, &[length])?;
        Ok(self.allocate_array(class, element, length))
    }

    pub(super) fn allocate_array(&mut self, class: Value, element: Kind, length: Value) -> Value {
        if self.asm.range(length).max > SHORT_ARRAY {
            // An older state could keep alive the very garbage that has to make room.
            self.state = None;
        } else {
            self.state();
        }
        let array =
            self.emit_at_site(Op::NewArray(element_access(element).kind), Type::Ref, &[class, length]);
        self.asm.learn(length, Info::Int(crate::mir::Range::LENGTH));
        array
    }

    pub(super) fn is_negative(&mut self, x: Value) -> crate::opt::Test {
        let zero = self.asm.graph.constant(self.asm.graph[x].ty, 0);
        self.asm.compare(Condition::Less, x, zero)
    }

    pub(super) fn new_multi_array(&mut self, index: u16, dimensions: u8) -> Step<Value> {
        let class = self.resolved_class(index)?;
        let lengths = self.pop_many(dimensions.into());
        if let [rows, columns] = lengths[..]
            && let Some(count @ 1..=MAX_UNROLLED_ROWS) = self.asm.range(rows).single()
            && let Some((row_class, kind)) =
                class.component().and_then(|row| Some((row, row.element_kind()?)))
        {
            let (class, row_class) = (self.class_pointer(class), self.class_pointer(row_class));
            let table = self.allocate_array(class, Kind::Reference, rows);
            for index in 0..count as i32 {
                let (row, index) = (self.new_array(row_class, kind, columns)?, self.asm.int(index));
                self.store(element_access(Kind::Reference), &[table, index, row]);
            }
            return Ok(table);
        }
        let (ints, count) =
            (self.class_pointer(load::primitive_array_class(Kind::Int)), self.asm.int(dimensions.into()));
        let list = self.allocate_array(ints, Kind::Int, count);
        for (position, length) in lengths.into_iter().enumerate() {
            let position = self.asm.int(position as i32);
            self.store(element_access(Kind::Int), &[list, position, length]);
        }
        let pointer = self.class_pointer(class);
        let array =
            self.effect(Op::Call(Callee::Runtime(Runtime::NewMultiArray)), Type::Ref, &[pointer, list]);
        self.asm.graph[array].info = Info::Ref(RefInfo::exactly(class));
        Ok(array)
    }
}
