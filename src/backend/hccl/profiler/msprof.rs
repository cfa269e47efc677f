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

const OUTPUT: &str = "mindstudio_profiler_output";

/// Runs a program to its end or to the caller's deadline. It is given a way to tell whether the
/// program has advanced since it last asked.
pub type RunProgram<'a> =
    dyn Fn(&mut Command, &mut dyn FnMut() -> bool) -> io::Result<Finished> + Sync + 'a;

/// A session's `op_summary` files, slices included, or why its export failed.
pub type Exported = Result<Vec<PathBuf>, String>;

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

    /// Exports one `PROF_*` folder, or in one call all those of a parent folder. It reads them one
    /// after another, and writes each one's tables into that folder.
    pub fn export(&self, folders: &[&Path], run: &RunProgram) -> Vec<Exported> {
        let given = match folders {
            [first, _, ..] => first.parent().unwrap_or(first),
            _ => folders[0],
        };
        // An export that was stopped may have left some tables.
        folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder.join(OUTPUT))));
        let mut command = Command::new(&self.path);
        command.arg("--export=on").arg(format!("--output={}", given.display()));
        let mut written = 0;
        let mut has_advanced = || {
            let now = folders.iter().flat_map(|folder| entries(&folder.join(OUTPUT), "")).count();
            std::mem::replace(&mut written, now) < now
        };
        let finished = run(&mut command, &mut has_advanced);
        let tables_of = |folder: &&Path| {
            let finished = finished.as_ref().map_err(|error| self.not_finished(error))?;
            if !finished.status.success() {
                return Err(self.failure("failed", finished));
            }
            let tables: Vec<_> = entries(&folder.join(OUTPUT), "op_summary_")
                .filter(|file| file.extension().is_some_and(|extension| extension == "csv"))
                .collect();
            // It also exits 0 where its scripts could not read the data.
            if tables.is_empty() {
                Err(self.failure("wrote no op_summary", finished))
            } else {
                Ok(tables)
            }
        };
        folders.iter().map(tables_of).collect()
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

pub fn entries(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}
