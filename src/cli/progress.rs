//! The progress of a run: a bar with the time left on a terminal, and plain lines elsewhere.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::output;
use crate::matrix::Case;
use crate::model::{DEFAULT_VARIANT, ReplicateRow, SoakRecord, Status, text};
use crate::plan::{Plan, Replicates};
use crate::runner::{Observer, PreparedRun};
use crate::store::Writer;

/// Without a terminal, a line is printed at least this often while cases finish.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub struct Progress {
    /// Hidden if standard error is not a terminal, but still counting.
    bar: ProgressBar,
    planned: u32,
    /// The last round before the next decision.
    replicates: u32,
    last_line: Instant,
    last_reason: String,
}

/// A case's rough share of the time: constant for small cases, by bytes for large ones.
fn weight(case: &Case) -> u64 {
    1 + (case.key.workload().arena_bytes() >> 20).min(1 << 20)
}

/// From the average rate of the whole run: the recent rate depends on the sizes being measured.
fn time_left(done: u64, all: u64, elapsed: Duration) -> String {
    if done == 0 {
        return "starting".into();
    }
    let seconds = elapsed.as_secs_f64() * all.saturating_sub(done) as f64 / done as f64;
    format!("{} left", humantime::format_duration(Duration::from_secs(seconds.ceil() as u64)))
}

fn wanted_rounds(case: &Case, writer: &Writer, last: u32) -> u64 {
    (1..=last).filter(|&round| writer.wants(case.id, round)).count() as u64
}

impl Progress {
    pub fn new(plan: &Plan, prepared: &PreparedRun, writer: &Writer) -> Self {
        let run = writer.run();
        let planned = run.manifest.replicates;
        let wanted = |case: &Case| wanted_rounds(case, writer, planned);
        let or_more = if plan.replicates == Replicates::Auto { " or more" } else { "" };
        output::say(&format!(
            "{} {} on {}: {} in {}{or_more}, {} skipped",
            if run.manifest.resumed.is_empty() { "running" } else { "resuming" },
            run.manifest.run_id,
            run.manifest.backend,
            text::count(prepared.runnable().filter(|case| wanted(case) > 0).count(), "case"),
            text::count(planned, "replicate"),
            prepared.skipped().count(),
        ));
        if let Some(each) = plan.soak {
            let launches = prepared.matrices().map(|matrix| matrix.round(1).len() as u32);
            output::say(&super::plan::soak_time(each, u64::from(launches.sum::<u32>() * planned)));
        }
        run.manifest.cautions.iter().for_each(|caution| output::warn(caution));
        run.manifest.note.iter().for_each(|note| output::warn(&format!("this run is a {note}")));

        let bar = if std::io::stderr().is_terminal() {
            ProgressBar::new(0)
        } else {
            ProgressBar::hidden()
        };
        bar.set_length(prepared.runnable().map(|case| weight(case) * wanted(case)).sum());
        let style = ProgressStyle::with_template("{bar:20} {percent:>3}% {left:<12} {wide_msg}")
            .expect("a fixed template");
        bar.set_style(style.with_key(
            "left",
            |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let _ = out.write_str(&time_left(
                    state.pos(),
                    state.len().unwrap_or(0),
                    state.elapsed(),
                ));
            },
        ));
        Self {
            bar,
            planned,
            replicates: planned,
            last_line: Instant::now(),
            last_reason: String::new(),
        }
    }

    /// Adds the further rounds that the writer now wants, up to the `last`.
    pub fn extend(&mut self, prepared: &PreparedRun, writer: &Writer, last: u32) {
        let wanted = prepared.runnable().map(|case| (case, wanted_rounds(case, writer, last)));
        let wanted = Vec::from_iter(wanted.filter(|&(_, rounds)| rounds > 0));
        self.bar.inc_length(wanted.iter().map(|(case, rounds)| weight(case) * rounds).sum());
        self.replicates = last;
        let series: BTreeSet<_> = wanted.iter().map(|(case, _)| case.key.series()).collect();
        let series = text::count(series.len(), "series");
        self.bar
            .suspend(|| output::say(&format!("measuring {series} further, to replicate {last}")));
    }

    fn line(&mut self, replicate: u32, what: &str) {
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let left = time_left(done, all, self.bar.elapsed());
        output::say(&format!("replicate {replicate}/{}: {what} ({left})", self.replicates));
        self.last_line = Instant::now();
    }
}

impl Observer for Progress {
    fn tracing(&mut self, ranks: &str) {
        self.bar.suspend(|| output::say(&format!("tracing ranks {ranks}, untimed")));
    }

    fn launching(&mut self, replicate: u32, variant: &str, ranks: &str) {
        // Further rounds can be hundreds, so they only get a line now and then.
        if self.bar.is_hidden() && replicate <= self.planned {
            let variant = if variant == DEFAULT_VARIANT { "" } else { &format!("{variant}, ") };
            self.line(replicate, &format!("{variant}ranks {ranks}"));
        }
    }

    fn working_on(&mut self, replicate: u32, case: &Case) {
        if !self.bar.is_hidden() {
            self.bar.set_message(format!("{replicate}/{} {}", self.replicates, case.key));
        } else if self.last_line.elapsed() > LONGEST_SILENCE {
            self.line(replicate, &case.key.to_string());
        }
    }

    fn finished(&mut self, case: &Case, row: &ReplicateRow) {
        self.bar.inc(weight(case));
        // Consecutive failures with the same reason are printed once.
        if row.status != Status::Ok && row.reason != self.last_reason {
            self.bar
                .suspend(|| output::say(&format!("{}: {}: {}", row.status, case.key, row.reason)));
        }
        self.last_reason.clone_from(&row.reason);
    }

    fn soaking(&mut self, records: &[SoakRecord]) {
        let Some(first) = records.first() else { return };
        let sum = |count: fn(&SoakRecord) -> u64| records.iter().map(count).sum::<u64>();
        let [done, all] = [first.elapsed_s, first.planned_s]
            .map(|seconds| humantime::format_duration(Duration::from_secs(seconds as u64)));
        let state = format!(
            "soaked {done} of {all}: {}, {} wrong, {}",
            text::count(sum(SoakRecord::calls), "call"),
            sum(SoakRecord::wrong_calls),
            text::count(sum(SoakRecord::stalls), "stall"),
        );
        if !self.bar.is_hidden() {
            // No case ends before the soak does, so the bar would stand still.
            self.bar
                .set_style(ProgressStyle::with_template("{wide_msg}").expect("a fixed template"));
            self.bar.set_message(format!("ranks {}: {state}", first.ranks));
        } else if self.last_line.elapsed() > LONGEST_SILENCE {
            output::say(&state);
            self.last_line = Instant::now();
        }
    }

    fn warning(&mut self, text: &str) {
        self.bar.suspend(|| output::warn(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
