//! The tests for cases that have a variance: of windows of sizes, of series, of the whole run.

use std::ops::Range;

use super::contrast::{Contrast, Paired};
use super::moderate::{Prior, log_variance, moderate};
use super::trial::{Evidence, Panel, Test, Trial};
use super::{Curve, Direction, Move, Power, Reach, Student, Threshold, extent, median, roughness};

const WIDTHS: [usize; 4] = [1, 2, 4, 8];
/// The width for which the smallest detectable change is stated.
const STATED_WIDTH: usize = 4;
/// A window's prior variance follows the cases within so many sizes of it.
const NEIGHBOURS: usize = 3;

/// The chance of any false alarm that a family of tests may spend. All five add up to 5%.
#[derive(Clone, Copy)]
struct Budget {
    shape: f64,
    plain: f64,
}

const WINDOWS: Budget = Budget { shape: 0.03, plain: 0.005 };
const SERIES: Budget = Budget { shape: 0.0075, plain: 0.0025 };
const RUN: f64 = 0.005;

impl Budget {
    fn among(self, tests: usize) -> Self {
        Self { shape: self.shape / tests as f64, plain: self.plain / tests as f64 }
    }
}

/// `None` if there are no curves.
pub fn moves(curves: &[Curve], threshold: Threshold) -> Option<(Vec<Move>, Power)> {
    if curves.is_empty() {
        return None;
    }
    let student = &mut Student::default();
    let mut panels: Vec<_> =
        curves.iter().map(|curve| Panel::new(curve.iter().map(|point| &point.times))).collect();
    let hidden = hidden_variances(&panels);
    panels.iter_mut().zip(&hidden).for_each(|(panel, &hidden)| panel.hidden.fill(hidden));
    let windows = window_trials(&panels, student);
    let rests: Vec<_> = panels.iter().zip(&windows).map(|(p, trials)| p.rest(trials)).collect();
    let levels: Vec<_> = (panels.iter().zip(&rests))
        .map(|(panel, rest)| panel.level.with_new_raised_by(rest - panel.level.contrast().change))
        .collect();

    let run = Panel { hidden, ..Panel::new(levels.iter()) };
    let series = series_trials(&run, student);
    let alpha = if series.is_empty() { RUN + SERIES.shape + SERIES.plain } else { RUN };
    let shift =
        Test::new(Contrast { change: run.rest(&series), ..run.level.contrast() }, alpha, student);

    let whole = |index: usize, direction| {
        let curve = &curves[index];
        Move::within(curve, 0..curve.len(), direction, threshold).filter(|moved| {
            threshold.is_passed(rests[index], direction) && 2 * moved.cases.len() >= curve.len()
        })
    };
    let mut moves = Vec::new();
    // For each series, the direction in which a wider finding already has it.
    let mut covered = vec![None; curves.len()];
    let direction = Direction::of(shift.change);
    if shift.strength(0.0) > 1.0 && threshold.is_passed(shift.change, direction) {
        let mut cases = Vec::new();
        for (index, moved) in (0..curves.len()).filter_map(|i| Some((i, whole(i, direction)?))) {
            covered[index] = Some(direction);
            cases.extend(moved.cases);
        }
        moves.extend((!cases.is_empty()).then_some(Move { direction, reach: Reach::Run, cases }));
    }
    for (index, trial) in series.iter().enumerate() {
        if let Some(evidence) = news(trial, &shift, covered[index], threshold)
            && let Some(moved) = whole(index, evidence.direction)
        {
            covered[index] = Some(evidence.direction);
            moves.push(Move { reach: Reach::Series, ..moved });
        }
    }
    for (index, trials) in windows.iter().enumerate() {
        let rest = Test::new(levels[index].contrast(), 0.01, student);
        let evidence = trials.iter().filter_map(|t| news(t, &rest, covered[index], threshold));
        moves.extend(extent::moves(&curves[index], trials, evidence.collect(), threshold));
    }

    let stated = windows.iter().flatten().filter(|trial| trial.span.len() == STATED_WIDTH);
    let mut stated: Vec<_> = stated.map(Trial::keener).collect();
    stated.sort_by(|a, b| a.detectable().total_cmp(&b.detectable()));
    Some((moves, Power { sizes: stated.get(stated.len() / 2).copied(), run: shift }))
}

/// A few launches can agree by luck on a machine with two speeds. So with under five replicates a
/// side, no series' level counts as steadier than the median one.
fn hidden_variances(panels: &[Panel]) -> Vec<f64> {
    const ENOUGH_FREEDOM: f64 = 8.0;
    let levels: Vec<_> = panels.iter().map(|panel| panel.level.contrast()).collect();
    let usual = median(levels.iter().map(|level| level.variance));
    let hidden = |level: &Contrast| match level.freedom < ENOUGH_FREEDOM {
        true => (usual - level.variance).max(0.0),
        false => 0.0,
    };
    levels.iter().map(hidden).collect()
}

/// The trial's evidence, if it says more than the change of the level around it does.
fn news(
    trial: &Trial,
    rest: &Test,
    covered: Option<Direction>,
    threshold: Threshold,
) -> Option<Evidence> {
    let evidence = trial.evidence(rest.change)?;
    let (direction, least) = (evidence.direction, threshold.towards(evidence.direction));
    if covered == Some(direction) {
        let beyond = direction.along(trial.shape.change - rest.change);
        return (evidence.reference == rest.change && beyond > least).then_some(evidence);
    }
    // A tiny true change must not ride over the threshold on a level that moved by chance.
    (evidence.excess > least / 2.0 || rest.strength(0.0) > 1.0).then_some(evidence)
}

/// One trial for each series; none if there is only one.
fn series_trials(run: &Panel, student: &mut Student) -> Vec<Trial> {
    let count = run.parts.len();
    if count < 2 {
        return Vec::new();
    }
    let prior = Prior { trend: 0.0, support: count as f64 - 2.0 };
    let mut shapes: Vec<_> = run.shapes.iter().map(|shape| (shape.contrast(), prior)).collect();
    shapes.iter_mut().zip(&run.hidden).for_each(|((shape, _), hidden)| shape.variance += hidden);
    moderate(&mut shapes);
    let budget = SERIES.among(count);
    let trials = shapes.into_iter().enumerate();
    trials.map(|(i, (shape, _))| trial(run, i..i + 1, shape, 1.0, budget, student)).collect()
}

/// For each series, the trials of its windows. Those of single sizes come first, in order.
fn window_trials(panels: &[Panel], student: &mut Student) -> Vec<Vec<Trial>> {
    let log_variances: Vec<Vec<_>> = (panels.iter())
        .map(|panel| panel.shapes.iter().map(|shape| log_variance(&shape.contrast())).collect())
        .collect();
    let moderated = |width: usize, combine: fn(&[Paired]) -> Paired| {
        let (mut places, mut contrasts) = (Vec::new(), Vec::new());
        for (series, panel) in panels.iter().enumerate().filter(|(_, p)| p.shapes.len() > width) {
            for (start, shapes) in panel.shapes.windows(width).enumerate() {
                let contrast = combine(shapes).contrast();
                // A step has no variance if its two sizes share too few replicates.
                if contrast.freedom >= 1.0 && contrast.change.is_finite() {
                    let near = start.saturating_sub(NEIGHBOURS)
                        ..(start + width + NEIGHBOURS).min(panel.shapes.len());
                    let count = near.len() as f64;
                    let trend = log_variances[series][near].iter().sum::<f64>() / count;
                    places.push((series, start..start + width));
                    contrasts.push((contrast, Prior { trend, support: count - 2.0 }));
                }
            }
        }
        // Overlapping windows repeat one another, so few of them say little about the offset.
        let independent = contrasts.len() as f64 / width as f64 - 1.0;
        contrasts.iter_mut().for_each(|(_, prior)| prior.support = prior.support.min(independent));
        moderate(&mut contrasts);
        places.into_iter().zip(contrasts.into_iter().map(|(contrast, _)| contrast))
    };

    let steps: Vec<_> = moderated(2, |pair| pair[1].less(&pair[0])).map(|(_, step)| step).collect();
    let sizes = steps.iter().map(|step| step.change.abs() / step.error()).collect();
    let null = |alpha| student.critical(median(steps.iter().map(|step| step.freedom)), alpha);
    let jitter = roughness(sizes, null).map_or(1.0, |roughness| roughness.max(1.0));

    let windows: Vec<_> =
        WIDTHS.into_iter().flat_map(|width| moderated(width, Paired::mean_of)).collect();
    let budget = WINDOWS.among(windows.len());
    let mut trials = vec![Vec::new(); panels.len()];
    for ((series, span), shape) in windows {
        trials[series].push(trial(&panels[series], span, shape, jitter, budget, student));
    }
    trials
}

/// `jitter` is how much more the shape differs between runs than its replicates let one expect.
fn trial(
    panel: &Panel,
    span: Range<usize>,
    shape: Contrast,
    jitter: f64,
    budget: Budget,
    student: &mut Student,
) -> Trial {
    // The plain variance is not moderated: its neighbours share its launches, and add nothing.
    let mut plain = Paired::mean_of(&panel.parts[span.clone()]).contrast();
    let unseen = shape.variance * (jitter.powi(2) - 1.0);
    plain.variance += unseen + panel.hidden[span.start];
    let change = shape.change + panel.level.contrast().change;
    let shape = Contrast { change, variance: shape.variance + unseen, ..shape };
    Trial {
        span,
        shape: Test::new(shape, budget.shape, student),
        plain: Test::new(plain, budget.plain, student),
    }
}
