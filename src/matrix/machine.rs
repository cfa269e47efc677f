//! What the planner knows of a machine: its ranks, their memory and the back end's gaps.

use std::collections::BTreeMap;

use super::{Ranks, Skip};
use crate::model::{CaseKey, Offer, Seating, text, units};

/// Ranks per device under `share_device`; beyond this, time slices make every call time out.
const MOST_SHARING: u32 = 64;

/// Whatever is `None` is assumed to be enough.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub(super) world: Option<u32>,
    pub(super) devices_per_node: Option<u32>,
    offer: Option<Offer>,
}

impl Machine {
    /// A machine that is only described, for `collplan plan`.
    pub fn assumed(world: Option<u32>, devices_per_node: Option<u32>) -> Self {
        Self { world, devices_per_node, offer: None }
    }

    /// This node, as a back end found it.
    pub fn offered(offer: Offer, share_device: bool) -> Self {
        let devices = offer.devices.len() as u32;
        let world = match offer.seating {
            Seating::Processes { max_ranks, .. } => max_ranks,
            Seating::Accelerators { .. } if share_device => devices * MOST_SHARING,
            Seating::Accelerators { .. } => devices,
        };
        Self { world: Some(world), devices_per_node: None, offer: Some(offer) }
    }

    /// For each rank of a group, the place of its device in the offer.
    fn places(offer: &Offer, ranks: Ranks) -> impl Iterator<Item = usize> {
        ranks.iter().enumerate().map(|(index, rank)| {
            // The host's grid is nominal, so its ranks fill the CPUs whatever their numbers.
            let turn = if matches!(offer.seating, Seating::Processes { .. }) {
                index
            } else {
                rank as usize
            };
            turn % offer.devices.len()
        })
    }

    /// The device of each rank of a group.
    pub fn devices(&self, ranks: Ranks) -> Vec<u32> {
        let of_offer = |offer| Self::places(offer, ranks).map(move |place| offer.devices[place]);
        self.offer.iter().flat_map(of_offer).collect()
    }

    /// The memory that every rank of the group can have, or why the group cannot be formed.
    pub(super) fn room(&self, ranks: Ranks) -> Result<u64, Skip> {
        if let Some(world) = self.world.filter(|&world| ranks.last() >= world) {
            let has = match self.offer.as_ref().map(|offer| &offer.seating) {
                Some(Seating::Processes { .. }) => {
                    format!("the host back end runs at most {world}")
                }
                _ => format!("the machine has {world}"),
            };
            let needs = text::count(ranks.last() + 1, "rank");
            return Err(Skip::by_machine(format!("needs {needs} ({ranks}), and {has}")));
        }
        let Some(offer) = &self.offer else { return Ok(u64::MAX) };
        Ok(match &offer.seating {
            Seating::Processes { memory_bytes, .. } => memory_bytes / u64::from(ranks.count()),
            Seating::Accelerators { memory_bytes } => {
                let mut sharing = BTreeMap::new();
                Self::places(offer, ranks)
                    .for_each(|place| *sharing.entry(place).or_insert(0) += 1);
                sharing.iter().map(|(&place, ranks)| memory_bytes[place] / ranks).min().unwrap_or(0)
            }
        })
    }

    /// Whether the back end has the case's features, and `room` holds its buffers.
    pub(super) fn admit(&self, key: &CaseKey, room: u64) -> Result<(), Skip> {
        if let Some(gap) =
            self.offer.iter().flat_map(|offer| &offer.gaps).find(|gap| gap.covers(key))
        {
            return Err(Skip::by_machine(gap.reason.clone()));
        }
        let needed = key.collective().arena_bytes();
        if needed > room {
            Err(Skip::by_machine(Self::short_of_memory(needed, room)))
        } else {
            Ok(())
        }
    }

    pub fn short_of_memory(needed: u64, room: u64) -> String {
        let [needed, room] = [needed, room].map(units::rough_size);
        format!("needs {needed} of memory on each rank, and {room} is free for each")
    }
}
