//! The rules of NCCL's example tuner that a run supports.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::rule::{RuleChoice, RuleShape, TunerRule, traced};
use super::study::{Study, series_title};
use super::winner::WinnerFinder;
use crate::backend::nccl;
use crate::error::{Error, Result};
use crate::model::{Buffers, CaseId, CaseKey, Placement, RankRow, Status, text};
use crate::store::{RANKS, tables};

pub struct TunerRules {
    /// Each with the least and the greatest speedup of its cases.
    pub winners: Vec<(TunerRule, Option<[f64; 2]>)>,
    /// What NCCL chose by itself, from the smallest to the largest size that was measured.
    pub own: Vec<TunerRule>,
    /// Why cases have no rule, each with its series.
    left_out: BTreeMap<String, BTreeSet<String>>,
}

/// What the series of one shape show at one size.
#[derive(Default)]
struct AtSize {
    /// `None` for a series that has no winner to deploy.
    winners: BTreeSet<Option<RuleChoice>>,
    speedups: Vec<f64>,
    own: Option<RuleChoice>,
    series: String,
}

impl TunerRules {
    pub fn new(study: &Study) -> Result<Self> {
        let (finder, baseline) = (WinnerFinder::new(study), &study.baseline.name);
        let nodes = node_counts(study)?;
        let mut left_out = BTreeMap::<_, BTreeSet<_>>::new();
        let mut shapes = BTreeMap::<RuleShape, BTreeMap<u64, AtSize>>::new();
        let own_cases = study.cases.iter().filter(|case| case.key.variant == *baseline);
        for case in own_cases.filter(|case| case.figures.status != Status::Skipped) {
            let mut leave_out = |why: &str| {
                left_out.entry(why.to_owned()).or_default().insert(series_title(&case.key));
            };
            let shape = match shape_of(&case.key, nodes.get(&case.case_id).copied()) {
                Ok(shape) => shape,
                Err(why) => {
                    leave_out(why);
                    continue;
                }
            };
            let bytes = case.figures.total_bytes.unwrap_or_default();
            let at_size = shapes.entry(shape).or_default().entry(bytes).or_default();
            let winner = finder.winner(case).unwrap_or_else(|why| {
                leave_out(why);
                None
            });
            at_size.winners.insert(winner.map(|(choice, _)| choice));
            at_size.speedups.extend(winner.and_then(|(_, speedup)| speedup));
            at_size.own = at_size.own.or(traced(case).filter(|_| finder.is_baseline_unforced));
            at_size.series = series_title(&case.key);
        }
        for at_size in shapes.values().flat_map(BTreeMap::values).filter(|it| it.winners.len() > 1)
        {
            let why = "series that the plugin cannot tell apart have different winners; choose \
                       one with --where, such as dtype=bf16";
            left_out.entry(why.into()).or_default().insert(at_size.series.clone());
        }
        let winners = shapes.iter().flat_map(|(&shape, sizes)| winner_rules(shape, sizes));
        // The rules for plain buffers stand for registered ones too, and so come after theirs.
        let own = shapes.iter().rev().flat_map(|(&shape, sizes)| own_rules(shape, sizes));
        Ok(Self { winners: winners.collect(), own: own.collect(), left_out })
    }

    /// A sentence for each cause.
    pub fn omissions(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|(why, series)| {
            let more = series.len().saturating_sub(2);
            let more = (more > 0).then(|| format!("{more} more series"));
            let series = text::join(series.iter().take(2).cloned().chain(more), "; ");
            format!("no rule where {why} (in {series})")
        })
    }
}

/// A rule ends at a measured size, or half way to the next one if that has another winner.
fn winner_rules(
    shape: RuleShape,
    sizes: &BTreeMap<u64, AtSize>,
) -> Vec<(TunerRule, Option<[f64; 2]>)> {
    let agreed =
        |at: &AtSize| at.winners.first().copied().flatten().filter(|_| at.winners.len() == 1);
    let sizes = Vec::from_iter(sizes);
    let mut start = 0;
    let rules = sizes.chunk_by(|a, b| agreed(a.1) == agreed(b.1)).filter_map(|range| {
        let (before, after) = (sizes[..start].last(), sizes.get(start + range.len()));
        start += range.len();
        let winning = |next: Option<&(&u64, &AtSize)>| {
            next.and_then(|(bytes, at)| agreed(at).and(Some(**bytes)))
        };
        let [first, last] = [*range[0].0, *range[range.len() - 1].0];
        let sizes = [
            winning(before).map_or(first, |before| half_way(before, first) + 1),
            winning(after).map_or(last, |after| half_way(last, after)),
        ];
        let speedups = range.iter().flat_map(|(_, at)| at.speedups.iter().copied());
        let ends = speedups.clone().reduce(f64::min).zip(speedups.reduce(f64::max));
        Some((TunerRule { shape, sizes, choice: agreed(range[0].1)? }, ends.map(Into::into)))
    });
    rules.collect()
}

/// Two choices meet half way between their sizes. LL also takes all that is below the measured
/// sizes, and Simple all above.
fn own_rules(shape: RuleShape, sizes: &BTreeMap<u64, AtSize>) -> Vec<TunerRule> {
    let shape = RuleShape { is_registered: shape.is_registered.filter(|&is| is), ..shape };
    let known = Vec::from_iter(sizes.iter().filter_map(|(&bytes, at)| Some((bytes, at.own?))));
    let mut rules: Vec<TunerRule> = Vec::new();
    for range in known.chunk_by(|a, b| a.1 == b.1) {
        let (mut from, choice) = range[0];
        match rules.last_mut().map(|rule| &mut rule.sizes[1]) {
            Some(end) => {
                *end = half_way(*end, from);
                from = *end + 1;
            }
            None if choice.protocol == "ll" => from = 0,
            None => {}
        }
        rules.push(TunerRule { shape, sizes: [from, range[range.len() - 1].0], choice });
    }
    if let Some(last) = rules.last_mut().filter(|rule| rule.choice.protocol == "simple") {
        last.sizes[1] = u64::MAX;
    }
    rules
}

/// On a logarithmic scale.
fn half_way(smaller: u64, larger: u64) -> u64 {
    (u128::from(smaller) * u128::from(larger)).isqrt() as u64
}

fn shape_of(key: &CaseKey, nodes: Option<u32>) -> Result<RuleShape, &'static str> {
    let tuned = nccl::TUNED_OPS.iter().find(|(op, _)| key.op == *op && key.num_devices > 1);
    let (_, op) = tuned.ok_or("NCCL does not ask its tuner about these calls")?;
    if key.width > 1 && key.submit.is_grouped() {
        return Err("the tuner is given the sum of a group's sizes");
    }
    if matches!(key.placement, Placement::Concurrent | Placement::Rails) {
        return Err("the run does not tell the nodes of each of several communicators");
    }
    // NCCL registers the buffers of a graph itself.
    let is_registered =
        matches!(key.buffers, Buffers::Registered | Buffers::Symmetric) || key.submit.is_graph();
    Ok(RuleShape { op, nodes, ranks: Some(key.num_devices), is_registered: Some(is_registered) })
}

/// Empty where NCCL may count otherwise: it takes the hosts of one NVLink domain as one node, and
/// ranks that share a device as several.
fn node_counts(study: &Study) -> Result<HashMap<CaseId, u32>> {
    let transports = study.node(&study.baseline.name).and_then(|node| node.used.get("transports"));
    if study.plan.share_device || transports.into_iter().flatten().any(|it| it.contains("MNNVL")) {
        return Ok(HashMap::new());
    }
    if let Some(damage) = study.run.manifest.damage(&study.run.directory, RANKS) {
        return Err(Error::Input(format!("the cases' nodes are not known: {damage}")));
    }
    let mut hosts = HashMap::<_, BTreeSet<String>>::new();
    tables::read_rows(&study.run.directory.join(RANKS), |row: RankRow| {
        hosts.entry(row.case_id).or_default().insert(row.host);
    })?;
    Ok(hosts.into_iter().map(|(case, hosts)| (case, hosts.len() as u32)).collect())
}
