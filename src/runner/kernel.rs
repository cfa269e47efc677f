//! Kernel mode: sessions of calls under the profiler of each group's first rank.
//!
//! A record does not say which size it is of, so records go to cases by their order, and only
//! when a session has exactly as many as it made calls.

use super::launch::{Blame, Blamed};
use super::measure::{Bench, Warmed};
use super::rows::ProfiledCall;
use super::tracker::CaseTracker;
use crate::backend::Profile;
use crate::matrix::{Profiled, Session};
use crate::model::text;
use crate::protocol::wire::{Action, Reply};
use crate::protocol::{ErrorCause, LaunchError};

/// The records of one session, from the first rank of each group of the launch.
type SessionRecords = Vec<(u32, Vec<f64>)>;

pub struct Profiling {
    /// Timed, and waiting for their records.
    jobs: Vec<ProfiledSession>,
    /// Whether several sessions may share one export.
    sharing: bool,
}

/// A session of the matrix, with all its repeats.
struct ProfiledSession {
    entries: Vec<ProfiledCase>,
    samples: u32,
    /// The numbers of the repeats that have no good records yet.
    open: Vec<u32>,
    /// What the open repeats gave when they last ran.
    arrived: Vec<Result<SessionRecords, ErrorCause>>,
    tries: u32,
}

struct ProfiledCase {
    case: usize,
    /// `None` until it is warmed up, and again once it proves wrong.
    warmed: Option<Warmed>,
    records: Vec<ProfiledCall>,
}

impl Profiling {
    pub fn new() -> Self {
        Self { jobs: Vec::new(), sharing: true }
    }

    pub fn add(
        &mut self,
        session: &Session,
        profiled: Profiled,
        bench: &mut Bench,
        tracker: &mut CaseTracker,
    ) -> Blamed<()> {
        let entries = tracker
            .open(session)
            .map(|case| ProfiledCase { case, warmed: None, records: Vec::new() })
            .collect();
        let job = ProfiledSession {
            entries,
            samples: profiled.samples,
            open: session.numbers().collect(),
            arrived: Vec::new(),
            tries: 0,
        };
        if self.time(job, bench, tracker)? { Ok(()) } else { self.settle(bench, tracker) }
    }

    /// Verifies the job's cases around its open repeats. Says whether their records can wait.
    fn time(
        &mut self,
        mut job: ProfiledSession,
        bench: &mut Bench,
        tracker: &mut CaseTracker,
    ) -> Blamed<bool> {
        if let Some(entry) = job.entries.first() {
            tracker.unless_wrong(entry.case, |case| bench.begin(case))?;
        }
        for entry in &mut job.entries {
            let first = entry.warmed;
            let warmed = tracker.unless_wrong(entry.case, |case| bench.warm_up(case))?;
            entry.warmed = warmed.map(|again| first.unwrap_or(again));
        }
        job.entries.retain(|entry| entry.warmed.is_some());
        let mut parts: Vec<_> = job
            .entries
            .iter()
            .map(|entry| (tracker.case(entry.case).key.workload(), job.samples))
            .collect();
        let Some(&(largest, _)) = parts.iter().max_by_key(|(workload, _)| workload.arena_bytes())
        else {
            return Ok(true);
        };
        parts[0].1 += bench.plan.sessions.lead_in;

        let cases = job.cases();
        let blame = |error| Blame { cases: cases.clone(), error };
        bench.keep_from_overflowing(largest).map_err(blame)?;
        let mut can_wait = self.sharing;
        for _ in 0..job.open.len() {
            let started =
                bench.step("starting the profiler", Action::StartProfile).map_err(blame)?;
            can_wait &= matches!(started[0], Reply::Profiling { exports_slowly: true });
            bench.step("the profiled calls", Action::Burst(parts.clone())).map_err(blame)?;
            bench.step("stopping the profiler", Action::StopProfile).map_err(blame)?;
            if !can_wait {
                job.arrived.push(
                    collect(bench, tracker, 1)
                        .map_err(blame)?
                        .map(|mut sessions| sessions.remove(0)),
                );
            }
        }
        for entry in &mut job.entries {
            entry.warmed = tracker
                .unless_wrong(entry.case, |case| bench.verify_after(case))?
                .and(entry.warmed);
        }
        tracker.note_progress();
        self.jobs.push(job);
        Ok(can_wait)
    }

    /// Reads the records of all that was timed, repeats the sessions whose records are not right,
    /// and enters every case in the ledger.
    pub fn settle(&mut self, bench: &mut Bench, tracker: &mut CaseTracker) -> Blamed<()> {
        while !self.jobs.is_empty() {
            let mut jobs = std::mem::take(&mut self.jobs);
            self.export(&mut jobs, bench, tracker)?;
            jobs.retain_mut(|job| job.take_records(bench.plan.sessions, tracker));
            for job in jobs {
                self.time(job, bench, tracker)?;
            }
        }
        Ok(())
    }

    /// One export for all the jobs whose records were put off.
    fn export(
        &mut self,
        jobs: &mut [ProfiledSession],
        bench: &mut Bench,
        tracker: &CaseTracker,
    ) -> Blamed<()> {
        let mut waiting: Vec<_> = jobs.iter_mut().filter(|job| job.arrived.is_empty()).collect();
        let sessions = waiting.iter().map(|job| job.open.len()).sum();
        if sessions == 0 {
            return Ok(());
        }
        let blame =
            |error| Blame { cases: waiting.iter().flat_map(|job| job.cases()).collect(), error };
        match collect(bench, tracker, sessions).map_err(blame)? {
            Ok(sessions) => {
                let mut sessions = sessions.into_iter().map(Ok);
                waiting
                    .iter_mut()
                    .for_each(|job| job.arrived.extend(sessions.by_ref().take(job.open.len())));
            }
            Err(doubt) if sessions == 1 => waiting[0].arrived.push(Err(doubt)),
            // Nothing arrives, so the jobs are repeated without using up a try.
            Err(_) => self.sharing = false,
        }
        Ok(())
    }
}

impl ProfiledSession {
    fn cases(&self) -> Vec<usize> {
        self.entries.iter().map(|entry| entry.case).collect()
    }

    /// Hands what arrived to the cases. Says whether the job must be timed again.
    fn take_records(&mut self, settings: crate::plan::Sessions, tracker: &mut CaseTracker) -> bool {
        let (lead_in, samples) = (settings.lead_in as usize, self.samples as usize);
        // The cases of a session are of one series, so their calls make as many records each.
        let first = self.entries.first().map(|entry| tracker.case(entry.case).key.workload());
        let each = first.map_or(1, |workload| workload.launches() as usize);
        let expected = (lead_in + self.entries.len() * samples) * each;
        let mut complaint = None;
        for (number, records) in
            self.open.clone().into_iter().zip(std::mem::take(&mut self.arrived))
        {
            match records.and_then(|records| counted(records, expected)) {
                Ok(groups) => {
                    let call = |call: usize| {
                        let of = |(_, all): &(_, Vec<f64>)| all[call * each..][..each].iter().sum();
                        ProfiledCall { session: number, us: groups.iter().map(of).collect() }
                    };
                    for (entry, first) in self.entries.iter_mut().zip((lead_in..).step_by(samples))
                    {
                        entry.records.extend((first..first + samples).map(call));
                    }
                    self.open.retain(|&open| open != number);
                }
                Err(doubt) => complaint = Some(doubt),
            }
        }
        self.tries += u32::from(complaint.is_some());
        self.entries.retain(|entry| entry.warmed.is_some());
        if !self.open.is_empty() && self.tries <= settings.retries {
            return true;
        }
        for ProfiledCase { case, warmed, records } in self.entries.drain(..) {
            match (&complaint, warmed) {
                (None, Some(warmed)) => tracker.enter_profiled(case, warmed, &records),
                _ => {
                    let mut cause = complaint.clone().unwrap_or_else(|| String::new().into());
                    cause.reason +=
                        &format!(" (the session ran {})", text::count(self.tries, "time"));
                    tracker.enter_setback(case, &LaunchError::Failed(cause));
                }
            }
        }
        false
    }
}

fn counted(arrival: SessionRecords, expected: usize) -> Result<SessionRecords, ErrorCause> {
    match arrival.iter().find(|(_, records)| records.len() != expected) {
        None => Ok(arrival),
        Some((rank, records)) => Err(ErrorCause {
            reason: format!("the profiler gave {} records for {expected} calls", records.len()),
            ranks: vec![*rank],
        }),
    }
}

/// The records of that many sessions, or why they are in doubt.
fn collect(
    bench: &mut Bench,
    tracker: &CaseTracker,
    sessions: usize,
) -> Result<Result<Vec<SessionRecords>, ErrorCause>, LaunchError> {
    const PHASE: &str = "exporting the profile";
    let mut replies =
        bench.client.step(PHASE, Action::Collect, bench.plan.init_timeout)?.into_iter();
    let mut arrivals = vec![SessionRecords::new(); sessions];
    for group in tracker.groups() {
        let rank = group[0].rank;
        let reason = match Vec::from_iter(replies.by_ref().take(group.len())).swap_remove(0) {
            Reply::Collected(Profile::Sessions(all)) if all.len() == sessions => {
                arrivals.iter_mut().zip(all).for_each(|(arrival, own)| arrival.push((rank, own)));
                continue;
            }
            Reply::Collected(Profile::Sessions(all)) => {
                format!("the profiler gave {} sessions for {sessions}", all.len())
            }
            Reply::Collected(Profile::InDoubt(doubt)) => doubt,
            _ => return Err(LaunchError::unexpected(PHASE)),
        };
        return Ok(Err(ErrorCause { reason, ranks: vec![rank] }));
    }
    Ok(Ok(arrivals))
}
