//! The keys of a plan's top level and of its tables.

use std::collections::{BTreeMap, BTreeSet};

use super::diagnostics::{Diagnostic, Diagnostics};
use super::reader::{self, Reader};
use super::sweep::Context;
use super::tree::{Entry, Node};
use super::{Launcher, Plan, Sessions, Sweep, expect, limits, values, variant};
use crate::model::text;

/// Nodes, and the devices of a node.
const DEFAULT_GRID_AXES: usize = 2;

/// The plan that `root` describes. It is only whole if no mistake was added.
pub fn read(root: &Node, file_stem: &str, diagnostics: &mut Diagnostics) -> Plan {
    let mut top = Reader::new(root, diagnostics);
    let default = Plan::DEFAULT;
    top.value("schema", schema);
    let mut plan = Plan {
        name: top
            .value("name", |node| values::parsed(node, text::check_name))
            .unwrap_or_else(|| text::mend_name(file_stem)),
        description: top.value("description", values::text).map(|text| text.replace("\r\n", "\n")),
        backend: top.value("backend", values::word).unwrap_or(default.backend),
        library: top.value("library", filled_text),
        devices: devices(&mut top),
        grid_shape: grid_shape(&mut top),
        tier_names: top.list("tier_names", |node, _| filled_text(node)).unwrap_or_default(),
        replicates: top
            .value("replicates", |node| values::whole(node, 1..=limits::REPLICATES))
            .unwrap_or(default.replicates),
        timeout: top.value("timeout", values::duration).unwrap_or(default.timeout),
        init_timeout: top.value("init_timeout", values::duration).unwrap_or(default.init_timeout),
        share_device: top.value("share_device", values::flag).unwrap_or(default.share_device),
        process_model: top.value("process_model", values::word).unwrap_or(default.process_model),
        clean_env: top.value("clean_env", values::flag).unwrap_or(default.clean_env),
        trace: top.value("trace", values::flag).unwrap_or(default.trace),
        trace_library: top.value("trace_library", filled_text),
        keep_profiles: top.value("keep_profiles", values::flag).unwrap_or(default.keep_profiles),
        speedup_over: top.value("speedup_over", values::word).unwrap_or(default.speedup_over),
        ..default
    };
    if plan.trace_library.is_some() && !plan.trace {
        let message = "trace_library: it is only loaded for a trace; add `trace = true`";
        top.diagnostics.add(top.origin_of("trace_library").diagnostic(message));
    }
    let tiers = tiers(&plan, &mut top);
    plan.tier_names.truncate(limits::GRID_AXES);
    let mut context = Context { tier_names: &plan.tier_names, tiers, room: 2 * limits::CASES };
    let mut defaults = Sweep::defaults();
    let has_ranks = defaults.update(&mut top, &mut context);
    let [env_table, sessions_table, sweep_tables] =
        ["env", "sessions", "sweep"].map(|key| top.node(key));
    let expect_tables = top.node(expect::KEY);
    let [variant_tables, env_sweep_table] = ["variant", "env_sweep"].map(|key| top.node(key));
    let launcher_table = top.node("launcher");
    let top_keys = top.finish(&[]);
    plan.expectations = expect::read(expect_tables, &context, &top_keys, diagnostics);

    if let Some(table) = env_table {
        plan.env = env(table, &top_keys, diagnostics);
    }
    if let Some(table) = sessions_table {
        plan.sessions = sessions(table, &top_keys, diagnostics);
    }
    if let Some(table) = launcher_table {
        plan.launcher = Launcher::read(table, &top_keys, diagnostics);
    }
    if let Some(tables) = variant_tables {
        plan.variants = variant::read(tables, &top_keys, diagnostics);
    }
    if let Some(table) = env_sweep_table {
        plan.env_sweep = variant::env_sweep(table, plan.variants.len(), &top_keys, diagnostics);
    }
    let no_ranks =
        "`num_devices` is missing: say how many ranks take part, such as `num_devices = 2`";
    let tables = sweep_tables.map_or(&[][..], reader::items);
    let mut cases = 0u64;
    for table in tables {
        // Beyond the limit the sweeps are still checked, but from defaults that are cheap to copy.
        let mut sweep = if cases > limits::CASES { Sweep::defaults() } else { defaults.clone() };
        let mut keys = Reader::new(table, diagnostics);
        if !sweep.update(&mut keys, &mut context) && !has_ranks && !sweep.collectives().is_empty() {
            keys.diagnostics.add_missing(table.origin.diagnostic(no_ranks));
        }
        keys.finish(&top_keys);
        cases = cases.saturating_add(
            sweep.size().max(sweep.bytes_grid.len().max(sweep.num_devices.len()) as u64),
        );
        plan.sweeps.push(sweep);
    }
    if tables.is_empty() {
        if !has_ranks && !defaults.collectives().is_empty() {
            diagnostics.add_missing(root.origin.diagnostic(no_ranks));
        }
        cases = defaults.size();
        plan.sweeps.push(defaults);
    }
    let cases = cases.saturating_mul(plan.variant_count());
    if cases > limits::CASES {
        diagnostics.add(root.origin.diagnostic(format!(
            "the axes multiply to {cases} or more cases, over the limit of {}; \
             shorten `bytes_grid`, `num_devices`, the variants or another axis",
            limits::CASES
        )));
    }
    plan
}

fn schema(node: &Node) -> Result<(), Diagnostic> {
    match values::whole(node, 1..=u32::MAX) {
        Ok(1) => Ok(()),
        Ok(newer) => Err(node
            .origin
            .diagnostic(format!("this collplan reads schema 1; {newer} needs a newer one"))),
        Err(_) => Err(node.origin.diagnostic("the only schema is 1")),
    }
}

pub(super) fn filled_text(node: &Node) -> Result<String, Diagnostic> {
    values::parsed(
        node,
        |text| if text.is_empty() { Err("it is empty".into()) } else { Ok(text.into()) },
    )
}

fn devices(top: &mut Reader) -> Option<Vec<u32>> {
    let mut seen = BTreeSet::new();
    top.list("devices", |node, _| match values::whole(node, 0..=limits::RANKS)? {
        device if seen.insert(device) => Ok(device),
        device => Err(node.origin.diagnostic(format!(
            "device {device} is listed twice; `share_device = true` lets ranks share one"
        ))),
    })
}

/// Empty if it is a mistake.
fn grid_shape(top: &mut Reader) -> Option<Vec<u32>> {
    let mut given = 0;
    let shape = top.list("grid_shape", |node, _| {
        given += 1;
        values::whole(node, 1..=limits::RANKS)
    })?;
    let ranks = shape.iter().fold(1u32, |product, &axis| product.saturating_mul(axis));
    if shape.len() > limits::GRID_AXES || ranks > limits::RANKS {
        let message = format!(
            "grid_shape: over the limit of {} axes or {} ranks",
            limits::GRID_AXES,
            limits::RANKS
        );
        top.diagnostics.add(top.origin_of("grid_shape").diagnostic(message));
        return Some(Vec::new());
    }
    Some(if shape.len() == given { shape } else { Vec::new() })
}

/// How many tiers the grid has, held against `tier_names`.
fn tiers(plan: &Plan, top: &mut Reader) -> Option<u32> {
    let axes = plan.grid_shape.as_ref().map_or(DEFAULT_GRID_AXES, Vec::len);
    let names: BTreeSet<_> = plan.tier_names.iter().map(|name| name.to_lowercase()).collect();
    if axes > 0 && !names.is_empty() && (names.len() != axes || plan.tier_names.len() != axes) {
        let message =
            format!("tier_names: the grid has {axes} axes, and each needs a name of its own");
        top.diagnostics.add(top.origin_of("tier_names").diagnostic(message));
    }
    (axes > 0).then_some(axes as u32)
}

pub(super) fn env(
    table: &Node,
    top_keys: &[&str],
    diagnostics: &mut Diagnostics,
) -> BTreeMap<String, String> {
    let entries = diagnostics.keep(reader::entries(table)).unwrap_or_default();
    let variable = |entry| Ok((variable_name(entry, top_keys)?, values::text(&entry.node)?));
    entries.iter().filter_map(|entry| diagnostics.keep(variable(entry))).collect()
}

pub(super) fn variable_name(entry: &Entry, top_keys: &[&str]) -> Result<String, Diagnostic> {
    let name = &entry.key;
    let message = if top_keys.contains(&name.as_str()) {
        format!("`{name}` belongs at the top of the plan, above the first [table]")
    } else if name.is_empty()
        || name.starts_with(['+', '-', '@'])
        || name.contains(|c: char| c == '=' || c.is_control() || c.is_whitespace())
    {
        format!("`{name}` cannot be the name of an environment variable")
    } else {
        return Ok(name.clone());
    };
    Err(entry.origin.diagnostic(message))
}

fn sessions(table: &Node, top_keys: &[&'static str], diagnostics: &mut Diagnostics) -> Sessions {
    let default = Plan::DEFAULT.sessions;
    let mut keys = Reader::new(table, diagnostics);
    let large_threshold =
        keys.value("large_threshold", values::size).unwrap_or(default.large_threshold);
    let mut count =
        |key, least| keys.value(key, |node| values::whole(node, least..=limits::SESSION_COUNT));
    let sessions = Sessions {
        large_threshold,
        small_samples: count("small_samples", 1).unwrap_or(default.small_samples),
        large_samples: count("large_samples", 1).unwrap_or(default.large_samples),
        large_sessions: count("large_sessions", 1).unwrap_or(default.large_sessions),
        lead_in: count("lead_in", 0).unwrap_or(default.lead_in),
        retries: count("retries", 0).unwrap_or(default.retries),
    };
    keys.finish(top_keys);
    sessions
}
