//! Places a sweep's groups on the machine.

use std::collections::BTreeSet;

use super::grid::Grid;
use super::ranks::SharedGroups;
use super::{GroupPlacement, Machine, Ranks, Skip};
use crate::model::{Member, Placement, text};
use crate::plan::{Point, limits};

/// One series of a point.
pub struct Placed {
    pub tier: u32,
    /// The `group` column.
    pub name: Option<String>,
    /// With the memory that each rank can have there.
    pub placement: Result<(GroupPlacement, u64), Skip>,
}

/// Places groups on one machine and grid.
pub struct Placer<'a> {
    grid: &'a Grid,
    machine: &'a Machine,
    nodes: u32,
    /// `None` if it is not known.
    per_node: Option<u32>,
    /// Every list of groups so far.
    known: BTreeSet<SharedGroups>,
}

/// Groups that run at once, each with its name if it is a case of its own.
type ConcurrentGroups = Vec<(Ranks, Option<String>)>;

impl<'a> Placer<'a> {
    pub fn new(grid: &'a Grid, machine: &'a Machine) -> Self {
        let (nodes, per_node) = match (grid, machine.ranks_per_node()) {
            (Grid::Stated(shape), None) => (shape[0], Some(shape[1..].iter().product())),
            (Grid::Stated(shape), Some(per_node)) => {
                let most = (shape.iter().product::<u32>() / per_node).max(1);
                (machine.node_count().map_or(most, |nodes| nodes.min(most)), Some(per_node))
            }
            (_, per_node) => (machine.node_count().unwrap_or(0), per_node),
        };
        Self { grid, machine, nodes, per_node, known: BTreeSet::new() }
    }

    /// `None` if that would be more than `most` series.
    pub fn place(&mut self, point: &Point, most: u64) -> Option<Vec<Placed>> {
        let (count, wanted) = (point.num_devices, point.topology_tier);
        let chosen = chosen_ranks(point);
        let (tier, first) = match chosen.clone() {
            Ok(Some(ranks)) => (self.grid.tier_of(ranks), self.grid.check_fits(ranks)),
            _ => self.grid.place(count, wanted),
        };
        let launches = match point.placement {
            _ if chosen.is_err() => chosen.map(|_| Vec::new()),
            Placement::First => first.map(|ranks| vec![vec![(ranks, None)]]),
            Placement::Concurrent => first.map(|ranks| vec![self.tiles(ranks)]),
            Placement::Rails => self.rails(count).map(|concurrent| vec![concurrent]),
            Placement::EachNode => self.each_node(count).map(|concurrent| vec![concurrent]),
            Placement::Pairs => match self.pairing(count) {
                Ok(pairing) => Ok(pairing.rounds(point.pair_rounds, most)?),
                Err(skip) => Err(skip),
            },
        };
        Some(match launches.and_then(|launches| self.check_tier(launches, wanted)) {
            Ok(launches) => launches.into_iter().flat_map(|all| self.placement(all)).collect(),
            Err(skip) => {
                let crosses = point.placement == Placement::Rails && count > 1;
                let tier = wanted.unwrap_or(if crosses { 0 } else { tier });
                vec![Placed { tier, name: None, placement: Err(skip) }]
            }
        })
    }

    /// The nodes, or where their number is not known, the `least` that the placement needs.
    fn nodes_or(&self, least: u32) -> u32 {
        if self.nodes == 0 { least } else { self.nodes }
    }

    /// Groups shaped like `first` across the machine, without those that span another tier.
    fn tiles(&self, first: Ranks) -> ConcurrentGroups {
        let tier = self.grid.tier_of(first);
        let devices = self
            .per_node
            .map(|per_node| per_node * self.nodes_or((first.last() + 1).div_ceil(per_node)));
        let world = match self.grid {
            // A stated grid is filled even where its ranks must share CPUs or a device.
            Grid::Stated(shape) => {
                shape.iter().product::<u32>().min(self.machine.world.unwrap_or(u32::MAX))
            }
            _ => devices.unwrap_or(0),
        };
        let tiles = first.tiles(world.max(first.last() + 1));
        tiles.filter(|&tile| self.grid.tier_of(tile) == tier).map(|tile| (tile, None)).collect()
    }

    fn rails(&self, count: u32) -> Result<ConcurrentGroups, Skip> {
        let nodes = self.nodes_or(count);
        if count > nodes {
            return Err(Skip::by_machine(format!(
                "a rail of {count} ranks needs {count} nodes, and the machine has {nodes}"
            )));
        }
        let per_node = self.per_node.unwrap_or(1);
        Ok((0..per_node).map(|device| (Ranks::spaced(device, count, 1, per_node), None)).collect())
    }

    fn each_node(&self, count: u32) -> Result<ConcurrentGroups, Skip> {
        let nodes = self.nodes_or(1);
        let per_node = if nodes > 1 { self.node_size_for(count)? } else { count };
        let name = |node| Some(Member::group_name(&[Member::Node(node)]));
        Ok((0..nodes).map(|node| (Ranks::from(node * per_node, count), name(node))).collect())
    }

    fn pairing(&self, count: u32) -> Result<Pairing, Skip> {
        if count % 2 == 1 {
            let ranks = text::count(count, "rank");
            return Err(Skip::by_plan(format!("{ranks} cannot be split evenly across a pair")));
        }
        match self.nodes_or(2) {
            1 if count > 2 => Err(Skip::by_machine(
                "on one node a pair is two devices; wider pairs need several nodes".into(),
            )),
            1 => {
                let members = self.per_node.unwrap_or(2).max(2);
                Ok(Pairing { member: Member::Rank, members, stride: 1, count })
            }
            members => Ok(Pairing {
                member: Member::Node,
                members,
                stride: self.node_size_for(count / 2)?,
                count,
            }),
        }
    }

    /// The ranks of a node, or a skip if it has fewer than `ranks`.
    fn node_size_for(&self, ranks: u32) -> Result<u32, Skip> {
        match self.per_node.unwrap_or(ranks) {
            per_node if per_node >= ranks => Ok(per_node),
            per_node => Err(Skip::by_machine(format!(
                "needs {ranks} devices on a node, and the nodes have {per_node}"
            ))),
        }
    }

    /// A tier is derived from the ranks, so one that the sweep states is only checked against them.
    fn check_tier(
        &self,
        launches: Vec<ConcurrentGroups>,
        wanted: Option<u32>,
    ) -> Result<Vec<ConcurrentGroups>, Skip> {
        for &(ranks, _) in launches.iter().flatten() {
            let tier = self.grid.tier_of(self.grid.check_fits(ranks)?);
            if let Some(wanted) = wanted.filter(|&wanted| wanted != tier) {
                return Err(Skip::by_machine(format!(
                    "this placement gives ranks {ranks}, which span tier {tier} and not {wanted}"
                )));
            }
        }
        Ok(launches)
    }

    fn placement(&mut self, concurrent: ConcurrentGroups) -> Vec<Placed> {
        let (groups, names): (Vec<_>, Vec<_>) = concurrent.into_iter().unzip();
        let free_bytes = self.machine.free_bytes(&groups);
        let groups = SharedGroups(groups.into());
        let groups = self.known.get(&groups).cloned().unwrap_or(groups);
        self.known.insert(groups.clone());
        let placements = match names[0] {
            None => vec![GroupPlacement::all_of(groups)],
            Some(_) => GroupPlacement::each_of(groups).collect(),
        };
        let placed = placements.into_iter().zip(names).map(|(placement, name)| Placed {
            tier: self.grid.tier_of(placement.groups()[0]),
            name,
            placement: free_bytes.clone().map(|free_bytes| (placement, free_bytes)),
        });
        placed.collect()
    }
}

/// The group that `ranks` or `rank_stride` gives, if the point has either.
fn chosen_ranks(point: &Point) -> Result<Option<Ranks>, Skip> {
    let (count, stride) = (point.num_devices, point.rank_stride);
    let reason = match (point.ranks, point.placement) {
        (None, _) if stride == 1 => return Ok(None),
        (Some(list), Placement::First) => return Ok(Some(Ranks::listed(list))),
        (Some(_), other) => format!("`ranks` names one group, so it cannot be placed as `{other}`"),
        (None, _) if (count - 1).saturating_mul(stride) >= limits::RANKS => {
            format!("the stride takes the group over the limit of {} ranks", limits::RANKS)
        }
        (None, Placement::First | Placement::Concurrent) => {
            return Ok(Some(Ranks::spaced(0, count, 1, stride)));
        }
        (None, other) => format!("`{other}` chooses its own ranks, so it takes no `rank_stride`"),
    };
    Err(Skip::by_plan(reason))
}

/// Nodes, or the ranks of one node, to be paired with each other.
struct Pairing {
    member: fn(u32) -> Member,
    members: u32,
    /// From one member's first rank to the next one's.
    stride: u32,
    /// The ranks of a pair.
    count: u32,
}

impl Pairing {
    /// A round-robin schedule by the circle method; with an odd number of members, one sits out
    /// each round. `None` if that is more than `most` pairs.
    fn rounds(&self, limit: Option<u32>, most: u64) -> Option<Vec<ConcurrentGroups>> {
        let circle = self.members.next_multiple_of(2) - 1;
        let rounds = circle.min(limit.unwrap_or(circle));
        let round = |round: u32| {
            let across = (1..=circle / 2)
                .map(|step| [(round + step) % circle, (round + circle - step) % circle]);
            let mut pairs: Vec<_> = across.chain([[round, circle]]).collect();
            pairs.iter_mut().for_each(|pair| pair.sort_unstable());
            pairs.retain(|&[_, second]| second < self.members);
            pairs.sort_unstable();
            let group = |pair @ [first, second]: [u32; 2]| {
                let ranks = Ranks::halves(first * self.stride, second * self.stride, self.count);
                (ranks, Some(Member::group_name(&pair.map(self.member))))
            };
            pairs.into_iter().map(group).collect()
        };
        (u64::from(rounds) * u64::from(self.members / 2) <= most)
            .then(|| (0..rounds).map(round).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::matrix::{Machine, Matrix};
    use crate::plan::Plan;

    fn matrix(keys: &str, nodes: u32, per_node: u32) -> crate::error::Result<Matrix> {
        let plan = Plan::of(&format!("ops = 'reduce'\nbytes_grid = 64\n{keys}"));
        Matrix::new(&plan, &Machine::assumed(Some(nodes * per_node), Some(per_node)))
    }

    /// For each case: its group's name, its tier, and its ranks or why it is skipped.
    fn cases(keys: &str, nodes: u32, per_node: u32) -> Vec<String> {
        let cases = matrix(keys, nodes, per_node).unwrap().cases.into_iter().map(|case| {
            let ranks =
                case.placement.map_or_else(|skip| skip.reason, |placement| placement.to_string());
            let (name, tier) = (case.key.group.unwrap_or_default(), case.key.topology_tier);
            format!("{name}@{} {ranks}", tier.unwrap())
        });
        cases.collect()
    }

    #[test]
    fn concurrent_groups_tile_the_machine_within_their_tier() {
        let tiles = |keys: &str| cases(&format!("placement = 'concurrent'\n{keys}"), 2, 4);
        assert_eq!(tiles("num_devices = 2"), ["@1 0-1 | 2-3 | 4-5 | 6-7"]);
        assert_eq!(tiles("num_devices = 3"), ["@1 0-2"]);
        assert_eq!(tiles("num_devices = 4\ntopology_tier = 0"), ["@0 0-1,4-5 | 2-3,6-7"]);
        assert_eq!(
            tiles("num_devices = 2\ntopology_tier = 1\ngrid_shape = [2, 2, 2]"),
            ["@1 0,2 | 1,3 | 4,6 | 5,7"]
        );
    }

    #[test]
    fn a_stride_or_a_list_chooses_the_ranks_and_the_tier_follows() {
        let cases = |keys| cases(keys, 2, 4);
        assert_eq!(cases("num_devices = 2\nrank_stride = [2, 4]"), ["@1 0,2", "@0 0,4"]);
        assert_eq!(
            cases("num_devices = 2\nrank_stride = 2\nplacement = 'concurrent'"),
            ["@1 0,2 | 1,3 | 4,6 | 5,7"]
        );
        assert_eq!(cases("ranks = [[7, 1, 2], [5, 6]]"), ["@1 5-6", "@0 1-2,7"]);
        for (keys, reason) in [
            ("ranks = [1, 8]", "needs 9 ranks"),
            ("ranks = [1, 4]\ntopology_tier = 1", "span tier 0"),
            ("ranks = [1, 2]\nplacement = 'concurrent'", "names one group"),
            ("num_devices = 2\nrank_stride = 2\nplacement = 'pairs'", "takes no `rank_stride`"),
            ("num_devices = 65536\nrank_stride = 65535", "over the limit"),
            ("num_devices = 2\nroot = 2", "has no rank 2"),
        ] {
            assert!(cases(keys)[0].contains(reason), "{:?}", cases(keys));
        }
    }

    #[test]
    fn rails_take_one_device_of_each_node() {
        assert_eq!(
            cases("placement = 'rails'\nnum_devices = [3, 5]", 4, 2),
            ["@0 0,2,4 | 1,3,5", "@0 a rail of 5 ranks needs 5 nodes, and the machine has 4"]
        );
    }

    #[test]
    fn each_node_is_a_case_and_a_stated_tier_never_relabels_it() {
        let keys = "placement = 'each_node'\nnum_devices = 2\n";
        assert_eq!(cases(keys, 2, 4), ["node0@1 0-1", "node1@1 4-5"]);
        assert!(cases(&format!("{keys}topology_tier = 0"), 2, 4)[0].contains("span tier 1"));
        assert!(cases(keys, 2, 1)[0].contains("the nodes have 1"));
    }

    #[test]
    fn pairs_are_of_nodes_or_else_of_devices() {
        let keys = "placement = 'pairs'\nnum_devices = ";
        assert_eq!(
            cases(&format!("{keys}4"), 3, 4),
            ["node0+node1@0 0-1,4-5", "node0+node2@0 0-1,8-9", "node1+node2@0 4-5,8-9"]
        );
        assert_eq!(
            cases(&format!("{keys}2"), 1, 3),
            ["rank0+rank1@1 0-1", "rank0+rank2@1 0,2", "rank1+rank2@1 1-2"]
        );
        assert_eq!(cases(&format!("{keys}2\npair_rounds = 2"), 8, 1).len(), 8);
        assert!(matrix(&format!("{keys}2"), 60_000, 1).is_err());
    }

    #[test]
    fn the_cases_of_a_round_share_one_list_of_groups() {
        let matrix =
            matrix("placement = 'pairs'\nnum_devices = 2\ndtype = ['f32', 'i8']", 8, 1).unwrap();
        let lists =
            matrix.cases.iter().map(|case| case.placement.as_ref().unwrap().concurrent().as_ptr());
        assert_eq!(BTreeSet::from_iter(lists).len(), 7);
    }

    #[test]
    fn every_pair_meets_once_in_the_fewest_rounds_and_no_node_is_in_two_at_once() {
        for nodes in 2..=13 {
            let matrix = matrix("placement = 'pairs'\nnum_devices = 2", nodes, 1).unwrap();
            assert_eq!(matrix.runnable().count() as u32, nodes * (nodes - 1) / 2);
            let launches = matrix.round(1);
            assert_eq!(launches.len() as u32, nodes.next_multiple_of(2) - 1);
            for groups in launches {
                let ranks =
                    BTreeSet::from_iter(groups.iter().flat_map(|group| group.placement.iter()));
                assert_eq!(ranks.len() as u32, nodes / 2 * 2);
            }
        }
    }
}
