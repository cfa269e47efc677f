//! Whether each node has enough CPUs for its ranks, and which of them a rank is bound to.

use std::collections::BTreeMap;

use crate::matrix::{Machine, Matrix, RankLocation};
use crate::model::{BackendKind, Stack, text};
use crate::system::cpu::{self, CpuMask};

/// A node's CPUs, and the most ranks that it has in any launch.
#[derive(Debug, PartialEq)]
struct NodeLoad<'a> {
    host: &'a str,
    cpus: u32,
    spinning_ranks: u32,
}

fn loads<'a>(backend: BackendKind, stacks: &'a [Stack], most_ranks: &[u32]) -> Vec<NodeLoad<'a>> {
    let load = |(stack, &ranks): (&'a Stack, &u32)| {
        let allowed = cpu::parse_list(stack.system.get(cpu::AFFINITY_FACT)?)?.len() as u32;
        let quota = stack.system.get(cpu::QUOTA_FACT).and_then(|cpus| cpus.parse::<f64>().ok());
        let cpus = quota.map_or(allowed, |quota| allowed.min(quota as u32));
        // Ranks of the host back end that share a CPU yield it while they wait.
        let spinning_ranks = if backend == BackendKind::Host { ranks.min(allowed) } else { ranks };
        Some(NodeLoad { host: &stack.host, cpus, spinning_ranks })
    };
    stacks.iter().zip(most_ranks).filter_map(load).collect()
}

/// What a variant's nodes lack in CPUs.
#[derive(Default)]
pub struct CpuShortage {
    /// Some node has fewer CPUs than ranks, so the times are not those of the hardware.
    pub severe: Option<String>,
    /// Some node has no second CPU for each rank, which the library's network threads need.
    pub mild: Option<String>,
}

impl CpuShortage {
    pub fn of(backend: BackendKind, stacks: &[Stack], machine: &Machine, matrix: &Matrix) -> Self {
        let (mut most_ranks, mut crosses_nodes) = (vec![0; stacks.len()], false);
        for launch in matrix.round(1) {
            let mut ranks = vec![0; stacks.len()];
            for group in launch.iter().flat_map(|group| group.placement.groups()) {
                let nodes = Vec::from_iter(group.iter().map(|rank| machine.node_of(rank) as usize));
                crosses_nodes |= nodes.iter().any(|&node| node != nodes[0]);
                nodes.into_iter().for_each(|node| ranks[node] += 1);
            }
            most_ranks.iter_mut().zip(ranks).for_each(|(most, ranks)| *most = ranks.max(*most));
        }
        let loads = loads(backend, stacks, &most_ranks);
        let below = |cpus_per_rank: u32| {
            let mut short = loads.iter().filter(|it| it.cpus < cpus_per_rank * it.spinning_ranks);
            let NodeLoad { host, cpus, spinning_ranks } = short.next()?;
            let others = text::some_of(short.map(|load| load.host));
            let others =
                if others.is_empty() { others } else { format!(" (also short: {others})") };
            let [cpus, ranks] = [text::count(cpus, "CPU"), text::count(spinning_ranks, "rank")];
            Some(format!("{host} has {cpus} for {ranks}{others}"))
        };
        let severe = below(1).map(|short| {
            format!(
                "Too few CPUs: {short}. Ranks spin while they wait, so the times include waiting \
                 for a CPU. Give the job two CPUs for each rank, with no lower CPU limit; in \
                 Slurm, `--cpus-per-gpu=2` or `--exclusive`."
            )
        });
        let has_network_threads = crosses_nodes && !stacks[0].devices.is_empty();
        let mild = below(2).filter(|_| has_network_threads && severe.is_none()).map(|short| {
            format!("{short}, so the library's network threads share CPUs with spinning ranks")
        });
        Self { severe, mild }
    }
}

/// For each rank of a launch, the CPUs near its device. A rank stays unbound if those are not known,
/// or are fewer than the ranks that would share them.
pub fn near_devices(stacks: &[Stack], ranks: &[RankLocation]) -> Vec<Option<CpuMask>> {
    let near = Vec::from_iter(ranks.iter().map(|rank| {
        let devices = &stacks[rank.node as usize].devices;
        let device = devices.iter().find(|device| device.index == rank.device)?;
        Some((rank.node, device.near_cpus.as_deref()?))
    }));
    let mut sharing = BTreeMap::new();
    near.iter().flatten().for_each(|&place| *sharing.entry(place).or_insert(0) += 1);
    let mask = |place: Option<(u32, &str)>| {
        let cpus = cpu::parse_list(place?.1)?;
        (cpus.len() >= sharing[&place?]).then(|| CpuMask::of(&cpus))
    };
    near.into_iter().map(mask).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DeviceInfo;

    #[test]
    fn a_rank_is_bound_near_its_device_unless_that_would_leave_it_without_a_cpu() {
        let near = [Some("0-1,64"), Some("0-1,64"), Some("8"), Some("8"), None];
        let device = |(index, near): (u32, Option<&str>)| DeviceInfo {
            index,
            near_cpus: near.map(String::from),
            ..DeviceInfo::default()
        };
        let stack = Stack { devices: (0..).zip(near).map(device).collect(), ..Stack::default() };
        let bound = |devices: &[u32]| {
            let ranks = devices.iter().map(|&device| RankLocation { rank: 0, node: 0, device });
            let masks = near_devices(std::slice::from_ref(&stack), &Vec::from_iter(ranks));
            Vec::from_iter(masks.iter().map(|mask| mask.map_or(vec![], |mask| mask.cpus())))
        };
        assert_eq!(bound(&[0, 1, 2, 4]), [vec![0, 1, 64], vec![0, 1, 64], vec![8], vec![]]);
        assert_eq!(bound(&[0, 2, 3]), [vec![0, 1, 64], vec![], vec![]]);
    }

    #[test]
    fn a_quota_counts_like_fewer_cpus_and_host_ranks_spin_only_on_their_own() {
        let facts = [(cpu::AFFINITY_FACT, "0-3"), (cpu::QUOTA_FACT, "2.5")];
        let system = facts.map(|(key, value)| (key.into(), value.into())).into();
        let stacks = [Stack { system, ..Stack::default() }];
        let load = |spinning_ranks| [NodeLoad { host: "", cpus: 2, spinning_ranks }];
        assert_eq!(loads(BackendKind::Nccl, &stacks, &[8]), load(8));
        assert_eq!(loads(BackendKind::Host, &stacks, &[8]), load(4));
    }
}
