//! Critical values of Student's t.

use std::collections::HashMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Caches them, because inverting the distribution takes many steps.
#[derive(Default)]
pub struct Student(HashMap<(u32, u64), f64>);

impl Student {
    /// The t that is exceeded with probability `alpha`. Degrees of freedom are rounded down.
    pub fn critical(&mut self, freedom: f64, alpha: f64) -> f64 {
        let freedom = (freedom as u32).clamp(1, 1000);
        *self.0.entry((freedom, alpha.to_bits())).or_insert_with(|| {
            let t = StudentsT::new(0.0, 1.0, freedom.into()).expect("freedom is at least 1");
            -t.inverse_cdf(alpha)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_far_tails_that_many_tests_need_are_exact() {
        // With one and two degrees of freedom the quantiles have closed forms.
        for alpha in [0.5, 0.05, 1e-4, 1e-7] {
            let one = 1.0 / (std::f64::consts::FRAC_PI_2 * alpha).tan();
            let two = (1.0 - alpha) * (2.0 / (alpha * (2.0 - alpha))).sqrt();
            for (freedom, exact) in [(1.0, one), (2.0, two)] {
                let found = Student::default().critical(freedom, alpha / 2.0);
                assert!((found / exact - 1.0).abs() < 1e-3, "{freedom} {alpha}: {found}");
            }
        }
    }
}
