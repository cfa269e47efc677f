//! `[[collective]]`: one call of a job, and how often a step makes it.
//!
//! A table is a sweep of one case, with a weight. The sweep joins the plan's others, so the case
//! is in the plan hash and the weight is not.

use super::context::ReadContext;
use super::job_call::{JobCall, input_parts};
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, filled, number, size, word};
use super::sweep::{self, Sweep};
use super::tree::{self, TomlNode};
use super::{Source, limits};
use crate::error::Result;
use crate::model::{CaseKey, Op, SizeBasis};

pub const KEY: &str = "collective";
/// The sweep keys that `op` and `bytes` replace.
const REPLACED: [&str; 3] = ["ops", "bytes_grid", "size_basis"];

keys! {
    struct CollectiveTable {
        /// What the report calls it
        name: Option<String> = None, filled().optional();
        /// The collective
        op: Op = Op::AllReduce, word(), required();
        /// One rank's input; for reduce_scatter and scatter, all its parts together
        bytes: Option<u64> = None, size().optional();
        /// The other sweep keys, each with one value; the top level's are their defaults
        sweep: Sweep = Sweep::default(), sweep_keys(), inline();
        /// How often a step makes this call; a fraction if not every step does
        per_step: f64 = 1.0, calls_per_step(), required();
        /// The time of one call in the job's trace
        traced_us: Option<f64> = None, number().optional();
    }
}

fn calls_per_step() -> ValueKind<f64> {
    number().and_then(|calls, node, context| match calls > 0.0 && calls <= limits::CALLS_PER_STEP {
        true => Some(calls),
        false => context
            .refuse(node, format!("it must be above 0 and at most {}", limits::CALLS_PER_STEP)),
    })
}

/// The keys of a sweep that differ from their defaults, each with its one value.
fn stated_keys(sweep: &Sweep) -> toml::Table {
    let default = Sweep::default();
    let defaults =
        toml::Table::from_iter(Sweep::keys().iter().flat_map(|key| key.written(&default)));
    let stated = sweep.write().into_iter().filter(|(key, value)| defaults.get(key) != Some(value));
    let unlisted = |value: toml::Value| match value.as_array().map(Vec::as_slice) {
        Some([one]) if !one.is_array() => one.clone(),
        _ => value,
    };
    stated.map(|(key, value)| (key, unlisted(value))).collect()
}

/// [`kind`] reads these, as it has the top level's defaults.
fn sweep_keys() -> ValueKind<Sweep> {
    let mut schema = Sweep::schema();
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|key, _| !REPLACED.contains(&key.as_str()));
    }
    let write = |sweep: &Sweep| {
        let mut keys = stated_keys(sweep);
        keys.retain(|key, _| !REPLACED.contains(&key));
        Some(keys.into())
    };
    ValueKind::new(schema, |_, _| None, write)
}

pub fn kind() -> ValueKind<Vec<CollectiveTable>> {
    let read = |node: &TomlNode, context: &mut ReadContext| {
        if let Some(excess) = node.items().get(limits::COLLECTIVES) {
            return context.refuse(excess, format!("over the limit of {}", limits::COLLECTIVES));
        }
        // The sweeps read the top level too, and its ranges count once.
        let (mut defaults, budget) = (Sweep::default(), context.range_budget);
        defaults.update(context.root, context);
        sweep::choose_ranks(&mut defaults, context.root, context);
        defaults.bytes_grid.clear();
        context.range_budget = budget;
        Some(
            node.items().iter().filter_map(|table| read_table(table, &defaults, context)).collect(),
        )
    };
    ValueKind { read: Box::new(read), ..CollectiveTable::kind().any_number(limits::COLLECTIVES) }
}

/// Beside `[[collective]]`, the top level is a sweep only if it names ops or sizes.
pub fn has_sweeps(root: &TomlNode) -> bool {
    let has_tables = |key| root.get(key).is_some_and(|node| !node.items().is_empty());
    !has_tables(KEY) || has_tables("sweep") || root.get("ops").or(root.get("bytes_grid")).is_some()
}

fn read_table(
    table: &TomlNode,
    defaults: &Sweep,
    context: &mut ReadContext,
) -> Option<CollectiveTable> {
    let top_keys = context.top_keys.clone();
    context.top_keys.retain(|key| !REPLACED.contains(key));
    let mut call = CollectiveTable::default().read(table, context);
    context.top_keys = top_keys;
    call.sweep = defaults.clone();
    call.sweep.update(table, context);
    sweep::choose_ranks(&mut call.sweep, table, context);

    if call.op != Op::Barrier && table.get("bytes").is_none() {
        context.missing(table, "this table has no `bytes`, the size of one rank's input");
    }
    let gives = |key| table.get(key).or(context.root.get(key)).is_some();
    if !gives("num_devices") && !gives("ranks") {
        context.missing(table, "`num_devices` is missing: say how many ranks the call's group has");
    }
    (call.sweep.ops, call.sweep.size_basis) = (vec![call.op.into()], vec![SizeBasis::Message]);
    let mut points = call.sweep.points();
    let point = points.next()?;
    if let Some(other) = points.next() {
        let (first, other) = (point.write(), other.write());
        let key = first.keys().find(|&key| first.get(key) != other.get(key))?;
        let message = format!(
            "`{key}` has several values, and a [[collective]] is one call; give it one here"
        );
        context.diagnostics.add(table.get(key).unwrap_or(table).origin.diagnostic(message));
    }
    drop(points);
    let bytes = call.bytes.unwrap_or(0) / input_parts(call.op, point.num_devices);
    call.sweep.bytes_grid = vec![bytes.max(point.series(0).collective()?.granule_bytes())];
    Some(call)
}

impl CollectiveTable {
    pub(super) fn call(&self) -> Option<JobCall> {
        let point = self.sweep.points().next()?;
        let series = point.series(0);
        let planned =
            series.collective()?.planned(self.sweep.sizes(point.op)[0], SizeBasis::Message);
        let (topology_tier, message_bytes) = (point.topology_tier, planned.message_bytes);
        Some(JobCall {
            name: self.name.clone(),
            op: self.op,
            key: CaseKey { topology_tier, message_bytes, ..series },
            input_bytes: self.bytes.filter(|_| self.op != Op::Barrier).unwrap_or(0),
            per_step: self.per_step,
            traced_us: self.traced_us,
            sweep_keys: stated_keys(&self.sweep),
        })
    }
}

/// The calls of a run's `resolved.toml`, whose other keys are ignored.
pub fn stored_job(source: Source) -> Result<Vec<JobCall>> {
    let (root, diagnostics) = tree::parse_own(source.text);
    let mut context = ReadContext { key: KEY, ..ReadContext::new(&root, diagnostics) };
    let tables = root.get(KEY).and_then(|node| (kind().read)(node, &mut context));
    context.finish(tables.iter().flatten().filter_map(CollectiveTable::call).collect(), source)
}
