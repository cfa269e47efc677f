//! Decides which changes of time are real. Everything here is in natural logarithms.
//! docs/diff.md describes the method.

mod contrast;
mod extent;
mod moderate;
mod screen;
mod student;
mod tested;
mod trial;

pub use contrast::Paired;
pub use student::Student;

/// One case that has figures in both runs.
#[derive(Clone, Debug)]
pub struct Point {
    /// The caller's number for it.
    pub case: usize,
    pub times: Paired,
    /// From the old median to the new, which is the change that users are shown.
    pub change: f64,
}

/// A series, by size.
pub type Curve = Vec<Point>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Slower,
    Faster,
}

impl Direction {
    const BOTH: [Self; 2] = [Self::Slower, Self::Faster];

    fn of(change: f64) -> Self {
        if change > 0.0 { Self::Slower } else { Self::Faster }
    }

    /// How far a change goes this way.
    fn along(self, change: f64) -> f64 {
        if self == Self::Slower { change } else { -change }
    }
}

/// The smallest change of time that matters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub percent: f64,
}

impl Threshold {
    pub const DEFAULT: Self = Self { percent: 5.0 };

    fn towards(self, direction: Direction) -> f64 {
        // A change of exactly the threshold must not pass it by a rounding error.
        const SLACK: f64 = 1e-9;
        let ratio = 1.0 + direction.along(self.percent / 100.0);
        direction.along(ratio.max(0.0).ln()) + SLACK
    }

    fn is_passed(self, change: f64, direction: Direction) -> bool {
        direction.along(change) > self.towards(direction)
    }

    pub fn contains(self, change: f64) -> bool {
        !self.is_passed(change, Direction::of(change))
    }
}

impl std::str::FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
        let sound = percent.filter(|percent| percent.is_finite() && percent.is_sign_positive());
        let advice = "write a percentage of 0 or more, such as 5 or 2.5";
        sound.map(|percent| Self { percent }).ok_or_else(|| advice.into())
    }
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.percent.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Sizes,
    Series,
    Run,
}

/// Cases that really moved together. Each has itself passed the threshold.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub direction: Direction,
    pub reach: Reach,
    pub cases: Vec<usize>,
}

impl Move {
    /// The points of a stretch of `curve` that passed the threshold, if any did.
    fn within(
        curve: &[Point],
        stretch: std::ops::Range<usize>,
        direction: Direction,
        threshold: Threshold,
    ) -> Option<Self> {
        let whole = stretch.len() == curve.len() && curve.len() > 1;
        let reach = if whole { Reach::Series } else { Reach::Sizes };
        let moved = curve[stretch].iter().filter(|p| threshold.is_passed(p.change, direction));
        let cases: Vec<_> = moved.map(|point| point.case).collect();
        (!cases.is_empty()).then_some(Self { direction, reach, cases })
    }
}

/// The tests that stand for all in saying what could have been found.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    /// Of four adjacent sizes, with typical noise; `None` if no series has more than four.
    pub sizes: Option<trial::Test>,
    pub run: trial::Test,
}

impl Power {
    /// The replicates a side that would show twice the threshold, if these cannot.
    pub fn replicates_for(self, threshold: Threshold) -> Option<u32> {
        let twice = Threshold { percent: 2.0 * threshold.percent }.towards(Direction::Slower);
        self.sizes.unwrap_or(self.run).replicates_for(twice).filter(|_| threshold.percent > 0.0)
    }
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub moves: Vec<Move>,
    /// `None` if no case has a variance.
    pub power: Option<Power>,
    /// The cases with one replicate on each side.
    pub screened: usize,
}

pub fn judge(curves: Vec<Curve>, threshold: Threshold) -> Judgement {
    let (mut tested, mut screened): (Vec<Curve>, Vec<Curve>) = (curves.into_iter())
        .map(|curve| curve.into_iter().partition(|point| point.times.has_variance()))
        .unzip();
    tested.retain(|curve| !curve.is_empty());
    screened.retain(|curve| !curve.is_empty());
    let (mut moves, power) = tested::moves(&tested, threshold).unzip();
    moves.get_or_insert_default().extend(screen::moves(&screened, threshold));
    Judgement {
        moves: moves.unwrap_or_default(),
        power,
        screened: screened.iter().map(Vec::len).sum(),
    }
}

/// The middle of values of which there is at least one.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The typical size of steps between adjacent sizes, as a multiple of what `null` gives for the
/// same quantile. The two largest are left out, being the edges of any real change.
fn roughness(mut steps: Vec<f64>, null: impl FnOnce(f64) -> f64) -> Option<f64> {
    let count = steps.len();
    let kept = count.checked_sub(2).filter(|&kept| kept >= 3)?;
    steps.sort_by(f64::total_cmp);
    let quantile = (kept + 1) as f64 / 2.0 / (count + 1) as f64;
    Some(median(steps.into_iter().take(kept)) / null(1.0 - quantile))
}
