//! Pairs the cases of two runs, and says why the rest do not match.

use std::collections::{BTreeMap, BTreeSet};

use super::{Measured, Options};
use crate::error::{Error, Result};
use crate::model::{CaseKey, Column, text, units};

/// How many series of the old run are compared with the new run's to find the nearest.
const MOST_COMPARED: usize = 200;
const MOST_VALUES_SHOWN: usize = 4;

/// One case, in the old run and in the new. At least one of them has it.
pub type Pair<'a> = [Option<&'a Measured>; 2];

pub struct Matched<'a> {
    /// Each series by size.
    pub series: Vec<Vec<Pair<'a>>>,
    pub notes: Vec<String>,
}

type Cells = [String; CaseKey::COLUMNS.len()];

struct Series<'a> {
    cells: Cells,
    cases: Vec<&'a Measured>,
}

impl Series<'_> {
    fn key(&self) -> &CaseKey {
        &self.cases[0].key
    }
}

pub fn pair<'a>(runs: [&'a [Measured]; 2], options: &Options) -> Result<Matched<'a>> {
    if options.ignore.contains(&Column::MESSAGE_BYTES) {
        let advice = "`message_bytes` cannot be ignored: only equal sizes can be compared";
        return Err(Error::Input(advice.into()));
    }
    let mut rest = runs.map(|cases| selected_series(cases, options));
    if let Some(side) = rest.iter().position(Vec::is_empty) {
        let run = ["old", "new"][side];
        return Err(Error::Input(match options.selector.is_empty() {
            true => format!("the {run} run has no cases"),
            false => format!("the {run} run has no case with {}", options.selector),
        }));
    }
    let sizes = rest.each_ref().map(|all| all.iter().map(|s| s.cases.len()).sum::<usize>());
    let one_variant =
        |all: &Vec<Series>| all.iter().all(|s| s.key().variant == all[0].key().variant);
    let mut ignored = Vec::from_iter(rest.iter().all(one_variant).then_some(Column::VARIANT));

    // The closest match wins, so ignoring a column never breaks up an exact match.
    let mut pairs = take_pairs(&mut rest, &ignored, |_| true).0;
    ignored.extend(&options.ignore);
    let (more, mut ambiguous) = take_pairs(&mut rest, &ignored, |_| true);
    pairs.extend(more);
    let tierless = |series: &Series| series.key().topology_tier.is_none();
    let (more, tiers) =
        take_pairs(&mut rest, &[&ignored[..], &[Column::TOPOLOGY_TIER]].concat(), tierless);
    pairs.extend(more);
    ambiguous.extend(tiers);

    let mut series: Vec<_> =
        pairs.iter().map(|[old, new]| by_size([&old.cases, &new.cases])).collect();
    let common = series.iter().flatten().filter(|[old, new]| old.and(*new).is_some()).count();
    let cause = || match ambiguous.first() {
        Some(column) => format!(
            "several series of one run could match the same series of the other; \
             choose one with --where {column}=VALUE"
        ),
        None if common == 0 && !pairs.is_empty() => size_mismatch(&pairs[0]),
        None => column_mismatch(&rest, &ignored).unwrap_or_else(|| size_mismatch(&pairs[0])),
    };
    if common == 0 {
        return Err(Error::Input(format!("the runs have no case in common: {}", cause())));
    }
    let few = 2 * common < sizes[0].min(sizes[1]) || !ambiguous.is_empty();
    let notes = few.then(|| {
        let [old, new] = sizes;
        format!(
            "Only {common} of the old run's {old} cases and the new run's {new} match: {}.",
            cause()
        )
    });
    let notes = notes.into_iter().chain(rounding_note(&series));
    series.extend(rest[0].iter().map(|old| by_size([&old.cases, &[]])));
    series.extend(rest[1].iter().map(|new| by_size([&[], &new.cases])));
    series.sort_by_key(|pairs| pairs[0][1].or(pairs[0][0]).map(|case| case.key.series()));
    Ok(Matched { series, notes: notes.collect() })
}

fn selected_series<'a>(cases: &'a [Measured], options: &Options) -> Vec<Series<'a>> {
    let any_tier = options.selector.without(Column::TOPOLOGY_TIER);
    let mut all = BTreeMap::<CaseKey, Vec<&Measured>>::new();
    for case in cases {
        let known_tier = case.key.topology_tier.is_some();
        if (if known_tier { &options.selector } else { &any_tier }).selects(&case.key) {
            all.entry(case.key.series()).or_default().push(case);
        }
    }
    all.into_iter().map(|(key, cases)| Series { cells: key.cells(), cases }).collect()
}

/// Removes and pairs the series that match exactly one series of the other run outside the
/// `ignored` columns, if either `is_eligible`. Also returns the columns in which ambiguous
/// candidates differ.
fn take_pairs<'a>(
    rest: &mut [Vec<Series<'a>>; 2],
    ignored: &[Column],
    is_eligible: impl Fn(&Series) -> bool,
) -> (Vec<[Series<'a>; 2]>, BTreeSet<Column>) {
    let mut groups = BTreeMap::<Cells, [Vec<Series>; 2]>::new();
    for (side, all) in rest.iter_mut().enumerate() {
        for series in all.drain(..) {
            let mut cells = series.cells.clone();
            ignored.iter().for_each(|column| cells[column.index()].clear());
            groups.entry(cells).or_default()[side].push(series);
        }
    }
    let (mut pairs, mut ambiguous) = (Vec::new(), BTreeSet::new());
    for mut group in groups.into_values() {
        if group.iter().all(|side| !side.is_empty()) && group.iter().flatten().any(&is_eligible) {
            if group.iter().all(|side| side.len() == 1) {
                pairs.push(group.each_mut().map(|side| side.remove(0)));
            }
            for two in group.iter().flat_map(|side| side.windows(2)) {
                ambiguous.extend(differences(&two[0], &two[1]));
            }
        }
        rest.iter_mut().zip(group).for_each(|(rest, side)| rest.extend(side));
    }
    (pairs, ambiguous)
}

fn by_size<'a>(sides: [&[&'a Measured]; 2]) -> Vec<Pair<'a>> {
    let mut sizes = BTreeMap::<u64, Pair>::new();
    for (side, cases) in sides.into_iter().enumerate() {
        for case in cases {
            sizes.entry(case.key.message_bytes).or_default()[side] = Some(case);
        }
    }
    // Tools and releases round a size that does not split evenly either to whole elements or to
    // aligned parts. Sizes are visited in order, so the nearest one gets the match.
    for bytes in Vec::from_iter(sizes.keys().copied()) {
        let (side, case) = match sizes[&bytes] {
            [Some(case), None] => (0, case),
            [None, Some(case)] => (1, case),
            _ => continue,
        };
        let Some(collective) = case.key.collective() else { continue };
        let aligned = collective.with_aligned_parts().message_bytes;
        if let Some(pair) = sizes.get_mut(&aligned).filter(|pair| pair[side].is_none()) {
            pair[side] = Some(case);
            sizes.remove(&bytes);
        }
    }
    sizes.into_values().collect()
}

fn rounding_note(series: &[Vec<Pair>]) -> Option<String> {
    let sizes = series.iter().flatten().filter_map(|&[old, new]| Some([old?, new?]));
    let sizes = sizes.map(|pair| pair.map(|case| case.key.message_bytes));
    let rounded = Vec::from_iter(sizes.filter(|[old, new]| old != new));
    let [old, new] = rounded.first()?.map(units::exact_size);
    Some(format!(
        "In {} the sizes differ only by rounding each rank's part to 16 bytes (old: {old}; new: \
         {new}). They are compared, though parts that are not aligned can be slower.",
        text::count(rounded.len(), "case")
    ))
}

fn differences<'a>(a: &'a Series, b: &'a Series) -> impl Iterator<Item = Column> + 'a {
    Column::all().filter(|column| a.cells[column.index()] != b.cells[column.index()])
}

/// Names the columns in which the nearest series differ. `None` if either run has none left.
fn column_mismatch(rest: &[Vec<Series>; 2], ignored: &[Column]) -> Option<String> {
    let mut found = BTreeMap::<Vec<Column>, Vec<[&Series; 2]>>::new();
    for old in rest[0].iter().take(MOST_COMPARED) {
        for new in &rest[1] {
            let counts = |column: &Column| match *column {
                _ if ignored.contains(column) => false,
                Column::TOPOLOGY_TIER => {
                    old.key().topology_tier.and(new.key().topology_tier).is_some()
                }
                // An empty redop only follows from another op.
                Column::REDOP => old.key().redop.and(new.key().redop).is_some(),
                _ => true,
            };
            let columns = differences(old, new).filter(counts).collect();
            found.entry(columns).or_default().push([old, new]);
        }
    }
    let (columns, nearest) = found.into_iter().min_by_key(|(columns, pairs)| {
        (columns.contains(&Column::OP), columns.len(), std::cmp::Reverse(pairs.len()))
    })?;
    let described = columns.iter().map(|column| {
        let [old, new] = [0, 1].map(|side| {
            let cells: BTreeSet<_> =
                nearest.iter().map(|p| &p[side].cells[column.index()]).collect();
            some_of(cells.into_iter().map(|cell| if cell.is_empty() { "empty" } else { cell }))
        });
        format!("`{column}` (old: {old}; new: {new})")
    });
    let (variant, others): (Vec<Column>, Vec<_>) =
        columns.iter().partition(|&&column| column == Column::VARIANT);
    let choice = variant.iter().map(|_| "naming one variant as RUN:VARIANT".to_owned());
    let flags = (!others.is_empty()).then(|| format!("diff --ignore {}", text::join(others, ",")));
    let (described, advice) =
        (text::join(described, " and "), text::join(choice.chain(flags), " with "));
    Some(format!("they differ in {described}; {advice} compares them all the same"))
}

fn size_mismatch(pair: &[Series; 2]) -> String {
    let [old, new] = pair.each_ref().map(|series| {
        some_of(series.cases.iter().map(|case| units::exact_size(case.key.message_bytes)))
    });
    format!("they differ in `message_bytes` (old: {old}; new: {new})")
}

fn some_of(values: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    let more = if values.len() > MOST_VALUES_SHOWN { ", ..." } else { "" };
    text::join(values.take(MOST_VALUES_SHOWN), ", ") + more
}
