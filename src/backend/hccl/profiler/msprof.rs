//! Finds and runs `msprof`, which turns the profiler's raw data into tables.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::backend::hccl::install;
use crate::backend::{Fault, Result};
use crate::system::program::{self, Finished};

const HELP_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs a program to its end or to the caller's deadline.
pub type RunProgram<'a> = dyn Fn(&mut Command) -> io::Result<Finished> + Sync + 'a;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Msprof {
    pub path: PathBuf,
}

impl Msprof {
    /// Prefers the one that came with the loaded `runtime`, because the raw format changes between releases.
    pub fn find(runtime: &str) -> Result<Self> {
        let root = install::root_of(runtime);
        let own = root.map(|root| root.join("tools/profiler/bin/msprof"));
        let path = own.clone().filter(|path| path.is_file()).or_else(|| on_path("msprof"));
        path.map(|path| Self { path }).ok_or_else(|| {
            let own = own.map(|path| format!("at {} or ", path.display())).unwrap_or_default();
            Fault::Call(format!(
                "kernel mode needs msprof, which is not {own}on PATH; it comes with CANN's toolkit"
            ))
        })
    }

    pub fn check_starts(&self) -> Result<()> {
        let ran = program::run_in_this_group(Command::new(&self.path).arg("--help"), HELP_TIMEOUT);
        let finished = ran.map_err(|error| Fault::Call(self.not_finished(&error)))?;
        // A working msprof may fail after its help. These are the loader's codes, or a signal.
        if matches!(finished.status.code(), None | Some(126 | 127)) {
            return Err(Fault::Call(self.failure("does not start", &finished)));
        }
        let no_python = "kernel mode needs python3 on PATH, for the scripts that msprof runs";
        on_path("python3").map(drop).ok_or_else(|| Fault::Call(no_python.into()))
    }

    /// Exports the raw data of one session. Returns its `op_summary` files, slices included.
    pub fn export(&self, session: &Path, run: &RunProgram) -> Result<Vec<PathBuf>, String> {
        let folders = Vec::from_iter(entries(session, "PROF_"));
        let [raw] = &folders[..] else {
            let (count, session) = (folders.len(), session.display());
            return Err(format!("the profiler left {count} PROF folders in {session}, not 1"));
        };
        // An export that was stopped may have left some tables.
        let output = raw.join("mindstudio_profiler_output");
        let _ = fs::remove_dir_all(&output);
        let mut command = Command::new(&self.path);
        command.arg("--export=on").arg(format!("--output={}", raw.display()));
        let finished = run(&mut command).map_err(|error| self.not_finished(&error))?;
        if !finished.status.success() {
            return Err(self.failure("failed", &finished));
        }
        let tables: Vec<_> = entries(&output, "op_summary_")
            .filter(|file| file.extension().is_some_and(|extension| extension == "csv"))
            .collect();
        // It also exits 0 where its scripts could not read the data.
        if tables.is_empty() {
            Err(self.failure("wrote no op_summary", &finished))
        } else {
            Ok(tables)
        }
    }

    fn not_finished(&self, error: &io::Error) -> String {
        format!("{}: {error}", self.path.display())
    }

    fn failure(&self, what: &str, finished: &Finished) -> String {
        let (path, status) = (self.path.display(), finished.status);
        format!("{path} {what} ({status}){}", finished.last_output())
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}

fn entries(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}
