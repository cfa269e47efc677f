//! How a launcher starts this very binary, even if an upgrade has replaced its file.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempPath;

/// Runs `$0` if this node has it, and otherwise `$1`, with the remaining arguments.
const COPY_OR_ORIGINAL: &str = r#"p=$0; test -x "$p" || p=$1; shift; exec "$p" "$@""#;

/// Dropping it removes any copy.
#[derive(Default)]
pub struct OwnBinary {
    copy: OnceCell<TempPath>,
}

impl OwnBinary {
    /// The start of a command line. `is_local` says that it will run on this node only.
    pub fn command(&self, is_local: bool) -> io::Result<Vec<String>> {
        let path = std::env::current_exe()?.to_string_lossy().into_owned();
        let Some(original) = path.strip_suffix(" (deleted)") else { return Ok(vec![path]) };
        if is_local {
            return Ok(vec![format!("/proc/{}/exe", std::process::id())]);
        }
        // A node that shares the file system needs a copy. Any other still has its own original.
        if self.copy.get().is_none() {
            let beside = Path::new(original).parent().unwrap_or("/".as_ref());
            let _ =
                self.copy.set(copy_into(beside).or_else(|_| copy_into(&std::env::current_dir()?))?);
        }
        let copy = self.copy.get().expect("it was just made").to_string_lossy();
        Ok(["/bin/sh", "-c", COPY_OR_ORIGINAL, &copy, original].map(String::from).into())
    }
}

fn copy_into(folder: &Path) -> io::Result<TempPath> {
    let path = tempfile::Builder::new().prefix(".collplan-").tempfile_in(folder)?.into_temp_path();
    fs::copy("/proc/self/exe", &path)?;
    File::open(&path)?.sync_all().map(|()| path)
}
