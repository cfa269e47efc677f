//! One quantity in each replicate of two runs, and in earlier runs.

use crate::analysis::stats::{self, Sorted};

/// A place is empty where that replicate or run has no value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    pub old: Vec<Option<f64>>,
    pub new: Vec<Option<f64>>,
    /// The median of each earlier run, oldest first.
    pub runs: Vec<Option<f64>>,
}

/// The fewest earlier runs that give a variance between runs.
pub const LEAST_RUNS: usize = 3;

/// Parts that scatter by less than this agree.
const LEAST_SCATTER: f64 = 0.005;

impl Values {
    fn lists(&self) -> [&[Option<f64>]; 3] {
        [&self.old, &self.new, &self.runs]
    }

    fn from_lists(list: impl FnMut(usize) -> Vec<Option<f64>>) -> Self {
        let [old, new, runs] = std::array::from_fn(list);
        Self { old, new, runs }
    }

    pub(super) fn old_values(&self) -> Vec<f64> {
        present(&self.old)
    }

    pub(super) fn new_values(&self) -> Vec<f64> {
        present(&self.new)
    }

    /// New minus old in each round that has both. `None` for fewer than two such rounds.
    pub(super) fn round_differences(&self) -> Option<Vec<f64>> {
        let rounds = self.old.iter().zip(&self.new).filter_map(|(&old, &new)| Some(new? - old?));
        Some(Vec::from_iter(rounds)).filter(|rounds| rounds.len() > 1)
    }

    /// The variance of one run's median, from the steps between successive runs. Their mean is
    /// taken off, so a steady decline does not count as noise.
    pub(super) fn variance_of_runs(&self) -> Option<f64> {
        let runs = Vec::from_iter(self.runs.iter().flatten());
        if runs.len() < LEAST_RUNS {
            return None;
        }
        let steps = Vec::from_iter(runs.windows(2).map(|pair| pair[1] - pair[0]));
        stats::variance(&steps).map(|variance| variance / 2.0)
    }

    /// With the old median subtracted.
    pub(super) fn centred(&self) -> Option<Self> {
        let median = stats::median(self.old_values())?;
        Some(self.map(|_, _, value| Some(value - median)))
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        self.map(|list, place, value| Some(value - (*other.lists()[list].get(place)?)?))
    }

    fn map(&self, change: impl Fn(usize, usize, f64) -> Option<f64>) -> Self {
        Self::from_lists(|list| {
            let values = self.lists()[list].iter().enumerate();
            values.map(|(place, value)| change(list, place, (*value)?)).collect()
        })
    }

    /// For each replicate and run, the [`central_mean`] of the parts.
    pub(super) fn mean_of<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        Self::combined(parts, central_mean)
    }

    pub(super) fn median_of<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        Self::combined(parts, |values| trimmed_mean(values, values.len().saturating_sub(1) / 2))
    }

    /// The level that the parts share in each replicate. A new launch whose parts scatter far more
    /// than those of the other new launches has none, so it cannot blur their shape.
    pub(super) fn level_of<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        const FAR_MORE: f64 = 4.0;
        let mut level = Self::median_of(parts.clone());
        let distances = parts.map(|part| part.minus(&level).map(|_, _, value| Some(value.abs())));
        let distances = Vec::from_iter(distances);
        let scatter = Self::combined(distances.iter(), |values| stats::mean(values)).new;
        let usual = Sorted::new(present(&scatter));
        if let Some(usual) = usual.median().filter(|_| usual.len() > 2) {
            let most = FAR_MORE * usual.max(LEAST_SCATTER);
            let launches = level.new.iter_mut().zip(scatter);
            launches.filter(|&(_, own)| own > Some(most)).for_each(|(level, _)| *level = None);
        }
        level
    }

    fn combined<'a>(
        parts: impl Iterator<Item = &'a Self>,
        combine: fn(&mut [f64]) -> Option<f64>,
    ) -> Self {
        let (parts, mut present) = (Vec::from_iter(parts.map(Self::lists)), Vec::new());
        Self::from_lists(|list| {
            let places = 0..parts.iter().map(|part| part[list].len()).max().unwrap_or(0);
            let combined = places.map(|place| {
                present.clear();
                for part in &parts {
                    if let Some(&Some(value)) = part[list].get(place) {
                        present.push(value);
                    }
                }
                combine(&mut present)
            });
            combined.collect()
        })
    }
}

fn present(places: &[Option<f64>]) -> Vec<f64> {
    let mut values = Vec::with_capacity(places.len());
    places.iter().for_each(|&place| values.extend(place));
    values
}

/// The mean of the middle half, so that a spike at one size does not move four sizes.
pub fn central_mean(values: &mut [f64]) -> Option<f64> {
    trimmed_mean(values, values.len() / 4)
}

/// Without the lowest and the highest `trimmed` values.
fn trimmed_mean(values: &mut [f64], trimmed: usize) -> Option<f64> {
    if trimmed > 0 {
        values.sort_unstable_by(f64::total_cmp);
    }
    stats::mean(&values[trimmed..values.len() - trimmed])
}

/// The median absolute step between neighbours, scaled to the standard deviation of a normal step.
/// The two largest are left out, because a real change has two edges. `None` for too few steps.
pub fn typical_step(steps: impl Iterator<Item = f64>) -> Option<f64> {
    let steps = Sorted::new(steps.map(f64::abs).collect());
    let kept = steps.len().checked_sub(2).filter(|&kept| kept >= 3)?;
    let quantile = (kept + 1) as f64 / 2.0 / (steps.len() + 1) as f64;
    let median = stats::median(steps.values()[..kept].iter().copied())?;
    Some(median / (std::f64::consts::SQRT_2 * statrs::function::erf::erf_inv(quantile)))
}
