//! Between a launch's sessions, asks its ranks what their start-up cost and how their devices are.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::events::RunEvent;
use super::results::RoundResults;
use super::target::Target;
use crate::backend::telemetry::{Accelerator, Watched};
use crate::matrix::RankLocation;
use crate::model::{
    BackendKind, DevicePlace, DeviceRow, DeviceState, RankStartup, Stack, StartupRow, Word, text,
    units,
};
use crate::protocol::LaunchError;
use crate::ranks::RankClient;

/// A device updates its sensors about this often, so it is kept busy for so long before they are read.
const LEAD: Duration = Duration::from_millis(100);
/// The launch runs at least this many times as long as its readings take.
const SHARE: u32 = 30;
/// Gauges that take longer to read are left empty.
const MOST_LOAD: Duration = Duration::from_secs(1);
/// A launch that reads more devices than this stores only the worst in each respect.
const MOST_ROWS: usize = 64;

pub struct LaunchMonitor {
    launch: u32,
    /// Whether any rank has a sensor.
    is_watching: bool,
    has_accelerators: bool,
    /// The end of the last reading, or the start of the launch.
    since: Instant,
    /// The time from then to the next reading.
    pause: Duration,
    first_case: Option<usize>,
    startups: Vec<RankStartup>,
    /// For each rank.
    states: Vec<Vec<DeviceState>>,
}

impl LaunchMonitor {
    pub fn new(launch: u32) -> Self {
        Self {
            launch,
            is_watching: false,
            has_accelerators: false,
            since: Instant::now(),
            pause: LEAD * SHARE,
            first_case: None,
            startups: Vec::new(),
            states: Vec::new(),
        }
    }

    /// Before the first session. The error counters count from here.
    pub fn begin(
        &mut self,
        target: &Target,
        client: &mut RankClient,
        results: &RoundResults,
    ) -> Result<(), LaunchError> {
        self.first_case = results.sessions().iter().flat_map(|it| results.open_in(it)).next();
        let watched = watched(&target.stacks, &results.communicators());
        if watched.iter().any(|it| *it != Watched::default()) {
            self.has_accelerators = watched.iter().any(|it| it.accelerator.is_some());
            self.is_watching = client.watch(watched)?;
        }
        Ok(())
    }

    /// Does nothing unless a reading is due.
    pub fn after_session(&mut self, client: &mut RankClient) -> Result<(), LaunchError> {
        if self.since.elapsed() >= self.pause { self.read(client) } else { Ok(()) }
    }

    /// A case is still prepared, and nothing is being timed or profiled.
    pub fn read(&mut self, client: &mut RankClient) -> Result<(), LaunchError> {
        let start = Instant::now();
        self.startups = client.startups()?;
        if self.is_watching {
            if self.has_accelerators {
                keep_busy(client, LEAD.min(self.since.elapsed() / SHARE))?;
            }
            self.states = client.device_states()?;
        }
        (self.since, self.pause) = (Instant::now(), LEAD.max(start.elapsed()) * SHARE);
        Ok(())
    }

    /// Reports what is known, however the launch has ended.
    pub fn report(self, target: &Target, results: &mut RoundResults) {
        let Some(first) = self.first_case.map(|case| &results.case(case).key) else { return };
        let (launch, replicate, groups) =
            (self.launch, results.replicate(), results.communicators());
        let size = first.if_sized(format!(" {}", units::exact_size(first.message_bytes)));
        let startups = groups.iter().zip(self.startups.chunks(groups[0].len()));
        let startups = startups.map(|(group, ranks)| {
            let longest = |us: fn(&RankStartup) -> Option<f64>| {
                ranks.iter().filter_map(us).reduce(f64::max).map(units::stored)
            };
            StartupRow {
                launch,
                replicate,
                variant: first.variant.to_string(),
                num_devices: group.len() as u32,
                ranks: text::abridged(text::number_list(group.iter().map(|it| it.rank))),
                init_us: longest(|it| Some(it.init_us)).expect("a group has a rank"),
                first_call_us: longest(|it| it.first_call_us),
                first_case: format!("{}{}", first.op, size.as_deref().unwrap_or_default()),
                device_memory_bytes: ranks.iter().filter_map(|it| it.device_memory_bytes).max(),
                host_memory_bytes: ranks.iter().filter_map(|it| it.host_memory_bytes).max(),
            }
        });
        let startups = startups.collect();

        let launch_devices = self.states.iter().map(Vec::len).sum::<usize>() as u32;
        let devices =
            groups.concat().into_iter().zip(self.states).flat_map(|(location, states)| {
                let (RankLocation { node, rank, .. }, variant) =
                    (location, first.variant.to_string());
                let host = target.machine.host(node).unwrap_or_default().into();
                let place =
                    DevicePlace { launch, replicate, variant, launch_devices, node, host, rank };
                states.into_iter().map(move |state| (place.clone(), state))
            });
        let devices = worst(devices.collect());
        results.emit(RunEvent::LaunchEnded(startups, devices));
    }
}

/// Repeats the last case until the ranks have read their gauges. The requests grow, so that the
/// gaps between them matter less and less.
fn keep_busy(client: &mut RankClient, lead: Duration) -> Result<(), LaunchError> {
    let (start, mut passes) = (Instant::now(), 1);
    loop {
        let began = Instant::now();
        if client.load_devices(passes, lead)? || start.elapsed() > MOST_LOAD {
            return Ok(());
        }
        if began.elapsed() < LEAD / 4 {
            passes *= 2;
        }
    }
}

/// The first rank on each accelerator reads it. If a group crosses nodes, the first rank of each
/// node reads its ports.
fn watched(stacks: &[Stack], groups: &[&[RankLocation]]) -> Vec<Watched> {
    let crosses = groups.iter().any(|group| group.iter().any(|it| it.node != group[0].node));
    let (mut devices, mut nodes) = (BTreeSet::new(), BTreeSet::new());
    let each = groups.concat().into_iter().map(|RankLocation { node, device, .. }| Watched {
        accelerator: accelerator(&stacks[node as usize], device)
            .filter(|_| devices.insert((node, device))),
        ports: crosses && nodes.insert(node),
    });
    each.collect()
}

fn accelerator(stack: &Stack, index: u32) -> Option<Accelerator> {
    let library = stack.versions.get("torch_backend").unwrap_or(&stack.backend);
    match BackendKind::read(library)? {
        BackendKind::Hccl => Some(Accelerator::Npu),
        BackendKind::Nccl if !stack.versions.contains_key("rocm") => {
            let device = stack.devices.iter().find(|device| device.index == index)?;
            Some(Accelerator::Gpu { pci_bus_id: device.pci_bus_id.clone()? })
        }
        _ => None,
    }
}

/// A collective is as slow as its slowest device, so the others can be left out.
fn worst(rows: Vec<DeviceRow>) -> Vec<DeviceRow> {
    const RESPECTS: [fn(&DeviceState) -> Option<i64>; 8] = [
        |it| it.clock_mhz.map(|mhz| -i64::from(mhz)),
        |it| it.memory_clock_mhz.map(|mhz| -i64::from(mhz)),
        |it| it.is_limited().map(i64::from),
        |it| it.temperature_c.map(i64::from),
        |it| it.ecc_corrected.map(|count| count as i64),
        |it| it.ecc_uncorrected.map(|count| count as i64),
        |it| it.link_errors.map(|count| count as i64),
        |it| it.other_processes.map(i64::from),
    ];
    if rows.len() <= MOST_ROWS {
        return rows;
    }
    let mut kept = BTreeSet::new();
    for badness in RESPECTS {
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by_cached_key(|&at| std::cmp::Reverse(badness(&rows[at].1)));
        kept.extend(order.into_iter().take(MOST_ROWS / RESPECTS.len()));
    }
    kept.into_iter().map(|at| rows[at].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_launch_keeps_few_rows_and_among_them_the_worst_in_each_respect() {
        let row = |number: u32| {
            let (launch, replicate, variant, launch_devices, node, host, rank) = Default::default();
            let state = DeviceState {
                device: number.to_string(),
                clock_mhz: Some(if number == 3000 { 900 } else { 1400 }),
                link_errors: Some(if number == 4000 { 900 } else { 5 }),
                other_processes: Some((number == 77).into()),
                ..DeviceState::default()
            };
            (DevicePlace { launch, replicate, variant, launch_devices, node, host, rank }, state)
        };
        let kept = Vec::from_iter(worst((0..4096).map(row).collect()).into_iter().map(|it| it.1));
        assert!(kept.len() <= MOST_ROWS);
        assert!([77, 3000, 4000].iter().all(|&number| kept.contains(&row(number).1)));
    }
}
