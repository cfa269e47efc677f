//! Gives an export's records to its sessions. A record tells neither its size nor its session,
//! so all rests on start times and order.

use std::iter;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use super::summary::Record;
use crate::model::{Op, Word};

/// What the host saw of a session.
pub struct Session {
    /// From before the profiler's start to after its stop, on the clock of the records.
    window_us: Range<f64>,
    /// Each run of calls of one op.
    calls: Vec<(Op, usize)>,
}

fn epoch_us(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64() * 1e6
}

impl Session {
    pub fn new(start: SystemTime) -> Self {
        Self { window_us: epoch_us(start)..f64::INFINITY, calls: Vec::with_capacity(Op::ALL.len()) }
    }

    pub fn count(&mut self, op: Op) {
        match self.calls.last_mut() {
            Some((last, calls)) if *last == op => *calls += 1,
            _ => self.calls.push((op, 1)),
        }
    }

    pub fn ended(self, stop: SystemTime) -> Self {
        Self { window_us: self.window_us.start..epoch_us(stop), ..self }
    }

    /// A wrong count is left to the coordinator, which repeats only that session. A right one can
    /// still be a lost record and an extra one.
    fn check(&self, records: &[Record]) -> Result<(), String> {
        let ops = self.calls.iter().flat_map(|&(op, calls)| iter::repeat_n(op, calls));
        if ops.clone().count() != records.len() {
            return Ok(());
        }
        if let Some((record, op)) =
            records.iter().zip(ops).find(|(record, op)| record.op() != Some(*op))
        {
            return Err(format!("the record {} stands where {op} was called", record.name));
        }
        for [before, after] in records.array_windows() {
            let next = before.place().map(|(communicator, call)| (communicator, call + 1));
            if after.place() != next || after.start_us == before.start_us {
                return Err(format!(
                    "the records {} and {} are not of consecutive calls",
                    before.name, after.name
                ));
            }
        }
        Ok(())
    }
}

/// Each session's durations in order, or why they are in doubt.
pub fn assign(mut records: Vec<Record>, sessions: &[Session]) -> Result<Vec<Vec<f64>>, String> {
    records.sort_by(|a, b| a.start_us.total_cmp(&b.start_us));
    // One session needs no clock, so it is measured even where the two clocks disagree.
    let shares = if sessions.len() == 1 { vec![&records[..]] } else { share(&records, sessions)? };
    let durations = |(session, records): (&Session, &[Record])| {
        session.check(records)?;
        Ok(records.iter().map(|record| record.duration_us).collect())
    };
    sessions.iter().zip(shares).map(durations).collect()
}

fn share<'a>(mut records: &'a [Record], sessions: &[Session]) -> Result<Vec<&'a [Record]>, String> {
    let bounds =
        sessions.iter().flat_map(|session| [session.window_us.start, session.window_us.end]);
    if !bounds.is_sorted() {
        return Err("the host's clock was set back between sessions".into());
    }
    let outside =
        |record: &Record| format!("the record {} starts outside every session", record.name);
    let mut shares = Vec::new();
    for Session { window_us, .. } in sessions {
        let (own, later) =
            records.split_at(records.partition_point(|record| record.start_us < window_us.end));
        match own.first() {
            // So it looks, too, if the clocks are a whole session apart.
            None => return Err("no record starts within one of the sessions".into()),
            Some(first) if !window_us.contains(&first.start_us) => return Err(outside(first)),
            Some(_) => shares.push(own),
        }
        records = later;
    }
    records.first().map_or(Ok(shares), |record| Err(outside(record)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sessions of two all_reduce calls, from 0 to 100 us, from 200 to 300 us, and so on.
    fn sessions(count: u32) -> Vec<Session> {
        let session =
            |start| Session { window_us: start..start + 100.0, calls: vec![(Op::AllReduce, 2)] };
        (0..count).map(|index| session(f64::from(index) * 200.0)).collect()
    }

    /// Each record lasts a tenth of its start time.
    fn records(rows: &[(&str, f64)]) -> Vec<Record> {
        let record = |&(name, start_us): &(&str, f64)| Record {
            name: format!("hcom_{name}_1"),
            start_us,
            duration_us: start_us / 10.0,
        };
        rows.iter().map(record).collect()
    }

    const FIRST: &str = "allReduce__7_0";
    const SECOND: &str = "allReduce__7_1";

    #[test]
    fn records_go_by_start_time_and_a_loss_stays_in_its_session() {
        let rows = records(&[(SECOND, 220.0), (FIRST, 10.0), (FIRST, 210.0)]);
        assert_eq!(assign(rows, &sessions(2)), Ok(vec![vec![1.0], vec![21.0, 22.0]]));
    }

    #[test]
    fn clocks_that_disagree_are_a_doubt_unless_there_is_one_session() {
        let shifted = |by: f64| {
            records(&[
                (FIRST, 10.0 + by),
                (SECOND, 20.0 + by),
                (FIRST, 210.0 + by),
                (SECOND, 220.0 + by),
            ])
        };
        for by in [-200.0, -15.0, 85.0, 200.0, 1e9] {
            assert!(assign(shifted(by), &sessions(2)).is_err(), "{by}");
        }
        assert!(
            assign(shifted(200.0), &sessions(3)).is_err(),
            "the last session's records are lost"
        );
        assert_eq!(assign(shifted(990.0)[..2].into(), &sessions(1)), Ok(vec![vec![100.0, 101.0]]));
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
            assert!(assign(records(&[(FIRST, 10.0), extra]), &sessions(1)).is_err(), "{extra:?}");
        }
    }
}
