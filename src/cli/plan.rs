//! `collplan plan`: what a plan would do, without any hardware.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::{Args, value_parser};
use serde::{Serialize, Serializer};

use super::job::CollectiveJson;
use super::plan_duration::{self, PlanDuration};
use super::plan_file::PlanFile;
use super::screen::Screen;
use super::{Global, output};
use crate::error::{Error, Exit, Result};
use crate::matrix::{Case, Estimate, Group, Machine, Matrix, Ranks};
use crate::model::text::{count, join};
use crate::model::units::{exact_size, rough_size};
use crate::model::{CaseId, CaseKey, Status};
use crate::plan::{Plan, Replicates, limits};
use crate::report::TextTable;
use crate::report::alike::{self, StatusGroup};

/// About what the summary and a few skips take.
const LINES_BESIDE_GROUPS: usize = 14;

/// Show a plan's matrix, groups, sessions, skips, memory, size on disk and duration
#[derive(Args)]
#[command(after_help = "Example:\n  collplan plan plans/nccl-8gpu.toml --world-size 4")]
pub struct PlanArgs {
    #[command(flatten)]
    file: PlanFile,
    /// The ranks that the machine has [default: enough]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::RANKS)))]
    world_size: Option<u32>,
    /// The devices of each node [default: all on one node]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::RANKS)))]
    devices_per_node: Option<u32>,
    /// List every series and skip, even if that takes more than a screen
    #[arg(long)]
    all: bool,
}

impl PlanArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (plan, _) = self.file.load()?;
        let devices_per_node = self.devices_per_node.or(plan.launcher.devices_per_node);
        if let Some((world, per_node)) = self.world_size.zip(devices_per_node)
            && world > per_node
            && world % per_node != 0
        {
            return Err(Error::Input(format!(
                "--world-size {world} is not a whole number of nodes of {per_node} devices"
            )));
        }
        let matrix = Matrix::new(&plan, &Machine::assumed(self.world_size, devices_per_node))?;
        let duration = PlanDuration::find(&plan, &matrix, &global.runs_dir);
        if global.json {
            output::json(&as_json(&plan, &matrix, duration))?
        } else {
            output::print(&as_text(&plan, &matrix, duration.as_ref(), self.all))?
        }
        Ok(Exit::Done)
    }
}

fn as_text(plan: &Plan, matrix: &Matrix, duration: Option<&PlanDuration>, all: bool) -> String {
    let estimate = matrix.estimate(plan);
    let sessions = matrix.sessions().flat_map(|session| session.numbers()).count();
    let mut screen = Screen::new("collplan plan PLAN --all", all);
    screen.text(format!(
        "{} (plan hash {}) on {}, grid {}\n{} in {} and {}; {} skipped\n{} make {}\n\
         peak memory: {} on each rank, {} for the largest group\nsize on disk: up to about {}\n{}",
        plan.name,
        plan.hash(),
        plan.backend,
        join(&matrix.grid_shape, " x "),
        count(matrix.runnable().count(), "case"),
        count(
            matrix.groups.iter().map(|group| group.placement.groups().len()).sum::<usize>(),
            "group"
        ),
        count(sessions, "session"),
        matrix.skipped().count(),
        replicates(plan),
        count(estimate.launches, "launch"),
        rough_size(estimate.peak_memory_bytes),
        rough_size(estimate.peak_group_memory_bytes),
        rough_size(estimate.disk_bytes),
        plan_duration::line(duration, plan),
    ));
    screen.text(plan.soak.map(|each| soak_time(each, estimate.launches)).unwrap_or_default());
    add_groups(&mut screen, plan, matrix);
    let skipped = matrix.skipped().map(|(case, skip)| (&case.key, Status::Skipped, &*skip.reason));
    let group = if all { alike::in_each_series } else { alike::across_series };
    let skips = group(&Vec::from_iter(skipped), &plan.tier_names);
    screen.list("", skips.iter().map(StatusGroup::lines).collect());
    screen.into_text()
}

/// A table of series for each group, or if those are too many, a row for each group.
fn add_groups(screen: &mut Screen, plan: &Plan, matrix: &Matrix) {
    let groups = Vec::from_iter(matrix.groups.iter().map(|it| (it, series_of(it, matrix))));
    let lines: usize = groups.iter().map(|(_, series)| series.len() + 3).sum();
    if screen.may_hold(lines + LINES_BESIDE_GROUPS) {
        for (group, series) in groups {
            let (shared, labels) = alike::labels(series.keys(), &plan.tier_names);
            let rows = series.into_values().zip(labels).map(|((cases, sessions), label)| {
                [label, sizes(&cases), cases.len().to_string(), sessions.to_string()]
            });
            let table = TextTable::new(["series", "messages", ">cases", ">sessions"], rows);
            screen.table(&format!("ranks {}: {shared}", group.placement), table);
        }
        return;
    }
    let rows = groups.iter().map(|(group, series)| {
        let cases = Vec::from_iter(series.values().flat_map(|(cases, _)| cases).copied());
        [
            group.placement.to_string(),
            sizes(&cases),
            cases.len().to_string(),
            series.values().map(|(_, sessions)| sessions).sum::<usize>().to_string(),
            alike::series_of(series.keys(), &plan.tier_names),
        ]
    });
    let table = TextTable::whole(["ranks", "messages", ">cases", ">sessions", "measures"], rows);
    screen.table("groups; --all lists their series", table);
}

/// Each series with its cases and its number of sessions.
fn series_of<'a>(group: &Group, matrix: &'a Matrix) -> BTreeMap<CaseKey, (Vec<&'a Case>, usize)> {
    let mut series = BTreeMap::<CaseKey, (Vec<&Case>, usize)>::new();
    for session in &group.sessions {
        let (cases, sessions) =
            series.entry(matrix.cases[session.cases[0]].key.series()).or_default();
        cases.extend(session.cases.iter().map(|&case| &matrix.cases[case]));
        *sessions += session.numbers().len();
    }
    series
}

/// "each soak takes 30m: 1h in all".
pub fn soak_time(each: Duration, launches: u64) -> String {
    let all = each.saturating_mul(launches.try_into().unwrap_or(u32::MAX));
    let [each, all] = [each, all].map(humantime::format_duration);
    format!("each soak takes {each}: {all} in all")
}

fn replicates(plan: &Plan) -> String {
    let planned = count(plan.planned_rounds(), "replicate");
    match plan.replicates {
        Replicates::Fixed(_) => planned,
        Replicates::Auto => format!("the first {planned} of `auto`"),
    }
}

fn sizes(cases: &[&Case]) -> String {
    let sizes = cases.iter().filter_map(|case| case.key.if_sized(case.key.message_bytes));
    match [sizes.clone().min(), sizes.max()].map(|end| end.map(exact_size)) {
        [Some(least), Some(most)] if least != most => format!("{least} to {most}"),
        [only, _] => only.unwrap_or_default(),
    }
}

#[derive(Serialize)]
struct PlanJson<'a> {
    name: &'a str,
    plan_hash: String,
    replicates: u32,
    /// Whether more may follow. The estimates are for `replicates` alone.
    auto_replicates: bool,
    grid_shape: &'a [u32],
    #[serde(flatten)]
    estimate: Estimate,
    duration: Option<PlanDuration>,
    cases: Vec<CaseJson<'a>>,
    collectives: Vec<CollectiveJson>,
    groups: Vec<GroupJson<'a>>,
    sessions: Vec<SessionJson>,
    skipped: Vec<CaseJson<'a>>,
}

#[derive(Serialize)]
struct CaseJson<'a> {
    case_id: CaseId,
    #[serde(flatten)]
    key: &'a CaseKey,
    total_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<RankList<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct GroupJson<'a> {
    ranks: RankList<'a>,
}

#[derive(Serialize)]
struct SessionJson {
    session: u32,
    /// Its index in `groups`; that of the first group if several share the session.
    group: usize,
    case_ids: Vec<CaseId>,
}

/// Expanded only while it is printed, since there may be many long lists.
struct RankList<'a>(&'a [Ranks]);

impl Serialize for RankList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().flat_map(|ranks| ranks.iter()))
    }
}

fn as_json<'a>(plan: &'a Plan, matrix: &'a Matrix, duration: Option<PlanDuration>) -> PlanJson<'a> {
    let cases = matrix.cases.iter().map(|case| CaseJson {
        case_id: case.id,
        key: &case.key,
        total_bytes: case.key.total_bytes(),
        ranks: case.placement.as_ref().ok().map(|placement| RankList(placement.groups())),
        reason: case.placement.as_ref().err().map(|skip| skip.reason.as_str()),
    });
    let (cases, skipped) = cases.partition(|case| case.reason.is_none());
    let (mut groups, mut sessions) = (Vec::new(), Vec::new());
    for group in &matrix.groups {
        let place = groups.len();
        groups.extend(
            group.placement.groups().chunks(1).map(|one| GroupJson { ranks: RankList(one) }),
        );
        for session in &group.sessions {
            let case_ids = || session.cases.iter().map(|&case| matrix.cases[case].id).collect();
            sessions.extend(session.numbers().map(|number| SessionJson {
                session: number,
                group: place,
                case_ids: case_ids(),
            }));
        }
    }
    PlanJson {
        name: &plan.name,
        plan_hash: plan.hash(),
        replicates: plan.planned_rounds(),
        auto_replicates: plan.replicates == Replicates::Auto,
        grid_shape: &matrix.grid_shape,
        estimate: matrix.estimate(plan),
        duration,
        cases,
        collectives: plan.job().into_iter().map(CollectiveJson::new).collect(),
        groups,
        sessions,
        skipped,
    }
}
