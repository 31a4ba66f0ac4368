//! Slot access for the inner loops of a pause, where the encoding should be a constant and
//! accesses need no ordering.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use molt_gc_api::{Encoding, GlobalSlot, HeapSlot, Object, PlainSlot, RootVisitor};

/// An [`Encoding`] as a type, so that a loop is compiled once for each. See [`with_slots`](crate::with_slots).
pub trait Slots {
    /// The encoding.
    const ENCODING: Encoding;

    /// Reads a slot.
    ///
    /// # Safety
    /// The slot is in a heap with this encoding.
    #[inline(always)]
    unsafe fn read(slot: HeapSlot) -> Object {
        let address = slot.address();
        // SAFETY: the caller's promise.
        Self::ENCODING.decode(unsafe {
            if Self::ENCODING.is_narrow() {
                AtomicU32::from_ptr(address as *mut u32).load(Relaxed).into()
            } else {
                AtomicU64::from_ptr(address as *mut u64).load(Relaxed)
            }
        })
    }

    /// Writes a slot.
    ///
    /// # Safety
    /// The slot is in a heap with this encoding.
    #[inline(always)]
    unsafe fn write(slot: HeapSlot, value: Object) {
        let (address, bits) = (slot.address(), Self::ENCODING.encode(value));
        // SAFETY: the caller's promise.
        unsafe {
            if Self::ENCODING.is_narrow() {
                AtomicU32::from_ptr(address as *mut u32).store(bits as u32, Relaxed);
            } else {
                AtomicU64::from_ptr(address as *mut u64).store(bits, Relaxed);
            }
        }
    }
}

/// [`Encoding::NARROW`].
#[derive(Clone, Copy)]
pub struct Narrow;
/// [`Encoding::SHIFTED`].
#[derive(Clone, Copy)]
pub struct Shifted;
/// [`Encoding::WIDE`].
#[derive(Clone, Copy)]
pub struct Wide;

impl Slots for Narrow {
    const ENCODING: Encoding = Encoding::NARROW;
}

impl Slots for Shifted {
    const ENCODING: Encoding = Encoding::SHIFTED;
}

impl Slots for Wide {
    const ENCODING: Encoding = Encoding::WIDE;
}

/// `with_slots!(encoding, S => body)` evaluates `body` with `S` as the [`Slots`] type of an encoding
/// that [`Reservation::for_heap`](crate::Reservation::for_heap) chose.
#[macro_export]
macro_rules! with_slots {
    ($encoding:expr, $slots:ident => $body:expr) => {
        match $encoding {
            <$crate::Narrow as $crate::Slots>::ENCODING => {
                type $slots = $crate::Narrow;
                $body
            }
            <$crate::Shifted as $crate::Slots>::ENCODING => {
                type $slots = $crate::Shifted;
                $body
            }
            _ => {
                type $slots = $crate::Wide;
                $body
            }
        }
    };
}

/// Passes the object in each of `slots`, unless null, through `forward`.
///
/// # Safety
/// The slots exist, and the world is stopped.
#[inline]
pub unsafe fn update_plain(slots: &[PlainSlot], mut forward: impl FnMut(Object) -> Object) {
    // SAFETY: the caller's promise.
    slots.iter().for_each(|slot| unsafe { update(slot.address(), &mut forward) });
}

/// Passes the object in each of `slots`, unless null, through `forward`.
///
/// # Safety
/// The slots exist and have no colour, and the world is stopped.
#[inline]
pub unsafe fn update_global(slots: &[GlobalSlot], mut forward: impl FnMut(Object) -> Object) {
    // SAFETY: the caller's promise.
    slots.iter().for_each(|slot| unsafe { update(slot.address(), &mut forward) });
}

/// A visitor that shows `visit` what each root holds, which may be null.
pub fn reading(encoding: Encoding, visit: impl FnMut(Object)) -> impl RootVisitor {
    struct Reading<F>(Encoding, F);

    impl<F: FnMut(Object)> RootVisitor for Reading<F> {
        unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
            // SAFETY: the trait's contract.
            slots.iter().for_each(|slot| self.1(unsafe { slot.read() }));
        }

        unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
            // SAFETY: the trait's contract.
            slots.iter().for_each(|slot| self.1(unsafe { slot.read(self.0) }));
        }
    }
    Reading(encoding, visit)
}

/// A visitor that passes the object in each root, unless null, through `forward`.
///
/// # Safety
/// `forward` gives the object's new address, and slots have no colour. Any other thread that writes one of them
/// meanwhile writes that address too.
pub unsafe fn updating(forward: impl FnMut(Object) -> Object) -> impl RootVisitor {
    struct Updating<F>(F);

    impl<F: FnMut(Object) -> Object> RootVisitor for Updating<F> {
        unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
            // SAFETY: the trait's contract, and that of `updating`.
            unsafe { update_plain(slots, &mut self.0) }
        }

        unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
            // SAFETY: as above.
            unsafe { update_global(slots, &mut self.0) }
        }
    }
    Updating(forward)
}

/// Writes only on a change: most roots do not move, and some share a page with compiled code.
#[inline(always)]
unsafe fn update(address: usize, forward: &mut impl FnMut(Object) -> Object) {
    let slot = PlainSlot::from_address(address);
    // SAFETY: the slot holds a plain address.
    unsafe {
        let old = slot.read();
        let new = if old.is_null() { old } else { forward(old) };
        if new != old {
            slot.write(new);
        }
    }
}
