//! Finds slowdowns that are far beyond the usual noise of their size, whatever the tests confirm.
//!
//! This is all that can be done with one old launch. With more, it finds what the tests miss: two
//! speeds, and too few replicates. Each case gets a bar, and enough adjacent sizes must pass theirs.

use std::f64::consts::SQRT_2;

use super::marks::{Evidence, Kind, Marks};
use super::threshold::{Direction, Threshold};
use super::values::{central_mean, typical_step};
use super::{Curve, Point, Settings, Statistic, Values};
use crate::analysis::stats::{self, Sorted};

/// However rough the curve, the noise counts as no more than this, so ten times slower is found.
const MOST_NOISE: f64 = 0.18;
/// Numbers of adjacent sizes, and by how many times the noise each of those sizes must change.
const WIDTHS: [(usize, f64); 5] = [(1, 12.0), (2, 6.0), (3, 3.5), (4, 2.0), (8, 1.3)];
/// A single size must also change by this much, whatever its noise.
const SINGLE_SIZE: Threshold = Threshold { percent: 50.0 };
/// The same for the median size of a series or run. The series must have this many sizes.
const BROAD: (usize, f64) = (4, 2.3);
/// The same in measured noise, divided by the square root of the number of sizes.
const BROAD_ERRORS: f64 = 7.0;
/// With more cases than this the bars rise, because chance has more tries.
const USUAL_CASES: f64 = 54.0;
/// A change must exceed this many standard deviations of the old launches beyond their slowest,
/// and as many of the difference between two earlier runs.
const DEVIATIONS: f64 = 3.0;
/// The same for a minority of slow launches, which a noisy machine often has.
const MINORITY_DEVIATIONS: f64 = 5.0;
/// A change of this size need only exceed that many standard errors of the two medians.
const VERY_LARGE: Threshold = Threshold { percent: 40.0 };
/// Launches that follow each other are alike, so more than this many do not lower that error.
const MOST_INDEPENDENT: usize = 5;
/// A case's deviation is pooled with those within this many sizes.
const NEIGHBOURS: usize = 2;
/// With one old launch, a change of this much and of twice its bar counts as confirmed.
const CERTAIN: Threshold = Threshold { percent: 25.0 };

/// What is known of the noise of one case, without looking at the level of the new launches.
#[derive(Clone, Copy)]
struct Noise {
    /// From the size alone.
    assumed: f64,
    /// From the steps between adjacent sizes, where there is one old launch.
    roughness: f64,
    /// The standard deviation of the old launches.
    launches: f64,
    /// That of the difference between two earlier runs.
    runs: f64,
}

/// One case in the search for one kind of change.
struct Candidate {
    change: f64,
    /// How far that goes beyond the old launches.
    excess: f64,
    assumed: f64,
    roughness: f64,
    /// The excess must pass this at any width.
    floor: f64,
}

pub fn mark(curves: &[Curve], settings: Settings, marks: &mut Marks) {
    let noise = Vec::from_iter(curves.iter().map(|curve| noise_of(curve, settings.statistic)));
    let cases = noise.iter().map(Vec::len).sum::<usize>() as f64;
    let multiplicity = (cases.ln() / USUAL_CASES.ln()).max(1.0).sqrt();
    let mut points = curves.iter().flat_map(|curve| &curve.points);
    let has_single = points.any(|point| point.times.old_values().len() == 1);
    let mut kinds = vec![Kind::Slower, Kind::Suspect, Kind::Faster];
    // A few launches with a long tail are usual.
    kinds.extend((settings.statistic == Statistic::Median).then_some(Kind::SuspectMinority));
    for kind in kinds {
        // With two or more old launches, it is for the tests to confirm a change.
        if !kind.is_suspect() && !has_single {
            continue;
        }
        // A machine with two speeds shows them in some series of the old run, if not in this one.
        let quantile = if kind == Kind::SuspectMinority { 0.9 } else { 0.75 };
        let elsewhere = [false, true].map(|large| across_series(curves, &noise, large, quantile));
        let threshold = marks.threshold(kind.direction());
        let candidates = curves.iter().zip(&noise).map(|(curve, noise)| {
            let each = curve.points.iter().zip(noise).map(|(point, &noise)| {
                let launches = noise.launches.max(elsewhere[usize::from(point.is_large())]);
                Candidate::new(point, Noise { launches, ..noise }, kind, threshold)
            });
            Vec::from_iter(each)
        });
        let candidates = Vec::from_iter(candidates);
        let is_suspect = kind.is_suspect();
        // What counts as confirmed must pass twice the bar.
        let scale = if is_suspect { multiplicity } else { 2.0 * multiplicity };
        for (curve, sizes) in candidates.iter().enumerate() {
            marks.add_windows(windows(curve, sizes, kind, scale));
            if is_suspect && sizes.len() >= BROAD.0 && is_broad(sizes.iter(), scale) {
                marks.add_series(curve, kind);
            }
        }
        if is_suspect && is_broad(candidates.iter().flatten(), 1.0) {
            (0..curves.len()).for_each(|curve| marks.add_series(curve, kind));
        }
    }
}

impl Candidate {
    fn new(point: &Point, noise: Noise, kind: Kind, threshold: f64) -> Self {
        let (old, new) = (Sorted::new(point.times.old_values()), point.times.new_values());
        let direction = kind.direction();
        let change = direction.along(kind.change(point));
        let is_minority = kind == Kind::SuspectMinority;
        let deviations = if is_minority { MINORITY_DEVIATIONS } else { DEVIATIONS };
        let mut floor = (deviations * noise.launches).max(DEVIATIONS * noise.runs);
        let mut assumed = noise.assumed;
        let excess = match kind {
            Kind::Slower | Kind::Faster if old.len() > 1 => 0.0,
            Kind::Slower | Kind::Faster => {
                floor = floor.max(CERTAIN.towards(Direction::Slower));
                new.iter().map(|&value| direction.along(value)).fold(f64::MAX, f64::min)
            }
            Kind::Suspect | Kind::SuspectMinority => {
                let slowest = old.values()[old.len() - 1 - old.len() / 10];
                match (kind, &new[..]) {
                    // The median of two moves with a single outlier.
                    (Kind::Suspect, &[a, b]) => a.min(b).min(change) - slowest,
                    (Kind::Suspect, [_, _, _, ..]) if old.len() > 2 => {
                        assumed /= 2.0;
                        change - slowest
                    }
                    _ => change - slowest,
                }
            }
        };
        // A very large change of the median is suspect even if some launches overlap.
        let counts = [old.len(), new.len()].map(|count| count.min(MOST_INDEPENDENT));
        let error =
            noise.launches * counts.map(stats::variance_of_median).iter().sum::<f64>().sqrt();
        let bar = (DEVIATIONS * error.max(noise.runs)).max(VERY_LARGE.towards(Direction::Slower));
        // Where launches are noisier than `MOST_NOISE`, such changes happen by chance.
        let applies = kind == Kind::Suspect && new.len() > 2 && noise.launches < MOST_NOISE;
        let (excess, floor) = match applies && change > bar {
            true => (change, 0.0),
            false => (excess, floor),
        };
        let excess = if change > threshold { excess } else { excess.min(0.0) };
        Self { change, excess, assumed, roughness: noise.roughness, floor }
    }

    fn passes(&self, (width, multiple): (usize, f64), kind: Kind, scale: f64) -> bool {
        let noise = self.assumed.max(self.roughness) * scale;
        let noise = if kind.is_suspect() { noise.min(MOST_NOISE) } else { noise };
        let single = if width == 1 { SINGLE_SIZE.towards(Direction::Slower) } else { 0.0 };
        self.excess > (multiple * noise).max(self.floor).max(single)
    }
}

fn windows(curve: usize, sizes: &[Candidate], kind: Kind, scale: f64) -> Vec<Evidence> {
    // Single sizes have spikes. One is never confirmed this way, and is no sign of two speeds.
    let least_width = if kind == Kind::Suspect { 1 } else { 2 };
    let widths = WIDTHS.into_iter().filter(|&(width, _)| width >= least_width);
    let each = widths.flat_map(|(width, multiple)| {
        let passes = move |size: &Candidate| size.passes((width, multiple), kind, scale);
        let passing = sizes.windows(width).enumerate().filter(move |(_, it)| it.iter().all(passes));
        passing.filter_map(move |(start, window)| {
            let change = central_mean(&mut Vec::from_iter(window.iter().map(|it| it.change)))?;
            Some(Evidence { curve, span: start..start + width, kind, change, excess: change })
        })
    });
    each.collect()
}

/// Whether most of the cases pass the bar for a whole series or run.
fn is_broad<'a>(cases: impl Iterator<Item = &'a Candidate> + Clone, scale: f64) -> bool {
    let count = cases.clone().count();
    let passing = cases.filter(|case| {
        let measured = BROAD_ERRORS * case.roughness / (count as f64).sqrt();
        case.excess > (scale * measured.max(BROAD.1 * case.assumed)).max(case.floor)
    });
    2 * passing.count() > count
}

fn noise_of(curve: &Curve, statistic: Statistic) -> Vec<Noise> {
    let each = curve.points.chunk_by(|a, b| a.is_large() == b.is_large()).flat_map(|points| {
        let steps = points.windows(2).map(|pair| pair[1].change - pair[0].change);
        // A step is between two changes, each of which is between two launches.
        let roughness = typical_step(steps).unwrap_or_default() / 2.0;
        let level = Values::mean_of(points.iter().map(|point| &point.times));
        let runs = SQRT_2 * level.variance_of_runs().unwrap_or_default().sqrt();
        let variances = points.iter().map(|point| stats::variance(&point.times.old_values()));
        let variances = Vec::from_iter(variances);
        points.iter().enumerate().map(move |(size, point)| {
            let near = variances.iter().take(size + NEIGHBOURS + 1);
            let near = near.skip(size.saturating_sub(NEIGHBOURS)).flatten();
            Noise {
                assumed: match statistic {
                    Statistic::Median => point.assumed_noise(),
                    Statistic::Tail => MOST_NOISE,
                },
                roughness: if variances[size].is_none() { roughness } else { 0.0 },
                launches: stats::mean(&Vec::from_iter(near.copied())).unwrap_or_default().sqrt(),
                runs,
            }
        })
    });
    each.collect()
}

/// A quantile, over all series, of the old launches' typical deviation at small or at large sizes.
fn across_series(curves: &[Curve], noise: &[Vec<Noise>], large: bool, quantile: f64) -> f64 {
    let each = curves.iter().zip(noise).filter_map(|(curve, noise)| {
        let sizes = curve.points.iter().zip(noise).filter(|(point, _)| point.is_large() == large);
        stats::median(sizes.map(|(_, noise)| noise.launches))
    });
    let each = Sorted::new(each.collect());
    let place = (quantile * each.len().saturating_sub(1) as f64) as usize;
    each.values().get(place).copied().unwrap_or_default()
}
