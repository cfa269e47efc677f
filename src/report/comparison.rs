//! The answer of a run that compares variants, submissions or formulations.

use std::borrow::Cow;

use serde::Serialize;

use super::naming;
use super::table::{TextTable, cell};
use super::view::View;
use crate::analysis::CaseSummary;
use crate::analysis::best::BestRange;
use crate::analysis::diff::Measured;
use crate::analysis::gains::{self, Gain};
use crate::model::text;
use crate::model::units::factor;
use crate::store::Manifest;

/// If more variants than this show no significant difference, they share one line.
const MOST_EQUAL_LISTED: usize = 2;

#[derive(Serialize)]
pub struct Answer {
    /// "linear is faster than batched".
    pub claim: String,
    pub grounds: String,
}

/// The cases that can win: a variant's own settings were used in them.
pub fn competing<'a>(view: &'a View) -> Cow<'a, [Measured]> {
    let can_win = |case| view.run.manifest.can_win(case);
    if view.cases.iter().all(can_win) {
        return view.measured().into();
    }
    let all = view.measured().iter().zip(view.cases);
    all.filter(|(_, case)| can_win(case)).map(|(measured, _)| measured.clone()).collect()
}

pub fn answers(view: &View) -> Vec<Answer> {
    let manifest = &view.run.manifest;
    let gains =
        gains::all(view.cases, &competing(view), manifest.baselines(), manifest.threshold());
    let mut answers = Vec::new();
    for group in gains.chunk_by(|a, b| a.baseline == b.baseline) {
        let (mut listed, mut equal): (Vec<_>, Vec<_>) =
            group.iter().partition(|gain| gain.significant != Some([0, 0]));
        if equal.len() <= MOST_EQUAL_LISTED {
            listed.append(&mut equal);
        }
        answers.extend(
            listed.iter().map(|gain| Answer { claim: claim(gain), grounds: grounds(gain, view) }),
        );
        if let [most, .., least] = equal[..] {
            let [least, most] = [least, most].map(|gain| factor(gain.mean_speedup));
            let other = if listed.is_empty() { "" } else { " other" };
            answers.push(Answer {
                claim: format!(
                    "{}{other} variants do not differ significantly from {}",
                    equal.len(),
                    group[0].baseline
                ),
                grounds: format!("Their mean speedups are from {least} to {most}."),
            });
        }
    }
    answers
}

fn claim(Gain { contender, baseline, significant, cases, .. }: &Gain) -> String {
    let extent = |count: usize| if 2 * count < cases.len() { " in some cases" } else { "" };
    match significant {
        None => format!("{contender} against {baseline}"),
        Some([0, 0]) => format!("{contender} does not differ significantly from {baseline}"),
        Some([count, 0]) => format!("{contender} is faster than {baseline}{}", extent(*count)),
        Some([0, count]) => format!("{contender} is slower than {baseline}{}", extent(*count)),
        Some(_) => {
            format!("{contender} is faster than {baseline} in some cases and slower in others")
        }
    }
}

fn grounds(gain: &Gain, view: &View) -> String {
    let varying = naming::varying(gain.cases.iter().map(|case| &case.key));
    let end = |case: &CaseSummary| {
        let speedup = factor(case.figures.speedup.unwrap_or_default());
        format!("{speedup} ({})", view.naming().label(&case.key, &varying))
    };
    let mean = factor(gain.mean_speedup);
    let speedup = match gain.cases[..] {
        [least, .., most] => {
            format!("Geometric mean speedup {mean}, from {} to {}.", end(least), end(most))
        }
        _ => format!("Speedup {mean}."),
    };
    let cases = text::count(gain.cases.len(), "case");
    let noise = match gain.significant {
        None => "One replicate is too few to test that.".into(),
        Some([0, 0]) => "No difference is significant.".into(),
        Some([count, 0] | [0, count]) => format!("Significant in {count} of {cases}."),
        Some([faster, slower]) => {
            format!("Of {cases}, {faster} are significantly faster and {slower} slower.")
        }
    };
    let is_verified = gain.cases.iter().all(|case| case.figures.verified);
    format!("{speedup} {noise}{}", if is_verified { "" } else { " Its results are not verified." })
}

/// The fastest variant in each range of sizes.
pub fn best(ranges: &[BestRange], view: &View) -> TextTable {
    let varying = naming::varying(ranges.iter().map(|range| &range.key));
    let rows = ranges.iter().map(|BestRange { key, figures }| {
        let contenders = shlex::split(&figures.contenders).unwrap_or_default();
        let winner = match (&figures.winner, &contenders[..]) {
            (Some(winner), _) => winner.clone(),
            (None, [only]) => format!("{only}, as no other has figures"),
            (None, _) => format!("undecided: {}", contenders.join("; ")),
        };
        let sizes = key.if_sized(naming::size_range(figures.from_bytes, figures.to_bytes));
        let label = view.naming().label(key, &varying);
        [
            label,
            sizes.unwrap_or_default(),
            winner,
            cell(figures.speedup, factor),
            figures.baseline.clone(),
        ]
    });
    TextTable::new(["Series", ">Message sizes", "Fastest", ">Speedup", "Over"], rows)
}

/// What each variant is.
pub fn variants(manifest: &Manifest) -> TextTable {
    let rows = manifest.variants.iter().map(|variant| {
        let settings = variant.env.iter().map(|(name, value)| format!("{name}={value}"));
        let words = settings.chain(variant.command.iter().flatten().cloned());
        let baseline = if variant.baseline == variant.name { "itself" } else { &variant.baseline };
        [variant.name.clone(), variant.backend.clone(), baseline.into(), text::join(words, " ")]
    });
    TextTable::new(["Variant", "Back end", "Baseline", "Variables and command"], rows)
}
