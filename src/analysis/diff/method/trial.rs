//! Tests parts against the level that they share: sizes within a series, series within a run.

use std::ops::Range;

use super::contrast::{Contrast, Paired};
use super::{Direction, Student, median};
use crate::analysis::diff::Sensitivity;

/// A difference of so many errors beyond the critical one is found four times in five.
const POWER_80: f64 = 0.84;

/// Parts, each split into the level of all and its own shape.
pub struct Panel {
    pub parts: Vec<Paired>,
    pub level: Paired,
    pub shapes: Vec<Paired>,
    /// For each part, the variance that it is taken to have beyond what its replicates show.
    pub hidden: Vec<f64>,
}

impl Panel {
    pub fn new<'a>(parts: impl Iterator<Item = &'a Paired>) -> Self {
        let parts: Vec<_> = parts.map(Paired::centred).collect();
        let level = Paired::level_of(&parts);
        let shapes = parts.iter().map(|part| part.less(&level)).collect();
        Self { hidden: vec![0.0; parts.len()], parts, level, shapes }
    }

    /// The change of the parts that did not move on their own. The median gives it, unless about
    /// half or more moved: then those that stand out towards no change are the ones at rest.
    pub fn rest(&self, trials: &[Trial]) -> f64 {
        /// In squared errors of the level, the evidence needed to call all parts but none moved.
        const DOUBT: f64 = 8.0;
        let level = self.level.contrast();
        let outward = Direction::of(level.change);
        let inward = trials.iter().filter(|trial| {
            outward.along(trial.shape.change - level.change) < 0.0
                && trial.shape.strength(level.change) > 1.0
        });
        let strength = |trial: &&Trial| trial.shape.strength(level.change);
        let Some(strongest) = inward.max_by(|a, b| strength(a).total_cmp(&strength(b))) else {
            return level.change;
        };
        let others: Vec<_> = (self.parts.iter().map(|part| part.contrast().change))
            .filter(|change| {
                (change - strongest.shape.change).abs() < (change - level.change).abs()
            })
            .collect();
        if others.is_empty() {
            return level.change;
        }
        let minority = (1.0 - 2.0 * others.len() as f64 / self.parts.len() as f64).max(0.0);
        let other = median(others);
        let gain = (level.change.powi(2) - other.powi(2)) / level.error().powi(2);
        if gain > DOUBT * minority { other } else { level.change }
    }
}

/// A change, its standard error, and how many errors make it significant.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub change: f64,
    pub error: f64,
    critical: f64,
    contrast: Contrast,
    alpha: f64,
}

impl Test {
    pub fn new(contrast: Contrast, alpha: f64, student: &mut Student) -> Self {
        let critical = student.critical(contrast.freedom, alpha);
        Self { change: contrast.change, error: contrast.error(), critical, contrast, alpha }
    }

    /// Above 1 where the change differs significantly from `reference`.
    pub fn strength(&self, reference: f64) -> f64 {
        (self.change - reference).abs() / (self.error * self.critical)
    }

    pub fn detectable(&self) -> f64 {
        (self.critical + POWER_80) * self.error
    }

    /// The replicates a side at which `change` would be detectable, if it is not yet.
    pub fn replicates_for(&self, change: f64) -> Option<u32> {
        const MOST: u32 = Sensitivity::MOST_REPLICATES;
        let student = &mut Student::default();
        let now = 2.0 / self.contrast.weight;
        let suffices = |&count: &u32| {
            let freedom = self.contrast.freedom + 2.0 * (f64::from(count) - now);
            let contrast = Contrast { freedom, weight: 2.0 / f64::from(count), ..self.contrast };
            Self::new(contrast, self.alpha, student).detectable() <= change
        };
        (self.detectable() > change).then(|| (now as u32 + 1..MOST).find(suffices).unwrap_or(MOST))
    }
}

/// The two tests of some adjacent parts.
#[derive(Clone, Debug)]
pub struct Trial {
    pub span: Range<usize>,
    /// Against the other parts. It is the stronger where launches move all parts together.
    pub shape: Test,
    /// Against no change. It is the stronger for a steady part among noisy ones.
    pub plain: Test,
}

/// A significant trial.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub span: Range<usize>,
    pub direction: Direction,
    pub strength: f64,
    /// What the parts would have changed by, had they not moved.
    pub reference: f64,
    /// How far beyond that they went.
    pub excess: f64,
}

impl Trial {
    /// `rest` is the change of the parts that did not move on their own.
    pub fn evidence(&self, rest: f64) -> Option<Evidence> {
        let direction = Direction::of(self.plain.change);
        [(self.shape, rest), (self.plain, 0.0)].into_iter().find_map(|(test, reference)| {
            let (strength, excess) =
                (test.strength(reference), direction.along(test.change - reference));
            (strength > 1.0 && excess > 0.0).then(|| Evidence {
                span: self.span.clone(),
                direction,
                strength,
                reference,
                excess,
            })
        })
    }

    /// The test that would find the smaller change.
    pub fn keener(&self) -> Test {
        /// Sizes that move take the level some way with them, which hides about a sixth.
        const DILUTION: f64 = 1.2;
        let variance = self.shape.contrast.variance * DILUTION.powi(2);
        let contrast = Contrast { variance, ..self.shape.contrast };
        let shape = Test { error: contrast.error(), contrast, ..self.shape };
        if shape.detectable() < self.plain.detectable() { shape } else { self.plain }
    }
}
