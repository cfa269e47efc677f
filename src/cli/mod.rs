//! The command line: arguments, exit codes and all terminal output. One file for each command.

mod accept;
mod agent;
mod baseline;
mod budget;
mod check;
mod completions;
mod debug_log;
mod diff;
mod diff_text;
mod doctor;
mod estimate;
mod export;
mod history;
mod import;
mod init;
mod init_from_trace;
mod job;
mod junit;
mod list;
mod new_run;
mod out_path;
mod output;
mod plan;
mod plan_duration;
mod plan_file;
mod progress;
mod report;
mod rounds;
mod run;
mod schema;
mod screen;
mod show;
mod step_diff;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::{Error, Exit, Result};
use crate::store::{Run, Runs};
use crate::system::signals;

/// Benchmarks collective communication from a committed TOML plan
#[derive(Parser)]
#[command(name = "collplan", version)]
#[command(after_help = "Example:\n  collplan init\n  collplan run plan.toml")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The folder that holds the runs
    #[arg(long, global = true, value_name = "DIR", default_value = "runs")]
    runs_dir: PathBuf,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::InitArgs),
    Plan(plan::PlanArgs),
    Run(run::RunArgs),
    List(list::ListArgs),
    Show(show::ShowArgs),
    Diff(diff::DiffArgs),
    Estimate(estimate::EstimateArgs),
    Check(check::CheckArgs),
    Accept(accept::AcceptArgs),
    History(history::HistoryArgs),
    Report(report::ReportArgs),
    Verify(verify::VerifyArgs),
    Import(import::ImportArgs),
    Export(export::ExportArgs),
    Doctor(doctor::DoctorArgs),
    Schema(schema::SchemaArgs),
    Completions(completions::CompletionsArgs),
    /// One node of a run, started by a launcher
    #[command(hide = true)]
    Agent(agent::AgentArgs),
    /// One rank of a launch
    #[command(hide = true)]
    Worker,
}

/// The argument that names a stored run.
#[derive(Args)]
struct RunName {
    /// A path, run ID, label, unique prefix, `latest` or `previous`
    run: String,
}

impl Global {
    fn open(&self, run: &str) -> Result<Run> {
        Run::open(&Runs::find(&self.runs_dir, run)?)
    }
}

pub fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let Cli { command, global } = Cli::from_arg_matches(&matches).unwrap_or_else(|it| it.exit());
    let ran = out_path::check_all(&matches).and_then(|()| dispatch(command, &global));
    let exit = ran.unwrap_or_else(|error| {
        output::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command, global: &Global) -> Result<Exit> {
    debug_log::start()?;
    signals::survive_file_size_limit().map_err(signal_error)?;
    match command {
        Command::Init(command) => command.run(global),
        Command::Plan(command) => command.run(global),
        Command::Run(command) => command.run(global),
        Command::List(command) => command.run(global),
        Command::Show(command) => command.run(global),
        Command::Diff(command) => command.run(global),
        Command::Estimate(command) => command.run(global),
        Command::Check(command) => command.run(global),
        Command::Accept(command) => command.run(global),
        Command::History(command) => command.run(global),
        Command::Report(command) => command.run(global),
        Command::Verify(command) => command.run(global),
        Command::Import(command) => command.run(global),
        Command::Export(command) => command.run(global),
        Command::Doctor(command) => command.run(global),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Agent(command) => command.run(),
        Command::Worker => crate::worker::serve().map(|()| Exit::Done),
    }
}

fn signal_error(error: std::io::Error) -> Error {
    Error::Machine(format!("cannot handle signals: {error}"))
}
