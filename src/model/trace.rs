//! What untimed calls show of how a library runs a case. Field names are column names.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{CaseId, Op, text};

pub type Trace = BTreeMap<CaseId, CaseTrace>;

#[derive(Clone, Debug, Default)]
pub struct CaseTrace {
    pub items: Vec<WorkItem>,
    /// Empty without `trace = true`. With it, a case without kernels has one row that names none.
    pub kernels: Vec<KernelRow>,
}

/// What a back end's trace of a case must hold.
#[derive(Clone, Copy, Debug)]
pub struct Traceable {
    pub has_items: bool,
    /// Of one submission, where the number is known.
    pub kernels: Option<u32>,
}

/// How the library ran a case, to be held against the variables that force a choice.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub op: Op,
    pub items: &'a [WorkItem],
    /// Of any case on the same ranks.
    pub most_channels: u32,
}

/// A row of `trace.csv`. What the library's log or profile does not state is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkItem {
    pub algorithm: String,
    /// On Ascend, the engine.
    pub protocol: Option<String>,
    pub channels: Option<u32>,
    pub channel_lo: Option<u32>,
    pub channel_hi: Option<u32>,
    pub symmetric_kernel: Option<String>,
    pub dev_func_id: Option<u32>,
    /// In elements.
    pub count: Option<u64>,
    pub count_lo: Option<u64>,
    pub count_mid: Option<u64>,
    pub count_hi: Option<u64>,
    pub chunk_bytes_lo: Option<u64>,
    pub chunk_bytes_mid: Option<u64>,
    pub chunk_bytes_hi: Option<u64>,
}

impl WorkItem {
    /// Whether the copy engine runs it, in place of a kernel.
    pub fn is_copy(&self) -> bool {
        ["COPY_ENGINE", "HIERARCHICAL_CE"].contains(&&*self.algorithm)
    }
}

/// One launch of a kernel, as a profiler saw it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KernelLaunch {
    pub name: String,
    /// Such as "8x1x1". On Ascend it is the block dimension, which counts cores.
    pub grid: Option<String>,
    pub block: Option<String>,
    /// Whether it is a collective's own record.
    pub is_collective: bool,
}

/// A row of `kernels.csv`: identical launches of one submission, with the counts of their case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KernelRow {
    pub expected: Option<u32>,
    pub seen: Option<u32>,
    pub kernel: Option<String>,
    pub launches: Option<u32>,
    pub grid: Option<String>,
    pub block: Option<String>,
    /// Why the trace is not as expected.
    pub problem: Option<String>,
}

impl CaseTrace {
    /// The different values that the items have, such as "LL+SIMPLE".
    pub fn distinct<T: Ord + std::fmt::Display>(
        &self,
        value: impl Fn(&WorkItem) -> Option<T>,
    ) -> Option<String> {
        let values: BTreeSet<_> = self.items.iter().filter_map(value).collect();
        (!values.is_empty()).then(|| text::join(values, "+"))
    }

    pub fn problem(&self) -> Option<&str> {
        self.kernels.first()?.problem.as_deref()
    }
}
