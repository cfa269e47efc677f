//! The diff of two stored runs: its data, and the files made of it.

mod cautions;
mod methods;
mod pictures;
mod stacks;
mod view;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

pub use cautions::of_run as cautions_of;
pub use stacks::changes as stack_changes;
pub use view::DiffView;

use super::document::Document;
use super::template;
use crate::analysis::diff::stack::StackChange;
use crate::analysis::diff::{self, Comparison, Figures, Measured, Options};
use crate::error::{Error, Result};
use crate::model::{CaseKey, RunStatus, text};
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
    #[serde(flatten)]
    pub comparison: Comparison,
    pub stack_changes: Vec<StackChange>,
    /// Recorded facts outside the stack hash that differ.
    pub other_changes: Vec<StackChange>,
    /// What must be read before any figure.
    pub cautions: Vec<String>,
    /// What else sets the runs apart.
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
        }
    }
}

impl Diff {
    pub fn new(sides @ [old, new]: [Side; 2], options: &Options) -> Result<Self> {
        let mut comparison = diff::compare([&old.cases()?, &new.cases()?], options)?;
        let mut cautions = stacks::method_cautions(sides, options);
        cautions.extend(cautions::of_figures(sides));
        cautions.append(&mut comparison.notes);
        Ok(Self {
            comparison,
            stack_changes: stack_changes(sides, options),
            other_changes: stacks::other_changes(sides, options),
            cautions,
            notes: cautions::of_setups(sides, options),
            old: old.compared(),
            new: new.compared(),
        })
    }

    pub fn markdown(&self) -> Result<String> {
        template::render(MARKDOWN, &DiffView::new(self))
    }

    /// Writes every file of `--out`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let note = self.note().map(|note| text::cell(note));
        let rows = self.comparison.cases.iter().map(|case| {
            let figures = Figures { reason: text::cell(&case.figures.reason), ..case.figures };
            (case.case_id, &case.key, case.verdict, figures, &note)
        });
        let header =
            [&["case_id"], &CaseKey::COLUMNS[..], &["verdict"], columns::<Figures>(), &["note"]];
        tables::write(&folder.join(TABLE), &header, rows)?;
        let mut document = Document::new("diff");
        let view = DiffView::whole(self, pictures::of(self, &mut document));
        document.publish(folder, &format!("Diff: {}", view.verdict), &view)
    }

    fn note(&self) -> Option<&String> {
        self.new.note.as_ref().or(self.old.note.as_ref())
    }
}
