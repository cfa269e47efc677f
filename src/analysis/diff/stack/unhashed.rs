//! The recorded facts outside the stack hash that differ between two runs: kernel, power limit,
//! clocks, paths and the like.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Nodes, StackChange, differences, revisions};
use crate::model::{Stack, text};

/// A CPU's clock is read once and varies from moment to moment, so only a large change is listed.
const CPU_CLOCK: &str = "cpu_clock_mhz";
const CPU_CLOCK_TOLERANCE: f64 = 0.1;
/// Fields of a device that only number it, or that the hash covers.
const DEVICE_FIELDS_LEFT_OUT: [&str; 4] = ["index", "pci_bus_id", "model", "firmware"];
/// Every node may have a value of its own, which would fill the page.
const LONGEST_VALUE: usize = 200;

/// Empty if either run is imported, since a log records none of these.
pub fn other_changes(runs: [Nodes; 2]) -> Vec<StackChange> {
    if runs.iter().any(|run| run.imported || run.stacks.is_empty()) {
        return Vec::new();
    }
    let runs @ [old, new] = runs.map(|run| run.stacks);
    let mut changes = differences(runs, facts);
    let is_unknown = |run: &[Stack], other: &[Stack], key: &str| {
        revisions::revision(run) < revisions::revision(other)
            && revisions::is_unknown(run, &other[0].backend, key)
    };
    changes.retain(|StackChange { key, old: before, new: after }| {
        !(before.is_none() && is_unknown(old, new, key)
            || after.is_none() && is_unknown(new, old, key))
    });
    if let [Some(old), Some(new)] = runs.map(mean_cpu_clock)
        && (new / old - 1.0).abs() > CPU_CLOCK_TOLERANCE
    {
        let [old, new] = [old, new].map(|mhz| Some(format!("{mhz:.0}")));
        changes.push(StackChange { key: CPU_CLOCK.into(), old, new });
    }
    for value in changes.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]).flatten() {
        if let Some((end, _)) = value.char_indices().nth(LONGEST_VALUE) {
            value.replace_range(end.., "...");
        }
    }
    changes
}

fn facts(stack: &Stack) -> Vec<(String, String)> {
    let plain = |(key, value): (&String, &String)| (key.clone(), value.clone());
    // Where CPUs are the devices, their model is hashed.
    let is_hashed = |key: &str| key == "cpu" && stack.hardware.contains_key("cpu_model");
    let system = stack.system.iter().filter(|(key, _)| *key != CPU_CLOCK && !is_hashed(key));
    let system = system.map(plain);
    let libraries =
        stack.libraries.iter().map(|(name, path)| (format!("{name} library"), path.clone()));
    let variables = stack.environment.iter().map(plain);
    system.chain(device_facts(stack)).chain(libraries).chain(variables).collect()
}

/// Each field of the devices, with its distinct values.
fn device_facts(stack: &Stack) -> impl Iterator<Item = (String, String)> {
    let mut values = BTreeMap::<String, BTreeSet<String>>::new();
    for device in &stack.devices {
        let Value::Object(fields) = serde_json::json!(device) else { continue };
        for (field, value) in fields {
            let value = match value {
                _ if DEVICE_FIELDS_LEFT_OUT.contains(&field.as_str()) => continue,
                Value::Null => continue,
                Value::String(text) => text,
                other => other.as_f64().map_or_else(|| other.to_string(), |it| it.to_string()),
            };
            values.entry(field).or_default().insert(value);
        }
    }
    values.into_iter().map(|(field, values)| (field, text::join(values, " or ")))
}

fn mean_cpu_clock(stacks: &[Stack]) -> Option<f64> {
    let clocks = stacks.iter().map(|stack| stack.system.get(CPU_CLOCK)?.parse::<f64>().ok());
    Some(clocks.sum::<Option<f64>>()? / stacks.len() as f64)
}
