//! Decides which changes of time are real. Every value here is a natural logarithm of time.
//! docs/diff.md describes the method.

mod contrast;
mod interval;
mod large;
mod marks;
mod moderate;
mod paired;
mod power;
mod student;
mod threshold;
mod values;
mod windows;

pub use marks::{Change, Kind, Reach};
pub use paired::LOOKS;
pub use power::{Bound, Power};
pub use student::Student;
pub use threshold::Threshold;
pub use values::{LEAST_RUNS, Values};

use self::marks::Marks;
use self::windows::Tests;

/// From this size on, bandwidth decides the time, and launches agree much better.
pub const LARGE_FROM_BYTES: u64 = 2 << 20;

/// One case that has a time in both runs.
#[derive(Clone, Debug)]
pub struct Point {
    /// The caller's number for it.
    pub case: usize,
    /// The size that nccl-tests prints.
    pub total_bytes: u64,
    /// With the old median subtracted.
    times: Values,
    /// The change that users are shown.
    pub change: f64,
}

impl Point {
    /// `None` unless both sides have a value.
    pub fn new(case: usize, total_bytes: u64, times: Values, design: Design) -> Option<Self> {
        let times = times.centred()?;
        let rounds = times.round_differences().filter(|_| design == Design::Paired);
        let change = crate::analysis::stats::median(rounds.unwrap_or_else(|| times.new_values()))?;
        Some(Self { case, total_bytes, times, change })
    }

    fn is_large(&self) -> bool {
        self.total_bytes >= LARGE_FROM_BYTES
    }

    /// The standard deviation between launches that GPU nodes show at this size, at the most.
    fn assumed_noise(&self) -> f64 {
        if self.is_large() { 0.025 } else { 0.07 }
    }

    /// The 95% interval of the change, for this case alone.
    pub fn interval(&self, design: Design, student: &mut Student) -> Option<[f64; 2]> {
        interval::of_change(&self.times, self.change, design, student)
    }
}

/// A series, by rising size.
#[derive(Clone, Debug)]
pub struct Curve {
    /// Series with the same number were measured by the same processes.
    pub launch: Option<u32>,
    pub points: Vec<Point>,
}

/// How the two sides were measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Design {
    /// At different times.
    Separate,
    /// In turns within one run, so replicates with the same number belong to one round.
    Paired,
}

/// Which figure of each replicate is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Median,
    /// A high percentile.
    Tail,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub threshold: Threshold,
    pub design: Design,
    pub statistic: Statistic,
}

#[derive(Debug)]
pub struct Judgement {
    /// No case is in two of them.
    pub changes: Vec<Change>,
    /// For every four adjacent sizes that have a variance.
    pub bounds: Vec<Bound>,
    /// `None` if no case has a variance.
    pub power: Option<Power>,
}

/// Every curve must have a point.
pub fn judge(curves: &[Curve], settings: Settings) -> Judgement {
    let student = &mut Student::default();
    let mut marks = Marks::new(curves, settings.threshold);
    let tests = Tests::new(curves, settings.design);
    tests.mark(&mut marks, student);
    large::mark(curves, settings, &mut marks);
    let mut points = curves.iter().flat_map(|curve| &curve.points);
    let has_history = points.any(|point| point.times.variance_of_runs().is_some());
    Judgement {
        changes: marks.into_changes(),
        bounds: power::bounds(&tests, curves, student),
        power: Power::new(&tests, settings, has_history, student),
    }
}

#[cfg(test)]
mod simulation;
