//! The keys of a plan's top level and of `[sessions]`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::collective::{self, CollectiveTable};
use super::context::ReadContext;
use super::env::{swept_values, variables};
use super::expect::{self, Expectation};
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, duration, filled, flag, name, size, string, whole, word};
use super::launcher::{self, Launcher};
use super::limits;
use super::replicates::{self, Replicates};
use super::sweep::{self, Sweep};
use super::variant::{self, Variant};
use crate::model::{BackendKind, ProcessModel, SpeedupOver, TorchBackend};

/// Nodes, and the devices of a node.
const DEFAULT_GRID_AXES: u32 = 2;

// The order of the keys is their order in the hash: add keys anywhere, but move none.
keys! {
    struct Plan {
        /// The version of the plan's keys and defaults
        schema: u32 = 1, schema_version();
        /// The start of the run ID; by default the file's stem
        name: String = String::new(), name(), unhashed();
        /// What the plan is for; the report opens with it
        description: Option<String> = None,
            string().and_then(|text, _, _| Some(text.replace("\r\n", "\n"))).optional(), unhashed();
        /// `auto` takes the first of HCCL and NCCL on which a case fits, or else the host
        backend: BackendKind = BackendKind::Auto, word();
        /// The vendor library: a path, or a name for the loader
        library: Option<String> = None, filled().optional();
        /// The interpreter of the torch back end; by default `python3`
        python: Option<String> = None, filled().optional();
        /// The back end of torch.distributed; by default that of the devices
        torch_backend: Option<TorchBackend> = None, word().optional();
        /// Have the mpi back end rewrite its buffers before each timed call, as the host back end does
        mpi_rewrite_inputs: bool = false, flag();
        /// The devices to use on each node, in rank order
        devices: Option<Vec<u32>> = None, devices().optional();
        /// The machine's axes, outermost first; by default nodes by devices
        grid_shape: Option<Vec<u32>> = None, grid_shape().optional();
        /// A name for each axis of the grid
        tier_names: Vec<String> = Vec::new(), tier_names();
        /// How many times every case is measured, each in fresh processes; "auto" goes on until each series is decided
        replicates: Replicates = Replicates::Fixed(5), replicates::kind();
        /// The time within which "auto" and --baseline must end their further rounds
        max_duration: Option<Duration> = None, duration().optional(), unhashed();
        /// Call the cases in turn on one communicator for this long, and check every call
        soak: Option<Duration> = None, duration().optional();
        /// The longest time without progress in a case
        timeout: Duration = Duration::from_secs(60), duration(), unhashed();
        /// The longest time to start a launch, and for an op's first call
        init_timeout: Duration = Duration::from_secs(180), duration(), unhashed();
        /// Let ranks share a device: a functional check, not performance
        share_device: bool = false, flag();
        /// A process for each rank, or one for each node with a thread for each device
        process_model: ProcessModel = ProcessModel::PerRank, word();
        /// Variables that every worker gets
        env: BTreeMap<String, String> = BTreeMap::new(), variables(string());
        /// Drop inherited NCCL_*, TORCH_NCCL_* and HCCL_* variables
        clean_env: bool = false, flag();
        /// Keep the profiler's own files
        keep_profiles: bool = false, flag();
        /// Add an untimed launch that writes trace.csv and kernels.csv
        trace: bool = false, flag();
        /// A TRACE build of NCCL for that launch
        trace_library: Option<String> = None, filled().optional();
        /// The column along which speedup compares
        speedup_over: SpeedupOver = SpeedupOver::Variant, word();
        /// Back ends, libraries, environments or commands to compare
        variants: Vec<Variant> = Vec::new(), variant::kind(), named("variant"),
            hashed_as("variants", |plan| plan.variants.iter().map(|it| Json::from_iter(it.hashed())).collect());
        /// Adds a variant for each combination of these variables' values
        env_sweep: BTreeMap<String, Vec<String>> = BTreeMap::new(), variables(swept_values());
        /// What starts collplan on other nodes
        launcher: Launcher = Launcher::default(), launcher::kind(), unhashed();
        // `Plan::hash` adds the next two after all other keys.
        /// How cases are put into sessions, and the counts of kernel mode
        sessions: Sessions = Sessions::default(), Sessions::kind(), unhashed();
        /// Cross products of axes; the top level's keys are their defaults
        sweeps: Vec<Sweep> = Vec::new(), sweep::kind(), named("sweep"), unhashed();
        /// The calls of a job, each a case with its count in one step
        collectives: Vec<CollectiveTable> = Vec::new(), collective::kind(), named(collective::KEY),
            unhashed();
        /// Floors and ceilings that the run is checked against
        expectations: Vec<Expectation> = Vec::new(), expect::kind(), named(expect::KEY), unhashed();
    }
}

keys! {
    /// All keys but the threshold apply to kernel mode only.
    #[derive(Copy)]
    struct Sessions {
        /// A case of this size or more gets a session of its own
        large_threshold: u64 = 512 << 10, size(),
            hashed_as("large_threshold", |sessions| json!(sessions.large_threshold));
        /// The samples of a small case
        small_samples: u32 = 10, whole(1, limits::SESSION_COUNT);
        /// The samples in each session of a large case
        large_samples: u32 = 1, whole(1, limits::SESSION_COUNT);
        /// The sessions of a large case
        large_sessions: u32 = 2, whole(1, limits::SESSION_COUNT);
        /// Calls that begin a session and are dropped
        lead_in: u32 = 5, whole(0, limits::SESSION_COUNT);
        /// Further tries of a session whose record count is wrong
        retries: u32 = 2, whole(0, limits::SESSION_COUNT);
    }
}

/// Reads the whole file, and applies the rules between keys.
pub fn read(name: String, context: &mut ReadContext) -> Plan {
    let root = context.root;
    context.top_keys = [Plan::names(), Sweep::names()].concat();
    context.tiers = root.get("grid_shape").is_none().then_some(DEFAULT_GRID_AXES);
    context.range_budget = 2 * limits::CASES;
    context.check_keys(root, &context.top_keys.clone());
    let mut plan = Plan { name, ..Plan::default() };
    plan.update(root, context);
    if plan.sweeps.is_empty() && collective::has_sweeps(root) {
        plan.sweeps = sweep::read_all(&[], context);
    }
    // They come last, so that `Plan::resolved` can tell them from those that were written.
    plan.sweeps.extend(plan.collectives.iter().map(|call| call.sweep.clone()));
    if plan.soak.is_some() && root.get("replicates").is_none() {
        plan.replicates = Replicates::Fixed(1);
    }
    if plan.soak.is_some() && plan.replicates == Replicates::Auto {
        let advice = "a soak runs for a set time; remove this key, or give the number of soaks";
        context.conflict(root, "replicates", advice);
    }
    if plan.trace_library.is_some() && !plan.trace {
        context.conflict(
            root,
            "trace_library",
            "it is only loaded for a trace; add `trace = true`",
        );
    }
    let combinations = plan.env_sweep.values().map(|values| values.len() as u64);
    let combinations = combinations.reduce(u64::saturating_mul).unwrap_or(0);
    let variants = combinations.saturating_add(plan.variants.len().max(1) as u64);
    let cases = plan.sweeps.iter().map(Sweep::size).fold(0, u64::saturating_add);
    let cases = cases.saturating_mul(variants);
    if variants > limits::VARIANTS as u64 {
        let limit = limits::VARIANTS;
        let message = format!("its combinations take the plan over the limit of {limit} variants");
        context.conflict(root, "env_sweep", message);
    } else if cases > limits::CASES {
        context.diagnostics.add(root.origin.diagnostic(format!(
            "the axes multiply to {cases} or more cases, over the limit of {}; \
             shorten `bytes_grid`, `num_devices`, the variants or another axis",
            limits::CASES
        )));
    }
    plan
}

fn schema_version() -> ValueKind<u32> {
    let parse = |text: &str, _: &_| match text.parse() {
        Ok(1.0) => Ok(1),
        Ok(2.0..) => Err(format!("this collplan reads schema 1; {text} needs a newer one")),
        _ => Err("the only schema is 1".into()),
    };
    ValueKind::scalar(whole(1, 1).schema, parse, |&version| version.into())
}

fn devices() -> ValueKind<Vec<u32>> {
    whole(0, limits::RANKS).list().and_then(|devices, node, context| {
        let mut seen = BTreeSet::new();
        let Some(device) = devices.iter().find(|&&device| !seen.insert(device)) else {
            return Some(devices);
        };
        let advice = "`share_device = true` lets ranks share one";
        context.refuse(node, format!("device {device} is listed twice; {advice}"))
    })
}

fn grid_shape() -> ValueKind<Vec<u32>> {
    whole(1, limits::RANKS).list().and_then(|shape, node, context| {
        let (axes, ranks) = (limits::GRID_AXES, limits::RANKS);
        if shape.len() > axes || shape.iter().copied().fold(1, u32::saturating_mul) > ranks {
            return context.refuse(node, format!("over the limit of {axes} axes or {ranks} ranks"));
        }
        context.tiers = (shape.len() == node.items().len()).then_some(shape.len() as u32);
        Some(shape)
    })
}

fn tier_names() -> ValueKind<Vec<String>> {
    filled().list().and_then(|names, node, context| {
        context.tier_names = names.iter().take(limits::GRID_AXES).cloned().collect();
        let distinct = BTreeSet::from_iter(names.iter().map(|name| name.to_lowercase())).len();
        match context.tiers {
            Some(axes) if [distinct, names.len()] != [axes as usize; 2] => context.refuse(
                node,
                format!("the grid has {axes} axes, and each needs a name of its own"),
            ),
            _ => Some(names),
        }
    })
}
