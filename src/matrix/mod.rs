//! The planner: a plan and a machine give groups, cases, sessions, their order and the skips. Pure.

mod estimate;
mod expand;
mod grid;
mod machine;
mod placement;
mod ranks;
mod schedule;

pub use estimate::Estimate;
pub use machine::{Machine, Node, RankLocation};
pub use ranks::{GroupPlacement, Ranks, describe};
pub use schedule::{Group, Profiled, Session};

use crate::error::Result;
use crate::model::{CaseId, CaseKey, CaseRow, Effort};
use crate::plan::Plan;

pub struct Matrix {
    /// Variant after variant, each sorted by key, so a series is a run of rising sizes.
    /// Skipped cases are here too.
    pub cases: Vec<Case>,
    pub groups: Vec<Group>,
    /// The stated grid, or that of the machine.
    pub grid_shape: Vec<u32>,
}

#[derive(Debug, PartialEq)]
pub struct Case {
    pub id: CaseId,
    pub key: CaseKey,
    pub effort: Effort,
    pub placement: Result<GroupPlacement, Skip>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Skip {
    pub cause: Cause,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The case is skipped on every machine.
    Plan,
    /// A larger machine, or another back end, could run it.
    Machine,
    /// Something that it needs is broken. It is not tried, and counts as failed.
    Broken,
}

impl Matrix {
    /// Fails if the plan's grid cannot describe the machine's nodes, or they make too many cases.
    pub fn new(plan: &Plan, machine: &Machine) -> Result<Self> {
        let grid = grid::Grid::new(plan, machine)?;
        let cases = expand::cases(plan, &grid, machine)?;
        let groups = schedule::groups(&cases, plan.sessions);
        let widest =
            groups.iter().flat_map(|group| group.placement.groups()).map(|ranks| ranks.last());
        let widest = widest.max().unwrap_or(0) + 1;
        let mut matrix = Self { grid_shape: grid.shape(widest), cases, groups };
        matrix.number_sessions(1);
        Ok(matrix)
    }

    pub fn runnable(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.placement.is_ok())
    }

    pub fn skipped(&self) -> impl Iterator<Item = (&Case, &Skip)> {
        self.cases.iter().filter_map(|case| Some((case, case.placement.as_ref().err()?)))
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.groups.iter().flat_map(|group| &group.sessions)
    }
}

impl Machine {
    /// The same node size, without any back end's devices or limits.
    pub fn outline(&self) -> Self {
        Self::assumed(None, self.devices_per_node)
    }
}

impl Case {
    pub fn row(&self) -> CaseRow {
        let skip = self.placement.as_ref().err().filter(|skip| skip.cause != Cause::Broken);
        let skip_reason = skip.map(|skip| skip.reason.clone());
        CaseRow { id: self.id, key: self.key.clone(), skip_reason }
    }
}

impl Skip {
    fn by_plan(reason: String) -> Self {
        Self { cause: Cause::Plan, reason }
    }

    fn by_machine(reason: String) -> Self {
        Self { cause: Cause::Machine, reason }
    }
}

#[cfg(test)]
mod tests;
