//! Turns significant windows into the stretches of sizes that really moved.

use std::ops::Range;

use super::trial::{Evidence, Trial};
use super::{Direction, Move, Point, Threshold};

/// No size counts for more than this many errors, so a large change cannot drag others in.
const MOST_SCORE: f64 = 2.0;
/// A size that falls short by this many errors did not move, and ends a stretch.
const WALL: f64 = -1.5;
/// A size belongs if it went half as far as the window, or this many errors.
const CLEAR: f64 = 4.0;
/// Against a single replicate, two sizes must each go this many errors, or it may be one outlier.
const SHARED: f64 = 3.0;

/// `trials` begins with those of the single sizes.
pub fn moves(
    curve: &[Point],
    trials: &[Trial],
    mut evidence: Vec<Evidence>,
    threshold: Threshold,
) -> Vec<Move> {
    evidence.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    let mut taken: Vec<Option<Direction>> = vec![None; curve.len()];
    for window in evidence {
        let Evidence { span, direction, reference, excess, .. } = window;
        let change = curve[span.clone()].iter().map(|point| point.change).sum::<f64>();
        if taken[span.clone()].iter().any(Option::is_some)
            || !threshold.is_passed(change / span.len() as f64, direction)
        {
            continue;
        }
        let error = |index: usize| trials[index].shape.error.min(trials[index].plain.error);
        let went = |index: usize| direction.along(trials[index].shape.change - reference);
        let score = |index: usize| {
            if taken[index].is_some() {
                return f64::NEG_INFINITY;
            }
            let own = went(index) - (excess / 2.0).min(CLEAR * error(index));
            let shown = direction.along(curve[index].change) - threshold.towards(direction);
            (own.min(shown) / error(index)).min(MOST_SCORE)
        };
        let Some(stretch) = best_stretch(span, curve.len(), score) else { continue };
        let shared =
            stretch.clone().filter(|&index| went(index) > SHARED * error(index)).count() > 1;
        if shared || !curve[stretch.clone()].iter().any(|point| point.times.has_lone_side()) {
            taken[stretch].fill(Some(direction));
        }
    }
    let mut start = 0;
    let stretches = taken.chunk_by(|a, b| a == b).filter_map(|stretch| {
        start += stretch.len();
        Move::within(curve, start - stretch.len()..start, stretch[0]?, threshold)
    });
    stretches.collect()
}

/// Grows from the best size of `seed`, on each side as far as gives the highest total.
fn best_stretch(
    seed: Range<usize>,
    length: usize,
    score: impl Fn(usize) -> f64,
) -> Option<Range<usize>> {
    let middle = (seed.start + seed.end) / 2;
    let centre = seed.max_by(|&a, &b| {
        score(a).total_cmp(&score(b)).then(b.abs_diff(middle).cmp(&a.abs_diff(middle)))
    })?;
    let reach = |outward: &mut dyn Iterator<Item = usize>| {
        let (mut total, mut best) = (0.0, (0.0, centre));
        for index in outward.take_while(|&index| score(index) > WALL) {
            total += score(index);
            if total > best.0 {
                best = (total, index);
            }
        }
        best.1
    };
    (score(centre) > 0.0)
        .then(|| reach(&mut (0..centre).rev())..reach(&mut (centre + 1..length)) + 1)
}
