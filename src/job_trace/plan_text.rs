//! Writes a traced job as a plan. No text of the trace's own goes into it: traces hold paths and
//! the names of hosts and users.

use super::TracedJob;
use super::merge::MergedCall;
use super::record::{RankLayout, TraceFormat};
use crate::analysis::stats::Sorted;
use crate::model::units::{rough_size, stored};
use crate::model::{BackendKind, Op, text};

const LINE_WIDTH: usize = 100;

impl TracedJob {
    pub fn plan_text(&self, name: &str, backend: Option<BackendKind>) -> String {
        let source = match self.format {
            TraceFormat::Torch => "a torch.profiler trace",
            TraceFormat::Ascend => "a trace of Ascend's profiler",
            TraceFormat::NcclLog => "an NCCL log",
        };
        let rank = match (self.rank, self.world_size) {
            (Some(rank), Some(world)) => format!("rank {rank} of {world}"),
            _ => "one rank".into(),
        };
        let steps = text::count(self.steps, "step");
        let mut lines = comment(&format!(
            "The collective calls of {rank}, from {steps} of {source}. `bytes` is one rank's input, \
             and `traced_us` the median time of one call in the job."
        ));
        lines.extend(self.notes.iter().flat_map(|note| comment(note)));
        lines.push(format!("name = \"{name}\""));
        lines.extend(backend.map(|backend| format!("backend = \"{backend}\"")));
        lines.extend(self.calls.iter().flat_map(|call| table(call, self.steps)));
        lines.join("\n") + "\n"
    }
}

fn comment(sentences: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in sentences.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines
}

/// A plan's weights have 32 bits, and only their proportions count.
fn weights(counts: &[u64]) -> Vec<u64> {
    let divisor = counts.iter().max().map_or(1, |most| most / u64::from(u32::MAX) + 1);
    counts.iter().map(|count| count / divisor).collect()
}

fn table(call: &MergedCall, steps: u32) -> Vec<String> {
    let MergedCall { shape, size, occurrences, members, bytes_range } = call;
    let mut lines = vec![String::new(), "[[collective]]".into(), format!("op = \"{}\"", shape.op)];
    if shape.op != Op::Barrier {
        let [from, to] = bytes_range.map(rough_size);
        let remark = match members {
            1 if size.bytes < 1024 => String::new(),
            1 => format!("  # {from}"),
            _ => format!("  # the mean of {members} distinct calls of {from} to {to}"),
        };
        lines.push(format!("bytes = {}{remark}", size.bytes));
    }
    lines.extend(shape.dtype.map(|dtype| format!("dtype = \"{dtype}\"")));
    lines.extend(shape.redop.map(|redop| format!("redop = \"{redop}\"")));
    lines.extend(shape.in_place.then(|| "in_place = true".into()));

    let group = &shape.group;
    let assumed = group.assumed.map(|what| format!("  # assumed: {what}"));
    match &group.layout {
        RankLayout::Stride(stride) => {
            lines.push(format!("num_devices = {}{}", group.size, assumed.unwrap_or_default()));
            lines.extend((*stride > 1).then(|| format!("rank_stride = {stride}")));
        }
        RankLayout::Listed(ranks) => lines.push(format!("ranks = {ranks:?}")),
    }
    if !size.sent.is_empty() {
        lines.push(format!(
            "splits = {:?}  # assumed: every rank divides its input as this one",
            weights(&size.sent)
        ));
    } else if !size.received.is_empty() {
        lines.push(format!(
            "splits = {:?}  # assumed: as uneven as what this rank receives",
            weights(&size.received)
        ));
    }

    lines.push(format!("per_step = {}", stored(occurrences.count as f64 / f64::from(steps))));
    let times = Sorted::new(occurrences.times_us.iter().copied().map(f64::from).collect());
    let traced_us = times.median().map(|us| (us * 10.0).round() / 10.0);
    lines.extend(
        traced_us.filter(|&us| us > 0.0 && us.is_finite()).map(|us| format!("traced_us = {us:?}")),
    );
    lines
}
