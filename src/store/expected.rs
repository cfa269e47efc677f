//! The expectations that a run keeps in its `resolved.toml`.

use super::{RESOLVED, Run};
use crate::analysis::CaseSummary;
use crate::analysis::expect::{self, Checked};
use crate::error::{Error, Result};
use crate::plan::{Expectation, Source};

impl Run {
    /// An imported run has none.
    pub fn expectations(&self) -> Result<Vec<Expectation>> {
        if self.manifest.import.is_some() {
            return Ok(Vec::new());
        }
        // A file that lost an expectation must not let the run pass.
        if let Some(damage) = self.manifest.damage(&self.directory, RESOLVED) {
            return Err(Error::Input(format!("the run's expectations are not known: {damage}")));
        }
        let path = self.directory.join(RESOLVED);
        let text = std::fs::read_to_string(&path).map_err(|error| Error::reading(&path, error))?;
        Expectation::all_stored(Source { path: &path, text: &text })
    }

    pub fn checked(&self, summary: &[CaseSummary]) -> Result<Vec<Checked>> {
        let mut checked = expect::check(&self.expectations()?, summary);
        checked.extend(expect::of_trace(&self.trace()?, summary));
        Ok(checked)
    }
}
