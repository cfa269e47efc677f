//! The statistics of samples and of replicates.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        Self(values)
    }

    pub fn len(&self) -> usize {
        self.0.len()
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

    /// Whether both ends of the median's 95% order-statistic interval are within `fraction` of it.
    pub fn median_is_within(&self, fraction: f64) -> bool {
        let (Some(median), Ok(below_median)) =
            (self.median(), Binomial::new(0.5, self.0.len() as u64))
        else {
            return false;
        };
        let outside = (0..).take_while(|&count| below_median.cdf(count) <= 0.025).last();
        outside.is_some_and(|outside| {
            let ends = [self.0[outside as usize], self.0[self.0.len() - 1 - outside as usize]];
            ends.iter().all(|end| (end - median).abs() <= fraction * median)
        })
    }
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// With n - 1 in the denominator.
pub fn stddev(values: &[f64]) -> Option<f64> {
    let mean = mean(values).filter(|_| values.len() > 1)?;
    Some(
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
            / (values.len() - 1) as f64)
            .sqrt(),
    )
}

/// The factor exp(t s / sqrt n) of the 95% interval, with s from the values' logarithms.
pub fn interval_factor(values: &[f64]) -> Option<f64> {
    let logs: Vec<_> = values.iter().map(|value| value.ln()).collect();
    let (spread, n) = (stddev(&logs).filter(|spread| spread.is_finite())?, values.len() as f64);
    let t = StudentsT::new(0.0, 1.0, n - 1.0).ok()?.inverse_cdf(0.975);
    Some((t * spread / n.sqrt()).exp())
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
    fn the_interval_uses_students_t_on_logarithms() {
        let values = [-1.0, 0.0, 1.0].map(f64::exp);
        assert!((interval_factor(&values).unwrap().ln() - 4.302653 / 3f64.sqrt()).abs() < 1e-5);
        assert_eq!(interval_factor(&[5.0]), None);
        assert_eq!(interval_factor(&[0.0, 1.0]), None);
    }
}
