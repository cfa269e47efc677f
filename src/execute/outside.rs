//! A variant that is an outside command: one launch for each case and replicate.

use std::collections::HashMap;

use super::Observer;
use super::brief::Brief;
use super::crew::Crew;
use super::log::{self, Log};
use super::setback::Setback;
use crate::error::{Error, Result};
use crate::matrix::{Case, Matrix};
use crate::model::units::stored;
use crate::model::{Outcome, ReplicateRow, SampleRow, Stack, Status, text};
use crate::plan::{Outside, Plan};
use crate::store::Writer;
use crate::system::{self, variables};
use crate::worker::outside::{End, Ran};
use crate::worker::wire::{Order, Reply, Request};

/// What stands for the back end wherever one is named.
pub const BACKEND: &str = "command";

/// All that can be known of it: the node, and the variables that it gets.
pub fn stack(plan: &Plan) -> Stack {
    let mut stack = Stack {
        host: system::host_name(),
        backend: BACKEND.into(),
        system: system::facts(),
        ..Stack::default()
    };
    let inherited =
        variables::all().filter(|(name, _)| !plan.clean_env || !variables::is_cleaned(name));
    let named = Vec::from_iter(plan.env.keys().cloned());
    variables::record_all(&mut stack, plan.env.clone().into_iter().chain(inherited), &named);
    stack
}

/// Two cases that the command cannot tell apart, though the tables will.
pub fn blind_spot(outside: &Outside, matrix: &Matrix) -> Option<String> {
    let mut seen = HashMap::new();
    matrix.runnable().find_map(|case| {
        let other = seen.insert(outside.arguments(&case.key, case.effort.calls), case)?;
        Some(format!(
            "the command is the same for `{}` and `{}`; a placeholder would tell it which is meant",
            other.key, case.key
        ))
    })
}

pub fn round(
    (plan, outside, matrix): (&Plan, &Outside, &Matrix),
    replicate: u32,
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<()> {
    for session in matrix.round(replicate).into_iter().flatten().flat_map(|group| group.sessions) {
        for case in session.cases.iter().map(|&case| &matrix.cases[case]) {
            if !writer.wants(case.id, replicate) {
                continue;
            }
            observer.working_on(replicate, case);
            let launch = writer.next_launch();
            let log = Log::of(writer, launch);
            let (row, sample) = match time(plan, outside, case, log) {
                Ok(us) => rows(case, replicate, session.number, stored(us)),
                Err(Setback::Interrupted) => return Err(Error::Interrupted),
                Err(setback) => {
                    let (status, reason) = (setback.status(), text::cell(&setback.to_string()));
                    (ReplicateRow::without_figures(case.id, replicate, status, reason), None)
                }
            };
            observer.finished(case, &row);
            writer.append(&[Outcome {
                replicate: ReplicateRow { launch: Some(launch), ..row },
                samples: Vec::from_iter(sample),
                ranks: Vec::new(),
            }])?;
        }
    }
    Ok(())
}

fn time(plan: &Plan, outside: &Outside, case: &Case, log: Log) -> Result<f64, Setback> {
    const PHASE: &str = "the command";
    let arguments = outside.arguments(&case.key, case.effort.calls);
    let program = arguments[0].clone();
    let order = Order { request: Request::Command(arguments), patience: plan.timeout };
    let Reply::Ran(Ran { end, output }) =
        Crew::errand(&Brief::new(plan, plan.backend), log, PHASE, order)?
    else {
        return Err(Setback::unexpected(PHASE));
    };
    let reason = |cause: &str| format!("`{program}`: {cause}{}", log::ending(output.as_bytes()));
    match end {
        End::Succeeded => {
            outside.duration_us(&output, &case.key).map_err(|cause| Setback::failed(reason(&cause)))
        }
        End::Failed(cause) => Err(Setback::failed(reason(&cause))),
        End::Overdue => {
            let patience = humantime::format_duration(plan.timeout);
            Err(Setback::Timeout(reason(&format!("still running after {patience}")).into()))
        }
    }
}

/// The command's figure is the replicate's one sample, and nothing has checked its results.
fn rows(case: &Case, replicate: u32, session: u32, us: f64) -> (ReplicateRow, Option<SampleRow>) {
    let row = ReplicateRow {
        samples: 1,
        median_us: Some(us),
        ..ReplicateRow::without_figures(case.id, replicate, Status::Ok, String::new())
    };
    let sample = SampleRow {
        case_id: case.id,
        replicate,
        session,
        sample: 1,
        duration_us: us,
        total_us: None,
        host_us: None,
        slowest_rank: None,
    };
    (row, Some(sample))
}
