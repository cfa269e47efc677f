//! Marks a run whose command has not yet written its report and given its verdict.

use std::path::Path;

use super::files;
use crate::error::Result;

const FILE: &str = ".unreported";

/// Called before measuring, since the disk may be full afterwards.
pub fn mark(directory: &Path) -> Result<()> {
    files::replace(&directory.join(FILE), "")
}

pub fn is_marked(directory: &Path) -> bool {
    directory.join(FILE).exists()
}

pub fn clear(directory: &Path) {
    // A mark that stays only makes `--resume` write the report again.
    let _ = std::fs::remove_file(directory.join(FILE));
}
