//! A run in words and human units, for the report and the terminal alike.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::analysis::expect::Checked;
use crate::analysis::{CaseSummary, Series};
use crate::export::run_tables::RunTables;
use crate::model::units::{exact_size, rough_size, rough_time, three_digits};
use crate::model::{BackendKind, BenchMode, CaseKey, DeviceInfo, Stack, Status, Word, text};
use crate::store::{ImportOrigin, Manifest, Run};

#[derive(Serialize)]
pub struct View {
    pub name: String,
    pub description: Option<String>,
    /// "complete; 24 cases: 24 ok".
    pub verdict: String,
    /// What must be read before any figure.
    pub cautions: Vec<String>,
    /// Pairs of a heading and a value.
    pub about: Vec<[String; 2]>,
    pub failures: Vec<Finding>,
    pub expectations: Vec<Checked>,
    pub series: Vec<SeriesView>,
    pub skips: Vec<Finding>,
    pub nodes: Vec<NodeView>,
    pub modes: BTreeSet<BenchMode>,
    pub gated: Option<bool>,
    pub on_host: bool,
    /// Whether `hcom/` is written, in a run of HCCL kernels.
    pub hcom_tables: Option<bool>,
}

/// Sizes of one series that ended alike.
#[derive(Serialize)]
pub struct Finding {
    pub series: String,
    pub sizes: String,
    pub status: Status,
    pub reason: String,
}

#[derive(Serialize)]
pub struct SeriesView {
    pub title: String,
    pub floor: String,
    pub peak: String,
    pub half_peak: String,
    pub rows: Vec<CaseView>,
}

#[derive(Serialize)]
pub struct CaseView {
    pub message: String,
    pub total: String,
    pub median: String,
    pub interval: String,
    pub p99: String,
    pub algbw: String,
    pub busbw: String,
    pub status: String,
}

#[derive(Serialize)]
pub struct NodeView {
    pub host: String,
    pub facts: Vec<[String; 2]>,
}

const NO_FIGURE: &str = "-";

impl View {
    pub fn new(run: &Run, summary: &[CaseSummary]) -> Self {
        let manifest = &run.manifest;
        let all = Series::all(summary);
        let findings = |wanted: fn(Status) -> bool| {
            all.iter().flat_map(|series| findings(series, manifest, wanted)).collect()
        };
        let measured = |series: &&Series| {
            series.cases.iter().any(|case| case.figures.status != Status::Skipped)
        };
        let checked = run.checked(summary);
        let unchecked = checked.as_ref().err().map(ToString::to_string);
        Self {
            name: manifest.name.clone(),
            description: manifest.description.as_deref().map(text::one_line),
            verdict: format!("{}; {}", manifest.status, manifest.counts),
            cautions: cautions(run).into_iter().chain(unchecked).collect(),
            expectations: checked.unwrap_or_default(),
            about: about(manifest),
            failures: findings(Status::is_failure),
            series: all
                .iter()
                .filter(measured)
                .map(|series| SeriesView::new(series, manifest))
                .collect(),
            skips: findings(|status| status == Status::Skipped),
            nodes: manifest.nodes.iter().map(NodeView::new).collect(),
            modes: all.iter().filter(measured).map(|series| series.key.bench_mode).collect(),
            gated: manifest.gated,
            on_host: manifest.backend == BackendKind::Host.name(),
            hcom_tables: RunTables::of(run, summary).map(|tables| tables.are_written()),
        }
    }
}

fn cautions(run: &Run) -> Vec<String> {
    let manifest = &run.manifest;
    let note = manifest.note.iter().map(|note| format!("This run is a {note}."));
    let unfinished = manifest.is_unfinished().then(|| {
        format!(
            "This run is unfinished ({}): its figures are from the replicates saved so far.",
            manifest.status
        )
    });
    note.chain(unfinished).chain(run.damage()).chain(manifest.warnings.iter().cloned()).collect()
}

fn about(manifest: &Manifest) -> Vec<[String; 2]> {
    let plan = manifest.plan.as_ref().map(|plan| match (&plan.git_commit, plan.git_dirty) {
        (Some(commit), Some(true)) => {
            format!("{}, which differs from commit {commit:.12}", plan.path)
        }
        (Some(commit), _) => format!("{} at commit {commit:.12}", plan.path),
        (None, _) => format!("{}, outside git", plan.path),
    });
    let grid = (!manifest.grid_shape.is_empty()).then(|| {
        let basis = match manifest.grid_stated {
            _ if manifest.backend == BackendKind::Host.name() => {
                "nominal: tiers mean nothing to the host's CPUs"
            }
            true => "as the plan states it",
            false => "nodes by devices",
        };
        format!("{} ({basis})", text::join(&manifest.grid_shape, " x "))
    });
    let rows = [
        ("Run ID", Some(manifest.run_id.clone())),
        ("Label", manifest.label.clone()),
        ("Started", Some(manifest.started.format("%Y-%m-%d %H:%M:%S UTC").to_string())),
        (
            "Back end",
            Some(manifest.backend_choice.clone().unwrap_or_else(|| manifest.backend.clone())),
        ),
        ("Replicates", Some(manifest.replicates.to_string())),
        ("Grid", grid),
        ("Plan", plan),
        ("Imported", manifest.import.as_ref().map(imported)),
        ("Command", Some(manifest.command.join(" "))),
        ("collplan", Some(manifest.tool_version.clone())),
    ];
    rows.into_iter().filter_map(|(heading, value)| Some([heading.into(), value?])).collect()
}

fn imported(import: &ImportOrigin) -> String {
    let formats = BTreeSet::from_iter(import.files.iter().flat_map(|file| &file.formats));
    let overhead = if import.overhead.is_some() { ", less dispatch overhead" } else { "" };
    let files = text::count(import.files.len(), "file");
    format!("{files} of {}{overhead}", text::join(formats, " and "))
}

fn title(key: &CaseKey, manifest: &Manifest) -> String {
    let named =
        key.topology_tier.and_then(|tier| Some((tier, manifest.tier_names.get(tier as usize)?)));
    match named {
        Some((tier, name)) => key.series_title().replacen(
            &format!("tier {tier}"),
            &format!("tier {tier} ({name})"),
            1,
        ),
        None => key.series_title(),
    }
}

fn findings(series: &Series, manifest: &Manifest, wanted: fn(Status) -> bool) -> Vec<Finding> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for case in series.cases.iter().filter(|case| wanted(case.figures.status)) {
        alike
            .entry((case.figures.status, &case.figures.reason))
            .or_default()
            .push(case.key.message_bytes);
    }
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_key(|(_, sizes)| sizes[0]);
    let findings = alike.into_iter().map(|((status, reason), sizes)| Finding {
        series: title(&series.key, manifest),
        sizes: text::join(sizes.into_iter().map(exact_size), ", "),
        status,
        reason: reason.clone(),
    });
    findings.collect()
}

fn shown<T>(figure: Option<T>, format: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| NO_FIGURE.into(), format)
}

impl SeriesView {
    fn new(series: &Series, manifest: &Manifest) -> Self {
        let figures = &series.figures;
        Self {
            title: title(&series.key, manifest),
            floor: shown(figures.latency_floor_us, rough_time),
            peak: shown(figures.peak_busbw_gb_per_s, three_digits),
            half_peak: shown(figures.half_peak_bytes, exact_size),
            rows: series
                .cases
                .iter()
                .map(|case| CaseView::new(case, manifest.replicates))
                .collect(),
        }
    }
}

impl CaseView {
    fn new(case: &CaseSummary, planned: u32) -> Self {
        let figures = &case.figures;
        let interval = figures.ci_low_us.zip(figures.ci_high_us);
        Self {
            message: shown(case.key.if_collective(case.key.message_bytes), exact_size),
            total: shown(figures.total_bytes, exact_size),
            median: shown(figures.median_us, rough_time),
            interval: shown(interval, |(low, high)| {
                format!("{} to {}", rough_time(low), rough_time(high))
            }),
            p99: shown(figures.p99_us, rough_time),
            algbw: shown(figures.algbw_gb_per_s, three_digits),
            busbw: shown(figures.busbw_gb_per_s, three_digits),
            status: match (figures.status, figures.replicates) {
                (Status::Ok, _) if !figures.verified => "ok, not verified".into(),
                (status, good) if good == 0 || status == Status::Ok => status.to_string(),
                (status, good) => format!("{status} ({good} of {planned} good)"),
            },
        }
    }
}

impl NodeView {
    fn new(stack: &Stack) -> Self {
        let libraries =
            stack.libraries.iter().map(|(name, path)| [format!("{name} library"), path.clone()]);
        let others = stack
            .system
            .iter()
            .chain(&stack.environment)
            .map(|(key, value)| [key.clone(), value.clone()]);
        let devices = stack
            .devices
            .iter()
            .map(|device| [format!("device {}", device.index), describe(device)]);
        let identity = stack.identity().map(|(key, value)| [key.into(), value.into()]);
        Self {
            host: stack.host.clone(),
            facts: identity.chain(devices).chain(libraries).chain(others).collect(),
        }
    }
}

fn describe(device: &DeviceInfo) -> String {
    let clock = |name, now: Option<u32>, most: Option<u32>| {
        now.zip(most).map(|(now, most)| format!("{name} clock {now} of {most} MHz"))
    };
    let parts = [
        Some(device.model.clone()),
        device.physical_id.map(|id| format!("physical ID {id}")),
        device.pci_bus_id.clone(),
        device.memory_bytes.map(rough_size),
        clock("SM", device.sm_clock_mhz, device.max_sm_clock_mhz),
        clock("memory", device.memory_clock_mhz, device.max_memory_clock_mhz),
        device.power_limit_w.map(|watts| format!("power limit {watts} W")),
        device
            .persistence_mode
            .map(|on| format!("persistence mode {}", if on { "on" } else { "off" })),
    ];
    text::join(parts.into_iter().flatten(), ", ")
}
