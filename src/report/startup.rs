//! Start-up as tables: of one run, and of a diff.

use super::table::{TextTable, cell};
use crate::analysis::startup::{GroupStartup, StartupChange};
use crate::analysis::stats;
use crate::model::units::{rough_size, rough_time};
use crate::model::{DEFAULT_VARIANT, StartupFigure, Verdict};
use crate::store::Run;

const MOST_ROWS: usize = 20;

fn title(figure: StartupFigure) -> &'static str {
    match figure {
        StartupFigure::InitUs => "Making the communicator",
        StartupFigure::FirstCallUs => "First call",
        StartupFigure::DeviceMemoryBytes => "Device memory",
        StartupFigure::HostMemoryBytes => "Host memory",
    }
}

fn shown(figure: StartupFigure, value: f64) -> String {
    if figure.is_time() { rough_time(value) } else { rough_size(value as u64) }
}

fn variant(name: &str) -> String {
    if name == DEFAULT_VARIANT { String::new() } else { name.into() }
}

/// A row for each group. If they do not fit, those that are slowest to make come first.
pub fn table(run: &Run) -> TextTable {
    // A damaged file is among the cautions.
    let rows = run.startups().unwrap_or_default();
    let median = |group: &GroupStartup, figure| stats::median(group.values(figure));
    let mut groups = GroupStartup::all(&rows);
    if groups.len() > MOST_ROWS {
        let init_us = |group: &_| median(group, StartupFigure::InitUs).unwrap_or(0.0) as u64;
        groups.sort_by_cached_key(|group| std::cmp::Reverse(init_us(group)));
    }
    let rows = groups.iter().map(|group| {
        let row = group.first();
        let figures = StartupFigure::ALL
            .map(|figure| cell(median(group, figure), |value| shown(figure, value)));
        [&[variant(&row.variant), row.num_devices.to_string(), row.ranks.clone()], &figures[..]]
            .concat()
    });
    let figures = StartupFigure::ALL.map(|figure| format!(">{}", title(figure)));
    let headings = ["Variant", ">Devices", "Ranks"].into_iter();
    TextTable::new(headings.chain(figures.iter().map(String::as_str)), rows).at_most(MOST_ROWS)
}

/// `None` if nothing was compared.
pub fn summary(changes: &[StartupChange]) -> Option<String> {
    let sentence = match changes.iter().map(|change| change.verdict).min()? {
        Verdict::Regression => "Start-up costs more. That does not change the exit code.",
        Verdict::Unchanged => "Start-up has no large change.",
        _ if changes.iter().all(|it| it.verdict != Verdict::Inconclusive) => "Start-up costs less.",
        _ => "Start-up has changed, but the replicates do not confirm all of it.",
    };
    Some(sentence.into())
}

/// Those that changed come first.
pub fn changes<'a>(changes: impl Iterator<Item = &'a StartupChange>) -> TextTable {
    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|change| change.verdict);
    let rows = changes.into_iter().map(|change| {
        let [old, new] = [change.old, change.new].map(|value| shown(change.figure, value));
        let verdict = match change.verdict {
            Verdict::Regression if change.figure.is_time() => "slower",
            Verdict::Improvement if change.figure.is_time() => "faster",
            Verdict::Regression => "larger",
            Verdict::Improvement => "smaller",
            Verdict::Inconclusive => "not confirmed",
            _ => "no large change",
        };
        let figure = title(change.figure).into();
        [figure, variant(&change.variant), change.ranks.clone(), old, new, verdict.into()]
    });
    TextTable::new(["Start-up", "Variant", "Ranks", ">Old", ">New", "Verdict"], rows)
        .at_most(MOST_ROWS)
}
