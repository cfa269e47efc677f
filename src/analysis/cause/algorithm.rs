//! The cause `algorithm`: the library ran a finding's cases in another way.

use std::collections::{BTreeSet, HashMap};

use super::subject::{Subject, SubjectCase, group_of, in_runs};
use crate::model::units::exact_size;
use crate::model::{CaseId, CaseKey, CaseRow, CauseKind, Explanation, Stack, text};

/// The fact of a node's `used` that says how data travels.
const TRANSPORTS: &str = "transports";
const CHOICE_NAMES: [&str; 3] = ["algorithm", "protocol", "number of channels"];

/// The algorithm, the protocol and the channels of a case, as far as they are known.
pub type CaseChoice = [Option<String>; CHOICE_NAMES.len()];

/// What the library of one run chose.
pub struct RunChoices<'a> {
    by_case: HashMap<CaseId, CaseChoice>,
    variants: HashMap<CaseId, &'a str>,
    /// By variant.
    routes: HashMap<&'a str, Route>,
}

struct Route {
    groups: BTreeSet<CaseKey>,
    /// Those of all nodes.
    transports: BTreeSet<String>,
}

impl<'a> RunChoices<'a> {
    pub fn new(
        by_case: HashMap<CaseId, CaseChoice>,
        cases: &'a [CaseRow],
        nodes: &[Stack],
    ) -> Self {
        let mut routes = HashMap::new();
        for CaseRow { key, .. } in cases.iter().filter(|case| case.skip_reason.is_none()) {
            let route = routes.entry(&*key.variant).or_insert_with(|| {
                let own = nodes.iter().filter(|node| node.is_of(&key.variant));
                let transports = own.filter_map(|node| node.used.get(TRANSPORTS)).flatten();
                Route { groups: BTreeSet::new(), transports: transports.cloned().collect() }
            });
            route.groups.insert(group_of(key));
        }
        let variants = cases.iter().map(|case| (case.id, &*case.key.variant)).collect();
        Self { by_case, variants, routes }
    }
}

/// A part of the choice, with its old and its new value.
type Switch<'a> = (&'static str, &'a str, &'a str);

/// `runs` are the old and the new one.
pub fn explain(subject: &Subject, runs: &[RunChoices; 2], explanation: &mut Explanation) {
    let is_lacking =
        |side: usize| !subject.own().any(|(_, ids)| runs[side].by_case.contains_key(&ids[side]));
    let lacking = in_runs([0, 1].map(is_lacking));
    explanation.unrecorded.extend(lacking.map(|runs| format!("the algorithms {runs}")));

    let cases = subject.series.iter().flatten().map(|case| (case, switches(case, runs)));
    let (own, others): (Vec<_>, Vec<_>) =
        cases.filter(|(_, switches)| !switches.is_empty()).partition(|it| it.0.is_in_finding);
    let place = |cases: &[(&SubjectCase, _)]| match subject.series.len() {
        1 => sizes(&Vec::from_iter(cases.iter().map(|it| it.0.diff.key.message_bytes))),
        _ => text::count(cases.len(), "case"),
    };
    if !own.is_empty() {
        let extent = match (own.len() == subject.finding.members.len(), others.is_empty()) {
            (true, true) if subject.series.iter().flatten().all(|case| case.is_in_finding) => {
                "on every size".into()
            }
            (true, true) => "on just these sizes".into(),
            (true, false) => format!("on these sizes, but also on others ({})", place(&others)),
            (false, true) => format!("on only some of these sizes ({})", place(&own)),
            (false, false) => format!(
                "on only some of these sizes ({}), and also on others ({})",
                place(&own),
                place(&others)
            ),
        };
        let what = described(own.iter().flat_map(|it| &it.1));
        explanation.name(CauseKind::Algorithm, format!("{what} {extent}."));
    } else if !others.is_empty() {
        let what = described(others.iter().flat_map(|it| &it.1));
        explanation.remarks.push(format!("{what} only on other sizes ({}).", place(&others)));
    }
    if let Some([old, new]) = changed_transports(subject, runs) {
        let sentence = format!(
            "The transport changed from {old} to {new}. It is recorded for the run, not by size."
        );
        explanation.name(CauseKind::Algorithm, sentence);
    }
}

/// What one run did not record has not changed.
fn switches<'a>(case: &SubjectCase, runs: &'a [RunChoices; 2]) -> Vec<Switch<'a>> {
    let [old, new] = [0, 1].map(|side| runs[side].by_case.get(&case.ids[side]));
    let parts = CHOICE_NAMES.into_iter().enumerate().filter_map(|(part, name)| {
        let (old, new) = (old?[part].as_deref()?, new?[part].as_deref()?);
        // Logs of other tools spell the same names in another case.
        (!old.eq_ignore_ascii_case(new)).then_some((name, old, new))
    });
    parts.collect()
}

/// "The algorithm changed from RING to TREE and the protocol from LL or LL128 to SIMPLE".
fn described<'a>(switches: impl Iterator<Item = &'a Switch<'a>> + Clone) -> String {
    let parts = CHOICE_NAMES.into_iter().filter_map(|name| {
        let own = switches.clone().filter(|switch| switch.0 == name);
        let (old, new): (BTreeSet<_>, BTreeSet<_>) = own.map(|&(_, old, new)| (old, new)).unzip();
        (!old.is_empty()).then(|| (name, [old, new].map(|values| text::join(values, " or "))))
    });
    let parts = parts.enumerate().map(|(place, (name, [old, new]))| match place {
        0 => format!("The {name} changed from {old} to {new}"),
        _ => format!("the {name} from {old} to {new}"),
    });
    text::join(parts, " and ")
}

/// Rising sizes, one by one or by their ends.
fn sizes(sizes: &[u64]) -> String {
    match sizes {
        &[first, _, _, .., last] => {
            format!("{} from {} to {}", sizes.len(), exact_size(first), exact_size(last))
        }
        _ => text::join(sizes.iter().copied().map(exact_size), ", "),
    }
}

/// They are collected over all groups of a variant, so they can be compared only where both runs
/// have the same groups.
fn changed_transports(subject: &Subject, runs: &[RunChoices; 2]) -> Option<[String; 2]> {
    let variants = subject.own().map(|(_, ids)| [0, 1].map(|side| runs[side].variants[&ids[side]]));
    let mut changes = BTreeSet::from_iter(variants).into_iter().map(|variants| {
        let [old, new] = [0, 1].map(|side| {
            runs[side].routes.get(variants[side]).filter(|route| !route.transports.is_empty())
        });
        let (old, new) = (old?, new?);
        let has_changed = old.groups == new.groups && old.transports != new.transports;
        has_changed.then(|| [old, new].map(|route| text::join(&route.transports, " and ")))
    });
    // A finding of the whole run may span several variants.
    let first = changes.next()?;
    changes.all(|change| change == first).then_some(first).flatten()
}
