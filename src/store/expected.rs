//! What a run must meet: the expectations in its `resolved.toml`, and no suspect node.

use super::{RESOLVED, Run};
use crate::analysis::CaseSummary;
use crate::analysis::diff::Measured;
use crate::analysis::expect::{self, Checked};
use crate::analysis::job::check_steps;
use crate::analysis::node_ranking::NodeRanking;
use crate::error::{Error, Result};
use crate::plan::{Expectation, JobCall, Source};

impl Run {
    /// An imported run has none.
    pub fn expectations(&self) -> Result<Vec<Expectation>> {
        if self.manifest.import.is_some() {
            return Ok(Vec::new());
        }
        // A file that lost an expectation must not let the run pass.
        if let Some(damage) = self.manifest.damage(&self.directory, RESOLVED) {
            return Err(Error::Input(format!("the run's expectations are not known: {damage}")));
        }
        let path = self.directory.join(RESOLVED);
        let text = std::fs::read_to_string(&path).map_err(|error| Error::reading(&path, error))?;
        Expectation::all_stored(Source { path: &path, text: &text })
    }

    /// The run's own expectations, its trace and its nodes.
    pub fn checked(&self, summary: &[CaseSummary]) -> Result<Vec<Checked>> {
        let mut checked = self.checked_against(&self.expectations()?, &[], summary)?;
        let trace = self.trace()?;
        checked.extend(expect::of_trace(&trace, summary).filter(|_| self.is_traced()));
        Ok(checked)
    }

    /// These expectations, and a missed one for a suspect node or a stopped round. An empty `job`
    /// stands for the run's own.
    pub fn checked_against(
        &self,
        expectations: &[Expectation],
        job: &[JobCall],
        summary: &[CaseSummary],
    ) -> Result<Vec<Checked>> {
        let mut checked = expect::check(expectations, summary, &self.plan_skips()?);
        if expectations.iter().any(|one| one.max_step_us.is_some()) {
            let job = if job.is_empty() { &self.job()? } else { job };
            let grid_shape = &self.manifest.grid_shape;
            checked.extend(check_steps(expectations, job, summary, &self.replicates, grid_shape));
        }
        checked.extend(self.node_ranking(summary).as_ref().and_then(expect::of_nodes));
        let stopped_round = self.manifest.budget.as_ref().and_then(|budget| budget.stopped_round);
        checked.extend(stopped_round.map(expect::of_stopped_round));
        Ok(checked)
    }

    /// `None` without `pairs` or `each_node`.
    pub fn node_ranking(&self, summary: &[CaseSummary]) -> Option<NodeRanking> {
        // Each variant lists the nodes that it ran on, and an external command only the first.
        let lists = self.manifest.nodes.chunk_by(|a, b| a.variant == b.variant);
        let nodes = lists.max_by_key(|list| list.len()).unwrap_or_default();
        let hosts = Vec::from_iter(nodes.iter().map(|node| node.host.as_str()));
        let has_groups = summary.iter().any(|case| case.key.group.is_some());
        has_groups
            .then(|| NodeRanking::new(&Measured::all(summary.into(), &self.replicates), &hosts))
    }
}
