//! Makes stacks of different revisions comparable, so that recording more is no stack change.

use crate::model::{Facts, Stack, variable};

/// The stacks of two runs, with the same rules for what is hashed, and with no hashed fact that
/// the older run could not have recorded.
pub fn comparable(runs: [&[Stack]; 2]) -> [Vec<Stack>; 2] {
    let revisions = runs.map(revision);
    let oldest = revisions[0].min(revisions[1]);
    let mut runs = runs.map(<[Stack]>::to_vec);
    if oldest == 0 {
        runs.iter_mut().flatten().for_each(hash_recorded_values);
    }
    let [first, second] = &mut runs;
    let (older, newer) =
        if revisions[0] < revisions[1] { (first, second) } else { (second, first) };
    if revisions[0] != revisions[1] {
        for stack in newer {
            let backend = stack.backend.clone();
            let unknown = |key: &String, _: &mut String| is_unknown(older, &backend, key);
            stack.environment.extend(stack.tuning.extract_if(.., unknown));
            stack.system.extend(stack.versions.extract_if(.., unknown));
            stack.system.extend(stack.hardware.extract_if(.., unknown));
        }
    }
    runs
}

pub(super) fn revision(stacks: &[Stack]) -> u32 {
    stacks.first().map_or(Stack::REVISION, |stack| stack.revision)
}

/// Whether the `older` stacks lack a fact of that back end because their revision had no such fact.
pub(super) fn is_unknown(older: &[Stack], backend: &str, key: &str) -> bool {
    let has_it = |stack: &Stack| {
        let all = [&stack.versions, &stack.hardware, &stack.tuning, &stack.environment];
        all.into_iter().chain([&stack.system]).any(|facts| facts.contains_key(key))
    };
    let is_newer = match variable::recorded_since(key) {
        Some(since) => since > revision(older),
        // Any other variable is recorded because the plan sets it, or because MPI reads it.
        None if key.starts_with(char::is_uppercase) => false,
        // Revision 0 neither bound workers nor rewrote inputs, so these are real differences.
        None if key == "near_cpus" || key == Stack::MPI_REWRITES => false,
        None => older.iter().any(|stack| stack.backend == backend),
    };
    is_newer && !older.iter().any(has_it)
}

/// Revision 0 recorded interfaces without hashing them, and knew a file only by its path.
fn hash_recorded_values(stack: &mut Stack) {
    let is_incidental = |name: &String, value: &mut String| {
        variable::recorded_since(name).is_some()
            && variable::input_file_suffix(name).is_none()
            && !variable::changes_times(name, value)
    };
    let incidental = Facts::from_iter(stack.tuning.extract_if(.., is_incidental));
    stack.tuning.extend(stack.environment.extract_if(.., |name, value| {
        variable::changes_times(name, value) || variable::input_file_suffix(name).is_some()
    }));
    stack.environment.extend(incidental);
}
