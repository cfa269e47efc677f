//! What an export for tuning gives.

use serde::Serialize;

/// A file to deploy, and what its user must know. Field names are those of the JSON.
#[derive(Serialize)]
pub struct Deployment {
    #[serde(skip)]
    pub file: String,
    /// Sentences, and the rows of any table.
    pub summary: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Compares the result with the baseline. `None` if the result is the baseline.
    pub check_plan: Option<String>,
}
