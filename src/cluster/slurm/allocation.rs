//! The GPUs that a Slurm job holds on each node.

use std::collections::BTreeMap;

use crate::cluster::environment::{is_set, variable};
use crate::model::pattern;

#[derive(Debug, PartialEq)]
pub struct Allocation {
    gpus: BTreeMap<String, u32>,
    /// The job's other generic resources on each node, as `--gres` takes them: "nic:2".
    pub other_resources: Vec<String>,
}

/// Whether the job asked for GPUs in a way that gives a step of few tasks only some of them.
pub fn divides_gpus_among_tasks() -> bool {
    ["SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU"].into_iter().any(is_set)
        || variable("SLURM_TRES_PER_TASK").is_some_and(|resources| resources.contains("gpu"))
}

impl Allocation {
    /// Asks `scontrol`, since no variable tells what the job holds on the other nodes.
    pub fn current() -> Option<Self> {
        let id = variable("SLURM_JOB_ID")?;
        let shown = super::scontrol(&["--details", "--oneliner", "show", "job", &id])?;
        // The ID of an array's last task is also that of the whole array.
        Self::parse(shown.lines().find(|line| line.starts_with(&format!("JobId={id} ")))?)
    }

    fn parse(job: &str) -> Option<Self> {
        let mut gpus = BTreeMap::new();
        for found in pattern!(r" Nodes=(\S+) CPU_IDs=\S* Mem=\S* GRES=(\S*)").captures_iter(job) {
            let kinds = pattern!(r"(?:^|,)gpu(?::[^:,(]+)?:(\d+)\(").captures_iter(&found[2]);
            let count = kinds.map(|kind| kind[1].parse::<u32>().ok()).sum::<Option<u32>>()?;
            gpus.extend(super::hosts(&found[1])?.into_iter().map(|node| (node, count)));
        }
        let per_node = job.split(' ').find_map(|word| word.strip_prefix("TresPerNode="));
        let other = per_node.into_iter().flat_map(|list| list.split(',')).filter_map(|resource| {
            let resource = pattern!(r"^gres[:/]").replace(resource, "").replace('=', ":");
            (resource.split(':').next() != Some("gpu")).then_some(resource)
        });
        (!gpus.is_empty()).then(|| Self { gpus, other_resources: other.collect() })
    }

    pub fn gpus_on(&self, node: &str) -> Option<u32> {
        self.gpus.get(node).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_of_all_types_are_counted_for_each_node() {
        let job = "JobId=7 NumNodes=4 JOB_GRES=gpu:19   \
            Nodes=n[1-2] CPU_IDs=0-15 Mem=0 GRES=gpu:8(IDX:0-7),nic:2(IDX:0-1)   \
            Nodes=n3 CPU_IDs=0,2 Mem=9 GRES=gpu:a100:2(IDX:0,2),gpu:1g.5gb:1(IDX:3)   \
            Nodes=n4 CPU_IDs=0 Mem=0 GRES= MinCPUsNode=1 TresPerNode=gres/gpu:1,gres:nic:2";
        let allocation = Allocation::parse(job).unwrap();
        let gpus = ["n1", "n2", "n3", "n4", "n5"].map(|node| allocation.gpus_on(node));
        assert_eq!(gpus, [Some(8), Some(8), Some(3), Some(0), None]);
        assert_eq!(allocation.other_resources, ["nic:2"]);
        assert_eq!(Allocation::parse("JobId=7 NumNodes=4"), None);
    }
}
