//! The whole diff as one picture: a row for each series, and a column for each size.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Diff;
use super::view::CaseView;
use crate::analysis::diff::{CaseDiff, Comparison};
use crate::model::units::{exact_size, percent_change};
use crate::model::{CaseId, Column, Scope, Status, Verdict, text};
use crate::report::document::{Document, Plots};
use crate::report::naming::{self, Naming};
use crate::report::plot::{self, Caption, Tile};

const MOST_ROWS: usize = 40;
const MOST_COLUMNS: usize = 34;

/// Empty for a single case.
pub fn of(diff: &Diff, document: &mut Document) -> Plots {
    let wanted = Vec::from_iter((diff.comparison.cases.len() > 1).then_some(diff));
    document.add_plots(&wanted, |diff| draw(diff))
}

fn draw(diff: &Diff) -> (String, String) {
    let comparison = &diff.comparison;
    let mut rows = Vec::from_iter(comparison.series().enumerate());
    let count = rows.len();
    rows.sort_by_key(|(_, cases)| cases.iter().map(|case| case.verdict).min());
    rows.truncate(MOST_ROWS);
    rows.sort_by_key(|&(place, _)| place);
    let rows = Vec::from_iter(rows.into_iter().map(|(_, cases)| cases));

    let sizes = BTreeSet::from_iter(rows.iter().copied().flatten().map(|it| it.key.message_bytes));
    let is_binned = sizes.len() > MOST_COLUMNS;
    let bin =
        |bytes: u64| bytes.checked_ilog2().filter(|_| is_binned).map_or(bytes, |log| 1 << log);
    let columns = Vec::from_iter(BTreeSet::from_iter(sizes.into_iter().map(bin)));

    let series = Vec::from_iter(rows.iter().map(|cases| cases[0].key.series()));
    let (naming, mut varying) = (Naming::default(), naming::varying(&series));
    if varying.is_empty() {
        varying.push(Column::OP);
    }
    let label = |key| naming.label(key, &varying);
    let labels = Vec::from_iter(series.iter().map(label));

    // Where sizes share a column, the worst of them is shown.
    let (special, mut worst) = (special_changes(comparison), BTreeMap::new());
    for (row, cases) in rows.iter().enumerate() {
        for case in *cases {
            let column = columns.partition_point(|&bytes| bytes < bin(case.key.message_bytes));
            let (rank, tile) = (case.verdict, tile([row, column], &labels[row], case, &special));
            let is_worse = |(other_rank, other): &(Verdict, Tile)| {
                (rank, other.percent) < (*other_rank, tile.percent)
            };
            if worst.get(&tile.place).is_none_or(is_worse) {
                worst.insert(tile.place, (rank, tile));
            }
        }
    }

    let remarks = [
        diff.note().cloned(),
        Some(naming.rest(&series[0], &varying)),
        Some("findings are framed, and other changes are pale".into()),
        is_binned.then(|| "each column shows its worst size".into()),
        (count > rows.len()).then(|| format!("the {} worst of {count} series", rows.len())),
    ];
    let caption = Caption {
        title: "Change of time by series and message size, in percent or as a factor".into(),
        remark: text::join(remarks.into_iter().flatten().filter(|it| !it.is_empty()), "; "),
    };
    let size = |bytes: u64| if bytes == 0 { String::new() } else { exact_size(bytes) };
    let columns = Vec::from_iter(columns.into_iter().map(size));
    let tiles = Vec::from_iter(worst.into_values().map(|(_, tile)| tile));
    let svg = plot::grid(&caption, &labels, &columns, &tiles);
    (caption.title, svg)
}

/// For the cases of findings that are not about the median: that change, and what it is of.
fn special_changes(comparison: &Comparison) -> HashMap<CaseId, (f64, String)> {
    let each = comparison.findings.iter().flat_map(|finding| {
        finding.members.iter().filter_map(|&member| {
            let case = &comparison.cases[member];
            let change = match (finding.scope, finding.percentile) {
                (_, Some(percentile)) => {
                    let [old, new] = case.figures.tail_us(percentile);
                    (100.0 * (new? / old? - 1.0), format!("p{percentile}"))
                }
                (Scope::Launches, _) => (finding.change_percent?, "slow launches".into()),
                _ => return None,
            };
            Some((case.case_id, change))
        })
    });
    each.collect()
}

fn tile(
    place: [usize; 2],
    label: &str,
    case: &CaseDiff,
    special: &HashMap<CaseId, (f64, String)>,
) -> Tile {
    let special = special.get(&case.case_id);
    let of_special = special.map(|(percent, what)| format!("{what} {}", percent_change(*percent)));
    Tile {
        place,
        percent: special.map(|&(percent, _)| percent).or(case.figures.change_percent),
        is_finding: case.verdict.is_change(),
        has_failed: case.figures.new_status.is_some_and(Status::is_failure),
        hover: plot::hover([label.into(), CaseView::hover(case), of_special.unwrap_or_default()]),
    }
}
