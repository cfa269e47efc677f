//! Recognises the logs of a sweep over node pairs, and makes each pair a group of its own.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::limits;
use super::lines::Parsed;
use super::table::{LogTable, LoggedTiming, Reading};
use crate::analysis::stats::Sorted;
use crate::model::{CaseKey, Member, Operation, Placement, text, units};

/// Fewer pairs cannot show which of two hosts is the slow one.
const LEAST_PAIRS: usize = 3;
/// Replicates on hosts that are slower than the median by this factor get a warning.
const SLOW_FACTOR: f64 = 1.25;

type Pair = [String; 2];

fn pair(table: &LogTable) -> Option<Pair> {
    let is_one_group = table.timings.first().is_none_or(|it| it.key.placement == Placement::First);
    (is_one_group && table.nodes == Some(2) && table.hosts.len() == 2).then_some(())?;
    Some([table.hosts.first()?.clone(), table.hosts.last()?.clone()])
}

/// Returns the hosts in the order of their node numbers, or none if the tables are no pair sweep.
pub fn assign_groups(tables: &mut [LogTable], warnings: &mut Vec<String>) -> Parsed<Vec<String>> {
    if !is_pair_sweep(tables) {
        return Ok(Vec::new());
    }
    add_failed_cases(tables)?;
    let hosts = Vec::from_iter(BTreeSet::from_iter(tables.iter().filter_map(pair).flatten()));
    for table in tables {
        let Some(pair) = pair(table) else { continue };
        // A host with another driver must still be ranked with the others, not become a variant.
        for fact in table.setup.take_mixed() {
            warnings.push(format!("{} differ in {fact}", pair.join(" and ")));
        }
        let members = pair.map(|host| Member::Node(hosts.partition_point(|it| *it < host) as u32));
        let group = Member::group_name(&members);
        for timing in &mut table.timings {
            timing.key.placement = Placement::Pairs;
            timing.key.group = Some(group.clone());
        }
    }
    Ok(hosts)
}

/// A sweep measures one op on enough pairs to link all their hosts, as a ring, a star and all
/// pairs do. Launches to which a scheduler gave any two nodes share few hosts.
fn is_pair_sweep(tables: &[LogTable]) -> bool {
    let mut pairs_of = BTreeMap::<Operation, BTreeSet<Pair>>::new();
    let mut failed = BTreeSet::new();
    for table in tables {
        let Some(pair) = pair(table) else { continue };
        match table.timings.first() {
            Some(timing) => pairs_of.entry(timing.key.op).or_default().insert(pair),
            None => failed.insert(pair),
        };
    }
    pairs_of.values().any(|pairs| {
        let pairs = pairs | &failed;
        let hosts = BTreeSet::from_iter(pairs.iter().flatten());
        pairs.len() >= LEAST_PAIRS && pairs.len() + 1 >= hosts.len()
    })
}

/// A pair whose test failed gets a failed case for each that other pairs measured and it did not.
/// Without them, a broken host would be missing from the ranking.
fn add_failed_cases(tables: &mut [LogTable]) -> Parsed<()> {
    let of_pairs = tables.iter().filter(|table| pair(table).is_some());
    let keys = of_pairs.flat_map(|table| &table.timings).map(|timing| &timing.key);
    let keys = Vec::from_iter(BTreeSet::from_iter(keys).into_iter().cloned());
    let mut count: usize = tables.iter().map(|table| table.timings.len()).sum();
    for table in tables.iter_mut().filter(|table| pair(table).is_some()) {
        let Some(failure) = &table.failure else { continue };
        let own: HashSet<_> = table.timings.iter().map(|timing| &timing.key).collect();
        let missing = keys.iter().filter(|key| {
            let is_same_op = failure.op.is_none_or(|op| key.op == op);
            is_same_op && key.num_devices == failure.ranks && !own.contains(key)
        });
        let reading = Reading::Failed(failure.reason.clone());
        let failed = |key: &CaseKey| LoggedTiming::new(key.clone(), reading.clone(), table.line);
        let failed = Vec::from_iter(missing.map(failed));
        count += failed.len();
        limits::check_timings(count)?;
        table.timings.extend(failed);
    }
    Ok(())
}

/// Names the hosts of slow replicates, which the median of a case would hide.
pub fn slow_host_warnings(tables: &[LogTable]) -> Vec<String> {
    let tables = Vec::from_iter(tables.iter().filter(|table| !table.hosts.is_empty()));
    if BTreeSet::from_iter(tables.iter().map(|table| &table.hosts)).len() < LEAST_PAIRS {
        return Vec::new();
    }
    let mut times = HashMap::<&CaseKey, Vec<f64>>::new();
    for timing in tables.iter().flat_map(|table| &table.timings) {
        times.entry(&timing.key).or_default().extend(timing.us());
    }
    let medians: HashMap<_, _> =
        times.into_iter().map(|(key, times)| (key, Sorted::new(times).median())).collect();
    let mut ratios = BTreeMap::<_, Vec<f64>>::new();
    for table in tables {
        let ratio = |timing: &LoggedTiming| Some(timing.us()? / medians[&timing.key]?);
        ratios.entry(&table.hosts).or_default().extend(table.timings.iter().filter_map(ratio));
    }
    let warning = |(hosts, ratios): (&BTreeSet<String>, Vec<f64>)| {
        let ratio = Sorted::new(ratios).median().filter(|&ratio| ratio > SLOW_FACTOR)?;
        Some(format!(
            "the replicates on {} take {} the median time of all hosts",
            text::some_of(hosts),
            units::factor(ratio)
        ))
    };
    ratios.into_iter().filter_map(warning).collect()
}
