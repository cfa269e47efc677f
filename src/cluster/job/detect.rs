//! Recognises a job by its launcher's variables.

use super::{Job, Ranked, kubernetes};
use crate::cluster::environment::{count, is_set, is_slurm_task, rank, variable};
use crate::cluster::slurm;
use crate::error::{Error, Result};
use crate::plan::limits;

/// The size, the rank, the number on this node and the rank on this node.
type RankVariables = [&'static str; 4];

const OPEN_MPI: RankVariables = [
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
];
const HYDRA: RankVariables = ["PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"];
const TORCHRUN: RankVariables =
    ["GROUP_WORLD_SIZE", "GROUP_RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK"];
const TORCH: RankVariables = ["WORLD_SIZE", "RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK"];

impl Job {
    /// Launchers nest, so the innermost is tried first. `calls_launcher` says that the plan names
    /// a launcher, in which case a left-over `NNODES` or `WORLD_SIZE` is ignored.
    pub fn detect(calls_launcher: bool) -> Result<Option<Self>> {
        let is_mpirun = |names: &RankVariables| is_set(names[0]) && is_set(names[2]);
        let job = if is_set(TORCHRUN[0]) {
            Self { child_variable: Some(TORCHRUN[0]), ..read("torchrun", Ranked::Nodes, TORCHRUN)? }
        } else if is_set("NODE_RANK") {
            stated()?
        } else if let Some(names) = [OPEN_MPI, HYDRA].into_iter().find(is_mpirun) {
            Self { child_variable: Some(names[3]), ..read("mpirun", Ranked::Processes, names)? }
        } else if is_slurm_task() {
            srun()?
        } else if let Some(nodes) = kubernetes::kubeflow_nodes()? {
            kubeflow(nodes)?
        } else if !calls_launcher && is_set(TORCH[0]) && is_set(TORCH[1]) && !is_set("NNODES") {
            read("WORLD_SIZE", Ranked::Processes, TORCH)?
        } else if is_set(kubernetes::INDEX) && (is_set("NNODES") || !calls_launcher) {
            indexed()?
        } else if !calls_launcher && let Some(nodes) = count("NNODES")? {
            one_on_each_node("NNODES", nodes, "NODE_RANK")?
        } else {
            return Ok(None);
        };
        Ok(Some(Self { devices_per_node: count("NPROC")?.or(job.devices_per_node), ..job }))
    }
}

fn read(launcher: &'static str, ranked: Ranked, names: RankVariables) -> Result<Job> {
    let [size, copies] = [count(names[0])?, count(names[2])?].map(|count| count.unwrap_or(1));
    let copy = if copies > 1 || is_set(names[3]) { rank(names[3], copies)? } else { 0 };
    Ok(Job { ranked, copy, copies, ..one_on_each_node(launcher, size, names[1])? })
}

/// A single node needs no rank, so the pods of an Indexed Job can also run independently.
fn one_on_each_node(launcher: &'static str, size: u32, rank_variable: &str) -> Result<Job> {
    let needs_rank = size > 1 || is_set(rank_variable) && rank_variable != kubernetes::INDEX;
    Ok(Job {
        launcher,
        child_variable: None,
        ranked: Ranked::Nodes,
        size,
        rank: if needs_rank { rank(rank_variable, size)? } else { 0 },
        copy: 0,
        copies: 1,
        devices_per_node: None,
    })
}

fn stated() -> Result<Job> {
    let nodes = match count("NNODES")? {
        Some(nodes) => Some(nodes),
        None => kubernetes::kubeflow_nodes()?,
    };
    let nodes = nodes.or((variable("NODE_RANK").as_deref() == Some("0")).then_some(1));
    let nodes = nodes.ok_or_else(|| Error::Input("NODE_RANK is set, and NNODES is not".into()))?;
    one_on_each_node("NNODES", nodes, "NODE_RANK")
}

fn srun() -> Result<Job> {
    let nodes = count("SLURM_STEP_NUM_NODES")?.unwrap_or(1);
    let job = one_on_each_node("srun", nodes, "SLURM_NODEID")?;
    let tasks = variable("SLURM_STEP_TASKS_PER_NODE").unwrap_or_default();
    Ok(Job {
        child_variable: Some("SLURM_STEP_NUM_NODES"),
        copy: rank("SLURM_LOCALID", limits::RANKS)?,
        copies: slurm::tasks_on(job.rank, &tasks).unwrap_or(1),
        ..job
    })
}

fn kubeflow(nodes: u32) -> Result<Job> {
    let by_index = !is_set("PET_NODE_RANK") && is_set(kubernetes::INDEX);
    let rank_variable = if by_index { kubernetes::INDEX } else { "PET_NODE_RANK" };
    let devices_per_node = kubernetes::kubeflow_ranks_per_node()?;
    Ok(Job { devices_per_node, ..one_on_each_node("Kubeflow", nodes, rank_variable)? })
}

fn indexed() -> Result<Job> {
    let nodes = count("NNODES")?.ok_or_else(|| {
        Error::Input(format!(
            "{} shows a pod of an Indexed Job, and Kubernetes does not say how many pods it has; \
             set NNODES to the Job's `completions`, or to 1 if each pod is to run alone",
            kubernetes::INDEX
        ))
    })?;
    one_on_each_node("an Indexed Job", nodes, kubernetes::INDEX)
}
