//! The nodes of a `pairs` or `each_node` run: the suspects, the ranking and the heat map.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::Answer;
use super::document::{Document, Plots};
use super::pictures;
use super::plot::{self, Cell, MOST_MEMBERS};
use super::table::{TextTable, cell};
use crate::analysis::node_ranking::{GroupScore, NodeRanking, NodeRow};
use crate::model::units::percent_change;
use crate::model::{Member, text};
use crate::store::Manifest;

const MOST_SUSPECTS_NAMED: usize = 5;

/// `None` where no two groups could be compared, because then no node is known to be healthy.
pub fn answer(fleet: &NodeRanking) -> Option<Answer> {
    let suspects = Vec::from_iter(fleet.nodes.iter().filter(|node| node.suspect));
    let all = text::count(fleet.nodes.len(), noun(fleet.nodes.first()?));
    let compared = fleet.groups.iter().filter(|group| group.vs_fleet_percent.is_some()).count();
    let claim = match suspects.len() {
        0 if compared < 2 => return None,
        0 => format!("None of the {all} is suspect"),
        1 => format!("1 of {all} is suspect"),
        count => format!("{count} of {all} are suspect"),
    };
    let named = suspects.iter().take(MOST_SUSPECTS_NAMED);
    let named = named.map(|node| format!("{}: {}.", name(node), node.reason));
    let link = other_pairs(fleet).into_iter().find_map(|pair| {
        let change = percent_change(pair.vs_fleet_percent?);
        let is_end = |node: &&NodeRow| member(node).is_some_and(|it| pair.members.contains(&it));
        let ends = text::join(fleet.nodes.iter().filter(is_end).map(name), " and ");
        let other = if suspects.is_empty() { "" } else { " other" };
        Some(format!("The slowest{other} pair, {ends}, is at {change} against the median pair."))
    });
    Some(Answer { claim, grounds: text::join(named.chain(link), " ") })
}

/// On one node, the pairs are of devices.
pub fn title(fleet: &NodeRanking) -> &'static str {
    if fleet.nodes.iter().all(|node| noun(node) == "rank") { "Devices" } else { "Nodes" }
}

pub fn table(fleet: &NodeRanking) -> TextTable {
    let rows = fleet.nodes.iter().map(|node| {
        [
            node.host.clone(),
            node.member.clone(),
            cell(node.vs_fleet_percent, percent_change),
            format!("{} of {}", node.failed_cases, node.cases),
            node.reason.clone(),
        ]
    });
    TextTable::new(
        ["Host", "In groups as", ">Time against the fleet", ">Failed cases", "Suspect"],
        rows,
    )
}

/// The pairs without a suspect, the worst first. One of them may be a bad link.
fn other_pairs(fleet: &NodeRanking) -> Vec<&GroupScore> {
    let suspects =
        BTreeSet::from_iter(fleet.nodes.iter().filter(|node| node.suspect).flat_map(member));
    let mut pairs = Vec::from_iter(fleet.groups.iter().filter(|group| {
        group.members.len() == 2 && !group.members.iter().any(|it| suspects.contains(it))
    }));
    let slowness = |group: &GroupScore| group.vs_fleet_percent.unwrap_or(f64::INFINITY);
    pairs.sort_by(|a, b| slowness(b).total_cmp(&slowness(a)));
    pairs
}

/// Of a large fleet it shows the suspects and the nodes of the worst other pairs.
pub fn heat_map(fleet: &NodeRanking, manifest: &Manifest, document: &mut Document) -> Plots {
    let mut worst_pair = BTreeMap::new();
    for (place, pair) in other_pairs(fleet).into_iter().enumerate() {
        pair.members.iter().for_each(|&member| _ = worst_pair.entry(member).or_insert(place));
    }
    let mut shown =
        Vec::from_iter(fleet.nodes.iter().filter_map(|node| Some((member(node)?, node))));
    shown.sort_by_key(|(member, node)| {
        (!node.suspect, worst_pair.get(member).copied().unwrap_or(usize::MAX))
    });
    shown.truncate(MOST_MEMBERS);
    shown.sort_by_key(|&(member, _)| member);
    let place = |member| shown.iter().position(|&(own, _)| own == member);
    let pair = |group: &GroupScore| {
        let [a, b] = group.members[..] else { return None };
        let pair = [place(a)?, place(b)?];
        let hover = plot::hover([
            text::join(pair.map(|at| name(shown[at].1)), " and "),
            cell(group.vs_fleet_percent, percent_change),
            cell(Some(group.failed_cases).filter(|&count| count > 0), |count| {
                text::count(count, "failed case")
            }),
        ]);
        Some(Cell {
            pair,
            percent: group.vs_fleet_percent,
            has_failed: group.failed_cases > 0,
            hover,
        })
    };
    let cells = Vec::from_iter(fleet.groups.iter().filter_map(pair));
    let wanted = Vec::from_iter((cells.len() > 1).then_some(cells));
    document.add_plots(&wanted, |cells| {
        let cut = format!("the {} worst of {}", shown.len(), fleet.nodes.len());
        let keys = (shown.len() < fleet.nodes.len()).then_some(cut.as_str());
        let caption =
            pictures::caption("Time of each pair against the median pair", manifest, keys);
        let labels = Vec::from_iter(shown.iter().map(|(_, node)| name(node).to_owned()));
        let svg = plot::heat(&caption, &labels, cells);
        (caption.title, svg)
    })
}

fn member(node: &NodeRow) -> Option<Member> {
    Member::of_group(&node.member).pop()
}

fn noun(node: &NodeRow) -> &'static str {
    if let Some(Member::Rank(_)) = member(node) { "rank" } else { "node" }
}

/// The ranks of one node all have the same host.
fn name(node: &NodeRow) -> &str {
    if node.host.is_empty() || noun(node) == "rank" { &node.member } else { &node.host }
}
