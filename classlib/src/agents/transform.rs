//! Passing a class file through the agents: first the transformers that cannot retransform, then those that can.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Kind;
use molt_vm::heap::{Mirrored, Root, current_thread, loader_object};
use molt_vm::redefine::redefine_classes;
use molt_vm::runtime::known::{KnownField, KnownMethod};
use molt_vm::runtime::native::{ClassBytes, Incoming};
use molt_vm::runtime::{catch, describe, load, new_array_from, new_string, new_string_from, throw_object};
use molt_vm::{ClassRef, Local, Obj, Result, Thread};

use super::{Agent, Agents, INSTRUMENTATION};

static TRANSFORM: KnownMethod = KnownMethod::new(
    INSTRUMENTATION,
    "transform",
    "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
     Ljava/security/ProtectionDomain;[BZ)[B",
);
static READ_AGENTS: KnownMethod =
    KnownMethod::new("jdk/internal/module/Modules", "transformedByAgent", "(Ljava/lang/Module;)V");
static UNMODIFIABLE: KnownMethod =
    KnownMethod::new("java/lang/instrument/UnmodifiableClassException", "<init>", "(Ljava/lang/String;)V");
static PROTECTION_DOMAIN: KnownField = KnownField::new("java/lang/Class", "protectionDomain");

#[derive(Clone, Copy)]
enum Occasion {
    Loading,
    Redefining(ClassRef),
    Retransforming(ClassRef),
}

impl Agents {
    /// Whether a transformer has changed the file of a class that is being loaded.
    pub fn transform(&self, t: &mut Thread, class: Incoming, file: &mut ClassBytes) -> bool {
        self.pass(t, class, Occasion::Loading, file)
    }

    /// Gives each class the file that is beside it, or else retransforms it. The caller keeps them loaded.
    pub fn redefine(&self, t: &mut Thread, classes: Vec<(ClassRef, Option<Vec<u8>>)>) -> Result<()> {
        if let Some((class, _)) = classes.iter().find(|(class, _)| !class.is_redefinable()) {
            let name = new_string(t, &class.to_string())?;
            let exception = UNMODIFIABLE.construct(t, &[name.into()])?;
            return Err(throw_object(t, exception.get(t)));
        }
        let changes = classes.into_iter().map(|(class, given)| {
            let occasion =
                if given.is_some() { Occasion::Redefining(class) } else { Occasion::Retransforming(class) };
            let bytes = given.or_else(|| class.untransformed_bytes()).expect("the class has a file");
            let protection_domain = class.mirror(t).get_ref(&PROTECTION_DOMAIN).map(Obj::local);
            let incoming = Incoming { loader: class.loader, name: Some(&class.name), protection_domain };
            let mut file = ClassBytes::from(bytes);
            self.pass(t, incoming, occasion, &mut file);
            (class, file)
        });
        let changes = changes.collect();
        redefine_classes(t, changes)
    }

    fn pass(&self, t: &mut Thread, class: Incoming, occasion: Occasion, file: &mut ClassBytes) -> bool {
        let (agents, mut is_changed) = (self.started.read().clone(), false);
        let first_sort = usize::from(matches!(occasion, Occasion::Retransforming(_)));
        for (sort, can_retransform) in [false, true].into_iter().enumerate().skip(first_sort) {
            for agent in agents.iter().filter(|agent| agent.transformers[sort].exist.load(Relaxed)) {
                let call = |t: &mut Thread| agent.transform(t, class, occasion, &file.bytes, can_retransform);
                let Some(bytes) = agent.unless_busy(t, call) else { continue };
                let before = std::mem::replace(&mut file.bytes, bytes.into());
                if can_retransform {
                    file.untransformed.get_or_insert_with(|| before.into());
                }
                is_changed = true;
            }
        }
        is_changed
    }
}

impl Agent {
    /// An agent is not shown the classes that its own transformers cause to be loaded. An exception that is
    /// on its way, and whose class may be the one, waits meanwhile.
    fn unless_busy<R>(&self, t: &mut Thread, work: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
        let carrier = std::ptr::from_ref(t.carrier()) as usize;
        if current_thread(t).is_none() || self.busy.lock().contains(&carrier) {
            return None;
        }
        self.busy.lock().push(carrier);
        let result = t.scope(|t| {
            let pending = t.pending.get(t).map(Obj::local);
            t.pending.set(t, None);
            let result = t.pinned(work);
            t.pending.set(t, pending.map(|exception| exception.get(t)));
            result
        });
        self.busy.lock().retain(|&other| other != carrier);
        result
    }

    /// The library catches what a transformer throws, so only a lack of stack or heap fails here.
    fn transform(
        &self,
        t: &mut Thread,
        class: Incoming,
        occasion: Occasion,
        bytes: &[u8],
        can_retransform: bool,
    ) -> Option<Vec<u8>> {
        let mut attempt = || {
            let module = class.name.and_then(|name| load::module_with_package(t, &class.loader, name));
            let (module, loader) = (module.map(Obj::local), loader_object(t, class.loader).map(Obj::local));
            let redefined = match occasion {
                Occasion::Loading => None,
                Occasion::Redefining(class) | Occasion::Retransforming(class) => {
                    Some(class.mirror(t).local())
                }
            };
            let arguments = [
                self.instrumentation.get().and_then(|it| it.get(t)).map(Obj::local).into(),
                module.into(),
                loader.into(),
                class.name.map(|name| new_string_from(t, name)).transpose()?.into(),
                redefined.into(),
                class.protection_domain.into(),
                new_array_from(t, Kind::Byte, bytes)?.into(),
                can_retransform.into(),
            ];
            let changed: Option<Local> = TRANSFORM.call(t, &arguments)?.reference();
            // The new code may call the agent's classes, which are in an unnamed module.
            if let Some(module) = module.filter(|_| changed.is_some()) {
                READ_AGENTS.call(t, &[module.into()])?;
            }
            Ok(changed.map(|array| array.get(t).elements::<u8>().to_vec()))
        };
        attempt().unwrap_or_else(|thrown| {
            let (jar, cause) = (&self.manifest.jar, describe(catch(t, thrown).get(t)));
            let name = class.name.map_or("a class".into(), |name| name.dotted());
            molt_vm::say!("molt: warning: the agent {jar} could not transform {name}: {cause}");
            None
        })
    }
}
