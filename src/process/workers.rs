//! The workers that one node has in a launch. The coordinator and the agents each keep their own.

use std::io::{self, PipeReader, Read};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;
use tempfile::TempDir;

use super::child::{RankChannel, WorkerProcess};
use super::command::worker_command;
use super::log::Excerpt;
use crate::backend;
use crate::model::{ProcessModel, text};
use crate::protocol::agent::{WorkerEvent, WorkerExit};
use crate::protocol::wire::{self, Action, Request};
use crate::protocol::{LaunchSpec, WorkerRole};
use crate::system::{program, signals};

const WAIT_AFTER_TERM: Duration = Duration::from_millis(300);
/// A driver can take long to release a killed process, and the next launch needs its device.
const WAIT_AFTER_KILL: Duration = Duration::from_secs(30);
const LONGEST_POLL: Duration = Duration::from_millis(200);
/// The polling interval for a process that has closed its channel.
const SHORTEST_POLL: Duration = Duration::from_millis(1);

/// Dropping it ends and reaps every worker.
#[derive(Default)]
pub struct LocalWorkers {
    /// Each with the indices of its ranks.
    workers: Vec<(WorkerProcess, Range<usize>)>,
    channels: Vec<RankChannel>,
    output: Option<PipeReader>,
    printed: Excerpt,
    /// Whether the last wait brought nothing.
    was_quiet: bool,
    /// Removed after the workers have stopped writing to it.
    scratch: Option<TempDir>,
}

/// A worker's own variables, and its first request.
pub type FirstRequest = (Vec<(String, String)>, Action);

impl LocalWorkers {
    /// Profiles go under `profile_folder`, or else under a folder that is removed when the workers end.
    /// `timeout` is the plan's `init_timeout`.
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
        let mut defaults = backend.map_or(Vec::new(), |it| it.default_variables(timeout));
        defaults
            .retain(|(name, _)| !spec.env.contains_key(name) && std::env::var_os(name).is_none());
        let first_request = |(index, role): (usize, &WorkerRole)| match *role {
            WorkerRole::Probe => {
                let named = spec.env.keys().cloned().collect();
                Ok((Vec::new(), Action::Probe(spec.setup.clone(), named)))
            }
            WorkerRole::Rank { rank_info, profiles, cpus } => {
                let mut own = PathBuf::from(folder);
                if profiles && profilers > 1 {
                    own.push(format!("rank-{index}"));
                    std::fs::create_dir(&own)?;
                }
                let variables = backend.map(|backend| backend.rank_variables(rank_info));
                Ok((
                    [defaults.clone(), variables.unwrap_or_default()].concat(),
                    Action::Open(spec.setup.clone(), rank_info, own, cpus),
                ))
            }
        };
        let first_requests =
            roles.iter().enumerate().map(first_request).collect::<io::Result<_>>()?;
        let mut workers = Self::start(spec, first_requests, timeout)?;
        workers.scratch = scratch;
        Ok(workers)
    }

    /// The folder of their profiles, which then outlives the workers.
    pub fn take_scratch(&mut self) -> Option<TempDir> {
        self.scratch.take()
    }

    /// A worker takes a command, path or library only in its first request, which is given here.
    pub fn start(
        spec: &LaunchSpec,
        first_requests: Vec<FirstRequest>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let (output, printed) = io::pipe()?;
        rustix::io::ioctl_fionbio(&output, true)?;
        let mut workers = Self::default();
        workers.output = Some(output);
        let threads =
            if spec.process_model == ProcessModel::Single { first_requests.len() } else { 1 };
        for ranks in first_requests.chunks(threads.max(1)) {
            if signals::interrupted() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let variables = &ranks[0].0;
            if ranks.iter().any(|(own, _)| own != variables) {
                let why = "ranks that share a device need a process each, which \
                           `process_model = \"single\"` does not give them";
                return Err(io::Error::other(why));
            }
            let (worker, channels) =
                WorkerProcess::start(worker_command(spec, variables), ranks.len(), &printed)?;
            workers.workers.push((worker, workers.size()..workers.size() + ranks.len()));
            for (mut channel, (_, action)) in channels.into_iter().zip(ranks) {
                channel.post(&wire::frame(&Request { action: action.clone(), timeout }));
                workers.channels.push(channel);
            }
        }
        Ok(workers)
    }

    pub fn size(&self) -> usize {
        self.channels.len()
    }

    /// One request for all, or one for each.
    pub fn post(&mut self, requests: &[Request]) {
        let frames: Vec<_> = requests.iter().map(wire::frame).collect();
        self.channels
            .iter_mut()
            .zip(frames.iter().cycle())
            .for_each(|(channel, frame)| channel.post(frame));
    }

    /// Waits briefly for events, or until `wake_fd` is readable. A signal also ends the wait.
    pub fn wait(&mut self, longest: Duration, wake_fd: Option<BorrowedFd>) -> Vec<WorkerEvent> {
        let mut longest = longest.min(LONGEST_POLL);
        let mut gone = Vec::new();
        for (number, (worker, indices)) in self.workers.iter().enumerate() {
            // A child that it started may hold a dead worker's channel open.
            let is_closed = self.channels[indices.start].is_closed;
            if worker.is_reaped() || !(is_closed || self.was_quiet) {
                continue;
            }
            if worker.ends_by(Instant::now()) {
                gone.push(number);
                longest = Duration::ZERO;
            } else if is_closed {
                longest = longest.min(SHORTEST_POLL);
            }
        }
        let open: Vec<_> =
            (0..self.size()).filter(|&index| !self.channels[index].is_closed).collect();
        let mut watched: Vec<_> =
            open.iter().map(|&index| self.channels[index].interest()).collect();
        watched.extend(self.output.iter().map(|output| PollFd::new(output, PollFlags::IN)));
        watched.extend(wake_fd.iter().map(|wake_fd| PollFd::new(wake_fd, PollFlags::IN)));
        let timeout = Timespec { tv_sec: 0, tv_nsec: longest.subsec_nanos().into() };
        let _ = rustix::event::poll(&mut watched, Some(&timeout));
        let ready: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();

        let has_printed = self.output.is_some() && ready[open.len()];
        let mut events = Vec::from_iter(has_printed.then(|| self.take_output()).flatten());
        let ready: Vec<_> =
            open.into_iter().zip(ready).filter_map(|(index, is)| is.then_some(index)).collect();
        self.was_quiet = ready.is_empty();
        for &index in &ready {
            let replies = self.channels[index].exchange();
            events.extend(replies.into_iter().map(|reply| WorkerEvent::Reply(index, reply)));
        }
        for number in gone {
            let (worker, indices) = &mut self.workers[number];
            // Its last replies come first.
            if !ready.iter().any(|index| indices.contains(index))
                && let Some(status) = worker.reap(Instant::now())
            {
                let (how, last_output) = (program::describe(status), self.printed.last_output());
                let end = WorkerExit {
                    is_clean: status.success(),
                    was_shared: indices.len() > 1,
                    how,
                    last_output,
                };
                events.extend(indices.clone().map(|index| WorkerEvent::Ended(index, end.clone())));
            }
        }
        events
    }

    /// Reads once, so that endless output cannot make the caller miss a deadline.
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
        let deadline = Instant::now() + WAIT_AFTER_TERM;
        let _all_ended = workers.iter().all(|worker| worker.ends_by(deadline));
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
        if signals::interrupted() { Duration::from_secs(1) } else { WAIT_AFTER_KILL }
    }
}

impl Drop for LocalWorkers {
    fn drop(&mut self) {
        self.stop();
    }
}
