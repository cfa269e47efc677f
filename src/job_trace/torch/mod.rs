//! The traces of torch.profiler, which its library Kineto writes.

mod pairing;
mod records;

use std::collections::HashMap;
use std::io;

use serde::Deserialize;

use self::pairing::{HostEvent, JoinedCall, KernelOrigin, LaunchEvent, RecordTable};
use self::records::Layer;
use super::event::{StepMarks, TraceEvent};
use super::json::JsonValue;
use super::record::{Occurrences, RankLayout, RankTrace, TraceFormat, check_limits};
use crate::model::text;

#[derive(Default)]
pub struct TorchEvents {
    rank: Option<u32>,
    world_size: Option<u32>,
    groups: Vec<GroupConfig>,
    threads: HashMap<Box<str>, u16>,
    records: RecordTable,
    host: Vec<HostEvent>,
    launches: Vec<LaunchEvent>,
    kernels_us: HashMap<KernelOrigin, f32>,
    /// The calls that a serving framework made with kernels of its own.
    custom_calls: u64,
}

#[derive(Deserialize)]
struct GroupConfig {
    pg_size: u32,
    /// Empty for a group of all ranks, in some versions.
    #[serde(default)]
    ranks: Vec<u32>,
}

impl TorchEvents {
    pub fn set_distributed_info(&mut self, info: JsonValue) {
        let [rank, world_size, groups] = info.fields(["rank", "world_size", "pg_config"]);
        self.rank = rank.number();
        self.world_size = world_size.number().filter(|&size| size > 0);
        self.groups = groups.parse().unwrap_or_default();
    }

    pub fn add(&mut self, name: &str, event: JsonValue) -> io::Result<()> {
        let custom = ["symm_mem::", "_C_custom_ar::", "sgl_kernel::"]
            .iter()
            .find_map(|it| name.strip_prefix(it));
        self.custom_calls += u64::from(
            custom.is_some_and(|op| op.contains("all_reduce") || op.contains("all_gather")),
        );
        let layer = Layer::of(name);
        let is_launch = ["cudaLaunch", "cuLaunch", "hipLaunch", "hipExtLaunch"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        let is_kernel =
            || ["nccl", "rccl", "msccl"].iter().any(|it| kernel_name(name).starts_with(it));
        if layer.is_none() && !is_launch && !is_kernel() {
            return Ok(());
        }
        let Some(event) = TraceEvent::complete(event).filter(|it| !it.is_device_copy()) else {
            return Ok(());
        };
        let ids = event.args.fields(["External id", "correlation"]);
        // The low bits are enough to tell the events of one trace apart.
        let [external_id, correlation] = ids.map(|id| id.number::<u64>().unwrap_or(0) as u32);
        let (start_us, duration_us) = (event.start_us, event.duration_us as f32);
        if let Some((layer, op)) = layer {
            let record = self.records.index(layer.record(op, event.args));
            let thread = self.thread(event.tid)?;
            self.host.push(HostEvent { start_us, duration_us, external_id, record, thread, layer });
        } else if is_launch {
            let thread = self.thread(event.tid)?;
            self.launches.push(LaunchEvent { start_us, correlation, thread });
        } else if event.category.eq_ignore_ascii_case("kernel") {
            let origin = match external_id == 0 || external_id == correlation {
                true => KernelOrigin::Launch(correlation),
                false => KernelOrigin::Event(external_id),
            };
            *self.kernels_us.entry(origin).or_default() += duration_us;
        }
        let events = self.host.len() + self.launches.len() + self.kernels_us.len();
        check_limits(events, self.records.count())
    }

    fn thread(&mut self, tid: &str) -> io::Result<u16> {
        if let Some(&thread) = self.threads.get(tid) {
            return Ok(thread);
        }
        let thread = u16::try_from(self.threads.len())
            .map_err(|_| io::Error::other("its calls are on more than 65,536 threads"))?;
        self.threads.insert(tid.into(), thread);
        Ok(thread)
    }

    pub fn finish(mut self, marks: &StepMarks) -> RankTrace {
        let mut trace = RankTrace::new(TraceFormat::Torch);
        (trace.rank, trace.world_size) = (self.rank, self.world_size);
        trace
            .groups
            .extend(self.groups.into_iter().map(|it| (it.pg_size, RankLayout::of(it.ranks))));

        let mut calls =
            pairing::join(self.host, self.launches, &mut self.kernels_us, &mut self.records);
        if calls.iter().any(|call| call.innermost == Layer::DeviceLibrary) {
            let on_gloo = |call: &JoinedCall| call.innermost == Layer::Gloo;
            leave_out(&mut calls, on_gloo, "ran on gloo, beside the device's library", &mut trace);
        }
        if let Some(steps) = marks.whole(calls.iter().map(|call| call.start_us)) {
            trace.steps = Some(steps.count);
            let is_outside =
                |call: &JoinedCall| !(steps.start_us..=steps.end_us).contains(&call.start_us);
            leave_out(&mut calls, is_outside, "started outside the marked steps", &mut trace);
        }
        if !self.kernels_us.is_empty() {
            trace.notes.insert(format!(
                "Left out: the communication kernels of {} that torch.distributed did not record, \
                 as from a CUDA graph, a direct call of NCCL, or the time before the trace.",
                text::count(self.kernels_us.len(), "launch")
            ));
        }
        if self.custom_calls > 0 {
            let calls = text::count(self.custom_calls, "call");
            trace.notes.insert(format!(
                "Left out: {calls} that ran on a framework's own kernels, not on the library."
            ));
        }

        let mut by_record = HashMap::<u32, Occurrences>::new();
        for call in calls {
            by_record
                .entry(call.record)
                .or_default()
                .add(Some(call.time_us).filter(|&us| us > 0.0));
        }
        trace
            .calls
            .extend(by_record.into_iter().map(|(at, all)| (self.records.get(at).clone(), all)));
        trace
    }
}

/// The function's name without a return type or the start of a mangled name.
fn kernel_name(name: &str) -> &str {
    let name = name.strip_prefix("void ").or(name.strip_prefix("_Z")).unwrap_or(name);
    name.trim_start_matches(|c: char| c.is_ascii_digit())
}

fn leave_out(
    calls: &mut Vec<JoinedCall>,
    applies: impl Fn(&JoinedCall) -> bool,
    reason: &str,
    trace: &mut RankTrace,
) {
    let before = calls.len();
    calls.retain(|call| !applies(call));
    if calls.len() < before {
        let count = text::count(before - calls.len(), "call");
        trace.notes.insert(format!("Left out: {count} that {reason}."));
    }
}
