//! The diff of two stored runs: its data, and the files made of it.

mod advice;
mod budget;
mod causes;
mod cautions;
mod heat_map;
mod inputs;
mod methods;
mod overhead;
mod pictures;
mod stacks;
mod startup;
mod view;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

pub use cautions::of_run as cautions_of;
pub use stacks::changes as stack_changes;
pub use view::{DiffView, FindingView};

use super::document::Document;
use super::template;
use crate::analysis::diff::stack::StackChange;
use crate::analysis::diff::{self, CaseChange, Comparison, Measured, Options, Reason};
use crate::analysis::job::{Pairing, StepChange};
use crate::analysis::startup::StartupChange;
use crate::error::{Error, Result};
use crate::model::{CaseKey, RunStatus, text};
use crate::plan::JobCall;
use crate::store::Run;
use crate::store::tables::{self, columns};

const MARKDOWN: &str = "diff.md";
const TABLE: &str = "diff.csv";

/// A run, or one of its variants.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub run: &'a Run,
    pub variant: Option<&'a str>,
}

/// Field names are those of the JSON.
#[derive(Serialize)]
pub struct Diff {
    /// Whether there is no reason against the new run.
    pub go: bool,
    pub reasons: Vec<Reason>,
    /// `None` without a job.
    pub step: Option<StepChange>,
    #[serde(flatten)]
    pub comparison: Comparison,
    /// It has no part in the verdict or in the reasons.
    pub startup: Vec<StartupChange>,
    pub stack_changes: Vec<StackChange>,
    /// Recorded facts outside the stack hash that differ.
    pub other_changes: Vec<StackChange>,
    /// What must be read before any figure.
    pub cautions: Vec<String>,
    /// Other differences between the runs.
    pub notes: Vec<String>,
    pub old: Compared,
    pub new: Compared,
}

#[derive(Serialize)]
pub struct Compared {
    pub directory: String,
    pub run_id: String,
    pub label: Option<String>,
    pub variant: Option<String>,
    pub started: chrono::DateTime<chrono::Utc>,
    pub status: RunStatus,
    pub note: Option<String>,
    #[serde(skip)]
    pub is_imported: bool,
}

impl<'a> Side<'a> {
    /// Fails if the run has no such variant.
    pub fn cases(self) -> Result<Vec<Measured>> {
        let mut cases = Measured::all(self.run.medians(), &self.run.replicates);
        let Some(variant) = self.variant else { return Ok(cases) };
        cases.retain(|case| case.key.variant == variant);
        if cases.is_empty() {
            let names = BTreeSet::from_iter(self.run.cases.iter().map(|case| &case.key.variant));
            return Err(Error::Input(format!(
                "{} has no variant `{variant}` (it has: {})",
                self.run.manifest.run_id,
                text::join(names, ", ")
            )));
        }
        Ok(cases)
    }

    fn compared(self) -> Compared {
        let manifest = &self.run.manifest;
        Compared {
            directory: self.run.directory.display().to_string(),
            run_id: manifest.run_id.clone(),
            label: manifest.label.clone(),
            variant: self.variant.map(str::to_owned),
            started: manifest.started,
            status: manifest.status,
            note: manifest.note.clone(),
            is_imported: manifest.import.is_some(),
        }
    }
}

impl Diff {
    pub fn new(sides: [Side; 2], options: &Options) -> Result<Self> {
        Self::with_job(sides, options, None)
    }

    /// `job` replaces the one that the runs have.
    pub fn with_job(
        sides @ [old, new]: [Side; 2],
        options: &Options,
        job: Option<&[JobCall]>,
    ) -> Result<Self> {
        overhead::check_comparable(sides, options)?;
        let is_one_run =
            old.run.directory.canonicalize().ok() == new.run.directory.canonicalize().ok();
        let mut cases = [old.cases()?, new.cases()?];
        let damage = [0, 1].map(|side| {
            let run = sides[side].run;
            let mut damage = run.manifest.all_damage(&run.directory);
            let tails = inputs::read_tails(run, &mut cases[side]);
            // Without a checksum, as in an unfinished run, damage shows only in reading.
            damage.extend(tails.err().filter(|_| damage.is_empty()).map(|error| error.to_string()));
            damage
        });
        let cases = [&cases[0][..], &cases[1][..]];
        let mut comparison = match is_one_run {
            true => diff::compare_paired(cases, options)?,
            false => diff::compare_with_history(cases, &inputs::earlier_runs(sides), options)?,
        };
        causes::explain(sides, &mut comparison);
        let is_same_plan =
            old.variant == new.variant && old.run.manifest.plan_hash == new.run.manifest.plan_hash;
        let mut reasons = Reason::all(&comparison, is_same_plan, &damage[1], &options.fail_on);
        reasons.extend(budget::reason(sides, &comparison, options));
        let mut cautions = stacks::method_cautions(sides, options);
        cautions.extend(cautions::of_figures(sides, is_one_run, &damage[0]));
        cautions.append(&mut comparison.notes);
        let pairing = if is_one_run { Pairing::ByReplicate } else { Pairing::SeparateRuns };
        let step =
            super::job::step_change(sides.map(|it| (it.run, it.variant)), job, options, pairing)?;
        let mut notes = cautions::of_setups(sides, options);
        notes.extend(cautions::of_tails(sides, &comparison));
        Ok(Self {
            step,
            go: reasons.is_empty(),
            reasons,
            startup: startup::changes(sides, &comparison),
            comparison,
            stack_changes: stack_changes(sides, options),
            other_changes: stacks::other_changes(sides, options),
            cautions,
            notes,
            old: old.compared(),
            new: new.compared(),
        })
    }

    /// Whether the command exits 1.
    pub fn fails(&self) -> bool {
        self.reasons.iter().any(|reason| reason.fails)
    }

    pub fn markdown(&self) -> Result<String> {
        template::render(MARKDOWN, &DiffView::new(self))
    }

    /// Writes every file of `--out`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let note = self.note().map(|note| text::cell(note));
        let rows = self.comparison.cases.iter().map(|case| {
            let figures = CaseChange { reason: text::cell(&case.figures.reason), ..case.figures };
            (case.case_id, &case.key, case.verdict, figures, &note)
        });
        let header =
            [&["case_id"], &CaseKey::COLUMNS[..], &["verdict"], columns::<CaseChange>(), &["note"]];
        tables::write(&folder.join(TABLE), &header, rows)?;
        let mut document = Document::new("diff");
        let [worst_plot, plots] = pictures::of(self, &mut document);
        let heat_map = heat_map::of(self, &mut document);
        let view = DiffView { worst_plot, heat_map, plots, ..DiffView::whole(self) };
        document.publish(folder, &format!("{}: {}", view.decision, view.headline), &view)
    }

    fn note(&self) -> Option<&String> {
        self.new.note.as_ref().or(self.old.note.as_ref())
    }
}
