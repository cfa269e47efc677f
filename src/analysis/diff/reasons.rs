//! Why a diff says "no go", and which of those reasons make it exit 1.

use std::str::FromStr;

use serde::Serialize;

use super::{CaseDiff, Comparison};
use crate::model::{CaseId, Scope, Status, Verdict, Word, text};

/// The case verdicts that exit 1. Unless there are none, a broken new run does so too.
#[derive(Clone, Debug, PartialEq)]
pub struct FailOn(Vec<Verdict>);

impl Default for FailOn {
    fn default() -> Self {
        Self(vec![Verdict::Regression, Verdict::Suspect])
    }
}

impl FromStr for FailOn {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let words =
            list.split(',').map(str::trim).filter(|word| !word.eq_ignore_ascii_case("none"));
        words.map(Verdict::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl FromIterator<Self> for FailOn {
    fn from_iter<Lists: IntoIterator<Item = Self>>(lists: Lists) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReasonKind {
    Regression,
    Suspect,
    /// Cases of the new run are wrong, failed or timed out.
    Failed,
    Unmeasured,
    /// The new run lacks cases that the same plan had in the old.
    Missing,
    Damaged,
    /// Cases have another verdict that `--fail-on` names.
    Verdict,
}

impl ReasonKind {
    /// Whether it is the verdict of the whole diff.
    pub fn is_verdict(self) -> bool {
        matches!(self, Self::Regression | Self::Suspect)
    }
}

/// Field names are those of the JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    pub kind: ReasonKind,
    /// Such as "4 cases got slower".
    pub message: String,
    pub case_ids: Vec<CaseId>,
    /// Whether it makes the command exit 1.
    pub fails: bool,
}

impl Reason {
    /// The most serious first. `damage` is that of the new run's files.
    pub fn all(
        comparison: &Comparison,
        is_same_plan: bool,
        damage: &[String],
        FailOn(failing): &FailOn,
    ) -> Vec<Self> {
        let whole = |kind, message| Self {
            kind,
            message,
            case_ids: Vec::new(),
            fails: !failing.is_empty(),
        };
        let of_cases = |kind, has: &dyn Fn(&CaseDiff) -> bool, words: &dyn Fn(String) -> String| {
            let cases = comparison.cases.iter().filter(|case| has(case));
            let case_ids = Vec::from_iter(cases.map(|case| case.case_id));
            let message = words(text::count(case_ids.len(), "case"));
            (!case_ids.is_empty()).then(|| Self { case_ids, ..whole(kind, message) })
        };
        let of_verdict = |kind, verdict: Verdict| {
            let words = |cases| match verdict {
                Verdict::Regression | Verdict::Suspect => comparison.summary_of(verdict),
                _ => format!("--fail-on names `{verdict}`, the verdict of {cases}"),
            };
            let reason = of_cases(kind, &|case| case.verdict == verdict, &words)?;
            Some(Self { fails: failing.contains(&verdict), ..reason })
        };
        let of_status = |kind, status: Status, what: &str| {
            let has = |case: &CaseDiff| case.figures.new_status == Some(status);
            of_cases(kind, &has, &|cases| format!("{cases} of the new run {what}"))
        };
        let is_missing = |case: &CaseDiff| {
            let was_tried = case.figures.old_status != Some(Status::Skipped);
            is_same_plan && case.verdict == Verdict::Removed && was_tried
        };
        let is_compared =
            |case: &CaseDiff| case.figures.change_percent.is_some() || case.verdict.is_change();
        let fixed = [
            of_verdict(ReasonKind::Regression, Verdict::Regression),
            of_status(ReasonKind::Failed, Status::Wrong, "gave wrong results"),
            of_status(ReasonKind::Failed, Status::Timeout, "timed out"),
            of_status(ReasonKind::Failed, Status::Failed, "failed"),
            of_verdict(ReasonKind::Suspect, Verdict::Suspect),
            of_status(ReasonKind::Unmeasured, Status::Pending, "did not get all replicates"),
            (!comparison.cases.iter().any(is_compared))
                .then(|| whole(ReasonKind::Unmeasured, "no case was measured in both runs".into())),
            of_cases(ReasonKind::Missing, &is_missing, &|cases| {
                format!("the new run lacks {cases} that the same plan had in the old run")
            }),
            (!damage.is_empty()).then(|| {
                let what = text::join(damage, "; ");
                whole(ReasonKind::Damaged, format!("the new run is damaged: {what}"))
            }),
        ];
        let named =
            Verdict::ALL.iter().filter(|it| **it > Verdict::Suspect && failing.contains(it));
        let named = named.map(|&verdict| of_verdict(ReasonKind::Verdict, verdict));
        fixed.into_iter().chain(named).flatten().collect()
    }
}

impl Comparison {
    /// The findings of one kind in words, such as "1 case stopped passing and 4 cases got slower".
    pub fn summary_of(&self, kind: Verdict) -> String {
        let what = |scope| match (kind, scope) {
            (Verdict::Improvement, Scope::Status) => "stopped failing",
            (Verdict::Improvement, Scope::Tail) => "got a shorter tail",
            (Verdict::Improvement, _) => "got faster",
            (_, Scope::Status) => "stopped passing",
            (_, Scope::Launches) => "got much slower in some launches",
            (Verdict::Suspect, Scope::Tail) => "may have a much longer tail",
            (Verdict::Suspect, _) => "may be much slower",
            (_, Scope::Tail) => "got a longer tail",
            _ => "got slower",
        };
        let mut parts = Vec::<(&str, usize)>::new();
        for finding in self.findings.iter().filter(|finding| finding.kind == kind) {
            let (what, count) = (what(finding.scope), finding.case_ids.len());
            match parts.iter_mut().find(|part| part.0 == what) {
                Some(part) => part.1 += count,
                None => parts.push((what, count)),
            }
        }
        let parts =
            parts.iter().map(|(what, count)| format!("{} {what}", text::count(count, "case")));
        text::join(parts, " and ")
    }
}
