//! The nodes of a `pairs` or `each_node` run: the suspects, the ranking and the heat map.

use super::contest::Answer;
use super::document::{Document, Plots};
use super::pictures;
use super::plot::{self, Cell, MOST_MEMBERS};
use super::table::{Table, cell};
use crate::analysis::fleet::{Fleet, GroupStanding, NodeRow};
use crate::model::units::percent_change;
use crate::model::{Member, text};
use crate::store::Manifest;

const MOST_SUSPECTS_NAMED: usize = 5;

/// `None` where nothing was measured, and so nobody is cleared.
pub fn answer(fleet: &Fleet) -> Option<Answer> {
    let suspects = Vec::from_iter(fleet.nodes.iter().filter(|node| node.suspect));
    let all = text::count(fleet.nodes.len(), noun(fleet.nodes.first()?));
    if suspects.is_empty() {
        let known = fleet.nodes.iter().find_map(|node| Some((node, node.vs_fleet_percent?)));
        let (slowest, percent) = known?;
        return Some(Answer {
            claim: format!("None of the {all} is suspect"),
            grounds: format!(
                "The slowest, {}, is at {} against the fleet.",
                name(slowest),
                percent_change(percent)
            ),
        });
    }
    let named = suspects.iter().take(MOST_SUSPECTS_NAMED);
    let named = named.map(|node| format!("{}: {}.", name(node), node.reason));
    let verb = if suspects.len() == 1 { "is" } else { "are" };
    Some(Answer {
        claim: format!("{} of {all} {verb} suspect", suspects.len()),
        grounds: text::join(named, " "),
    })
}

pub fn table(fleet: &Fleet) -> Table {
    let rows = fleet.nodes.iter().map(|node| {
        [
            node.host.clone(),
            node.member.clone(),
            cell(node.vs_fleet_percent, percent_change),
            format!("{} of {}", node.failed_cases, node.cases),
            node.reason.clone(),
        ]
    });
    Table::new(
        ["Host", "In groups as", ">Time against the fleet", ">Failed cases", "Suspect"],
        rows,
    )
}

/// Of a large fleet it shows the suspects and the slowest.
pub fn heat_map(fleet: &Fleet, manifest: &Manifest, document: &mut Document) -> Plots {
    let worst = fleet.nodes.iter().take(MOST_MEMBERS);
    let mut shown = Vec::from_iter(
        worst.filter_map(|node| Some((Member::of_group(&node.member).pop()?, node))),
    );
    shown.sort_by_key(|&(member, _)| member);
    let place = |member| shown.iter().position(|&(own, _)| own == member);
    let pair = |group: &GroupStanding| {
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
    let wanted = Vec::from_iter((!cells.is_empty()).then_some(cells));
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

fn noun(node: &NodeRow) -> &'static str {
    if let [Member::Rank(_)] = Member::of_group(&node.member)[..] { "rank" } else { "node" }
}

/// The ranks of one node all have the same host.
fn name(node: &NodeRow) -> &str {
    if node.host.is_empty() || noun(node) == "rank" { &node.member } else { &node.host }
}
