//! Empirical-Bayes moderation of variances, as in limma's `squeezeVar`.

use statrs::function::gamma::digamma;

const MOST_PRIOR_FREEDOM: f64 = 30.0;

/// An estimate of a variance, with its degrees of freedom.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variance {
    pub value: f64,
    pub freedom: f64,
}

impl Variance {
    /// Its logarithm, without the bias that this has at few degrees of freedom.
    pub fn unbiased_log(self) -> f64 {
        self.value.ln() - bias(self.freedom)
    }
}

/// A variance, and what similar ones predict for it.
#[derive(Clone, Copy)]
pub struct Observed {
    pub own: Variance,
    /// The predicted logarithm, apart from an offset that all variances share.
    pub trend: f64,
    /// The number of independent variances behind that prediction.
    pub support: f64,
}

fn bias(freedom: f64) -> f64 {
    digamma(freedom / 2.0) - (freedom / 2.0).ln()
}

/// The prior of each variance. The better the variances follow their trends, the more degrees of
/// freedom the priors have.
pub fn priors(all: &[Observed]) -> Vec<Variance> {
    if all.len() < 2 {
        return vec![Variance::default(); all.len()];
    }
    let count = all.len() as f64;
    let residuals = Vec::from_iter(all.iter().map(|one| one.own.unbiased_log() - one.trend));
    let offset = residuals.iter().sum::<f64>() / count;
    let seen = residuals.iter().map(|e| (e - offset).powi(2)).sum::<f64>() / (count - 1.0);
    let by_chance = all.iter().map(|one| trigamma(one.own.freedom / 2.0)).sum::<f64>() / count;
    let fitted = prior_freedom(seen - by_chance);
    let scale = offset + bias(fitted);
    let prior = |one: &Observed| Variance {
        value: (one.trend + scale).exp(),
        freedom: fitted.min(one.support.max(0.0) * one.own.freedom),
    };
    all.iter().map(prior).collect()
}

/// The degrees of freedom at which log variances spread by `excess`.
fn prior_freedom(excess: f64) -> f64 {
    let (mut low, mut high) = (0.01, MOST_PRIOR_FREEDOM);
    for _ in 0..30 {
        let middle = (low + high) / 2.0;
        *(if trigamma(middle / 2.0) > excess { &mut low } else { &mut high }) = middle;
    }
    high
}

/// The recurrence up to 6, then the asymptotic series.
fn trigamma(x: f64) -> f64 {
    if x < 6.0 {
        return x.powi(-2) + trigamma(x + 1.0);
    }
    1.0 / x + x.powi(-2) / 2.0 + x.powi(-3) / 6.0 - x.powi(-5) / 30.0 + x.powi(-7) / 42.0
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    #[test]
    fn trigamma_has_its_known_values_and_is_inverted() {
        assert!((trigamma(1.0) - PI * PI / 6.0).abs() < 1e-7);
        assert!((trigamma(0.5) - PI * PI / 2.0).abs() < 1e-7);
        assert!((prior_freedom(trigamma(3.5)) - 7.0).abs() < 1e-6);
        assert_eq!(prior_freedom(-0.1), MOST_PRIOR_FREEDOM);
    }
}
