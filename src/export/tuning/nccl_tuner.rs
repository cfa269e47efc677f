//! The configuration file of NCCL's example tuner plugin.
//!
//! The plugin gives one channel to every call that matches no rule, and a rule must name an
//! algorithm and a protocol. So the file covers every call, unless that default has been changed.

use std::collections::BTreeMap;
use std::path::Path;

use super::check_plan;
use super::deployment::Deployment;
use super::rule::{RuleChoice, RuleShape, TunerRule};
use super::rules::TunerRules;
use super::study::{Study, comment};
use super::winner::{FORCING_VARIABLES, is_unforced};
use crate::backend::nccl;
use crate::error::{Error, Result};
use crate::export::Chosen;
use crate::model::text;
use crate::model::units::{exact_size, factor};

const PLUGIN: &str = "libnccl-tuner-example.so";
const PATCH: &str = "`*nChannels = 1;` changed to `*nChannels = 0;` in plugin.c";
/// The plugin reads 255 bytes at a time, and would take the rest of a longer comment for a rule.
const LONGEST_LINE: usize = 250;
/// Where nothing was measured, LL up to this size and Simple above it.
const LARGEST_FOR_LL: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum RuleCoverage {
    /// For the plugin as NVIDIA ships it.
    EveryCall,
    /// For a plugin that leaves other calls to NCCL.
    WinnersOnly,
}

/// `path` is where every node will find the file.
pub fn deployment(chosen: &[Chosen], path: &Path, coverage: RuleCoverage) -> Result<Deployment> {
    if chosen.iter().all(|one| one.case.figures.backend != "nccl") {
        return Err(Error::Input("a tuner file needs a run on the nccl back end".into()));
    }
    let study = Study::new(chosen, is_unforced).map_err(Error::Input)?;
    let (rules, baseline) = (TunerRules::new(&study)?, &study.baseline.name);
    let mut warnings = Vec::from_iter(study.warnings.iter().cloned().chain(rules.omissions()));
    if rules.winners.is_empty() {
        let causes = text::join(warnings.iter().map(|warning| format!("\n  {warning}")), "");
        return Err(Error::Input(format!(
            "no choice is both significantly faster than {baseline} and traced, so nothing was \
             written. Run without the plugin, or measure with more replicates.{causes}"
        )));
    }
    if !study.node(baseline).is_some_and(is_unforced) {
        warnings.push("every variant forces a choice, so none was compared with NCCL's own".into());
    }

    let winners = Vec::from_iter(
        rules.winners.iter().map(|(rule, speedups)| (rule, describe(rule, *speedups))),
    );
    let mut lines = vec![
        comment(&format!(
            "For NCCL's example tuner plugin, from collplan run {}.",
            study.run.manifest.run_id
        )),
        comment("The job must not set NCCL_ALGO or NCCL_PROTO, which rule out other choices."),
        comment(
            "op,from_bytes,to_bytes,algorithm,protocol,channels,nodes,ranks,pipelined,registered",
        ),
        comment("0 channels keeps NCCL's count. In the fields after it, -1 matches any."),
    ];
    lines.extend(
        study.run.manifest.note.iter().map(|note| comment(&format!("The run is a {note}."))),
    );
    lines.extend(winners.iter().flat_map(|(rule, words)| [comment(words), rule.to_string()]));
    let mut summary =
        vec![format!("{} faster than {baseline}:", text::count(winners.len(), "rule"))];
    summary.extend(winners.iter().map(|(_, words)| format!("  {words}")));
    match coverage {
        RuleCoverage::WinnersOnly => {
            let need = format!(
                "The plugin must be built with {PATCH}, or all other calls get one channel."
            );
            lines.insert(1, comment(&need));
            summary.push(need);
        }
        RuleCoverage::EveryCall => {
            lines.push(comment("Not winners: a call without a rule would get one channel. These repeat NCCL's own choices."));
            lines.extend(rules.own.iter().map(ToString::to_string));
            lines.push(comment("Not measured: all other calls."));
            lines.extend(last_rules().map(|rule| rule.to_string()));
            summary.extend([
                "The plugin gives one channel to a call without a rule. So further rules repeat NCCL's".into(),
                "own choices where they were measured, and give all other calls Ring. To leave those to NCCL,".into(),
                format!("build it with {PATCH}, and export with --winners-only."),
            ]);
        }
    }
    lines.iter_mut().for_each(|line| line.truncate(line.floor_char_boundary(LONGEST_LINE)));

    let (mut plan, mut untuned) = (study.plan.clone(), study.baseline.clone());
    let forces = |name: &String| FORCING_VARIABLES.contains(&name.as_str());
    [&mut plan.env, &mut untuned.env]
        .into_iter()
        .for_each(|env| env.retain(|name, _| !forces(name)));
    let variables = BTreeMap::from([
        ("NCCL_TUNER_PLUGIN".to_owned(), PLUGIN.to_owned()),
        ("NCCL_TUNER_CONFIG_FILE".to_owned(), path.display().to_string()),
    ]);
    summary.push(format!("Every node needs the file, and {PLUGIN} in LD_LIBRARY_PATH."));
    let tuned = untuned.env.clone().into_iter().chain(variables).collect();
    let check_plan = Some(check_plan::text(&plan, &untuned, tuned));
    Ok(Deployment { file: lines.join("\n"), summary, warnings, check_plan })
}

/// "allreduce, 8 ranks on 1 node, 1 KiB to 64 KiB: tree/ll, 1.20x to 1.45x".
fn describe(TunerRule { shape, sizes, choice }: &TunerRule, speedups: Option<[f64; 2]>) -> String {
    let range = |[from, to]: [String; 2]| if from == to { from } else { format!("{from} to {to}") };
    let mut words = format!("{}, {}", shape.op, text::count(shape.ranks.unwrap_or(0), "rank"));
    words.extend(shape.nodes.map(|nodes| format!(" on {}", text::count(nodes, "node"))));
    words.extend((shape.is_registered == Some(true)).then_some(", registered or in a graph"));
    words +=
        &format!(", {}: {}/{}", range(sizes.map(exact_size)), choice.algorithm, choice.protocol);
    words.extend(
        (choice.channels > 0).then(|| format!(" on {}", text::count(choice.channels, "channel"))),
    );
    words.extend(speedups.map(|ends| format!(", {}", range(ends.map(factor)))));
    words
}

/// Every op has Ring with Simple, so the second rule also takes what LL cannot.
fn last_rules() -> impl Iterator<Item = TunerRule> {
    nccl::TUNED_OPS.into_iter().flat_map(|(_, op)| {
        [("ll", LARGEST_FOR_LL), ("simple", u64::MAX)].map(|(protocol, to)| TunerRule {
            shape: RuleShape { op, nodes: None, ranks: None, is_registered: None },
            sizes: [0, to],
            choice: RuleChoice { algorithm: "ring", protocol, channels: 0 },
        })
    })
}
