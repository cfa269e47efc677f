//! Takes the keys of one table, and reports those that nobody asked for.

#[cfg(test)]
use std::{cell::RefCell, collections::BTreeSet};

use super::diagnostics::{Diagnostic, Diagnostics};
use super::tree::{Entry, Node, Origin, Value};
use crate::model::text;

#[cfg(test)]
thread_local! {
    /// Those of each table that was read, which the schema is held against.
    pub static KEYS_ASKED_FOR: RefCell<BTreeSet<BTreeSet<String>>> = RefCell::default();
}

pub struct Reader<'a, 'm> {
    pub origin: &'a Origin,
    pub diagnostics: &'m mut Diagnostics,
    entries: &'a [Entry],
    known: Vec<&'static str>,
}

impl<'a, 'm> Reader<'a, 'm> {
    /// A node that is no table is a mistake, and reads as an empty one.
    pub fn new(node: &'a Node, diagnostics: &'m mut Diagnostics) -> Self {
        let entries = diagnostics.keep(entries(node)).unwrap_or_default();
        Self { origin: &node.origin, diagnostics, entries, known: Vec::new() }
    }

    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        self.known.push(key);
        let mut found = self.entries.iter().filter(|entry| entry.is(key));
        let first = found.next();
        for again in found {
            self.diagnostics.add(again.origin.diagnostic(format!("`{key}` is given twice")));
        }
        first.map(|entry| &entry.node)
    }

    /// `None` if the key is absent or its value is a mistake.
    pub fn value<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&Node) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let node = self.node(key).filter(|_| !self.diagnostics.is_full())?;
        self.diagnostics.keep(read(node).map_err(|diagnostic| about(key, diagnostic)))
    }

    /// One value or a list of them, as written. The items that are mistakes are left out.
    pub fn list<T>(
        &mut self,
        key: &'static str,
        mut read: impl FnMut(&Node, &mut Diagnostics) -> Result<T, Diagnostic>,
    ) -> Option<Vec<T>> {
        let node = self.node(key)?;
        let items = items(node);
        if items.is_empty() {
            self.diagnostics
                .add(node.origin.diagnostic(format!("`{key}` is an empty list; give it a value")));
        }
        let values = items.iter().filter_map(|item| {
            if self.diagnostics.is_full() {
                return None;
            }
            let value = read(item, self.diagnostics);
            self.diagnostics.keep(value.map_err(|diagnostic| about(key, diagnostic)))
        });
        Some(values.collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.is(key))
    }

    /// Where the key's value stands, for a mistake that only shows beside another key.
    pub fn origin_of(&self, key: &str) -> &'a Origin {
        self.entries
            .iter()
            .find(|entry| entry.is(key))
            .map_or(self.origin, |entry| &entry.node.origin)
    }

    /// Reports unknown keys and returns the known ones. `outer` are the keys of the top level,
    /// which end up in a table when they are written below its header.
    pub fn finish(self, outer: &[&'static str]) -> Vec<&'static str> {
        for entry in self.entries.iter().filter(|entry| !self.known.iter().any(|key| entry.is(key)))
        {
            if self.diagnostics.is_full() {
                break;
            }
            let key = &entry.key;
            let message = if outer.iter().any(|outer| entry.is(outer)) {
                format!("`{key}` belongs at the top of the plan, above the first [table]")
            } else {
                let nearest = text::nearest(key, self.known.iter().chain(outer).copied());
                format!("unknown key `{key}`; did you mean `{}`?", nearest.unwrap_or_default())
            };
            self.diagnostics.add(entry.origin.diagnostic(message));
        }
        #[cfg(test)]
        KEYS_ASKED_FOR
            .with_borrow_mut(|all| all.insert(self.known.iter().map(|&key| key.into()).collect()));
        self.known
    }
}

pub fn entries(node: &Node) -> Result<&[Entry], Diagnostic> {
    match &node.value {
        Value::Table(entries) => Ok(entries),
        _ => Err(node.origin.diagnostic("expected a table of keys and values")),
    }
}

/// The items of a list; any other value is a list of one.
pub fn items(node: &Node) -> &[Node] {
    match &node.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

fn about(key: &str, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("{key}: {}", diagnostic.message), ..diagnostic }
}
