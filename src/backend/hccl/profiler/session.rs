//! One profiled session: the calls that it made, and the check of its records against them.
//!
//! A record does not state its size, so records are matched to calls by their order.

use std::iter;

use serde::{Deserialize, Serialize};

use super::summary::Record;
use crate::model::Op;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedSession {
    /// Each run of consecutive calls of one op.
    calls: Vec<(Op, usize)>,
}

impl RecordedSession {
    pub fn new() -> Self {
        // A session has one op, so counting a call never allocates.
        Self { calls: Vec::with_capacity(1) }
    }

    pub fn count(&mut self, op: Op) {
        match self.calls.last_mut() {
            Some((last, calls)) if *last == op => *calls += 1,
            _ => self.calls.push((op, 1)),
        }
    }

    /// The durations in the order in which the calls started, or why they cannot be trusted.
    pub fn durations_us(&self, mut records: Vec<Record>) -> Result<Vec<f64>, String> {
        records.sort_by(|a, b| a.start_us.total_cmp(&b.start_us));
        self.check(&records)?;
        Ok(records.iter().map(|record| record.duration_us).collect())
    }

    /// The coordinator rejects a wrong number of records. This finds an extra record that makes
    /// up for a lost one.
    fn check(&self, records: &[Record]) -> Result<(), String> {
        let ops = self.calls.iter().flat_map(|&(op, calls)| iter::repeat_n(op, calls));
        if ops.clone().count() != records.len() {
            return Ok(());
        }
        if let Some((record, op)) =
            records.iter().zip(ops).find(|(record, op)| record.op() != Some(*op))
        {
            return Err(format!("the profile has {} where {op} was called", record.name));
        }
        for [before, after] in records.array_windows() {
            let next = before.call_id().map(|(communicator, call)| (communicator, call + 1));
            if after.call_id() != next || after.start_us == before.start_us {
                return Err(format!(
                    "the records {} and {} are not of consecutive calls",
                    before.name, after.name
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "allReduce__7_0";
    const SECOND: &str = "allReduce__7_1";

    /// For a session of two all_reduce calls. Each record lasts a tenth of its start time.
    fn durations(rows: [(&str, f64); 2]) -> Result<Vec<f64>, String> {
        let records = rows.map(|(name, start_us)| Record {
            name: format!("hcom_{name}_1"),
            start_us,
            duration_us: start_us / 10.0,
        });
        let session = RecordedSession { calls: vec![(Op::AllReduce, 2)] };
        session.durations_us(records.into())
    }

    #[test]
    fn records_are_ordered_by_start_time() {
        assert_eq!(durations([(SECOND, 220.0), (FIRST, 210.0)]), Ok(vec![21.0, 22.0]));
    }

    #[test]
    fn an_extra_record_does_not_hide_a_lost_one() {
        for extra in [
            (FIRST, 20.0),
            (SECOND, 10.0),
            ("allReduce__7_2", 20.0),
            ("allReduce__8_1", 20.0),
            ("broadcast__7_1", 20.0),
        ] {
            assert!(durations([(FIRST, 10.0), extra]).is_err(), "{extra:?}");
        }
    }
}
