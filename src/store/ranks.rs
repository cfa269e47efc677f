//! Reads `ranks.csv`.

use super::{RANKS, Run, tables};
use crate::analysis::cause::rank::RankLeads;
use crate::model::RankRow;

impl Run {
    /// A damaged file gives none. The commands that show causes name the damage.
    pub fn rank_leads(&self, time_of: fn(&RankRow) -> Option<f64>) -> RankLeads {
        let mut leads = RankLeads::new(time_of);
        let is_sound = self.manifest.damage(&self.directory, RANKS).is_none()
            && tables::read_rows(&self.directory.join(RANKS), |row| leads.add(row)).is_ok();
        leads.close();
        if is_sound { leads } else { RankLeads::new(time_of) }
    }
}
