//! Axes whose ticks fall on round values and are written in human units.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::Value;
use crate::model::units;

const MOST_SIZE_TICKS: u32 = 7;
const MOST_COUNTED_TICKS: usize = 12;

/// With two replicates an interval can span decades, and would flatten every line.
const WIDEST_INTERVAL_SHOWN: f64 = 1.5;

#[derive(Clone, Copy)]
pub enum Unit {
    Microseconds,
    Percent,
    Factor,
    Plain,
}

#[derive(Clone)]
pub struct Axis {
    ends: Range<f64>,
    logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Unit {
    fn write(self, value: f64) -> String {
        match self {
            Self::Microseconds if value >= 1e6 => format!("{} s", units::stored(value / 1e6)),
            Self::Microseconds if value >= 1e3 => format!("{} ms", units::stored(value / 1e3)),
            Self::Microseconds if value > 0.0 => format!("{} us", units::stored(value)),
            Self::Percent if value != 0.0 => format!("{:+}%", units::stored(value)),
            Self::Factor if value != 0.0 => format!("{}x", units::stored(value)),
            _ => units::stored(value).to_string(),
        }
    }
}

impl Axis {
    /// Message sizes, with ticks on powers of two.
    pub fn sizes(sizes: impl Iterator<Item = u64>) -> Self {
        let (least, most) = extremes(sizes.filter(|&size| size > 0).map(|size| size as f64));
        let powers = least.log2().ceil() as u32..=most.log2().floor().min(63.0) as u32;
        let step = (powers.clone().count() as u32).div_ceil(MOST_SIZE_TICKS).max(1);
        let mut ticks: Vec<_> = powers.step_by(step as usize).map(|power| 1 << power).collect();
        if ticks.len() < 2 {
            ticks = vec![least as u64, most as u64];
            ticks.dedup();
        }
        let margin = if least < most { (most / least).powf(0.03) } else { 2.0 };
        Self {
            ends: least / margin..most * margin,
            logarithmic: true,
            ticks: ticks.into_iter().map(|size| (size as f64, units::exact_size(size))).collect(),
        }
    }

    /// Device counts, with a tick on each one that has room for it.
    pub fn counts(counts: impl Iterator<Item = u32>) -> Self {
        let mut counts = Vec::from_iter(counts.map(f64::from));
        counts.sort_by(f64::total_cmp);
        let (least, most) = extremes(counts.iter().copied());
        let margin =
            if least < most { (most / least).powf(1.0 / MOST_COUNTED_TICKS as f64) } else { 2.0 };
        counts.dedup_by(|next, kept| *next < *kept * margin);
        Self {
            ends: least / margin..most * margin,
            logarithmic: true,
            ticks: counts.into_iter().map(|count| (count, count.to_string())).collect(),
        }
    }

    /// Ticks on powers of ten, and between them where there is room.
    pub fn logarithmic<'a>(values: impl Iterator<Item = &'a Value>, unit: Unit) -> Self {
        let (least, most) = extremes(values.flat_map(reach).filter(|&value| value > 0.0));
        let (mut least, mut most) = (least / 1.15, most * 1.15);
        let leads: &[f64] = match most / least {
            ..3.0 => &[1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0],
            ..2000.0 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let powers = least.log10().floor() as i32..=most.log10().ceil() as i32;
        let round = powers.flat_map(|power| leads.iter().map(move |lead| lead * 10f64.powi(power)));
        if most / least < 10.0 {
            least = round.clone().rfind(|&tick| tick <= least).unwrap_or(least);
            most = round.clone().find(|&tick| tick >= most).unwrap_or(most);
        }
        let ticks = round.filter(|tick| (least..=most).contains(tick));
        let ticks = ticks.map(|tick| (tick, unit.write(tick))).collect();
        Self { ends: least..most, logarithmic: true, ticks }
    }

    /// For ratios, on which twice and half are equally far from 1. It spans at least `factor`
    /// either way.
    pub fn ratios<'a>(values: impl Iterator<Item = &'a Value>, factor: f64) -> Self {
        let ends = [1.0 / factor, factor].map(|value| Value {
            value,
            interval: None,
            hover: String::new(),
        });
        let values = Vec::from_iter(values.cloned().chain(ends));
        Self::logarithmic(values.iter(), Unit::Factor)
    }

    /// The numbers from 1 to `count`.
    pub fn counted(count: usize) -> Self {
        let ticks = (1..=count).step_by(count.div_ceil(MOST_COUNTED_TICKS).max(1));
        let ticks = ticks.map(|number| (number as f64, number.to_string())).collect();
        Self { ends: 0.5..count as f64 + 0.5, logarithmic: false, ticks }
    }

    /// It spans `at_least`, whatever the values.
    pub fn linear<'a>(
        values: impl Iterator<Item = &'a Value>,
        at_least: [f64; 2],
        unit: Unit,
    ) -> Self {
        let (least, most) = extremes(values.flat_map(reach).chain(at_least));
        let most = if least < most { most } else { 1.0 };
        let finest = (most - least) / 7.0;
        let power = 10f64.powf(finest.log10().floor());
        let lead = [1.0, 2.0, 5.0].into_iter().find(|lead| lead * power >= finest);
        let step = lead.unwrap_or(10.0) * power;
        let [first, last] = [(least / step).floor(), (most / step).ceil()];
        let ticks = (first as i64..=last as i64).map(|count| count as f64 * step);
        Self {
            ends: first * step..last * step,
            logarithmic: false,
            ticks: ticks.map(|tick| (tick, unit.write(tick))).collect(),
        }
    }

    /// A logarithmic axis has no position for zero.
    pub(super) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.logarithmic)
    }
}

/// The values that an axis must reach to show this one.
fn reach(value: &Value) -> [f64; 3] {
    let (middle, (low, high)) = (value.value, value.interval.unwrap_or((value.value, value.value)));
    let slack = middle.abs() * (WIDEST_INTERVAL_SHOWN - 1.0);
    [middle, low.max(middle - slack / WIDEST_INTERVAL_SHOWN), high.min(middle + slack)]
}

fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let pairs = values.filter(|value| value.is_finite()).map(|value| (value, value));
    pairs.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0))
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let scaled = |value: f64| if self.logarithmic { value.ln() } else { value };
        let Range { start, end } = self.ends;
        let share =
            (scaled(value.clamp(start, end)) - scaled(start)) / (scaled(end) - scaled(start));
        from + (share * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|&(tick, _)| tick);
        if hint.weight().allow_light_points() { Vec::new() } else { ticks.collect() }
    }

    fn range(&self) -> Range<f64> {
        self.ends.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.ticks.into_iter().map(|(_, label)| label).collect()
    }

    fn values<const N: usize>(values: [f64; N]) -> [Value; N] {
        values.map(|value| Value { value, interval: None, hover: String::new() })
    }

    #[test]
    fn ticks_are_round_and_there_are_always_two() {
        let times = |us| labels(Axis::logarithmic(values::<2>(us).iter(), Unit::Microseconds));
        assert_eq!(times([0.0, 31.0]), ["25 us", "30 us", "40 us"]);
        assert_eq!(times([0.7, 20_000.0]), ["1 us", "10 us", "100 us", "1 ms", "10 ms"]);
        assert_eq!(labels(Axis::sizes([0, 1024, 4096].into_iter())), ["1 KiB", "2 KiB", "4 KiB"]);
        assert_eq!(labels(Axis::sizes([600, 1000].into_iter())), ["600 B", "1000 B"]);
        assert_eq!(
            labels(Axis::linear(values([0.25]).iter(), [0.0; 2], Unit::Plain)),
            ["0", "0.05", "0.1", "0.15", "0.2", "0.25"]
        );
    }

    #[test]
    fn a_value_is_placed_by_its_logarithm_and_never_outside() {
        let axis = Axis { ends: 1.0..100.0, logarithmic: true, ticks: Vec::new() };
        assert_eq!([0.0, 10.0, 1e9].map(|value| axis.map(&value, (0, 200))), [0, 100, 200]);
    }
}
