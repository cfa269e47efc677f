//! The JSON records that rccl-tests writes: a list of them, or one on each line.

use serde::Deserialize;

use super::formats::{Format, Input};
use super::given::Given;
use super::json::{self, Figure};
use super::lines::pattern;
use super::log::{Log, Parsed, Test, Timing};
use super::nccl_tests::Check;
use crate::model::{BenchMode, CaseKey, Collective, Op, SizeBasis};

pub const FORMAT: Format = Format {
    name: "rccl-tests JSON",
    marks: |line| pattern!(r#""inPlace"\s*:"#).is_match(line),
    read,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    name: String,
    /// Processes, in a build with MPI.
    ranks: Option<u32>,
    gpus_per_rank: Option<u32>,
    /// In a build without MPI.
    gpus: Option<u32>,
    size: u64,
    #[serde(rename = "type")]
    dtype: String,
    redop: Option<String>,
    in_place: u8,
    time: Figure,
    #[serde(default)]
    alg_bw: Figure,
    #[serde(default, alias = "#wrong")]
    wrong: Figure,
}

fn read(input: Input, log: &mut Log) -> Parsed<()> {
    log.backend("rccl");
    let passage = input.passage;
    let lists = if json::start(passage.text).is_some_and(|text| text.starts_with('[')) {
        json::documents::<Vec<Record>>(passage)?
    } else {
        json::documents(passage)?.into_iter().map(|record| record.map(|one| vec![one])).collect()
    };
    for list in lists {
        match list {
            Ok(records) => records.into_iter().try_for_each(|one| record(one, input, log))?,
            Err(fault) if fault.is_cut_short => log.cut_row(fault.line),
            Err(fault) => return Err(fault.message),
        }
    }
    Ok(())
}

fn record(record: Record, input: Input, log: &mut Log) -> Parsed<()> {
    let line = input.passage.first_line;
    if record.name.eq_ignore_ascii_case("alltoallv") {
        log.note(0, "`AlltoAllv` is not a collective benchmark that collplan reads");
        return Ok(());
    }
    let (op @ Some(_), dtype @ Some(_)) =
        (log.known::<Op>(0, &record.name), log.known(0, &record.dtype))
    else {
        return Ok(());
    };
    let with_mpi =
        record.ranks.map(|ranks| ranks.saturating_mul(record.gpus_per_rank.unwrap_or(1)));
    let stated = Given { op, dtype, num_devices: with_mpi.or(record.gpus) };
    let mut collective =
        Collective { in_place: record.in_place != 0, ..input.given.complete(stated, line)? };
    if let Some(redop) = record.redop.filter(|_| collective.op.reduces()) {
        let Some(redop) = log.known(0, &redop) else { return Ok(()) };
        collective.redop = Some(redop);
    }
    let us = record.time.0.unwrap_or(0.0);
    // The record does not say which buffer `size` is of; its bandwidth is always of the larger.
    let moved = record.alg_bw.0.unwrap_or(0.0) * us * 1e3;
    let is_part = moved > record.size as f64 * f64::from(collective.ranks).sqrt();
    let basis = if is_part { SizeBasis::Message } else { SizeBasis::Total };
    let reading = record.wrong.0.map_or(Check::None, Check::WrongElements).reading(us, &collective);
    let key = CaseKey::new(collective, record.gpus.map(|_| 1), BenchMode::Batch);
    log.add(Timing { key, reading, test: Test::default(), line: 0 }, record.size, basis)
}
