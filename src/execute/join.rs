//! Brings the workers of a launch together in their communicators.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Fitted;
use super::brief::{Brief, Duty};
use super::crew::{Crew, Member};
use super::log::Log;
use super::setback::Setback;
use crate::backend::Seat;
use crate::matrix::Berth;
use crate::plan::Plan;
use crate::store::Writer;
use crate::worker::wire::{Reply, Request};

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
    pub crew: Crew,
    /// The memory that every rank can still have.
    pub room: u64,
    /// Whether every device holds its stream.
    pub gated: bool,
}

/// Starts disjoint groups at once, each with a communicator of its own.
pub fn join(
    plan: &Plan,
    fitted: &Fitted,
    brief: &Brief,
    groups: &[&[Berth]],
    profiles: &Profiles,
    log: Log,
) -> Result<Joined, Setback> {
    const JOINING: &str = "start-up (joining the communicator)";
    let members = members(fitted, groups, !matches!(profiles, Profiles::None));
    let kept = if let Profiles::Kept(folder) = profiles { Some(folder.as_path()) } else { None };
    let patience = plan.init_timeout;
    let mut crew = Crew::start(&fitted.cluster, brief, &members, (log, kept), patience)?;

    let opened = crew.gather("start-up (opening the device)", patience)?;
    let mut tickets = Vec::with_capacity(members.len());
    for group in groups {
        let Reply::Ticket(ticket) = &opened[tickets.len()] else {
            return Err(Setback::unexpected(JOINING));
        };
        tickets.extend(std::iter::repeat_n(ticket, group.len()));
    }
    // One order serves a lone group, whose ticket may be some kilobytes.
    tickets.truncate(if groups.len() == 1 { 1 } else { members.len() });
    let orders = tickets.into_iter().map(|ticket| Request::Join(ticket.clone()));
    let (mut room, mut all_gated) = (u64::MAX, true);
    for reply in crew.step_each(JOINING, orders, patience)? {
        let Reply::Joined { free_bytes, gated } = reply else {
            return Err(Setback::unexpected(JOINING));
        };
        room = room.min(free_bytes);
        all_gated &= gated;
    }
    Ok(Joined { crew, room, gated: all_gated })
}

fn members(fitted: &Fitted, groups: &[&[Berth]], profiled: bool) -> Vec<Member> {
    let all = groups.concat();
    let (launched, crowding) = (all.len() as u32, fitted.machine.crowding(&all));
    let mut on_node = BTreeMap::new();
    all.iter().for_each(|berth| *on_node.entry(berth.node).or_insert(0) += 1);
    let mut members = Vec::with_capacity(all.len());
    for group in groups {
        members.extend(group.iter().zip(0..).map(|(berth, rank)| {
            let (ranks, device, on_node) = (group.len() as u32, berth.device, on_node[&berth.node]);
            let seat = Seat { rank, ranks, device, crowding, on_node, launched };
            let duty = Duty::Rank { seat, profiles: profiled && rank == 0 };
            Member { rank: berth.rank, node: berth.node, duty }
        }));
    }
    members
}
