//! Collects one reply from every rank under a deadline. Pure: the caller supplies the time.

use std::time::{Duration, Instant};

use crate::backend::Fault;
use crate::protocol::wire::Reply;

/// Added to the workers' own deadline, so that the healthy ones can report that they are waiting.
const GRACE: Duration = Duration::from_secs(1);
/// After one rank's error, the time in which a crash that caused it may still show.
const WAIT_AFTER_ERROR: Duration = Duration::from_millis(200);

pub struct Replies {
    replies: Vec<Option<Reply>>,
    awaited: usize,
    first_fault: Option<(usize, Fault)>,
    timeout: Duration,
    deadline: Instant,
}

/// Why there is no good reply from every rank. The numbers are indices in the launch.
#[derive(Debug)]
pub enum NoReplies {
    Fault(usize, Fault),
    Timeout { missing: Vec<usize>, waiting: Vec<usize> },
}

impl Replies {
    pub fn new(ranks: usize, timeout: Duration, now: Instant) -> Self {
        let replies = (0..ranks).map(|_| None).collect();
        Self {
            replies,
            awaited: ranks,
            first_fault: None,
            timeout,
            deadline: now + timeout + GRACE,
        }
    }

    /// `None` once every rank has replied.
    pub fn time_left(&self, now: Instant) -> Option<Duration> {
        (self.awaited > 0).then(|| self.deadline.saturating_duration_since(now))
    }

    pub fn awaits(&self, index: usize) -> bool {
        self.replies[index].is_none()
    }

    pub fn add(&mut self, index: usize, reply: Reply, now: Instant) {
        let is_healthy = self.first_fault.is_none();
        match &reply {
            _ if !self.awaits(index) => return,
            Reply::Alive => {
                if is_healthy {
                    self.deadline = now + self.timeout + GRACE;
                }
                return;
            }
            Reply::Failed(fault) if is_healthy && !matches!(fault, Fault::Stalled) => {
                self.first_fault = Some((index, fault.clone()));
                self.deadline = now + WAIT_AFTER_ERROR;
            }
            _ => {}
        }
        self.replies[index] = Some(reply);
        self.awaited -= 1;
    }

    pub fn finish(self) -> Result<Vec<Reply>, NoReplies> {
        if let Some((index, fault)) = self.first_fault {
            return Err(NoReplies::Fault(index, fault));
        }
        let indices = || 0..self.replies.len();
        let missing = Vec::from_iter(indices().filter(|&index| self.awaits(index)));
        let is_waiting = |&index: &usize| matches!(self.replies[index], Some(Reply::Failed(_)));
        let waiting = Vec::from_iter(indices().filter(is_waiting));
        if missing.is_empty() && waiting.is_empty() {
            return Ok(self.replies.into_iter().flatten().collect());
        }
        Err(NoReplies::Timeout { missing, waiting })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    #[test]
    fn progress_extends_the_deadline_and_a_timeout_tells_missing_from_waiting() {
        let (start, later) = (Instant::now(), Instant::now() + TIMEOUT);
        let mut replies = Replies::new(3, TIMEOUT, start);
        replies.add(0, Reply::Done, start);
        replies.add(1, Reply::Alive, later);
        replies.add(2, Reply::Failed(Fault::Stalled), later);
        assert_eq!(replies.time_left(later), Some(TIMEOUT + GRACE));
        let Err(NoReplies::Timeout { missing, waiting }) = replies.finish() else { panic!() };
        assert_eq!((missing, waiting), (vec![1], vec![2]));
    }

    #[test]
    fn the_first_fault_is_blamed_and_ends_the_wait_soon() {
        let now = Instant::now();
        let mut replies = Replies::new(4, TIMEOUT, now);
        replies.add(0, Reply::Failed(Fault::Stalled), now);
        replies.add(2, Reply::Failed(Fault::Call("cause".into())), now);
        replies.add(1, Reply::Failed(Fault::Call("effect".into())), now);
        replies.add(3, Reply::Alive, now);
        assert_eq!(replies.time_left(now), Some(WAIT_AFTER_ERROR));
        assert!(matches!(replies.finish(), Err(NoReplies::Fault(2, _))));
    }
}
