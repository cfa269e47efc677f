//! One typed method for each request. Each names its phase, for messages, and chooses its timeout.

use std::time::Duration;

use super::client::{RankClient, Result, Timeouts};
use crate::backend::telemetry::Watched;
use crate::backend::{Profile, RawProfile};
use crate::model::{
    BenchMode, Buffers, Collective, DeviceState, KernelLaunch, MachineLoad, RankStartup, Used,
    WorkItem, Workload,
};
use crate::process::LaunchLog;
use crate::protocol::LaunchSpec;
use crate::protocol::wire::{
    Action, Capture, Check, CommandResult, Probe, Reply, SoakBlock, SoakRequest, Timing,
};

const READING_LOG: &str = "reading the library's log";
const EXPORTING: &str = "exporting the profile";
const WATCHING: &str = "reading the devices' state";

/// The function that takes a value from the expected kinds of reply.
macro_rules! expect {
    ($($reply:pat => $value:expr),+) => {
        |reply| match reply {
            $($reply => Some($value),)+
            _ => None,
        }
    };
}

/// What holds for all ranks once they have joined their communicators.
#[derive(Clone, Copy)]
pub struct Joined {
    /// The memory that every rank can still have.
    pub free_bytes: u64,
    /// Whether every device can hold its stream.
    pub gated: bool,
    /// Whether the calls of a batch use several sets of buffers in turn.
    pub rotates: bool,
    /// Whether the library may connect in the first call of each case.
    pub connects_per_case: bool,
}

type CollectedProfile = (Profile, Used);

impl RankClient {
    /// Runs an external command under one worker on this node.
    pub fn run_command(
        spec: &LaunchSpec,
        arguments: Vec<String>,
        log: LaunchLog,
        timeouts: Timeouts,
    ) -> Result<CommandResult> {
        let mut client = Self::start_one(spec, Action::Command(arguments), log, timeouts)?;
        let result = expect!(Reply::CommandResult(result) => result);
        Ok(client.ask("the command", [], timeouts.step, result)?.swap_remove(0))
    }

    /// The replies of workers that were started to probe.
    pub fn probes(mut self) -> Result<Vec<Probe>> {
        self.ask("the probe", [], self.timeouts.init, expect!(Reply::Probed(probe) => *probe))
    }

    /// Every `group_size` ranks in a row make one communicator.
    pub fn join(&mut self, group_size: usize) -> Result<Joined> {
        let timeout = self.timeouts.init;
        let id = expect!(Reply::CommunicatorId(id) => id);
        let ids = self.ask("start-up (opening the device)", [], timeout, id)?;
        // An ID may be some kilobytes, so a single group gets one request for all ranks.
        let requests = if ids.len() == group_size { 1 } else { ids.len() };
        let actions =
            (0..requests).map(|index| Action::Join(ids[index - index % group_size].clone()));
        let joined = expect!(
            Reply::Joined { free_bytes, gated, rotates, connects_per_case } =>
                Joined { free_bytes, gated, rotates, connects_per_case }
        );
        let all = self.ask("start-up (joining the communicator)", actions, timeout, joined)?;
        Ok(Joined {
            free_bytes: all.iter().map(|rank| rank.free_bytes).fold(u64::MAX, u64::min),
            gated: all.iter().all(|rank| rank.gated),
            ..all[0]
        })
    }

    pub fn allocate(&mut self, bytes: u64) -> Result<()> {
        self.tell("allocation", Action::Alloc(bytes), self.timeouts.init)
    }

    /// Starts a session. Nothing earlier stays prepared.
    pub fn begin(&mut self, buffers: Buffers) -> Result<()> {
        let phase = format!("setting up {buffers} buffers");
        self.tell(&phase, Action::Begin(buffers), self.timeouts.step)
    }

    pub fn fill(&mut self, workload: Workload, sets: u32, salt: u64) -> Result<()> {
        self.tell("filling the buffers", Action::Fill { workload, sets, salt }, self.timeouts.step)
    }

    pub fn zero(&mut self, bytes: u64) -> Result<()> {
        self.tell("clearing the buffers", Action::Zero(bytes), self.timeouts.step)
    }

    /// One pass. Returns the slowest rank's microseconds.
    pub fn call(&mut self, phase: &str, timeout: Duration) -> Result<f64> {
        self.slowest_us(phase, Action::Call, timeout)
    }

    /// Returns the slowest rank's microseconds for all the calls.
    pub fn warm_up(&mut self, calls: u32) -> Result<f64> {
        self.slowest_us("warm-up", Action::Warm { calls }, self.timeouts.step)
    }

    /// The slowest rank's time, and the first rank's nodes. A library may connect in a capture.
    pub fn capture(&mut self) -> Result<Capture> {
        let capture = expect!(Reply::Captured(capture) => capture);
        let all =
            self.ask("capturing the graph", [Action::Capture], self.timeouts.init, capture)?;
        Ok(Capture { us: all.iter().map(|rank| rank.us).fold(0.0, f64::max), ..all[0] })
    }

    /// Each rank, with what it found.
    pub fn check(&mut self) -> Result<Vec<(u32, Check)>> {
        let checked = expect!(Reply::Checked(check) => check);
        let all = self.ask("checking the output", [Action::Check], self.timeouts.step, checked)?;
        Ok(self.ranks.iter().copied().zip(all).collect())
    }

    /// For each sample, every rank's timing. `None` if a gate had to open early on any rank.
    pub fn sample(
        &mut self,
        mode: BenchMode,
        calls: u32,
        samples: u32,
        gated: bool,
        expected_us: f64,
    ) -> Result<Option<Vec<Vec<Timing>>>> {
        let action = Action::Sample { mode, calls, samples, gated };
        // A batch of as many calls as the plan states may be longer than a step.
        let batch = Duration::try_from_secs_f64(2e-6 * expected_us).ok().filter(|_| calls > 1);
        let timeout = self.timeouts.step.max(batch.unwrap_or_default());
        let all = self.ask("sampling", [action], timeout, expect!(Reply::Sampled(own) => own))?;
        let Some(all) = all.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        Ok(Some((0..samples as usize).map(|at| all.iter().map(|own| own[at]).collect()).collect()))
    }

    /// Each rank's cycles.
    pub fn soak(&mut self, request: SoakRequest) -> Result<Vec<SoakBlock>> {
        let block = expect!(Reply::Soaked(block) => block);
        self.ask("the calls", [Action::Soak(request)], self.timeouts.step, block)
    }

    pub fn start_profiler(&mut self) -> Result<()> {
        self.tell("starting the profiler", Action::StartProfile, self.timeouts.init)
    }

    /// Makes so many calls of each workload, and stops the profiler. If its export is slow, returns
    /// each group's raw data with the rank that recorded it.
    pub fn profile(&mut self, calls: &[(Workload, u32)]) -> Result<Vec<(u32, RawProfile)>> {
        self.tell("the profiled calls", Action::Burst(calls.into()), self.timeouts.step)?;
        let raw = expect!(Reply::ProfilerStopped(raw) => raw, Reply::Done => None);
        let all =
            self.ask("stopping the profiler", [Action::StopProfile], self.timeouts.init, raw)?;
        Ok(self.ranks.iter().zip(all).filter_map(|(&rank, own)| Some((rank, own?))).collect())
    }

    /// Each rank, and for the first of a group its profile and what its library has chosen.
    pub fn collect_profiles(&mut self) -> Result<Vec<(u32, Option<CollectedProfile>)>> {
        let profile =
            expect!(Reply::Collected(profile, used) => Some((profile, used)), Reply::Done => None);
        let all = self.ask(EXPORTING, [Action::Collect], self.timeouts.init, profile)?;
        Ok(self.ranks.iter().copied().zip(all).collect())
    }

    /// The first rank's kernels in the last profiled session.
    pub fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        let kernels = expect!(Reply::Kernels(kernels) => kernels, Reply::Done => Vec::new());
        Ok(self.ask(EXPORTING, [Action::Kernels], self.timeouts.init, kernels)?.swap_remove(0))
    }

    /// Says whether the libraries will log their work items from here on.
    pub fn log_work_items(&mut self) -> Result<bool> {
        let (logging, timeout) = (expect!(Reply::Logging(it) => it), self.timeouts.step);
        Ok(self.ask(READING_LOG, [Action::LogWorkItems], timeout, logging)?.contains(&true))
    }

    /// What each rank's library logged of the last call or capture. Only a group's first has any.
    pub fn work_items(&mut self) -> Result<Vec<Vec<WorkItem>>> {
        let (items, timeout) = (expect!(Reply::WorkItems(items) => items), self.timeouts.step);
        self.ask(READING_LOG, [Action::WorkItems], timeout, items)
    }

    /// The same from the profiles that were collected.
    pub fn profiled_items(&mut self, collective: Collective) -> Result<Vec<Vec<WorkItem>>> {
        let (items, timeout) = (expect!(Reply::WorkItems(items) => items), self.timeouts.step);
        self.ask("reading the profile", [Action::ProfiledItems(collective)], timeout, items)
    }

    /// That of the worst rank, since the last call or since the allocation.
    pub fn machine_load(&mut self) -> Result<MachineLoad> {
        let (load, timeout) = (expect!(Reply::Load(load) => load), self.timeouts.step);
        let all = self.ask("reading the machine's load", [Action::Load], timeout, load)?;
        Ok(all.into_iter().fold(MachineLoad::default(), MachineLoad::worse))
    }

    pub fn startups(&mut self) -> Result<Vec<RankStartup>> {
        let (figures, timeout) = (expect!(Reply::Startup(it) => it), self.timeouts.step);
        self.ask("reading the cost of the start-up", [Action::Startup], timeout, figures)
    }

    /// Takes what each rank is to read. Returns whether any can.
    pub fn watch(&mut self, each: Vec<Watched>) -> Result<bool> {
        let (actions, can) =
            (each.into_iter().map(Action::Watch), expect!(Reply::Watching(it) => it));
        Ok(self.ask(WATCHING, actions, self.timeouts.init, can)?.contains(&true))
    }

    /// Returns whether all ranks have read their gauges.
    pub fn load_devices(&mut self, passes: u64, lead: Duration) -> Result<bool> {
        let (action, read) =
            (Action::LoadDevice { passes, lead }, expect!(Reply::GaugesRead(it) => it));
        let phase = "the untimed calls under which the devices' state is read";
        Ok(!self.ask(phase, [action], self.timeouts.step, read)?.contains(&false))
    }

    /// For each rank, what its sensors have shown in the launch.
    pub fn device_states(&mut self) -> Result<Vec<Vec<DeviceState>>> {
        let states = expect!(Reply::DeviceStates(states) => states);
        self.ask(WATCHING, [Action::DeviceStates], self.timeouts.step, states)
    }

    /// Sets the products that run beside each sample. Returns whether those before had lasted
    /// through all their samples on every rank.
    pub fn overlap(&mut self, products: u32) -> Result<bool> {
        let (action, lasted) = (Action::Overlap { products }, expect!(Reply::Overlapped(it) => it));
        Ok(!self.ask("sampling", [action], self.timeouts.step, lasted)?.contains(&false))
    }

    /// Each rank's times of the overlapped product. `None` if on any the calls ended first.
    pub fn time_product(&mut self, calls: u32, samples: u32) -> Result<Option<Vec<Vec<f64>>>> {
        let (action, times) =
            (Action::TimeProduct { calls, samples }, expect!(Reply::ProductTimes(it) => it));
        Ok(self
            .ask("timing the matmul", [action], self.timeouts.step, times)?
            .into_iter()
            .collect())
    }

    fn tell(&mut self, phase: &str, action: Action, timeout: Duration) -> Result<()> {
        self.ask(phase, [action], timeout, expect!(Reply::Done => ())).map(drop)
    }

    fn slowest_us(&mut self, phase: &str, action: Action, timeout: Duration) -> Result<f64> {
        let all = self.ask(phase, [action], timeout, expect!(Reply::Took { us } => us))?;
        Ok(all.into_iter().fold(0.0, f64::max))
    }
}
