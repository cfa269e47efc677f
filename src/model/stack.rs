//! The hardware, driver, libraries and variables that a run used on one node.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{BenchMode, DEFAULT_VARIANT, TimingMethod, short_hash, text};

pub type Facts = BTreeMap<String, String>;

/// What a library chose once it ran, such as its network: every value that each fact had.
pub type Used = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// `None` in a run that has only the default one.
    pub variant: Option<String>,
    pub host: String,
    pub backend: String,
    /// The [`Stack::REVISION`] with which it was recorded. 0 in the first release and in imports.
    pub revision: u32,
    /// For each of the plan's modes, the version of its [`TimingMethod`]. Hashed.
    pub methods: BTreeMap<String, u32>,
    /// Libraries as loaded, driver and firmware. Hashed.
    pub versions: Facts,
    /// The model and count of the devices. Hashed.
    pub hardware: Facts,
    /// Variables that can change a time; for a topology or tuner file, its digest. Hashed.
    pub tuning: Facts,
    /// Address, port, path, visibility and logging variables.
    pub environment: Facts,
    /// Where each library was loaded from.
    pub libraries: Facts,
    /// The operating system, CPU affinity and the like.
    pub system: Facts,
    /// Collected from the launches. The run has its ID before them, so this is not hashed.
    pub used: Used,
    pub devices: Vec<DeviceInfo>,
}

/// One device in use. What its driver does not report is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceInfo {
    /// Its number among the visible devices.
    pub index: u32,
    /// Its number on the node, whatever visibility variables hide.
    pub physical_id: Option<u32>,
    pub model: String,
    pub pci_bus_id: Option<String>,
    /// The allowed CPUs on its NUMA node, to which its rank is bound: "0-31,64-95".
    pub near_cpus: Option<String>,
    pub memory_bytes: Option<u64>,
    pub firmware: Option<String>,
    pub sm_clock_mhz: Option<u32>,
    pub max_sm_clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    pub max_memory_clock_mhz: Option<u32>,
    pub power_limit_w: Option<f64>,
    pub persistence_mode: Option<bool>,
}

impl Stack {
    /// Raise it in a release that records or hashes more, so that a diff against an older run can
    /// tell a fact that was not recorded from one that was not set.
    pub const REVISION: u32 = 1;
    /// A `tuning` fact, which the mpi back end has where the plan key of that name is set.
    pub const MPI_REWRITES: &str = "mpi_rewrite_inputs";

    /// Records the accelerators in use, and among the hashed facts their models and firmware.
    pub fn set_devices(&mut self, devices: Vec<DeviceInfo>) {
        let models: BTreeSet<_> = devices.iter().map(|device| &device.model).collect();
        self.hardware.insert("device_model".into(), text::join(models, ", "));
        self.hardware.insert("device_count".into(), devices.len().to_string());
        let firmware: BTreeSet<_> = devices.iter().flat_map(|device| &device.firmware).collect();
        if !firmware.is_empty() {
            self.versions.insert("firmware".into(), text::join(firmware, ", "));
        }
        self.devices = devices;
    }

    /// A variable's value. For one that names an input file this is the path, not the digest.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).or(self.tuning.get(name)).map(String::as_str)
    }

    pub fn is_of(&self, variant: &str) -> bool {
        self.variant.as_deref().unwrap_or(DEFAULT_VARIANT) == variant
    }

    /// Records the versions with which this release times these modes on the stack's back end.
    pub fn set_methods(&mut self, modes: impl Iterator<Item = BenchMode>) {
        let methods = modes.filter_map(|mode| TimingMethod::of(&self.backend, mode));
        self.methods = methods.map(|it| (it.mode.to_string(), it.current_version())).collect();
    }

    pub fn method_version(&self, mode: BenchMode) -> u32 {
        self.methods.get(&mode.to_string()).copied().unwrap_or(TimingMethod::FIRST_VERSION)
    }

    /// The methods past their first version. Only these are hashed, so a method that has never
    /// changed leaves the IDs of earlier releases as they were.
    pub fn changed_methods(&self) -> impl Iterator<Item = (String, String)> {
        let changed = self.methods.iter().filter(|it| *it.1 != TimingMethod::FIRST_VERSION);
        changed.map(|(mode, version)| (TimingMethod::key(mode), version.to_string()))
    }

    /// A sentence for the reader, if some of the stacks rewrite their inputs between calls and an
    /// MPI among them does not, or the other way round.
    pub fn unequal_rewriting<'a>(stacks: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let rewrites = |stack: &Self| match stack.backend.as_str() {
            "host" => Some(("host", stack.revision > 0)),
            "mpi" => Some(("mpi", stack.tuning.contains_key(Self::MPI_REWRITES))),
            _ => None,
        };
        let all = BTreeSet::from_iter(stacks.into_iter().filter_map(rewrites));
        // Between two runs of `host` it is a change of method, which is reported as one.
        let differs = |&(backend, own): &_| backend == "mpi" && all.iter().any(|it| it.1 != own);
        all.iter().any(differs).then(|| {
            format!(
                "Only one side rewrites its inputs between calls, so the comparison is not like \
                 for like. `host` does, and `mpi` does with `{} = true`; OSU does not.",
                Self::MPI_REWRITES
            )
        })
    }

    /// Each fact of `used`, with its values as a list.
    pub fn used_facts(&self) -> impl Iterator<Item = (String, String)> {
        self.used.iter().map(|(key, values)| (key.clone(), text::join(values, ", ")))
    }

    /// The facts that the stack hash covers besides the methods, the most important first.
    pub fn identity(&self) -> impl Iterator<Item = (&str, &str)> {
        let facts = self.versions.iter().chain(&self.hardware).chain(&self.tuning);
        std::iter::once(("backend", self.backend.as_str()))
            .chain(facts.map(|(key, value)| (key.as_str(), value.as_str())))
    }

    /// The second half of a run ID. The order of the nodes does not count.
    pub fn hash(nodes: &[Self]) -> String {
        fn line((key, value): (&str, &str)) -> String {
            format!("{key}={}\n", serde_json::Value::from(value))
        }
        let mut nodes: Vec<String> = nodes
            .iter()
            .map(|node| {
                let variant = node.variant.as_deref().map(|name| ("variant", name));
                let methods = node.changed_methods().map(|(key, value)| line((&key, &value)));
                variant.into_iter().chain(node.identity()).map(line).chain(methods).collect()
            })
            .collect();
        nodes.sort();
        short_hash(&nodes.join("\n"))
    }
}
