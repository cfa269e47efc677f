//! The output of CANN's hccl_test, which names neither op, dtype nor ranks.

use super::formats::{Format, Input};
use super::given::Given;
use super::lines::{cells, number_after, pattern};
use super::log::{Log, Parsed, Reading, Test, Timing};
use crate::model::{BenchMode, CaseKey, SizeBasis};

const BANNER: &str = "the minbytes is";
const HEADER: &str = "data_size(Bytes)";

pub const FORMAT: Format = Format {
    name: "hccl_test",
    marks: |line| line.contains(BANNER) || line.contains(HEADER),
    read,
};

fn read(input: Input, log: &mut Log) -> Parsed<()> {
    log.backend("hccl");
    let mut test = Test::default();
    // The cells of a row, once a header has told whether the check is among them.
    let mut width = None;
    for line in input.passage.lines() {
        if line.text.contains(BANNER) {
            test.calls = number_after(line.text, " iters is");
            test.warmup = number_after(line.text, "warmup_iters is");
        } else if line.text.contains(HEADER) {
            test.line = line.number;
            width = Some(3 + usize::from(line.text.contains("check_result")));
        } else if let Some(error) = pattern!(r"(?:hccl|acl) interface return err.*").find(line.text)
        {
            log.died = true;
            log.note(line.number, format!("the test failed: {}", error.as_str()));
        } else if width.is_some() && line.lacks_its_size() {
            log.cut_row(line.number);
        } else if let Some(width) = width {
            let cells: Vec<_> = cells(line.body()).collect();
            let Some(bytes) = cells.first().and_then(|size| size.parse().ok()) else { continue };
            if cells.len() > 1 && !cells[1].starts_with(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let Some(reading) = reading(&cells).filter(|_| cells.len() == width) else {
                log.cut_row(line.number);
                continue;
            };
            let collective = input.given.complete(Given::default(), test.line)?;
            let key = CaseKey::new(collective, None, BenchMode::Batch);
            log.add(Timing { key, reading, test, line: line.number }, bytes, SizeBasis::Total)?;
        }
    }
    Ok(())
}

fn reading(cells: &[&str]) -> Option<Reading> {
    let us = cells.get(1)?.parse().ok()?;
    match cells.get(3).map(|check| check.to_lowercase()).as_deref() {
        Some("success") => Some(Reading::Time { us, checked: true }),
        Some("null") | None => Some(Reading::Time { us, checked: false }),
        Some("failed") => Some(Reading::Wrong("hccl_test's check failed".into())),
        Some(_) => None,
    }
}
