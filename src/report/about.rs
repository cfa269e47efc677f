//! Where a run came from.

use std::collections::BTreeSet;
use std::path::Path;

use super::table::TextTable;
use crate::model::{BackendKind, Word, text};
use crate::store::{self, ImportOrigin, Manifest, Run};

const RUNS_DIR: &str = "--runs-dir";

pub fn table(run: &Run) -> TextTable {
    let manifest = &run.manifest;
    let plan = manifest.plan.as_ref().map(|plan| match (&plan.git_commit, plan.git_dirty) {
        (Some(commit), Some(true)) => {
            format!("{}, which differs from commit {commit:.12}", plan.path)
        }
        (Some(commit), _) => format!("{} at commit {commit:.12}", plan.path),
        (None, _) => format!("{}, outside git", plan.path),
    });
    let grid = (!manifest.grid_shape.is_empty()).then(|| {
        let basis = match manifest.grid_stated {
            _ if manifest.backend == BackendKind::Host.name() => {
                "nominal: the host's CPUs have no tiers"
            }
            true => "as the plan states it",
            false => "nodes by devices",
        };
        format!("{} ({basis})", text::join(&manifest.grid_shape, " x "))
    });
    let rows = [
        ("Run ID", Some(manifest.run_id.clone())),
        ("Label", manifest.label.clone()),
        ("Started", Some(manifest.started.format("%Y-%m-%d %H:%M:%S UTC").to_string())),
        (
            "Back end",
            Some(manifest.backend_choice.clone().unwrap_or_else(|| manifest.backend.clone())),
        ),
        ("Replicates", Some(replicates(run))),
        ("Budget", super::budget::precision(run)),
        ("Machine load", super::load::summary(&run.replicates)),
        ("Grid", grid),
        ("Plan", plan),
        ("Imported", manifest.import.as_ref().map(imported)),
        ("Command", Some(command(&manifest.command))),
        ("Redacted", manifest.redacted.then(|| "host names, addresses and local paths".into())),
        ("collplan", Some(manifest.tool_version.clone())),
    ];
    let rows = rows.into_iter().filter_map(|(heading, value)| Some([heading.into(), value?]));
    TextTable::new(["Run", ""], rows)
}

/// "5", "5 to 48" if some series got more, or "3 of 5" if the budget ended the run.
fn replicates(run: &Run) -> String {
    let planned = run.manifest.replicates;
    match run.replicates.iter().map(|row| row.replicate).max() {
        _ if run.manifest.replicates_due() < planned && run.manifest.import.is_none() => {
            format!("{} of {planned}", run.manifest.replicates_due())
        }
        Some(last) if last > planned => format!("{planned} to {last}"),
        _ => planned.to_string(),
    }
}

fn imported(import: &ImportOrigin) -> String {
    let formats = BTreeSet::from_iter(import.files.iter().flat_map(|file| &file.formats));
    let subtracted = import.overhead.as_ref().is_some_and(|all| !all.dispatch_overhead.is_empty());
    let overhead = if subtracted { ", less dispatch overhead" } else { "" };
    let files = text::count(import.files.len(), "file");
    format!("{files} of {}{overhead}", text::join(formats, " and "))
}

/// Quoted for a shell.
fn command(arguments: &[String]) -> String {
    let quoted = arguments.iter().skip(1).map(|word| shlex::try_quote(word).unwrap_or_default());
    format!("collplan {}", text::join(quoted, " "))
}

/// The command that measures the same again. It names the folder that the run was made in, not
/// its present one, so that a report does not change when its run is moved.
pub fn reproduce(manifest: &Manifest) -> Option<String> {
    manifest.plan.as_ref()?;
    // A redacted run does not record its paths.
    let runs = runs_dir(&manifest.command).filter(|_| !manifest.redacted);
    let plan =
        Path::new(runs.unwrap_or("runs")).join(manifest.directory_name()).join(store::RESOLVED);
    let mut words = vec![String::new(), "run".into(), plan.display().to_string()];
    words.extend(runs.into_iter().flat_map(|runs| [RUNS_DIR, runs]).map(String::from));
    Some(command(&words).replace(char::is_control, " "))
}

/// The value of `--runs-dir` in a command line.
fn runs_dir(arguments: &[String]) -> Option<&str> {
    arguments.iter().enumerate().rev().find_map(|(at, word)| match word.strip_prefix(RUNS_DIR)? {
        "" => arguments.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}
