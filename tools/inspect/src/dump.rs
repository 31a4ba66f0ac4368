//! A process's description of itself, and the damage that is found while reading it.

use std::cell::{OnceCell, RefCell};
use std::mem::offset_of;

use anyhow::{Context, Result, bail, ensure};
use molt_dump::{Class, Document, Facts, Field, MAGIC, MethodId, Root, Snapshot, VERSION};
use serde::de::DeserializeOwned;

use crate::memory::Memory;
use crate::starts::Starts;
use crate::unprepared;

/// The root lies among a program's initialised statics, which are far smaller than this.
const LARGEST_DATA_SEGMENT: u64 = 8 << 20;
const LONGEST_DOCUMENT: u64 = 2 << 30;
const MOST_DAMAGE_REPORTS: usize = 20;
pub const CLASS_INDICES: u32 = 1 << 22;

pub struct Dump {
    pub memory: Memory,
    pub facts: Facts,
    /// Without the VM's own, this has only classes.
    pub snapshot: Snapshot,
    pub is_prepared: bool,
    /// Empty until [`Dump::starts`] is called.
    pub starts: OnceCell<Starts>,
    /// One more than each class's place in the snapshot, by index.
    places: Vec<u32>,
    damage: RefCell<Vec<String>>,
}

pub fn find_root(memory: &Memory) -> Result<u64> {
    let mut candidates: Vec<_> =
        memory.segments().iter().filter(|segment| segment.length <= LARGEST_DATA_SEGMENT).collect();
    candidates.sort_by_key(|segment| segment.stored);
    let magic = u64::from_le_bytes(MAGIC);
    let root = candidates.into_iter().find_map(|segment| {
        let addresses =
            (segment.address..segment.address.saturating_add(segment.stored.min(segment.length))).step_by(8);
        let mut words = addresses.map_while(|address| Some((address, memory.word(address).ok()?)));
        words.find(|&(address, word)| {
            word == magic && memory.word(address.wrapping_add(8)).is_ok_and(|own| own == address)
        })
    });
    let (root, _) = root.context("it holds no Molt VM, or the part that describes the VM is lost")?;
    match memory.word(root + offset_of!(Root, version) as u64)? {
        ..=VERSION => Ok(root),
        version => bail!("its description is version {version}, which needs a later molt-inspect"),
    }
}

fn read_document<T: DeserializeOwned>(memory: &Memory, document: u64) -> Result<Option<T>> {
    let field = |offset: usize| memory.word(document + offset as u64);
    let (address, length) = (field(offset_of!(Document, address))?, field(offset_of!(Document, length))?);
    if length == 0 {
        return Ok(None);
    }
    ensure!(length <= LONGEST_DOCUMENT, "it claims {length} bytes");
    let text = memory.bytes(address, length)?;
    let is_intact = u64::from(crc32fast::hash(&text)) == field(offset_of!(Document, crc32))?;
    ensure!(is_intact, "its {length} bytes at {address:#x} fail their checksum");
    Ok(Some(serde_json::from_slice(&text)?))
}

impl Dump {
    pub fn open(memory: Memory) -> Result<Self> {
        let root = find_root(&memory)?;
        let facts = read_document(&memory, root + offset_of!(Root, facts) as u64);
        let facts: Facts =
            facts.context("the VM's description is damaged")?.context("the VM had not started")?;
        let is_sane = matches!(facts.slot_bytes, 4 | 8) && facts.address_shift < 8 && facts.colour_bits < 32;
        ensure!(is_sane, "the VM's description gives an impossible encoding");
        let snapshot = read_document(&memory, root + offset_of!(Root, snapshot) as u64);
        let places = vec![0; CLASS_INDICES as usize];
        let mut dump = Self {
            memory,
            facts,
            snapshot: Snapshot::default(),
            is_prepared: false,
            starts: OnceCell::new(),
            places,
            damage: RefCell::default(),
        };
        match dump.salvage(snapshot.context("the snapshot is damaged")).flatten() {
            Some(snapshot) => (dump.snapshot, dump.is_prepared) = (snapshot, true),
            None => dump.snapshot.classes = unprepared::classes(&dump),
        }
        for (class, place) in dump.snapshot.classes.iter().zip(1..) {
            if class.index < CLASS_INDICES && class.size >= 8 && class.element_shift <= 3 {
                dump.places[class.index as usize] = place;
            }
        }
        Ok(dump)
    }

    /// Notes an error as damage, so that the rest can still be read.
    #[inline]
    pub fn salvage<T>(&self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.note_damage(&error)).ok()
    }

    #[cold]
    fn note_damage(&self, error: &anyhow::Error) {
        let mut damage = self.damage.borrow_mut();
        match damage.len() {
            ..MOST_DAMAGE_REPORTS => damage.push(format!("{error:#}")),
            MOST_DAMAGE_REPORTS => damage.push("there is more".into()),
            _ => {}
        }
        damage.dedup();
    }

    pub fn damage(&self) -> Vec<String> {
        self.damage.borrow().clone()
    }

    pub fn require_snapshot(&self, wanted: &str) -> Result<()> {
        ensure!(
            self.is_prepared,
            "this dump has no snapshot, so no {wanted}: have molt write one with --dump-on, or inspect the live process"
        );
        Ok(())
    }

    #[inline]
    pub fn class(&self, index: u32) -> Option<&Class> {
        self.snapshot.classes.get(self.places.get(index as usize)?.checked_sub(1)? as usize)
    }

    /// The class, then its superclasses. A damaged chain may be a loop.
    pub fn ancestry<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = &'a Class> {
        std::iter::successors(Some(class), |class| self.class(class.superclass))
            .take(self.snapshot.classes.len())
    }

    pub fn instance_fields<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = &'a Field> {
        self.ancestry(class).flat_map(|class| &class.fields).filter(|field| !field.is_static)
    }

    /// Such as `java.lang.String.length()I`.
    pub fn method_name(&self, (class, method): MethodId) -> String {
        let Some(class) = self.class(class) else { return "?".into() };
        let method = method.and_then(|place| class.methods.get(usize::from(place)));
        format!("{}.{}", java_name(class), method.map_or("(made by the VM)", String::as_str))
    }
}

/// As Java source writes it: `java.lang.String[]`.
pub fn java_name(class: &Class) -> String {
    let element = class.name.trim_start_matches('[');
    let dimensions = class.name.len() - element.len();
    let element = match element {
        _ if dimensions == 0 => element,
        _ if element.len() == 1 => type_name(element.chars().next().unwrap_or_default()),
        _ => element.strip_prefix('L').unwrap_or(element).trim_end_matches(';'),
    };
    element.replace('/', ".") + &"[]".repeat(dimensions)
}

/// A type by the first letter of its descriptor: its name, its size and its HPROF code.
fn primitive(letter: char) -> (&'static str, u64, u8) {
    match letter {
        'Z' => ("boolean", 1, 4),
        'C' => ("char", 2, 5),
        'F' => ("float", 4, 6),
        'D' => ("double", 8, 7),
        'B' => ("byte", 1, 8),
        'S' => ("short", 2, 9),
        'I' => ("int", 4, 10),
        'J' => ("long", 8, 11),
        _ => ("reference", 8, 2),
    }
}

pub fn type_name(letter: char) -> &'static str {
    primitive(letter).0
}

pub fn type_bytes(letter: char) -> u64 {
    primitive(letter).1
}

pub fn hprof_type(letter: char) -> u8 {
    primitive(letter).2
}
