//! Virtual and interface dispatch tables (JVMS 5.4.5 and 5.4.6).
//!
//! A vtable holds only methods that classes declare. A call that resolves to an interface's method goes
//! through the interface tables whatever its instruction, so there are no miranda entries.

use std::sync::atomic::Ordering::Release;

use molt_classfile::Utf8;

use super::constraint;
use crate::model::{Body, ClassRef, Dispatch, Inherited, InterfaceTable, Method, MethodRef, Unselectable};
use crate::runtime::vm;
use crate::thread::Thread;

/// A class's tables, not yet installed.
pub(super) struct Tables {
    dispatch: Dispatch,
    /// The methods that an instance of the class replaces with others.
    pub overridden: Vec<MethodRef>,
}

/// The loaders of two methods, one overriding the other, disagree about a class in their descriptor.
pub(super) struct Disagreement {
    pub method: MethodRef,
    pub overridden: MethodRef,
    pub class_name: Box<Utf8>,
}

/// Builds the tables and numbers the class's methods. Its supertypes must be linked.
pub(super) fn build(t: &Thread, class: ClassRef) -> Result<Tables, Disagreement> {
    let mut tables = Tables { dispatch: Dispatch::default(), overridden: Vec::new() };
    if class.is_interface() {
        let methods = class.methods.iter().filter(|method| method.is_virtual());
        methods.zip(0..).for_each(|(method, index)| method.set_dispatch_index(index));
    } else {
        tables.build_vtable(t, class)?;
        if !class.flags.is_abstract() {
            tables.build_itables(t, class)?;
        }
    }
    Ok(tables)
}

/// Gives an array class the methods of `Object`.
pub(crate) fn inherit(class: ClassRef, object: ClassRef) {
    let dispatch = Dispatch {
        vtable: vtable_of(&object).into(),
        itables: [InterfaceTable::END].into(),
        ..Dispatch::default()
    };
    Tables { dispatch, overridden: Vec::new() }.install(class);
}

fn vtable_of(class: &ClassRef) -> &[MethodRef] {
    &class.dispatch.get().expect("a supertype is linked first").vtable
}

impl Tables {
    pub fn install(self, class: ClassRef) {
        let dispatch = class.dispatch.get_or_init(|| self.dispatch);
        class.vtable.store(dispatch.vtable.as_ptr().cast_mut(), Release);
        class.itables.store(dispatch.itables.as_ptr().cast_mut(), Release);
    }

    fn note_override(
        &mut self,
        t: &Thread,
        method: MethodRef,
        overridden: MethodRef,
    ) -> Result<(), Disagreement> {
        if !overridden.is_overridden() {
            self.overridden.push(overridden);
        }
        constraint::impose(t, [method.class.loader, overridden.class.loader], method.descriptor())
            .map_err(|name| Disagreement { method, overridden, class_name: name.into() })
    }

    fn build_vtable(&mut self, t: &Thread, class: ClassRef) -> Result<(), Disagreement> {
        let mut vtable = class.superclass.map_or(Vec::new(), |superclass| vtable_of(&superclass).to_vec());
        let is_dispatched = |method: &Method| !method.flags.is_final() && !class.flags.is_final();
        for (index, entry) in vtable.iter_mut().enumerate() {
            let inherited = *entry;
            let Some(method) = class.method_with(inherited.signature()) else { continue };
            if !method.is_virtual() || !overrides_entry(class, index) {
                continue;
            }
            self.note_override(t, method, inherited)?;
            *entry = method;
            // A package-private method must not share an entry that other packages can override.
            let is_package_entry =
                || inherited.dispatch_index() == Some(index as u32) && !is_inherited_everywhere(&inherited);
            if is_dispatched(&method) && (is_inherited_everywhere(&method) || is_package_entry()) {
                method.set_dispatch_index(index as u32);
            }
        }
        for method in class.methods.iter().filter(|method| method.is_virtual() && is_dispatched(method)) {
            // An index past the end is left from an attempt that failed.
            if method.dispatch_index().is_none_or(|index| index as usize >= vtable.len()) {
                method.set_dispatch_index(vtable.len() as u32);
                vtable.push(method.this());
            }
        }
        self.dispatch.vtable = vtable.into();
        Ok(())
    }

    fn build_itables(&mut self, t: &Thread, class: ClassRef) -> Result<(), Disagreement> {
        let mut entries = Vec::new();
        let mut starts = Vec::new();
        for &interface in &class.all_interfaces {
            let start = entries.len();
            for declared in interface.methods.iter().filter(|method| method.dispatch_index().is_some()) {
                let selected = self.select(class, declared.this());
                if selected != declared.this() {
                    self.note_override(t, selected, declared.this())?;
                }
                entries.push(selected);
            }
            starts.extend((entries.len() > start).then_some((interface, start)));
        }
        self.dispatch.interface_methods = entries.into();
        let methods = &self.dispatch.interface_methods;
        let tables = starts.into_iter().map(|(interface, start)| InterfaceTable {
            interface: Some(interface),
            methods: &methods[start],
        });
        self.dispatch.itables = tables.chain([InterfaceTable::END]).collect();
        Ok(())
    }

    /// What a call of an interface's method runs on an instance of `class`.
    fn select(&mut self, class: ClassRef, declared: MethodRef) -> MethodRef {
        let signature = declared.signature();
        match class.ancestry().find_map(|ancestor| ancestor.method_with(signature).filter(|m| m.is_virtual()))
        {
            Some(method) if method.flags.is_public() => method,
            Some(method) => self.failure(method, Unselectable::NotPublic),
            None => match class.inherited(signature) {
                Some(Inherited::Conflict(method, _)) => {
                    self.failure(method, Unselectable::ConflictingDefaults)
                }
                Some(Inherited::Method(method)) => method,
                None => declared,
            },
        }
    }

    /// A stand-in for `method` that throws.
    fn failure(&mut self, method: MethodRef, error: Unselectable) -> MethodRef {
        let (flags, body) = (method.flags - molt_classfile::AccessFlags::SYNCHRONIZED, Body::Throws(error));
        // SAFETY: the text is a supertype's, which outlives the class, and a list never moves its items.
        let stand_in = unsafe { method.variant(method.descriptor(), flags, body, vm().engine.entry()) };
        self.dispatch.failures.push_back_mut(stand_in).this()
    }
}

fn is_inherited_everywhere(method: &Method) -> bool {
    method.flags.is_public() || method.flags.is_protected()
}

/// Whether `class` can override any of the methods that its superclasses have had at `index`.
fn overrides_entry(class: ClassRef, index: usize) -> bool {
    let mut entries = class.ancestry().skip(1).map_while(|ancestor| vtable_of(&ancestor).get(index).copied());
    entries.any(|method| is_inherited_everywhere(&method) || method.class.same_package(&class))
}
