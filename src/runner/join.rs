//! Brings the workers of a launch together in their communicators.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Target;
use crate::backend::RankInfo;
use crate::matrix::RankLocation;
use crate::plan::Plan;
use crate::process::LaunchLog;
use crate::protocol::Assignment;
use crate::protocol::LaunchError;
use crate::protocol::wire::{Action, Reply};
use crate::protocol::{LaunchSpec, WorkerRole};
use crate::ranks::RankClient;
use crate::store::Writer;

/// Whether the first rank of each group will run a profiler, and where its files go.
pub enum Profiles {
    None,
    /// To a folder on that rank's node, which goes with the launch.
    Passing,
    /// To this folder from the coordinator's own workers. Other nodes keep theirs.
    Kept(PathBuf),
}

impl Profiles {
    pub fn new(plan: &Plan, writer: &Writer, launch: u32) -> crate::error::Result<Self> {
        if plan.keep_profiles {
            writer.profile_folder(launch).map(Self::Kept)
        } else {
            Ok(Self::Passing)
        }
    }
}

pub struct Joined {
    /// Its ranks are those of the first group, then those of the second, and so on.
    pub client: RankClient,
    /// The memory that every rank can still have.
    pub room: u64,
    /// Whether every device holds its stream.
    pub gated: bool,
}

/// Starts disjoint groups at once, each with a communicator of its own.
pub fn join(
    plan: &Plan,
    target: &Target,
    spec: &LaunchSpec,
    groups: &[&[RankLocation]],
    profiles: &Profiles,
    log: LaunchLog,
) -> Result<Joined, LaunchError> {
    const JOINING: &str = "start-up (joining the communicator)";
    let assignments = assignments(target, groups, !matches!(profiles, Profiles::None));
    let kept = if let Profiles::Kept(folder) = profiles { Some(folder.as_path()) } else { None };
    let timeout = plan.init_timeout;
    let mut client = RankClient::start(&target.cluster, spec, &assignments, (log, kept), timeout)?;

    let opened = client.gather("start-up (opening the device)", timeout)?;
    let mut tickets = Vec::with_capacity(assignments.len());
    for group in groups {
        let Reply::Ticket(ticket) = &opened[tickets.len()] else {
            return Err(LaunchError::unexpected(JOINING));
        };
        tickets.extend(std::iter::repeat_n(ticket, group.len()));
    }
    // One order serves a lone group, whose ticket may be some kilobytes.
    tickets.truncate(if groups.len() == 1 { 1 } else { assignments.len() });
    let orders = tickets.into_iter().map(|ticket| Action::Join(ticket.clone()));
    let (mut room, mut all_gated) = (u64::MAX, true);
    for reply in client.step_each(JOINING, orders, timeout)? {
        let Reply::Joined { free_bytes, gated } = reply else {
            return Err(LaunchError::unexpected(JOINING));
        };
        room = room.min(free_bytes);
        all_gated &= gated;
    }
    Ok(Joined { client, room, gated: all_gated })
}

fn assignments(target: &Target, groups: &[&[RankLocation]], profiled: bool) -> Vec<Assignment> {
    let all = groups.concat();
    let (launched, crowding) = (all.len() as u32, target.machine.crowding(&all));
    let mut on_node = BTreeMap::new();
    all.iter().for_each(|location| *on_node.entry(location.node).or_insert(0) += 1);
    let mut assignments = Vec::with_capacity(all.len());
    for group in groups {
        assignments.extend(group.iter().zip(0..).map(|(location, rank)| {
            let (ranks, device, on_node) =
                (group.len() as u32, location.device, on_node[&location.node]);
            let rank_info = RankInfo { rank, ranks, device, crowding, on_node, launched };
            let role = WorkerRole::Rank { rank_info, profiles: profiled && rank == 0 };
            Assignment { rank: location.rank, node: location.node, role }
        }));
    }
    assignments
}
