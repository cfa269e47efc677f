//! Expands sweeps into cases: rounded, deduplicated, and skipped where they cannot run.

use std::collections::BTreeMap;

use super::grid::Grid;
use super::placement::{Placed, Placer};
use super::{Case, GroupPlacement, Machine, Skip};
use crate::error::{Error, Result};
use crate::model::{
    BackendKind, BenchMode, CaseKey, Collective, Effort, Op, Overlap, Placement, Projection,
    Submit, units,
};
use crate::plan::{Plan, Point, Variant, limits};

/// What the sweeps that name one case ask of it.
#[derive(Clone, Copy)]
struct Wanted {
    effort: Effort,
    /// The largest `max_total_bytes`, if the case is over that of every such sweep.
    over: Option<u64>,
}

impl Wanted {
    fn new(collective: Option<Collective>, point: &Point) -> Self {
        Self {
            effort: point.effort(),
            over: point
                .max_total_bytes
                .filter(|&most| collective.is_some_and(|it| it.total_bytes() > most)),
        }
    }

    fn merge(self, other: Self) -> Self {
        match (self.over, other.over) {
            (None, Some(_)) => self,
            (Some(_), None) => other,
            _ => Self { effort: self.effort.larger(other.effort), over: self.over.max(other.over) },
        }
    }
}

/// A series' group with the memory of each of its ranks, and its sizes.
struct Series {
    group: Result<(GroupPlacement, u64), Skip>,
    sizes: BTreeMap<u64, Wanted>,
}

pub fn cases(plan: &Plan, grid: &Grid, machine: &Machine) -> Result<Vec<Case>> {
    let (mut placer, variants) = (Placer::new(grid, machine), plan.all_variants());
    let mut budget = limits::CASES;
    let mut all = BTreeMap::<CaseKey, Series>::new();
    for sweep in &plan.sweeps {
        for mut point in sweep.points() {
            if point.overlap == Overlap::Matmul {
                point.matmul_size.get_or_insert(default_matmul_size(plan, machine));
            }
            let each = (sweep.sizes(point.op).len() * variants.len()) as u64;
            let placed = placer.place(&point, budget / each).ok_or_else(too_many)?;
            budget = budget.checked_sub(each * placed.len() as u64).ok_or_else(too_many)?;
            for Placed { tier, name, placement } in placed {
                let key = CaseKey { group: name, soak: plan.soak.is_some(), ..point.series(tier) };
                let blank = key.collective();
                let series =
                    all.entry(key).or_insert(Series { group: placement, sizes: BTreeMap::new() });
                for &bytes in sweep.sizes(point.op) {
                    let collective = blank.map(|blank| blank.planned(bytes, point.size_basis));
                    let wanted = Wanted::new(collective, &point);
                    let size = series.sizes.entry(collective.map_or(0, |it| it.message_bytes));
                    size.and_modify(|earlier| *earlier = earlier.merge(wanted)).or_insert(wanted);
                }
            }
        }
    }
    let sizes: usize = all.values().map(|series| series.sizes.len()).sum();
    let mut cases = Vec::with_capacity(sizes * variants.len());
    for variant in &variants {
        for (key, series) in &all {
            for (&message_bytes, &wanted) in &series.sizes {
                let key = CaseKey { variant: variant.name.clone(), message_bytes, ..key.clone() };
                let placement =
                    check_case(&key, wanted).and(check_variant(&key, variant)).and_then(|()| {
                        let (placement, free_bytes) = series.group.clone()?;
                        machine.check_support(&key, free_bytes).map(|()| placement)
                    });
                cases.push(Case { id: key.id(), key, effort: wanted.effort, placement });
            }
        }
    }
    Ok(cases)
}

/// A product that takes about a millisecond or less, and that fills an accelerator.
fn default_matmul_size(plan: &Plan, machine: &Machine) -> u32 {
    let names_cpus = matches!(plan.backend, BackendKind::Host | BackendKind::Mpi);
    if machine.has_cpu_ranks().unwrap_or(names_cpus) { 256 } else { 4096 }
}

fn too_many() -> Error {
    Error::Input(format!(
        "on this many nodes the `placement` takes the plan over the limit of {} cases; \
         set `pair_rounds`, or shorten `bytes_grid`",
        limits::CASES
    ))
}

fn check_variant(key: &CaseKey, variant: &Variant) -> Result<(), Skip> {
    check_soak(key, variant)?;
    let chooses_ranks = key.rank_stride > 1 || key.rank_list.is_some();
    if variant.external.is_some() && (key.placement != Placement::First || chooses_ranks) {
        return Err(Skip::by_plan("an external command places its own ranks".into()));
    }
    if variant.external.is_some() && key.overlap != Overlap::None {
        return Err(Skip::by_plan("no product can be run beside an external command".into()));
    }
    Ok(())
}

fn check_soak(key: &CaseKey, variant: &Variant) -> Result<(), Skip> {
    let obstacle = match key.op.collective() {
        _ if !key.soak => return Ok(()),
        _ if variant.external.is_some() => "an external command makes its own",
        None => "a projection's inputs do not change",
        Some(Op::Barrier) => "a barrier has no output",
        _ if key.bench_mode == BenchMode::Kernel => {
            "kernel mode's calls overwrite each other's output; use `event` or `batch`"
        }
        _ if key.workload().replays > 1 => "each replay overwrites the last; set `replays = 1`",
        _ if key.overlap != Overlap::None => "the products of `overlap` overwrite each other",
        _ => return Ok(()),
    };
    Err(Skip::by_plan(format!("a soak checks every call on new inputs, and {obstacle}")))
}

fn check_projection(key: &CaseKey) -> Result<(), Skip> {
    let reason = if !Projection::DTYPES.contains(&key.dtype) {
        "a projection is of bf16, f16 or f32"
    } else if key.submit == Submit::Grouped {
        "matrix products cannot be grouped; use `sequential` or `graph`"
    } else if key.submit == Submit::SequentialGraph {
        "the products of a `graph` are sequential already; use that"
    } else if key.bench_mode == BenchMode::Kernel {
        "a product may take any number of kernels, so its records cannot be counted"
    } else {
        return Ok(());
    };
    Err(Skip::by_plan(reason.into()))
}

/// Skips a case that no machine could run.
fn check_case(key: &CaseKey, wanted: Wanted) -> Result<(), Skip> {
    let Some(collective) = key.collective() else {
        return check_projection(key);
    };
    let reason = if collective.in_place && !collective.op.runs_in_place() {
        format!("{} cannot run in place", collective.op)
    } else if collective.root >= collective.ranks {
        format!("a group of {} has no rank {}", collective.ranks, collective.root)
    } else if let Some(reason) = collective.splits.misfit(collective.ranks) {
        reason
    } else if let Some(reason) = collective.why_unverifiable() {
        reason
    } else if key.bench_mode == BenchMode::Kernel && collective.first_rank_may_finish_early() {
        "kernel mode times the first rank, which here may finish before the others; use `event` or \
         `batch`"
            .into()
    } else if key.bench_mode == BenchMode::Kernel && key.overlap != Overlap::None {
        "kernel mode counts the records of one stream; use `event` or `batch` with `overlap`".into()
    } else if collective.message_bytes == 0 && key.op.has_size() {
        let smallest = units::exact_size(collective.granule_bytes());
        format!("the size rounds down to nothing; the smallest message is {smallest}")
    } else if let Some(most) = wanted.over {
        format!("over max_total_bytes ({})", units::exact_size(most))
    } else {
        return Ok(());
    };
    Err(Skip::by_plan(reason))
}
