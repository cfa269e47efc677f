//! What a single run shows of why it is slow.

use super::view::View;
use crate::analysis::cause::{device, rank};
use crate::model::Explanation;

impl View<'_> {
    pub fn explanation(&self) -> Explanation {
        let mut explanation = Explanation::default();
        rank::of_run(&self.series, &self.run.rank_leads(|row| row.median_us), &mut explanation);
        device::of_run(&self.run.devices().unwrap_or_default(), &mut explanation);
        explanation
    }
}
