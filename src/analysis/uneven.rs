//! What differs between the stacks of one run's nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::model::{Stack, text};

/// A library, driver, device or tuning variable that is not the same on all nodes.
#[derive(Debug)]
pub struct Uneven {
    variant: Option<String>,
    key: String,
    /// The most common first.
    values: Vec<HostsWithValue>,
}

#[derive(Debug)]
struct HostsWithValue {
    /// `None` where it is not set.
    value: Option<String>,
    hosts: Vec<String>,
}

/// The nodes of each variant are compared with each other. They must be adjacent in `stacks`.
pub fn between_nodes(stacks: &[Stack]) -> Vec<Uneven> {
    let mut found = Vec::new();
    for nodes in stacks.chunk_by(|a, b| a.variant == b.variant) {
        let facts: Vec<BTreeMap<_, _>> =
            nodes.iter().map(|node| node.identity().collect()).collect();
        for key in BTreeSet::from_iter(facts.iter().flat_map(BTreeMap::keys)) {
            let mut hosts_of = BTreeMap::<_, Vec<_>>::new();
            for (node, facts) in nodes.iter().zip(&facts) {
                hosts_of.entry(facts.get(key).copied()).or_default().push(node.host.clone());
            }
            let group = |(value, hosts): (Option<&str>, _)| HostsWithValue {
                value: value.map(String::from),
                hosts,
            };
            let mut values: Vec<_> = hosts_of.into_iter().map(group).collect();
            values.sort_by_key(|group| std::cmp::Reverse(group.hosts.len()));
            if values.len() > 1 {
                found.push(Uneven {
                    variant: nodes[0].variant.clone(),
                    key: key.to_string(),
                    values,
                });
            }
        }
    }
    found
}

impl fmt::Display for Uneven {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let values = self.values.iter().map(|HostsWithValue { value, hosts }| {
            format!("{} on {}", value.as_deref().unwrap_or("unset"), text::some_of(hosts))
        });
        let whose = self.variant.as_ref().map(|name| format!(" of variant {name}"));
        let (key, whose) = (&self.key, whose.unwrap_or_default());
        write!(f, "{key}{whose} differs between nodes: {}", text::join(values, "; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_hashed_facts_within_one_variant_count() {
        let node = |variant: &str, host: &str, algorithm: Option<&str>| Stack {
            variant: Some(variant.into()),
            host: host.into(),
            tuning: algorithm.map(|it| ("NCCL_ALGO".into(), it.into())).into_iter().collect(),
            environment: [("HCCL_IF_IP".into(), host.into())].into(),
            ..Stack::default()
        };
        let (ring, tree) = (Some("Ring"), Some("Tree"));
        let stacks = [
            node("a", "n0", None),
            node("a", "n1", ring),
            node("a", "n2", ring),
            node("b", "n0", tree),
            node("b", "n1", tree),
        ];
        assert_eq!(
            text::join(between_nodes(&stacks), "\n"),
            "NCCL_ALGO of variant a differs between nodes: Ring on n1, n2; unset on n0"
        );
    }
}
