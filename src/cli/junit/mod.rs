//! `--junit`, shared by `run`, `diff` and `check`.

mod report;

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
pub use report::Junit;

use crate::error::{Error, Exit, Result};

#[derive(Args)]
pub struct JunitArgs {
    /// Also write the verdict to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl JunitArgs {
    /// Runs a command, which adds its results to the report. The file shows a failure until the
    /// command has ended, so one that is killed does not leave an earlier pass in place.
    pub fn record(&self, command: impl FnOnce(&mut Junit) -> Result<Exit>) -> Result<Exit> {
        let mut report = Junit::default();
        let Some(path) = &self.junit else { return command(&mut report) };
        // A pipe or a terminal cannot be overwritten, and gets the final report only.
        if path.is_file() || !path.exists() {
            let mut unfinished = Junit::default();
            unfinished.add_error("collplan has not finished");
            write(path, &unfinished)?;
        }
        let exit = command(&mut report);
        if let Err(error) = &exit {
            report.add_error(&error.to_string());
        }
        let written = write(path, &report);
        exit.and_then(|exit| written.map(|()| exit))
    }
}

fn write(path: &Path, report: &Junit) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, report.xml())).map_err(|error| Error::writing(path, error))
}
