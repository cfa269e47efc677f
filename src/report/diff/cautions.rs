//! What a reader must know of two runs besides their times and stacks.

use std::collections::BTreeSet;

use super::Side;
use crate::analysis::diff::{Comparison, Options};
use crate::model::{Stack, text};
use crate::store::{Manifest, Run};

const NAMES: [&str; 2] = ["old", "new"];
const MOST_HOSTS_NAMED: usize = 3;

/// What must be known of a run before its medians are trusted. `name` begins each sentence.
pub fn of_run(name: &str, run: &Run) -> Vec<String> {
    with_damage(name, run, &run.damage())
}

fn with_damage(name: &str, run: &Run, damage: &[String]) -> Vec<String> {
    let Manifest { cautions, note, status, .. } = &run.manifest;
    let leading = cautions.iter().map(|caution| format!("{name}: {caution}"));
    let note = note.iter().map(|note| format!("{name} is a {note}."));
    let unfinished = (run.manifest.is_unfinished()).then(|| {
        format!("{name} is unfinished ({status}): only the replicates saved so far count.")
    });
    let damage = damage.iter().map(|what| format!("{name} is damaged: {what}."));
    let budget = crate::report::budget::caution(name, &run.manifest);
    leading.chain(note).chain(unfinished).chain(budget).chain(damage).collect()
}

/// The same for a diff. Damage to the new run is more than a caution, and is not listed here.
pub fn of_figures(
    sides @ [old, new]: [Side; 2],
    is_one_run: bool,
    old_damage: &[String],
) -> Vec<String> {
    let mut cautions = Vec::new();
    if is_one_run && old.variant == new.variant {
        cautions.push("Both names stand for the same run.".into());
    }
    if !is_one_run {
        cautions.extend(with_damage("The old run", old.run, old_damage));
        // Where a run mixes both ways, its own cautions say so.
        let [old, new] = sides.map(|side| {
            let is_compared = |node: &&Stack| side.variant.is_none_or(|name| node.is_of(name));
            Vec::from_iter(side.run.manifest.nodes.iter().filter(is_compared))
        });
        if Stack::unequal_rewriting(new.iter().copied()).is_none() {
            cautions.extend(Stack::unequal_rewriting(old.into_iter().chain(new)));
        }
    }
    cautions.extend(with_damage(if is_one_run { "The run" } else { "The new run" }, new.run, &[]));
    if let [Some(old), Some(new)] = sides.map(|side| side.run.manifest.gated)
        && old != new
    {
        let ungated = NAMES[usize::from(old)];
        cautions.push(format!(
            "The {ungated} run could not hold the stream, so only its `event` times include launch time."
        ));
    }
    cautions
}

/// What differs between the setups, and what the user left out.
pub fn of_setups(sides: [Side; 2], options: &Options) -> Vec<String> {
    let manifests @ [old, new] = sides.map(|side| &side.run.manifest);
    let mut notes = Vec::new();
    if old.import.is_none() && new.import.is_none() && old.plan_hash != new.plan_hash {
        notes.push("The plans differ; each run's resolved.toml shows how.".into());
    }
    if sides.iter().any(|side| side.run.is_soak()) {
        notes.push("A soak's stalls and drift are not compared; `collplan show` has them.".into());
    }
    if let [[_, old @ ..], [_, new @ ..]] = manifests.map(|manifest| &manifest.grid_shape[..])
        && old != new
    {
        let [old, new] = manifests.map(|manifest| text::join(&manifest.grid_shape, " x "));
        notes.push(format!(
            "The grids differ (old: {old}; new: {new}), so a tier may not be the same links."
        ));
    }
    let hosts = manifests.map(|manifest| {
        let named = manifest.nodes.iter().map(|node| node.host.as_str());
        BTreeSet::from_iter(named.filter(|host| !host.is_empty()))
    });
    if hosts[0] != hosts[1] && hosts.iter().all(|hosts| !hosts.is_empty()) {
        let only = [0, 1].into_iter().filter_map(|side| {
            let own = Vec::from_iter(hosts[side].difference(&hosts[1 - side]));
            let named = text::join(own.iter().take(MOST_HOSTS_NAMED), ", ");
            let more = if own.len() > MOST_HOSTS_NAMED { ", ..." } else { "" };
            (!own.is_empty()).then(|| format!("only {}: {named}{more}", NAMES[side]))
        });
        notes.push(format!("The hosts differ ({}).", text::join(only, "; ")));
    }
    for (name, manifest) in NAMES.iter().zip(manifests).filter(|(_, m)| !m.warnings.is_empty()) {
        let warnings = text::count(manifest.warnings.len(), "warning");
        notes.push(format!("The {name} run has {warnings}; `collplan show` has the text."));
    }
    if !options.selector.is_empty() {
        notes.push(format!("Only cases with {} are compared.", options.selector));
    }
    if !options.ignore.is_empty() {
        notes.push(format!("Cases match whatever their {}.", text::join(&options.ignore, " or ")));
    }
    notes
}

/// Says how many cases had too few samples for their tails. An import has those of its logs.
pub fn of_tails(sides: [Side; 2], comparison: &Comparison) -> Option<String> {
    let figures = comparison.cases.iter().map(|case| &case.figures);
    let timed = figures.filter(|it| it.old_us.and(it.new_us).is_some());
    let without = timed.filter(|it| it.tail_us(95).contains(&None)).count();
    let is_measured = sides.iter().all(|side| side.run.manifest.import.is_none());
    (is_measured && without > 0).then(|| {
        let cases = text::count(without, "case");
        format!("The p95 of {cases} is not compared: it needs 10 samples a launch, and 50 in all.")
    })
}
