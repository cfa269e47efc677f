//! Chooses the cases that become rows of hcom tables, one for each key.

use std::collections::{BTreeMap, BTreeSet};

use super::Chosen;
use crate::model::hcom::{self, RowKey};
use crate::model::{BenchMode, CaseKey, Status, text};
use crate::store::Manifest;

pub const HCCL: &str = "hccl";

/// Sorted by their keys, which are all different.
pub struct Tables<'a> {
    rows: Vec<MeasuredRow<'a>>,
}

/// A case that has a time and a table.
#[derive(Clone, Copy)]
pub struct MeasuredRow<'a> {
    pub key: RowKey,
    pub us: f64,
    pub chosen: Chosen<'a>,
}

impl<'a> MeasuredRow<'a> {
    fn of(&chosen: &Chosen<'a>) -> Option<Self> {
        Some(Self {
            key: RowKey::of(&chosen.case.key)?,
            us: chosen.case.figures.median_us?,
            chosen,
        })
    }
}

/// Two cases that would make the same row.
pub struct Clash {
    pub message: String,
    /// The `--where` flags that leave one case for each key, as far as any can.
    pub flags: String,
}

fn is_row(one: &Chosen) -> bool {
    MeasuredRow::of(one).is_some()
}

/// Why these cases are not HCCL kernel times, which the simulator expects.
pub fn objections(chosen: &[Chosen]) -> BTreeSet<String> {
    let objection = |&Chosen { run, case }: &Chosen| {
        let Manifest { run_id, .. } = &run.manifest;
        let backend = &case.figures.backend;
        match case.key.bench_mode {
            _ if backend == "host" => {
                Some(format!("{run_id} holds CPU times of the host back end"))
            }
            _ if backend != HCCL => Some(format!("{run_id} was measured on {backend}")),
            BenchMode::Kernel => None,
            mode => Some(format!(
                "{run_id} has `{mode}` times, which --where bench_mode=kernel leaves out"
            )),
        }
    };
    chosen.iter().filter(|one| is_row(one)).filter_map(objection).collect()
}

impl<'a> Tables<'a> {
    pub fn new(chosen: &[Chosen<'a>]) -> Result<Self, Clash> {
        let mut rows: Vec<_> = chosen.iter().filter_map(MeasuredRow::of).collect();
        rows.sort_by_key(|row| row.key);
        match first_clash(&rows) {
            None => Ok(Self { rows }),
            Some([a, b]) => Err(Clash { message: describe_clash(a, b), flags: where_flags(rows) }),
        }
    }

    pub fn rows(&self) -> &[MeasuredRow<'a>] {
        &self.rows
    }
}

fn first_clash<'a>(sorted: &[MeasuredRow<'a>]) -> Option<[Chosen<'a>; 2]> {
    sorted.array_windows().find(|[a, b]| a.key == b.key).map(|[a, b]| [a.chosen, b.chosen])
}

/// The indices in [`CaseKey::COLUMNS`] at which two cases differ.
fn differences(a: Chosen, b: Chosen) -> Vec<usize> {
    let (a, b) = (a.case.key.cells(), b.case.key.cells());
    (0..a.len()).filter(|&column| a[column] != b[column]).collect()
}

fn describe_clash(a: Chosen, b: Chosen) -> String {
    let [cells_a, cells_b] = [a, b].map(|row| row.case.key.cells());
    let columns = differences(a, b).into_iter().map(|column| {
        format!("{} ({} and {})", CaseKey::COLUMNS[column], cells_a[column], cells_b[column])
    });
    let cause = match text::join(columns, ", ") {
        none if none.is_empty() => format!(
            "both {} and {} hold it; export one of the runs, or narrow them with --where",
            a.run.directory.display(),
            b.run.directory.display()
        ),
        columns => format!("they differ in {columns}"),
    };
    format!(
        "a table takes one row for each size, device count and tier, and there are several for \
         the key of {}: {cause}",
        a.case.key
    )
}

/// For each column in which rows of one key differ, keeps the value that most rows have.
fn where_flags(mut rows: Vec<MeasuredRow>) -> String {
    let mut flags = String::new();
    while let Some(&column) =
        first_clash(&rows).map_or(Vec::new(), |[a, b]| differences(a, b)).first()
    {
        let cell = |row: &MeasuredRow| std::mem::take(&mut row.chosen.case.key.cells()[column]);
        let mut counts = BTreeMap::<String, usize>::new();
        rows.iter().for_each(|row| *counts.entry(cell(row)).or_default() += 1);
        // An op that reduces nothing has no redop, and must not be lost by choosing one.
        let keeps_empty = CaseKey::COLUMNS[column] == "redop" && counts.remove("").is_some();
        let first = cell(&rows[0]);
        let best = counts.into_iter().max_by_key(|(value, count)| (*count, *value == first));
        let kept = best.map(|(value, _)| value).into_iter().chain(keeps_empty.then(String::new));
        let kept: Vec<_> = kept.collect();
        flags.extend(
            kept.iter().map(|value| format!(" --where {}={value}", CaseKey::COLUMNS[column])),
        );
        rows.retain(|row| kept.contains(&cell(row)));
    }
    flags
}

/// What a user of the tables of these cases should know.
pub fn cautions(chosen: &[Chosen]) -> Vec<String> {
    let mut cautions = Vec::new();
    let mut counted = |cause: &str, applies: &dyn Fn(&Chosen) -> bool| match chosen
        .iter()
        .filter(|one| applies(one))
        .count()
    {
        0 => {}
        cases => cautions.push(format!("{}: {cause}", text::count(cases, "case"))),
    };
    let has_table = |one: &Chosen| RowKey::of(&one.case.key).is_some();
    counted("left out, because the simulator has no table for them", &|one| !has_table(one));
    counted("left out, because they have no time (skipped, failed, wrong or pending)", &|one| {
        has_table(one) && !is_row(one)
    });
    counted("timed by only some of the replicates", &|one| {
        is_row(one) && one.case.figures.status != Status::Ok
    });
    counted("no tier is known, and the simulator finds no row without one", &|one| {
        is_row(one) && one.case.key.topology_tier.is_none()
    });
    counted("the tables are read as all_reduce in place and the rest out of place", &|one| {
        is_row(one) && one.case.key.in_place != hcom::is_in_place(one.case.key.op)
    });
    for manifest in Chosen::runs(chosen).map(|run| &run.manifest) {
        cautions.extend(manifest.note.iter().map(|it| format!("{} is a {it}", manifest.run_id)));
        cautions.extend(manifest.cautions.iter().map(|it| format!("{}: {it}", manifest.run_id)));
        if !manifest.grid_stated && manifest.import.is_none() {
            cautions.push(format!(
                "the plan of {} states no grid_shape, so the tiers are those of the default {:?} \
                 and may not be the simulator's; an Atlas 800 A3 has grid_shape = [48, 8, 2]",
                manifest.run_id, manifest.grid_shape
            ));
        }
    }
    cautions
}
