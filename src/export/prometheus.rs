//! A text file for the node exporter's textfile collector.
//!
//! The exporter drops a whole file that has a time stamp, and serves only one of a repeated series.

use std::collections::{BTreeMap, BTreeSet};

use super::Chosen;
use crate::analysis::Figures;
use crate::model::units::stored;
use crate::model::{CaseKey, RunStatus, Status, Word, text};
use crate::store::Run;

type Labels = Vec<(&'static str, String)>;

/// A figure of an `ok` case: its name, its help, and its value in base units.
type CaseMetric = (&'static str, &'static str, fn(&Figures) -> Option<f64>);

const FIGURES: [CaseMetric; 5] = [
    ("duration_seconds", "The median time of one call.", |it| Some(it.median_us? / 1e6)),
    ("tail_duration_seconds", "The 99th percentile of that time.", |it| Some(it.p99_us? / 1e6)),
    ("algorithm_bandwidth_bytes_per_second", "The total size over the median time.", |it| {
        Some(it.algbw_gb_per_s? * 1e9)
    }),
    ("bus_bandwidth_bytes_per_second", "The bus bandwidth, as nccl-tests defines it.", |it| {
        Some(it.busbw_gb_per_s? * 1e9)
    }),
    ("speedup_ratio", "The baseline's median time over the case's.", |it| it.speedup),
];

/// By the name of the metric: its help and its lines. The lines of a metric must be adjacent.
#[derive(Default)]
struct Gauges(BTreeMap<&'static str, (&'static str, Vec<String>)>);

impl Gauges {
    fn add(&mut self, name: &'static str, help: &'static str, labels: &[&Labels], value: f64) {
        // An empty label is the same as none.
        let given = labels.iter().copied().flatten().filter(|(_, value)| !value.is_empty());
        let labels = given.map(|(label, value)| format!("{label}=\"{}\"", escaped(value)));
        let line = format!("collplan_{name}{{{}}} {value}", text::join(labels, ","));
        self.0.entry(name).or_insert((help, Vec::new())).1.push(line);
    }
}

fn escaped(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

/// The lines, without a line end after the last.
pub fn lines(chosen: &[Chosen]) -> Result<String, String> {
    let (mut gauges, mut seen) = (Gauges::default(), BTreeSet::new());
    for cases in chosen.chunk_by(|a, b| std::ptr::eq(a.run, b.run)) {
        let (run, manifest) = (cases[0].run, &cases[0].run.manifest);
        // A label often holds a date, which would start new series every night.
        let namesakes = Chosen::runs(chosen).filter(|other| other.manifest.name == manifest.name);
        let label = manifest.label.clone().filter(|_| namesakes.count() > 1).unwrap_or_default();
        let of_run = vec![("plan", manifest.name.clone()), ("run", label)];
        if !seen.insert(of_run.clone()) {
            return Err(format!(
                "two runs of {} would give the same series; export one, or runs with different labels",
                manifest.name
            ));
        }
        add_run(&mut gauges, run, &of_run);
        for Chosen { case, .. } in cases {
            let of_case = Vec::from_iter(CaseKey::COLUMNS.into_iter().zip(case.key.cells()));
            add_case(&mut gauges, &case.figures, [&of_run, &of_case]);
        }
    }
    let metrics = gauges.0.into_iter().map(|(name, (help, lines))| {
        format!("# HELP collplan_{name} {help}\n# TYPE collplan_{name} gauge\n{}", lines.join("\n"))
    });
    Ok(text::join(metrics, "\n"))
}

fn add_run(gauges: &mut Gauges, run: &Run, labels: &Labels) {
    let manifest = &run.manifest;
    let about = vec![
        ("run_id", manifest.run_id.clone()),
        ("backend", manifest.backend.clone()),
        ("status", manifest.status.to_string()),
        ("note", manifest.note.clone().unwrap_or_default()),
    ];
    gauges.add("run_info", "The run that these figures are from.", &[labels, &about], 1.0);
    let started = manifest.started.timestamp() as f64;
    gauges.add("run_start_timestamp_seconds", "When the run started.", &[labels], started);
    let is_complete = manifest.status == RunStatus::Complete
        && !manifest.is_cut_short()
        && run.damage().is_empty();
    let help = "1 if the run has all its rounds, no case failed and its files are intact.";
    gauges.add("run_complete", help, &[labels], is_complete.into());
    let checked = run.summary().and_then(|summary| run.checked(&summary));
    let are_met = checked.is_ok_and(|all| all.iter().all(|one| one.met));
    let help = "1 if the run meets all its expectations, or has none.";
    gauges.add("run_expectations_met", help, &[labels], are_met.into());
}

fn add_case(gauges: &mut Gauges, figures: &Figures, [of_run, of_case]: [&Labels; 2]) {
    let cell = |value: &Option<String>| value.clone().unwrap_or_default();
    let about = vec![
        ("status", figures.status.name().to_owned()),
        ("algorithm", cell(&figures.algorithm)),
        ("protocol", cell(&figures.protocol)),
        ("channels", cell(&figures.channels)),
        ("unused_setting", cell(&figures.unused_setting)),
    ];
    gauges.add(
        "case_info",
        "A case's status, and how the library ran it.",
        &[of_run, of_case, &about],
        1.0,
    );
    let labels = [of_run, of_case];
    let has_failed = !matches!(figures.status, Status::Ok | Status::Skipped);
    let help = "1 if the case failed, timed out, was wrong or was not finished.";
    gauges.add("case_failed", help, &labels, has_failed.into());
    for (name, help, figure) in FIGURES.into_iter().filter(|_| figures.status == Status::Ok) {
        figure(figures)
            .into_iter()
            .for_each(|value| gauges.add(name, help, &labels, stored(value)));
    }
}
