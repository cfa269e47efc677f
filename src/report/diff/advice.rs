//! In words: what a diff rules out, what it could have found, and what to run next.

use super::{Compared, Diff};
use crate::analysis::diff::{
    Comparison, Design, LARGE_FROM_BYTES, LEAST_RUNS, Sensitivity, Threshold,
};
use crate::model::units::{exact_size, percent_change};
use crate::model::{Verdict, text};
use crate::store;

/// The replicates that a plan has by default.
const USUAL_REPLICATES: usize = 5;

/// How to confirm or clear the suspect cases, if there are any.
pub fn settle(diff: &Diff) -> Option<String> {
    let Diff { comparison, old, new, .. } = diff;
    let Sensitivity { design, new_replicates, .. } = comparison.sensitivity;
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let named =
        |run: &Compared| quoted(&text::join([&run.directory].into_iter().chain(&run.variant), ":"));
    let again =
        format!("collplan run {}", quoted(&format!("{}/{}", new.directory, store::RESOLVED)));
    let what = match design {
        _ if new.is_imported => {
            "launch the benchmark five times on each side, and import each side's logs together: \
             collplan import LOG..."
                .into()
        }
        Design::Paired => format!("measure more rounds: {again} --set replicates=auto"),
        Design::Separate => {
            let more = format!(" --set replicates={USUAL_REPLICATES}");
            let more = if new_replicates < USUAL_REPLICATES { &more } else { "" };
            format!("measure again: {again}{more} --baseline {}", named(old))
        }
    };
    (comparison.count(Verdict::Suspect) > 0).then(|| format!("To settle the suspect cases, {what}"))
}

/// Where nothing was found: the largest change, which may be chance.
pub fn unconfirmed(comparison: &Comparison) -> Option<String> {
    let open = comparison.cases.iter().filter(|case| case.verdict == Verdict::Inconclusive);
    let changes = open.filter_map(|case| Some((case.figures.change_percent?, case)));
    let factor = |percent: f64| (percent / 100.0).ln_1p().abs();
    let (percent, case) = changes.max_by(|a, b| factor(a.0).total_cmp(&factor(b.0)))?;
    (comparison.findings.is_empty() && percent.abs() > comparison.threshold_percent).then(|| {
        format!(
            "The largest change is within the noise: {} at {}.",
            percent_change(percent),
            case.key
        )
    })
}

pub fn sensitivity(comparison: &Comparison) -> Vec<String> {
    let own = &comparison.sensitivity;
    let is_open = comparison.count(Verdict::Inconclusive) > 0;
    let lines = [
        ruled_out(own, comparison.findings.is_empty()).filter(|_| is_open),
        detectable(own),
        replicates(own, Threshold { percent: comparison.threshold_percent }).filter(|_| is_open),
        screened(own),
        (own.earlier_runs > 0).then(|| {
            format!("The noise between runs is from {} passing runs of the plan.", own.earlier_runs)
        }),
    ];
    lines.into_iter().flatten().collect()
}

/// "12% below 2 MiB, or 5% from 2 MiB".
fn listed<const N: usize>(parts: [(Option<f64>, &str); N]) -> Option<String> {
    let known = parts.into_iter().filter_map(|(percent, place)| {
        let percent = percent?;
        Some(if percent < 9.95 {
            format!("{}% {place}", (percent * 10.0).ceil() / 10.0)
        } else {
            format!("{:.0}% {place}", percent.ceil())
        })
    });
    Some(text::join(known, ", or ")).filter(|list| !list.is_empty())
}

fn ruled_out(own: &Sensitivity, is_everywhere: bool) -> Option<String> {
    let [small, large] =
        ["below", "from"].map(|it| format!("{it} {}", exact_size(LARGE_FROM_BYTES)));
    // Four sizes that start below the limit may end above it.
    let small = if own.ruled_out_large_percent.is_some() { small } else { "anywhere".into() };
    let bounds =
        listed([(own.ruled_out_small_percent, &small), (own.ruled_out_large_percent, &large)])?;
    let place = if is_everywhere { "" } else { " outside the findings" };
    Some(format!("Ruled out{place}: four adjacent sizes slower by more than {bounds}."))
}

fn detectable(own: &Sensitivity) -> Option<String> {
    let Sensitivity { old_replicates: old, new_replicates: new, .. } = own;
    let slowdowns = listed([
        (own.sizes_percent, "on four adjacent sizes alone"),
        (own.series_percent, "on a whole series"),
        (own.run_percent.filter(|&run| Some(run) != own.series_percent), "on the whole run"),
    ])?;
    Some(format!("With {old} and {new} replicates, a slowdown typically shows from {slowdowns}."))
}

/// More replicates are advised only as far as they are known to help.
fn replicates(own: &Sensitivity, threshold: Threshold) -> Option<String> {
    let wanted = threshold.doubled().percent;
    if let Some(count) = own.replicates_needed {
        return Some(format!("To show {wanted}%, run about {count} replicates a side."));
    }
    let is_coarse =
        own.series_percent?.max(own.sizes_percent.unwrap_or(0.0)) > wanted && wanted > 0.0;
    is_coarse.then(|| match own.design {
        Design::Paired => format!("These times are too noisy to show {wanted}%."),
        Design::Separate if own.earlier_runs > 0 => format!(
            "More replicates may not show {wanted}%, because whole runs differ too. Variants of \
             one run take turns, and can."
        ),
        Design::Separate => format!(
            "More replicates may not show {wanted}%, because whole runs differ too. {LEAST_RUNS} \
             runs of the unchanged setup show by how much."
        ),
    })
}

fn screened(own: &Sensitivity) -> Option<String> {
    (own.screened_cases > 0).then(|| {
        let large = exact_size(LARGE_FROM_BYTES);
        format!(
            "This is only a screening of the {} with one old replicate, and rules nothing out. On \
             a smooth curve it flags four adjacent sizes from about 15% below {large} and 5% from \
             {large}. Three replicates a side make it a test.",
            text::count(own.screened_cases, "case")
        )
    })
}
