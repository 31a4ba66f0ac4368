//! The free cells of one size class that no thread holds, and how much of them the program has use for.

use std::ops::Range;

use super::REGION;

/// Some cells of one region. Those that are not survivors are free.
pub type Span = Range<usize>;

/// Whole regions are graded by their free bytes: under an eighth, a quarter, half, three quarters, and more.
const GRADE_OF_EIGHTHS: [usize; 9] = [0, 1, 2, 2, 3, 3, 4, 4, 4];
/// The grade of a region that is slow to allocate in. It counts as full, and is used only when no other is left.
const SCRAP: usize = 0;
/// The grade of what is left of a region once a thread has had part of it.
const REMNANT: usize = 5;

/// The spans of one size class.
#[derive(Default)]
pub struct Spans {
    /// Each span, with its free bytes.
    graded: [Vec<(Span, usize)>; REMNANT + 1],
    /// The free bytes outside scraps, and in them.
    free: usize,
    scrap: usize,
    /// What threads have taken since the latest sweep began, and what they took between it and the one before.
    pub(super) taken: usize,
    demand: usize,
}

impl Spans {
    /// The free bytes, but for those in regions that are nearly full.
    pub fn free(&self) -> usize {
        self.free
    }

    pub(super) fn is_in_demand(&self) -> bool {
        self.demand > 0
    }

    /// The free bytes that the program would leave unused, even at twice its latest demand.
    pub fn surplus(&self) -> usize {
        self.free.saturating_sub(2 * self.demand)
    }

    /// All the free bytes.
    pub fn free_with_scraps(&self) -> usize {
        self.free + self.scrap
    }

    pub(super) fn add_region(&mut self, span: Span, free: usize) {
        self.add(GRADE_OF_EIGHTHS[free * 8 / REGION], span, free);
    }

    pub(super) fn add_remnant(&mut self, span: Span, free: usize) {
        self.add(REMNANT, span, free);
    }

    fn add(&mut self, grade: usize, span: Span, free: usize) {
        if free > 0 {
            *self.total(grade) += free;
            self.graded[grade].push((span, free));
        }
    }

    /// The span with the longest gaps, more or less, unless it is a scrap.
    pub(super) fn take(&mut self) -> Option<Span> {
        self.take_from(SCRAP + 1..REMNANT + 1)
    }

    pub(super) fn take_scrap(&mut self) -> Option<Span> {
        self.take_from(SCRAP..SCRAP + 1)
    }

    /// One of the emptiest whole regions.
    pub(super) fn take_region(&mut self) -> Option<Span> {
        self.take_from(SCRAP..REMNANT)
    }

    fn take_from(&mut self, grades: Range<usize>) -> Option<Span> {
        let (grade, (span, free)) =
            grades.rev().find_map(|grade| Some((grade, self.graded[grade].pop()?)))?;
        *self.total(grade) -= free;
        Some(span)
    }

    fn total(&mut self, grade: usize) -> &mut usize {
        if grade == SCRAP { &mut self.scrap } else { &mut self.free }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Span> {
        self.graded.iter().flatten().map(|(span, _)| span)
    }

    /// Forgets all spans, which the sweep finds again.
    pub(super) fn begin_sweep(&mut self) {
        self.graded.iter_mut().for_each(Vec::clear);
        (self.free, self.scrap, self.demand) = (0, 0, std::mem::take(&mut self.taken));
    }
}
