//! One soak's record with what follows from it, in figures and in sentences.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;

use super::words;
use crate::analysis::soak::{Drift, StallPeriod};
use crate::model::text::count;
use crate::model::units::rough_time;
use crate::model::{CaseId, CaseKey, DEFAULT_VARIANT, SoakRecord, Stack, StallBlame};
use crate::store::Run;

/// The kinds of stall, and the drifting cases, that get a sentence each.
const MOST_SENTENCES: usize = 4;

/// Field names are those of the JSON.
#[derive(Serialize)]
pub struct SoakFindings<'a> {
    pub title: String,
    /// The first says how many calls were checked, and how many were wrong.
    pub findings: Vec<String>,
    calls: u64,
    wrong_calls: u64,
    stalls: u64,
    period: Option<StallPeriod>,
    /// Of each case that ran long enough to tell, the largest change first.
    pub drifts: Vec<Drift>,
    #[serde(flatten)]
    pub record: SoakRecord,
    #[serde(skip)]
    keys: HashMap<CaseId, &'a CaseKey>,
    #[serde(skip)]
    nodes: Vec<&'a Stack>,
}

impl<'a> SoakFindings<'a> {
    /// The soaks with wrong calls come first, then those with the longest stalls.
    pub fn all(run: &'a Run, records: Vec<SoakRecord>) -> Vec<Self> {
        let keys: HashMap<_, _> = run.cases.iter().map(|case| (case.id, &case.key)).collect();
        let has_several_launches = records.iter().any(|it| it.launch != records[0].launch);
        let each = records.into_iter().map(|record| {
            let drifts = record.cases.iter().filter_map(|it| Drift::of(it.case_id, &it.windows));
            let mut drifts = Vec::from_iter(drifts);
            drifts.sort_by(|a, b| b.change_percent.abs().total_cmp(&a.change_percent.abs()));
            let own =
                record.cases.iter().filter_map(|it| Some((it.case_id, *keys.get(&it.case_id)?)));
            let mut title = format!("Soak of ranks {}", record.ranks);
            title.extend(
                (record.variant != DEFAULT_VARIANT).then(|| format!(", {}", record.variant)),
            );
            title.extend(has_several_launches.then(|| format!(", launch {}", record.launch)));
            let mut soak = Self {
                title,
                findings: Vec::new(),
                calls: record.calls(),
                wrong_calls: record.wrong_calls(),
                stalls: record.stalls(),
                period: StallPeriod::find([&record.longest_stalls, &record.first_stalls]),
                drifts,
                keys: own.collect(),
                nodes: run.manifest.nodes.iter().filter(|it| it.is_of(&record.variant)).collect(),
                record,
            };
            soak.findings = [soak.of_calls(), soak.of_stalls(), soak.of_drift()].concat();
            soak
        });
        let mut all = Vec::from_iter(each);
        let longest_us =
            |soak: &Self| soak.record.longest_stalls.first().map_or(0.0, |it| it.lost_us);
        all.sort_by(|a, b| {
            b.wrong_calls.cmp(&a.wrong_calls).then(longest_us(b).total_cmp(&longest_us(a)))
        });
        all
    }

    pub fn key(&self, case: CaseId) -> Option<&'a CaseKey> {
        self.keys.get(&case).copied()
    }

    pub fn name(&self, case: CaseId) -> String {
        self.key(case).map_or(case.to_string(), CaseKey::to_string)
    }

    pub fn blame(&self, blame: &StallBlame) -> String {
        words::blame(blame, &self.nodes)
    }

    fn of_calls(&self) -> Vec<String> {
        let record = &self.record;
        let (calls, elapsed) = (count(self.calls, "call"), words::clock(record.elapsed_s));
        let mut all = vec![match self.wrong_calls {
            0 => format!("{calls} in {elapsed}, each checked and none wrong."),
            wrong => format!("{calls} in {elapsed}, each checked and {wrong} WRONG."),
        }];
        if !record.complete {
            let planned = Duration::try_from_secs_f64(record.planned_s).unwrap_or_default();
            let planned = humantime::format_duration(planned);
            let why = record.reason.as_deref().unwrap_or("it is still running, or was killed");
            all.push(format!("It has not run for its {planned}: {why}."));
        }
        let first = record.first_wrong_calls.first();
        all.extend(
            first.map(|it| format!("The first, in {}: {}.", self.name(it.case_id), it.reason)),
        );
        all
    }

    fn of_stalls(&self) -> Vec<String> {
        let record = &self.record;
        let Some(longest) = record.longest_stalls.first() else { return vec!["No stall.".into()] };
        let mut all = vec![format!(
            "{} lost {}. The longest lost {} after {}: {}.",
            count(self.stalls, "stall"),
            rough_time(record.stall_counts.iter().map(|it| it.lost_us).sum()),
            rough_time(longest.lost_us),
            words::clock(longest.at_s),
            self.blame(&longest.blame),
        )];
        let kinds = record.stall_counts.iter().take(MOST_SENTENCES).filter(|_| self.stalls > 1);
        all.extend(kinds.map(|kind| {
            let why = words::cause(kind.cause, &words::ranks(kind.rank.as_slice()));
            format!(
                "{} of up to {}: {why}.",
                count(kind.stalls, "stall"),
                rough_time(kind.longest_us)
            )
        }));
        all.extend(match &self.period {
            Some(period) => {
                let who = words::ranks(period.rank.as_slice());
                let why = period.cause.filter(|_| !who.is_empty()).map(|it| words::cause(it, &who));
                Some(format!(
                    "A stall comes every {} ({} seen, of about {} each){}.",
                    words::clock(period.period_s),
                    period.stalls,
                    rough_time(period.median_lost_us),
                    why.map(|why| format!(": {why}")).unwrap_or_default(),
                ))
            }
            None => (self.stalls > 1).then(|| "The stalls show no period.".into()),
        });
        all
    }

    fn of_drift(&self) -> Vec<String> {
        let clear = self.drifts.iter().filter(|drift| drift.is_clear);
        let mut all = Vec::from_iter(clear.clone().take(MOST_SENTENCES).map(|drift| {
            format!(
                "Drift of {} in {}: from {} in the first quarter to {} in the last.",
                words::change(drift),
                self.name(drift.case_id),
                rough_time(drift.first_us),
                rough_time(drift.last_us),
            )
        }));
        let untold = self.record.cases.len() - self.drifts.len();
        match clear.count().checked_sub(MOST_SENTENCES) {
            Some(more @ 1..) => all.push(format!("Drift in {}.", count(more, "more case"))),
            _ if !all.is_empty() => {}
            _ if self.drifts.is_empty() => all.push("It is too short to show drift.".into()),
            _ if untold > 0 => all
                .push(format!("No drift, but too few turns to tell in {}.", count(untold, "case"))),
            _ => all.push("No drift.".into()),
        }
        all
    }
}
