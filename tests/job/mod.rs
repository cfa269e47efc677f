//! From a job's trace to its communication per step, through the real binary. The traces here are
//! made up; `samples` and `pytorch` use real ones.

mod ascend;
mod estimate;
mod nccl_log;
mod plans;
mod pytorch;
mod refusals;
mod samples;
mod step;
mod torch;

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

fn line(sandbox: &Sandbox, line: &str) -> Ended {
    sandbox.collplan(&Vec::from_iter(line.split_whitespace()))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A plan that `init --from-trace` wrote.
struct JobPlan {
    text: String,
    collectives: Vec<Value>,
}

impl JobPlan {
    /// The plan is `job.toml`. The arguments follow `--from-trace`.
    #[track_caller]
    fn init(sandbox: &Sandbox, arguments: &str) -> Self {
        let _ = std::fs::remove_file(sandbox.path("job.toml"));
        line(sandbox, &format!("init job.toml --from-trace {arguments}")).exits(0);
        let planned = line(sandbox, "plan job.toml --json").exits(0).json();
        assert_eq!(planned["skipped"], json!([]));
        let text = std::fs::read_to_string(sandbox.path("job.toml")).unwrap();
        Self { text, collectives: planned["collectives"].as_array().unwrap().clone() }
    }

    #[track_caller]
    fn of(trace: impl AsRef<[u8]>, flags: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("trace", trace);
        Self::init(&sandbox, &format!("trace {flags}"))
    }

    /// "op dtype ranks bytes x per_step" for each call, sorted.
    fn calls(&self) -> Vec<String> {
        let mut calls = Vec::from_iter(self.collectives.iter().map(|call| {
            let [op, dtype] = ["op", "dtype"].map(|key| call[key].as_str().unwrap_or("-"));
            let (ranks, bytes) = (&call["num_devices"], &call["input_bytes"]);
            format!("{op} {dtype} {ranks} {bytes} x{}", figure(&call["per_step"]))
        }));
        calls.sort();
        calls
    }

    /// The calls and the bytes of an op in one step.
    fn totals(&self, op: &str) -> [f64; 2] {
        let calls = self.collectives.iter().filter(|call| call["op"] == op);
        calls.fold([0.0; 2], |[calls, bytes], call| {
            let per_step = figure(&call["per_step"]);
            [calls + per_step, bytes + per_step * figure(&call["input_bytes"])]
        })
    }

    /// Asserts that the plan has each text, wherever its comments break their lines.
    #[track_caller]
    fn says(&self, texts: &[&str]) {
        assert_has(&self.text.replace("\n# ", " "), texts);
    }
}

#[track_caller]
fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// A complete event of thread 1.
fn event(category: &str, name: &str, start: f64, duration: f64, args: Value) -> Value {
    json!({
        "ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": duration,
        "args": args,
    })
}

/// Step `number` starts at `number` thousand microseconds.
fn step_mark(number: u32) -> Value {
    let start = f64::from(number) * 1000.0;
    event("user_annotation", &format!("ProfilerStep#{number}"), start, 999.0, json!({}))
}

fn kineto(rank: u32, world_size: u32, events: &[Value]) -> String {
    let trace = json!({
        "distributedInfo": { "rank": rank, "world_size": world_size },
        "host_name": "secret-host", "traceName": "/home/secret-user/trace.json",
        "traceEvents": events,
    });
    serde_json::to_string_pretty(&trace).unwrap()
}

/// An all_reduce of floats, as a trace of 2023 with shapes has it.
fn all_reduce(start: f64, elements: u64) -> Value {
    let shapes = json!({ "Input Dims": [[elements]], "Input type": ["float"] });
    event("user_annotation", "nccl:all_reduce", start, 0.1, shapes)
}

/// Imports an OSU all_reduce log of 8 ranks with these sizes and times, and returns its directory.
fn import_curve(sandbox: &Sandbox, points: impl IntoIterator<Item = (u64, f64)>) -> RunDir {
    let rows =
        String::from_iter(points.into_iter().map(|(bytes, us)| format!("{bytes} {us:.4}\n")));
    let header =
        "# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_FLOAT.\n# Size Avg Latency(us)";
    sandbox.write("osu.log", format!("{header}\n{rows}"));
    line(sandbox, "import osu.log --num-devices 8").exits(0).run_dir()
}
