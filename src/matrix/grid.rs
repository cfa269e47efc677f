//! Ranks as coordinates in a grid, and the tier that a set of them spans.

use super::{Machine, Ranks, Skip};
use crate::error::{Error, Result};
use crate::model::text;
use crate::plan::{Plan, limits};

pub(super) enum Grid {
    Stated(Vec<u32>),
    /// `[nodes, devices per node]`, with as many nodes as it takes if their number is unknown.
    Nodes {
        nodes: Option<u32>,
        devices_per_node: u32,
    },
    /// One node. A group too wide for it keeps the tier that it has on a larger node, so that a
    /// case has the same ID after a device has vanished.
    OneNode {
        devices: Option<u32>,
    },
}

impl Grid {
    pub fn new(plan: &Plan, machine: &Machine) -> Result<Self> {
        let across_nodes = machine
            .devices_per_node
            .filter(|&per_node| machine.world.is_none_or(|all| all > per_node));
        match (&plan.grid_shape, across_nodes) {
            (Some(shape), Some(per_node)) => {
                let fitting: Vec<u32> =
                    (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
                if !fitting.contains(&per_node) && per_node != shape.iter().product::<u32>() {
                    return Err(Error::Machine(format!(
                        "grid_shape {shape:?} does not fit nodes of {per_node} devices: a node must hold \
                         the product of the grid's last axes ({})",
                        text::join(fitting, " or ")
                    )));
                }
                Ok(Self::Stated(shape.clone()))
            }
            (Some(shape), None) => Ok(Self::Stated(shape.clone())),
            (None, Some(per_node)) => Ok(Self::Nodes {
                nodes: machine.world.map(|all| all / per_node),
                devices_per_node: per_node,
            }),
            (None, None) => Ok(Self::OneNode { devices: machine.world }),
        }
    }

    /// The shape, in which an unknown axis is just long enough for `ranks`.
    pub fn shape(&self, ranks: u32) -> Vec<u32> {
        match *self {
            Self::Stated(ref shape) => shape.clone(),
            Self::Nodes { nodes, devices_per_node } => {
                vec![nodes.unwrap_or(ranks.div_ceil(devices_per_node)), devices_per_node]
            }
            Self::OneNode { devices } => vec![1, devices.unwrap_or(ranks)],
        }
    }

    /// For each axis, the ranks between neighbours along it.
    fn strides(&self) -> Vec<u32> {
        match self {
            Self::Stated(shape) => {
                (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
            }
            Self::Nodes { devices_per_node, .. } => vec![*devices_per_node, 1],
            Self::OneNode { .. } => vec![limits::RANKS, 1],
        }
    }

    /// The outermost axis on which the ranks differ, or for one rank the innermost.
    pub fn tier_of(&self, ranks: Ranks) -> u32 {
        let strides = self.strides();
        let differ = |&stride: &u32| ranks.first() / stride != ranks.last() / stride;
        strides.iter().position(differ).unwrap_or(strides.len() - 1) as u32
    }

    /// The group of `count` ranks for a wanted tier, and the tier that names its cases.
    pub fn place(
        &self,
        count: u32,
        wanted: Option<u32>,
    ) -> (u32, std::result::Result<Ranks, Skip>) {
        let first = Ranks::from(0, count);
        let spanned = self.tier_of(first);
        let tier = wanted.unwrap_or(spanned);
        let split = || Ranks::halves(0, self.strides()[tier as usize], count);
        let ranks = if tier == spanned {
            Ok(first)
        } else if tier > spanned {
            Err(Skip::by_plan(format!(
                "{count} ranks do not fit inside tier {tier}; they span tier {spanned}"
            )))
        } else if count % 2 == 1 {
            let ranks = text::count(count, "rank");
            Err(Skip::by_plan(format!("{ranks} cannot be split evenly across tier {tier}")))
        } else if matches!(self, Self::OneNode { .. }) {
            Err(Skip::by_machine(
                "tier 0 needs several nodes, or a `grid_shape` that divides this one".into(),
            ))
        } else if self.tier_of(split()) != tier {
            Err(Skip::by_plan(format!(
                "axis {tier} of the grid has length 1, so no group spans tier {tier}"
            )))
        } else {
            Ok(split())
        };
        (tier, ranks.and_then(|ranks| self.check_fits(ranks)))
    }

    pub fn check_fits(&self, ranks: Ranks) -> std::result::Result<Ranks, Skip> {
        match self {
            Self::Stated(shape) if ranks.last() >= shape.iter().product() => {
                Err(Skip::by_plan(format!(
                    "needs ranks {ranks}, and grid_shape {shape:?} has {}",
                    shape.iter().product::<u32>()
                )))
            }
            _ => Ok(ranks),
        }
    }
}
