//! Reads the collective calls of a job from its profiler traces or its NCCL log, and writes them
//! as a plan.
//!
//! Each reader gives a [`RankTrace`] of what its format tells. `calls` fills the gaps and says
//! what it assumed, `merge` shortens the list, and `plan_text` writes it.

mod ascend;
mod calls;
mod chrome;
mod dtypes;
mod event;
mod files;
mod input;
mod json;
mod limits;
mod merge;
mod nccl_log;
mod plan_text;
mod ranks;
mod record;
mod torch;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::calls::{Omission, Resolved};
use self::merge::MergedCall;
use self::record::{RankTrace, TraceFormat};
use crate::error::{Error, Result};
use crate::model::{Op, text};

/// What the user states, where a trace does not.
#[derive(Clone, Copy)]
pub struct TraceOptions {
    /// The steps that each file covers.
    pub steps: Option<u32>,
    pub world_size: Option<u32>,
}

/// The calls of one rank of a job.
pub struct TracedJob {
    format: TraceFormat,
    rank: Option<u32>,
    world_size: Option<u32>,
    pub steps: u32,
    calls: Vec<MergedCall>,
    /// What was assumed or left out, in sentences.
    pub notes: BTreeSet<String>,
}

impl TracedJob {
    pub fn read(paths: &[PathBuf], options: TraceOptions) -> Result<Self> {
        let (path, trace) = ranks::lowest(paths, options)?;
        let Resolved { calls, mut notes, left_out } = calls::resolve(&trace);
        let refuse = |cause: &str| Err(Error::Input(format!("{} {cause}", path.display())));
        let lacks_sizes = left_out.keys().any(|cause| matches!(cause, Omission::NoSize(_)));
        if lacks_sizes && calls.keys().all(|shape| shape.op == Op::Barrier) {
            return refuse(&format!("has calls but not their sizes; {}", how_to_record(&trace)));
        }
        if left_out.contains_key(&Omission::NoGroup) {
            return refuse("does not say how many ranks the job has; add --world-size N");
        }
        notes.extend(left_out.iter().map(|(cause, &count)| cause.note(count)));
        notes.extend(trace.notes.iter().cloned());
        let assumed = BTreeSet::from_iter(calls.keys().filter_map(|shape| shape.group.assumed));
        notes.extend(
            assumed.iter().map(|what| format!("Assumed: {what}, where `num_devices` says so.")),
        );
        if calls.is_empty() {
            let left_out = text::join(notes.iter().map(|note| format!("\n  {note}")), "");
            return refuse(&format!(
                "has no collective calls with sizes; {}{left_out}",
                how_to_record(&trace)
            ));
        }
        let Some(steps) = trace.steps else {
            return refuse(
                "is an NCCL log, which marks no steps; add --steps N for the steps that it covers",
            );
        };
        let RankTrace { format, rank, world_size, .. } = trace;
        Ok(Self { format, rank, world_size, steps, calls: merge::merge(calls), notes })
    }

    pub fn distinct_calls(&self) -> usize {
        self.calls.len()
    }

    /// The ranks that a machine needs to run every call.
    pub fn num_devices(&self) -> u32 {
        self.calls.iter().map(|call| call.shape.group.span()).max().unwrap_or(0)
    }
}

fn how_to_record(trace: &RankTrace) -> &'static str {
    match trace.format {
        TraceFormat::Torch => {
            "record the job with torch.profiler.profile(record_shapes=True) and the CPU activity, \
             or log it with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=COLL"
        }
        TraceFormat::Ascend => files::HOW_TO_RECORD_ON_ASCEND,
        TraceFormat::NcclLog => "log the job with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=COLL",
    }
}
