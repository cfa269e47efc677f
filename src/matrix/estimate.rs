//! The launches, memory and disk space that a run needs.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{Case, GroupPlacement, Matrix, Ranks};
use crate::plan::Plan;

/// Typical lengths: of the fixed files, of a case's lines in all tables, and of one row of each
/// measurement file.
const FIXED_BYTES: u64 = 6000;
const CASE_BYTES: u64 = 480;
const REPLICATE_BYTES: u64 = 110;
const RANK_BYTES: u64 = 70;
const SAMPLE_BYTES: u64 = 52;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub launches: u64,
    /// The buffers of one rank; the library's own memory comes on top.
    pub peak_memory_bytes: u64,
    /// The same for all ranks of a launch, which counts where they share a memory.
    pub peak_group_memory_bytes: u64,
    /// If every case takes the most samples that it may. Logs and profiles are not counted.
    pub disk_bytes: u64,
}

fn ranks(case: &Case, groups: fn(&GroupPlacement) -> &[Ranks]) -> u64 {
    case.placement
        .as_ref()
        .map_or(0, |placement| groups(placement).len() as u64 * u64::from(case.key.num_devices))
}

impl Matrix {
    /// The launches of one replicate: one for each variant and group, or for each case of an
    /// external command. Groups that run at once have the cases of the first.
    pub fn launches(&self, plan: &Plan) -> Vec<Vec<&Case>> {
        let variants = plan.all_variants().into_iter();
        let commands: HashSet<_> = variants.filter_map(|v| v.external.and(Some(v.name))).collect();
        let mut launches = BTreeMap::<_, Vec<_>>::new();
        for (place, groups) in self.round(1).iter().enumerate() {
            for index in groups[0].cases() {
                let (case, variant) = (&self.cases[index], &self.cases[index].key.variant);
                let launch = (variant, place, commands.contains(variant).then_some(index));
                launches.entry(launch).or_default().push(case);
            }
        }
        launches.into_values().collect()
    }

    pub fn estimate(&self, plan: &Plan) -> Estimate {
        let replicates = plan.planned_rounds();
        let mut round_bytes = 0;
        for session in self.sessions() {
            for case in session.cases.iter().map(|&case| &self.cases[case]) {
                let samples = u64::from(session.most_samples(case));
                round_bytes += REPLICATE_BYTES
                    + RANK_BYTES * ranks(case, GroupPlacement::groups)
                    + SAMPLE_BYTES * samples;
            }
        }
        let needs = || {
            self.runnable().map(|case| {
                (case.key.workload().arena_bytes(), ranks(case, GroupPlacement::concurrent))
            })
        };
        Estimate {
            launches: self.launches(plan).len() as u64 * u64::from(replicates),
            peak_memory_bytes: needs().map(|(bytes, _)| bytes).max().unwrap_or(0),
            peak_group_memory_bytes: needs()
                .map(|(bytes, ranks)| bytes.saturating_mul(ranks))
                .max()
                .unwrap_or(0),
            disk_bytes: FIXED_BYTES
                + CASE_BYTES * self.cases.len() as u64
                + round_bytes * u64::from(replicates),
        }
    }
}
