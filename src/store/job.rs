//! The plan and the job that a run keeps in its `resolved.toml`.

use std::path::PathBuf;

use super::{RESOLVED, Run};
use crate::error::{Error, Result};
use crate::plan::{self, JobCall, Overrides, Plan, Source};

impl Run {
    /// Empty for an import, and for a plan without `[[collective]]`.
    pub fn job(&self) -> Result<Vec<JobCall>> {
        if self.manifest.import.is_some() {
            return Ok(Vec::new());
        }
        let (path, text) = self.resolved("job")?;
        match text.contains("[[collective]]") {
            true => plan::stored_job(Source { path: &path, text: &text }),
            false => Ok(Vec::new()),
        }
    }

    /// Its secrets are references.
    pub fn plan(&self) -> Result<Plan> {
        let (path, text) = self.resolved("plan")?;
        Plan::parse(Source { path: &path, text: &text }, &Overrides::default())
    }

    fn resolved(&self, wanted: &str) -> Result<(PathBuf, String)> {
        if let Some(damage) = self.manifest.damage(&self.directory, RESOLVED) {
            return Err(Error::Input(format!("the run's {wanted} is not known: {damage}")));
        }
        let path = self.directory.join(RESOLVED);
        let text = std::fs::read_to_string(&path).map_err(|error| Error::reading(&path, error))?;
        Ok((path, text))
    }
}
