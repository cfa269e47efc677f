//! The causes `latency` and `bandwidth`: which term of time = alpha + beta x size moved.

use super::subject::{Subject, SubjectCase};
use crate::analysis::curve::{AlphaBeta, CurvePoint};
use crate::analysis::stats;
use crate::model::units::{exact_size, rough_time, three_digits};
use crate::model::{CaseKey, CauseKind, Explanation, Scope, Verdict};

/// The part of the change that the two lines may leave unexplained.
const MOST_UNEXPLAINED: f64 = 1.0 / 3.0;
/// A term that is less than this part of every time is not known well enough.
const LEAST_PART_OF_TIME: f64 = 1.0 / 3.0;
/// At some size, a term must make this part of the change.
const LEAST_PART_OF_CHANGE: f64 = 0.5;

/// One size. The times here and below are those of the old and of the new run.
#[derive(Clone, Copy)]
struct Point {
    bytes: u64,
    us: [f64; 2],
    is_in_finding: bool,
}

/// The lines of a series that explain its part of the finding.
struct Lines<'a> {
    key: &'a CaseKey,
    terms: [AlphaBeta; 2],
    moved: Vec<CauseKind>,
}

pub fn explain(subject: &Subject, explanation: &mut Explanation) {
    // The others are not about the medians that the curve is made of.
    if !matches!(subject.finding.scope, Scope::Sizes | Scope::Series | Scope::Run) {
        return;
    }
    let sign = if subject.finding.kind == Verdict::Improvement { -1.0 } else { 1.0 };
    let all = Vec::from_iter(subject.series.iter().filter_map(|cases| Lines::of(cases, sign)));
    for kind in [CauseKind::Latency, CauseKind::Bandwidth] {
        let moved = Vec::from_iter(all.iter().filter(|lines| lines.moved.contains(&kind)));
        let (count, of) = (moved.len(), subject.series.len());
        if 2 * count > of {
            let series = match of {
                1 => String::new(),
                _ => format!(" That is {}; it moved in {count} of {of} series.", moved[0].title()),
            };
            explanation.name(kind, moved[0].sentence(kind) + &series);
        }
    }
}

impl<'a> Lines<'a> {
    /// Libraries change their protocol with the size, so a finding at either end of the series gets
    /// lines of its own. Otherwise they are those of the whole series, which a bump does not fit.
    fn of(cases: &[SubjectCase<'a>], sign: f64) -> Option<Self> {
        let points = Vec::from_iter(cases.iter().filter_map(Point::of));
        let first = points.iter().position(|point| point.is_in_finding)?;
        let last = points.iter().rposition(|point| point.is_in_finding)?;
        let is_at_its_end = |kind| match kind {
            CauseKind::Latency => first == 0,
            _ => last + 1 == points.len(),
        };
        let fitted = |points: &[Point], is_allowed: &dyn Fn(CauseKind) -> bool| {
            let terms = explaining_terms(points)?;
            let mut moved = vec![CauseKind::Latency, CauseKind::Bandwidth];
            moved.retain(|&kind| is_allowed(kind) && has_moved(kind, terms, points, sign));
            Some(Self { key: &cases[0].diff.key, terms, moved })
        };
        let own = fitted(&points[first..=last], &is_at_its_end);
        own.filter(|lines| !lines.moved.is_empty()).or_else(|| fitted(&points, &|_| true))
    }

    fn title(&self) -> String {
        self.key.series_title()
    }

    fn sentence(&self, kind: CauseKind) -> String {
        let [old, new] = self.terms;
        let (term, has_risen, [from, to]) = match kind {
            CauseKind::Latency => {
                let shown = self.terms.map(|it| rough_time(it.alpha_us));
                ("latency", new.alpha_us > old.alpha_us, shown)
            }
            _ => {
                let shown = self.terms.map(|it| match it.bandwidth_gb_per_s {
                    Some(bandwidth) => format!("{} GB/s", three_digits(bandwidth)),
                    None => "no measurable limit".into(),
                });
                ("bandwidth", new.beta_ns_per_byte < old.beta_ns_per_byte, shown)
            }
        };
        let moved = if has_risen { "rose" } else { "fell" };
        let [smallest, largest] = [new.from_bytes, new.to_bytes].map(exact_size);
        format!("The {term} term {moved} from {from} to {to}, fitted from {smallest} to {largest}.")
    }
}

impl Point {
    fn of(&SubjectCase { diff, is_in_finding, .. }: &SubjectCase) -> Option<Self> {
        let us = [diff.figures.old_us?, diff.figures.new_us?];
        let point = Self { bytes: diff.key.message_bytes, us, is_in_finding };
        us.iter().all(|&us| us > 0.0).then_some(point)
    }

    fn change(self) -> f64 {
        (self.us[1] / self.us[0]).ln()
    }

    /// The latency's and the bandwidth's part of the time on a line.
    fn parts_us(self, terms: AlphaBeta) -> [f64; 2] {
        [terms.alpha_us, terms.beta_ns_per_byte * self.bytes as f64 / 1e3]
    }

    fn us_on(self, terms: AlphaBeta) -> f64 {
        self.parts_us(terms).iter().sum()
    }
}

/// The two lines, if their ratio follows the measured one, both in the finding and outside it.
/// What a line misses of the curve's shape it misses in both runs, so that cancels.
fn explaining_terms(points: &[Point]) -> Option<[AlphaBeta; 2]> {
    let [old, new] = [0, 1].map(|side| {
        let curve = points.iter().map(|point| {
            let us = point.us[side];
            CurvePoint { bytes: point.bytes, us, low_us: us, high_us: us }
        });
        AlphaBeta::fit(&Vec::from_iter(curve))
    });
    let (old, new) = (old?, new?);
    let missed = |point: &Point| point.change() - (point.us_on(new) / point.us_on(old)).ln();
    let mean_of = |is_in_finding: bool, value: &dyn Fn(&Point) -> f64| {
        let part = points.iter().filter(|point| point.is_in_finding == is_in_finding);
        stats::mean(&Vec::from_iter(part.map(value))).unwrap_or_default()
    };
    let most = MOST_UNEXPLAINED * mean_of(true, &|point| point.change()).abs();
    let is_explained = [true, false].iter().all(|&it| mean_of(it, &|at| missed(at).abs()) < most);
    // A term shows most at an end of the curve, so it has not moved if that end has not.
    let ends = [points.first()?, points.last()?];
    let are_ends_explained = ends.iter().all(|end| end.is_in_finding || missed(end).abs() < most);
    (is_explained && are_ends_explained).then_some([old, new])
}

/// `sign` is 1 for a slowdown.
fn has_moved(kind: CauseKind, terms: [AlphaBeta; 2], points: &[Point], sign: f64) -> bool {
    let index = usize::from(kind == CauseKind::Bandwidth);
    points.iter().filter(|point| point.is_in_finding).any(|&point| {
        let [old, new] = terms.map(|terms| point.parts_us(terms)[index]);
        let [old_us, new_us] = terms.map(|terms| point.us_on(terms));
        let (own, measured) = (sign * (new - old), sign * (point.us[1] - point.us[0]));
        (old / old_us).max(new / new_us) > LEAST_PART_OF_TIME
            && measured > 0.0
            && own > LEAST_PART_OF_CHANGE * measured.max(sign * (new_us - old_us))
    })
}
