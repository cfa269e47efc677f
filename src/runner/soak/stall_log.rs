//! Counts all stalls of a group, and keeps the longest and the first.

use std::collections::BTreeMap;

use crate::model::units::stored;
use crate::model::{SoakStall, StallCause, StallCount};

pub struct StallLog {
    /// The length of each list.
    room: usize,
    /// The longest first.
    pub longest: Vec<SoakStall>,
    /// They are all in a row, so they show a period even where the longest are few of many.
    pub first: Vec<SoakStall>,
    counts: BTreeMap<(StallCause, Option<u32>), StallCount>,
}

impl StallLog {
    pub fn new(room: usize) -> Self {
        Self { room, longest: Vec::new(), first: Vec::new(), counts: BTreeMap::new() }
    }

    pub fn add(&mut self, stall: SoakStall) {
        let (cause, rank) = (stall.blame.cause, stall.blame.only_rank());
        let none = StallCount { cause, rank, stalls: 0, lost_us: 0.0, longest_us: 0.0 };
        let count = self.counts.entry((cause, rank)).or_insert(none);
        count.stalls += 1;
        count.lost_us = stored(count.lost_us + stall.lost_us);
        count.longest_us = count.longest_us.max(stall.lost_us);
        if self.first.len() < self.room {
            self.first.push(stall.clone());
        }
        self.longest.insert(self.longest.partition_point(|it| it.lost_us >= stall.lost_us), stall);
        self.longest.truncate(self.room);
    }

    /// The kind with the longest stall first.
    pub fn counts(&self) -> Vec<StallCount> {
        let mut counts = Vec::from_iter(self.counts.values().copied());
        counts.sort_by(|a, b| b.longest_us.total_cmp(&a.longest_us));
        counts
    }
}
