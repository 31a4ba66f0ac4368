//! A cost model: how long an evacuating pause will take, from what recent ones took.

use crate::Average;

/// Fewer cards or bytes than these say more about noise than about their cost.
const ENOUGH_CARDS: usize = 64;
const ENOUGH_BYTES: usize = 16 << 10;

/// What a pause did. Times are nanoseconds of the pause, not sums over workers.
#[derive(Debug, Default)]
pub struct PauseSample {
    /// Its whole length.
    pub time: f64,
    /// The part spent on `scanned_cards`.
    pub scan_time: f64,
    /// The part spent on `copied_bytes`.
    pub copy_time: f64,
    /// The cards that it walked.
    pub scanned_cards: usize,
    /// The bytes that it copied.
    pub copied_bytes: usize,
    /// The cards that the program had dirtied, refined or not.
    pub young_cards: usize,
    /// What became of eden.
    pub eden: Survival,
    /// What became of earlier survivors.
    pub survivors: Survival,
}

/// What became of some condemned memory.
#[derive(Debug, Default)]
pub struct Survival {
    /// The bytes that it held.
    pub before: usize,
    /// Those that were live.
    pub after: usize,
}

/// An average of ratios, with a guess to use until there is one.
#[derive(Debug)]
struct Rate {
    samples: Average,
    guess: f64,
}

impl Rate {
    fn new(guess: f64) -> Self {
        Self { samples: Average::default(), guess }
    }

    fn add(&mut self, total: f64, count: usize, enough: usize) {
        if count >= enough {
            self.samples.add(total / count as f64);
        }
    }

    fn predict(&self) -> f64 {
        if self.samples.is_empty() { self.guess } else { self.samples.padded(0.5) }
    }
}

/// The predictions, in nanoseconds and bytes.
#[derive(Debug)]
pub struct Costs {
    fixed: Rate,
    per_card: Rate,
    per_byte: Rate,
    cards_per_eden_byte: Rate,
    eden_survival: Rate,
    survivor_survival: Rate,
}

impl Default for Costs {
    fn default() -> Self {
        Self {
            fixed: Rate::new(200_000.0),
            per_card: Rate::new(200.0),
            per_byte: Rate::new(1.0),
            cards_per_eden_byte: Rate::new(0.0),
            eden_survival: Rate::new(0.25),
            survivor_survival: Rate::new(1.0),
        }
    }
}

impl Costs {
    /// Takes in a pause.
    pub fn learn(&mut self, pause: &PauseSample) {
        self.fixed.add(pause.time - pause.scan_time - pause.copy_time, 1, 1);
        self.per_card.add(pause.scan_time, pause.scanned_cards, ENOUGH_CARDS);
        self.per_byte.add(pause.copy_time, pause.copied_bytes, ENOUGH_BYTES);
        self.cards_per_eden_byte.add(pause.young_cards as f64, pause.eden.before, ENOUGH_BYTES);
        self.eden_survival.add(pause.eden.after as f64, pause.eden.before, ENOUGH_BYTES);
        self.survivor_survival.add(pause.survivors.after as f64, pause.survivors.before, ENOUGH_BYTES);
    }

    /// How many bytes of these young regions will be copied.
    pub fn surviving(&self, eden: usize, survivors: usize) -> usize {
        let share = |bytes: usize, rate: &Rate| (bytes as f64 * rate.predict().min(1.0)) as usize;
        share(eden, &self.eden_survival) + share(survivors, &self.survivor_survival)
    }

    /// Whether nearly all survivors survive again, so that keeping them young only copies them twice.
    pub fn is_aging_futile(&self) -> bool {
        self.survivor_survival.samples.mean() > 0.85
    }

    /// The time of a pause that evacuates only these young regions.
    pub fn young(&self, eden: usize, survivors: usize) -> f64 {
        let cards = eden as f64 * self.cards_per_eden_byte.predict();
        self.fixed.predict() + self.work(cards as usize, self.surviving(eden, survivors))
    }

    /// The time to scan so many cards and copy so many bytes.
    pub fn work(&self, cards: usize, bytes: usize) -> f64 {
        cards as f64 * self.per_card.predict() + bytes as f64 * self.per_byte.predict()
    }
}
