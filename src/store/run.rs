//! Reads a stored run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::manifest::Failure;
use super::{CASES, Counts, Manifest, REPLICATES, SAMPLES, tables};
use crate::analysis::{self, CaseSummary, Pooled};
use crate::error::{Error, Result};
use crate::model::{CaseId, CaseKey, CaseRow, ReplicateRow, SampleRow, Status};

const MOST_FAILURES_LISTED: usize = 100;

/// All of a run but its samples, which are read when they are needed.
pub struct Run {
    pub directory: PathBuf,
    pub manifest: Manifest,
    pub cases: Vec<CaseRow>,
    pub replicates: Vec<ReplicateRow>,
}

impl Run {
    pub fn open(directory: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Rest {
            case_id: CaseId,
            skip_reason: Option<String>,
        }

        let mut manifest = Manifest::read(directory)?;
        // A run of an earlier release may hold secrets, which must not reach a diff or an export.
        crate::secrets::mask_record(&mut manifest)?;
        let (mut cases, mut replicates) = (Vec::new(), Vec::new());
        tables::read(&directory.join(CASES), &["case_id", "skip_reason"], |record, header| {
            let (Rest { case_id, skip_reason }, key): (_, CaseKey) =
                (record.deserialize(header)?, record.deserialize(header)?);
            cases.push(CaseRow { id: case_id, key, skip_reason });
            Ok(())
        })?;
        if cases.len() as u64 != manifest.counts.cases {
            let cause =
                format!("it has {} of the run's {} cases", cases.len(), manifest.counts.cases);
            return Err(Error::Input(format!(
                "{} is damaged: {cause}",
                directory.join(CASES).display()
            )));
        }
        tables::read_rows(&directory.join(REPLICATES), |row| replicates.push(row))?;
        let mut run = Self { directory: directory.into(), manifest, cases, replicates };
        if run.manifest.is_unfinished() {
            // A coordinator that is still running, or was killed, has not written its counts.
            run.tally();
        }
        Ok(run)
    }

    /// Brings the manifest's counts, failures and `gated` up to date with the rows.
    pub(super) fn tally(&mut self) {
        let by_case = analysis::by_case(&self.replicates);
        let manifest = &mut self.manifest;
        let samples = self.replicates.iter().map(|row| u64::from(row.samples)).sum();
        manifest.counts = Counts { samples, ..Counts::default() };
        manifest.gated = self.replicates.iter().filter_map(|row| row.gated).min();
        manifest.failures.clear();
        for case in &self.cases {
            let rows = by_case.get(&case.id).map_or(&[][..], Vec::as_slice);
            let (status, reason) = analysis::case_status(case, rows, manifest.replicates_due());
            manifest.counts.add(status);
            if status.is_failure() && manifest.failures.len() < MOST_FAILURES_LISTED {
                manifest.failures.push(Failure {
                    case_id: case.id,
                    case: case.key.to_string(),
                    status,
                    reason,
                });
            }
        }
    }

    /// What has happened to the files that were read since the run wrote them.
    pub fn damage(&self) -> Vec<String> {
        [CASES, REPLICATES]
            .iter()
            .filter_map(|file| self.manifest.damage(&self.directory, file))
            .collect()
    }

    /// Shows `visit` the samples of every `ok` replicate, and fails if any is missing or doubled.
    /// Samples of a session whose save was cut short belong to no replicate and are ignored.
    pub fn each_sample(&self, mut visit: impl FnMut(&SampleRow)) -> Result<()> {
        let good = self.replicates.iter().filter(|row| row.status == Status::Ok);
        let mut found: HashMap<_, _> =
            good.clone().map(|row| ((row.case_id, row.replicate), 0)).collect();
        let path = self.directory.join(SAMPLES);
        tables::read_rows(&path, |sample: SampleRow| {
            if let Some(count) = found.get_mut(&(sample.case_id, sample.replicate)) {
                *count += 1;
                visit(&sample);
            }
        })?;
        match good
            .map(|row| (row, found[&(row.case_id, row.replicate)]))
            .find(|(row, found)| row.samples != *found)
        {
            None => Ok(()),
            Some((row, found)) => Err(Error::Input(format!(
                "{} is damaged: it has {found} samples of case {}, replicate {}, and {REPLICATES} counts {}",
                path.display(),
                row.case_id,
                row.replicate,
                row.samples
            ))),
        }
    }

    /// The rows of `summary.csv`, computed from the measurements.
    pub fn summary(&self) -> Result<Vec<CaseSummary>> {
        let mut pooled = HashMap::<CaseId, Pooled>::new();
        self.each_sample(|sample| pooled.entry(sample.case_id).or_default().add(sample))?;
        let mut summary = self.summarise(pooled);
        // A damaged trace shows where the run's expectations are checked.
        self.add_choices(&self.trace().unwrap_or_default(), &mut summary);
        Ok(summary)
    }

    /// Those rows without the figures that only the samples give, which are not read.
    pub fn medians(&self) -> Vec<CaseSummary> {
        self.summarise(HashMap::new())
    }

    fn summarise(&self, mut pooled: HashMap<CaseId, Pooled>) -> Vec<CaseSummary> {
        let (by_case, manifest) = (analysis::by_case(&self.replicates), &self.manifest);
        let note = manifest.note.as_deref().unwrap_or_default();
        let summary = self.cases.iter().map(|case| {
            let rows = by_case.get(&case.id).map_or(&[][..], Vec::as_slice);
            let samples = pooled.remove(&case.id).unwrap_or_default();
            let mut summary = analysis::summarise(
                case,
                rows,
                manifest.replicates_due(),
                samples,
                manifest.backend_of(&case.key.variant),
                note,
            );
            if manifest.import.is_some() || case.key.soak {
                summary.figures.use_logged(rows);
            }
            summary
        });
        let mut summary = Vec::from_iter(summary);
        manifest.baselines().apply(&mut summary);
        summary
    }
}
