//! Reports what the library chose on each node of a launch, and what its back end says of that.

use std::collections::{BTreeMap, BTreeSet};

use super::events::RunEvent;
use super::results::RoundResults;
use super::target::Target;
use crate::backend;
use crate::model::{Stack, Used};

/// `by_rank` is in the order of the launch's ranks.
pub fn report(target: &Target, results: &mut RoundResults, by_rank: &[Used]) {
    let Some(backend) = backend::named(target.backend) else { return };
    let groups = results.communicators();
    let mut stacks = BTreeMap::<u32, Stack>::new();
    for (location, used) in groups.concat().iter().zip(by_rank) {
        let node = location.node;
        let stack = stacks.entry(node).or_insert_with(|| target.stacks[node as usize].clone());
        for (fact, values) in used {
            stack.used.entry(fact.clone()).or_default().extend(values.iter().cloned());
        }
    }
    let nodes_of_groups = groups.iter().map(|group| group.iter().map(|rank| rank.node).collect());
    let cautions =
        BTreeSet::<BTreeSet<u32>>::from_iter(nodes_of_groups).into_iter().flat_map(|nodes| {
            backend.cautions(&Vec::from_iter(nodes.iter().map(|node| stacks[node].clone())))
        });
    let cautions = cautions.collect();
    let variant = &results.case(results.sessions()[0].cases[0]).key.variant;
    let by_node = stacks.into_iter().map(|(node, stack)| (node, stack.used)).collect();
    results.emit(RunEvent::Used { variant, by_node, cautions });
}
