//! The workers of one launch, driven in step under a deadline.

use std::io::{self, PipeReader, Read};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;

use super::log::Log;
use super::process::Worker;
use super::setback::Setback;
use crate::backend::Fault;
use crate::model::text;
use crate::plan::Plan;
use crate::system::signals;
use crate::worker::wire::{self, Order, Reply, Request};

/// Beyond the workers' own deadline, so that the sound ones can say that they are waiting.
const GRACE: Duration = Duration::from_secs(1);
/// After one rank's error, for the crash that may have caused it to show.
const AFTERSHOCK: Duration = Duration::from_millis(200);
const TERM_TO_KILL: Duration = Duration::from_millis(300);
/// A driver can take long to let go of a killed process, and the next launch needs its device.
const KILL_TO_GIVING_UP: Duration = Duration::from_secs(30);
const LONGEST_POLL: Duration = Duration::from_millis(200);

/// Dropping it ends and reaps every worker.
pub struct Crew {
    workers: Vec<Worker>,
    /// The ranks as the user numbers them.
    ranks: Vec<u32>,
    output: Option<PipeReader>,
    log: Log,
}

impl Crew {
    /// Starts one worker for each rank, with that rank's own variables.
    pub fn start(
        plan: &Plan,
        ranks: Vec<(u32, Vec<(String, String)>)>,
        log: Log,
    ) -> Result<Self, Setback> {
        let failed = |error: io::Error| Setback::Failed(format!("cannot start a worker: {error}"));
        let (output, printed) = io::pipe().map_err(failed)?;
        rustix::io::ioctl_fionbio(&output, true).map_err(|error| failed(error.into()))?;
        let mut crew = Self { workers: Vec::new(), ranks: Vec::new(), output: Some(output), log };
        for (rank, variables) in ranks {
            if signals::interrupted() {
                return Err(Setback::Interrupted);
            }
            crew.workers.push(Worker::start(plan, &variables, &printed).map_err(failed)?);
            crew.ranks.push(rank);
        }
        Ok(crew)
    }

    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    /// Gives every rank the order, and returns their replies.
    pub fn step(
        &mut self,
        phase: &str,
        request: Request,
        patience: Duration,
    ) -> Result<Vec<Reply>, Setback> {
        let frame = wire::frame(&Order { request, patience });
        self.workers.iter_mut().for_each(|worker| worker.post(&frame));
        self.gather(phase, patience)
    }

    /// Like [`Crew::step`], with an order of its own for each rank.
    pub fn step_each(
        &mut self,
        phase: &str,
        requests: impl Iterator<Item = Request>,
        patience: Duration,
    ) -> Result<Vec<Reply>, Setback> {
        for (worker, request) in self.workers.iter_mut().zip(requests) {
            worker.post(&wire::frame(&Order { request, patience }));
        }
        self.gather(phase, patience)
    }

    fn gather(&mut self, phase: &str, patience: Duration) -> Result<Vec<Reply>, Setback> {
        let mut replies: Vec<Option<Reply>> = self.workers.iter().map(|_| None).collect();
        let mut deadline = Instant::now() + patience + GRACE;
        let mut first_error = None;
        while replies.iter().any(Option::is_none) {
            // Taken before looking, so that a coordinator that was suspended reads its mail first.
            let now = Instant::now();
            let ready = self.ready(&replies, deadline.saturating_duration_since(now))?;
            if ready.is_empty() && now >= deadline {
                break;
            }
            for index in ready {
                let Ok(arrived) = self.workers[index].exchange() else {
                    return Err(self.loss(index, phase));
                };
                for reply in arrived {
                    match &reply {
                        Reply::Alive if first_error.is_none() => {
                            deadline = Instant::now() + patience + GRACE
                        }
                        Reply::Failed(fault)
                            if first_error.is_none() && !matches!(fault, Fault::Stalled) =>
                        {
                            first_error = Some(Setback::of_fault(fault, self.ranks[index], phase));
                            deadline = Instant::now() + AFTERSHOCK;
                        }
                        _ => {}
                    }
                    replies[index] = Some(reply).filter(|reply| !matches!(reply, Reply::Alive));
                }
            }
        }
        if let Some(error) = first_error {
            return Err(error);
        }
        let ranks_that = |test: fn(&Option<Reply>) -> bool| -> Vec<u32> {
            self.ranks
                .iter()
                .zip(&replies)
                .filter(|(_, reply)| test(reply))
                .map(|(&rank, _)| rank)
                .collect()
        };
        let (missing, waiting) = (
            ranks_that(Option::is_none),
            ranks_that(|reply| matches!(reply, Some(Reply::Failed(_)))),
        );
        if missing.is_empty() && waiting.is_empty() {
            return Ok(replies.into_iter().flatten().collect());
        }
        Err(Setback::timeout(phase, patience, &missing, &waiting))
    }

    /// Waits a little for workers that have yet to reply, and meanwhile takes what any prints.
    fn ready(
        &mut self,
        replies: &[Option<Reply>],
        longest: Duration,
    ) -> Result<Vec<usize>, Setback> {
        let awaited: Vec<_> =
            (0..replies.len()).filter(|&index| replies[index].is_none()).collect();
        let mut watched: Vec<_> =
            awaited.iter().map(|&index| self.workers[index].interest()).collect();
        watched.extend(self.output.iter().map(|output| PollFd::new(output, PollFlags::IN)));
        let timeout =
            Timespec { tv_sec: 0, tv_nsec: longest.min(LONGEST_POLL).subsec_nanos().into() };
        // A signal ends the wait early, with nothing ready.
        let _ = rustix::event::poll(&mut watched, Some(&timeout));
        if signals::interrupted() {
            return Err(Setback::Interrupted);
        }
        let mut stirred: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        if self.output.is_some() && stirred.pop() == Some(true) {
            self.take_output();
        }
        Ok(awaited
            .into_iter()
            .zip(stirred)
            .filter_map(|(index, stirred)| stirred.then_some(index))
            .collect())
    }

    /// Takes one pipeful, so that a flood cannot keep the coordinator from its deadlines.
    fn take_output(&mut self) {
        let mut bytes = [0; 64 << 10];
        match self.output.as_mut().map(|output| output.read(&mut bytes)) {
            Some(Ok(0)) => self.output = None,
            Some(Ok(count)) => self.log.add(&bytes[..count]),
            _ => {}
        }
    }

    fn loss(&mut self, index: usize, phase: &str) -> Setback {
        let status = self.workers[index].reap(Instant::now() + GRACE);
        let end =
            status.map_or_else(|| "closed its channel".into(), crate::system::program::describe);
        self.take_output();
        let words = self.log.ending();
        // A scheduler that cancels a job signals the workers too.
        if signals::interrupted() {
            return Setback::Interrupted;
        }
        Setback::Failed(format!("rank {} {end} during {phase}{words}", self.ranks[index]))
    }

    /// Has the workers release their devices and exit.
    pub fn close(mut self, patience: Duration) -> Result<(), Setback> {
        const PHASE: &str = "shutdown";
        self.step(PHASE, Request::Close, patience)?;
        let deadline = Instant::now() + patience;
        for index in 0..self.workers.len() {
            // A library may print as it unloads, and would block on a full pipe.
            while !self.workers[index].ends_by(Instant::now() + Duration::from_millis(5)) {
                self.take_output();
                if signals::interrupted() {
                    return Err(Setback::Interrupted);
                }
                if Instant::now() >= deadline {
                    return Err(Setback::timeout(PHASE, patience, &self.ranks[index..=index], &[]));
                }
            }
            if !self.workers[index].reap(deadline).is_some_and(|status| status.success()) {
                return Err(self.loss(index, PHASE));
            }
        }
        Ok(())
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.workers.iter().for_each(|worker| worker.signal(Signal::TERM));
        let deadline = Instant::now() + TERM_TO_KILL;
        let _all_obeyed = self.workers.iter().all(|worker| worker.ends_by(deadline));
        self.workers.iter().for_each(|worker| worker.signal(Signal::KILL));
        let deadline =
            Instant::now() + if signals::interrupted() { GRACE } else { KILL_TO_GIVING_UP };
        let stuck: Vec<_> = self
            .workers
            .iter_mut()
            .filter_map(|worker| worker.reap(deadline).is_none().then(|| worker.id()))
            .collect();
        self.take_output();
        if !stuck.is_empty() {
            self.log.add(
                format!("\nkilled, but still inside the kernel: {}\n", text::join(stuck, ", "))
                    .as_bytes(),
            );
        }
    }
}
