//! A variant that is an external command: one launch for each case and replicate.

use std::collections::HashMap;

use super::events::{EventSink, LaunchFiles, Profiling, RunEvent};
use crate::error::{Error, Result};
use crate::matrix::{Case, Matrix};
use crate::model::units::stored;
use crate::model::{MachineLoad, Outcome, ReplicateRow, RunPhase, SampleRow, Stack, Status, text};
use crate::plan::{ExternalCommand, Plan};
use crate::process::{self, LaunchLog};
use crate::protocol::wire::{CommandExit, CommandResult};
use crate::protocol::{LaunchError, LaunchErrorKind, LaunchSpec};
use crate::ranks::{RankClient, Timeouts};
use crate::secrets;
use crate::system::load::LoadMeter;
use crate::system::{self, stopwatch, variables};

/// The name that is stored in place of a back end's.
pub const BACKEND: &str = "command";

/// All that can be known about a command: the node, and the variables that it gets.
pub fn stack(plan: &Plan) -> Stack {
    let mut stack = system::new_stack(BACKEND);
    let dropped = if plan.clean_env { variables::dropped_by_clean_env(&plan.env) } else { vec![] };
    if !dropped.is_empty() {
        stack.system.insert(variables::DROPPED_FACT.into(), dropped.join(", "));
    }
    let inherited = variables::all().filter(|(name, _)| !dropped.contains(name));
    let named = Vec::from_iter(plan.env.keys().cloned());
    variables::record_all(&mut stack, plan.env.clone().into_iter().chain(inherited), &named);
    variables::record_files(&mut stack);
    stack
}

/// A warning if the command is the same for two different cases.
pub fn ambiguous_cases(external: &ExternalCommand, matrix: &Matrix) -> Option<String> {
    let mut seen = HashMap::new();
    matrix.runnable().find_map(|case| {
        let other = seen.insert(external.arguments(&case.key, case.effort.calls.most), case)?;
        Some(format!(
            "the command is the same for `{}` and `{}`; a placeholder would tell it which is meant",
            other.key, case.key
        ))
    })
}

pub fn round(
    (plan, external, matrix): (&Plan, &ExternalCommand, &Matrix),
    replicate: u32,
    sink: &mut dyn EventSink,
) -> Result<()> {
    for session in matrix.round(replicate).into_iter().flatten().flat_map(|group| group.sessions) {
        for case in session.cases.iter().map(|&case| &matrix.cases[case]) {
            if !sink.wants(case.id, replicate) {
                continue;
            }
            sink.emit(RunEvent::WorkingOn { replicate, case });
            let LaunchFiles { number, log, previous, .. } = sink.next_launch(Profiling::Off)?;
            drop(previous);
            let mut meter = LoadMeter::start();
            let timed = stopwatch::for_case(case.id, || {
                stopwatch::during(RunPhase::Timed, || time(plan, external, case, log))
            });
            let (row, sample) = match timed {
                Ok(us) => rows(case, replicate, session.number, stored(us)),
                Err(error) if error.is_interrupt() => return Err(Error::Interrupted),
                Err(error) => {
                    let (status, reason) = (error.kind.status(), text::cell(&error.reason));
                    (ReplicateRow::without_figures(case.id, replicate, status, reason), None)
                }
            };
            let replicate = ReplicateRow { launch: Some(number), ..row };
            let outcome = Outcome { replicate, samples: Vec::from_iter(sample), ranks: Vec::new() };
            sink.emit(RunEvent::Finished(case, Box::new(outcome)));
            // The wait is that of this thread, and says nothing of the command.
            sink.emit(RunEvent::Load(MachineLoad { cpu_wait_ms: None, ..meter.read() }));
            sink.save()?;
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
    let arguments = external.arguments(&case.key, case.effort.calls.most);
    let (program, spec) = (arguments[0].clone(), LaunchSpec::new(plan, plan.backend));
    let arguments = arguments.iter().map(|argument| secrets::reveal(argument)).collect();
    let CommandResult { end, output } =
        RankClient::run_command(&spec, arguments, log, Timeouts::of(plan))?;
    let (kind, cause) = match end {
        CommandExit::Succeeded => match external.duration_us(&output, &case.key) {
            Ok(us) => return Ok(us),
            Err(cause) => (LaunchErrorKind::Failed, cause),
        },
        CommandExit::Failed(cause) => (LaunchErrorKind::Failed, cause),
        CommandExit::TimedOut => {
            let timeout = humantime::format_duration(plan.timeout);
            (LaunchErrorKind::Timeout, format!("still running after {timeout}"))
        }
    };
    Err(kind.because(format!("`{program}`: {cause}{}", process::last_output(output.as_bytes()))))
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
        fastest_us: None,
    };
    (row, Some(sample))
}
