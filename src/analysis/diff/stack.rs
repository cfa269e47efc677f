//! The differences between the stacks of two runs.

mod revisions;
mod unhashed;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

pub use self::revisions::comparable;
pub use self::unhashed::other_changes;
use crate::model::{Stack, text};

/// `None` is a fact that a run does not have, such as a variable that was not set.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StackChange {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl StackChange {
    /// The key, the old value and the new, for display.
    pub fn row(&self) -> [String; 3] {
        let shown = |value: &Option<String>| value.as_deref().unwrap_or("(none)").to_owned();
        [self.key.clone(), shown(&self.old), shown(&self.new)]
    }
}

impl std::fmt::Display for StackChange {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [key, old, new] = self.row();
        write!(f, "{key} {old} to {new}")
    }
}

/// The nodes of a run.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    pub stacks: &'a [Stack],
    /// A log gives only part of its stack, so a fact that it lacks is unknown, not unset.
    pub imported: bool,
}

/// The hashed facts that differ, the most important first.
pub fn changes(runs: [Nodes; 2]) -> Vec<StackChange> {
    let hashed = |stack: &Stack| {
        stack.identity().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    };
    let mut changes = differences(runs.map(|run| run.stacks), hashed);
    let [old, new] = runs.map(|run| (!run.imported).then(|| run.stacks.len().to_string()));
    changes.extend((old != new).then(|| StackChange { key: "nodes".into(), old, new }));
    changes.retain(|change| match runs.map(|run| run.imported) {
        [true, false] => change.old.is_some(),
        [false, true] => change.new.is_some(),
        _ => true,
    });
    changes
}

/// The keys whose values differ, in the order in which `facts` first gives them.
fn differences(
    runs: [&[Stack]; 2],
    facts: impl Fn(&Stack) -> Vec<(String, String)>,
) -> Vec<StackChange> {
    let nodes = runs.map(|stacks| Vec::from_iter(stacks.iter().map(&facts)));
    let mut seen = HashSet::new();
    let keys = nodes.iter().flatten().flatten().map(|(key, _)| key).filter(|&key| seen.insert(key));
    let all = keys.map(|key| {
        let [old, new] = nodes.each_ref().map(|nodes| value_on_nodes(nodes, key));
        StackChange { key: key.clone(), old, new }
    });
    all.filter(|change| change.old != change.new).collect()
}

/// The value that all nodes share, or each value with its number of nodes.
fn value_on_nodes(nodes: &[Vec<(String, String)>], key: &str) -> Option<String> {
    let mut counts = BTreeMap::<Option<&str>, usize>::new();
    for facts in nodes {
        let found = facts.iter().find(|(name, value)| name == key && !value.is_empty());
        *counts.entry(found.map(|(_, value)| value.as_str())).or_default() += 1;
    }
    if counts.len() < 2 {
        return counts.into_keys().next()?.map(str::to_owned);
    }
    let each = (counts.into_iter()).map(|(value, count)| {
        format!("{} on {}", value.unwrap_or("none"), text::count(count, "node"))
    });
    Some(text::join(each, ", "))
}
