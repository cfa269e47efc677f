//! Which cases of a launch are still open, and which of its groups an error belongs to. Pure.
//!
//! Groups that run at once have the same sessions, each with cases of its own. The runner names a
//! case by the first group's, which stands for the matching case of every group.

use std::collections::{BTreeMap, BTreeSet};

/// A case of the matrix, with the index of its group in the launch.
pub type GroupCase = (usize, usize);

pub struct CaseTracker {
    /// The index of each rank's group.
    group_of: BTreeMap<u32, usize>,
    open: BTreeMap<usize, Vec<GroupCase>>,
    blamed: BTreeSet<usize>,
}

impl CaseTracker {
    /// Takes each group's ranks and cases.
    pub fn new(groups: &[(Vec<u32>, Vec<usize>)], is_wanted: impl Fn(usize) -> bool) -> Self {
        let (mut group_of, mut open) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (group, (ranks, cases)) in groups.iter().enumerate() {
            group_of.extend(ranks.iter().map(|&rank| (rank, group)));
            for (&first, &own) in groups[0].1.iter().zip(cases).filter(|(_, own)| is_wanted(**own))
            {
                open.entry(first).or_default().push((group, own));
            }
        }
        Self { group_of, open, blamed: BTreeSet::new() }
    }

    pub fn open(&self) -> Vec<usize> {
        self.open.keys().copied().collect()
    }

    pub fn is_open(&self, case: usize) -> bool {
        self.open.contains_key(&case)
    }

    pub fn open_groups(&self, case: usize) -> usize {
        self.open.get(&case).map_or(0, Vec::len)
    }

    /// The groups that have had an error.
    pub fn blamed(&self) -> &BTreeSet<usize> {
        &self.blamed
    }

    /// Blames the groups of these ranks, or all groups if no rank is named.
    pub fn blame(&mut self, ranks: &[u32]) -> BTreeSet<usize> {
        let groups: BTreeSet<_> = match ranks {
            [] => self.group_of.values().copied().collect(),
            _ => ranks.iter().filter_map(|rank| self.group_of.get(rank).copied()).collect(),
        };
        self.blamed.extend(&groups);
        groups
    }

    /// Closes the case in all groups, and returns those in which it was open.
    pub fn close(&mut self, case: usize) -> Vec<GroupCase> {
        self.open.remove(&case).unwrap_or_default()
    }

    /// Closes it only in the groups of the ranks that failed. It stays open in the others.
    pub fn fail(&mut self, case: usize, ranks: &[u32]) -> Vec<GroupCase> {
        let blamed = self.blame(ranks);
        let (failed, open): (_, Vec<_>) =
            self.close(case).into_iter().partition(|(group, _)| blamed.contains(group));
        if !open.is_empty() {
            self.open.insert(case, open);
        }
        failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracker(is_wanted: fn(usize) -> bool) -> CaseTracker {
        CaseTracker::new(&[(vec![0, 1], vec![10, 11]), (vec![2, 3], vec![20, 21])], is_wanted)
    }

    #[test]
    fn an_error_closes_a_case_only_in_the_group_of_its_rank() {
        let mut tracker = tracker(|_| true);
        assert_eq!(tracker.fail(10, &[3]), [(1, 20)]);
        assert_eq!((tracker.open(), tracker.blamed()), (vec![10, 11], &[1].into()));
        assert_eq!(tracker.close(10), [(0, 10)]);
        assert_eq!(tracker.fail(11, &[]), [(0, 11), (1, 21)]);
        assert_eq!((tracker.open(), tracker.blamed()), (vec![], &[0, 1].into()));
    }

    #[test]
    fn a_case_that_one_group_has_saved_stays_open_for_the_other() {
        let mut tracker = tracker(|case| case == 21);
        assert_eq!(tracker.open(), [11]);
        assert_eq!(tracker.close(11), [(1, 21)]);
    }
}
