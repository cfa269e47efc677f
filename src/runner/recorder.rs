//! Passes the events of all launches to the run directory and to the terminal.

use std::collections::HashSet;

use super::closing::Closer;
use super::events::{EventSink, LaunchFiles, Profiles, Profiling, RunEvent};
use crate::error::Result;
use crate::matrix::Case;
use crate::model::{
    CaseId, DeviceRow, Outcome, ReplicateRow, RunPhase, SoakRecord, StartupRow, Status, Trace,
};
use crate::process::LaunchLog;
use crate::store::Writer;
use crate::system::stopwatch;

/// Is told how the run is going. It is never called while anything is being timed.
pub trait Observer {
    fn tracing(&mut self, ranks: &str);
    fn launching(&mut self, replicate: u32, variant: &str, ranks: &str);
    fn working_on(&mut self, replicate: u32, case: &Case);
    fn finished(&mut self, case: &Case, row: &ReplicateRow);
    fn soaking(&mut self, records: &[SoakRecord]);
    fn warning(&mut self, text: &str);
}

/// The only user of the writer and the observer while launches run.
pub struct Recorder<'a> {
    writer: &'a mut Writer,
    observer: &'a mut dyn Observer,
    closer: &'a mut Closer,
    unsaved: Vec<Outcome>,
    /// `None` unless the library's choices are being collected.
    choices: Option<CollectedChoices>,
    unsaved_soak: Vec<SoakRecord>,
    unsaved_launch: Option<(Vec<StartupRow>, Vec<DeviceRow>)>,
}

struct CollectedChoices {
    trace: Trace,
    /// The cases that have a good replicate.
    measured: HashSet<CaseId>,
    is_saved: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(
        writer: &'a mut Writer,
        observer: &'a mut dyn Observer,
        closer: &'a mut Closer,
    ) -> Self {
        Self {
            writer,
            observer,
            closer,
            unsaved: Vec::new(),
            choices: None,
            unsaved_soak: Vec::new(),
            unsaved_launch: None,
        }
    }

    pub fn report_closing(&mut self) {
        self.closer.warnings().into_iter().for_each(|text| self.emit(RunEvent::Warning(text)));
    }

    pub fn save_trace(&mut self, trace: &Trace) -> Result<()> {
        self.writer.save_trace(trace)?;
        self.caution_of_unused_settings(trace);
        Ok(())
    }

    /// Starts to collect them, after those that a resumed run has.
    pub fn collect_choices(&mut self) -> Result<()> {
        let run = self.writer.run();
        let good = run.replicates.iter().filter(|row| row.status == Status::Ok);
        let (trace, measured) = (run.trace()?, good.map(|row| row.case_id).collect());
        self.choices = Some(CollectedChoices { trace, measured, is_saved: true });
        Ok(())
    }

    pub fn save_choices(&mut self) -> Result<()> {
        let Some(mut choices) = self.choices.take_if(|it| !it.is_saved) else { return Ok(()) };
        self.writer.save_work_items(&choices.trace)?;
        self.caution_of_unused_settings(&choices.trace);
        choices.is_saved = true;
        self.choices = Some(choices);
        Ok(())
    }

    fn caution_of_unused_settings(&mut self, trace: &Trace) {
        for (variant, text) in self.writer.run().unused_setting_cautions(trace) {
            self.writer.caution(&variant, &text).inspect(|new| self.observer.warning(new));
        }
    }
}

impl EventSink for Recorder<'_> {
    fn emit(&mut self, event: RunEvent) {
        match event {
            RunEvent::Tracing { ranks } => self.observer.tracing(ranks),
            RunEvent::Launching { replicate, variant, ranks } => {
                self.observer.launching(replicate, variant, ranks)
            }
            RunEvent::WorkingOn { replicate, case } => {
                tracing::debug!(replicate, "case {}", case.key);
                self.observer.working_on(replicate, case)
            }
            RunEvent::Finished(case, outcome) => {
                self.observer.finished(case, &outcome.replicate);
                if let (Some(choices), Status::Ok) = (&mut self.choices, outcome.replicate.status) {
                    choices.measured.insert(case.id);
                }
                self.unsaved.push(*outcome);
            }
            RunEvent::Chosen(case, items) => {
                if let Some(choices) = self.choices.as_mut().filter(|_| !items.is_empty()) {
                    choices.trace.entry(case).or_default().items = items;
                    choices.is_saved = false;
                }
            }
            RunEvent::Used { variant, by_node, cautions } => {
                self.writer.record_used(variant, &by_node);
                let new = cautions.iter().filter_map(|text| self.writer.caution(variant, text));
                new.for_each(|text| self.observer.warning(&text));
            }
            RunEvent::Load(load) => {
                let rows = self.unsaved.iter_mut().map(|outcome| &mut outcome.replicate);
                rows.filter(|row| row.elapsed_ms.is_none()).for_each(|row| row.set_load(load));
            }
            RunEvent::LaunchEnded(startups, devices) => {
                self.unsaved_launch = Some((startups, devices))
            }
            RunEvent::Soaked(records) => {
                self.observer.soaking(&records);
                self.unsaved_soak = records;
            }
            RunEvent::Closing { number, client, may_overlap } => {
                self.closer.close(number, *client, may_overlap);
                self.report_closing();
            }
            RunEvent::Retrying(text) => self.observer.warning(&text),
            RunEvent::Warning(text) => {
                self.observer.warning(&text);
                self.writer.warn(text);
            }
        }
    }

    fn save(&mut self) -> Result<()> {
        let unsaved = std::mem::take(&mut self.unsaved);
        stopwatch::during(RunPhase::Saving, || {
            self.writer.append(&unsaved)?;
            self.writer.save_soak(std::mem::take(&mut self.unsaved_soak))?;
            let Some((startups, devices)) = self.unsaved_launch.take() else { return Ok(()) };
            self.writer.run().append_launch(&startups, devices, self.writer.redactor())
        })
    }

    fn wants(&self, case: CaseId, replicate: u32) -> bool {
        self.writer.wants(case, replicate)
    }

    fn lacks_choice(&self, case: CaseId) -> bool {
        let lacks =
            |it: &CollectedChoices| it.measured.contains(&case) && !it.trace.contains_key(&case);
        self.choices.as_ref().is_some_and(lacks)
    }

    fn next_launch(&mut self, profiling: Profiling) -> Result<LaunchFiles> {
        let number = self.writer.next_launch();
        self.writer.run().append_time_spent(&stopwatch::begin_launch(number))?;
        let profiles = match profiling {
            Profiling::Off => Profiles::None,
            Profiling::On { keep: false } => Profiles::Temporary,
            Profiling::On { keep: true } => Profiles::Kept(self.writer.profile_folder(number)?),
        };
        let log = LaunchLog::new(self.writer.log_path(number), self.writer.redactor().clone());
        tracing::info!("launch {number}");
        Ok(LaunchFiles { number, log, profiles, previous: self.closer.take_last() })
    }
}
