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
        let (mean, variance) = mean_and_its_variance(&samples);
        let interval = (samples.len() > 1).then(|| t_95(samples.len() as f64 - 1.0) * variance.sqrt());
        Self { mean, interval, samples }
    }
}

/// Fractional degrees of freedom are rounded down, which widens the interval.
fn t_95(freedom: f64) -> f64 {
    T_95[((freedom + 1e-9) as usize).clamp(1, T_95.len()) - 1]
}

fn mean_and_its_variance(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    (mean, samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0) / count)
}

/// What a program's samples are divided by.
#[derive(Clone, Copy)]
pub enum Divisor<'a> {
    Exact(f64),
    /// Samples that are independent of them.
    Measured(&'a [f64]),
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct GeometricMean {
    pub mean: f64,
    /// The bounds of its 95% confidence interval, for these programs. One run gives none.
    pub interval: Option<[f64; 2]>,
}

impl GeometricMean {
    /// A mean of logarithms, with Welch and Satterthwaite's degrees of freedom. There is none of nothing, or
    /// with a zero.
    pub fn of_ratios(programs: &[(&[f64], Divisor<'_>)]) -> Option<Self> {
        let (mut sum, mut variance, mut spread) = (0.0, 0.0, 0.0);
        let mut logarithm = |samples: &[f64]| {
            let (mean, own) = mean_and_its_variance(&samples.iter().map(|it| it.ln()).collect::<Vec<_>>());
            variance += own;
            spread += own * own / (samples.len() as f64 - 1.0);
            mean
        };
        for &(samples, divisor) in programs {
            sum += logarithm(samples);
            sum -= match divisor {
                Divisor::Exact(value) => value.ln(),
                Divisor::Measured(samples) => logarithm(samples),
            };
        }
        let count = programs.len() as f64;
        let (middle, half) = (sum / count, t_95(variance * variance / spread) * variance.sqrt() / count);
        let interval = half.is_finite().then(|| [middle - half, middle + half].map(f64::exp));
        middle.is_finite().then(|| Self { mean: middle.exp(), interval })
    }
}

/// By nearest rank, and zero if there are no values.
pub fn percentile(ascending: &[f64], percent: f64) -> f64 {
    let rank = (percent / 100.0 * ascending.len() as f64).ceil() as usize;
    ascending.get(rank.saturating_sub(1)).copied().unwrap_or(0.0)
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
}

/// The expected values are SciPy's, from `gmean`, `sem` and `t.interval` on the logarithms.
#[test]
fn geometric_means_agree_with_another_library() {
    let own: [&[f64]; 2] = [&[103.0, 98.0, 110.0, 101.0], &[2050.0, 1990.0, 2210.0]];
    let base = [&[90.0, 95.0, 91.0][..], &[2400.0, 2600.0, 2350.0, 2500.0, 2450.0]].map(Divisor::Measured);
    let ratios = [(own[0], base[0]), (own[1], base[1])];
    for (programs, expected) in [(1, [1.118859, 1.030864, 1.214364]), (2, [0.973236, 0.921364, 1.028029])] {
        let GeometricMean { mean, interval } = GeometricMean::of_ratios(&ratios[..programs]).unwrap();
        let found = [mean, interval.unwrap()[0], interval.unwrap()[1]];
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
            "{found:?}"
        );
    }
    assert!((Estimate::of(own[0].into()).interval.unwrap() - 8.113678).abs() < 2e-3);

    let single =
        GeometricMean::of_ratios(&[(&[6.0], Divisor::Exact(3.0)), (&[8.0], Divisor::Exact(1.0))]).unwrap();
    assert!((single.mean - 4.0).abs() < 1e-12 && single.interval.is_none());
    assert!(
        GeometricMean::of_ratios(&[(&[0.0], Divisor::Exact(1.0)), (&[254.0], Divisor::Exact(1.0))]).is_none()
    );
}
