//! Assembles the class `Subject` around one method, which is written as text.
//!
//! A word of code is a mnemonic, a byte, a `label:`, an `@label` (a 16-bit offset from the last mnemonic)
//! or a pool index: `#Class`, `#Class.field:I` or `#Class.method:()V`.

use std::collections::HashMap;

use molt_classfile::{AlreadyThrown, Checks, ClassFile, Hierarchy, Loaded, Utf8, VerifyFailure, verify};

/// Runs of mnemonics, each after its first opcode.
const MNEMONICS: &str = "0 nop aconst_null 3 iconst_0 iconst_1 9 lconst_0 11 fconst_0 16 bipush sipush 19 ldc_w
    ldc2_w iload lload fload dload aload 46 iaload laload 50 aaload baload 54 istore lstore fstore dstore astore
    83 aastore 87 pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap iadd 121 lshl 132 iinc 153 ifeq 167 goto
    jsr ret tableswitch lookupswitch ireturn lreturn 176 areturn return getstatic putstatic getfield putfield
    invokevirtual invokespecial invokestatic 187 new newarray anewarray arraylength athrow checkcast
    194 monitorenter 196 wide";

fn opcode(mnemonic: &str) -> u8 {
    let mut next = 0;
    for word in MNEMONICS.split_whitespace() {
        if word == mnemonic {
            return next;
        }
        next = word.parse().unwrap_or(next + 1);
    }
    panic!("unknown mnemonic {mnemonic}")
}

fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

#[derive(Default)]
struct Pool(Vec<Vec<u8>>);

impl Pool {
    fn add(&mut self, tag: u8, body: &[u8]) -> u16 {
        self.0.push([&[tag], body].concat());
        self.0.len() as u16
    }

    fn text(&mut self, text: &str) -> u16 {
        self.add(1, &[&shorts(&[text.len() as u16]), text.as_bytes()].concat())
    }

    fn reference(&mut self, text: &str) -> u16 {
        let Some((class, (name, descriptor))) =
            text.split_once('.').and_then(|(class, rest)| Some((class, rest.split_once(':')?)))
        else {
            let name = self.text(text);
            return self.add(7, &shorts(&[name]));
        };
        let parts = shorts(&[self.text(name), self.text(descriptor)]);
        let parts = shorts(&[self.reference(class), self.add(12, &parts)]);
        self.add(if descriptor.starts_with('(') { 10 } else { 9 }, &parts)
    }

    fn attribute(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        [&shorts(&[self.text(name)])[..], &(body.len() as u32).to_be_bytes(), body].concat()
    }
}

/// A class that extends `lib/Base`, with the field `int count` and one method.
#[derive(Clone)]
pub struct Subject {
    pub version: u16,
    pub flags: u16,
    pub method_flags: u16,
    pub name: &'static str,
    pub descriptor: String,
    pub code: String,
    pub handlers: Vec<&'static str>,
    pub code_attributes: Vec<(&'static str, &'static str)>,
}

/// A static method with room for six locals and six stack slots.
pub fn method(descriptor: &str, code: &str) -> Subject {
    let (descriptor, code) = (descriptor.into(), code.into());
    Subject {
        version: 69,
        flags: 0x21,
        method_flags: 0x09,
        name: "run",
        descriptor,
        code,
        handlers: vec![],
        code_attributes: vec![],
    }
}

/// The same in a class file from before stack maps.
pub fn old_method(descriptor: &str, code: &str) -> Subject {
    Subject { version: 49, ..method(descriptor, code) }
}

pub fn constructor(code: &str) -> Subject {
    Subject { name: "<init>", method_flags: 0, ..method("()V", code) }
}

impl Subject {
    /// Adds a row to the exception table, in which `@label` is absolute.
    pub fn handler(mut self, row: &'static str) -> Self {
        self.handlers.push(row);
        self
    }

    pub fn code_attribute(mut self, name: &'static str, body: &'static str) -> Self {
        self.code_attributes.push((name, body));
        self
    }

    pub fn frames(self, table: &'static str) -> Self {
        self.code_attribute("StackMapTable", table)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let (mut pool, mut labels) = (Pool::default(), HashMap::new());
        assemble(&self.code, &mut Pool::default(), &mut labels);
        let code = assemble(&self.code, &mut pool, &mut labels);
        let mut body =
            [shorts(&[6, 6, 0, code.len() as u16]), code, shorts(&[self.handlers.len() as u16])].concat();
        self.handlers.iter().for_each(|row| body.extend(assemble(row, &mut pool, &mut labels)));
        body.extend(shorts(&[self.code_attributes.len() as u16]));
        for (name, text) in &self.code_attributes {
            let content = assemble(text, &mut pool, &mut labels);
            body.extend(pool.attribute(name, &content));
        }
        let outline = [
            shorts(&[self.flags, pool.reference("Subject"), pool.reference("lib/Base"), 0]),
            shorts(&[1, 0, pool.text("count"), pool.text("I"), 0]),
            shorts(&[1, self.method_flags, pool.text(self.name), pool.text(&self.descriptor), 1]),
            pool.attribute("Code", &body),
            shorts(&[0]),
        ];
        [
            shorts(&[0xcafe, 0xbabe, 0, self.version, pool.0.len() as u16 + 1]),
            pool.0.concat(),
            outline.concat(),
        ]
        .concat()
    }

    pub fn parse(&self) -> ClassFile {
        ClassFile::parse(self.bytes().into(), Checks::On).expect("the class is well formed")
    }

    #[track_caller]
    pub fn verified(&self) -> ClassFile {
        let class = self.parse();
        assert_eq!(verify(&class, &mut Library), Ok(()), "{}", self.code);
        class
    }

    #[track_caller]
    pub fn assert_rejected(&self, reason: &str) {
        let verdict = verify(&self.parse(), &mut Library);
        let as_expected =
            matches!(&verdict, Err(VerifyFailure::Rejected(message)) if message.contains(reason));
        assert!(as_expected, "{}: expected \"{reason}\", got {verdict:?}", self.code);
    }
}

fn assemble<'a>(text: &'a str, pool: &mut Pool, labels: &mut HashMap<&'a str, u16>) -> Vec<u8> {
    let (mut bytes, mut origin) = (Vec::new(), 0);
    for word in text.split_whitespace() {
        if let Some(reference) = word.strip_prefix('#') {
            bytes.extend(pool.reference(reference).to_be_bytes());
        } else if let Some(label) = word.strip_prefix('@') {
            bytes.extend(labels.get(label).unwrap_or(&0).wrapping_sub(origin).to_be_bytes());
        } else if let Some(label) = word.strip_suffix(':') {
            labels.insert(label, bytes.len() as u16);
        } else if let Ok(byte) = word.parse() {
            bytes.push(byte);
        } else {
            origin = bytes.len() as u16;
            bytes.push(opcode(word));
        }
    }
    bytes
}

/// A small world of classes, in which `lib/Base.guarded` is protected.
pub struct Library;

/// Each class with its superclass's place. The loader finds the first of a name, and none past `VISIBLE`.
const CLASSES: [(&str, Option<u32>); 11] = [
    ("java/lang/Object", None),
    ("lib/Base", Some(0)),
    ("Subject", Some(1)),
    ("Sibling", Some(1)),
    ("Runnable", Some(0)),
    ("java/lang/Throwable", Some(0)),
    ("Error", Some(5)),
    ("api/Left", Some(9)),
    ("api/Right", Some(9)),
    ("api/Hidden", Some(10)),
    ("Error", Some(5)),
];
const VISIBLE: usize = 9;

impl Hierarchy for Library {
    fn load(&mut self, name: &Utf8) -> Result<Loaded, AlreadyThrown> {
        let place = CLASSES[..VISIBLE].iter().position(|&(known, _)| name == known);
        place.map(|place| Loaded(place as u32)).ok_or(AlreadyThrown)
    }

    fn name(&self, class: Loaded) -> Box<Utf8> {
        Utf8::encode(CLASSES[class.0 as usize].0)
    }

    fn is_interface(&self, class: Loaded) -> bool {
        *self.name(class) == *"Runnable"
    }

    fn superclass(&mut self, class: Loaded) -> Option<Loaded> {
        CLASSES[class.0 as usize].1.map(Loaded)
    }

    fn is_protected_in_other_package(
        &mut self,
        _: &Utf8,
        name: &Utf8,
        _: &Utf8,
    ) -> Result<bool, AlreadyThrown> {
        Ok(name == "guarded")
    }
}
