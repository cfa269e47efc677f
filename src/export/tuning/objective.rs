//! One figure for a whole variant: the time of the job's calls, or the mean of all cases.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::study::{Study, series_title};
use crate::analysis::diff::{self, Measured, Options};
use crate::analysis::job::{PriceList, selected_calls};
use crate::analysis::{CaseSummary, stats};
use crate::error::{Error, Result};
use crate::model::units::{exact_size, percent_change, rough_time};
use crate::model::{CaseId, Selector, Status, Verdict};
use crate::plan::Variant;

/// What a setting is judged by.
pub struct Objective<'a> {
    pub study: &'a Study<'a>,
    /// Cases of the baseline, each with its calls in a step of the job.
    pub cases: Vec<(&'a CaseSummary, f64)>,
    /// Without a job, every case counts alike in a geometric mean.
    pub has_job: bool,
    measured: HashMap<CaseId, Measured>,
}

impl<'a> Objective<'a> {
    pub fn new(study: &'a Study<'a>, selector: &Selector) -> Result<Self> {
        let (run, baseline) = (study.run, &study.baseline.name);
        let own = study.cases.iter().copied().filter(|case| case.key.variant == *baseline);
        let job = selected_calls(&study.plan.job(), selector);
        let mut cases = Vec::new();
        if job.is_empty() {
            let is_timed = |it: &&CaseSummary| {
                it.figures.status == Status::Ok && it.figures.median_us > Some(0.0)
            };
            cases.extend(own.filter(is_timed).map(|case| (case, 1.0)));
        } else {
            let lists = PriceList::all(own, &run.replicates, &run.manifest.grid_shape);
            for call in &job {
                let price = lists[0].price(call).map_err(|why| why.to_string());
                let case = price.and_then(|price| {
                    study.in_variant(&price.key, baseline).ok_or("its size was not measured".into())
                });
                let unknown =
                    |why| format!("the job's {} has no time in {baseline}: {why}", call.title());
                cases.push((case.map_err(|why| Error::Input(unknown(why)))?, call.per_step));
            }
        }
        if cases.is_empty() {
            return Err(Error::Input(format!("{baseline} has no time to compare with")));
        }
        let all =
            Measured::all(study.cases.iter().map(|&case| case.clone()).collect(), &run.replicates);
        let measured = all.into_iter().map(|case| (case.id, case)).collect();
        Ok(Self { study, cases, has_job: !job.is_empty(), measured })
    }

    /// The objective as one case, with a time for each replicate that all cases have. `None` if
    /// the variant lacks a case. Where its setting was not used, a loss counts and a gain does not.
    pub fn score(&self, variant: &Variant) -> Option<Measured> {
        let mut by_replicate = BTreeMap::<u32, Vec<f64>>::new();
        for (own, per_step) in &self.cases {
            let case = self.study.in_variant(&own.key, &variant.name)?;
            let is_credited = self.study.run.manifest.can_win(case)
                || case.figures.median_us > own.figures.median_us;
            let counted = if is_credited { case } else { own };
            for &(replicate, us) in &self.measured[&counted.case_id].times_us {
                by_replicate.entry(replicate).or_default().push(us * per_step);
            }
        }
        let whole = by_replicate.into_iter().filter(|(_, times)| times.len() == self.cases.len());
        let times_us = Vec::from_iter(whole.filter_map(|(replicate, times)| {
            let us = if self.has_job { times.iter().sum() } else { stats::geometric_mean(&times)? };
            Some((replicate, us))
        }));
        let median_us = stats::median(times_us.iter().map(|&(_, us)| us));
        let first = self.measured[&self.cases[0].0.case_id].clone();
        Some(Measured { times_us, median_us, tails_us: Default::default(), ..first })
    }

    pub fn beats(&self, baseline: &Measured, score: &Measured) -> bool {
        let options =
            Options { threshold: self.study.run.manifest.threshold(), ..Options::default() };
        let sides = [baseline, score].map(std::slice::from_ref);
        sides.iter().all(|side| side[0].times_us.len() > 1)
            && diff::compare_paired(sides, &options)
                .is_ok_and(|it| it.count(Verdict::Improvement) > 0)
    }

    /// A line for each size at which another variant had a lower median.
    pub fn losses(&self, setting: &Variant) -> Vec<String> {
        const LEAST_SHOWN_PERCENT: f64 = 1.0;
        let (study, mut lines, mut seen) = (self.study, Vec::new(), BTreeSet::new());
        let us = |case: &CaseSummary| case.figures.median_us.unwrap_or(f64::INFINITY);
        let mut title = String::new();
        for (own, _) in self.cases.iter().filter(|(own, _)| seen.insert(own.case_id)) {
            let all = [&study.baseline].into_iter().chain(&study.contenders);
            let all = all.filter_map(|variant| study.in_variant(&own.key, &variant.name));
            let best = all
                .filter(|it| study.run.manifest.can_win(it))
                .min_by(|a, b| us(a).total_cmp(&us(b)));
            let Some((case, best)) = study.in_variant(&own.key, &setting.name).zip(best) else {
                continue;
            };
            let loss = 100.0 * (us(case) / us(best) - 1.0);
            if loss >= LEAST_SHOWN_PERCENT {
                if std::mem::replace(&mut title, series_title(&own.key)) != title {
                    lines.push(format!("  {title}"));
                }
                let size = own.key.if_sized(exact_size(own.key.message_bytes)).unwrap_or_default();
                let (loss, times) =
                    (percent_change(loss), [case, best].map(|it| rough_time(us(it))));
                lines.push(format!(
                    "    {size:>9} {loss:>6}  {} against {} with {}",
                    times[0], times[1], best.key.variant
                ));
            }
        }
        let heading = match lines.is_empty() {
            true => "At every size it is within 1% of the best variant for that size.",
            false => {
                "What it loses against the best variant for each size, where that is 1% or more:"
            }
        };
        [vec![heading.into()], lines].concat()
    }
}
