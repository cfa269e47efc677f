//! The state of reading one file: its mistakes so far, and the values that later keys depend on.

use super::Source;
use super::diagnostics::{Diagnostic, Diagnostics};
use super::tree::TomlNode;
use crate::error::Result;
use crate::model::text;

pub struct ReadContext<'a> {
    pub root: &'a TomlNode,
    pub diagnostics: Diagnostics,
    /// The key that is being read.
    pub key: &'static str,
    /// The keys of the top level. They end up in a table when they are written below its header.
    pub top_keys: Vec<&'static str>,
    pub tier_names: Vec<String>,
    /// The axes of the grid. `None` if their number is not known.
    pub tiers: Option<u32>,
    /// How many more values ranges may produce, so that no plan can fill the memory with them.
    pub range_budget: u64,
}

impl<'a> ReadContext<'a> {
    pub fn new(root: &'a TomlNode, diagnostics: Diagnostics) -> Self {
        let (top_keys, tier_names) = (Vec::new(), Vec::new());
        Self { root, diagnostics, key: "", top_keys, tier_names, tiers: None, range_budget: 0 }
    }

    /// The value that was read, unless the file has a mistake.
    pub fn finish<T>(self, value: T, source: Source) -> Result<T> {
        self.diagnostics.into_result(source).map(|()| value)
    }

    /// The value, or `None` after its mistake is recorded under the current key.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        let key = self.key;
        let named = |it: Diagnostic| Diagnostic { message: format!("{key}: {}", it.message), ..it };
        self.diagnostics.keep(result.map_err(named))
    }

    /// Records a mistake in the value of the current key.
    pub fn refuse<T>(&mut self, node: &TomlNode, message: impl Into<String>) -> Option<T> {
        self.keep(Err(node.origin.diagnostic(message)))
    }

    /// Records a mistake that shows only beside another key of the table.
    pub fn conflict(&mut self, table: &TomlNode, key: &str, message: impl std::fmt::Display) {
        let origin = &table.get(key).unwrap_or(table).origin;
        self.diagnostics.add(origin.diagnostic(format!("{key}: {message}")));
    }

    pub fn missing(&mut self, table: &TomlNode, message: impl Into<String>) {
        self.diagnostics.add_missing(table.origin.diagnostic(message));
    }

    /// Records a node that is not a table, and each key that is unknown or given twice.
    pub fn check_keys(&mut self, table: &TomlNode, known: &[&str]) {
        let mut seen = Vec::new();
        for entry in self.diagnostics.keep(table.entries()).unwrap_or_default() {
            let message = match known.iter().find(|key| entry.is(key)) {
                _ if self.diagnostics.is_full() => return,
                Some(key) if seen.contains(key) => format!("`{key}` is given twice"),
                Some(key) => {
                    seen.push(key);
                    continue;
                }
                None if self.top_keys.iter().any(|key| entry.is(key)) => belongs_at_top(&entry.key),
                None => {
                    let candidates = known.iter().chain(&self.top_keys).copied();
                    let nearest = text::nearest(&entry.key, candidates).unwrap_or_default();
                    format!("unknown key `{}`; did you mean `{nearest}`?", entry.key)
                }
            };
            self.diagnostics.add(entry.origin.diagnostic(message));
        }
    }
}

pub fn belongs_at_top(key: &str) -> String {
    format!("`{key}` belongs at the top of the plan, above the first [table]")
}
