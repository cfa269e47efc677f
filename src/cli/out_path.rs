//! Keeps the output of every command away from the files of a run.

use std::path::{Component, Path, PathBuf};

use clap::ArgMatches;

use crate::error::{Error, Result};
use crate::store::{MANIFEST, REPLICATES};
use crate::system;

/// The flags, of any command, that name a file or folder to write.
const FLAGS: [&str; 3] = ["out", "junit", "write_expect"];

/// A run owns these folders, its hidden files, and every file at its top with these extensions,
/// also those that a later `report` or `--resume` may write.
const RUN_FOLDERS: [&str; 4] = ["hcom", "logs", "plots", "profiles"];
const RUN_EXTENSIONS: [&str; 4] = ["toml", "csv", "md", "html"];

/// Checks the flags of the given command, before it does any work.
pub fn check_all(matches: &ArgMatches) -> Result<()> {
    for flag in FLAGS {
        for path in matches.try_get_raw(flag).ok().flatten().into_iter().flatten() {
            let path = Path::new(path);
            if let Some(run) = owning_run(&resolve(path)).filter(|_| path != Path::new("-")) {
                return Err(Error::Input(format!(
                    "--{} {} could overwrite files of the run {}; choose a path outside it",
                    flag.replace('_', "-"),
                    path.display(),
                    run.display()
                )));
            }
        }
    }
    matches.subcommand().map_or(Ok(()), |(_, matches)| check_all(matches))
}

/// Where a write would go, after links and `..`, even if the last folders do not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let mut resolved = std::env::current_dir().unwrap_or_default();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(component),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

fn owning_run(path: &Path) -> Option<&Path> {
    let is_run = |folder: &Path| {
        let manifest = folder.join(MANIFEST);
        manifest.is_file()
            && (folder.join(REPLICATES).exists()
                || system::field(manifest, "run_id", '=').is_some())
    };
    let owns = |run: &Path| match path.strip_prefix(run).ok().and_then(|rest| rest.iter().next()) {
        None => true,
        Some(name) => {
            let name = name.to_string_lossy().to_lowercase();
            let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
            name.starts_with('.')
                || RUN_FOLDERS.contains(&&*name)
                || RUN_EXTENSIONS.contains(&extension)
        }
    };
    path.ancestors().find(|folder| is_run(folder) && owns(folder))
}
