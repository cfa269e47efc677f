//! What changed underneath two runs.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Stack, text};

/// `None` is a fact that a run does not have, such as a variable that was not set.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StackChange {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl StackChange {
    /// The old value and the new, as people are shown them.
    pub fn values(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|value| value.as_deref().unwrap_or("(none)"))
    }
}

impl std::fmt::Display for StackChange {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [old, new] = self.values();
        write!(f, "{} {old} to {new}", self.key)
    }
}

/// The nodes of a run.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    pub stacks: &'a [Stack],
    /// A log tells only part of its stack, so what it leaves out may well have been there.
    pub imported: bool,
}

/// The hashed facts that differ, the most telling first.
pub fn changes(runs: [Nodes; 2]) -> Vec<StackChange> {
    let mut keys = Vec::new();
    for (key, _) in runs.iter().flat_map(|run| run.stacks).flat_map(Stack::identity) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    let one_is_thin = runs[0].imported != runs[1].imported;
    let facts = keys.into_iter().map(|key| (key, runs.map(|run| fact(run.stacks, key))));
    let counts = runs.map(|run| (!run.imported).then(|| run.stacks.len().to_string()));
    let changed = facts.chain([("nodes", counts)]).filter(|(_, values)| {
        let untold = |side: usize| one_is_thin && runs[side].imported && values[side].is_none();
        values[0] != values[1] && !untold(0) && !untold(1)
    });
    changed.map(|(key, [old, new])| StackChange { key: key.into(), old, new }).collect()
}

/// The value that all nodes share, or each value with its number of nodes.
fn fact(stacks: &[Stack], key: &str) -> Option<String> {
    let mut nodes = BTreeMap::<Option<&str>, usize>::new();
    for stack in stacks {
        let found = stack.identity().find(|&(name, value)| name == key && !value.is_empty());
        *nodes.entry(found.map(|(_, value)| value)).or_default() += 1;
    }
    if nodes.len() < 2 {
        return nodes.into_keys().next()?.map(str::to_owned);
    }
    let each = (nodes.into_iter()).map(|(value, count)| {
        format!("{} on {}", value.unwrap_or("none"), text::count(count, "node"))
    });
    Some(text::join(each, ", "))
}
