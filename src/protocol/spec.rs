//! What a node needs of a variant to start its workers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::backend::{RankInfo, Setup};
use crate::model::{BackendKind, ProcessModel, Word, short_hash};
use crate::plan::Plan;
use crate::secrets;
use crate::system::cpu::CpuMask;

/// Every path and variable of a launch. A node with its own copy of the plan makes its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub setup: Setup,
    pub env: BTreeMap<String, String>,
    pub process_model: ProcessModel,
    pub clean_env: bool,
    pub keep_profiles: bool,
}

/// What one worker is started for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WorkerRole {
    Probe,
    /// `profiles` says whether it will need a folder for a profiler's files.
    Rank {
        rank_info: RankInfo,
        profiles: bool,
        /// The CPUs to bind it to.
        cpus: Option<CpuMask>,
    },
}

/// One worker of a launch.
#[derive(Clone, Copy)]
pub struct Assignment {
    /// As the user numbers it.
    pub rank: u32,
    pub node: u32,
    pub role: WorkerRole,
}

impl LaunchSpec {
    /// Of a plan with one variant.
    pub fn new(plan: &Plan, backend: BackendKind) -> Self {
        Self {
            setup: Setup {
                backend,
                library: plan.library.clone(),
                python: plan.python.clone(),
                torch_backend: plan.torch_backend,
                mpi_rewrite_inputs: plan.mpi_rewrite_inputs,
                devices: plan.devices.clone(),
                traced: false,
                projects: plan.sweeps.iter().any(|sweep| sweep.multiplies_matrices()),
            },
            env: plan.env.iter().map(|(name, it)| (name.clone(), secrets::reveal(it))).collect(),
            process_model: plan.process_model,
            clean_env: plan.clean_env,
            keep_profiles: plan.keep_profiles,
        }
    }

    /// For the untimed launches of `trace`.
    pub fn traced(plan: &Plan, backend: BackendKind) -> Self {
        let timed = Self::new(plan, backend);
        let library = plan.trace_library.clone().or(timed.setup.library);
        Self { setup: Setup { library, traced: true, ..timed.setup }, ..timed }
    }

    /// All that a run of the plan can ask for.
    pub fn all(plan: &Plan) -> Vec<Self> {
        let mut all = Vec::new();
        for plan in plan.all_variants().iter().map(|variant| plan.only(variant)) {
            let both = |backend| [Self::new(&plan, backend), Self::traced(&plan, backend)];
            all.extend(BackendKind::ALL.iter().copied().flat_map(both));
        }
        all
    }

    /// A hash, which is the same for equal specs on every node.
    pub fn name(&self) -> String {
        short_hash(&serde_json::json!(self).to_string())
    }
}
