//! The untimed launches of `trace = true`, which show how a library runs each case.

use super::events::{EventSink, LaunchFiles, Profiling, RunEvent};
use super::measure::Measurer;
use super::prepare::{PreparedRun, Runner, probe};
use super::retry::{Attempt, Decision, RetryPolicy};
use super::target::Target;
use crate::analysis::trace::{self, Seen};
use crate::backend;
use crate::error::{Error, Result};
use crate::matrix::{Case, Group};
use crate::model::{KernelLaunch, Trace, Traceable, WorkItem};
use crate::plan::Plan;
use crate::protocol::{LaunchError, LaunchSpec};

/// Comes before the timing, so a run that has any figure has its whole trace.
pub fn run(prepared: &PreparedRun, sink: &mut dyn EventSink) -> Result<Trace> {
    let (mut trace, mut warnings) = (Trace::new(), Vec::new());
    for variant in &prepared.variants {
        let traced_before = trace.len();
        if let Runner::Backend(target) = &variant.runner {
            warnings.extend(other_release(&target.plan, target)?);
            let spec = LaunchSpec::traced(&target.plan, target.backend);
            let mut tracer = Tracer { target, spec, trace: &mut trace, no_profiler: None };
            target.matrix.groups.iter().try_for_each(|group| tracer.group(group, sink))?;
        }
        if trace.len() == traced_before {
            let backend = variant.backend();
            warnings.push(format!("the {backend} back end has nothing to trace in these cases"));
        }
    }
    warnings.sort();
    warnings.dedup();
    warnings.into_iter().for_each(|warning| sink.emit(RunEvent::Warning(warning)));
    Ok(trace)
}

fn other_release(plan: &Plan, target: &Target) -> Result<Option<String>> {
    let Some(library) = &plan.trace_library else { return Ok(None) };
    let backend = target.backend;
    let traced = probe(&Plan { library: Some(library.clone()), ..plan.clone() }, backend)?.stack;
    let versions = [&traced, &target.stacks[0]].map(|stack| stack.versions.get(&stack.backend));
    let [Some(traced), Some(timed)] = versions else { return Ok(None) };
    Ok((traced != timed).then(|| {
        format!(
            "trace_library is {backend} {traced} and the timed library {timed}, \
             which may choose other algorithms than the trace shows"
        )
    }))
}

struct Tracer<'a> {
    target: &'a Target,
    spec: LaunchSpec,
    trace: &'a mut Trace,
    /// Why the profiler does not start. That ends a launch, so it is not tried again.
    no_profiler: Option<String>,
}

impl Tracer<'_> {
    /// An error fails the case that was being traced, and the rest get new workers.
    fn group(&mut self, group: &Group, sink: &mut dyn EventSink) -> Result<()> {
        let Some(backend) = backend::named(self.spec.setup.backend) else { return Ok(()) };
        let cases = group.sessions.iter().flat_map(|session| &session.cases).rev();
        let cases = cases.map(|&case| &self.target.matrix.cases[case]);
        let mut open =
            Vec::from_iter(cases.filter_map(|case| Some((case, backend.traceable(&case.key)?))));
        let mut policy = RetryPolicy::default();
        while !open.is_empty() {
            sink.emit(RunEvent::Tracing { ranks: &group.placement.groups()[0].to_string() });
            let before = open.len();
            let files = sink.next_launch(Profiling::On { keep: self.target.plan.keep_profiles })?;
            let Err(error) = self.launch(group, &mut open, files) else { break };
            if error.is_interrupt() {
                return Err(Error::Interrupted);
            }
            let attempt = Attempt::Failed { progressed: open.len() + 1 < before };
            if policy.after(attempt) != Decision::LaunchAgain {
                for (case, traceable) in open.drain(..) {
                    self.record(case, traceable, Err(not_traced(&error)));
                }
            }
        }
        Ok(())
    }

    fn launch(
        &mut self,
        group: &Group,
        open: &mut Vec<(&Case, Traceable)>,
        files: LaunchFiles,
    ) -> Result<(), LaunchError> {
        let locations = self.target.machine.locations(group.placement.groups()[0].iter());
        let (mut client, joined) = self.target.join(&self.spec, &[&locations], files)?;
        // The timed launches will skip these, and say why.
        let need = |case: &Case| case.key.workload().arena_bytes();
        open.retain(|(case, _)| need(case) <= joined.free_bytes);
        let Some(most) = open.iter().map(|(case, _)| need(case)).max() else { return Ok(()) };
        client.allocate(most)?;
        let mut measurer = Measurer::new(client, self.target, joined, Default::default());
        while let Some((case, traceable)) = open.pop() {
            let mut items = work_items(&mut measurer, case)
                .inspect_err(|error| self.record(case, traceable, Err(not_traced(error))))?
                .swap_remove(0);
            let (kernels, ending) = match self.kernels(&mut measurer, case) {
                Ok(kernels) => (kernels, Ok(())),
                Err(error) => (Err(error.to_string()), Err(error)),
            };
            if let (Some(collective), Ok(_), true) =
                (case.key.collective(), &kernels, items.is_empty())
            {
                let profiled = measurer.client.profiled_items(collective).ok();
                items = profiled.into_iter().flatten().next().unwrap_or_default();
            }
            self.record(case, traceable, Ok(Seen { items, kernels }));
            ending?;
        }
        // A fault at shutdown does not affect the trace, and the timed launches report it.
        let _ = measurer.client.close();
        Ok(())
    }

    /// The kernels of one submission, or why the profiler was not asked.
    fn kernels(
        &mut self,
        measurer: &mut Measurer,
        case: &Case,
    ) -> Result<Result<Vec<KernelLaunch>, String>, LaunchError> {
        if let Some(why) = &self.no_profiler {
            return Ok(Err(why.clone()));
        }
        measurer
            .client
            .start_profiler()
            .inspect_err(|error| self.no_profiler = Some(error.to_string()))?;
        measurer.client.profile(&[(case.key.workload(), 1)])?;
        measurer.client.kernels().map(Ok)
    }

    fn record(&mut self, case: &Case, traceable: Traceable, seen: Result<Seen, String>) {
        self.trace.insert(case.id, trace::judge(case.key.op, traceable, seen));
    }
}

/// For each rank. A graph is planned when it is captured, and logs nothing when it is replayed.
pub fn work_items(measurer: &mut Measurer, case: &Case) -> Result<Vec<Vec<WorkItem>>, LaunchError> {
    measurer.client.begin(case.key.buffers)?;
    measurer.fill_and_call(&case.key, 1, "the traced call")?;
    if case.key.submit.is_graph() {
        measurer.client.capture()?;
    }
    measurer.client.work_items()
}

fn not_traced(error: &LaunchError) -> String {
    format!("the traced launch failed: {error}")
}
