//! The table of where a run's time went.

use super::table::{TextTable, cell};
use crate::model::units::rough_duration;
use crate::model::{RunPhase, TimeSpent};
use crate::store::Run;

/// A phase with nothing to do still takes some microseconds.
const LEAST_MS: f64 = 0.1;

/// Empty if the run did not record its time.
pub fn table(run: &Run) -> TextTable {
    // `report` and `verify` name a file that is damaged.
    let rows = run.time_spent().unwrap_or_default();
    let launches = rows.iter().filter(|row| row.launch.is_some() && row.case_id.is_none()).count();
    let total_ms: f64 = rows.iter().map(TimeSpent::total_ms).sum();
    let line = |title: &str, ms_of: &dyn Fn(&TimeSpent) -> f64| {
        let ms: f64 = rows.iter().map(ms_of).sum();
        let in_launches: f64 = rows.iter().filter(|row| row.launch.is_some()).map(ms_of).sum();
        let each = (in_launches > 0.0).then(|| in_launches / launches.max(1) as f64);
        let share = format!("{:.1}%", 100.0 * ms / total_ms);
        let time = |ms: f64| rough_duration(ms / 1e3);
        (ms >= LEAST_MS).then(|| [title.into(), time(ms), share, cell(each, time)])
    };
    let phases = RunPhase::ALL.iter().map(|&phase| line(phase.title(), &|row| row.ms(phase)));
    let lines = phases.chain([line("All", &TimeSpent::total_ms)]).flatten();
    TextTable::new(["Phase", ">Time", ">Share", ">In a mean launch"], lines)
}
