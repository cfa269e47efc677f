//! Where the ranks of a test were, as the columns of a case.

use std::collections::BTreeSet;

use super::test::NcclTest;
use crate::model::{CaseKey, Placement, RankList};

/// A key with only the tier, the placement and the group's shape set. Tiers are those of the default
/// grid, `[nodes, devices per node]`.
pub fn placed_key(test: &NcclTest, ranks: Option<u32>) -> CaseKey {
    let lists_all = test.lists_all(ranks);
    let members = Vec::from_iter(test.first_group());
    let hosts = BTreeSet::from_iter(members.iter().map(|(_, host)| host)).len();
    let topology_tier = match (ranks, hosts) {
        (Some(1), _) => Some(1),
        _ if test.repeats_rank_0 => None,
        (_, 2..) => Some(0),
        _ => lists_all.then_some(1),
    };
    let key = CaseKey { topology_tier, ..CaseKey::default() };
    if !test.is_split() {
        return key;
    }
    let key = CaseKey { placement: Placement::Concurrent, ..key };
    let list = RankList::new(members.iter().map(|(rank, _)| *rank).collect());
    let Some(list) = list.ok().filter(|_| lists_all) else { return key };
    let is_one_on_each_host = hosts == members.len() && hosts == test.table.hosts.len();
    match list.stride() {
        Some(2..) if is_one_on_each_host => CaseKey { placement: Placement::Rails, ..key },
        Some(rank_stride) => CaseKey { rank_stride, ..key },
        None => CaseKey { rank_list: Some(list), ..key },
    }
}
