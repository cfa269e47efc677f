//! Lends each variance the evidence of its like, as limma's empirical Bayes does.

use statrs::function::gamma::digamma;

use super::contrast::Contrast;

const MOST_PRIOR_FREEDOM: f64 = 30.0;

/// What is known of a contrast's variance before looking at it.
#[derive(Clone, Copy)]
pub struct Prior {
    /// The log variance expected of it, but for an offset that all share.
    pub trend: f64,
    /// How many other independent variances stand behind that.
    pub support: f64,
}

/// The logarithm of a variance, less the bias that it has at few degrees of freedom.
pub fn log_variance(contrast: &Contrast) -> f64 {
    contrast.variance.ln() - bias(contrast.freedom)
}

fn bias(freedom: f64) -> f64 {
    digamma(freedom / 2.0) - (freedom / 2.0).ln()
}

/// Moves every variance towards its prior, as far as the variances agree with their priors.
pub fn moderate(all: &mut [(Contrast, Prior)]) {
    if all.len() < 2 {
        return;
    }
    let count = all.len() as f64;
    let residuals: Vec<_> = all.iter().map(|(c, prior)| log_variance(c) - prior.trend).collect();
    let offset = residuals.iter().sum::<f64>() / count;
    let seen = residuals.iter().map(|e| (e - offset).powi(2)).sum::<f64>() / (count - 1.0);
    let by_chance = all.iter().map(|(c, _)| trigamma(c.freedom / 2.0)).sum::<f64>() / count;
    let target = prior_freedom(seen - by_chance);
    let scale = offset + bias(target);
    for (contrast, prior) in all {
        let lent = target.min(prior.support.max(0.0) * contrast.freedom);
        let squares = lent * (prior.trend + scale).exp() + contrast.freedom * contrast.variance;
        contrast.freedom += lent;
        contrast.variance = squares / contrast.freedom;
    }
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
