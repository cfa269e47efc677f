//! How a run went, in words and human units, for the report and the terminal alike.

use super::naming::{self, Naming};
use super::panel::{self, Panel, grouped};
use super::table::{Table, cell};
use crate::analysis::expect::Checked;
use crate::analysis::{CaseSummary, Series};
use crate::model::Status;
use crate::model::units::{exact_size, rough_time, three_digits};
use crate::store::Run;

pub struct View<'a> {
    pub run: &'a Run,
    pub cases: &'a [CaseSummary],
    pub series: Vec<Series<'a>>,
    pub expectations: Vec<Checked>,
    /// Why the expectations could not be read.
    unchecked: Option<String>,
}

/// Sizes of one series that ended alike.
pub struct Finding {
    pub series: String,
    pub sizes: String,
    pub status: Status,
    pub reason: String,
}

impl<'a> View<'a> {
    pub fn new(run: &'a Run, cases: &'a [CaseSummary]) -> Self {
        let checked = run.checked(cases);
        let unchecked = checked.as_ref().err().map(ToString::to_string);
        Self {
            run,
            cases,
            series: Series::all(cases),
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
        note.chain(unfinished).chain(run.damage()).chain(warnings).collect()
    }

    pub fn panels(&self) -> Vec<Panel<'_>> {
        Panel::all(&self.series, self.naming())
    }

    /// A row for each series that has figures.
    pub fn overview(&self) -> Table {
        let rows = self.series.iter().filter(|series| panel::is_measured(series)).map(|series| {
            let figures = &series.figures;
            let size = |bytes: Option<u64>| cell(bytes.filter(|_| figures.cases > 1), exact_size);
            let partly = (figures.ok_cases < figures.cases).then_some(figures.ok_cases);
            [
                self.naming().series(&series.key),
                cell(figures.latency_floor_us, rough_time),
                cell(figures.peak_busbw_gb_per_s, three_digits),
                size(figures.peak_bytes),
                size(figures.half_peak_bytes),
                cell(partly, |ok| format!("{ok} of {}", figures.cases)),
            ]
        });
        let headings = [
            "Series",
            ">Latency floor",
            ">Peak bus GB/s",
            ">Peak at",
            ">Half of it from",
            ">Sizes ok",
        ];
        Table::new(headings, rows)
    }

    pub fn failures(&self) -> Vec<Finding> {
        self.findings(Status::is_failure)
    }

    pub fn skips(&self) -> Vec<Finding> {
        self.findings(|status| status == Status::Skipped)
    }

    fn findings(&self, wanted: fn(Status) -> bool) -> Vec<Finding> {
        let alike = self.series.iter().flat_map(|series| {
            let cases = series.cases.iter().filter(|case| wanted(case.figures.status));
            grouped(&Vec::from_iter(cases), |case| (case.figures.status, &case.figures.reason))
        });
        let findings = alike.map(|cases| Finding {
            series: self.naming().series(&cases[0].key),
            sizes: naming::sizes(&Vec::from_iter(cases.iter().map(|case| case.key.message_bytes))),
            status: cases[0].figures.status,
            reason: cases[0].figures.reason.clone(),
        });
        findings.collect()
    }
}
