//! Groups the cases that were skipped, or that failed, for like reasons.

use std::collections::BTreeSet;

use super::naming::{self, Naming};
use super::panel::grouped;
use crate::model::{CaseKey, Column, Status, text};

/// With more distinct reasons, those that differ only in their numbers share a group.
const MOST_EXACT_REASONS: usize = 8;
/// The series of a group are named if that takes no more characters.
const LONGEST_NAMES: usize = 24;

/// Cases with the same status and reason.
pub struct StatusGroup {
    pub series: String,
    pub sizes: String,
    pub status: Status,
    pub reason: String,
}

pub type Unmeasured<'a> = (&'a CaseKey, Status, &'a str);

/// A group for each series, status and reason.
pub fn in_each_series(cases: &[Unmeasured], tier_names: &[String]) -> Vec<StatusGroup> {
    let groups = grouped(cases, |(key, status, reason)| (key.series(), status, reason));
    groups.iter().map(|cases| StatusGroup::new(cases, Naming { tier_names })).collect()
}

/// A group for each status and reason, the largest first.
pub fn across_series(cases: &[Unmeasured], tier_names: &[String]) -> Vec<StatusGroup> {
    let mut groups = grouped(cases, |(_, status, reason)| (status, reason));
    if groups.len() > MOST_EXACT_REASONS {
        groups =
            grouped(cases, |(_, status, reason)| (status, reason.replace(char::is_numeric, "")));
    }
    // A wrong result is the worst of all, however few cases have one.
    groups.sort_by_key(|cases| (cases[0].1 != Status::Wrong, usize::MAX - cases.len()));
    groups.iter().map(|cases| StatusGroup::new(cases, Naming { tier_names })).collect()
}

/// What these series share, and for each what sets it apart.
pub fn labels<'a>(
    series: impl Iterator<Item = &'a CaseKey> + Clone,
    tier_names: &[String],
) -> (String, Vec<String>) {
    let naming = Naming { tier_names };
    let mut varying = naming::varying(series.clone());
    if varying.is_empty() {
        varying.push(Column::OP);
    }
    let shared = series.clone().next().map(|first| naming.rest(first, &varying));
    (shared.unwrap_or_default(), series.map(|key| naming.label(key, &varying)).collect())
}

/// The series of these cases in a phrase: "4 series of bf16, 32 ranks, tier 0, kernel".
pub fn series_of<'a>(keys: impl Iterator<Item = &'a CaseKey>, tier_names: &[String]) -> String {
    let series = Vec::from_iter(BTreeSet::from_iter(keys.map(CaseKey::series)));
    if let [only] = &series[..] {
        return Naming { tier_names }.series(only);
    }
    let (shared, names) = labels(series.iter(), tier_names);
    let names = Some(names.join("; ")).filter(|names| names.len() <= LONGEST_NAMES);
    let mut phrase = text::count(series.len(), "series");
    phrase.extend((!shared.is_empty()).then(|| format!(" of {shared}")));
    phrase.extend(names.map(|names| format!(" ({names})")));
    phrase
}

impl StatusGroup {
    fn new(cases: &[Unmeasured], naming: Naming) -> Self {
        let (_, status, reason) = cases[0];
        let keys = cases.iter().map(|&(key, ..)| key);
        let sizes = keys.clone().filter_map(|key| key.if_sized(key.message_bytes));
        let is_exact = cases.iter().all(|&(.., other)| other == reason);
        Self {
            series: series_of(keys, naming.tier_names),
            sizes: naming::sizes(&Vec::from_iter(BTreeSet::from_iter(sizes))),
            status,
            reason: match is_exact {
                true => reason.into(),
                false => {
                    format!("{} with reasons like: {reason}", text::count(cases.len(), "case"))
                }
            },
        }
    }

    /// Two lines for a terminal.
    pub fn lines(&self) -> String {
        let parts = [&self.status.to_string(), &self.series, &self.sizes];
        let cases = text::join(parts.iter().filter(|part| !part.is_empty()), ": ");
        format!("{cases}\n  {}", self.reason)
    }
}
