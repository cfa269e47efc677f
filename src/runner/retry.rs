//! When to launch a group again, and when to give up. Pure.

/// The launches in a row that may achieve nothing.
pub const ATTEMPTS: u32 = 2;

/// How one launch ended.
#[derive(Clone, Copy)]
pub enum Attempt {
    Closed,
    NeverStarted,
    /// `progressed` says whether any case was settled before the error.
    Failed {
        progressed: bool,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    LaunchAgain,
    /// The open cases fail in this round.
    GiveUpRound,
    /// The group is not launched in later rounds either, where it would cost its timeouts again.
    GiveUpGroup,
}

#[derive(Default)]
pub struct RetryPolicy {
    without_progress: u32,
    failed_starts: u32,
}

impl RetryPolicy {
    pub fn after(&mut self, attempt: Attempt) -> Decision {
        (self.without_progress, self.failed_starts) = match attempt {
            Attempt::Closed | Attempt::Failed { progressed: true } => (0, 0),
            Attempt::Failed { progressed: false } => (self.without_progress + 1, 0),
            Attempt::NeverStarted => (self.without_progress + 1, self.failed_starts + 1),
        };
        if self.failed_starts >= ATTEMPTS {
            Decision::GiveUpGroup
        } else if self.without_progress >= ATTEMPTS {
            Decision::GiveUpRound
        } else {
            Decision::LaunchAgain
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Attempt::{Closed, Failed, NeverStarted};
    use super::*;

    #[test]
    fn only_launches_in_a_row_without_progress_end_the_retries() {
        let [stuck, moving] = [false, true].map(|progressed| Failed { progressed });
        for (attempts, last) in [
            (&[NeverStarted, NeverStarted][..], Decision::GiveUpGroup),
            (&[stuck, stuck], Decision::GiveUpRound),
            (&[stuck, NeverStarted], Decision::GiveUpRound),
            (&[NeverStarted, stuck], Decision::GiveUpRound),
            (&[NeverStarted, Closed, stuck, moving, moving, NeverStarted], Decision::LaunchAgain),
        ] {
            let mut policy = RetryPolicy::default();
            let mut decisions = Vec::from_iter(attempts.iter().map(|&it| policy.after(it)));
            assert_eq!(decisions.pop(), Some(last));
            assert!(decisions.iter().all(|it| *it == Decision::LaunchAgain));
        }
    }
}
