//! The times of one case in one group, in memory that does not grow with the calls.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;

use crate::model::units::stored;
use crate::model::{SlowCall, SoakTimes, SoakWindow};

/// Percentiles are then within 0.4%, and a histogram takes about 30 KB.
const DIGITS: u8 = 2;
/// Of the histogram that is stored.
const BUCKETS_PER_DOUBLING: f64 = 8.0;
const SLOWEST_CALLS: usize = 10;
/// Windows start short, so that a soak that is cut short has some too. Until it has its full width,
/// each is this share of the time so far.
const EARLY_WINDOW_SHARE: f64 = 1.0 / 20.0;
const SHORTEST_WINDOW_S: f64 = 0.1;

/// Of picoseconds, since a call of a batch can take a fraction of a microsecond.
struct TimeHistogram {
    counts: Histogram<u64>,
    /// The exact extremes.
    min_us: f64,
    max_us: f64,
}

impl TimeHistogram {
    fn new() -> Self {
        let counts = Histogram::new(DIGITS).expect("a valid number of digits");
        Self { counts, min_us: f64::INFINITY, max_us: 0.0 }
    }

    fn add(&mut self, us: f64) {
        self.counts.record((us * 1e6) as u64).expect("the histogram grows as needed");
        (self.min_us, self.max_us) = (self.min_us.min(us), self.max_us.max(us));
    }

    fn us_at(&self, value: u64) -> f64 {
        stored((self.counts.median_equivalent(value) as f64 / 1e6).clamp(self.min_us, self.max_us))
    }

    fn quantile(&self, fraction: f64) -> Option<f64> {
        (!self.counts.is_empty()).then(|| self.us_at(self.counts.value_at_quantile(fraction)))
    }
}

pub struct CaseTimes {
    all: TimeHistogram,
    window_width_s: f64,
    closed: Vec<SoakWindow>,
    /// The open window, and its start.
    window: TimeHistogram,
    window_start_s: f64,
    /// The slowest first.
    pub slowest: Vec<SlowCall>,
}

impl CaseTimes {
    pub fn new(window_width_s: f64) -> Self {
        let (all, window) = (TimeHistogram::new(), TimeHistogram::new());
        let (closed, slowest) = Default::default();
        Self { all, window_width_s, closed, window, window_start_s: 0.0, slowest }
    }

    pub fn add(&mut self, at_s: f64, us: f64) {
        let width_s = (EARLY_WINDOW_SHARE * at_s).max(SHORTEST_WINDOW_S).min(self.window_width_s);
        if at_s >= self.window_start_s + width_s || self.window.counts.is_empty() {
            self.closed.extend(self.open_window());
            self.window.counts.reset();
            (self.window.min_us, self.window.max_us, self.window_start_s) = (us, us, at_s);
        }
        self.all.add(us);
        self.window.add(us);
    }

    /// Keeps the call if it is among the slowest.
    pub fn offer(&mut self, us: f64, call: impl FnOnce() -> SlowCall) {
        let place = self.slowest.partition_point(|kept| kept.duration_us >= us);
        if place < SLOWEST_CALLS {
            self.slowest.insert(place, call());
            self.slowest.truncate(SLOWEST_CALLS);
        }
    }

    fn open_window(&self) -> Option<SoakWindow> {
        Some(SoakWindow {
            at_s: stored(self.window_start_s),
            samples: self.window.counts.len(),
            median_us: self.window.quantile(0.5)?,
            max_us: stored(self.window.max_us),
        })
    }

    pub fn windows(&self) -> Vec<SoakWindow> {
        self.closed.iter().copied().chain(self.open_window()).collect()
    }

    pub fn median_us(&self) -> Option<f64> {
        self.all.quantile(0.5)
    }

    pub fn figures(&self) -> Option<SoakTimes> {
        Some(SoakTimes {
            min_us: stored(self.all.min_us),
            median_us: self.median_us()?,
            p95_us: self.all.quantile(0.95)?,
            p99_us: self.all.quantile(0.99)?,
            p999_us: self.all.quantile(0.999)?,
            max_us: stored(self.all.max_us),
        })
    }

    pub fn histogram(&self) -> Vec<(f64, u64)> {
        let mut buckets = BTreeMap::new();
        for fine in self.all.counts.iter_recorded() {
            let bucket = self.all.us_at(fine.value_iterated_to()).log2() * BUCKETS_PER_DOUBLING;
            *buckets.entry(bucket.floor() as i32).or_default() += fine.count_at_value();
        }
        let from_us = |bucket: i32| stored((f64::from(bucket) / BUCKETS_PER_DOUBLING).exp2());
        buckets.into_iter().map(|(bucket, count)| (from_us(bucket), count)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_of_calls_keeps_few_windows_and_the_one_slow_call() {
        const WEEK_S: f64 = 7.0 * 86_400.0;
        const CALLS: u64 = 100_000;
        let mut times = CaseTimes::new(WEEK_S / 120.0);
        for call in 0..CALLS {
            let at_s = WEEK_S * (call as f64 / CALLS as f64).powi(3);
            let us = if call == 777 { 3000.0 } else { 10.0 + (call % 100) as f64 / 100.0 };
            times.add(at_s, us);
            times.offer(us, || SlowCall {
                at_s,
                call,
                duration_us: us,
                slowest_rank: 0,
                blame: None,
            });
        }
        let (figures, windows) = (times.figures().unwrap(), times.windows());
        assert!((figures.median_us / 10.5 - 1.0).abs() < 0.004, "{figures:?}");
        assert_eq!((figures.min_us, figures.max_us), (10.0, 3000.0));
        assert_eq!((times.slowest.len(), times.slowest[0].call), (SLOWEST_CALLS, 777));
        assert!(windows.len() < 350, "{}", windows.len());
        assert_eq!(windows.iter().filter(|window| window.max_us == 3000.0).count(), 1);
        assert_eq!(windows.iter().map(|window| window.samples).sum::<u64>(), CALLS);
        assert_eq!(times.histogram().iter().map(|(_, count)| count).sum::<u64>(), CALLS);
    }
}
