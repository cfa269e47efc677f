//! Warnings about variables that a user has set and the workers do not get.

use std::collections::BTreeSet;

use crate::model::{Stack, text};
use crate::system::variables::DROPPED_FACT;

pub fn warnings(stacks: &[Stack]) -> impl Iterator<Item = String> {
    dropped(stacks).into_iter().chain(address_on_some_nodes(stacks))
}

fn dropped(stacks: &[Stack]) -> Option<String> {
    let lists = stacks.iter().filter_map(|stack| stack.system.get(DROPPED_FACT));
    let names = BTreeSet::from_iter(lists.flat_map(|list| list.split(", ")));
    (!names.is_empty()).then(|| format!("clean_env dropped {}", text::join(names, ", ")))
}

/// The other nodes then use HCCL's default interface, which may be on another network.
fn address_on_some_nodes(stacks: &[Stack]) -> Option<String> {
    let hccl = stacks.iter().filter(|stack| stack.backend == "hccl");
    let (with, without): (Vec<_>, Vec<_>) =
        hccl.partition(|stack| stack.environment.contains_key("HCCL_IF_IP"));
    let without = without.iter().filter(|stack| !stack.tuning.contains_key("HCCL_SOCKET_IFNAME"));
    let without = text::some_of(BTreeSet::from_iter(without.map(|stack| &stack.host)));
    let first = &with.first()?.host;
    (!without.is_empty()).then(|| {
        format!(
            "HCCL_IF_IP is set on {first} and not on {without}, as it is the address of one node; \
             HCCL_SOCKET_IFNAME chooses the interface on all"
        )
    })
}
