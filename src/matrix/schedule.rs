//! Puts cases into groups and sessions, and orders the rounds.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Case, GroupPlacement, Matrix};
use crate::model::BenchMode;
use crate::plan::Sessions;

/// Ranks with one communicator, and all that runs on them. Under `concurrent` and `rails` it
/// stands for several, which share their cases.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub placement: GroupPlacement,
    pub sessions: Vec<Session>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    /// Counts from 1 across the groups, and is the same in every round.
    pub number: u32,
    /// Indices into [`Matrix::cases`].
    pub cases: Vec<usize>,
    /// In kernel mode, where `[sessions]` alone sets the counts.
    pub profiled: Option<Profiled>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profiled {
    /// How often the session runs in a launch. Each time has a number of its own.
    pub repeats: u32,
    /// For each case, each time.
    pub samples: u32,
}

impl Group {
    pub fn cases(&self) -> impl Iterator<Item = usize> {
        self.sessions.iter().flat_map(|session| session.cases.iter().copied())
    }
}

impl Session {
    /// The most samples that one of its cases takes in a replicate.
    pub fn most_samples(&self, case: &Case) -> u32 {
        self.profiled
            .map_or(case.effort.samples.most, |profiled| profiled.repeats * profiled.samples)
    }

    pub fn numbers(&self) -> Range<u32> {
        self.number..self.number + self.profiled.map_or(1, |profiled| profiled.repeats)
    }
}

pub(super) fn groups(cases: &[Case], settings: Sessions) -> Vec<Group> {
    let mut sessions_of = BTreeMap::<&GroupPlacement, Vec<Session>>::new();
    for (index, case) in cases.iter().enumerate() {
        let Ok(placement) = &case.placement else { continue };
        let sessions = sessions_of.entry(placement).or_default();
        // Sizes rise within a series, so a small case can only follow small ones.
        let is_small = case.key.message_bytes < settings.large_threshold;
        let profiled = (case.key.bench_mode == BenchMode::Kernel).then_some(if is_small {
            Profiled { repeats: 1, samples: settings.small_samples }
        } else {
            Profiled { repeats: settings.large_sessions, samples: settings.large_samples }
        });
        match sessions.last_mut() {
            Some(last) if is_small && cases[last.cases[0]].key.series() == case.key.series() => {
                last.cases.push(index)
            }
            _ => sessions.push(Session { number: 0, cases: vec![index], profiled }),
        }
    }
    sessions_of
        .into_iter()
        .map(|(placement, sessions)| Group { placement: placement.clone(), sessions })
        .collect()
}

impl Matrix {
    /// Numbers the sessions from `first`, and returns the number that follows them.
    pub fn number_sessions(&mut self, first: u32) -> u32 {
        let sessions = self.groups.iter_mut().flat_map(|group| &mut group.sessions);
        sessions.fold(first, |next, session| {
            session.number = next;
            session.numbers().end
        })
    }

    /// The launches of a replicate, counted from 1. Even rounds run everything in reverse, so
    /// that drift during a round favours no case. The groups of one launch have the same sessions,
    /// each with cases of its own.
    pub fn round(&self, replicate: u32) -> Vec<Vec<Group>> {
        let mut groups = self.groups.clone();
        if replicate.is_multiple_of(2) {
            groups.reverse();
            for group in &mut groups {
                group.sessions.reverse();
                group.sessions.iter_mut().for_each(|session| session.cases.reverse());
            }
        }
        // A profiler stays attached once started, and slows the calls that events would time.
        for group in &mut groups {
            group.sessions.sort_by_key(|session| session.profiled.is_some());
        }
        groups.chunk_by(|a, b| a.placement.runs_beside(&b.placement)).map(<[_]>::to_vec).collect()
    }
}
