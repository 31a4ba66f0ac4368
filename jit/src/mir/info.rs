//! What is known about a value: a range for an integer; nullness and class for a reference.

use super::{ClassRef, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Info {
    Unknown,
    Int(Range),
    Ref(RefInfo),
}

/// The signed integers from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RefInfo {
    pub non_null: bool,
    /// If the value is not null, it is an instance of this. The verifier does not check interfaces, so one
    /// is given only after a test.
    pub class: Option<ClassRef>,
    /// It is of no subtype of `class`.
    pub exact: bool,
}

impl Range {
    pub const TRUTH: Range = Range::new(0, 1);
    /// The lengths of arrays. None is as long as `i32::MAX`.
    pub const LENGTH: Range = Range::new(0, i32::MAX as i64 - 2);

    pub const fn new(min: i64, max: i64) -> Self {
        Range { min, max }
    }

    pub fn of(ty: Type) -> Self {
        match ty {
            Type::I32 => Range::new(i32::MIN.into(), i32::MAX.into()),
            _ => Range::new(i64::MIN, i64::MAX),
        }
    }

    pub fn single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max
    }

    pub fn is_within(self, other: Range) -> bool {
        other.min <= self.min && self.max <= other.max
    }
}

impl RefInfo {
    /// A non-null object of this very class.
    pub fn exactly(class: ClassRef) -> Self {
        RefInfo { non_null: true, class: Some(class), exact: true }
    }

    pub fn exact_class(self) -> Option<ClassRef> {
        self.class.filter(|_| self.exact)
    }
}

impl Info {
    pub fn any(ty: Type) -> Self {
        match ty {
            Type::I32 | Type::I64 => Info::Int(Range::of(ty)),
            Type::Ref => Info::Ref(RefInfo::default()),
            _ => Info::Unknown,
        }
    }

    pub fn constant(ty: Type, bits: i64) -> Self {
        if ty.is_integer() { Info::Int(Range::new(bits, bits)) } else { Info::any(ty) }
    }

    pub fn range(self) -> Range {
        if let Info::Int(range) = self { range } else { Range::of(Type::I64) }
    }

    pub fn reference(self) -> RefInfo {
        if let Info::Ref(info) = self { info } else { RefInfo::default() }
    }

    /// What is known when both hold. Facts that contradict each other arise only in code that never runs,
    /// and then either will do.
    pub fn and(self, other: Info) -> Info {
        match (self, other) {
            (Info::Int(a), Info::Int(b)) => {
                let both = Range::new(a.min.max(b.min), a.max.min(b.max));
                Info::Int(if both.min <= both.max { both } else { a })
            }
            (Info::Ref(a), Info::Ref(b)) => {
                let second_is_better = match (a.class, b.class) {
                    (Some(first), Some(second)) => {
                        !a.exact && (b.exact || second.is_subtype_of(first) || first.is_interface())
                    }
                    (first, _) => first.is_none(),
                };
                let better = if second_is_better { b } else { a };
                Info::Ref(RefInfo { non_null: a.non_null || b.non_null, ..better })
            }
            _ => self,
        }
    }

    /// What is known when either holds.
    pub fn or(self, other: Info) -> Info {
        match (self, other) {
            (Info::Int(a), Info::Int(b)) => Info::Int(Range::new(a.min.min(b.min), a.max.max(b.max))),
            (Info::Ref(a), Info::Ref(b)) => Info::Ref(RefInfo {
                non_null: a.non_null && b.non_null,
                class: a.class.zip(b.class).and_then(|(first, second)| {
                    std::iter::successors(Some(first), |class| class.superclass)
                        .find(|&class| second.is_subtype_of(class))
                }),
                exact: a.exact && b.exact && a.class == b.class,
            }),
            _ => Info::Unknown,
        }
    }
}
