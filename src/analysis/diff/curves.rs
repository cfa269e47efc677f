//! Turns the matched cases into the curves of logarithms that the method judges.

use std::collections::{BTreeSet, HashMap};

use super::matching::Pair;
use super::measured::Times;
use super::method::{Curve, Design, Point, Values};
use super::{CaseDiff, Measured};
use crate::model::{CaseId, Status, Verdict};

pub struct Curves<'a> {
    /// The cases that their times decide, each with its place among all cases.
    series: Vec<Vec<(usize, [&'a Measured; 2])>>,
    /// The medians of each earlier run.
    earlier: Vec<HashMap<CaseId, f64>>,
    design: Design,
}

impl<'a> Curves<'a> {
    /// `cases` are the pairs of `series`, in order.
    pub fn new(
        series: &[Vec<Pair<'a>>],
        cases: &[CaseDiff],
        earlier: &[&[Measured]],
        design: Design,
    ) -> Self {
        // An unfinished case is never judged by a single replicate.
        let usable = |case: &&Measured| case.status != Status::Pending || case.times_us.len() > 1;
        let mut places = 0..;
        let series = series.iter().map(|pairs| {
            let timed = pairs.iter().zip(&mut places).filter_map(|([old, new], place)| {
                let is_open = cases[place].verdict == Verdict::Inconclusive;
                is_open.then_some((place, [old.filter(usable)?, new.filter(usable)?]))
            });
            timed.collect()
        });
        let earlier = earlier.iter().map(|run| {
            run.iter().filter_map(|case| Some((case.id, logarithm(case.median_us?)?))).collect()
        });
        Self { series: series.collect(), earlier: earlier.collect(), design }
    }

    /// The old and the new case at each place.
    pub fn pairs(&self) -> HashMap<usize, [&'a Measured; 2]> {
        self.series.iter().flatten().copied().collect()
    }

    pub fn medians(&self) -> Vec<Curve> {
        self.curves(|case| case.times_us.clone(), &self.earlier)
    }

    /// One percentile of each replicate over its median, which a slow launch does not change.
    pub fn tails(&self, tail: usize) -> Vec<Curve> {
        let ratios = |case: &Measured| {
            if case.tails_us[tail].is_empty() {
                return Times::new();
            }
            let medians = HashMap::<u32, f64>::from_iter(case.times_us.iter().copied());
            let tails = case.tails_us[tail].iter();
            tails.filter_map(|&(number, us)| Some((number, us / medians.get(&number)?))).collect()
        };
        self.curves(ratios, &[])
    }

    fn curves(
        &self,
        times_of: impl Fn(&Measured) -> Times,
        earlier: &[HashMap<CaseId, f64>],
    ) -> Vec<Curve> {
        let cases = self.series.iter().flatten().flat_map(|(_, pair)| pair);
        let numbers = cases.flat_map(|case| &case.times_us).map(|&(number, _)| number);
        let numbers = Vec::from_iter(BTreeSet::from_iter(numbers));
        // Replicates with the same number get the same place in every case and on both sides.
        let by_place = |case: &Measured| {
            let mut values = Vec::new();
            for (number, us) in times_of(case) {
                let place = numbers.partition_point(|&other| other < number);
                values.resize(values.len().max(place + 1), None);
                values[place] = logarithm(us);
            }
            values
        };
        let curves = self.series.iter().filter_map(|cases| {
            let points = cases.iter().filter_map(|&(place, [old, new])| {
                let runs = earlier.iter().map(|run| run.get(&old.id).copied()).collect();
                let times = Values { old: by_place(old), new: by_place(new), runs };
                Point::new(place, new.key.total_bytes().unwrap_or_default(), times, self.design)
            });
            let curve = Curve { launch: cases.first()?.1[1].launch, points: points.collect() };
            (!curve.points.is_empty()).then_some(curve)
        });
        curves.collect()
    }
}

/// A log may round a time to zero, which has none.
fn logarithm(us: f64) -> Option<f64> {
    Some(us.ln()).filter(|value| value.is_finite())
}
