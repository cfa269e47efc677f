//! The variants of one run that differ only in their variables, and their cases.

use std::collections::{BTreeSet, HashMap};

use crate::analysis::CaseSummary;
use crate::analysis::diff::Measured;
use crate::export::Chosen;
use crate::model::{CaseKey, Stack, Status, text};
use crate::plan::{Plan, Variant};
use crate::store::Run;

pub struct Study<'a> {
    pub run: &'a Run,
    pub plan: Plan,
    /// What the others must beat.
    pub baseline: Variant,
    /// Without the baseline.
    pub contenders: Vec<Variant>,
    /// Those that were chosen, of these variants.
    pub cases: Vec<&'a CaseSummary>,
    pub warnings: Vec<String>,
    by_key: HashMap<&'a CaseKey, &'a CaseSummary>,
}

impl<'a> Study<'a> {
    /// The baseline is the first of the chosen variants that is `preferred`, or else the first.
    pub fn new(chosen: &[Chosen<'a>], preferred: fn(&Stack) -> bool) -> Result<Self, String> {
        let [run] = Vec::from_iter(Chosen::runs(chosen))[..] else {
            return Err("settings are compared inside one run; name only one".into());
        };
        let names = BTreeSet::from_iter(chosen.iter().map(|one| &one.case.key.variant));
        if names.len() < 2 || run.manifest.import.is_some() {
            return Err("this needs a run of a plan that compares settings, with an [env_sweep] \
                        or several [[variant]] tables"
                .into());
        }
        if chosen.iter().all(|one| one.case.figures.replicates < 2) {
            return Err("one replicate cannot show a winner; run the plan with two or more".into());
        }
        let plan = run.plan().map_err(|error| error.to_string())?;
        let mut variants = plan.all_variants();
        variants.retain(|variant| names.contains(&variant.name) && variant.external.is_none());
        let is_preferred = |it: &Variant| node(run, &it.name).is_some_and(preferred);
        let first = variants.iter().position(is_preferred).unwrap_or(0);
        if variants.is_empty() {
            return Err("outside commands have no settings to export".into());
        }
        let baseline = variants.remove(first);

        let manifest = &run.manifest;
        let mut warnings = manifest.cautions.clone();
        warnings.extend(manifest.note.iter().map(|note| format!("the run is a {note}")));
        if manifest.redacted {
            warnings.push(
                "the run is redacted: put back the paths, hosts and launcher arguments in the \
                 file and in the check plan"
                    .into(),
            );
        }
        let wrong = run.replicates.iter().filter(|row| row.status == Status::Wrong);
        let wrong = BTreeSet::from_iter(wrong.map(|row| row.case_id));
        let wrong = run.cases.iter().filter(|case| wrong.contains(&case.id));
        let wrong = BTreeSet::from_iter(wrong.map(|case| &case.key.variant));
        if wrong.contains(&baseline.name) {
            return Err(format!(
                "the baseline {} gave a wrong result, so nothing was written; choose other \
                 variants with --where",
                baseline.name
            ));
        }
        let mut leave_out = |why: &str, is_out: &dyn Fn(&Variant) -> bool| {
            let out = text::some_of(
                variants.extract_if(.., |it| is_out(it)).map(|it| it.name).collect::<Vec<_>>(),
            );
            warnings.extend((!out.is_empty()).then(|| format!("left out, {why}: {out}")));
        };
        leave_out("for a wrong result", &|variant| wrong.contains(&variant.name));
        let why = format!("as more than variables differ from {}", baseline.name);
        leave_out(&why, &|variant| {
            let Variant { name, env, baseline: own, .. } = baseline.clone();
            Variant { name, env, baseline: own, ..variant.clone() } != baseline
        });
        if variants.is_empty() {
            let causes = text::join(warnings.iter().map(|warning| format!("\n  {warning}")), "");
            return Err(format!("no variant is left to compare with {}{causes}", baseline.name));
        }
        let kept = BTreeSet::from_iter(variants.iter().chain([&baseline]).map(|it| &it.name));
        let cases = chosen.iter().map(|one| one.case).filter(|it| kept.contains(&it.key.variant));
        let cases = Vec::from_iter(cases);
        let by_key = cases.iter().map(|&case| (&case.key, case)).collect();
        Ok(Self { run, plan, baseline, contenders: variants, cases, warnings, by_key })
    }

    pub fn node(&self, variant: &str) -> Option<&'a Stack> {
        node(self.run, variant)
    }

    /// The same case in another variant, if it is `ok` there.
    pub fn in_variant(&self, key: &CaseKey, variant: &str) -> Option<&'a CaseSummary> {
        let case = self.by_key.get(&CaseKey { variant: variant.into(), ..key.clone() })?;
        (case.figures.status == Status::Ok).then_some(case)
    }

    /// Those of the cases that can win, with their replicates.
    pub fn competing(&self) -> Vec<Measured> {
        let cases = self.cases.iter().filter(|case| self.run.manifest.can_win(case));
        Measured::all(cases.map(|&case| case.clone()).collect(), &self.run.replicates)
    }
}

fn node<'a>(run: &'a Run, variant: &str) -> Option<&'a Stack> {
    run.manifest.nodes.iter().find(|node| node.is_of(variant))
}

/// The series without its variant: "all_reduce bf16 sum, 8 ranks, event".
pub fn series_title(key: &CaseKey) -> String {
    CaseKey { variant: crate::model::DEFAULT_VARIANT.into(), ..key.clone() }.series_title()
}

/// The text as comment lines, whatever it holds.
pub fn comment(text: &str) -> String {
    format!("# {}", text::one_line(text))
}
