//! What a log states about the library, the hardware and the variables of a test.

use std::collections::{BTreeMap, BTreeSet};

use super::limits;
use super::lines::quoted;
use crate::model::{Stack, text};
use crate::system::variables;

/// Variables of libraries that collplan has no back end for, or that only a launcher sets.
const OTHER_TUNING_PREFIXES: [&str; 6] = ["RCCL_", "HSA_", "OMPI_MCA_", "I_MPI_", "MPICH_", "MV2_"];

/// The part of a [`Stack`] that a fact belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FactKind {
    Backend,
    Tuning,
    Environment,
    Version,
    Hardware,
}

impl FactKind {
    /// A variable that a log does not name was not set. A version that it does not name is unknown.
    fn is_unknown_if_absent(self) -> bool {
        matches!(self, Self::Version | Self::Hardware)
    }
}

/// A fact has several values where the ranks of one test differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoggedSetup(BTreeMap<(FactKind, String), BTreeSet<String>>);

impl LoggedSetup {
    pub fn of_backend(name: &str) -> Self {
        let mut setup = Self::default();
        setup.add(FactKind::Backend, "backend", name);
        setup
    }

    pub fn add(&mut self, kind: FactKind, name: &str, value: &str) {
        let key = (kind, quoted(name));
        if self.0.len() < limits::FACTS || self.0.contains_key(&key) {
            let values = self.0.entry(key).or_default();
            if values.len() < limits::FACT_VALUES {
                values.insert(quoted(value));
            }
        }
    }

    /// Keeps a variable of a process only if it tunes the library or chooses the network.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let mut stack = Stack::default();
        variables::record(&mut stack, name, value);
        if let Some(value) = stack.tuning.get(name) {
            self.add(FactKind::Tuning, name, value);
        } else if let Some(value) = stack.environment.get(name).filter(|_| name.ends_with("IFNAME"))
        {
            self.add(FactKind::Environment, name, value);
        }
    }

    /// Keeps more than [`Self::add_variable`]. In a process's environment the launcher sets many of
    /// these to a new value for each job, but here the user chose them.
    pub fn add_typed_variable(&mut self, name: &str, value: &str) {
        if OTHER_TUNING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            self.add(FactKind::Tuning, name, &crate::secrets::mask_variable(name, value));
        } else {
            self.add_variable(name, value);
        }
    }

    /// Adds the facts of `other` that this one does not state.
    pub fn fill_from(&mut self, other: &Self) {
        for (key, values) in &other.0 {
            if self.0.len() < limits::FACTS && !self.0.contains_key(key) {
                self.0.insert(key.clone(), values.clone());
            }
        }
    }

    /// Removes the versions and devices in which the ranks differ, and describes them.
    pub fn take_mixed(&mut self) -> Vec<String> {
        let mixed =
            self.0.extract_if(.., |key, values| key.0.is_unknown_if_absent() && values.len() > 1);
        mixed.map(|((_, name), values)| format!("{name} ({})", text::join(values, ", "))).collect()
    }

    /// Whether the two may describe the same setup.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let covers = |one: &Self, other: &Self| {
            one.0.iter().all(|(key, values)| {
                other.0.get(key).map_or(key.0.is_unknown_if_absent(), |theirs| theirs == values)
            })
        };
        covers(self, other) && covers(other, self)
    }

    pub fn facts(&self) -> impl ExactSizeIterator<Item = (FactKind, &str, String)> {
        self.0.iter().map(|((kind, name), values)| (*kind, name.as_str(), text::join(values, ", ")))
    }

    pub fn stack(&self) -> Stack {
        let mut stack = Stack::default();
        for (kind, name, value) in self.facts() {
            let facts = match kind {
                FactKind::Backend => {
                    stack.backend = value;
                    continue;
                }
                FactKind::Tuning => &mut stack.tuning,
                FactKind::Environment => &mut stack.environment,
                FactKind::Version => &mut stack.versions,
                FactKind::Hardware => &mut stack.hardware,
            };
            facts.insert(name.into(), value);
        }
        stack
    }
}
