//! `trace.csv`, and with `trace = true` also `kernels.csv`.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::tables::{self, columns};
use super::{KERNELS, Run, TRACE, Writer};
use crate::error::{Error, Result};
use crate::model::{CaseId, CaseKey, KernelRow, Trace, WorkItem};

impl Writer {
    /// Writes `trace.csv`, which a resumed run may already have.
    pub fn save_work_items(&mut self, trace: &Trace) -> Result<()> {
        self.unseal(TRACE)?;
        let run = self.run();
        let cases = run.cases.iter().filter_map(|case| Some((case, trace.get(&case.id)?)));
        let items = cases.flat_map(|(case, own)| {
            own.items.iter().zip(1..).map(|(item, number)| (case.id, &case.key, number, item))
        });
        let header = [&["case_id"], &CaseKey::COLUMNS[..], &["item"], columns::<WorkItem>()];
        tables::write(&run.directory.join(TRACE), &header, items)?;
        self.seal_now(&[TRACE])
    }

    pub fn save_trace(&mut self, trace: &Trace) -> Result<()> {
        self.save_work_items(trace)?;
        let run = self.run();
        let cases = run.cases.iter().filter_map(|case| Some((case, trace.get(&case.id)?)));
        let cleaned = |row: &KernelRow| KernelRow {
            problem: row.problem.as_deref().map(|problem| self.redactor().text(problem)),
            ..row.clone()
        };
        let kernels = cases.flat_map(|(case, own)| {
            own.kernels.iter().map(|row| (case.id, &case.key, cleaned(row)))
        });
        let header = [&["case_id"], &CaseKey::COLUMNS[..], columns::<KernelRow>()];
        tables::write(&run.directory.join(KERNELS), &header, kernels)?;
        self.seal_now(&[KERNELS])
    }
}

impl Run {
    /// Whether it has the whole trace of `trace = true`.
    pub fn is_traced(&self) -> bool {
        self.manifest.checksums.contains_key(KERNELS)
    }

    pub fn trace(&self) -> Result<Trace> {
        let mut trace = Trace::new();
        if self.manifest.checksums.contains_key(TRACE) {
            self.each_row(TRACE, |case, item| trace.entry(case).or_default().items.push(item))?;
        }
        if self.is_traced() {
            self.each_row(KERNELS, |case, row| trace.entry(case).or_default().kernels.push(row))?;
        }
        Ok(trace)
    }

    fn each_row<Row: DeserializeOwned>(
        &self,
        file: &str,
        mut visit: impl FnMut(CaseId, Row),
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Owner {
            case_id: CaseId,
        }

        if let Some(damage) = self.manifest.damage(&self.directory, file) {
            return Err(Error::Input(format!("the run's trace is not known: {damage}")));
        }
        tables::read(&self.directory.join(file), &["case_id"], |record, header| {
            visit(record.deserialize::<Owner>(header)?.case_id, record.deserialize(header)?);
            Ok(())
        })
    }
}
