//! Sums up and compares what it costs to start each group's communicator.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::stats;
use crate::model::{StartupFigure, StartupRow, Verdict, units};

/// A change must pass both an amount and a part of the smaller value.
const LEAST_TIME_US: f64 = 100_000.0;
const LEAST_TIME_PART: f64 = 0.25;
const LEAST_BYTES: f64 = (32 << 20) as f64;
const LEAST_BYTES_PART: f64 = 0.1;
/// The chance that noise alone gives any regression in a diff.
const FALSE_ALARMS: f64 = 0.01;

/// The first launch of one variant's group in each replicate. A later one repeats it, or follows
/// a failure and has fewer cases.
pub struct GroupStartup<'a>(BTreeMap<u32, &'a StartupRow>);

/// One figure of one group in two runs. Field names are those of the JSON.
#[derive(Clone, Debug, Serialize)]
pub struct StartupChange {
    /// That of the new run.
    pub variant: String,
    pub num_devices: u32,
    pub ranks: String,
    pub figure: StartupFigure,
    /// Medians over the replicates that both runs have.
    pub old: f64,
    pub new: f64,
    pub replicates: usize,
    pub verdict: Verdict,
}

impl<'a> GroupStartup<'a> {
    /// By size, then in the order in which they first ran.
    pub fn all(rows: impl IntoIterator<Item = &'a StartupRow>) -> Vec<Self> {
        let (mut places, mut all) = (BTreeMap::new(), Vec::<Self>::new());
        for row in rows {
            let place = *places.entry((&row.variant, &row.ranks)).or_insert(all.len());
            if place == all.len() {
                all.push(Self(BTreeMap::new()));
            }
            all[place].0.entry(row.replicate).or_insert(row);
        }
        all.sort_by_key(|group| group.first().num_devices);
        all
    }

    pub fn first(&self) -> &'a StartupRow {
        self.0.values().next().expect("a group has a row")
    }

    pub fn values(&self, figure: StartupFigure) -> impl Iterator<Item = f64> {
        self.0.values().filter_map(move |row| figure.of(row))
    }

    /// Replicates of one number start with the same case, and both first ones start cold.
    fn pairs(&self, new: &Self, figure: StartupFigure) -> Vec<[f64; 2]> {
        let pair = |(replicate, old): (_, &&StartupRow)| {
            let new = new.0.get(replicate)?;
            let is_alike = figure != StartupFigure::FirstCallUs || old.first_case == new.first_case;
            is_alike.then_some([figure.of(old)?, figure.of(new)?])
        };
        self.0.iter().filter_map(pair).collect()
    }
}

/// Groups match by their ranks, and by their variant unless each side has only one.
pub fn compare(rows: [&[StartupRow]; 2]) -> Vec<StartupChange> {
    let has_variants = rows.iter().any(|rows| rows.iter().any(|it| it.variant != rows[0].variant));
    let key = |group: &GroupStartup<'_>| {
        let row = group.first();
        (has_variants.then(|| row.variant.clone()), row.ranks.clone())
    };
    let [old, new] = rows.map(GroupStartup::all);
    let old = BTreeMap::from_iter(old.iter().map(|group| (key(group), group)));
    let mut tests = Vec::new();
    for (old, new) in new.iter().filter_map(|new| Some((old.get(&key(new))?, new))) {
        tests.extend(StartupFigure::ALL.map(|it| (new.first(), it, old.pairs(new, it))));
    }
    tests.retain(|(.., pairs)| !pairs.is_empty());
    let chance = FALSE_ALARMS / tests.len() as f64;
    let changes = tests.into_iter().map(|(row, figure, pairs)| {
        let median = |side: usize| stats::median(pairs.iter().map(|pair| pair[side]));
        let [old, new] = [0, 1].map(|side| units::stored(median(side).expect("there is a pair")));
        let verdict = match () {
            () if !matters(figure, old, new) => Verdict::Unchanged,
            () if chance_of(&pairs, (new - old).signum()) > chance => Verdict::Inconclusive,
            () if new > old => Verdict::Regression,
            () => Verdict::Improvement,
        };
        let StartupRow { variant, num_devices, ranks, .. } = row.clone();
        let replicates = pairs.len();
        StartupChange { variant, num_devices, ranks, figure, old, new, replicates, verdict }
    });
    changes.collect()
}

fn matters(figure: StartupFigure, old: f64, new: f64) -> bool {
    let (amount, part) = match figure.is_time() {
        true => (LEAST_TIME_US, LEAST_TIME_PART),
        false => (LEAST_BYTES, LEAST_BYTES_PART),
    };
    (new - old).abs() >= amount.max(part * old.min(new))
}

/// How likely noise gives such differences in that direction, by the paired t-test.
fn chance_of(pairs: &[[f64; 2]], direction: f64) -> f64 {
    let differences = Vec::from_iter(pairs.iter().map(|[old, new]| direction * (new - old)));
    let count = differences.len() as f64;
    let chance = || {
        let t = stats::mean(&differences)? / (stats::variance(&differences)? / count).sqrt();
        // Memory is often the same in every launch.
        let t = t.min(f64::from(f32::MAX));
        Some(StudentsT::new(0.0, 1.0, count - 1.0).ok()?.sf(t))
    };
    chance().unwrap_or(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(init_ms: impl IntoIterator<Item = f64>) -> Vec<StartupRow> {
        let row = |(ms, replicate): (f64, u32)| StartupRow {
            launch: replicate,
            replicate,
            variant: "default".into(),
            num_devices: 2,
            ranks: "0-1".into(),
            init_us: ms * 1e3,
            first_call_us: None,
            first_case: String::new(),
            device_memory_bytes: None,
            host_memory_bytes: None,
        };
        init_ms.into_iter().zip(1..).map(row).collect()
    }

    #[test]
    fn a_change_must_be_large_in_both_senses_and_hold_over_the_replicates() {
        for (old, new, verdict) in [
            (&[900.0, 510.0, 500.0][..], &[1900.0, 1500.0, 1530.0][..], Verdict::Regression),
            (&[1500.0, 1500.0], &[500.0, 500.0], Verdict::Improvement),
            (&[1.0, 1.1, 1.0], &[50.0, 51.0, 50.0], Verdict::Unchanged),
            (&[5000.0, 5001.0, 5002.0], &[5500.0, 5501.0, 5502.0], Verdict::Unchanged),
            (&[500.0, 510.0, 500.0], &[500.0, 9000.0, 505.0], Verdict::Unchanged),
            (&[500.0, 510.0, 500.0], &[500.0, 1500.0, 900.0], Verdict::Inconclusive),
            (&[500.0], &[5000.0], Verdict::Inconclusive),
        ] {
            let [old_rows, new_rows] = [old, new].map(|ms| rows(ms.iter().copied()));
            assert_eq!(compare([&old_rows, &new_rows])[0].verdict, verdict, "{old:?} {new:?}");
        }
    }

    #[test]
    fn noise_of_any_size_is_seldom_a_regression() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let alarms = (0..2000).filter(|run| {
            let mut launches = || rows((0..2 + run % 5).map(|_| 1000.0 * (2.0 * rng.f64()).exp()));
            compare([&launches(), &launches()])[0].verdict == Verdict::Regression
        });
        assert!(alarms.count() <= 30);
    }
}
