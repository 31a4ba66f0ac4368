//! The type rule of each instruction (JVMS 4.10.1.9), which checking and inference share.

use super::frame::Frame;
use super::types::{Name, Type};
use super::{MethodVerifier, Verdict, ensure, reject};
use crate::{Bci, Constant, Instruction, InvokeKind, Kind, Member, MethodDescriptor, Utf8};

impl<'a> MethodVerifier<'a, '_> {
    /// The frame on entry to the method.
    pub fn entry_frame(&mut self) -> Frame {
        let mut locals = Vec::new();
        if self.is_constructor() && self.this != Name::OBJECT {
            locals.push(Type::UninitializedThis);
        } else if !self.method.flags.is_static() {
            locals.push(Type::instance(self.this));
        }
        for parameter in self.descriptor().parameters() {
            locals.extend(self.types.of_descriptor(parameter).slots());
        }
        Frame::declared(locals, Vec::new())
    }

    /// Turns the frame before an instruction into the frame after it.
    pub fn execute(&mut self, frame: &mut Frame, bci: Bci, instruction: Instruction) -> Verdict {
        if let Some(result) = self.consume_operands(frame, bci, instruction)? {
            frame.push(result);
        }
        ensure!(frame.stack.len() <= self.code.max_stack.into(), "Operand stack overflow");
        Ok(())
    }

    /// Does all that an instruction does except push its result, whose type it returns.
    fn consume_operands(
        &mut self,
        frame: &mut Frame,
        bci: Bci,
        instruction: Instruction,
    ) -> Verdict<Option<Type>> {
        use Instruction::*;
        Ok(Some(match instruction {
            NullConst if self.code.is_return_address(bci) => Type::ReturnAddress,
            NullConst => Type::Null,
            IntConst(_) => Type::INT,
            LongConst(_) => Type::Primitive(Kind::Long),
            FloatConst(_) => Type::Primitive(Kind::Float),
            DoubleConst(_) => Type::Primitive(Kind::Double),
            LoadConstant(index) => self.constant_type(index),
            Load(kind, local) => self.load(frame, kind, local)?,
            ArrayLoad(kind) => self.pop_element(frame, kind)?,
            Arithmetic(op, kind) => {
                self.pop_kind(frame, if op.is_shift() { Kind::Int } else { kind })?;
                self.pop_kind(frame, kind)?
            }
            Negate(kind) => self.pop_kind(frame, kind)?,
            Convert { from, to } => self.pop_kind(frame, from).and(Ok(Type::primitive(to)))?,
            Compare { kind, .. } => self.pop_several(frame, kind, 2).and(Ok(Type::INT))?,
            GetStatic(index) => self.field_type(index),
            GetField(index) => {
                self.pop_holder(frame, self.class.member(index))?;
                self.field_type(index)
            }
            Invoke(kind, index) => return self.invoke(frame, kind, index),
            New(_) => {
                // In a loop, the object from the last round must not pass for the new one.
                frame.replace(Type::Uninitialized(bci), Type::Top);
                Type::Uninitialized(bci)
            }
            NewPrimitiveArray(element) => {
                self.pop_kind(frame, Kind::Int)?;
                Type::PrimitiveArray { element, dimensions: 1 }
            }
            NewReferenceArray(index) => {
                self.pop_kind(frame, Kind::Int)?;
                let element = self.class_type(index);
                element.with_dimensions(element.dimensions() + 1)
            }
            NewMultiArray { class, dimensions } => {
                self.pop_several(frame, Kind::Int, dimensions.into())?;
                self.class_type(class)
            }
            ArrayLength => {
                let array = frame.pop()?;
                self.expect(array == Type::Null || array.dimensions() > 0, array, "an array")?;
                Type::INT
            }
            CheckCast(index) => self.pop_as(frame, Type::OBJECT).and(Ok(self.class_type(index)))?,
            InstanceOf(_) => self.pop_as(frame, Type::OBJECT).and(Ok(Type::INT))?,
            _ => return self.execute_without_result(frame, instruction).and(Ok(None)),
        }))
    }

    fn execute_without_result(&mut self, frame: &mut Frame, instruction: Instruction) -> Verdict {
        use Instruction::*;
        match instruction {
            Nop | Goto(_) => {}
            Store(kind, local) => {
                let address =
                    frame.stack.pop_if(|top| kind == Kind::Reference && *top == Type::ReturnAddress);
                let value = address.map_or_else(|| self.pop_kind(frame, kind), Ok)?;
                frame.set_local(local.into(), value);
            }
            Increment { local, .. } => _ = self.load(frame, Kind::Int, local)?,
            ArrayStore(kind) => {
                self.pop_as(
                    frame,
                    if kind == Kind::Reference { Type::OBJECT } else { Type::primitive(kind) },
                )?;
                self.pop_element(frame, kind)?;
            }
            Stack(op) => frame.rearrange(op)?,
            If { operands, .. } => self.pop_several(frame, operands.popped().0, operands.popped().1)?,
            Switch(_) => _ = self.pop_kind(frame, Kind::Int)?,
            Return(kind) => self.return_value(frame, kind)?,
            PutStatic(index) => self.pop_field_value(frame, index)?,
            PutField(index) => {
                self.pop_field_value(frame, index)?;
                let field = self.class.member(index);
                // A constructor may set its own class's fields before it calls `super()`.
                if frame.stack.pop_if(|top| *top == Type::UninitializedThis && self.declares(field)).is_none()
                {
                    self.pop_holder(frame, field)?;
                }
            }
            Throw => _ = self.pop_as(frame, Type::THROWABLE)?,
            MonitorEnter | MonitorExit => _ = self.pop_kind(frame, Kind::Reference)?,
            _ => reject!("Bad instruction"),
        }
        Ok(())
    }

    fn descriptor(&self) -> MethodDescriptor<'a> {
        MethodDescriptor::new(self.class.utf8(self.method.descriptor))
    }

    fn is_constructor(&self) -> bool {
        self.class.utf8(self.method.name) == "<init>"
    }

    fn declares(&self, field: Member) -> bool {
        let class = self.class;
        class.class_name(field.class) == class.name()
            && class.fields.iter().any(|own| {
                class.utf8(own.name) == field.name && class.utf8(own.descriptor) == field.descriptor
            })
    }

    pub fn class_type(&mut self, index: u16) -> Type {
        self.types.of_class(self.class.class_name(index))
    }

    fn field_type(&mut self, index: u16) -> Type {
        self.types.of_descriptor(self.class.member(index).descriptor)
    }

    fn constant_type(&mut self, index: u16) -> Type {
        match self.class.constant(index) {
            Constant::String(_) => Type::instance(Name::STRING),
            Constant::Class(_) => Type::instance(Name::CLASS),
            Constant::MethodHandle { .. } => Type::instance(Name::METHOD_HANDLE),
            Constant::MethodType(_) => Type::instance(Name::METHOD_TYPE),
            Constant::Dynamic { descriptor, .. } => self.types.of_descriptor(descriptor),
            number => number.loaded_kind().map_or(Type::Top, Type::Primitive),
        }
    }

    fn expect(&self, holds: bool, found: Type, expected: &str) -> Verdict {
        ensure!(
            holds,
            "Bad type on operand stack: expected {expected}, found {}",
            self.types.describe(found)
        );
        Ok(())
    }

    fn load(&self, frame: &Frame, kind: Kind, local: u16) -> Verdict<Type> {
        let found = frame.local(local.into());
        ensure!(
            found.is_of(kind),
            "Bad local variable type: expected {} in local {local}, found {}",
            kind.name(),
            self.types.describe(found)
        );
        Ok(found)
    }

    fn pop_kind(&self, frame: &mut Frame, kind: Kind) -> Verdict<Type> {
        let found = frame.pop()?;
        self.expect(found.is_of(kind), found, kind.name()).and(Ok(found))
    }

    fn pop_several(&self, frame: &mut Frame, kind: Kind, count: u16) -> Verdict {
        (0..count).try_for_each(|_| self.pop_kind(frame, kind).map(drop))
    }

    /// Pops a value that can be assigned to `expected`, and returns its own type.
    fn pop_as(&mut self, frame: &mut Frame, expected: Type) -> Verdict<Type> {
        let found = frame.pop()?;
        if !self.types.is_assignable(found, expected)? {
            self.expect(false, found, &self.types.describe(expected))?;
        }
        Ok(found)
    }

    /// Pops an index and an array of `kind`, and returns the type of its elements.
    fn pop_element(&self, frame: &mut Frame, kind: Kind) -> Verdict<Type> {
        self.pop_kind(frame, Kind::Int)?;
        let array = frame.pop()?;
        let holds = match array {
            Type::Null => true,
            Type::PrimitiveArray { element, dimensions: 1 } => {
                element == kind || (element, kind) == (Kind::Boolean, Kind::Byte)
            }
            _ => kind == Kind::Reference && array.dimensions() > 0,
        };
        ensure!(
            holds,
            "Bad type on operand stack: expected an array of {}, found {}",
            kind.name(),
            self.types.describe(array)
        );
        Ok(if kind == Kind::Reference {
            array.with_dimensions(array.dimensions().saturating_sub(1))
        } else {
            Type::primitive(kind)
        })
    }

    fn pop_field_value(&mut self, frame: &mut Frame, index: u16) -> Verdict {
        let expected = self.field_type(index);
        self.pop_as(frame, expected).map(drop)
    }

    fn return_value(&mut self, frame: &mut Frame, kind: Kind) -> Verdict {
        let descriptor = self.descriptor();
        ensure!(kind == descriptor.result_kind().widened(), "Wrong return type in function");
        ensure!(!frame.this_is_uninitialized, "Constructor must call super() or this() before return");
        if kind != Kind::Void {
            let expected = self.types.of_descriptor(descriptor.result());
            self.pop_as(frame, expected)?;
        }
        Ok(())
    }

    fn invoke(&mut self, frame: &mut Frame, kind: InvokeKind, index: u16) -> Verdict<Option<Type>> {
        let (name, descriptor) = self.class.name_and_type(index);
        let descriptor = MethodDescriptor::new(descriptor);
        let parameters: smallvec::SmallVec<[&Utf8; 8]> = descriptor.parameters().collect();
        for parameter in parameters.into_iter().rev() {
            let expected = self.types.of_descriptor(parameter);
            self.pop_as(frame, expected)?;
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => {}
            InvokeKind::Virtual => self.pop_holder(frame, self.class.member(index))?,
            InvokeKind::Interface => {
                let interface = self.class_type(self.class.member(index).class);
                self.pop_as(frame, interface)?;
            }
            InvokeKind::Special if name == "<init>" => self.construct(frame, self.class.member(index))?,
            InvokeKind::Special => {
                ensure!(
                    self.is_own_or_inherited(index)?,
                    "Bad invokespecial instruction: not a method of this class, a superclass or a direct superinterface"
                );
                self.pop_as(frame, Type::instance(self.this))?;
            }
        }
        Ok((descriptor.result_kind() != Kind::Void).then(|| self.types.of_descriptor(descriptor.result())))
    }

    fn is_own_or_inherited(&mut self, method: u16) -> Verdict<bool> {
        let holder = self.class.class_name(self.class.member(method).class);
        if self.is_this_or_superclass(holder) || self.class.interfaces().any(|interface| interface == holder)
        {
            return Ok(true);
        }
        let holder = self.types.of_class(holder);
        Ok(matches!(self.class.constant(method), Constant::Method(_))
            && self.types.is_assignable(Type::instance(self.this), holder)?)
    }

    /// Whether `name` is the class or its direct superclass.
    fn is_this_or_superclass(&self, name: &Utf8) -> bool {
        name == self.class.name() || Some(name) == self.class.super_name()
    }

    fn construct(&mut self, frame: &mut Frame, constructor: Member<'a>) -> Verdict {
        let holder = self.class.class_name(constructor.class);
        let object = frame.pop()?;
        let initialized = match object {
            Type::UninitializedThis => {
                ensure!(
                    self.is_this_or_superclass(holder),
                    "Bad <init> method call: {holder} is neither this class nor its superclass"
                );
                frame.this_is_uninitialized = false;
                Type::instance(self.this)
            }
            Type::Uninitialized(bci) => {
                let created = self.class_created_at(bci).map(|index| self.class.class_name(index));
                ensure!(created == Some(holder), "Call to wrong <init> method");
                let created = self.types.of_class(holder);
                self.check_protected_access(constructor, created)?;
                created
            }
            _ => return self.expect(false, object, "an uninitialized object"),
        };
        frame.replace(object, initialized);
        Ok(())
    }

    /// The operand of the instruction at `bci`, if that is a `new`.
    pub fn class_created_at(&self, bci: Bci) -> Option<u16> {
        match Instruction::decode(self.code.bytecode, bci) {
            Ok((Instruction::New(index), _)) if self.boundaries.starts_instruction(bci) => Some(index),
            _ => None,
        }
    }

    /// Pops the object whose field or virtual method is used.
    fn pop_holder(&mut self, frame: &mut Frame, member: Member<'a>) -> Verdict {
        let holder = self.class_type(member.class);
        let object = self.pop_as(frame, holder)?;
        let clones_array = holder == Type::OBJECT && object.dimensions() > 0 && member.name == "clone";
        if clones_array { Ok(()) } else { self.check_protected_access(member, object) }
    }

    /// A protected member that is inherited from another package may be used only on objects of this class.
    fn check_protected_access(&mut self, member: Member<'a>, object: Type) -> Verdict {
        let this = Type::instance(self.this);
        if object == this || object == Type::Null {
            return Ok(());
        }
        let holder = self.class.class_name(member.class);
        if holder != self.class.name()
            && self.types.hierarchy.is_protected_in_other_package(holder, member.name, member.descriptor)?
        {
            // An interface accepts any object, which here would expose every object's `clone` and `finalize`.
            let is_own = object != Type::OBJECT && self.types.is_assignable(object, this)?;
            ensure!(
                is_own,
                "Bad access to protected data: {holder}.{} on {}",
                member.name,
                self.types.describe(object)
            );
        }
        Ok(())
    }
}
