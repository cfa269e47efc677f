//! A variant that is an outside command: one launch for each case and replicate.

use std::collections::HashMap;

use super::Observer;
use crate::error::{Error, Result};
use crate::matrix::{Case, Matrix};
use crate::model::units::stored;
use crate::model::{Outcome, ReplicateRow, SampleRow, Stack, Status, text};
use crate::plan::{ExternalCommand, Plan};
use crate::process::{self, LaunchLog};
use crate::protocol::LaunchError;
use crate::protocol::LaunchSpec;
use crate::protocol::wire::{Action, Reply, Request};
use crate::ranks::RankClient;
use crate::store::Writer;
use crate::system::{self, variables};
use crate::worker::external::{CommandExit, CommandResult};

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
pub fn blind_spot(external: &ExternalCommand, matrix: &Matrix) -> Option<String> {
    let mut seen = HashMap::new();
    matrix.runnable().find_map(|case| {
        let other = seen.insert(external.arguments(&case.key, case.effort.calls), case)?;
        Some(format!(
            "the command is the same for `{}` and `{}`; a placeholder would tell it which is meant",
            other.key, case.key
        ))
    })
}

pub fn round(
    (plan, external, matrix): (&Plan, &ExternalCommand, &Matrix),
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
            let log = LaunchLog::of(writer, launch);
            let (row, sample) = match time(plan, external, case, log) {
                Ok(us) => rows(case, replicate, session.number, stored(us)),
                Err(LaunchError::Interrupted) => return Err(Error::Interrupted),
                Err(error) => {
                    let (status, reason) = (error.status(), text::cell(&error.to_string()));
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

fn time(
    plan: &Plan,
    external: &ExternalCommand,
    case: &Case,
    log: LaunchLog,
) -> Result<f64, LaunchError> {
    const PHASE: &str = "the command";
    let arguments = external.arguments(&case.key, case.effort.calls);
    let program = arguments[0].clone();
    let order = Request { action: Action::Command(arguments), timeout: plan.timeout };
    let Reply::CommandResult(CommandResult { end, output }) =
        RankClient::errand(&LaunchSpec::new(plan, plan.backend), log, PHASE, order)?
    else {
        return Err(LaunchError::unexpected(PHASE));
    };
    let reason =
        |cause: &str| format!("`{program}`: {cause}{}", process::ending(output.as_bytes()));
    match end {
        CommandExit::Succeeded => external
            .duration_us(&output, &case.key)
            .map_err(|cause| LaunchError::failed(reason(&cause))),
        CommandExit::Failed(cause) => Err(LaunchError::failed(reason(&cause))),
        CommandExit::Overdue => {
            let timeout = humantime::format_duration(plan.timeout);
            Err(LaunchError::Timeout(reason(&format!("still running after {timeout}")).into()))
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
