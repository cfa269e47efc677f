//! Merges the hcom tables of an import, and subtracts dispatch overhead from their times.

use std::collections::HashSet;

use super::lines::Parsed;
use super::log::LogFile;
use super::table::Reading;
use crate::error::{Error, Result};
use crate::model::{BenchMode, CaseKey};
use crate::plan::Overheads;

pub struct KernelTimes<'a> {
    overheads: Option<&'a Overheads>,
    /// The cases that hcom tables have given so far.
    seen: HashSet<CaseKey>,
}

impl<'a> KernelTimes<'a> {
    pub fn new(overheads: Option<&'a Overheads>) -> Self {
        Self { overheads, seen: HashSet::new() }
    }

    /// All hcom tables are one replicate together. No other format has kernel times.
    pub fn adjust(&mut self, log: &mut LogFile) -> Parsed<()> {
        let (mut new, mut repeated) = (HashSet::new(), Vec::new());
        for table in &mut log.tables {
            table.timings.retain(|timing| {
                let is_kept = timing.key.bench_mode != BenchMode::Kernel
                    || (!self.seen.contains(&timing.key) && new.insert(timing.key.clone()));
                repeated.extend((!is_kept).then_some(timing.line));
                is_kept
            });
            for timing in table.timings.iter_mut().filter(|timing| new.contains(&timing.key)) {
                let Reading::Time { us, .. } = &mut timing.reading else { continue };
                let overhead = self.overheads.and_then(|all| all.us(&timing.key)).unwrap_or(0.0);
                if overhead >= *us {
                    return Err(format!(
                        "line {}: {us} us cannot include a dispatch overhead of {overhead} us; \
                         leave out --overhead, or give the file that the table was made with",
                        timing.line
                    ));
                }
                *us -= overhead;
            }
        }
        for line in repeated {
            let message = "left out a repeated key (size, devices and tier); \
                           the first row counts, as in the simulator";
            log.note(line, message);
        }
        self.seen.extend(new);
        Ok(())
    }

    /// The warning about overhead that the whole import needs, if any.
    pub fn warning(&self) -> Result<Option<&'static str>> {
        match self.overheads {
            None if self.seen.is_empty() => Ok(None),
            Some(_) if self.seen.is_empty() => {
                Err(Error::Input("--overhead is for hcom tables, and none is given".into()))
            }
            None => Ok(Some(
                "the times of hcom tables may include dispatch overhead, which a kernel run does \
                 not measure; --overhead FILE subtracts it",
            )),
            Some(all) if self.seen.iter().any(|key| all.us(key).is_some()) => Ok(None),
            Some(_) => Ok(Some(
                "the overhead file names no op and device count of these tables, so nothing was \
                 subtracted",
            )),
        }
    }
}
