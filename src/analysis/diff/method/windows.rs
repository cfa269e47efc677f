//! The tests for cases with replicates: of adjacent sizes, of each series, and of the whole run.
//!
//! A slow launch slows all its cases together. So each quantity is tested twice: plainly, and
//! relative to the level of its launch, which takes that noise out.

use std::collections::BTreeMap;
use std::ops::Range;

use super::contrast::Contrast;
use super::marks::{Evidence, Kind, Marks};
use super::moderate::{self, Observed, Variance};
use super::threshold::Direction;
use super::values::{central_mean, typical_step};
use super::{Curve, Design, Student, Values, paired};
use crate::analysis::stats;

/// The widths of the windows, with their shares of the windows' budget. One size has the most
/// outliers, and gets the least.
const WIDTHS: [(usize, f64); 4] = [(1, 0.05), (2, 0.15), (4, 0.55), (8, 0.25)];
/// A window's prior variance follows the cases within this many sizes of it.
const NEIGHBOURS: usize = 3;
/// The fewest series of one launch that have a level in common.
const LEAST_SIBLINGS: usize = 3;
/// With fewer degrees of freedom, launches may agree by luck on a machine with two speeds.
const ENOUGH_FREEDOM: f64 = 8.0;

/// The same goes for one size. With fewer old replicates than this, its noise counts as at least
/// this share of the noise that is assumed for its size.
const FEW_REPLICATES: (f64, f64) = (4.0, 0.5);
/// A smaller share of a curve that stands out has itself moved, and not all the other sizes.
const LEAST_UNMOVED: f64 = 0.25;

/// The chance of a false alarm in one direction that a family of tests may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub plain: f64,
    pub relative: f64,
}

const WINDOWS: Budget = Budget { plain: 0.002, relative: 0.006 };
const SERIES: Budget = Budget { plain: 0.002, relative: 0.001 };
const RUN: f64 = 0.002;

impl Budget {
    fn times(self, share: f64) -> Self {
        Self { plain: self.plain * share, relative: self.relative * share }
    }
}

/// Some adjacent sizes of a curve, or all of them.
#[derive(Clone, Debug)]
pub struct Window {
    pub curve: usize,
    pub span: Range<usize>,
    pub plain: Contrast,
    /// After the level of each launch is subtracted.
    pub relative: Option<Contrast>,
    pub budget: Budget,
}

pub struct Tests {
    /// Shorter than their curves, and ordered by curve.
    pub sizes: Vec<Window>,
    pub series: Vec<Window>,
    /// With its significance level. `None` for a single series.
    pub run: Option<(Contrast, f64)>,
}

fn times(curve: &Curve, span: Range<usize>) -> impl Iterator<Item = &Values> + Clone {
    curve.points[span].iter().map(|point| &point.times)
}

fn whole(curve: &Curve) -> Range<usize> {
    0..curve.points.len()
}

impl Tests {
    pub fn new(curves: &[Curve], design: Design) -> Self {
        let means = Vec::from_iter(curves.iter().map(|it| Values::mean_of(times(it, whole(it)))));
        let mut series = series_windows(curves, &means, design);
        let mut sizes = size_windows(curves, design);
        let run =
            Contrast::new(&Values::mean_of(means.iter()), design).filter(|_| curves.len() > 1);

        let typical = stats::median(series.iter().map(|window| window.plain.old_variance.value));
        for window in series.iter_mut().chain(&mut sizes) {
            if window.plain.freedom() < ENOUGH_FREEDOM {
                let of_sizes = window.relative.as_ref().map(|relative| relative.least_variance);
                let floors = typical.into_iter().chain(of_sizes);
                window.plain.least_variance = floors.fold(window.plain.least_variance, f64::max);
            }
            window.budget = window.budget.times(share_of_look(&window.plain));
        }
        let run = run.map(|contrast| {
            let alpha = RUN * share_of_look(&contrast);
            (contrast, alpha)
        });
        Self { sizes, series, run }
    }

    /// Slowdowns come first, so that an improvement never takes their cases.
    pub fn mark(&self, marks: &mut Marks, student: &mut Student) {
        for direction in Direction::BOTH {
            for windows in self.sizes.chunk_by(|a, b| a.curve == b.curve) {
                let unmoved = unmoved(windows, direction, marks, student);
                let evidence =
                    |window: &Window| window.evidence(direction, unmoved, marks, student);
                marks.add_windows(windows.iter().filter_map(evidence).collect());
            }
            for window in &self.series {
                if window.evidence(direction, 0.0, marks, student).is_some()
                    || window.plain.holds_in_every_round(direction, window.budget.plain, student)
                {
                    marks.add_series(window.curve, Kind::confirmed(direction));
                }
            }
            if let Some((run, alpha)) = &self.run
                && (run.is_significant(direction, 0.0, *alpha, student)
                    || run.holds_in_every_round(direction, *alpha, student))
            {
                marks.add_run(direction);
            }
        }
    }
}

fn share_of_look(contrast: &Contrast) -> f64 {
    contrast.rounds.as_ref().map_or(1.0, |_| paired::share_of_budget(contrast.replicates))
}

/// The relative change of the sizes of one curve that did not move in `direction`. It is zero,
/// unless so many sizes moved that the level moved with them. The others then stand out in the
/// opposite direction.
fn unmoved(windows: &[Window], direction: Direction, marks: &Marks, student: &mut Student) -> f64 {
    let opposite = windows.iter().filter(|window| window.span.len() > 1).filter_map(|window| {
        let (relative, alpha) = (window.relative.as_ref()?, window.budget.relative);
        let stands_out = -direction.along(relative.change()) > marks.threshold(direction) / 2.0
            && relative.is_significant(direction.opposite(), 0.0, alpha, student);
        stands_out.then(|| relative.change())
    });
    let Some(other) = stats::median(opposite) else { return 0.0 };
    let sizes = windows.iter().filter(|window| window.span.len() == 1);
    let changes = Vec::from_iter(sizes.filter_map(|it| Some(it.relative.as_ref()?.change())));
    let near = changes.iter().filter(|&&change| (change - other).abs() < change.abs()).count();
    if near as f64 > LEAST_UNMOVED * changes.len() as f64 { other } else { 0.0 }
}

impl Window {
    /// `reference` is the relative change of the cases that did not move.
    fn evidence(
        &self,
        direction: Direction,
        reference: f64,
        marks: &Marks,
        student: &mut Student,
    ) -> Option<Evidence> {
        let change = central_mean(&mut marks.changes(self.curve, direction, self.span.clone()))?;
        let threshold = marks.threshold(direction);
        if change <= threshold {
            return None;
        }
        let relative = self.relative.as_ref().and_then(|relative| {
            let excess = direction.along(relative.change() - reference);
            // A tiny excess must not pass the threshold on a level that moved by chance. And if
            // the window is nearer to no change than the other cases, it is they that moved.
            let moved = excess > threshold / 2.0 && change > excess / 2.0;
            let alpha = self.budget.relative;
            (moved && relative.is_significant(direction, reference, alpha, student))
                .then_some(excess)
        });
        let mut is_plain = || self.plain.is_significant(direction, 0.0, self.budget.plain, student);
        let excess = relative.or_else(|| is_plain().then_some(change))?;
        let (span, kind) = (self.span.clone(), Kind::confirmed(direction));
        Some(Evidence { curve: self.curve, span, kind, change, excess: excess.min(change) })
    }
}

fn series_windows(curves: &[Curve], means: &[Values], design: Design) -> Vec<Window> {
    let mut launches = BTreeMap::<u32, Vec<&Values>>::new();
    for (curve, mean) in curves.iter().zip(means) {
        curve.launch.into_iter().for_each(|launch| launches.entry(launch).or_default().push(mean));
    }
    launches.retain(|_, siblings| siblings.len() >= LEAST_SIBLINGS);
    let levels = launches.into_iter().map(|(at, all)| (at, Values::level_of(all.into_iter())));
    let levels = BTreeMap::from_iter(levels);

    let mut budget = SERIES.times(1.0 / curves.len() as f64);
    if curves.len() == 1 {
        budget.plain += RUN + SERIES.relative;
    }
    let windows = curves.iter().zip(means).enumerate().filter_map(|(index, (curve, mean))| {
        let level = curve.launch.and_then(|launch| levels.get(&launch));
        let relative = level.and_then(|level| Contrast::new(&mean.minus(level), design));
        let plain = Contrast::new(mean, design)?;
        Some(Window { curve: index, span: whole(curve), plain, relative, budget })
    });
    let mut windows = Vec::from_iter(windows);
    let support = windows.iter().filter(|window| window.relative.is_some()).count() as f64 - 2.0;
    moderate_relative(&mut windows, |_| (0.0, support));
    windows
}

fn size_windows(curves: &[Curve], design: Design) -> Vec<Window> {
    let levels = Vec::from_iter(curves.iter().map(|it| Values::level_of(times(it, whole(it)))));
    let mut by_width = WIDTHS.map(|(width, share)| {
        let long = curves.iter().enumerate().filter(|(_, curve)| curve.points.len() > width);
        let windows = long.flat_map(|(index, curve)| {
            let level = &levels[index];
            (0..=curve.points.len() - width).filter_map(move |start| {
                let span = start..start + width;
                let mean = Values::mean_of(times(curve, span.clone()));
                let plain = Contrast::new(&mean, design)?;
                let mut relative = Contrast::new(&mean.minus(level), design)?;
                if relative.old_variance.freedom + 1.0 < FEW_REPLICATES.0 {
                    let noise = FEW_REPLICATES.1 * curve.points[span.end - 1].assumed_noise();
                    relative.least_variance = noise.powi(2) / width as f64;
                }
                let relative = Some(relative);
                Some(Window { curve: index, span, plain, relative, budget: WINDOWS.times(share) })
            })
        });
        Vec::from_iter(windows)
    });

    // The relative variance of each size, from which the priors of all widths follow.
    let mut variances = Vec::from_iter(curves.iter().map(|curve| vec![None; curve.points.len()]));
    for window in &by_width[0] {
        variances[window.curve][window.span.start] =
            window.relative.as_ref().map(|it| it.old_variance);
    }
    for (windows, (width, _)) in by_width.iter_mut().zip(WIDTHS) {
        let count = windows.len() as f64;
        // Overlapping windows repeat each other, so few of them say little about the prior.
        let independent = count / width as f64 - 1.0;
        moderate_relative(windows, |window| {
            let sizes = variances[window.curve].iter().take(window.span.end + NEIGHBOURS);
            let near = sizes.skip(window.span.start.saturating_sub(NEIGHBOURS)).flatten();
            let logs = Vec::from_iter(near.copied().map(Variance::unbiased_log));
            (stats::mean(&logs).unwrap_or_default(), independent.min(logs.len() as f64 - 2.0))
        });
        windows.iter_mut().for_each(|window| window.budget = window.budget.times(1.0 / count));
    }

    let excess = if design == Design::Separate { jitter(&by_width[0]).powi(2) - 1.0 } else { 0.0 };
    // One new launch cannot show whether a single size is more than an outlier.
    by_width[0].retain(|window| window.plain.replicates > 1);
    let mut windows = by_width.concat();
    for Window { plain, relative, .. } in &mut windows {
        let Some(relative) = relative else { continue };
        let expected = expected_variance(relative);
        relative.run_variance = relative.run_variance.max(excess * expected);
        // The old launches of a window may agree by luck, but hardly better than their shape.
        plain.least_variance = expected / relative.weight();
    }
    windows.sort_by_key(|window| window.curve);
    windows
}

/// `trend` gives a window's predicted log variance, and the number of variances behind that.
fn moderate_relative(windows: &mut [Window], trend: impl Fn(&Window) -> (f64, f64)) {
    let observed = windows.iter().filter_map(|window| {
        let (own, (trend, support)) = (window.relative.as_ref()?.old_variance, trend(window));
        Some(Observed { own, trend, support })
    });
    let priors = moderate::priors(&Vec::from_iter(observed));
    let contrasts = windows.iter_mut().filter_map(|window| window.relative.as_mut());
    contrasts.zip(priors).for_each(|(contrast, prior)| contrast.prior = prior);
}

/// The variance of the change that the old run's replicates predict.
fn expected_variance(contrast: &Contrast) -> f64 {
    let [own, prior] = [contrast.old_variance, contrast.prior];
    let squares = own.value * own.freedom + prior.value * prior.freedom;
    contrast.weight() * squares / (own.freedom + prior.freedom)
}

/// The factor by which the change varies more from size to size than the replicates predict. That
/// is noise between runs which no replicate shows. `sizes` are windows of one size each.
fn jitter(sizes: &[Window]) -> f64 {
    let steps = sizes.windows(2).filter(|pair| pair[0].curve == pair[1].curve).filter_map(|pair| {
        let (a, b) = (pair[0].relative.as_ref()?, pair[1].relative.as_ref()?);
        let error = (expected_variance(a) + expected_variance(b)).sqrt();
        Some((b.median_change() - a.median_change()) / error)
    });
    typical_step(steps).map_or(1.0, |step| step.max(1.0))
}
