//! The stack in a line and in a table, with each fact once however many nodes share it.

use std::collections::{BTreeMap, BTreeSet};

use super::panel::grouped;
use super::table::TextTable;
use crate::model::units::rough_size;
use crate::model::{DeviceInfo, Stack, TimingMethod, text};

const MOST_NAMED: usize = 4;
const MOST_NAMED_IN_A_LINE: usize = 1;

/// A value, and the nodes or variants that have it unless all do.
type FactValue = (String, Option<String>);

/// How many stacks each variant and each host has.
#[derive(Default)]
struct StackCounts<'a> {
    by_variant: BTreeMap<&'a String, usize>,
    by_host: BTreeMap<&'a str, usize>,
}

impl<'a> StackCounts<'a> {
    fn of(stacks: &'a [Stack]) -> Self {
        let mut counts = Self::default();
        for stack in stacks {
            stack.variant.iter().for_each(|it| *counts.by_variant.entry(it).or_default() += 1);
            *counts.by_host.entry(&stack.host).or_default() += 1;
        }
        counts
    }
}

/// The hashed facts and what the library chose, which a vendor asks for first.
pub fn line(stacks: &[Stack]) -> String {
    let hashed = |stack: &Stack| {
        let known = stack.identity().filter(|(_, value)| !value.is_empty());
        let used = stack.used_facts().filter(|(_, value)| value != "none");
        known.map(|(key, value)| (key.into(), value.into())).chain(used).collect()
    };
    let facts =
        values_by_fact(stacks, hashed, MOST_NAMED_IN_A_LINE).into_iter().map(|(key, values)| {
            let values = values.into_iter().map(|(value, owners)| match owners {
                Some(owners) => format!("{value} ({owners})"),
                None => value,
            });
            format!("{key} {}", text::join(values, " or "))
        });
    let hosts = hosts(stacks).len();
    let nodes = (hosts > 1).then(|| text::count(hosts, "node"));
    text::join(facts.chain(nodes), "; ")
}

pub fn table(stacks: &[Stack]) -> TextTable {
    let rows = values_by_fact(stacks, facts, MOST_NAMED).into_iter().flat_map(|(key, values)| {
        values.into_iter().map(move |(value, only)| [key.clone(), value, only.unwrap_or_default()])
    });
    let hosts = hosts(stacks);
    let hosts =
        (!hosts.is_empty()).then(|| ["host".into(), text::join(hosts, ", "), String::new()]);
    TextTable::new(["Stack", "Value", "Only in"], hosts.into_iter().chain(rows))
}

/// Each fact with its values.
fn values_by_fact(
    stacks: &[Stack],
    facts: impl Fn(&Stack) -> Vec<(String, String)>,
    most_named: usize,
) -> Vec<(String, Vec<FactValue>)> {
    let all = stacks.iter().flat_map(|stack| facts(stack).into_iter().map(move |it| (it, stack)));
    let all = Vec::from_iter(all);
    let counts = StackCounts::of(stacks);
    let by_key = grouped(&Vec::from_iter(&all), |((key, _), _)| key).into_iter().map(|alike| {
        let values = grouped(&alike, |((_, value), _)| value).into_iter().map(|alike| {
            let owners = Vec::from_iter(alike.iter().map(|&&(_, stack)| stack));
            let only = (owners.len() < stacks.len()).then(|| named(&owners, &counts, most_named));
            (alike[0].0.1.clone(), only)
        });
        (name(&alike[0].0.0), values.collect())
    });
    by_key.collect()
}

fn hosts<'a>(stacks: impl IntoIterator<Item = &'a Stack>) -> Vec<&'a str> {
    let hosts = stacks.into_iter().map(|stack| stack.host.as_str()).filter(|host| !host.is_empty());
    grouped(&Vec::from_iter(hosts), |host| host).into_iter().map(|alike| alike[0]).collect()
}

/// Some of the stacks, by their variants, their hosts or both.
fn named(some: &[&Stack], all: &StackCounts, most: usize) -> String {
    let variants = BTreeSet::from_iter(some.iter().flat_map(|stack| &stack.variant));
    let hosts = hosts(some.iter().copied());
    let listed = |names: Vec<&str>, noun| match names.len() {
        count if count <= most => names.join(", "),
        count => text::count(count, noun),
    };
    let whole_variants = variants.iter().map(|it| all.by_variant[it]).sum::<usize>() == some.len();
    let whole_hosts = hosts.iter().map(|it| all.by_host[it]).sum::<usize>() == some.len();
    let variants = listed(variants.iter().map(|name| name.as_str()).collect(), "variant");
    match (whole_variants, whole_hosts || variants.is_empty()) {
        (true, _) => variants,
        (_, true) => listed(hosts, "node"),
        _ => format!("{variants} on {}", listed(hosts, "node")),
    }
}

/// Our own keys as words. A variable keeps its spelling.
fn name(key: &str) -> String {
    if key.contains(char::is_uppercase) { key.into() } else { key.replace('_', " ") }
}

fn facts(stack: &Stack) -> Vec<(String, String)> {
    let identity = stack.identity().map(|(key, value)| (key.into(), value.into()));
    let devices =
        stack.devices.iter().map(|device| (format!("device {}", device.index), describe(device)));
    let libraries =
        stack.libraries.iter().map(|(name, path)| (format!("{name} library"), path.clone()));
    let others = stack.system.iter().chain(&stack.environment);
    let others = others.map(|(key, value)| (key.clone(), value.clone()));
    let methods = stack.methods.iter();
    let methods = methods.map(|(mode, version)| (TimingMethod::key(mode), version.to_string()));
    identity
        .chain(stack.used_facts())
        .chain(methods)
        .chain(libraries)
        .chain(others)
        .chain(devices)
        .collect()
}

fn describe(device: &DeviceInfo) -> String {
    let clock = |name, now: Option<u32>, most: Option<u32>| {
        now.zip(most).map(|(now, most)| format!("{name} clock {now} of {most} MHz"))
    };
    let parts = [
        Some(device.model.clone()),
        device.physical_id.map(|id| format!("physical ID {id}")),
        device.pci_bus_id.clone(),
        device.near_cpus.as_ref().map(|cpus| format!("near CPUs {cpus}")),
        device.memory_bytes.map(rough_size),
        clock("SM", device.sm_clock_mhz, device.max_sm_clock_mhz),
        clock("memory", device.memory_clock_mhz, device.max_memory_clock_mhz),
        device.power_limit_w.map(|watts| format!("power limit {watts} W")),
        device
            .persistence_mode
            .map(|on| format!("persistence mode {}", if on { "on" } else { "off" })),
    ];
    text::join(parts.into_iter().flatten(), ", ")
}
