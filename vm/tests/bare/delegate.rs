//! What a collection means for handles, references, interned strings and classes.

use molt_classfile::Utf8;
use molt_gc_api::{Cause, RootKind, RootMode, TraceSpec};
use molt_vm::heap::{Root, WeakRoot, heap, set_field};
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::load::{live_class, statistics};
use molt_vm::runtime::{collect, intern_utf8, new_object, take_pending_references};
use molt_vm::{Local, Result, Thread};

use crate::library::{instance, plugin};
use crate::{DELEGATE, in_vm, is_refused};

const REFERENCE: &str = "java/lang/ref/Reference";

#[test]
fn a_weak_handle_lasts_as_long_as_a_strong_one() {
    in_vm(|t| {
        let globals = &heap().globals;
        let [strong, weak] = t.scope(|t| {
            let object = instance(t, "Shape")?.get(t);
            Ok([globals.strong.insert(object), globals.weak.insert(object)])
        })?;
        collect(t, Cause::Explicit);
        assert!(weak.get_weak(t).is_some() && weak.get_weak(t) == strong.get(t));
        globals.strong.release(strong);
        collect(t, Cause::Explicit);
        assert!(weak.is_cleared());
        Ok(())
    });
}

fn weak_reference(t: &mut Thread, referent: impl FnOnce(&mut Thread) -> Result<Local>) -> Result<Local> {
    static REFERENT: KnownField = KnownField::new(REFERENCE, "referent");
    let (reference, field) = (instance(t, "java/lang/ref/WeakReference")?, REFERENT.load(t)?);
    t.scope(|t| referent(t).map(|object| set_field(t, Some(reference.get(t)), field, object.into())))?;
    Ok(reference)
}

#[test]
fn cleared_references_wait_on_the_pending_list_across_collections() {
    static DISCOVERED: KnownField = KnownField::new(REFERENCE, "discovered");
    in_vm(|t| {
        let kept = instance(t, "Shape")?;
        let (live, mut dead) = (weak_reference(t, |_| Ok(kept))?, Vec::new());
        for _ in 0..3 {
            dead.push(weak_reference(t, |t| instance(t, "Shape"))?);
            collect(t, Cause::Explicit);
        }
        let head = take_pending_references(t).map(|head| head.get(t));
        let pending: Vec<_> = std::iter::successors(head, |it| it.get_ref(&DISCOVERED)).take(4).collect();
        assert!(pending.iter().copied().eq(dead.iter().rev().map(|reference| reference.get(t))));
        assert!(pending.iter().all(|reference| reference.refers_to(None)));
        assert!(live.get(t).refers_to(Some(kept.get(t))));
        Ok(())
    });
}

#[test]
fn an_interned_string_stays_only_while_it_is_held() {
    in_vm(|t| {
        let [held, dropped] = ["held", "dropped"].map(Utf8::from_ascii);
        let first = intern_utf8(t, held)?;
        let weak = t.scope(|t| Ok(heap().globals.weak.insert(intern_utf8(t, dropped)?.get(t))))?;
        collect(t, Cause::Explicit);
        let second = intern_utf8(t, held)?;
        assert!(first.get(t) == second.get(t) && weak.is_cleared());
        Ok(())
    });
}

#[test]
fn a_class_dies_with_its_last_instance_and_its_weak_name_never_finds_another() {
    in_vm(|t| {
        t.scope(plugin)?;
        collect(t, Cause::Explicit);
        let before = statistics();
        let (name, index, instance) = t.scope(|t| {
            let class = plugin(t)?;
            Ok((class.downgrade(), class.index, heap().globals.strong.insert(new_object(t, class)?.get(t))))
        })?;
        collect(t, Cause::Explicit);
        assert!(live_class(t, name).is_some());
        heap().globals.strong.release(instance);
        collect(t, Cause::Explicit);
        assert_eq!(
            (statistics().unloaded, statistics().metadata_bytes),
            (before.unloaded + 1, before.metadata_bytes)
        );
        assert_eq!(plugin(t)?.index, index);
        assert!(live_class(t, name).is_none());
        Ok(())
    });
}

#[test]
fn a_trace_or_a_walk_cannot_be_ended_twice() {
    in_vm(|_| {
        let delegate = DELEGATE.get().unwrap();
        let spec =
            TraceSpec { cycle: 0, cause: Cause::Explicit, mode: RootMode::Young, workers: 1, free_bytes: 0 };
        let (trace, walk) =
            (delegate.begin_trace(&spec), delegate.begin_roots(RootKind::VmHandles, spec.mode));
        delegate.end_trace(trace);
        delegate.end_roots(walk);
        assert!(is_refused(|| delegate.end_trace(trace)) && is_refused(|| delegate.end_roots(walk)));
        Ok(())
    });
}
