//! Writes a plan out in full, as `resolved.toml`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::shapes::Shapes;
use super::{Plan, Sweep};
use crate::model::{
    BackendKind, BenchMode, Buffers, Dtype, Op, ProcessModel, Redop, Samples, SizeBasis, Submit,
    units,
};

#[derive(Serialize)]
struct PlanFile<'a> {
    schema: u32,
    name: &'a str,
    description: Option<&'a str>,
    backend: BackendKind,
    library: Option<&'a str>,
    devices: Option<&'a [u32]>,
    grid_shape: Option<&'a [u32]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tier_names: &'a [String],
    replicates: u32,
    timeout: String,
    init_timeout: String,
    share_device: bool,
    process_model: ProcessModel,
    clean_env: bool,
    trace: bool,
    trace_library: Option<&'a str>,
    keep_profiles: bool,
    speedup_over: crate::model::SpeedupOver,
    env: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env_sweep: &'a BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    variant: &'a [super::Variant],
    launcher: &'a super::Launcher,
    sessions: BTreeMap<&'static str, toml::Value>,
    sweep: Vec<SweepTable<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    expect: Vec<toml::Table>,
}

#[derive(Serialize)]
struct SweepTable<'a> {
    ops: &'a [Op],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    num_devices: &'a [u32],
    topology_tier: Option<Vec<u32>>,
    placement: crate::model::Placement,
    pair_rounds: Option<u32>,
    bytes_grid: Vec<toml::Value>,
    size_basis: SizeBasis,
    max_total_bytes: Option<String>,
    dtype: &'a [Dtype],
    redop: &'a [Redop],
    in_place: &'a [bool],
    bench_mode: &'a [BenchMode],
    submit: &'a [Submit],
    width: &'a [u32],
    replays: &'a [u32],
    buffers: &'a [Buffers],
    #[serde(flatten)]
    shapes: Option<&'a Shapes>,
    warmup: u32,
    samples: toml::Value,
    max_time: String,
    calls: u32,
}

impl Plan {
    /// A plan with the same hash, in which every override and default is written out.
    pub fn resolved(&self) -> String {
        let counts = self.sessions.counts().map(|(key, count)| (key, count.into()));
        let threshold = ("large_threshold", size(self.sessions.large_threshold).into());
        let file = PlanFile {
            schema: 1,
            name: &self.name,
            description: self.description.as_deref(),
            backend: self.backend,
            library: self.library.as_deref(),
            devices: self.devices.as_deref(),
            grid_shape: self.grid_shape.as_deref(),
            tier_names: &self.tier_names,
            replicates: self.replicates,
            timeout: time(self.timeout),
            init_timeout: time(self.init_timeout),
            share_device: self.share_device,
            process_model: self.process_model,
            clean_env: self.clean_env,
            trace: self.trace,
            trace_library: self.trace_library.as_deref(),
            keep_profiles: self.keep_profiles,
            speedup_over: self.speedup_over,
            env: &self.env,
            env_sweep: &self.env_sweep,
            variant: &self.variants,
            launcher: &self.launcher,
            sessions: counts.into_iter().chain([threshold]).collect(),
            sweep: self.sweeps.iter().map(sweep_table).collect(),
            expect: self.expectations.iter().map(super::Expectation::table).collect(),
        };
        toml::to_string(&file).expect("a plan holds only what TOML can")
    }
}

fn sweep_table(sweep: &Sweep) -> SweepTable<'_> {
    SweepTable {
        ops: &sweep.ops,
        num_devices: &sweep.num_devices,
        topology_tier: sweep.topology_tier.iter().copied().collect(),
        placement: sweep.placement,
        pair_rounds: sweep.pair_rounds,
        bytes_grid: sizes(&sweep.bytes_grid),
        size_basis: sweep.size_basis,
        max_total_bytes: sweep.max_total_bytes.map(size),
        dtype: &sweep.dtype,
        redop: &sweep.redop,
        in_place: &sweep.in_place,
        bench_mode: &sweep.bench_mode,
        submit: &sweep.submit,
        width: &sweep.width,
        replays: &sweep.replays,
        buffers: &sweep.buffers,
        shapes: sweep.ops.contains(&Op::Projection).then_some(&sweep.shapes),
        warmup: sweep.effort.warmup,
        samples: match sweep.effort.samples {
            Samples::AUTO => "auto".into(),
            fixed => fixed.least.into(),
        },
        max_time: time(sweep.effort.max_time),
        calls: sweep.effort.calls,
    }
}

/// Long even stretches stay ranges, which keeps the file under the limit on a plan's size.
fn sizes(mut rest: &[u64]) -> Vec<toml::Value> {
    const SHORTEST_RANGE: usize = 5;
    let mut items = Vec::new();
    while let Some(&from) = rest.first() {
        let step = rest.get(1).map_or(0, |next| next - from);
        let even = 1 + rest.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
        if even < SHORTEST_RANGE {
            items.push(size(from).into());
            rest = &rest[1..];
        } else {
            let range = [("from", from), ("to", rest[even - 1]), ("step", step)];
            items.push(BTreeMap::from(range.map(|(key, bytes)| (key, size(bytes)))).into());
            rest = &rest[even..];
        }
    }
    items
}

pub(super) fn size(bytes: u64) -> String {
    units::exact_size(bytes).replace(' ', "")
}

fn time(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}
