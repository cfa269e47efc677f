//! What the data rule out, and how small a slowdown they would have shown.

use super::contrast::Contrast;
use super::paired::{ChangeEstimate, LOOKS, MANY_ROUNDS};
use super::threshold::Direction;
use super::windows::{Tests, Window};
use super::{Curve, Design, Settings, Student};

/// The number of adjacent sizes for which bounds and sensitivity are stated.
const STATED_WIDTH: usize = 4;
/// The chance that the true change lies beyond one end of its bound.
const BEYOND_BOUND: f64 = 0.005;
/// A difference of this many errors beyond the critical one is found four times in five.
const POWER_80: f64 = 0.84;
/// Cases that move take the level of their launch some way with them, which hides the rest.
const RELATIVE_SHARE: f64 = 0.8;
/// Up to this many replicates, more of them help even between separate runs.
const USUAL_REPLICATES: u32 = 5;

/// The 99% interval of the change of four adjacent sizes, or of a series that has no more.
#[derive(Clone, Debug)]
pub struct Bound {
    pub cases: Vec<usize>,
    /// Of the smallest size.
    pub total_bytes: u64,
    pub ends: [f64; 2],
}

pub fn bounds(tests: &Tests, curves: &[Curve], student: &mut Student) -> Vec<Bound> {
    let sizes = tests.sizes.iter().filter(|window| window.span.len() == STATED_WIDTH);
    let short = tests.series.iter().filter(|window| window.span.len() <= STATED_WIDTH);
    let each = sizes.chain(short).map(|window| {
        let ChangeEstimate { change, error, freedom } = estimate(&window.plain);
        let margin = student.critical(freedom, BEYOND_BOUND) * error;
        let points = &curves[window.curve].points[window.span.clone()];
        Bound {
            cases: points.iter().map(|point| point.case).collect(),
            total_bytes: points[0].total_bytes,
            ends: [change - margin, change + margin],
        }
    });
    each.collect()
}

fn estimate(contrast: &Contrast) -> ChangeEstimate {
    contrast.rounds.as_ref().map_or_else(|| unpaired(contrast), |rounds| rounds.estimate())
}

fn unpaired(contrast: &Contrast) -> ChangeEstimate {
    ChangeEstimate {
        change: contrast.change(),
        error: contrast.error(),
        freedom: contrast.freedom(),
    }
}

/// The slowdowns that the tests would confirm four times in five, where the noise is typical.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    /// Of four adjacent sizes alone; `None` if no series has more than four.
    pub sizes: Option<f64>,
    pub series: f64,
    /// `None` for a single series.
    pub run: Option<f64>,
    /// The replicates a side that would show twice the threshold, if these do not and more will.
    pub replicates_needed: Option<u32>,
}

/// A contrast, its significance level, and the share of a slowdown that shows in it.
#[derive(Clone, Copy)]
struct Test<'a>(&'a Contrast, f64, f64);

impl Power {
    /// `has_history` is whether earlier runs gave the variance between runs.
    pub fn new(
        tests: &Tests,
        settings: Settings,
        has_history: bool,
        student: &mut Student,
    ) -> Option<Self> {
        let stated = tests.sizes.iter().filter(|window| window.span.len() == STATED_WIDTH);
        let (sizes, series) = (typical(stated, student), typical(tests.series.iter(), student)?);
        let run = tests.run.as_ref().map(|(contrast, alpha)| Test(contrast, *alpha, 1.0));

        let now = series.0.replicates as u32;
        // Earlier runs show the variance between runs only down to about the present error.
        let most = match settings.design {
            Design::Paired => LOOKS[LOOKS.len() - 1],
            Design::Separate if has_history => USUAL_REPLICATES.max(2 * now),
            Design::Separate => USUAL_REPLICATES,
        };
        let wanted = settings.threshold.doubled().towards(Direction::Slower);
        let needed = (now..=most).find(|&count| {
            sizes.iter().chain([&series]).all(|test| test.detectable_with(count, student) <= wanted)
        });
        Some(Self {
            sizes: sizes.map(|test| test.detectable(student)),
            series: series.detectable(student),
            run: run.map(|test| test.detectable(student)),
            replicates_needed: needed.filter(|&count| count > now),
        })
    }
}

/// The more sensitive test of the median window.
fn typical<'a>(
    windows: impl Iterator<Item = &'a Window>,
    student: &mut Student,
) -> Option<Test<'a>> {
    let each = windows.filter_map(|Window { plain, relative, budget, .. }| {
        let relative =
            relative.as_ref().map(|relative| Test(relative, budget.relative, RELATIVE_SHARE));
        let both = [Test(plain, budget.plain, 1.0)].into_iter().chain(relative);
        both.map(|test| (test.detectable(student), test)).min_by(|a, b| a.0.total_cmp(&b.0))
    });
    let mut each = Vec::from_iter(each);
    each.sort_by(|a, b| a.0.total_cmp(&b.0));
    each.get(each.len() / 2).map(|&(_, test)| test)
}

impl Test<'_> {
    fn detectable(self, student: &mut Student) -> f64 {
        self.detectable_with(self.0.replicates as u32, student)
    }

    /// With `count` replicates a side.
    fn detectable_with(self, count: u32, student: &mut Student) -> f64 {
        let Self(contrast, alpha, share) = self;
        let (now, count) = (contrast.replicates as f64, f64::from(count));
        let ChangeEstimate { error, freedom, .. } = match &contrast.rounds {
            Some(rounds) if count >= f64::from(MANY_ROUNDS) => rounds.estimate(),
            _ => ChangeEstimate { freedom: contrast.test_freedom(), ..unpaired(contrast) },
        };
        let within = (error.powi(2) - contrast.run_variance).max(0.0) * now / count;
        let critical = student.critical(freedom + (count - now).max(0.0), alpha);
        (critical + POWER_80) * (within + contrast.run_variance).sqrt() / share
    }
}
