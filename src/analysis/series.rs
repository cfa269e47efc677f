//! The few figures that describe a whole curve.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CaseSummary, stats};
use crate::model::units::stored;
use crate::model::{CaseKey, Status};

pub struct Series<'a> {
    /// With no size.
    pub key: CaseKey,
    /// By rising size.
    pub cases: Vec<&'a CaseSummary>,
    pub figures: SeriesFigures,
}

/// The columns of `series.csv` after the identifying ones. They come from `ok` cases only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeriesFigures {
    pub cases: usize,
    pub ok_cases: usize,
    /// The least median.
    pub latency_floor_us: Option<f64>,
    pub peak_busbw_gb_per_s: Option<f64>,
    /// The message size of that peak.
    pub peak_bytes: Option<u64>,
    /// The smallest message that reaches half of the peak.
    pub half_peak_bytes: Option<u64>,
    /// The geometric mean.
    pub mean_speedup: Option<f64>,
    pub note: String,
}

impl<'a> Series<'a> {
    pub fn all(cases: &'a [CaseSummary]) -> Vec<Self> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        cases.iter().for_each(|case| all.entry(case.key.series()).or_default().push(case));
        all.into_iter().map(|(key, cases)| Self::new(key, cases)).collect()
    }

    fn new(key: CaseKey, mut cases: Vec<&'a CaseSummary>) -> Self {
        cases.sort_by_key(|case| case.key.message_bytes);
        let ok = || cases.iter().filter(|case| case.figures.status == Status::Ok);
        let busbw =
            || ok().filter_map(|case| Some((case.key.message_bytes, case.figures.busbw_gb_per_s?)));
        let peak = busbw().map(|(_, busbw)| busbw).reduce(f64::max);
        // With one rank the bus bandwidth is zero, and so there is no peak.
        let first_to_reach = |share: f64| {
            let level = peak.filter(|&peak| peak > 0.0)? * share;
            busbw().find(|&(_, busbw)| busbw >= level).map(|(bytes, _)| bytes)
        };
        let speedups: Vec<_> = ok().filter_map(|case| case.figures.speedup).collect();
        let figures = SeriesFigures {
            cases: cases.len(),
            ok_cases: ok().count(),
            latency_floor_us: ok().filter_map(|case| case.figures.median_us).reduce(f64::min),
            peak_busbw_gb_per_s: peak,
            peak_bytes: first_to_reach(1.0),
            half_peak_bytes: first_to_reach(0.5),
            mean_speedup: stats::geometric_mean(&speedups).map(stored),
            note: cases[0].figures.note.clone(),
        };
        Self { key, cases, figures }
    }
}
