//! A series as time against size: its cliffs, and the time between its measured sizes.

mod terms;

pub use terms::AlphaBeta;

use super::CaseSummary;
use super::stats::Sorted;
use crate::model::Status;

/// How far from the expected time a step must be to count as a cliff.
const CLIFF_FACTOR: f64 = 1.5;
/// Sizes that are not powers of two are often this much off an otherwise straight curve.
const LEAST_ERROR: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    pub bytes: u64,
    pub us: f64,
    /// The 95% interval. Both ends are `us` where there is none.
    pub low_us: f64,
    pub high_us: f64,
}

/// Points of rising size, with times above zero.
pub struct SizeCurve {
    pub points: Vec<CurvePoint>,
}

/// Adjacent sizes between which the time jumps or falls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cliff {
    pub smaller: CurvePoint,
    pub larger: CurvePoint,
    /// The factor between the larger one's time and what was expected of it.
    pub steepness: f64,
}

/// A time between two measured sizes. Errors are logarithms of ratios.
#[derive(Clone, Copy, Debug)]
pub struct Interpolation {
    /// The index of the point below.
    pub below: usize,
    /// The weight of the point above, from 0 to 1.
    pub weight: f64,
    pub us: f64,
    /// Meant to hold nine times in ten.
    pub error: f64,
    /// The signed errors when the point below, and the point above, are left out.
    pub residuals: [Option<f64>; 2],
    pub cliff: Option<Cliff>,
}

impl CurvePoint {
    /// `None` for a case that failed, was skipped, or has no time yet.
    pub fn of(case: &CaseSummary) -> Option<Self> {
        let figures = &case.figures;
        let is_sound = matches!(figures.status, Status::Ok | Status::Pending);
        let us = figures.median_us.filter(|&us| us > 0.0 && is_sound)?;
        let [low_us, high_us] =
            [figures.ci_low_us, figures.ci_high_us].map(|end| end.unwrap_or(us));
        Some(Self { bytes: case.key.message_bytes, us, low_us, high_us })
    }

    fn us_per_byte(self) -> f64 {
        self.us / self.bytes as f64
    }
}

/// The weight of `above`, and the time on the straight line between the two.
fn between(below: CurvePoint, above: CurvePoint, bytes: u64) -> (f64, f64) {
    let weight = (bytes - below.bytes) as f64 / (above.bytes - below.bytes) as f64;
    (weight, below.us + weight * (above.us - below.us))
}

impl SizeCurve {
    /// The cases are those of one series, by rising size.
    pub fn new(cases: &[&CaseSummary]) -> Self {
        Self { points: cases.iter().filter_map(|case| CurvePoint::of(case)).collect() }
    }

    pub fn cliffs(&self) -> impl Iterator<Item = Cliff> {
        (0..self.points.len()).filter_map(|at| self.cliff_after(at))
    }

    /// Time is expected to grow no faster than on the steeper side, and no faster than the size.
    fn cliff_after(&self, at: usize) -> Option<Cliff> {
        let (smaller, larger) = (self.points[at], *self.points.get(at + 1)?);
        let slope_to = |own: CurvePoint, other: Option<usize>| {
            let other = other.and_then(|other| self.points.get(other));
            let slope = other.map(|it| (it.us - own.us) / (it.bytes as f64 - own.bytes as f64));
            slope.unwrap_or(f64::INFINITY).clamp(0.0, own.us_per_byte())
        };
        let slope = slope_to(smaller, at.checked_sub(1)).max(slope_to(larger, Some(at + 2)));
        let added_us = slope.min(smaller.us_per_byte()) * (larger.bytes - smaller.bytes) as f64;
        let growth = 1.0 + added_us / smaller.us;
        let steepness = (larger.us / (smaller.us * growth)).max(smaller.us / larger.us);
        let beyond_noise =
            larger.low_us > smaller.high_us * growth || larger.high_us < smaller.low_us;
        (beyond_noise && steepness >= CLIFF_FACTOR).then_some(Cliff { smaller, larger, steepness })
    }

    /// The error of interpolating a measured point from its neighbours. The two ends have none.
    fn residual(&self, at: usize) -> Option<f64> {
        let (above, below) = (*self.points.get(at + 1)?, self.points[at.checked_sub(1)?]);
        let own = self.points[at];
        Some((between(below, above, own.bytes).1 / own.us).ln())
    }

    /// `None` unless there is a smaller and a larger size.
    pub fn interpolate(&self, bytes: u64) -> Option<Interpolation> {
        let below = self.points.partition_point(|point| point.bytes < bytes).checked_sub(1)?;
        let ends = [self.points[below], *self.points.get(below + 1)?];
        let (weight, us) = between(ends[0], ends[1], bytes);

        let size = |at| self.residual(at).map(f64::abs);
        let typical = Sorted::new((0..self.points.len()).filter_map(size).collect()).quantile(0.75);
        let nearby = (below.saturating_sub(1)..=below + 2).filter_map(size);
        // The time may jump anywhere between the sides of a cliff. Two points alone show nothing
        // of what lies between them either.
        let cliff = self.cliff_after(below);
        let to_ends = ends.map(|end| (end.us / us).ln().abs());
        let unknown = to_ends.into_iter().filter(|_| cliff.is_some() || typical.is_none());
        Some(Interpolation {
            below,
            weight,
            us,
            error: nearby.chain(typical).chain(unknown).fold(LEAST_ERROR.ln_1p(), f64::max),
            residuals: [below, below + 1].map(|at| self.residual(at)),
            cliff,
        })
    }

    /// The cliff that a measured point is a side of.
    pub fn cliff_beside(&self, at: usize) -> Option<Cliff> {
        self.cliff_after(at).or_else(|| self.cliff_after(at.checked_sub(1)?))
    }

    /// A fit for each range between cliffs that has sizes enough.
    pub fn terms(&self) -> Vec<AlphaBeta> {
        let mut start = 0;
        let ends = (0..self.points.len())
            .filter(|&at| at + 1 == self.points.len() || self.cliff_after(at).is_some());
        ends.filter_map(|end| {
            AlphaBeta::fit(&self.points[std::mem::replace(&mut start, end + 1)..=end])
        })
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doublings(time_us: impl Fn(f64) -> f64) -> SizeCurve {
        let point = |bytes: u64| {
            let us = time_us(bytes as f64);
            CurvePoint { bytes, us, low_us: us, high_us: us }
        };
        SizeCurve { points: (10..=26).map(|power| point(1 << power)).collect() }
    }

    fn with_cliff(bytes: f64) -> f64 {
        if bytes <= 524_288.0 { 20.0 + bytes / 5e4 } else { 150.0 + bytes / 1e5 }
    }

    #[test]
    fn a_straight_curve_is_interpolated_exactly_and_only_inside_its_sizes() {
        let curve = doublings(|bytes| 10.0 + bytes / 1e5);
        let found = curve.interpolate(3_000_000).unwrap();
        assert!((found.us - 40.0).abs() < 1e-9 && found.cliff.is_none());
        assert!((found.error.exp_m1() - LEAST_ERROR).abs() < 1e-9);
        assert!(curve.interpolate(1023).is_none() && curve.interpolate((1 << 26) + 1).is_none());
    }

    #[test]
    fn the_error_beside_a_cliff_covers_both_of_its_sides() {
        let curve = doublings(with_cliff);
        for bytes in [530_000, 1_040_000] {
            let found = curve.interpolate(bytes).unwrap();
            assert_eq!(found.cliff.unwrap().smaller.bytes, 524_288);
            assert!((found.us / with_cliff(bytes as f64)).ln().abs() <= found.error);
        }
        assert!(curve.interpolate(30_000_000).unwrap().error < 0.05);
    }

    #[test]
    fn a_bend_is_no_cliff_but_a_step_in_a_flat_curve_is() {
        assert_eq!(doublings(|bytes| (bytes / 1e4).max(10.0)).cliffs().count(), 0);
        assert_eq!(doublings(|bytes| if bytes < 5e4 { 10.0 } else { 18.0 }).cliffs().count(), 1);
        assert_eq!(doublings(|bytes| if bytes < 5e4 { 18.0 } else { 10.0 }).cliffs().count(), 1);
    }

    #[test]
    fn each_range_between_cliffs_has_its_own_terms() {
        let terms = doublings(with_cliff).terms();
        let found = terms.iter().map(|it| (it.to_bytes, it.alpha_us, it.bandwidth_gb_per_s));
        assert_eq!(
            Vec::from_iter(found),
            [(1 << 19, 20.0, Some(50.0)), (1 << 26, 150.0, Some(100.0))]
        );
    }

    #[test]
    fn neither_term_is_negative() {
        let [falling] = doublings(|bytes| 30.0 - bytes.log2() / 10.0).terms()[..] else { panic!() };
        assert_eq!((falling.beta_ns_per_byte, falling.bandwidth_gb_per_s), (0.0, None));
        let [steep] = doublings(|bytes| bytes.powf(1.05)).terms()[..] else { panic!() };
        assert!(steep.alpha_us == 0.0 && steep.worst_error_percent > 10.0);
    }
}
