//! The stack changes between two runs, variant by variant.

use std::collections::BTreeSet;

use super::Side;
use super::methods::MethodChange;
use crate::analysis::diff::Options;
use crate::analysis::diff::stack::{self, Nodes, StackChange};
use crate::model::{Column, Stack, TimingMethod, VariantRecord};

/// The changes of method, then those of the other hashed facts and of what the libraries used.
pub fn changes(sides: [Side; 2], options: &Options) -> Vec<StackChange> {
    let mut all = of_all_variants(sides, options, |variants, nodes| {
        let methods = MethodChange::all(sides, variants, options);
        methods.iter().map(MethodChange::stack_change).chain(stack::changes(nodes)).collect()
    });
    all.sort_by_key(|change| !change.key.starts_with(&TimingMethod::key("")));
    all
}

/// The other recorded facts that differ, such as the kernel or a power limit.
pub fn other_changes(sides: [Side; 2], options: &Options) -> Vec<StackChange> {
    of_all_variants(sides, options, |_, nodes| stack::other_changes(nodes))
}

/// A change that not all variants share has the variant in its key.
fn of_all_variants(
    sides: [Side; 2],
    options: &Options,
    compare: impl Fn([&str; 2], [Nodes; 2]) -> Vec<StackChange>,
) -> Vec<StackChange> {
    let pairs = paired_variants(sides, options);
    let each = Vec::from_iter(pairs.iter().map(|&variants| {
        let stacks = stacks_to_compare(sides, variants);
        let imported = sides.map(|side| side.run.manifest.import.is_some());
        compare(variants, [0, 1].map(|at| Nodes { stacks: &stacks[at], imported: imported[at] }))
    }));
    let mut all = each.first().cloned().unwrap_or_default();
    all.retain(|change| each.iter().all(|changes| changes.contains(change)));
    let own = pairs.iter().zip(&each).flat_map(|([_, name], changes)| {
        let own = changes.iter().filter(|change| !all.contains(change));
        own.map(move |own| StackChange { key: format!("{} of {name}", own.key), ..own.clone() })
    });
    all.extend(Vec::from_iter(own));
    all
}

/// A sentence for each timing method that changed.
pub fn method_cautions(sides: [Side; 2], options: &Options) -> Vec<String> {
    let pairs = paired_variants(sides, options).into_iter();
    let changes = pairs.flat_map(|variants| MethodChange::all(sides, variants, options));
    BTreeSet::from_iter(changes.map(|change| change.caution())).into_iter().collect()
}

/// As their cases pair: by name, or directly where each run has just one.
fn paired_variants<'a>(sides: [Side<'a>; 2], options: &Options) -> Vec<[&'a str; 2]> {
    let [old, new] = sides.map(|side| {
        let all = side.run.cases.iter().map(|case| case.key.variant.as_str());
        let mut names = BTreeSet::from_iter(all);
        names.retain(|&name| side.variant.is_none_or(|chosen| chosen == name));
        names.retain(|name| options.selector.allows(Column::VARIANT, name));
        names
    });
    let mut pairs = Vec::from_iter(old.intersection(&new).map(|&name| [name; 2]));
    let [only_old, only_new] = [&old - &new, &new - &old].map(Vec::from_iter);
    if let (&[old], &[new]) = (&only_old[..], &only_new[..])
        && (pairs.is_empty() || options.ignore.contains(&Column::VARIANT))
    {
        pairs.push([old, new]);
    }
    pairs
}

/// What a variant sets for itself counts here even where it is no known tuning variable.
fn stacks_to_compare(sides: [Side; 2], variants: [&str; 2]) -> [Vec<Stack>; 2] {
    let manifests = sides.map(|side| &side.run.manifest);
    let records: [Option<&VariantRecord>; 2] =
        [0, 1].map(|side| manifests[side].variants.iter().find(|own| own.name == variants[side]));
    let is_set = |name: &String| records.iter().flatten().any(|own| own.env.contains_key(name));
    let stored = [0, 1].map(|side| {
        let own = manifests[side].nodes.iter().filter(|node| node.is_of(variants[side]));
        Vec::from_iter(own.cloned())
    });
    let mut stacks = stack::comparable([&stored[0], &stored[1]]);
    for (side, nodes) in stacks.iter_mut().enumerate() {
        // A run that did not record what its library chose may have chosen the same.
        let is_comparable = |(key, _): &(String, String)| {
            stored[1 - side].iter().any(|node| node.used.contains_key(key))
        };
        let command =
            records[side].and_then(|own| own.command.as_ref()).map(|words| words.join(" "));
        for node in nodes {
            let is_unhashed = |name: &String| is_set(name) && !node.tuning.contains_key(name);
            let own = Vec::from_iter(node.environment.extract_if(.., |name, _| is_unhashed(name)));
            node.tuning.extend(own);
            node.versions.extend(command.clone().map(|command| ("command".into(), command)));
            node.hardware.extend(Vec::from_iter(node.used_facts().filter(is_comparable)));
        }
    }
    stacks
}
