//! How many objects of each class the heap holds.

use hashbrown::HashMap;

use crate::heap::heap;
use crate::runtime::{load, vm};
use crate::thread::Thread;

pub struct Population {
    pub class: String,
    /// Such as `java.base@25`, unless the module is unnamed.
    pub module: Option<String>,
    pub objects: u64,
    pub bytes: u64,
}

/// Stops the world, and counts the objects that the collector has not found dead. `None` if the heap is damaged.
pub fn histogram(t: &mut Thread) -> Option<Vec<Population>> {
    t.blocking(|| {
        let (mut counts, mut is_sound) = (HashMap::<u32, (u64, u64)>::new(), false);
        vm().threads.stop_all();
        // SAFETY: the world is stopped, the table covers every index, and the walk yields whole objects.
        heap().collector.describe_heap(&mut |description| unsafe {
            let walked = description.each_object(heap().classes, |object| {
                let (objects, bytes) = counts.entry(object.header().class_index()).or_default();
                *objects += 1;
                *bytes += heap().classes.layout_of(object).size_of(object) as u64;
            });
            is_sound = walked.is_ok();
        });
        let mut populations = Vec::new();
        load::each_registered_class(|class| {
            let Some(&(objects, bytes)) = counts.get(&class.index) else { return };
            let version = class.module().version().map(|version| format!("@{version}")).unwrap_or_default();
            let module = class.module().name().map(|name| format!("{name}{version}"));
            populations.push(Population { class: class.to_string(), module, objects, bytes });
        });
        // SAFETY: stopped just above.
        unsafe { vm().threads.resume_all() };
        is_sound.then_some(populations)
    })
}
