//! Reads what two runs recorded besides their times, and gives each finding its evidence.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::Side;
use crate::analysis::cause::algorithm::{self, RunChoices};
use crate::analysis::cause::device::{self, RunDevices};
use crate::analysis::cause::{Subject, rank, terms};
use crate::analysis::diff::Comparison;
use crate::model::{Explanation, Scope};
use crate::store::Run;

/// A file is read only if a finding needs it.
pub fn explain(sides: [Side; 2], comparison: &mut Comparison) {
    let runs = sides.map(|side| side.run);
    let medians = LazyCell::new(|| runs.map(|run| run.rank_leads(|row| row.median_us)));
    let longest = LazyCell::new(|| runs.map(|run| run.rank_leads(|row| row.max_us)));
    let choices = LazyCell::new(|| runs.map(choices));
    let devices = LazyCell::new(|| runs.map(devices));
    let each = comparison.findings.iter().map(|finding| {
        let subject = Subject::new(finding, comparison);
        let mut explanation = Explanation::default();
        // A change of status has its reason.
        if finding.scope != Scope::Status {
            let leads = if finding.scope == Scope::Tail { &*longest } else { &*medians };
            device::explain(&subject, &devices, &mut explanation);
            rank::explain(&subject, leads, &mut explanation);
            algorithm::explain(&subject, &choices, &mut explanation);
            terms::explain(&subject, &mut explanation);
            if explanation.causes.is_empty() {
                explanation.remarks.insert(0, "The runs show no cause.".into());
            }
        }
        explanation
    });
    let each = Vec::from_iter(each);
    for (finding, explanation) in comparison.findings.iter_mut().zip(each) {
        finding.explanation = explanation;
    }
}

/// The diff names a damaged file.
fn devices(run: &Run) -> RunDevices {
    RunDevices::new(run.devices().unwrap_or_default(), &run.replicates, &run.manifest.nodes)
}

/// From the trace, or from what imported logs print. The diff names a damaged trace.
fn choices(run: &Run) -> RunChoices<'_> {
    let mut by_case = HashMap::new();
    if run.manifest.import.is_some() {
        let logged = run.medians().into_iter();
        by_case.extend(
            logged.map(|it| (it.case_id, [it.figures.algorithm, it.figures.protocol, None])),
        );
    }
    by_case.extend(run.trace().unwrap_or_default().into_iter().map(|(id, own)| {
        let algorithm =
            own.distinct(|item| Some(item.algorithm.clone()).filter(|it| !it.is_empty()));
        let protocol = own.distinct(|item| item.protocol.clone());
        (id, [algorithm, protocol, own.distinct(|item| item.channels)])
    }));
    by_case.retain(|_, choice| choice.iter().any(Option::is_some));
    RunChoices::new(by_case, &run.cases, &run.manifest.nodes)
}
