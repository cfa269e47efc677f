//! The JSON Schema of a plan, for editors. It checks each value alone; rules between keys are the
//! reader's.

mod values;

use serde_json::{Value, json};

use self::values::*;
use super::{Plan, Sweep, limits};
use crate::model::{
    BackendKind, BenchMode, Buffers, Column, Dtype, Formulation, LauncherKind, Op, Placement,
    ProcessModel, Redop, ResultUnit, SizeBasis, SpeedupOver, Submit,
};

pub fn schema() -> Value {
    let mut schema = table(plan_keys().into_iter().chain(sweep_keys()), &[]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "collplan plan".into();
    schema["definitions"] = json!({
        "sweep": table(sweep_keys(), &[]),
        "variant": variant(),
        "expect": expectation(),
        "launcher": launcher(),
        "op": word::<Op>(),
        "dtype": word::<Dtype>(),
        "redop": word::<Redop>(),
        "bench_mode": word::<BenchMode>(),
        "submit": word::<Submit>(),
        "buffers": word::<Buffers>(),
        "placement": word::<Placement>(),
        "formulation": word::<Formulation>(),
        "process_model": word::<ProcessModel>(),
        "backend": word::<BackendKind>(),
    });

    let plain = Plan { sweeps: vec![Sweep::defaults()], ..Plan::DEFAULT }.resolved();
    let plain = json!(plain.parse::<toml::Table>().expect("a plan is written as TOML"));
    for (place, defaults) in [
        ("", &plain),
        ("", &plain["sweep"][0]),
        ("/properties/sessions", &plain["sessions"]),
        ("/definitions/launcher", &plain["launcher"]),
    ] {
        let table = schema.pointer_mut(place).expect("it was made above");
        for (key, default) in defaults.as_object().into_iter().flatten() {
            if !default.is_object() && !["name", "sweep"].contains(&key.as_str()) {
                table["properties"][key]["default"] = default.clone();
            }
        }
    }
    schema
}

/// Wrapped, since a draft-07 reference may have no description beside it.
fn defined(name: &str) -> Value {
    json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] })
}

fn counts(most: u32) -> Value {
    one_or_list(whole(1, most))
}

#[rustfmt::skip]
fn plan_keys() -> Vec<Key> {
    vec![
        ("schema", "The version of the plan's keys and defaults", whole(1, 1)),
        ("name", "The start of the run ID; by default the file's stem", name()),
        ("description", "What the plan is for; the report opens with it", scalar()),
        ("backend", "`auto` takes the first of HCCL and NCCL on which a case fits, or else the host", defined("backend")),
        ("library", "The vendor library: a path, or a name for the loader", scalar()),
        ("devices", "The devices to use on each node, in rank order", one_or_list(whole(0, limits::RANKS))),
        ("grid_shape", "The machine's axes, outermost first; by default nodes by devices", counts(limits::RANKS)),
        ("tier_names", "A name for each axis of the grid", one_or_list(scalar())),
        ("replicates", "How many times every case is measured, each in fresh processes", whole(1, limits::REPLICATES)),
        ("timeout", "The longest time without progress in a case", duration()),
        ("init_timeout", "The longest time to start a launch, and for an op's first call", duration()),
        ("share_device", "Let ranks share a device: a functional check, not performance", flag()),
        ("process_model", "A process for each rank, or one for each node with a thread for each device", defined("process_model")),
        ("clean_env", "Drop inherited NCCL_*, TORCH_NCCL_* and HCCL_* variables", flag()),
        ("trace", "Add an untimed launch that writes trace.csv and kernels.csv", flag()),
        ("trace_library", "A TRACE build of NCCL for that launch", scalar()),
        ("keep_profiles", "Keep the profiler's own files", flag()),
        ("speedup_over", "The column along which speedup compares", word::<SpeedupOver>()),
        ("env", "Variables that every worker gets", variables(scalar())),
        ("env_sweep", "Adds a variant for each combination of these variables' values", variables(one_or_list(scalar()))),
        ("sessions", "How cases are put into sessions, and the counts of kernel mode", sessions()),
        ("launcher", "What starts collplan on other nodes", defined("launcher")),
        ("sweep", "Cross products of axes; the top level's keys are their defaults", any_number_of(defined("sweep"))),
        ("variant", "Back ends, libraries, environments or commands to compare", any_number_of(defined("variant"))),
        ("expect", "Floors and ceilings that the run is held against", any_number_of(defined("expect"))),
    ]
}

#[rustfmt::skip]
fn sweep_keys() -> Vec<Key> {
    let samples = json!({ "anyOf": [{ "enum": ["auto", "Auto", "AUTO"] }, whole(1, limits::SAMPLES)] });
    let axis = |name| one_or_list(defined(name));
    vec![
        ("ops", "The collectives to time, or `projection`", axis("op")),
        ("num_devices", "The ranks in the group; collectives need it", one_or_list(or_range(whole(1, limits::RANKS)))),
        ("topology_tier", "The outermost axis of the grid that the group spans, by number or name", one_or_list(tier())),
        ("placement", "Which groups of that size are measured", defined("placement")),
        ("pair_rounds", "The most rounds of `pairs`", whole(1, limits::RANKS)),
        ("bytes_grid", "The sizes; K, M and G are powers of 1024", one_or_list(or_range(size()))),
        ("size_basis", "`total` reads the sizes as nccl-tests does", word::<SizeBasis>()),
        ("max_total_bytes", "Larger cases are skipped", size()),
        ("dtype", "The type of the elements", axis("dtype")),
        ("redop", "The reduction, for the ops that reduce", axis("redop")),
        ("in_place", "Whether input and output share a buffer", one_or_list(flag())),
        ("buffers", "How the buffers are known to NCCL", axis("buffers")),
        ("bench_mode", "`event` times single calls, `batch` calls back to back, and `kernel` asks the profiler", axis("bench_mode")),
        ("submit", "How the calls of one submission reach the device", axis("submit")),
        ("width", "The collectives in one submission", counts(limits::WIDTH)),
        ("replays", "How often a graph is replayed in one submission", counts(limits::REPLAYS)),
        ("warmup", "Untimed calls before a case", whole(0, limits::CALLS)),
        ("samples", "Timings in each replicate; `auto` stops when the median is steady", samples),
        ("max_time", "The time after which a case's warm-up or sampling is cut short", duration()),
        ("calls", "The calls in one `batch` sample", whole(1, limits::CALLS)),
        ("formulation", "Projection: a strided batched product, or a plain one", axis("formulation")),
        ("tokens", "Projection: the rows of the input", counts(limits::TOKENS)),
        ("layers", "Projection: the products in the stack", counts(limits::WIDTH)),
        ("in_features", "Projection: the columns of the input", counts(limits::FEATURES)),
        ("out_features", "Projection: the columns of the output", counts(limits::FEATURES)),
        ("input_stride_factor", "Projection: input rows lie this many times in_features apart", counts(limits::STRIDE_FACTOR)),
    ]
}

fn tier() -> Value {
    json!({ "type": ["integer", "string"], "minimum": 0, "exclusiveMaximum": limits::GRID_AXES })
}

#[rustfmt::skip]
fn sessions() -> Value {
    let count = |least| whole(least, limits::SESSION_COUNT);
    let keys = [
        ("large_threshold", "A case of this size or more gets a session of its own", size()),
        ("small_samples", "The samples of a small case", count(1)),
        ("large_samples", "The samples in each session of a large case", count(1)),
        ("large_sessions", "The sessions of a large case", count(1)),
        ("lead_in", "Calls that begin a session and are dropped", count(0)),
        ("retries", "Further tries of a session whose record count is wrong", count(0)),
    ];
    table(keys, &[])
}

#[rustfmt::skip]
fn launcher() -> Value {
    let keys = [
        ("kind", "`local` stays on this node", word::<LauncherKind>()),
        ("program", "The launcher's path, where it is not the usual one", scalar()),
        ("args", "Further arguments for it", any_number_of(scalar())),
        ("hosts", "The nodes, in rank order", one_or_list(name())),
        ("nodes", "How many nodes", whole(1, limits::RANKS)),
        ("devices_per_node", "How many devices of each", whole(1, limits::RANKS)),
    ];
    table(keys, &[])
}

#[rustfmt::skip]
fn variant() -> Value {
    let result = [
        ("regex", "Its first capture is the figure", scalar()),
        ("unit", "What that figure is", word::<ResultUnit>()),
    ];
    let keys = [
        ("name", "Its value in the `variant` column", name()),
        ("baseline", "The variant that it is compared with; by default the first", name()),
        ("backend", "In place of the plan's", defined("backend")),
        ("library", "In place of the plan's", scalar()),
        ("launcher", "In place of the plan's", defined("launcher")),
        ("process_model", "In place of the plan's", defined("process_model")),
        ("env", "Variables on top of the plan's", variables(scalar())),
        ("command", "An outside program and its arguments, with placeholders such as {bytes}", one_or_list(scalar())),
        ("result", "How to read the command's output", table(result, &["regex", "unit"])),
    ];
    table(keys, &["name"])
}

#[rustfmt::skip]
fn expectation() -> Value {
    let columns = Column::all().map(|column| {
        let kind = match column.name() {
            "variant" | "group" => scalar(),
            "in_place" => flag(),
            "topology_tier" => tier(),
            "message_bytes" => size(),
            name @ ("op" | "dtype" | "redop" | "buffers" | "placement" | "bench_mode" | "submit" | "formulation") => defined(name),
            _ => whole(0, u32::MAX),
        };
        (column.name(), "Selects the cases with this value in this column", one_or_list(kind))
    });
    let keys = [
        ("from_bytes", "Selects message sizes from this one up", size()),
        ("to_bytes", "Selects message sizes up to this one", size()),
        ("min_busbw_gb_per_s", "The least bus bandwidth of each selected case", figure()),
        ("max_us", "The greatest median time of each selected case", figure()),
    ];
    let mut table = table(columns.chain(keys), &[]);
    table["anyOf"] = json!([{ "required": ["min_busbw_gb_per_s"] }, { "required": ["max_us"] }]);
    table
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::plan::reader::KEYS_ASKED_FOR;

    fn closed_tables(schema: &Value, found: &mut BTreeSet<BTreeSet<String>>) {
        if let Some(keys) = schema["properties"].as_object() {
            assert!(keys.values().all(|key| key["description"].is_string()), "{keys:?}");
            found.insert(keys.keys().cloned().collect());
        }
        let listed = schema.as_array().into_iter().flatten();
        let named = schema.as_object().into_iter().flat_map(|inner| inner.values());
        listed.chain(named).for_each(|inner| closed_tables(inner, found));
    }

    #[test]
    fn it_has_exactly_the_keys_that_the_reader_knows_in_each_table() {
        Plan::of(
            "num_devices = { from = 2, to = 4, step = 2 }\n[sessions]\n[launcher]\n[[sweep]]\n\
             [[expect]]\nmax_us = 1\n\
             [[variant]]\nname = 'a'\ncommand = 'a'\nresult = { regex = '(.)', unit = 'us' }",
        );
        let mut tables = BTreeSet::new();
        closed_tables(&schema(), &mut tables);
        assert_eq!(tables, KEYS_ASKED_FOR.take());
    }
}
