//! Turns evidence into findings. Each case is marked at most once, so no two findings overlap.

use std::ops::Range;

use super::threshold::Direction;
use super::{Curve, Point, Threshold, Values};
use crate::analysis::stats::{self, Sorted};

/// A finding is about a whole series if it has more than this share of the sizes.
const WHOLE_SERIES: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Slower,
    /// Much slower, but not confirmed.
    Suspect,
    /// Much slower in a minority of the launches, so that the median may not have moved.
    SuspectMinority,
    Faster,
}

impl Kind {
    pub(super) fn confirmed(direction: Direction) -> Self {
        if direction == Direction::Slower { Self::Slower } else { Self::Faster }
    }

    pub fn is_suspect(self) -> bool {
        matches!(self, Self::Suspect | Self::SuspectMinority)
    }

    pub(super) fn direction(self) -> Direction {
        if self == Self::Faster { Direction::Faster } else { Direction::Slower }
    }

    /// The change of a case that findings of this kind are about.
    pub(super) fn change(self, point: &Point) -> f64 {
        if self != Self::SuspectMinority {
            return point.change;
        }
        // More than a fifth of the launches, and at least two, are this slow.
        let new = Sorted::new(point.times.new_values());
        new.values()[new.len().saturating_sub((new.len() / 5 + 1).max(2))]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Sizes,
    Series,
    Run,
    /// Two speeds: only so many of the new launches changed.
    Launches {
        slow: usize,
    },
}

/// Cases that changed together.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub kind: Kind,
    pub reach: Reach,
    /// Each with its own change, which passes the threshold.
    pub cases: Vec<(usize, f64)>,
}

/// Adjacent sizes that changed. Both figures are measured in the direction of `kind`.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub curve: usize,
    pub span: Range<usize>,
    pub kind: Kind,
    pub change: f64,
    /// The part of the change that the other sizes do not share.
    pub excess: f64,
}

pub struct Marks<'a> {
    curves: &'a [Curve],
    threshold: Threshold,
    /// By curve and size.
    kinds: Vec<Vec<Option<Kind>>>,
    /// Set where the whole run changed.
    run: Option<Kind>,
}

impl<'a> Marks<'a> {
    pub fn new(curves: &'a [Curve], threshold: Threshold) -> Self {
        let kinds = curves.iter().map(|curve| vec![None; curve.points.len()]).collect();
        Self { curves, threshold, kinds, run: None }
    }

    pub fn threshold(&self, direction: Direction) -> f64 {
        self.threshold.towards(direction)
    }

    /// How far each size of a curve went in `direction`.
    pub fn changes(&self, curve: usize, direction: Direction, span: Range<usize>) -> Vec<f64> {
        self.curves[curve].points[span].iter().map(|point| direction.along(point.change)).collect()
    }

    /// Marks the sizes of each window that moved, and their neighbours as far as those moved
    /// alike. The clearest window comes first, and one that overlaps a marked size adds nothing.
    pub fn add_windows(&mut self, mut evidence: Vec<Evidence>) {
        let clarity = |window: &Evidence| window.excess * (window.span.len() as f64).sqrt();
        evidence.sort_by(|a, b| clarity(b).total_cmp(&clarity(a)));
        for Evidence { curve, span, kind, change, excess } in evidence {
            let (points, direction) = (&self.curves[curve].points, kind.direction());
            let least = (change - excess / 2.0).max(self.threshold(direction));
            let kinds = &mut self.kinds[curve];
            let moved = |size: usize| direction.along(kind.change(&points[size])) > least;
            if kinds[span.clone()].iter().flatten().any(|other| other.direction() == direction) {
                continue;
            }
            let joins = |size: &usize| kinds[*size].is_none() && moved(*size);
            let start = (0..=span.start).rev().take_while(joins).last().unwrap_or(span.start);
            let end = (span.end - 1..points.len()).take_while(joins).last().unwrap_or(span.end - 1);
            (start..=end).filter(|&size| moved(size)).for_each(|size| {
                kinds[size].get_or_insert(kind);
            });
        }
    }

    /// Marks every size that passed the threshold, if most of the unmarked ones did. They must
    /// also have gone half as far as the series, or the marked ones explain its change.
    pub fn add_series(&mut self, curve: usize, kind: Kind) {
        let (direction, threshold) = (kind.direction(), self.threshold(kind.direction()));
        let went = |point: &Point| direction.along(kind.change(point));
        let points = &self.curves[curve].points;
        let least = threshold.max(stats::median(points.iter().map(went)).unwrap_or_default() / 2.0);
        let sizes = points.iter().zip(&mut self.kinds[curve]);
        let unmarked = Vec::from_iter(sizes.filter(|(_, kind)| kind.is_none()));
        if stats::median(unmarked.iter().map(|(point, _)| went(point))) > Some(least) {
            let moved = unmarked.into_iter().filter(|(point, _)| went(point) > threshold);
            moved.for_each(|(_, mark)| *mark = Some(kind));
        }
    }

    /// For a significant change of the whole run. It is one finding if nearly all series share it.
    pub fn add_run(&mut self, direction: Direction) {
        let (kind, all) = (Kind::confirmed(direction), 0..self.curves.len());
        let level = |curve: usize| {
            stats::median(self.changes(curve, direction, 0..self.curves[curve].points.len()))
        };
        let moved = all.clone().filter(|&curve| level(curve) > Some(self.threshold(direction)));
        let moved = moved.count() as f64 / self.curves.len() as f64;
        if moved > 0.5 {
            all.for_each(|curve| self.add_series(curve, kind));
        }
        if moved > WHOLE_SERIES {
            self.run = Some(kind);
        }
    }

    pub fn into_changes(mut self) -> Vec<Change> {
        // In a series that got slower as a whole, the suspect sizes belong to that finding.
        for kinds in &mut self.kinds {
            let slower = kinds.iter().filter(|&&kind| kind == Some(Kind::Slower)).count();
            if slower as f64 > WHOLE_SERIES * kinds.len() as f64 {
                let suspects = kinds.iter_mut().flatten().filter(|kind| **kind == Kind::Suspect);
                suspects.for_each(|kind| *kind = Kind::Slower);
            }
        }
        let kinds = [Kind::Slower, Kind::Suspect, Kind::SuspectMinority, Kind::Faster];
        let each = kinds.into_iter().flat_map(|kind| {
            let all = (0..self.curves.len()).flat_map(|curve| self.changes_of(curve, kind));
            if self.run != Some(kind) {
                return all.collect();
            }
            let cases = Vec::from_iter(all.flat_map(|change| change.cases));
            Vec::from_iter((!cases.is_empty()).then_some(Change { kind, reach: Reach::Run, cases }))
        });
        each.collect()
    }

    /// A gap between marked sizes does not split a finding if it went half as far as the threshold.
    fn changes_of(&self, curve: usize, kind: Kind) -> Vec<Change> {
        let (points, kinds) = (&self.curves[curve].points, &self.kinds[curve]);
        let marked = Vec::from_iter((0..points.len()).filter(|&size| kinds[size] == Some(kind)));
        let is_whole = points.len() > 1 && marked.len() as f64 > WHOLE_SERIES * points.len() as f64;
        let half = self.threshold(kind.direction()) / 2.0;
        let leans = |size: usize| {
            kinds[size].is_none() && kind.direction().along(kind.change(&points[size])) > half
        };
        let groups = marked.chunk_by(|&a, &b| is_whole || (a + 1..b).all(leans));
        let changes = groups.map(|sizes| {
            let members = sizes.iter().map(|&size| &points[size]);
            let cases = Vec::from_iter(members.clone().map(|it| (it.case, kind.change(it))));
            let reach = if is_whole { Reach::Series } else { Reach::Sizes };
            Change { kind, reach: two_speeds(members, kind).unwrap_or(reach), cases }
        });
        changes.collect()
    }
}

/// The reach of a slowdown that only some of the new launches show.
fn two_speeds<'a>(points: impl Iterator<Item = &'a Point> + Clone, kind: Kind) -> Option<Reach> {
    let change = stats::median(points.clone().map(|point| kind.change(point)))?;
    let launches = Values::median_of(points.map(|point| &point.times));
    let (old, new) = (launches.old_values(), launches.new_values());
    let slow = new.iter().filter(|&&launch| launch > change / 2.0).count();
    // A confirmed slowdown may be smaller than the noise of launches, which is no second speed.
    let is_usual = |launch: &f64| launch.abs() < change / 8.0;
    let is_clear = || old.iter().all(is_usual) && new.iter().any(is_usual);
    // Nor are a few lucky launches among many.
    let most_slow = new.len() - new.len().div_ceil(5);
    let has_two = (2..=most_slow).contains(&slow) && (kind.is_suspect() || is_clear());
    has_two.then_some(Reach::Launches { slow })
}
