//! Changes in collplan's own timing methods between two runs.

use std::collections::BTreeSet;

use super::Side;
use crate::analysis::diff::Options;
use crate::analysis::diff::stack::StackChange;
use crate::model::{BenchMode, Stack, TimingMethod, text};

/// A mode that both runs timed on the same back end, with different versions of its method.
pub struct MethodChange {
    method: TimingMethod,
    /// The old run's and the new run's.
    versions: [u32; 2],
}

impl MethodChange {
    /// Those between one variant of each run. Another tool timed an imported run, so it has none.
    pub fn all(sides: [Side; 2], variants: [&str; 2], options: &Options) -> Vec<Self> {
        let [Some(old), Some(new)] = [0, 1].map(|at| measured_stack(sides[at], variants[at]))
        else {
            return Vec::new();
        };
        let [old_modes, new_modes] = [0, 1].map(|at| modes(sides[at], variants[at], options));
        let changed = |&mode: &BenchMode| {
            let method = TimingMethod::of(&new.backend, mode)?;
            let versions = [old, new].map(|stack| stack.method_version(mode));
            let differs = old.backend == new.backend && versions[0] != versions[1];
            differs.then_some(Self { method, versions })
        };
        old_modes.intersection(&new_modes).filter_map(changed).collect()
    }

    pub fn stack_change(&self) -> StackChange {
        let [old, new] = self.versions.map(|version| Some(version.to_string()));
        StackChange { key: TimingMethod::key(self.method.mode), old, new }
    }

    pub fn caution(&self) -> String {
        let (TimingMethod { backend, mode }, [old, new]) = (self.method, self.versions);
        let what = text::join(self.method.changes_between(self.versions), "; ");
        let what = if what.is_empty() { what } else { format!(": {what}") };
        format!(
            "collplan's own method for `{mode}` on {backend} changed from version {old} to \
             {new}{what}. That alone can change these times; measure both sides with one release."
        )
    }
}

fn measured_stack<'a>(side: Side<'a>, variant: &str) -> Option<&'a Stack> {
    let manifest = &side.run.manifest;
    manifest.nodes.iter().find(|node| manifest.import.is_none() && node.is_of(variant))
}

fn modes(side: Side, variant: &str, options: &Options) -> BTreeSet<BenchMode> {
    let cases = side.run.cases.iter().filter(|case| case.skip_reason.is_none());
    let cases = cases.filter(|case| case.key.variant == variant);
    let selected = cases.filter(|case| options.selector.selects(&case.key));
    selected.map(|case| case.key.bench_mode).collect()
}
