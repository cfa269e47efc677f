//! The workers that one node has in a launch. The coordinator and the agents each keep their own.

use std::io::{self, PipeReader, Read};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::child::{RankChannel, WorkerProcess};
use crate::backend;
use crate::model::{ProcessModel, text};
use crate::process::Excerpt;
use crate::protocol::wire::{self, Action, Reply, Request};
use crate::protocol::{LaunchSpec, WorkerRole};
use crate::system::{program, signals};

const TERM_TO_KILL: Duration = Duration::from_millis(300);
/// A driver can take long to let go of a killed process, and the next launch needs its device.
const KILL_TO_GIVING_UP: Duration = Duration::from_secs(30);
const LONGEST_POLL: Duration = Duration::from_millis(200);
/// Between looks at a process that has closed its channel.
const SHORTEST_POLL: Duration = Duration::from_millis(1);

/// A place is a worker's position in its team.
#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerEvent {
    Reply(usize, Reply),
    Ended(usize, WorkerExit),
    Output(Vec<u8>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerExit {
    pub is_clean: bool,
    /// Whether the process held all the ranks of its node.
    pub was_shared: bool,
    /// "was killed by signal 9 (SIGKILL)".
    pub how: String,
    pub last_words: String,
}

/// Dropping it ends and reaps every worker.
#[derive(Default)]
pub struct LocalWorkers {
    /// Each with the places that it serves.
    workers: Vec<(WorkerProcess, Range<usize>)>,
    lines: Vec<RankChannel>,
    output: Option<PipeReader>,
    printed: Excerpt,
    /// Whether the last wait brought nothing.
    was_quiet: bool,
    /// Removed after the workers have stopped writing to it.
    scratch: Option<TempDir>,
}

/// A worker's own variables, and its first order.
pub type FirstRequest = (Vec<(String, String)>, Action);

impl LocalWorkers {
    /// Profiles go under `profile_folder`, or else under a folder that goes with the team.
    pub fn for_roles(
        spec: &LaunchSpec,
        roles: &[WorkerRole],
        profile_folder: Option<&Path>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let profiles = |role: &&WorkerRole| matches!(role, WorkerRole::Rank { profiles: true, .. });
        let profilers = roles.iter().filter(profiles).count();
        let needs_scratch = profilers > 0 && profile_folder.is_none();
        let scratch = needs_scratch.then(|| TempDir::with_prefix("collplan-")).transpose()?;
        let folder = profile_folder.or(scratch.as_ref().map(TempDir::path)).unwrap_or("".as_ref());
        let backend = backend::named(spec.setup.backend);
        let opening = |(place, role): (usize, &WorkerRole)| match *role {
            WorkerRole::Probe => {
                let named = spec.env.keys().cloned().collect();
                Ok((Vec::new(), Action::Probe(spec.setup.clone(), named)))
            }
            WorkerRole::Rank { rank_info, profiles } => {
                let mut own = PathBuf::from(folder);
                if profiles && profilers > 1 {
                    own.push(format!("rank-{place}"));
                    std::fs::create_dir(&own)?;
                }
                let variables = backend.map(|backend| backend.rank_variables(rank_info));
                Ok((
                    variables.unwrap_or_default(),
                    Action::Open(spec.setup.clone(), rank_info, own),
                ))
            }
        };
        let openings = roles.iter().enumerate().map(opening).collect::<io::Result<_>>()?;
        let mut workers = Self::start(spec, openings, timeout)?;
        workers.scratch = scratch;
        Ok(workers)
    }

    /// A worker takes a command, path or library only in its first order, which is given here.
    pub fn start(
        spec: &LaunchSpec,
        openings: Vec<FirstRequest>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let (output, printed) = io::pipe()?;
        rustix::io::ioctl_fionbio(&output, true)?;
        let mut workers = Self::default();
        workers.output = Some(output);
        let threads = if spec.process_model == ProcessModel::Single { openings.len() } else { 1 };
        for ranks in openings.chunks(threads.max(1)) {
            if signals::interrupted() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let variables = &ranks[0].0;
            if ranks.iter().any(|(own, _)| own != variables) {
                let why = "ranks that share a device need a process each, which \
                           `process_model = \"single\"` does not give them";
                return Err(io::Error::other(why));
            }
            let (worker, lines) = WorkerProcess::start(spec, variables, ranks.len(), &printed)?;
            workers.workers.push((worker, workers.size()..workers.size() + ranks.len()));
            for (mut line, (_, action)) in lines.into_iter().zip(ranks) {
                line.post(&wire::frame(&Request { action: action.clone(), timeout }));
                workers.lines.push(line);
            }
        }
        Ok(workers)
    }

    pub fn size(&self) -> usize {
        self.lines.len()
    }

    /// One order for all, or one for each.
    pub fn post(&mut self, orders: &[Request]) {
        let frames: Vec<_> = orders.iter().map(wire::frame).collect();
        self.lines.iter_mut().zip(frames.iter().cycle()).for_each(|(line, frame)| line.post(frame));
    }

    /// Waits a little for news, or until `bell` can be read. A signal also ends the wait.
    pub fn wait(&mut self, longest: Duration, wake_fd: Option<BorrowedFd>) -> Vec<WorkerEvent> {
        let mut longest = longest.min(LONGEST_POLL);
        let mut gone = Vec::new();
        for (index, (worker, places)) in self.workers.iter().enumerate() {
            // A helper that it started may hold a dead worker's channel open.
            let has_hung_up = self.lines[places.start].is_closed;
            if worker.is_reaped() || !(has_hung_up || self.was_quiet) {
                continue;
            }
            if worker.ends_by(Instant::now()) {
                gone.push(index);
                longest = Duration::ZERO;
            } else if has_hung_up {
                longest = longest.min(SHORTEST_POLL);
            }
        }
        let open: Vec<_> = (0..self.size()).filter(|&place| !self.lines[place].is_closed).collect();
        let mut watched: Vec<_> = open.iter().map(|&place| self.lines[place].interest()).collect();
        watched.extend(self.output.iter().map(|output| PollFd::new(output, PollFlags::IN)));
        watched.extend(wake_fd.iter().map(|wake_fd| PollFd::new(wake_fd, PollFlags::IN)));
        let timeout = Timespec { tv_sec: 0, tv_nsec: longest.subsec_nanos().into() };
        let _ = rustix::event::poll(&mut watched, Some(&timeout));
        let stirred: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();

        let has_printed = self.output.is_some() && stirred[open.len()];
        let mut news = Vec::from_iter(has_printed.then(|| self.take_output()).flatten());
        let stirred: Vec<_> =
            open.into_iter().zip(stirred).filter_map(|(place, is)| is.then_some(place)).collect();
        self.was_quiet = stirred.is_empty();
        for &place in &stirred {
            let replies = self.lines[place].exchange();
            news.extend(replies.into_iter().map(|reply| WorkerEvent::Reply(place, reply)));
        }
        for index in gone {
            let (worker, places) = &mut self.workers[index];
            // Its last replies come first.
            if !stirred.iter().any(|place| places.contains(place))
                && let Some(status) = worker.reap(Instant::now())
            {
                let (how, last_words) = (program::describe(status), self.printed.ending());
                let end = WorkerExit {
                    is_clean: status.success(),
                    was_shared: places.len() > 1,
                    how,
                    last_words,
                };
                news.extend(places.clone().map(|place| WorkerEvent::Ended(place, end.clone())));
            }
        }
        news
    }

    /// Takes one pipeful, so that a flood cannot keep anybody from their deadlines.
    fn take_output(&mut self) -> Option<WorkerEvent> {
        let mut bytes = [0; 64 << 10];
        let count = self.output.as_mut()?.read(&mut bytes).ok()?;
        if count == 0 {
            self.output = None;
        }
        self.printed.add(&bytes[..count]);
        (count > 0).then(|| WorkerEvent::Output(bytes[..count].into()))
    }

    /// Ends and reaps every worker, and returns what is left to log.
    pub fn stop(&mut self) -> Vec<WorkerEvent> {
        let mut workers: Vec<_> = self.workers.drain(..).map(|(worker, _)| worker).collect();
        workers.iter().for_each(|worker| worker.signal(Signal::TERM));
        let deadline = Instant::now() + TERM_TO_KILL;
        let _all_obeyed = workers.iter().all(|worker| worker.ends_by(deadline));
        workers.iter().for_each(|worker| worker.signal(Signal::KILL));
        let deadline = Instant::now() + Self::stopping_time();
        workers.retain_mut(|worker| worker.reap(deadline).is_none());
        let stuck = text::join(workers.iter().map(WorkerProcess::id), ", ");
        let remark = format!("\nkilled, but still inside the kernel: {stuck}\n");
        let remark = (!workers.is_empty()).then(|| WorkerEvent::Output(remark.into()));
        self.take_output().into_iter().chain(remark).collect()
    }

    /// How long killed workers are waited for.
    pub fn stopping_time() -> Duration {
        if signals::interrupted() { Duration::from_secs(1) } else { KILL_TO_GIVING_UP }
    }
}

impl Drop for LocalWorkers {
    fn drop(&mut self) {
        self.stop();
    }
}
