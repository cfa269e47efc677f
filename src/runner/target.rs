//! A variant's back end and nodes, on which its launches start.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::closing::ClosingLaunch;
use super::cpus::{self, CpuShortage};
use super::events::{LaunchFiles, Profiles};
use super::noise::NoiseHistory;
use crate::backend::RankInfo;
use crate::cluster::Cluster;
use crate::matrix::{Machine, Matrix, RankLocation};
use crate::model::{BackendKind, Stack};
use crate::plan::Plan;
use crate::protocol::{Assignment, LaunchError, LaunchSpec, WorkerRole};
use crate::ranks::{Joined, RankClient, Timeouts};

pub struct Target {
    /// With this variant alone.
    pub plan: Plan,
    /// Never `auto`, as the plan's may be.
    pub backend: BackendKind,
    /// Why `auto` chose this back end.
    pub choice: Option<String>,
    /// One for each node.
    pub stacks: Vec<Stack>,
    pub machine: Machine,
    pub matrix: Matrix,
    pub(super) cpu_shortage: CpuShortage,
    pub(super) cluster: Rc<Cluster>,
    /// Each launch adds to it, and the next chooses its counts by it.
    pub(super) noise: RefCell<NoiseHistory>,
}

impl Target {
    /// The spec of its timed launches.
    pub(super) fn spec(&self) -> LaunchSpec {
        LaunchSpec::new(&self.plan, self.backend)
    }

    /// Starts disjoint groups of one size at once, each with a communicator of its own. The
    /// client's ranks are those of the first group, then those of the second, and so on.
    pub(super) fn join(
        &self,
        spec: &LaunchSpec,
        groups: &[&[RankLocation]],
        LaunchFiles { log, profiles, mut previous, .. }: LaunchFiles,
    ) -> Result<(RankClient, Joined), LaunchError> {
        let assignments = self.assignments(groups, !matches!(profiles, Profiles::None));
        let kept = if let Profiles::Kept(folder) = &profiles { Some(&**folder) } else { None };
        let timeouts = Timeouts::of(&self.plan);
        let released = || previous.iter_mut().for_each(ClosingLaunch::wait_until_released);
        let mut client =
            RankClient::start(&self.cluster, spec, &assignments, (log, kept), timeouts, released)?;
        drop(previous);
        client.join(groups[0].len()).map(|joined| (client, joined))
    }

    fn assignments(&self, groups: &[&[RankLocation]], profiled: bool) -> Vec<Assignment> {
        let all = groups.concat();
        let (launched, crowding) = (all.len() as u32, self.machine.crowding(&all));
        let mut on_node = BTreeMap::new();
        all.iter().for_each(|location| *on_node.entry(location.node).or_insert(0) += 1);
        let ranks = groups[0].len() as u32;
        let spans_nodes =
            groups.iter().any(|group| group.iter().any(|rank| rank.node != group[0].node));
        let assign = |((location, rank), cpus): ((&RankLocation, u32), _)| {
            let (device, on_node) = (location.device, on_node[&location.node]);
            let rank_info =
                RankInfo { rank, ranks, device, crowding, on_node, launched, spans_nodes };
            let role = WorkerRole::Rank { rank_info, profiles: profiled && rank == 0, cpus };
            Assignment { rank: location.rank, node: location.node, role }
        };
        let cpus = cpus::near_devices(&self.stacks, &all);
        all.iter().zip((0..ranks).cycle()).zip(cpus).map(assign).collect()
    }
}
