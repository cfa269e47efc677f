//! Which choice of NCCL beats the baseline in a case, if a rule can state it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::rule::{RuleChoice, traced};
use super::study::Study;
use crate::analysis::{CaseSummary, best};
use crate::backend::nccl;
use crate::model::{CaseKey, Stack, Status, VariantRecord};

pub const FORCING_VARIABLES: [&str; 2] = ["NCCL_ALGO", "NCCL_PROTO"];

/// Whether NCCL makes its own choice on this node.
pub fn is_unforced(node: &Stack) -> bool {
    let has_tuner = node.variable("NCCL_TUNER_PLUGIN").is_some_and(|plugin| plugin != "none");
    node.backend == "nccl"
        && !has_tuner
        && FORCING_VARIABLES.iter().all(|name| !node.tuning.contains_key(*name))
}

fn channels(case: &CaseSummary) -> Option<u32> {
    case.figures.channels.as_ref()?.parse().ok()
}

pub struct WinnerFinder<'a> {
    study: &'a Study<'a>,
    /// By series, with neither variant nor size.
    ranges: BTreeMap<CaseKey, Vec<best::BestFigures>>,
    pub is_baseline_unforced: bool,
    /// For each number of ranks, the most channels that a call of the baseline had.
    most_channels: HashMap<u32, u32>,
}

impl<'a> WinnerFinder<'a> {
    pub fn new(study: &'a Study<'a>) -> Self {
        let baseline = &study.baseline.name;
        let records = study.run.manifest.variants.iter().cloned();
        let records = records.map(|record| VariantRecord { baseline: baseline.clone(), ..record });
        let mut ranges = BTreeMap::<_, Vec<_>>::new();
        for range in best::ranges(&study.competing(), &Vec::from_iter(records)) {
            ranges.entry(range.key).or_default().push(range.figures);
        }
        let mut most_channels = HashMap::new();
        for case in study.cases.iter().filter(|case| case.key.variant == *baseline) {
            let most = most_channels.entry(case.key.num_devices).or_insert(0);
            *most = channels(case).unwrap_or(0).max(*most);
        }
        let is_baseline_unforced = study.node(baseline).is_some_and(is_unforced);
        Self { study, ranges, is_baseline_unforced, most_channels }
    }

    /// The choice that beats this case of the baseline, with its speedup. An error says why a
    /// faster variant gives no rule.
    pub fn winner(
        &self,
        own: &CaseSummary,
    ) -> Result<Option<(RuleChoice, Option<f64>)>, &'static str> {
        let (bytes, series) = (own.key.message_bytes, own.key.series());
        let ranges = self.ranges.get(&CaseKey { variant: String::new(), ..series });
        let ranges = ranges.map_or(&[][..], Vec::as_slice);
        let range = ranges.get(ranges.partition_point(|range| range.to_bytes < bytes));
        let range = range.filter(|_| own.figures.status == Status::Ok);
        let Some(range) = range.filter(|range| range.from_bytes <= bytes) else {
            return Err("the baseline has no time to compare with");
        };
        let names = match &range.winner {
            Some(winner) => vec![winner.clone()],
            None => shlex::split(&range.contenders).unwrap_or_default(),
        };
        if names.contains(&own.key.variant) && (self.is_baseline_unforced || range.winner.is_none())
        {
            return Ok(None);
        }
        // Variants that tie because they ran the same way are one winner.
        let cases =
            Vec::from_iter(names.iter().filter_map(|it| self.study.in_variant(&own.key, it)));
        let choices: Result<BTreeSet<_>, _> = cases.iter().map(|it| self.choice(it, own)).collect();
        let [choice] = Vec::from_iter(choices?)[..] else {
            return Err("several choices beat the baseline, and none beats the others; more \
                        replicates may decide");
        };
        if self.is_baseline_unforced && Some(choice) == traced(own) {
            return Err("the faster variant ran as NCCL's own choice did");
        }
        let speedup = own.figures.median_us.zip(cases[0].figures.median_us).map(|(a, b)| a / b);
        Ok(Some((choice, speedup)))
    }

    fn choice(&self, case: &CaseSummary, own: &CaseSummary) -> Result<RuleChoice, &'static str> {
        let choice = traced(case)
            .ok_or("the run does not show one algorithm and protocol for the winner")?;
        let [winner, baseline] = [case, own].map(|it| self.study.node(&it.key.variant));
        let (winner, baseline) =
            winner.zip(baseline).ok_or("the run lacks the winner's variables")?;
        let names = winner.tuning.keys().chain(baseline.tuning.keys());
        let changed = names.filter(|&name| winner.tuning.get(name) != baseline.tuning.get(name));
        let further = Vec::from_iter(changed.filter(|name| !FORCING_VARIABLES.contains(&&***name)));
        if !further.iter().all(|name| nccl::limits_channels(name)) {
            return Err("the winner sets a variable that no rule can; --format env writes it");
        }
        if further.is_empty() {
            return Ok(choice);
        }
        let channels = channels(case).ok_or("the run does not show the winner's channels")?;
        if channels > self.most_channels[&own.key.num_devices] {
            return Err("the winner has more channels than the baseline's communicator showed, \
                        and no rule can add any; --format env writes its variables");
        }
        Ok(RuleChoice { channels, ..choice })
    }
}
