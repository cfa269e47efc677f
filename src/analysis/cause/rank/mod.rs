//! The cause `rank`: one rank or host is the slowest far more often than chance, and by a margin
//! that matters. A rank may be slow because it waits for another, so no sentence blames it.

mod leader;
mod leads;

use std::collections::{BTreeMap, BTreeSet};

use self::leader::{Contest, Leader, as_change, leaders};
use self::leads::Participant;
pub use self::leads::RankLeads;
use super::subject::{Subject, group_of, in_runs};
use crate::analysis::{CaseSummary, Series, stats};
use crate::model::{
    BenchMode, CaseId, CaseKey, CauseKind, DEFAULT_VARIANT, Explanation, Splits, Verdict, text,
};

/// The chance of naming one in a run, or in a finding, where all are alike.
const CHANCE_IN_RUN: f64 = 0.01;
const CHANCE_IN_FINDING: f64 = 0.05;
/// What matters in a single run: 15%, and more than the ranks' starts are apart anyway.
const LEAST_LEAD: f64 = 0.14;
const LEAST_GAP_US: f64 = 1.0;
/// Among fewer, the one that leaves the alignment first leads in every short call.
const FEWEST_FOR_SMALL_SIZES: usize = 4;
/// With fewer launches, a leader that may be chance is still worth a remark.
const USUAL_LAUNCHES: usize = 5;
const MOST_NAMED: usize = 4;

/// Whether all ranks have the same work.
fn is_symmetric(key: &CaseKey) -> bool {
    !key.op.has_root() && key.splits == Splits::Even
}

/// In kernel mode only the first rank of a communicator is timed.
fn has_all_ranks(key: &CaseKey) -> bool {
    key.bench_mode != BenchMode::Kernel
}

/// One participant over all the groups in which it is named.
struct Named<'a> {
    leader: Leader<'a>,
    cases: usize,
    variants: BTreeSet<&'a str>,
}

type AllNamed<'a> = BTreeMap<&'a Participant, Named<'a>>;

fn add<'a>(all: &mut AllNamed<'a>, leader: Leader<'a>, cases: usize, variant: &'a str) {
    if let Some(named) = all.get_mut(leader.participant) {
        named.leader.merge(leader);
        named.cases += cases;
        named.variants.insert(variant);
    } else {
        all.insert(leader.participant, Named { leader, cases, variants: [variant].into() });
    }
}

fn worst(all: AllNamed<'_>) -> impl Iterator<Item = Named<'_>> {
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by(|a, b| b.leader.lead().total_cmp(&a.leader.lead()));
    all.into_iter().take(MOST_NAMED)
}

fn leads_mostly(leader: &Leader) -> bool {
    2 * leader.launches_led > leader.launches
}

/// The slowest ranks and hosts of a single run.
pub fn of_run(series: &[Series], leads: &RankLeads, explanation: &mut Explanation) {
    let contest = |case: &&CaseSummary| {
        let launches = leads.of(case.case_id);
        let is_contest = case.figures.median_us.is_some() && launches.first()?.participants > 1;
        is_contest.then_some(Contest {
            launches,
            least_lead: LEAST_LEAD,
            least_gap_us: LEAST_GAP_US,
        })
    };
    let mut groups = BTreeMap::<_, Vec<Vec<Contest>>>::new();
    for one in series.iter().filter(|it| is_symmetric(&it.key) && has_all_ranks(&it.key)) {
        let cases = Vec::from_iter(one.cases.iter().filter_map(contest));
        if !cases.is_empty() {
            groups.entry((&*one.key.variant, group_of(&one.key))).or_default().push(cases);
        }
    }
    let chance = CHANCE_IN_RUN / groups.len() as f64;
    let mut all = AllNamed::new();
    for (&(variant, _), series) in &groups {
        let slowest = slowest_of_group(series, chance);
        let mut cases_led = BTreeMap::<_, Vec<Contest>>::new();
        for case in series.iter().flatten().filter(|_| !slowest.is_empty()) {
            let own = leaders(&[*case]).into_iter().filter(leads_mostly);
            for leader in own.filter(|leader| slowest.contains(leader.participant)) {
                cases_led.entry(leader.participant).or_default().push(*case);
            }
        }
        for (participant, cases) in cases_led {
            let own = leaders(&cases).into_iter().find(|it| it.participant == participant);
            own.into_iter().for_each(|leader| add(&mut all, leader, cases.len(), variant));
        }
    }
    for Named { leader, cases, variants } in worst(all) {
        let variants = match variants == [DEFAULT_VARIANT].into() {
            true => String::new(),
            false => format!(" of {}", text::some_of(variants)),
        };
        let sentence =
            format!("{}, in {}{variants}.", leader.claim(""), text::count(cases, "case"));
        explanation.name(CauseKind::Rank, sentence);
    }
}

/// Tests the whole group, each series and each case, with a third of the `chance` for each level.
fn slowest_of_group<'a>(series: &[Vec<Contest<'a>>], chance: f64) -> BTreeSet<&'a Participant> {
    let series = series.iter().map(|cases| match cases[0].launches[0].participants {
        FEWEST_FOR_SMALL_SIZES.. => &cases[..],
        _ => &cases[cases.len() - 1..],
    });
    let series = Vec::from_iter(series);
    let cases = series.concat();
    let levels = [vec![&cases[..]], series, cases.chunks(1).collect()];
    let each = levels.iter().flat_map(|sets| {
        let chance = chance / (levels.len() * sets.len()) as f64;
        let all = sets.iter().flat_map(|cases| leaders(cases));
        all.filter(move |leader| leader.chance < chance && leads_mostly(leader))
    });
    each.map(|leader| leader.participant).collect()
}

/// Names one whose lead makes at least half of a finding's change. What the slowest rank led by in
/// the faster run is taken off, so one that was just as slow before is no cause. `leads` are those
/// of the old and of the new run.
pub fn explain(subject: &Subject, leads: &[RankLeads; 2], explanation: &mut Explanation) {
    let finding = subject.finding;
    let [faster, slower] = if finding.kind == Verdict::Improvement { [1, 0] } else { [0, 1] };
    let half_of_change = (finding.change_percent.unwrap_or_default() / 100.0).ln_1p().abs() / 2.0;
    let (mut groups, mut usual_leads) = (BTreeMap::<_, Vec<Contest>>::new(), Vec::new());
    let (mut is_known, mut is_of_ranks) = ([false; 2], false);
    for (case, ids) in subject.own().filter(|(case, _)| case.key.num_devices > 1) {
        is_of_ranks = true;
        let of = |side: usize, id: CaseId| {
            if has_all_ranks(&case.key) { leads[side].of(id) } else { &[] }
        };
        let launches = [0, 1].map(|side| of(side, ids[side]));
        (0..2).for_each(|side| is_known[side] |= !launches[side].is_empty());
        let tops = launches[faster].iter().filter_map(|spread| spread.leads.first());
        let usual = stats::median(tops.map(|lead| lead.log_ratio));
        // A root, or the last rank that it reaches, shows every slowdown of its op.
        if is_symmetric(&case.key) || usual.is_some_and(|lead| lead < LEAST_LEAD) {
            usual_leads.extend(usual);
            let least_lead = usual.unwrap_or_default() + half_of_change;
            let contest = Contest { launches: launches[slower], least_lead, least_gap_us: 0.0 };
            groups.entry((&*case.key.variant, group_of(&case.key))).or_default().push(contest);
        }
    }
    let lacking = in_runs(is_known.map(|is_known| is_of_ranks && !is_known));
    explanation.unrecorded.extend(lacking.map(|runs| format!("each rank's times {runs}")));

    let (mut certain, mut possible) = (AllNamed::new(), AllNamed::new());
    for (&(variant, _), cases) in &groups {
        for leader in leaders(cases) {
            let is_often =
                2 * leader.launches_led > finding.slow_launches.unwrap_or(leader.launches);
            if is_often && leader.chance < CHANCE_IN_FINDING {
                add(&mut certain, leader, cases.len(), variant);
            } else if leader.launches_led == leader.launches && leader.launches < USUAL_LAUNCHES {
                add(&mut possible, leader, cases.len(), variant);
            }
        }
    }
    let [faster_run, slower_run] = [faster, slower].map(|side| ["old", "new"][side]);
    let covers = |named: &Named| 2 * named.cases > finding.members.len();
    let claim = |named: &Named| named.leader.claim(&format!(" of the {slower_run} run")) + ".";
    for named in worst(certain).filter(covers) {
        match stats::median(usual_leads.iter().copied()).map(as_change) {
            Some(usual) => explanation.name(
                CauseKind::Rank,
                format!("{} In the {faster_run} run the slowest was at {usual}.", claim(&named)),
            ),
            None => explanation.remarks.push(claim(&named) + " That may be so in both runs."),
        }
    }
    let too_few = |named| claim(&named) + " So few launches cannot rule out chance.";
    explanation.remarks.extend(worst(possible).filter(covers).map(too_few));
}

#[cfg(test)]
mod tests;
