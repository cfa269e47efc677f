//! What the planner knows of a machine: its nodes, their ranks and memory, and what the back end lacks.

use std::collections::BTreeMap;

use super::{Cause, Ranks, Skip};
use crate::error::{Error, Result};
use crate::model::{Capabilities, CaseKey, DeviceKind, Unsupported, text, units};

/// Ranks per device under `share_device`; beyond this, time slices make every call time out.
const MOST_RANKS_PER_DEVICE: u32 = 64;

/// Ranks are numbered node after node. A count that is `None` is assumed to be large enough.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub(super) world: Option<u32>,
    /// `None` on one node whose number of ranks nobody has stated.
    pub(super) devices_per_node: Option<u32>,
    /// Empty where the machine is only described.
    nodes: Vec<Node>,
    /// What any node lacks, each once, so that checking a case does not visit every node.
    unsupported: Vec<Unsupported>,
    share_device: bool,
}

/// One node, as a back end found it.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its name in results, which no other node has.
    pub host: String,
    /// The same for nodes that are one computer, as in a test on loopback.
    pub computer: String,
    pub capabilities: Capabilities,
}

/// Where one rank of a launch runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankLocation {
    pub rank: u32,
    pub node: u32,
    pub device: u32,
}

impl Node {
    fn most_ranks(&self, share_device: bool) -> u32 {
        let devices = self.capabilities.devices.len() as u32;
        match self.capabilities.device_kind {
            DeviceKind::Processes { max_ranks, .. } => max_ranks,
            DeviceKind::Accelerators { .. } if share_device => devices * MOST_RANKS_PER_DEVICE,
            DeviceKind::Accelerators { .. } => devices,
        }
    }
}

impl Machine {
    /// A machine that is only described, for `collplan plan`.
    pub fn assumed(world: Option<u32>, devices_per_node: Option<u32>) -> Self {
        Self { world, devices_per_node, ..Self::default() }
    }

    /// At least one node, in rank order. Each takes the `stated` number of ranks, or else one for
    /// each of its devices.
    pub fn offered(nodes: Vec<Node>, stated: Option<u32>, share_device: bool) -> Result<Self> {
        let devices = |node: &Node| node.capabilities.devices.len() as u32;
        let mut unsupported = Vec::new();
        for one in nodes.iter().flat_map(|node| &node.capabilities.unsupported) {
            if !unsupported.contains(one) {
                unsupported.push(one.clone());
            }
        }
        if let ([only], None) = (&nodes[..], stated) {
            let world = Some(only.most_ranks(share_device));
            return Ok(Self { world, devices_per_node: None, nodes, unsupported, share_device });
        }
        let fullest = nodes.iter().rev().max_by_key(|node| devices(node)).expect("there is a node");
        let per_node = stated.unwrap_or(devices(fullest));
        let holds = |node| {
            if stated.is_some() { Node::most_ranks(node, share_device) } else { devices(node) }
        };
        let short = nodes.iter().filter(|node| holds(node) < per_node);
        let short =
            text::join(short.map(|node| format!("{} has {}", node.host, holds(node))), ", ");
        if !short.is_empty() {
            let wanted = text::count(per_node, "device");
            return Err(Error::Machine(match stated {
                Some(_) => format!("each node is to have {wanted}, and {short}"),
                None => format!(
                    "the nodes differ: {} has {wanted}, and {short}; to use fewer on every node, \
                     set `devices_per_node` in [launcher], or NPROC",
                    fullest.host
                ),
            }));
        }
        let world = Some(per_node.saturating_mul(nodes.len() as u32));
        Ok(Self { world, devices_per_node: Some(per_node), nodes, unsupported, share_device })
    }

    /// How many nodes there are, if that is known.
    pub fn node_count(&self) -> Option<u32> {
        self.devices_per_node.map_or(Some(1), |per_node| Some(self.world?.div_ceil(per_node)))
    }

    /// The ranks of each node, if that is known. A lone node counts one for each device, though
    /// more ranks may share them.
    pub fn ranks_per_node(&self) -> Option<u32> {
        let offered = self.nodes.first().map(|node| node.capabilities.devices.len() as u32);
        self.devices_per_node.or(offered).or(self.world)
    }

    /// `None` where the machine is only described.
    pub(super) fn has_cpu_ranks(&self) -> Option<bool> {
        Some(matches!(self.nodes.first()?.capabilities.device_kind, DeviceKind::Processes { .. }))
    }

    pub fn node_of(&self, rank: u32) -> u32 {
        self.devices_per_node.map_or(0, |per_node| rank / per_node)
    }

    /// `None` where the machine is only described.
    pub fn host(&self, node: u32) -> Option<&str> {
        self.nodes.get(node as usize).map(|node| node.host.as_str())
    }

    /// Each rank with its node, and the index of its device among that node's devices.
    fn device_indices(
        &self,
        ranks: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = (u32, u32, usize)> {
        let (mut ranks_on_node, ranks) = (vec![0; self.nodes.len()], Vec::from_iter(ranks));
        let on_node =
            |rank| self.devices_per_node.map_or(rank, |per_node| rank % per_node) as usize;
        let cpus = |rank| self.nodes[self.node_of(rank) as usize].capabilities.devices.len();
        let each_has_a_cpu = ranks.iter().all(|&rank| on_node(rank) < cpus(rank));
        ranks.into_iter().map(move |rank| {
            let node = self.node_of(rank);
            let capabilities = &self.nodes[node as usize].capabilities;
            // With more ranks than CPUs, the ranks get the CPUs round-robin.
            let turn = match capabilities.device_kind {
                DeviceKind::Processes { .. } if !each_has_a_cpu => ranks_on_node[node as usize],
                _ => on_node(rank),
            };
            ranks_on_node[node as usize] += 1;
            (rank, node, turn % capabilities.devices.len())
        })
    }

    /// Where the ranks of one launch run, which are those of all its groups.
    pub fn locations(&self, ranks: impl Iterator<Item = u32>) -> Vec<RankLocation> {
        let device = |node, index| self.nodes[node as usize].capabilities.devices[index];
        self.device_indices(ranks)
            .map(|(rank, node, index)| RankLocation { rank, node, device: device(node, index) })
            .collect()
    }

    /// The most of these ranks that any one device holds.
    pub fn crowding(&self, locations: &[RankLocation]) -> u32 {
        let mut sharing = BTreeMap::new();
        for location in locations {
            let Node { host, computer, capabilities } = &self.nodes[location.node as usize];
            // Two agents on one computer may each see another accelerator as their device 0.
            let may_share = self.share_device
                || matches!(capabilities.device_kind, DeviceKind::Processes { .. });
            *sharing
                .entry((if may_share { computer } else { host }, location.device))
                .or_insert(0) += 1;
        }
        sharing.into_values().max().unwrap_or(1)
    }

    /// The memory that every rank can have while these groups run at once, or why they cannot be
    /// formed.
    pub(super) fn free_bytes(&self, groups: &[Ranks]) -> std::result::Result<u64, Skip> {
        groups.iter().try_for_each(|&ranks| self.can_form(ranks))?;
        if self.nodes.is_empty() {
            return Ok(u64::MAX);
        }
        let mut sharing = BTreeMap::new();
        for (_, node, index) in self.device_indices(groups.iter().flat_map(|ranks| ranks.iter())) {
            let (memory, bytes) = match &self.nodes[node as usize].capabilities.device_kind {
                DeviceKind::Processes { memory_bytes, .. } => (0, *memory_bytes),
                DeviceKind::Accelerators { memory_bytes } => (index, memory_bytes[index]),
            };
            sharing.entry((node, memory)).or_insert((bytes, 0)).1 += 1;
        }
        Ok(sharing.into_values().map(|(bytes, ranks)| bytes / ranks).min().unwrap_or(0))
    }

    fn can_form(&self, ranks: Ranks) -> std::result::Result<(), Skip> {
        let device_kind = self.nodes.first().map(|node| &node.capabilities.device_kind);
        let local = matches!(device_kind, Some(DeviceKind::Processes { crosses_nodes: false, .. }));
        if let Some(world) = self.world.filter(|&world| ranks.last() >= world) {
            let has = match local && self.devices_per_node.is_none() {
                true => format!("the host back end runs at most {world}"),
                false => format!("the machine has {world}"),
            };
            let needs = text::count(ranks.last() + 1, "rank");
            return Err(Skip::by_machine(format!("needs {needs} ({ranks}), and {has}")));
        }
        if local && ranks.iter().any(|rank| self.node_of(rank) != self.node_of(ranks.last())) {
            return Err(Skip::by_machine(format!(
                "ranks {ranks} lie on several nodes, and a group of the host back end stays inside \
                 one node; the mpi back end crosses nodes"
            )));
        }
        Ok(())
    }

    /// Whether the back end has the case's features, and its buffers fit in `free_bytes`.
    pub(super) fn check_support(
        &self,
        key: &CaseKey,
        free_bytes: u64,
    ) -> std::result::Result<(), Skip> {
        if let Some(unsupported) = self.unsupported.iter().find(|it| it.covers(key)) {
            let cause = if unsupported.broken { Cause::Broken } else { Cause::Machine };
            return Err(Skip { cause, reason: unsupported.reason.clone() });
        }
        let needed = key.workload().arena_bytes();
        if needed > free_bytes {
            Err(Skip::by_machine(Self::short_of_memory(needed, free_bytes)))
        } else {
            Ok(())
        }
    }

    pub fn short_of_memory(needed: u64, free_bytes: u64) -> String {
        let [needed, free_bytes] = [needed, free_bytes].map(units::rough_size);
        format!("needs {needed} of memory on each rank, and {free_bytes} is free for each")
    }
}
