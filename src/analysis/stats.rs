//! The statistics of samples and of replicates.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

#[derive(Clone, Debug)]
pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        Self(values)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    /// Interpolates linearly between neighbours.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let place = fraction * self.0.len().checked_sub(1)? as f64;
        let (below, above) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        Some(below + (above - below) * place.fract())
    }

    pub fn median(&self) -> Option<f64> {
        self.quantile(0.5)
    }

    /// The median's 95% interval from order statistics. It holds for any distribution, and needs
    /// six values.
    pub fn median_interval(&self) -> Option<[f64; 2]> {
        let below_median = Binomial::new(0.5, self.0.len() as u64).ok()?;
        let outside = (0..).take_while(|&count| below_median.cdf(count) <= 0.025).last()? as usize;
        Some([self.0[outside], self.0[self.0.len() - 1 - outside]])
    }

    /// Whether both ends of that interval are within `fraction` of the median.
    pub fn median_is_within(&self, fraction: f64) -> bool {
        self.median().zip(self.median_interval()).is_some_and(|(median, ends)| {
            ends.iter().all(|end| (end - median).abs() <= fraction * median)
        })
    }
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub fn geometric_mean(values: &[f64]) -> Option<f64> {
    mean(&Vec::from_iter(values.iter().map(|value| value.ln()))).map(f64::exp)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Sorted::new(values.into_iter().collect()).median()
}

/// With n - 1 in the denominator.
pub fn variance(values: &[f64]) -> Option<f64> {
    let mean = mean(values).filter(|_| values.len() > 1)?;
    Some(values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}

pub fn stddev(values: &[f64]) -> Option<f64> {
    variance(values).map(f64::sqrt)
}

/// The variance of the median of `count` normal values whose own variance is 1.
pub fn variance_of_median(count: usize) -> f64 {
    match count {
        ..=1 => 1.0,
        2 => 0.5,
        3 => 0.449,
        4 => 0.298,
        5 => 0.287,
        _ => std::f64::consts::FRAC_PI_2 / count as f64,
    }
}

/// The standard errors on each side of a 95% interval, by Student's t.
pub fn student_95(freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.975))
}

/// The 95% interval of the median of some times. With fewer than six, it assumes that their
/// logarithms are normal.
pub fn time_interval(times: &[f64]) -> Option<[f64; 2]> {
    let sorted = Sorted::new(times.into());
    sorted.median_interval().or_else(|| {
        let logs = Vec::from_iter(times.iter().map(|time| time.ln()));
        let error = (variance(&logs)? * variance_of_median(times.len())).sqrt();
        let t = student_95(times.len() as f64 - 1.0)?;
        let (median, factor) = (sorted.median()?, (t * error).exp());
        factor.is_finite().then_some([median / factor, median * factor])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let sorted = Sorted::new(vec![40.0, 10.0, 30.0, 20.0]);
        assert_eq!(
            [0.0, 0.5, 0.75, 1.0].map(|q| sorted.quantile(q).unwrap()),
            [10.0, 25.0, 32.5, 40.0]
        );
        assert_eq!(Sorted::new(Vec::new()).median(), None);
    }

    #[test]
    fn ten_samples_are_steady_with_one_outlier_on_a_side_but_not_with_two() {
        let with =
            |outliers| Sorted::new([vec![100.5; 10 - outliers], vec![150.0; outliers]].concat());
        assert!(with(1).median_is_within(0.01));
        assert!(!with(2).median_is_within(0.01));
        assert!(!Sorted::new(vec![1.0; 5]).median_is_within(0.01));
    }

    #[test]
    fn the_interval_covers_the_true_median_95_times_in_100() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for count in [2, 3, 5, 8, 30] {
            let covers = |_: &u32| {
                let mut normal = || (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
                let times = Vec::from_iter((0..count).map(|_| (0.1 * normal()).exp()));
                time_interval(&times).is_some_and(|[low, high]| (low..=high).contains(&1.0))
            };
            let covered = (0..2000).filter(covers).count();
            assert!((1880..1995).contains(&covered), "{count} values: {covered} of 2000");
        }
        assert_eq!([time_interval(&[5.0]), time_interval(&[0.0, 1.0])], [None; 2]);
    }
}
