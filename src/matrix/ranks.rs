//! The ranks of a group, and of the groups that run at once.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use crate::model::{RankList, text};

/// The rising ranks of one communicator, stored as a rule because there may be many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ranks {
    count: u32,
    first: u32,
    /// They come in runs of this many consecutive ranks.
    run: u32,
    /// The distance between the starts of two runs.
    stride: u32,
    /// In index of the rule, where the plan lists them.
    list: Option<RankList>,
}

impl Ranks {
    pub(super) fn from(first: u32, count: u32) -> Self {
        Self { count, first, run: count, stride: count, list: None }
    }

    /// Half of them from `first`, and half from `second`.
    pub(super) fn halves(first: u32, second: u32, count: u32) -> Self {
        Self::spaced(first, count, count / 2, second - first)
    }

    /// The same ranks are always the same value, so that their cases share a group.
    pub(super) fn spaced(first: u32, count: u32, run: u32, stride: u32) -> Self {
        if run == stride || run == count {
            return Self::from(first, count);
        }
        Self { count, first, run, stride, list: None }
    }

    pub(super) fn listed(list: RankList) -> Self {
        Self { list: Some(list), ..Self::from(list.ranks()[0], list.ranks().len() as u32) }
    }

    /// Disjoint copies of these ranks, which start at 0 and follow a rule, within `world` ranks.
    pub(super) fn tiles(self, world: u32) -> impl Iterator<Item = Self> {
        let block = (self.count / self.run) as usize * self.stride as usize;
        let in_block = move |at| (0..self.stride / self.run).map(move |tile| at + tile * self.run);
        let tiles =
            (0..world).step_by(block).flat_map(in_block).map(move |first| Self { first, ..self });
        tiles.filter(move |tile| tile.last() < world)
    }

    fn nth(self, index: u32) -> u32 {
        match self.list {
            Some(list) => list.ranks()[index as usize],
            None => self.first + index / self.run * self.stride + index % self.run,
        }
    }

    pub fn iter(self) -> impl Iterator<Item = u32> + Clone {
        (0..self.count).map(move |index| self.nth(index))
    }

    pub fn count(self) -> u32 {
        self.count
    }

    pub fn first(self) -> u32 {
        self.first
    }

    pub fn last(self) -> u32 {
        self.nth(self.count - 1)
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(list) = self.list {
            return list.fmt(f);
        }
        let starts = (0..self.count).step_by(self.run as usize).map(|index| self.nth(index));
        f.write_str(&text::join(starts.map(|at| text::span(at, at + self.run - 1)), ","))
    }
}

/// The disjoint groups that run at once. A round of `pairs` has a case for each of its groups, so
/// comparing the whole list for every case would take cubic time. Equal lists are therefore one
/// allocation, which is compared first.
#[derive(Clone, Debug, Eq)]
pub(super) struct SharedGroups(pub Arc<[Ranks]>);

impl Ord for SharedGroups {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for SharedGroups {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SharedGroups {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

/// Where a case runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupPlacement {
    concurrent: SharedGroups,
    /// The index of the case's own group. `None` is all, of which the slowest counts.
    own: Option<usize>,
}

impl GroupPlacement {
    pub(super) fn all_of(concurrent: SharedGroups) -> Self {
        Self { concurrent, own: None }
    }

    pub(super) fn each_of(concurrent: SharedGroups) -> impl Iterator<Item = Self> {
        let several = concurrent.0.len() > 1;
        (0..concurrent.0.len())
            .map(move |own| Self { concurrent: concurrent.clone(), own: several.then_some(own) })
    }

    pub(super) fn concurrent(&self) -> &[Ranks] {
        &self.concurrent.0
    }

    /// The groups that the case's time comes from.
    pub fn groups(&self) -> &[Ranks] {
        self.own.map_or(&self.concurrent.0, |own| &self.concurrent.0[own..=own])
    }

    /// Group after group.
    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        self.groups().iter().flat_map(|ranks| ranks.iter())
    }

    /// Whether the two are measured in one launch, each for a case of its own.
    pub fn runs_beside(&self, other: &Self) -> bool {
        self.own.and(other.own).is_some() && self.concurrent == other.concurrent
    }
}

impl fmt::Display for GroupPlacement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&describe(self.groups().iter()))
    }
}

/// "0-1 | 2-3", cut short where there are many.
pub fn describe<'a>(groups: impl ExactSizeIterator<Item = &'a Ranks>) -> String {
    const MOST_NAMED: usize = 4;
    let more = groups.len().saturating_sub(MOST_NAMED);
    let named = text::join(groups.take(MOST_NAMED), " | ");
    if more == 0 { named } else { format!("{named} and {}", text::count(more, "more group")) }
}
