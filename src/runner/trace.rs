//! The untimed launches of `trace = true`, which show how a library runs each case.

use super::join::{Joined, Profiles, join};
use super::measure::Bench;
use super::prepare::{PreparedRun, Runner};
use super::{ATTEMPTS, Observer, Target, probe};
use crate::analysis::trace::{self, Seen};
use crate::backend;
use crate::error::{Error, Result};
use crate::matrix::{Case, Group};
use crate::model::{KernelLaunch, Submit, Trace, Traceable, WorkItem};
use crate::plan::Plan;
use crate::process::LaunchLog;
use crate::protocol::LaunchError;
use crate::protocol::LaunchSpec;
use crate::protocol::wire::{Action, Reply};
use crate::store::Writer;

type Step<T> = std::result::Result<T, LaunchError>;

/// Comes before the timing, so a run that has any figure has its whole trace.
pub fn run(prepared: &PreparedRun, writer: &mut Writer, observer: &mut dyn Observer) -> Result<()> {
    let (mut trace, mut warnings) = (Trace::new(), Vec::new());
    for entry in &prepared.variants {
        let traced_before = trace.len();
        if let Runner::Backend(target) = &entry.runner {
            let plan = &entry.plan;
            warnings.extend(other_release(plan, target)?);
            let spec = LaunchSpec::traced(plan, target.setup.backend);
            let mut tracer = Tracer { plan, target, spec, trace: &mut trace, no_profiler: None };
            target
                .matrix
                .groups
                .iter()
                .try_for_each(|group| tracer.group(group, writer, observer))?;
        }
        if trace.len() == traced_before {
            let backend = entry.backend();
            warnings.push(format!("the {backend} back end has nothing to trace in these cases"));
        }
    }
    warnings.sort();
    warnings.dedup();
    for warning in warnings {
        observer.warning(&warning);
        writer.warn(warning);
    }
    writer.save_trace(&trace)
}

fn other_release(plan: &Plan, target: &Target) -> Result<Option<String>> {
    let Some(library) = &plan.trace_library else { return Ok(None) };
    let backend = target.setup.backend;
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
    plan: &'a Plan,
    target: &'a Target,
    spec: LaunchSpec,
    trace: &'a mut Trace,
    /// Why the profiler does not start. That ends a launch, so it is not tried again.
    no_profiler: Option<String>,
}

impl Tracer<'_> {
    /// After a setback the case takes the blame, and the rest get fresh workers.
    fn group(
        &mut self,
        group: &Group,
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let Some(backend) = backend::named(self.spec.setup.backend) else { return Ok(()) };
        let cases = group.sessions.iter().flat_map(|session| &session.cases).rev();
        let cases = cases.map(|&case| &self.target.matrix.cases[case]);
        let mut open =
            Vec::from_iter(cases.filter_map(|case| Some((case, backend.traceable(&case.key)?))));
        let mut fruitless = 0;
        while !open.is_empty() {
            observer.tracing(&group.placement.groups()[0].to_string());
            let (number, before) = (writer.next_launch(), open.len());
            let profiles = Profiles::new(self.plan, writer, number)?;
            let log = LaunchLog::of(writer, number);
            let error = match self.launch(group, &mut open, &profiles, log) {
                Ok(()) => break,
                Err(LaunchError::Interrupted) => return Err(Error::Interrupted),
                Err(error) => error,
            };
            fruitless = if open.len() + 1 < before { 0 } else { fruitless + 1 };
            if fruitless == ATTEMPTS {
                for (case, traceable) in open.drain(..) {
                    self.enter(case, traceable, Err(not_traced(&error)));
                }
            }
        }
        Ok(())
    }

    fn launch(
        &mut self,
        group: &Group,
        open: &mut Vec<(&Case, Traceable)>,
        profiles: &Profiles,
        log: LaunchLog,
    ) -> Step<()> {
        let locations = self.target.machine.locations(group.placement.groups()[0].iter());
        let Joined { mut client, room, .. } =
            join(self.plan, self.target, &self.spec, &[&locations], profiles, log)?;
        // The timed launches will skip these, and say why.
        let need = |case: &Case| case.key.workload().arena_bytes();
        open.retain(|(case, _)| need(case) <= room);
        let Some(most) = open.iter().map(|(case, _)| need(case)).max() else { return Ok(()) };
        client.step("allocation", Action::Alloc(most), self.plan.init_timeout)?;
        let mut bench = Bench::new(client, self.plan);
        while let Some((case, traceable)) = open.pop() {
            let items = work_items(&mut bench, case)
                .inspect_err(|error| self.enter(case, traceable, Err(not_traced(error))))?;
            let (kernels, ending) = match self.kernels(&mut bench, case) {
                Ok(kernels) => (kernels, Ok(())),
                Err(error) => (Err(error.to_string()), Err(error)),
            };
            self.enter(case, traceable, Ok(Seen { items, kernels }));
            ending?;
        }
        // A fault at shutdown takes nothing from the trace, and the timed launches report it.
        let _ = bench.client.close(self.plan.timeout);
        Ok(())
    }

    /// Those of one submission, or why the profiler was not asked.
    fn kernels(
        &mut self,
        bench: &mut Bench,
        case: &Case,
    ) -> Step<std::result::Result<Vec<KernelLaunch>, String>> {
        const PHASE: &str = "exporting the profile";
        if let Some(why) = &self.no_profiler {
            return Ok(Err(why.clone()));
        }
        bench
            .step("starting the profiler", Action::StartProfile)
            .inspect_err(|error| self.no_profiler = Some(error.to_string()))?;
        bench.step("the profiled calls", Action::Burst(vec![(case.key.workload(), 1)]))?;
        bench.step("stopping the profiler", Action::StopProfile)?;
        match bench.client.step(PHASE, Action::Kernels, self.plan.init_timeout)?.swap_remove(0) {
            Reply::Kernels(kernels) => Ok(Ok(kernels)),
            _ => Err(LaunchError::unexpected(PHASE)),
        }
    }

    fn enter(
        &mut self,
        case: &Case,
        traceable: Traceable,
        seen: std::result::Result<Seen, String>,
    ) {
        self.trace.insert(case.id, trace::judge(case.key.op, traceable, seen));
    }
}

/// A graph is planned when it is captured, and logs nothing when it is replayed.
fn work_items(bench: &mut Bench, case: &Case) -> Step<Vec<WorkItem>> {
    const PHASE: &str = "reading the library's log";
    bench.begin(case)?;
    bench.fill_and_call(&case.key, "the traced call")?;
    if case.key.submit == Submit::Graph {
        bench.capture()?;
    }
    match bench.step(PHASE, Action::WorkItems)?.swap_remove(0) {
        Reply::WorkItems(items) => Ok(items),
        _ => Err(LaunchError::unexpected(PHASE)),
    }
}

fn not_traced(error: &LaunchError) -> String {
    format!("the traced launch failed: {error}")
}
