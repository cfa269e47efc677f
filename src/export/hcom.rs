//! Makes hcom tables of cases, with one row for each key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Chosen;
use crate::error::{Error, Result};
use crate::model::hcom::{self, HEADER};
use crate::model::{BenchMode, CaseKey, Op, Status, text};
use crate::plan::Overheads;
use crate::store::{Manifest, files};

pub const HCCL: &str = "hccl";

/// What the simulator finds a row by, in the order of the rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowKey {
    op: Op,
    num_devices: u32,
    topology_tier: Option<u32>,
    message_bytes: u64,
}

impl RowKey {
    fn of(key: &CaseKey) -> Self {
        let &CaseKey { op, num_devices, topology_tier, message_bytes, .. } = key;
        Self { op, num_devices, topology_tier, message_bytes }
    }
}

/// Every row has a time and an op with a table, and they are sorted by their keys.
pub struct Tables<'a> {
    rows: Vec<Chosen<'a>>,
}

/// Two cases that would make the same row.
pub struct Clash {
    pub message: String,
    /// The `--where` flags that leave one case for each key, as far as any can.
    pub flags: String,
}

fn is_row(one: &Chosen) -> bool {
    one.case.figures.median_us.is_some() && hcom::file_name(one.case.key.op).is_some()
}

/// Why these cases are not what the simulator takes its tables to hold.
pub fn objections(chosen: &[Chosen]) -> BTreeSet<String> {
    let objection = |&Chosen { run, case }: &Chosen| {
        let Manifest { run_id, note, .. } = &run.manifest;
        let backend = &case.figures.backend;
        match (case.key.bench_mode, note) {
            _ if backend == "host" => {
                Some(format!("{run_id} holds CPU times of the host back end"))
            }
            _ if backend != HCCL => Some(format!("{run_id} was measured on {backend}")),
            (_, Some(note)) => Some(format!("{run_id} is a {note}")),
            (BenchMode::Kernel, None) => None,
            (mode, None) => Some(format!(
                "{run_id} has `{mode}` times, which --where bench_mode=kernel leaves out"
            )),
        }
    };
    chosen.iter().filter(|one| is_row(one)).filter_map(objection).collect()
}

impl<'a> Tables<'a> {
    pub fn new(chosen: &[Chosen<'a>]) -> std::result::Result<Self, Clash> {
        let mut rows: Vec<_> = chosen.iter().copied().filter(is_row).collect();
        rows.sort_by_key(|row| RowKey::of(&row.case.key));
        match first_clash(&rows) {
            None => Ok(Self { rows }),
            Some([a, b]) => Err(Clash { message: describe_clash(a, b), flags: choice(rows) }),
        }
    }

    pub fn rows(&self) -> &[Chosen<'a>] {
        &self.rows
    }

    /// Replaces the table of each op that has rows, and returns how many each file holds.
    pub fn write(
        &self,
        folder: &Path,
        overheads: Option<&Overheads>,
    ) -> Result<BTreeMap<String, usize>> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let mut written = BTreeMap::new();
        for rows in self.rows.chunk_by(|a, b| a.case.key.op == b.case.key.op) {
            let name = hcom::file_name(rows[0].case.key.op).expect("every row has a table");
            let lines = rows.iter().map(|row| line(row, overheads));
            let table = text::join(std::iter::once(HEADER.join(",")).chain(lines), "\r\n");
            files::replace(&folder.join(&name), table + "\r\n")?;
            written.insert(name, rows.len());
        }
        Ok(written)
    }
}

/// The tables in the folder beside those that were just `written`.
pub fn other_tables(folder: &Path, written: &BTreeMap<String, usize>) -> Vec<PathBuf> {
    let names = hcom::OPERATORS.iter().filter_map(|&(op, _)| hcom::file_name(op));
    let others = names.filter(|name| !written.contains_key(name)).map(|name| folder.join(name));
    others.filter(|path| path.exists()).collect()
}

fn line(row: &Chosen, overheads: Option<&Overheads>) -> String {
    let key = &row.case.key;
    let overhead = overheads.and_then(|all| all.us(key)).unwrap_or(0.0);
    let us = two_decimals(row.case.figures.median_us.unwrap_or(0.0) + overhead).max(0.01);
    format!(
        "{},{},{},{},{us:?},{:?}",
        key.message_bytes,
        key.num_devices,
        hcom::dtype_name(key.dtype),
        text::join(key.topology_tier, ""),
        two_decimals(key.message_bytes as f64 / us / 1e3)
    )
}

fn two_decimals(figure: f64) -> f64 {
    (figure * 100.0).round() / 100.0
}

fn first_clash<'a>(sorted: &[Chosen<'a>]) -> Option<[Chosen<'a>; 2]> {
    let alike = |pair: &&[Chosen]| RowKey::of(&pair[0].case.key) == RowKey::of(&pair[1].case.key);
    sorted.windows(2).find(alike).map(|pair| [pair[0], pair[1]])
}

/// The places in [`CaseKey::COLUMNS`] at which two cases differ.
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

/// Settles one column after another on the value that most rows have.
fn choice(mut rows: Vec<Chosen>) -> String {
    let mut flags = String::new();
    while let Some(&column) =
        first_clash(&rows).map_or(Vec::new(), |[a, b]| differences(a, b)).first()
    {
        let cell = |row: &Chosen| std::mem::take(&mut row.case.key.cells()[column]);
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
    let has_table = |one: &Chosen| hcom::file_name(one.case.key.op).is_some();
    counted("left out, as reduce and send_recv have no hcom table", &|one| !has_table(one));
    counted("left out for want of a time (skipped, failed, wrong or pending)", &|one| {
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
