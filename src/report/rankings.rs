//! `best.csv` and `nodes.csv`: which variant wins, and which node is slow.

use super::view::View;
use super::{comparison, without};
use crate::analysis::best::{self, BestFigures, BestRange};
use crate::analysis::node_ranking::{NodeRanking, NodeRow};
use crate::error::Result;
use crate::model::CaseKey;
use crate::store::Run;
use crate::store::tables::{self, columns};

const BEST: &str = "best.csv";
const NODES: &str = "nodes.csv";

pub struct Rankings {
    /// `None` without variants.
    pub best: Option<Vec<BestRange>>,
    /// `None` without `pairs` or `each_node`.
    pub fleet: Option<NodeRanking>,
}

impl Rankings {
    pub fn new(view: &View) -> Self {
        Self { best: Self::best(view), fleet: Self::fleet(view) }
    }

    pub fn best(view: &View) -> Option<Vec<BestRange>> {
        let variants = &view.run.manifest.variants;
        (variants.len() > 1).then(|| best::ranges(&comparison::competing(view), variants))
    }

    pub fn fleet(view: &View) -> Option<NodeRanking> {
        view.run.node_ranking(view.cases)
    }

    pub fn write(&self, run: &Run) -> Result<()> {
        const LEFT_OUT: &[&str] = &["variant", "message_bytes"];
        if let Some(best) = &self.best {
            let rows = best.iter().map(|row| (without(LEFT_OUT, row.key.cells()), &row.figures));
            let header = [&without(LEFT_OUT, CaseKey::COLUMNS), columns::<BestFigures>()];
            tables::write(&run.directory.join(BEST), &header, rows)?;
        }
        if let Some(fleet) = &self.fleet {
            tables::write(&run.directory.join(NODES), &[columns::<NodeRow>()], &fleet.nodes)?;
        }
        Ok(())
    }
}
