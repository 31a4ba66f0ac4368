//! What a collector knows of a class: the size of its objects and where their references lie.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering::Acquire};

use crate::{ARRAY_BASE, Encoding, GlobalSlot, HEADER_BYTES, Header, HeapSlot, OBJECT_ALIGNMENT, Object};

/// How an object is traced.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An object whose references are all at [`Layout::references`].
    Instance,
    /// An array of references.
    ReferenceArray,
    /// An array that holds no references.
    PrimitiveArray,
    /// An instance that owns a stack; see [`Delegate::scan_continuation`](crate::Delegate::scan_continuation).
    Continuation,
    /// A `SoftReference`. This kind and the next three have a [`Layout::referent`].
    SoftReference,
    /// A `WeakReference`.
    WeakReference,
    /// A `FinalReference`: the class library's record of an object that has a finalizer.
    FinalReference,
    /// A `PhantomReference`.
    PhantomReference,
}

impl Kind {
    /// Whether such an object has a length and elements.
    #[inline]
    pub const fn is_array(self) -> bool {
        matches!(self, Self::ReferenceArray | Self::PrimitiveArray)
    }

    /// Whether such an object is a `java.lang.ref.Reference`.
    #[inline]
    pub const fn has_referent(self) -> bool {
        self as u8 >= Self::SoftReference as u8
    }
}

/// The shape of a class's objects. It does not change once an object of the class exists.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// How the object is traced.
    pub kind: Kind,
    /// Log2 of an array element's size.
    pub element_shift: u8,
    /// An instance's aligned size in bytes, header included; [`ARRAY_BASE`] for an array.
    pub size: u32,
    /// The offset of `Reference.referent`, if the kind has one. It is not among the reference offsets.
    pub referent_offset: u32,
    /// How many reference offsets there are.
    pub reference_count: u32,
    /// The byte offsets of an instance's strong reference fields, ascending. Never null.
    pub reference_offsets: *const u32,
    /// The address of the global slot that holds the class's mirror, or zero if the class can never
    /// be unloaded. A trace that unloads classes visits it for every object that it marks.
    pub keeper: usize,
}

// SAFETY: the offsets that a layout points to never change.
unsafe impl Send for Layout {}
// SAFETY: as above.
unsafe impl Sync for Layout {}

impl Layout {
    /// The layout of instances that take `size` bytes, rounded up, with references at `references`.
    ///
    /// # Safety
    /// `references` outlives every use of the layout.
    pub const unsafe fn instance(size: u32, references: &[u32]) -> Self {
        Self {
            kind: Kind::Instance,
            element_shift: 0,
            size: size.next_multiple_of(OBJECT_ALIGNMENT as u32),
            referent_offset: 0,
            reference_count: references.len() as u32,
            reference_offsets: references.as_ptr(),
            keeper: 0,
        }
    }

    /// The layout of arrays whose elements take `1 << element_shift` bytes.
    pub const fn primitive_array(element_shift: u8) -> Self {
        // SAFETY: the empty slice is static.
        Self {
            kind: Kind::PrimitiveArray,
            element_shift,
            ..unsafe { Self::instance(ARRAY_BASE as u32, &[]) }
        }
    }

    /// The layout of arrays of references.
    pub const fn reference_array(encoding: Encoding) -> Self {
        Self { kind: Kind::ReferenceArray, ..Self::primitive_array(encoding.slot_shift) }
    }

    /// The byte offsets of an instance's strong reference fields.
    #[inline]
    pub fn references(&self) -> &[u32] {
        // SAFETY: whoever built the layout keeps the offsets for as long as it is used.
        unsafe { std::slice::from_raw_parts(self.reference_offsets, self.reference_count as usize) }
    }

    /// The slot of a reference object's referent.
    #[inline]
    pub fn referent(&self, object: Object) -> Option<HeapSlot> {
        self.kind.has_referent().then(|| object.slot(self.referent_offset as usize))
    }

    /// The slot that keeps the class loaded, if it can be unloaded.
    #[inline]
    pub fn keeper(&self) -> Option<GlobalSlot> {
        (self.keeper != 0).then(|| GlobalSlot::from_address(self.keeper))
    }

    /// The aligned size in bytes of an array of `length` elements.
    #[inline]
    pub const fn array_size(&self, length: u32) -> usize {
        (ARRAY_BASE + ((length as usize) << self.element_shift) + OBJECT_ALIGNMENT - 1)
            & !(OBJECT_ALIGNMENT - 1)
    }

    /// The aligned size of `object` in bytes.
    ///
    /// # Safety
    /// `object` is in the heap and has this layout.
    #[inline]
    pub unsafe fn size_of(&self, object: Object) -> usize {
        if self.kind.is_array() {
            // SAFETY: the object is an array.
            self.array_size(unsafe { object.array_length() })
        } else {
            self.size as usize
        }
    }

    /// The slots of a reference array's elements at `indices`.
    #[inline]
    pub fn elements(&self, array: Object, indices: Range<usize>) -> impl Iterator<Item = HeapSlot> + use<> {
        let shift = self.element_shift;
        indices.map(move |index| array.slot(ARRAY_BASE + (index << shift)))
    }

    /// Visits every strong slot of `object`: its fields or elements, but not a referent or a stack.
    ///
    /// # Safety
    /// As for [`size_of`](Self::size_of).
    #[inline]
    pub unsafe fn each_slot(&self, object: Object, mut visit: impl FnMut(HeapSlot)) {
        if self.kind == Kind::ReferenceArray {
            // SAFETY: the object is an array.
            self.elements(object, 0..unsafe { object.array_length() } as usize).for_each(visit);
        } else {
            self.references().iter().for_each(|&offset| visit(object.slot(offset as usize)));
        }
    }
}

/// The VM's array of layouts by class index. It never moves, and an index is reused only after
/// [`Step::FreeClasses`](crate::Step::FreeClasses).
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct ClassTable(*const AtomicPtr<Layout>);

// SAFETY: the entries are atomic, and layouts do not change.
unsafe impl Send for ClassTable {}
// SAFETY: as above.
unsafe impl Sync for ClassTable {}

// SAFETY: the empty slice is static.
static FILLER_WORD: Layout = unsafe { Layout::instance(HEADER_BYTES as u32, &[]) };
static FILLER_ARRAY: Layout = Layout::primitive_array(3);

impl ClassTable {
    /// How many indices a header can express.
    pub const CAPACITY: usize = 1 << (64 - Header::CLASS_SHIFT);
    /// The class index of an 8-byte gap. Index zero is never used, so zeroed memory is no object.
    pub const FILLER_WORD: u32 = 1;
    /// The class index of a larger gap, shaped as an array of 8-byte elements.
    pub const FILLER_ARRAY: u32 = 2;
    /// The lowest index of a Java class.
    pub const FIRST_CLASS: u32 = 3;

    /// Adopts the array at `entries`, and installs the fillers' layouts in it.
    ///
    /// # Safety
    /// The array outlives the collector and covers every index in use. Unused entries are null.
    pub unsafe fn new(entries: *const AtomicPtr<Layout>) -> Self {
        for (index, layout) in [(Self::FILLER_WORD, &FILLER_WORD), (Self::FILLER_ARRAY, &FILLER_ARRAY)] {
            // SAFETY: the array covers the reserved indices.
            let entry = unsafe { &*entries.add(index as usize) };
            entry.store(std::ptr::from_ref(layout).cast_mut(), std::sync::atomic::Ordering::Release);
        }
        Self(entries)
    }

    /// The layout at `index`, or `None` if no class has that index.
    ///
    /// # Safety
    /// The array covers `index`, and the class stays loaded while the result is used.
    #[inline]
    pub unsafe fn get<'a>(self, index: u32) -> Option<&'a Layout> {
        // SAFETY: the caller's promise.
        unsafe { (*self.0.add(index as usize)).load(Acquire).as_ref() }
    }

    /// The layout of the object that `header` came from.
    ///
    /// # Safety
    /// `header` is the unforwarded header of an object whose class is loaded.
    #[inline]
    pub unsafe fn layout<'a>(self, header: Header) -> &'a Layout {
        // SAFETY: the entry of a loaded class is not null.
        unsafe { self.get(header.class_index()).unwrap_unchecked() }
    }

    /// The layout of `object`.
    ///
    /// # Safety
    /// `object` is in the heap and not forwarded, and its class is loaded.
    #[inline]
    pub unsafe fn layout_of<'a>(self, object: Object) -> &'a Layout {
        // SAFETY: the caller's promise.
        unsafe { self.layout(object.header()) }
    }

    /// The aligned size of `object` in bytes.
    ///
    /// # Safety
    /// As for [`layout_of`](Self::layout_of).
    #[inline]
    pub unsafe fn size_of(self, object: Object) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.layout_of(object).size_of(object) }
    }
}

impl Header {
    /// Whether the header starts a gap that a collector filled to keep the heap walkable.
    #[inline]
    pub const fn is_filler(self) -> bool {
        matches!(self.class_index(), ClassTable::FILLER_WORD | ClassTable::FILLER_ARRAY)
    }
}
