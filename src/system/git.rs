//! The git commit of a file.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::program;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The commit that is checked out, and whether the file differs from it or is not in it.
/// `None` outside a repository, or without git.
pub fn commit_and_dirty(file: &Path) -> Option<(String, bool)> {
    let file = file.canonicalize().ok()?;
    let git = |arguments: &[&str], path: Option<&Path>| {
        let mut command = Command::new("git");
        command.args(["--no-optional-locks", "--literal-pathspecs"]).args(arguments).args(path);
        let finished = program::run(command.current_dir(file.parent()?), TIMEOUT).ok()?;
        finished.status.success().then(|| finished.stdout.trim().to_owned())
    };
    let commit = git(&["rev-parse", "--verify", "HEAD"], None)?;
    let changes =
        git(&["status", "--porcelain", "--ignored", "--untracked-files=all", "--"], Some(&file))?;
    Some((commit, !changes.is_empty()))
}
