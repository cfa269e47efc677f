//! The answers of a run, a line each, for the terminal.

use super::rankings::Rankings;
use super::view::View;
use super::{comparison, nodes};

impl View<'_> {
    /// Which rank, device or group is slow, what the comparisons found, and which nodes are suspect.
    pub fn answers(&self) -> Vec<String> {
        let suspects = Rankings::fleet(self).as_ref().and_then(nodes::answer);
        let answers = comparison::answers(self).into_iter().chain(suspects);
        let answers = answers.map(|answer| format!("{}. {}", answer.claim, answer.grounds));
        let causes = self.explanation().causes.into_iter().map(|cause| cause.sentence);
        causes.chain(self.scaling_answers()).chain(answers).collect()
    }
}
