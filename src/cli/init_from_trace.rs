//! `collplan init --from-trace`: the plan of a job's own calls.

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};

use super::{Global, output};
use crate::error::{Error, Result};
use crate::job_trace::{TraceOptions, TracedJob};
use crate::model::{BackendKind, text};
use crate::plan::{Overrides, Plan, Source, limits};

#[derive(Args)]
pub struct TraceArgs {
    /// Write the calls of a job instead, from torch.profiler traces, Ascend's trace_view.json or
    /// an NCCL log with COLL lines: files or folders, plain or gzipped
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from_trace: Vec<PathBuf>,
    /// The steps that each trace covers [default: those that it marks]
    #[arg(long, value_name = "N", requires = "from_trace", value_parser = value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// The job's ranks, for a trace that does not tell
    #[arg(long, value_name = "N", requires = "from_trace")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(limits::RANKS)))]
    world_size: Option<u32>,
}

impl TraceArgs {
    pub fn is_given(&self) -> bool {
        !self.from_trace.is_empty()
    }

    /// The job, and the text of its plan.
    pub fn read(&self, path: &Path, backend: Option<BackendKind>) -> Result<(TracedJob, String)> {
        let options = TraceOptions { steps: self.steps, world_size: self.world_size };
        let job = TracedJob::read(&self.from_trace, options)?;
        let name = text::mend_name(&path.file_stem().unwrap_or_default().to_string_lossy());
        let text = job.plan_text(&name, backend);
        if text.len() as u64 > limits::PLAN_BYTES {
            let calls = text::count(job.distinct_calls(), "distinct call");
            return Err(Error::Input(format!(
                "the plan of {calls} would be over the limit of a plan's size"
            )));
        }
        match Plan::parse(Source { path, text: &text }, &Overrides::default()) {
            Ok(_) => Ok((job, text)),
            Err(error) => {
                Err(Error::Input(format!("the trace's calls make no valid plan:\n{error}")))
            }
        }
    }
}

pub fn report(
    job: &TracedJob,
    path: &Path,
    backend: Option<BackendKind>,
    global: &Global,
) -> Result<()> {
    let path = path.display().to_string();
    if global.json {
        return output::json(&serde_json::json!({
            "path": path,
            "backend": backend.unwrap_or(BackendKind::Auto),
            "num_devices": job.num_devices(),
            "steps": job.steps,
            "collectives": job.distinct_calls(),
            "notes": job.notes,
        }));
    }
    job.notes.iter().for_each(|note| output::say(note));
    output::print(&format!(
        "wrote {path}: {} from {}, for {}; read its comments, and run it with\n  collplan run {}",
        text::count(job.distinct_calls(), "distinct call"),
        text::count(job.steps, "step"),
        text::count(job.num_devices(), "rank"),
        shlex::try_quote(&path).unwrap_or_default()
    ))
}
