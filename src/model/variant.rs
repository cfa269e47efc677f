//! What a run keeps of its variants.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The one variant of a plan that names none.
pub const DEFAULT_VARIANT: &str = "default";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantRecord {
    pub name: String,
    /// `command` for an external command.
    pub backend: String,
    /// The variant that it is compared with, which may be itself.
    pub baseline: String,
    pub command: Option<Vec<String>>,
    /// Its own variables, with secrets masked.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}
