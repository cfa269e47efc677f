//! The HCCL calls in the `trace_view.json` of Ascend's profiler.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::Deserialize;

use super::event::{StepMarks, TraceEvent};
use super::json::JsonValue;
use super::record::{CallKind, CallRecord, RankLayout, RankTrace, TraceFormat, check_limits};
use crate::model::{Op, text};

/// The `profiler_metadata.json` beside the profiler's output. Megatron jobs fill it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AscendMetadata {
    distributed_args: DistributedArgs,
    parallel_group_info: BTreeMap<String, GroupInfo>,
}

#[derive(Default, Deserialize)]
struct DistributedArgs {
    rank: Option<u32>,
    world_size: Option<u32>,
}

#[derive(Deserialize)]
struct GroupInfo {
    global_ranks: Vec<u32>,
}

/// A process and a thread of the timeline. Each group has a lane for its calls, and the lanes of
/// their tasks follow it.
type Lane = (u64, u64);

/// An operator's event, less its times.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Operator {
    lane: Lane,
    /// "allreduce".
    name: String,
    dtype: Box<str>,
    count: Option<u64>,
    rank_size: Option<u32>,
}

#[derive(Default)]
pub struct AscendEvents {
    /// The start and the duration of each.
    operators: BTreeMap<Operator, Vec<(f64, f32)>>,
    events: usize,
    /// Whether there is an operator without arguments, which is all that old versions write.
    has_bare_operators: bool,
    group_names: BTreeMap<Lane, String>,
    /// The ranks that the tasks of a lane name.
    peers: BTreeMap<Lane, BTreeSet<u32>>,
}

impl AscendEvents {
    pub fn has_calls(&self) -> bool {
        self.has_bare_operators || !self.operators.is_empty()
    }

    pub fn add(&mut self, name: &str, event: JsonValue) -> io::Result<()> {
        if name == "thread_name" {
            let [pid, tid, args] = event.fields(["pid", "tid", "args"]);
            let title = args.member("name").unwrap_or_default().text();
            if let Some(group) = title.strip_suffix("Communication")
                && let Some(lane) = pid.number().zip(tid.number())
            {
                self.group_names.insert(lane, group.trim_start_matches("Group ").trim().into());
            }
        } else if name.starts_with("Notify_") {
            let [pid, tid, args] = event.fields(["pid", "tid", "args"]);
            // A task without a peer has the largest u32 there, which no i32 holds.
            let ranks = args.fields(["src rank", "dst rank"]).map(JsonValue::number::<i32>);
            let ranks = ranks.into_iter().flatten().filter_map(|rank| u32::try_from(rank).ok());
            if let Some(lane) = pid.number().zip(tid.number()) {
                self.peers.entry(lane).or_default().extend(ranks);
            }
        } else if let Some(rest) = name.strip_prefix("hcom_")
            && let Some(event) = TraceEvent::complete(event)
        {
            self.add_operator(rest.split('_').next().unwrap_or_default(), &event);
        }
        check_limits(self.events + self.peers.len(), self.operators.len())
    }

    fn add_operator(&mut self, name: &str, event: &TraceEvent) {
        let [dtype, count, rank_size] = event.args.fields(["data_type", "count", "rank_size"]);
        // The hardware's lanes repeat a call without these.
        if count.text().is_empty() {
            self.has_bare_operators = true;
            return;
        }
        let operator = Operator {
            lane: (event.pid.parse().unwrap_or(0), event.tid.parse().unwrap_or(0)),
            name: name.to_lowercase(),
            dtype: dtype.text().into(),
            // An unknown count is written as -1, signed or not.
            count: count.number().filter(|&count| count < u64::MAX),
            rank_size: rank_size.number().filter(|size| (1..u32::MAX).contains(size)),
        };
        self.operators
            .entry(operator)
            .or_default()
            .push((event.start_us, event.duration_us as f32));
        self.events += 1;
    }

    /// In a mesh a rank signals every other, so the tasks name all ranks of the group. Other
    /// algorithms leave gaps, or add one rank of the next node.
    fn mesh_size(&self, (pid, tid): Lane) -> Option<u32> {
        let next_group =
            self.group_names.range((pid, tid)..).find(|(lane, _)| **lane != (pid, tid));
        let end = next_group.map_or((pid, u64::MAX), |(&lane, _)| lane.min((pid, u64::MAX)));
        let ranks = BTreeSet::from_iter(self.peers.range((pid, tid)..end).flat_map(|lane| lane.1));
        let size = **ranks.last()? + 1;
        (size > 1 && size.is_power_of_two() && ranks.len() as u32 == size).then_some(size)
    }

    pub fn finish(self, marks: &StepMarks, metadata: &AscendMetadata) -> RankTrace {
        let mut trace = RankTrace::new(TraceFormat::Ascend);
        let groups = &metadata.parallel_group_info;
        trace.rank = metadata.distributed_args.rank;
        trace.world_size = metadata.distributed_args.world_size.filter(|&size| size > 0);
        let group = |it: &GroupInfo| {
            (it.global_ranks.len() as u32, RankLayout::of(it.global_ranks.clone()))
        };
        trace.groups.extend(groups.values().map(group));
        // The device runs behind the host, so calls after the last step's end still belong to it.
        let starts = self.operators.values().flatten().map(|&(start_us, _)| start_us);
        trace.steps = marks.whole(starts).map(|steps| steps.count);

        let first_device = self.operators.keys().next().map(|operator| operator.lane.0);
        let mut mesh_sizes = BTreeMap::new();
        for (operator, times) in &self.operators {
            if Some(operator.lane.0) != first_device {
                trace.notes.insert("The trace has several devices, and the first is used.".into());
                break;
            }
            let named = self.group_names.get(&operator.lane).and_then(|name| groups.get(name));
            let (size, layout) = named.map(group).unzip();
            let group_size = operator.rank_size.or(size).or_else(|| {
                let mesh = mesh_sizes
                    .entry(operator.lane)
                    .or_insert_with(|| self.mesh_size(operator.lane));
                trace.notes.extend(mesh.map(|size| {
                    format!(
                        "Assumed: a group whose tasks name ranks 0 to {} has {size} ranks.",
                        size - 1
                    )
                }));
                *mesh
            });
            let Some(record) = operator.record(&mut trace.notes) else {
                let calls = text::count(times.len(), "call");
                let name = text::mend_name(&operator.name);
                trace
                    .notes
                    .insert(format!("Left out: {calls} of {name}, which no plan can state."));
                continue;
            };
            let all = trace.calls.entry(CallRecord { group_size, layout, ..record }).or_default();
            times.iter().for_each(|&(_, us)| all.add(Some(us)));
        }
        trace
    }
}

impl Operator {
    /// `count` is the argument of HCCL's C function, so its meaning depends on the operator.
    fn record(&self, notes: &mut BTreeSet<String>) -> Option<CallRecord> {
        let mut note = |text: &str| notes.extend([format!("Assumed: {text}.")]);
        let op = match self.name.as_str() {
            "allreduce" => Op::AllReduce,
            "allgather" => Op::AllGather,
            "reducescatter" => Op::ReduceScatter,
            "alltoall" => Op::AllToAll,
            "broadcast" => Op::Broadcast,
            "reduce" => Op::Reduce,
            "scatter" => Op::Scatter,
            "send" | "receive" => Op::SendRecv,
            "alltoallv" | "alltoallvc" => {
                note("alltoallv is even, as the trace has only its total");
                Op::AllToAll
            }
            "allgatherv" | "reducescatterv" => {
                note("all parts of an allGatherv or reduceScatterv are as large as the largest");
                if self.name == "allgatherv" { Op::AllGather } else { Op::ReduceScatter }
            }
            "batchsendrecv" => {
                note(
                    "a batchSendRecv is one send_recv of its first item, as the trace has no other",
                );
                Op::SendRecv
            }
            _ => return None,
        };
        let kind = match self.name.as_str() {
            "send" => CallKind::Send,
            "receive" => CallKind::Recv,
            _ => CallKind::Collective(op),
        };
        let record =
            CallRecord { kind: Some(kind), dtype: Some(self.dtype.clone()), ..Default::default() };
        let is_one_part = matches!(op, Op::ReduceScatter | Op::Scatter) || self.name == "alltoall";
        Some(match is_one_part {
            true => CallRecord { part: self.count, ..record },
            false => CallRecord { input: self.count, ..record },
        })
    }
}
