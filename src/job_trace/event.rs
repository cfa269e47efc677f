//! One event of a Chrome trace, and the steps that events mark.

use std::collections::BTreeMap;

use super::json::JsonValue;

pub struct TraceEvent<'a> {
    pub category: &'a str,
    pub pid: &'a str,
    pub tid: &'a str,
    pub start_us: f64,
    pub duration_us: f64,
    pub args: JsonValue<'a>,
}

impl<'a> TraceEvent<'a> {
    /// `None` unless it has a start and a duration.
    pub fn complete(event: JsonValue<'a>) -> Option<Self> {
        let [category, pid, tid, start, duration, args] =
            event.fields(["cat", "pid", "tid", "ts", "dur", "args"]);
        let time = |value: JsonValue| value.number().filter(|us: &f64| us.is_finite());
        Some(Self {
            category: category.text(),
            pid: pid.text(),
            tid: tid.text(),
            start_us: time(start)?,
            duration_us: time(duration)?,
            args,
        })
    }

    /// Kineto draws annotations a second time, on the device's stream.
    pub fn is_device_copy(&self) -> bool {
        self.category.starts_with("gpu_")
    }
}

/// The start and end of each `ProfilerStep#N`.
#[derive(Default)]
pub struct StepMarks(BTreeMap<u64, [f64; 2]>);

/// The marked steps taken together.
#[derive(Clone, Copy)]
pub struct MarkedSteps {
    pub count: u32,
    pub start_us: f64,
    pub end_us: f64,
}

impl StepMarks {
    pub const PREFIX: &str = "ProfilerStep#";

    pub fn add(&mut self, number: &str, event: &TraceEvent) {
        if let Some(number) = number.parse().ok().filter(|_| !event.is_device_copy()) {
            self.0.entry(number).or_insert([event.start_us, event.start_us + event.duration_us]);
        }
    }

    /// The last `step()` of a loop opens one more step, which ends with the profiler. That one has
    /// no call, so it is left out. Steps without calls stay if the trace has others like them,
    /// as with gradient accumulation, and this one is about as long.
    pub fn whole(&self, call_starts_us: impl Iterator<Item = f64>) -> Option<MarkedSteps> {
        let mut steps = Vec::from_iter(self.0.values().copied());
        steps.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let mut has_calls = vec![false; steps.len()];
        for start in call_starts_us {
            if let Some(step) = steps.partition_point(|step| step[0] <= start).checked_sub(1) {
                has_calls[step] = true;
            }
        }
        let (&[start, end], earlier) = steps.split_last()?;
        let mut without_calls = earlier.iter().zip(&has_calls).filter(|(_, has)| !**has);
        let is_like_others = without_calls.any(|([from, to], _)| end - start > (to - from) / 2.0);
        if !has_calls[earlier.len()] && !is_like_others {
            steps.pop();
        }
        let (first, last) = (steps.first()?, steps.last()?);
        Some(MarkedSteps { count: steps.len() as u32, start_us: first[0], end_us: last[1] })
    }
}
