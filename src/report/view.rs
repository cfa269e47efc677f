//! How a run went, in words and human units, for both the report and the terminal.

use std::cell::OnceCell;

use super::alike::{self, StatusGroup, Unmeasured};
use super::cases;
use super::naming::{self, Naming};
use super::panel::Panel;
use super::table::{TextTable, cell};
use crate::analysis::diff::Measured;
use crate::analysis::expect::Checked;
use crate::analysis::job::Step;
use crate::analysis::{CaseSummary, Figures, Series};
use crate::model::units::{exact_size, factor, rough_time, three_digits};
use crate::model::{CaseKey, Column, Status};
use crate::store::Run;

pub struct View<'a> {
    pub run: &'a Run,
    pub cases: &'a [CaseSummary],
    pub series: Vec<Series<'a>>,
    pub expectations: Vec<Checked>,
    /// Why the expectations could not be read.
    unchecked: Option<String>,
    /// The columns in which the series differ.
    varying: Vec<Column>,
    measured: OnceCell<Vec<Measured>>,
}

impl<'a> View<'a> {
    pub fn new(run: &'a Run, cases: &'a [CaseSummary]) -> Self {
        let series = Series::all(cases);
        let mut varying = naming::varying(series.iter().map(|series| &series.key));
        if varying.is_empty() {
            varying.push(Column::OP);
        }
        let checked = run.checked(cases);
        let unchecked = checked.as_ref().err().map(ToString::to_string);
        Self {
            run,
            cases,
            series,
            varying,
            measured: OnceCell::new(),
            expectations: checked.unwrap_or_default(),
            unchecked,
        }
    }

    pub(super) fn naming(&self) -> Naming<'_> {
        Naming { tier_names: &self.run.manifest.tier_names }
    }

    /// "complete; 24 cases: 24 ok".
    pub fn verdict(&self) -> String {
        format!("{}; {}", self.run.manifest.status, self.run.manifest.counts)
    }

    /// The communication per step of each variant. The cautions say if the plan is damaged.
    pub fn steps(&self) -> Vec<Step> {
        super::job::steps(&self.run.job().unwrap_or_default(), self.run, self.cases)
    }

    /// What must be read before any figure.
    pub fn cautions(&self) -> Vec<String> {
        let (run, manifest) = (self.run, &self.run.manifest);
        let note = manifest.note.iter().map(|note| format!("This run is a {note}."));
        let unfinished = manifest.is_unfinished().then(|| {
            format!(
                "This run is unfinished ({}): its figures are from the replicates saved so far.",
                manifest.status
            )
        });
        let warnings = manifest.warnings.iter().chain(&self.unchecked).cloned();
        let leading = manifest.cautions.iter().cloned();
        let budget = super::budget::caution("This run", manifest);
        leading
            .chain(note)
            .chain(unfinished)
            .chain(budget)
            .chain(run.damage())
            .chain(warnings)
            .collect()
    }

    /// The cases with their replicates' times.
    pub(super) fn measured(&self) -> &[Measured] {
        self.measured.get_or_init(|| Measured::all(self.cases.into(), &self.run.replicates))
    }

    /// The series in which not every case was skipped, with the variants in the plan's order.
    pub(super) fn measured_series(&self) -> Vec<&Series<'a>> {
        let tried = |series: &&Series| {
            series.cases.iter().any(|case| case.figures.status != Status::Skipped)
        };
        let mut series = Vec::from_iter(self.series.iter().filter(tried));
        let variants = &self.run.manifest.variants;
        series.sort_by_cached_key(|one| variants.iter().position(|it| it.name == one.key.variant));
        series
    }

    pub fn panels(&self) -> Vec<Panel<'_>> {
        Panel::all(&self.measured_series(), self.run.manifest.baselines(), self.naming())
    }

    /// What all series have in common.
    pub fn shared(&self) -> String {
        cell(self.series.first(), |first| {
            let is_one_size = self
                .cases
                .iter()
                .all(|case| case.key.message_bytes == self.cases[0].key.message_bytes);
            let key = if is_one_size { &first.cases[0].key } else { &first.key };
            self.naming().rest(key, &self.varying)
        })
    }

    /// A series' name, less what all share.
    pub(super) fn label(&self, key: &CaseKey) -> String {
        self.naming().label(key, &self.varying)
    }

    /// A row for each series that was measured.
    pub fn overview(&self) -> TextTable {
        let all = self.measured_series();
        let has_curves = all.iter().any(|series| series.cases.len() > 1);
        let is_incomplete = all.iter().any(|series| series.figures.ok_cases < series.figures.cases);
        let submits = all.iter().any(|series| cases::submits_collectives(series.cases[0]));
        let rows = all.iter().map(|Series { key, figures, cases }| {
            let least = |time: fn(&Figures) -> Option<f64>| {
                let ok = cases.iter().filter(|case| submits && case.figures.status == Status::Ok);
                cell(ok.filter_map(|case| time(&case.figures)).reduce(f64::min), rough_time)
            };
            let size = |bytes: Option<u64>| cell(bytes.filter(|_| has_curves), exact_size);
            [
                self.label(key),
                cell(figures.latency_floor_us, rough_time),
                cell(figures.latency_floor_us, |_| cases::whole_stack(cases[0])),
                least(|figures| figures.median_host_us),
                least(|figures| figures.median_total_us),
                cell(figures.peak_busbw_gb_per_s, three_digits),
                size(figures.peak_bytes),
                size(figures.half_peak_bytes),
                cell(figures.mean_speedup, factor),
                cell(is_incomplete.then_some(figures.ok_cases), |ok| {
                    format!("{ok} of {}", figures.cases)
                }),
            ]
        });
        let [time, host, total, bus, speedup] = match has_curves {
            true => {
                [">Latency floor", ">Host floor", ">Total floor", ">Peak bus GB/s", ">Mean speedup"]
            }
            false => [">Median", ">Host time", ">Total time", ">Bus GB/s", ">Speedup"],
        };
        let headings = [
            "Series",
            time,
            ">Whole stack",
            host,
            total,
            bus,
            ">Peak at",
            ">Half of peak at",
            speedup,
            ">Cases ok",
        ];
        TextTable::new(headings, rows)
    }

    pub fn failures(&self) -> Vec<StatusGroup> {
        alike::in_each_series(&self.with_status(Status::is_failure), &self.run.manifest.tier_names)
    }

    pub fn skips(&self) -> Vec<StatusGroup> {
        let skipped = self.with_status(|status| status == Status::Skipped);
        alike::in_each_series(&skipped, &self.run.manifest.tier_names)
    }

    pub fn with_status(&self, wanted: fn(Status) -> bool) -> Vec<Unmeasured<'a>> {
        let cases = self.series.iter().flat_map(|series| series.cases.iter().copied());
        let cases = cases.filter(|case| wanted(case.figures.status));
        cases.map(|case| (&case.key, case.figures.status, case.figures.reason.as_str())).collect()
    }
}
