//! Kernel mode: sessions of calls under the profiler of each group's first rank.
//!
//! A record does not say which size it is of, so records go to cases by their order, and only
//! when a session has exactly as many as it made calls.

use super::measure::{Measurer, Warmed};
use super::results::{CaseError, RoundResults};
use super::rows::ProfiledCall;
use crate::backend::Profile;
use crate::matrix::{Profiled, Session};
use crate::model::text;
use crate::plan::Sessions;
use crate::protocol::LaunchError;

/// The records of one session, from the first rank of each group of the launch.
type SessionRecords = Vec<(u32, Vec<f64>)>;

#[derive(Default)]
pub struct KernelSessions {
    /// Timed, and waiting for their records.
    timed: Vec<ProfiledSession>,
    /// Set once an export of several sessions has failed.
    export_singly: bool,
}

/// A session of the matrix, with all its repeats.
struct ProfiledSession {
    entries: Vec<ProfiledCase>,
    samples: u32,
    /// The numbers of the repeats that have no good records yet.
    open: Vec<u32>,
    /// What the open repeats gave when they last ran.
    arrived: Vec<Result<SessionRecords, LaunchError>>,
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
            tries: 0,
        };
        if self.time(timed_session, measurer, results)? {
            Ok(())
        } else {
            self.finish(measurer, results)
        }
    }

    /// Verifies the session's cases around its open repeats. Says whether their records can wait.
    fn time(
        &mut self,
        mut timed_session: ProfiledSession,
        measurer: &mut Measurer,
        results: &mut RoundResults,
    ) -> Result<bool, CaseError> {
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
            return Ok(true);
        };
        parts[0].1 += measurer.plan.sessions.lead_in;

        let cases = timed_session.cases();
        let case_error = |error| CaseError { cases: cases.clone(), error };
        measurer.keep_from_overflowing(largest).map_err(case_error)?;
        let mut can_wait = !self.export_singly;
        for _ in 0..timed_session.open.len() {
            can_wait &= measurer.client.start_profiler().map_err(case_error)?;
            measurer.client.profile(&parts).map_err(case_error)?;
            if !can_wait {
                timed_session.arrived.push(
                    collect(measurer, 1)
                        .map_err(case_error)?
                        .map(|mut sessions| sessions.remove(0)),
                );
            }
        }
        for entry in &mut timed_session.entries {
            entry.warmed = results
                .unless_wrong(entry.case, |case| measurer.verify_after(case))?
                .and(entry.warmed);
        }
        results.note_progress();
        self.timed.push(timed_session);
        Ok(can_wait)
    }

    /// Reads the records of all that was timed, repeats the sessions whose records are not right,
    /// and closes every case.
    pub fn finish(
        &mut self,
        measurer: &mut Measurer,
        results: &mut RoundResults,
    ) -> Result<(), CaseError> {
        while !self.timed.is_empty() {
            let mut timed = std::mem::take(&mut self.timed);
            self.export(&mut timed, measurer)?;
            timed.retain_mut(|timed_session| {
                timed_session.take_records(measurer.plan.sessions, results)
            });
            for timed_session in timed {
                self.time(timed_session, measurer, results)?;
            }
        }
        Ok(())
    }

    /// One export for all the sessions whose records were deferred.
    fn export(
        &mut self,
        timed: &mut [ProfiledSession],
        measurer: &mut Measurer,
    ) -> Result<(), CaseError> {
        let mut waiting: Vec<_> =
            timed.iter_mut().filter(|timed_session| timed_session.arrived.is_empty()).collect();
        let sessions = waiting.iter().map(|timed_session| timed_session.open.len()).sum();
        if sessions == 0 {
            return Ok(());
        }
        let case_error = |error| CaseError {
            cases: waiting.iter().flat_map(|timed_session| timed_session.cases()).collect(),
            error,
        };
        match collect(measurer, sessions).map_err(case_error)? {
            Ok(sessions) => {
                let mut sessions = sessions.into_iter().map(Ok);
                waiting.iter_mut().for_each(|timed_session| {
                    timed_session.arrived.extend(sessions.by_ref().take(timed_session.open.len()))
                });
            }
            Err(doubt) if sessions == 1 => waiting[0].arrived.push(Err(doubt)),
            // Nothing arrives, so the sessions are repeated without using up a try.
            Err(_) => self.export_singly = true,
        }
        Ok(())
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

/// The records of that many sessions, or why they cannot be trusted.
fn collect(
    measurer: &mut Measurer,
    sessions: usize,
) -> Result<Result<Vec<SessionRecords>, LaunchError>, LaunchError> {
    let mut records = vec![SessionRecords::new(); sessions];
    for (rank, profile) in measurer.client.collect_profiles()? {
        let reason = match profile {
            Profile::Sessions(all) if all.len() == sessions => {
                records.iter_mut().zip(all).for_each(|(session, own)| session.push((rank, own)));
                continue;
            }
            Profile::Sessions(all) => {
                format!("the profiler gave {} sessions for {sessions}", all.len())
            }
            Profile::InDoubt(doubt) => doubt,
        };
        return Ok(Err(LaunchError::failed(reason).on([rank])));
    }
    Ok(Ok(records))
}
