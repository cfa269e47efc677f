//! With one replicate on each side there is no variance, only the roughness of the curve.

use std::f64::consts::SQRT_2;

use super::{Curve, Direction, Move, Point, Student, Threshold, median, roughness};

/// Two launches of one setup often differ by less than this at every size...
const LARGE_SHIFT: Threshold = Threshold { percent: 25.0 };
/// ...and by less than this at some sizes, against the rest of the curve.
const LARGE_BUMP: Threshold = Threshold { percent: 15.0 };
/// In units of roughness, what each of some adjacent sizes must show, and all of them together.
const EACH: f64 = 3.0;
const TOGETHER: f64 = 8.0;

pub fn moves(curves: &[Curve], threshold: Threshold) -> Vec<Move> {
    let student = &mut Student::default();
    let mut noise = |curves: &[Curve]| {
        let pairs = curves.iter().flat_map(|curve| curve.windows(2));
        let steps = pairs.map(|pair| (pair[1].change - pair[0].change).abs() / SQRT_2);
        roughness(steps.collect(), |alpha| student.critical(f64::INFINITY, alpha)).unwrap_or(0.0)
    };
    let usual = noise(curves);
    let each = curves.iter().flat_map(|curve| {
        let noise = noise(std::slice::from_ref(curve)).max(usual);
        Direction::BOTH.map(|direction| stretches(curve, noise, direction, threshold))
    });
    each.flatten().collect()
}

fn stretches(curve: &[Point], noise: f64, direction: Direction, threshold: Threshold) -> Vec<Move> {
    let level = direction.along(median(curve.iter().map(|point| point.change)));
    let least = threshold.towards(direction).max(LARGE_BUMP.towards(direction));
    let large = (level.max(0.0) + least).min(least.max(LARGE_SHIFT.towards(direction)));
    let change = |point: &Point| direction.along(point.change);
    let is_raised = |point: &Point| change(point) > large.max(noise);
    let is_clear = |point: &Point| change(point) > large.max(EACH * noise);
    let stands_out = |points: &[Point]| {
        let total: f64 = points.iter().map(change).sum();
        points.len() > 1 && total / (points.len() as f64).sqrt() > TOGETHER * noise
    };

    let mut start = 0;
    let found = curve.chunk_by(|a, b| is_raised(a) == is_raised(b)).filter_map(|stretch| {
        start += stretch.len();
        stretch.split(|point| !is_clear(point)).find(|clear| stands_out(clear))?;
        Move::within(curve, start - stretch.len()..start, direction, threshold)
    });
    found.collect()
}
