//! The versions of collplan's own timing methods.

use super::{BackendKind, BenchMode, Word};

/// Every change in how a back end times a mode, oldest first. Each entry raises that method's
/// version by one, so entries are only ever appended. `docs/measuring.md` lists them too.
const CHANGES: &[(BackendKind, BenchMode, &str)] = &[
    (BackendKind::Hccl, BenchMode::Kernel, "each session has a whole profiler cycle of its own"),
    (
        BackendKind::Nccl,
        BenchMode::Event,
        "inside a node, an all_to_all now aligns the ranks in one hop",
    ),
    (
        BackendKind::Nccl,
        BenchMode::Batch,
        "the calls now rotate through several buffers, as in nccl-tests",
    ),
    (
        BackendKind::Hccl,
        BenchMode::Batch,
        "a batch now starts behind queued calls, as in hccl_test",
    ),
    (BackendKind::Host, BenchMode::Event, REWRITES),
    (BackendKind::Host, BenchMode::Batch, REWRITES),
    (BackendKind::Host, BenchMode::Kernel, REWRITES),
];
const REWRITES: &str = "each rank now rewrites its buffers before each call, so the data moves";

/// How one back end times one mode.
#[derive(Clone, Copy)]
pub struct TimingMethod {
    pub backend: BackendKind,
    pub mode: BenchMode,
}

impl TimingMethod {
    /// Also the version of a run that records none.
    pub const FIRST_VERSION: u32 = 1;

    /// `None` for an external command or an imported log of unknown origin.
    pub fn of(backend: &str, mode: BenchMode) -> Option<Self> {
        Some(Self { backend: BackendKind::read(backend)?, mode })
    }

    /// Its name among the facts of a stack.
    pub fn key(mode: impl std::fmt::Display) -> String {
        format!("method_{mode}")
    }

    pub fn current_version(self) -> u32 {
        Self::FIRST_VERSION + self.changes().count() as u32
    }

    /// What changed between two versions, as far as this release knows them.
    pub fn changes_between(self, [a, b]: [u32; 2]) -> impl Iterator<Item = &'static str> {
        let numbered = self.changes().zip(Self::FIRST_VERSION + 1..);
        numbered
            .filter(move |&(_, version)| a.min(b) < version && version <= a.max(b))
            .map(|(what, _)| what)
    }

    fn changes(self) -> impl Iterator<Item = &'static str> {
        let own = CHANGES.iter().filter(move |it| (it.0, it.1) == (self.backend, self.mode));
        own.map(|&(_, _, what)| what)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_version() {
        let manual = include_str!("../../docs/measuring.md");
        for &(backend, mode, _) in CHANGES {
            for (what, version) in (TimingMethod { backend, mode }).changes().zip(2..) {
                let row = format!("| `{backend}` | `{mode}` | {version} | {what} |");
                assert!(manual.contains(&row), "docs/measuring.md lacks {row}");
            }
        }
    }
}
