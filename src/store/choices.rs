//! What the library chose for each case, against the variables that were to force a choice.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Manifest, Run};
use crate::analysis::CaseSummary;
use crate::backend;
use crate::model::{BackendKind, CaseKey, Choice, Stack, Status, Trace, Word, text};

impl Run {
    /// Fills in the columns that come from the trace, and drops the speedups that must not count.
    pub(super) fn add_choices(&self, trace: &Trace, summary: &mut [CaseSummary]) {
        let unused = unused_settings(&self.manifest, trace, summary);
        for (case, unused) in summary.iter_mut().zip(unused) {
            let figures = &mut case.figures;
            if let Some(own) = trace.get(&case.case_id) {
                let named = |name: &String| !name.is_empty();
                figures.algorithm = own.distinct(|it| Some(it.algorithm.clone()).filter(named));
                figures.protocol = own.distinct(|item| item.protocol.clone());
                figures.channels = own.distinct(|item| item.channels);
            }
            figures.unused_setting = (!unused.is_empty()).then(|| unused.join(" "));
            if !self.manifest.can_win(case) {
                case.figures.speedup = None;
            }
        }
    }

    /// A sentence for each variant and variable that the library did not obey. A plugin that was
    /// not loaded has its own.
    pub fn unused_setting_cautions(&self, trace: &Trace) -> Vec<(String, String)> {
        let mut summary = self.medians();
        self.add_choices(trace, &mut summary);
        let mut ran = BTreeMap::<_, BTreeSet<_>>::new();
        for CaseSummary { key, figures, .. } in &summary {
            let variables = figures.unused_setting.iter().flat_map(|all| all.split(' '));
            for variable in variables.filter(|variable| !variable.ends_with("_PLUGIN")) {
                let choice = [&figures.algorithm, &figures.protocol].into_iter().flatten();
                let channels = figures.channels.iter().map(|count| text::count(count, "channel"));
                let choice = match variable {
                    _ if backend::nccl::limits_channels(variable) => text::join(channels, ""),
                    _ => text::join(choice, "/"),
                };
                let how =
                    if choice.is_empty() { "without it".into() } else { format!("with {choice}") };
                let own = ran.entry((&key.variant, variable)).or_default();
                own.insert(format!("{} ran {how}", key.op));
            }
        }
        let nodes = first_nodes(&self.manifest);
        let caution = |((variant, variable), ran): ((&String, &str), _)| {
            let value = nodes[variant.as_str()].variable(variable).unwrap_or_default();
            let outcome = match self.manifest.sets(variant, variable) {
                true => ", and the variant cannot win there",
                false => "",
            };
            let sentence = format!(
                "{variable}={value} was not used where {}. `unused_setting` in summary.csv marks \
                 those cases{outcome}.",
                text::some_of(ran)
            );
            (variant.clone(), sentence)
        };
        ran.into_iter().map(caution).collect()
    }
}

impl Manifest {
    /// A variant cannot win a case that ran without one of the variant's own settings.
    pub fn can_win(&self, case: &CaseSummary) -> bool {
        let mut unused = case.figures.unused_setting.iter().flat_map(|all| all.split(' '));
        !unused.any(|variable| self.sets(&case.key.variant, variable))
    }

    fn sets(&self, variant: &str, variable: &str) -> bool {
        self.variants.iter().any(|own| own.name == variant && own.env.contains_key(variable))
    }
}

/// By variant.
fn first_nodes(manifest: &Manifest) -> HashMap<&str, &Stack> {
    let nodes = manifest.nodes.iter().rev();
    nodes.map(|it| (it.variant.as_deref().unwrap_or(crate::model::DEFAULT_VARIANT), it)).collect()
}

/// For each case, the variables that it ran without.
fn unused_settings(
    manifest: &Manifest,
    trace: &Trace,
    summary: &[CaseSummary],
) -> Vec<Vec<&'static str>> {
    fn communicator(key: &CaseKey) -> impl Ord + use<> {
        let ranks = (key.num_devices, key.rank_stride, key.rank_list, key.topology_tier);
        (key.variant.clone(), key.group.clone(), ranks)
    }

    let mut most_channels = BTreeMap::new();
    let items = |case: &CaseSummary| trace.get(&case.case_id).map_or(&[][..], |own| &own.items);
    for case in summary {
        for channels in items(case).iter().filter_map(|item| item.channels) {
            let most = most_channels.entry(communicator(&case.key)).or_insert(0);
            *most = channels.max(*most);
        }
    }
    let nodes = first_nodes(manifest);
    let unused = |case: &CaseSummary| {
        let was_run = manifest.import.is_none() && case.figures.status != Status::Skipped;
        let node = nodes.get(case.key.variant.as_str()).filter(|_| was_run)?;
        let most_channels = most_channels.get(&communicator(&case.key)).copied().unwrap_or(0);
        let choice = Choice { op: case.key.op.collective()?, items: items(case), most_channels };
        Some(backend::named(BackendKind::read(&node.backend)?)?.unused_settings(node, choice))
    };
    summary.iter().map(|case| unused(case).unwrap_or_default()).collect()
}
