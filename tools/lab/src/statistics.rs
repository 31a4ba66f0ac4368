//! Summaries of repeated measurements.

use serde::Serialize;

/// Student's t for a two-sided 95% interval, by degrees of freedom. More are treated as the last.
const T_95: [f64; 20] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131,
    2.120, 2.110, 2.101, 2.093, 2.086,
];

#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    pub mean: f64,
    /// Half the width of the mean's 95% confidence interval. One sample gives none.
    pub interval: Option<f64>,
    pub samples: Vec<f64>,
}

impl Estimate {
    pub fn of(samples: Vec<f64>) -> Self {
        let count = samples.len() as f64;
        let mean = samples.iter().sum::<f64>() / count;
        let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let t = samples.len().checked_sub(2).map(|index| T_95[index.min(T_95.len() - 1)]);
        Self { mean, interval: t.map(|t| t * (variance / count).sqrt()), samples }
    }
}

/// By nearest rank, and zero if there are no values.
pub fn percentile(ascending: &[f64], percent: f64) -> f64 {
    let rank = (percent / 100.0 * ascending.len() as f64).ceil() as usize;
    ascending.get(rank.saturating_sub(1)).copied().unwrap_or(0.0)
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

#[test]
fn textbook_values() {
    let estimate = Estimate::of(vec![2.0, 4.0, 6.0]);
    assert_eq!((estimate.mean, (estimate.interval.unwrap() * 100.0).round()), (4.0, 497.0));
    assert_eq!(Estimate::of(vec![2.0]).interval, None);
    assert_eq!(
        [50.0, 99.0, 100.0].map(|percent| percentile(&[1.0, 2.0, 3.0, 4.0], percent)),
        [2.0, 4.0, 4.0]
    );
    assert_eq!(geometric_mean(&[2.0, 8.0]).round(), 4.0);
}
