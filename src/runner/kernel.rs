//! Kernel mode: sessions of calls under the profiler of each group's first rank.
//!
//! A record does not say which size it is of, so records go to cases by their order, and only
//! when a session has exactly as many as it made calls.

use std::time::{Duration, Instant};

use super::events::RunEvent;
use super::measure::{Measurer, Warmed};
use super::results::{CaseError, RoundResults};
use super::rows::ProfiledCall;
use crate::backend::{Profile, RawProfile};
use crate::matrix::{Profiled, Session};
use crate::model::text;
use crate::plan::Sessions;
use crate::protocol::LaunchError;
use crate::system::signals;

/// Slurm and Kubernetes kill a job 30 s after they signal it, and the run must still be saved.
const EXPORT_TIME_AFTER_INTERRUPT: Duration = Duration::from_secs(20);

/// Slow exports are put off until the end of the launch, or until this many sessions wait or the
/// first has waited this long. That bounds the timing that a killed coordinator loses.
const MOST_UNEXPORTED: usize = 128;
const LONGEST_UNEXPORTED: Duration = Duration::from_secs(120);

/// The records of one session, from the first rank of each group of the launch.
type SessionRecords = Vec<(u32, Vec<f64>)>;

#[derive(Default)]
pub struct KernelSessions {
    /// Timed, and waiting for their records.
    timed: Vec<ProfiledSession>,
    /// When the first of them began.
    since: Option<Instant>,
}

/// A session of the matrix, with all its repeats.
struct ProfiledSession {
    entries: Vec<ProfiledCase>,
    samples: u32,
    /// The numbers of the repeats that have no good records yet.
    open: Vec<u32>,
    /// What the open repeats gave when they last ran.
    arrived: Vec<Result<SessionRecords, LaunchError>>,
    /// Or, until they are exported, their raw data: that of each group, with its rank.
    raw: Vec<Vec<(u32, RawProfile)>>,
    tries: u32,
}

struct ProfiledCase {
    case: usize,
    /// `None` until it is warmed up, and again once it proves wrong.
    warmed: Option<Warmed>,
    records: Vec<ProfiledCall>,
}

impl KernelSessions {
    pub fn add(
        &mut self,
        session: &Session,
        profiled: Profiled,
        measurer: &mut Measurer,
        results: &mut RoundResults,
    ) -> Result<(), CaseError> {
        let entries = results
            .open_in(session)
            .into_iter()
            .map(|case| ProfiledCase { case, warmed: None, records: Vec::new() })
            .collect();
        let timed_session = ProfiledSession {
            entries,
            samples: profiled.samples,
            open: session.numbers().collect(),
            arrived: Vec::new(),
            raw: Vec::new(),
            tries: 0,
        };
        let since = *self.since.get_or_insert_with(Instant::now);
        self.time(timed_session, measurer, results)?;
        if (1..MOST_UNEXPORTED).contains(&self.unexported()) && since.elapsed() < LONGEST_UNEXPORTED
        {
            return Ok(());
        }
        self.finish(measurer, results)
    }

    fn unexported(&self) -> usize {
        self.timed.iter().map(|timed_session| timed_session.raw.len()).sum()
    }

    /// Verifies the session's cases around its open repeats.
    fn time(
        &mut self,
        mut timed_session: ProfiledSession,
        measurer: &mut Measurer,
        results: &mut RoundResults,
    ) -> Result<(), CaseError> {
        if let Some(entry) = timed_session.entries.first() {
            results.unless_wrong(entry.case, |case| measurer.client.begin(case.key.buffers))?;
        }
        for entry in &mut timed_session.entries {
            let first = entry.warmed;
            let warmed = results.unless_wrong(entry.case, |case| measurer.warm_up(case))?;
            entry.warmed = warmed.map(|again| first.unwrap_or(again));
        }
        timed_session.entries.retain(|entry| entry.warmed.is_some());
        let mut parts: Vec<_> = timed_session
            .entries
            .iter()
            .map(|entry| (results.case(entry.case).key.workload(), timed_session.samples))
            .collect();
        let Some(&(largest, _)) = parts.iter().max_by_key(|(workload, _)| workload.arena_bytes())
        else {
            return Ok(());
        };
        parts[0].1 += measurer.plan.sessions.lead_in;

        let cases = timed_session.cases();
        let case_error = |error| CaseError { cases: cases.clone(), error };
        measurer.keep_from_overflowing(largest).map_err(case_error)?;
        for _ in 0..timed_session.open.len() {
            measurer.client.start_profiler().map_err(case_error)?;
            let raw = measurer.client.profile(&parts).map_err(case_error)?;
            if raw.is_empty() {
                timed_session.arrived.extend(collect(measurer, 1).map_err(case_error)?);
            } else {
                timed_session.raw.push(raw);
            }
        }
        for entry in &mut timed_session.entries {
            entry.warmed = results
                .unless_wrong(entry.case, |case| measurer.verify_after(case))?
                .and(entry.warmed);
        }
        results.note_progress();
        self.timed.push(timed_session);
        Ok(())
    }

    /// Reads the records of all that was timed, repeats the sessions whose records are not right,
    /// and closes every case.
    pub fn finish(
        &mut self,
        measurer: &mut Measurer,
        results: &mut RoundResults,
    ) -> Result<(), CaseError> {
        while !self.timed.is_empty() {
            self.export(measurer)?;
            let mut timed = std::mem::take(&mut self.timed);
            timed.retain_mut(|timed_session| {
                timed_session.take_records(measurer.plan.sessions, results)
            });
            for timed_session in timed {
                self.time(timed_session, measurer, results)?;
            }
        }
        self.since = None;
        Ok(())
    }

    /// Has the workers export all sessions that wait for it.
    fn export(&mut self, measurer: &mut Measurer) -> Result<(), CaseError> {
        if self.unexported() == 0 {
            return Ok(());
        }
        let cases = || self.timed.iter().flat_map(ProfiledSession::cases).collect();
        let collected = collect(measurer, self.unexported());
        let mut records =
            collected.map_err(|error| CaseError { cases: cases(), error })?.into_iter();
        for ProfiledSession { arrived, raw, .. } in &mut self.timed {
            arrived.extend(records.by_ref().take(std::mem::take(raw).len()));
        }
        Ok(())
    }

    /// After an error or an interrupt the workers may be dead or inside a collective. This ends
    /// them, and exports what was timed on this node without them. A case that gets no records
    /// stays open.
    pub fn finish_after(
        mut self,
        error: &LaunchError,
        measurer: Measurer,
        results: &mut RoundResults,
    ) {
        let plan = measurer.plan;
        let (local_ranks, _profile_folder) = measurer.client.end_keeping_profiles();
        let is_local = |(rank, _): &(u32, _)| local_ranks.contains(rank);
        self.timed.retain(|timed_session| timed_session.raw.iter().flatten().all(is_local));
        let is_out_of_time = error.is_interrupt() && !signals::was_signalled();
        if self.unexported() == 0 || is_out_of_time {
            return;
        }
        let sessions = text::count(self.unexported(), "timed session");
        let is_interrupt = error.is_interrupt();
        let (remark, limit) = match is_interrupt {
            true => (
                format!("exporting {sessions}; Ctrl-C again stops at once"),
                plan.init_timeout.min(EXPORT_TIME_AFTER_INTERRUPT),
            ),
            false => (format!("exporting {sessions} after an error: {error}"), plan.init_timeout),
        };
        results.emit(RunEvent::Retrying(remark));
        let all = self.timed.iter().flat_map(|timed_session| timed_session.raw.iter().flatten());
        let all = Vec::from_iter(all.map(|(_, raw)| raw.clone()));
        let must_stop = || !is_interrupt && signals::interrupted();
        let mut profile =
            RawProfile::export_without_workers(&all, &plan.env, limit, must_stop).into_iter();
        for mut timed_session in self.timed {
            for groups in &timed_session.raw {
                let groups = groups.iter().map(|(rank, _)| *rank).zip(profile.by_ref());
                timed_session.arrived.push(of_all_groups(groups.collect()));
            }
            timed_session.take_records(Sessions { retries: u32::MAX, ..plan.sessions }, results);
        }
    }
}

impl ProfiledSession {
    fn cases(&self) -> Vec<usize> {
        self.entries.iter().map(|entry| entry.case).collect()
    }

    /// Gives the records to the cases. Says whether the session must be timed again.
    fn take_records(&mut self, settings: Sessions, results: &mut RoundResults) -> bool {
        let (lead_in, samples) = (settings.lead_in as usize, self.samples as usize);
        // The cases of a session are of one series, so their calls make as many records each.
        let first = self.entries.first().map(|entry| results.case(entry.case).key.workload());
        let each = first.map_or(1, |workload| workload.launches() as usize);
        let expected = (lead_in + self.entries.len() * samples) * each;
        let mut last_error = None;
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
                Err(doubt) => last_error = Some(doubt),
            }
        }
        self.tries += u32::from(last_error.is_some());
        self.entries.retain(|entry| entry.warmed.is_some());
        if !self.open.is_empty() && self.tries <= settings.retries {
            return true;
        }
        if let Some(mut error) = last_error {
            error.reason += &format!(" (the session ran {})", text::count(self.tries, "time"));
            results.fail(&self.cases(), &error);
            return false;
        }
        for ProfiledCase { case, warmed, records } in self.entries.drain(..) {
            results.close_profiled(case, warmed.expect("wrong cases were removed"), &records);
        }
        false
    }
}

fn counted(
    records_by_group: SessionRecords,
    expected: usize,
) -> Result<SessionRecords, LaunchError> {
    match records_by_group.iter().find(|(_, records)| records.len() != expected) {
        None => Ok(records_by_group),
        Some((rank, records)) => {
            let reason =
                format!("the profiler gave {} records for {expected} calls", records.len());
            Err(LaunchError::failed(reason).on([*rank]))
        }
    }
}

/// For each of so many sessions, its records or why they cannot be trusted.
fn collect(
    measurer: &mut Measurer,
    sessions: usize,
) -> Result<Vec<Result<SessionRecords, LaunchError>>, LaunchError> {
    let profiles: Vec<(u32, Profile)> = measurer.collect_profiles()?;
    if let Some((rank, profile)) = profiles.iter().find(|(_, profile)| profile.len() != sessions) {
        let reason = format!("the profiler gave {} sessions for {sessions}", profile.len());
        return Err(LaunchError::failed(reason).on([*rank]));
    }
    let groups = |at: usize| profiles.iter().map(|(rank, all)| (*rank, all[at].clone())).collect();
    Ok((0..sessions).map(|at| of_all_groups(groups(at))).collect())
}

/// A session is good only if it is good in every group.
fn of_all_groups(
    groups: Vec<(u32, Result<Vec<f64>, String>)>,
) -> Result<SessionRecords, LaunchError> {
    let of_group = |(rank, records): (u32, Result<_, String>)| {
        Ok((rank, records.map_err(|why| LaunchError::failed(why).on([rank]))?))
    };
    groups.into_iter().map(of_group).collect()
}
