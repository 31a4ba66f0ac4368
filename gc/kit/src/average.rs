//! Predicting the next sample from recent ones.

/// A decaying mean and deviation. The first few samples count equally.
#[derive(Clone, Copy, Debug, Default)]
pub struct Average {
    mean: f64,
    deviation: f64,
    samples: u32,
}

impl Average {
    /// A new sample weighs one part in this many.
    const MEMORY: u32 = 4;

    /// Takes in a sample.
    pub fn add(&mut self, sample: f64) {
        let surprise = if self.samples == 0 { 0.0 } else { (sample - self.mean).abs() };
        self.samples = Self::MEMORY.min(self.samples + 1);
        self.mean += (sample - self.mean) / f64::from(self.samples);
        self.deviation += (surprise - self.deviation) / f64::from(self.samples);
    }

    /// Whether there has been no sample.
    pub fn is_empty(&self) -> bool {
        self.samples == 0
    }

    /// The mean; zero before the first sample.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The mean plus so many deviations: a bound that few samples exceed.
    pub fn padded(&self, deviations: f64) -> f64 {
        self.mean + deviations * self.deviation
    }
}
