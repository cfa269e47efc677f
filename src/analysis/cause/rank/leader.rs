//! Whether one rank or host leads more often, or more steadily, than chance explains.

use std::collections::BTreeMap;

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

use super::leads::{Lead, Participant, Spread};
use crate::analysis::stats;
use crate::model::text;
use crate::model::units::percent_change;

/// One case of a group, with what a lead must pass in it.
#[derive(Clone, Copy)]
pub struct Contest<'a> {
    pub launches: &'a [Spread],
    /// As a logarithm.
    pub least_lead: f64,
    pub least_gap_us: f64,
}

/// One that leads in most of the cases of some launches.
pub struct Leader<'a> {
    pub participant: &'a Participant,
    /// Its leads in those launches.
    leads: Vec<&'a Lead>,
    pub launches_led: usize,
    pub launches: usize,
    /// The probability that some participant does so by chance.
    pub chance: f64,
}

/// The cases of a launch share whatever was unlucky in it, so a launch counts once.
pub fn leaders<'a>(cases: &[Contest<'a>]) -> Vec<Leader<'a>> {
    let mut cases_of_launch = BTreeMap::<u32, usize>::new();
    let mut led = BTreeMap::<&Participant, BTreeMap<u32, Vec<&Lead>>>::new();
    let mut participants = 0;
    for case in cases {
        for Spread { replicate, participants: count, leads } in case.launches {
            *cases_of_launch.entry(*replicate).or_default() += 1;
            participants = participants.max(*count);
            let passes =
                |it: &&Lead| it.log_ratio > case.least_lead && it.gap_us > case.least_gap_us;
            for lead in leads.iter().filter(passes) {
                let own = led.entry(&lead.participant).or_default();
                own.entry(*replicate).or_default().push(lead);
            }
        }
    }
    let mut leaders_of_launch = BTreeMap::<u32, usize>::new();
    for launches in led.values_mut() {
        launches.retain(|launch, leads| 2 * leads.len() > cases_of_launch[launch]);
        launches.keys().for_each(|&launch| *leaders_of_launch.entry(launch).or_default() += 1);
    }
    // By chance, every participant has the same share of the launches that had a leader.
    let with_leader = leaders_of_launch.len();
    let share =
        leaders_of_launch.values().sum::<usize>() as f64 / (with_leader * participants) as f64;
    let each = led.into_iter().filter(|(_, own)| !own.is_empty()).map(|(participant, own)| {
        let launches = cases_of_launch.len();
        let by_count =
            Binomial::new(share, with_leader as u64).map(|it| it.sf(own.len() as u64 - 1));
        let sizes = own.values().filter_map(|it| stats::median(it.iter().map(|it| it.log_ratio)));
        let by_size = (own.len() == launches).then(|| chance_of_mean(&Vec::from_iter(sizes)));
        let tries = 2.0 * participants as f64;
        Leader {
            participant,
            launches_led: own.len(),
            launches,
            chance: tries * by_count.unwrap_or(1.0).min(by_size.flatten().unwrap_or(1.0)),
            leads: own.into_values().flatten().collect(),
        }
    });
    each.collect()
}

/// Student's test of whether the mean is above zero. Of two ranks one is the slower in five
/// launches out of five too often, but not by the same margin each time.
fn chance_of_mean(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let t = stats::mean(values)? / (stats::variance(values)? / count).sqrt();
    Some(StudentsT::new(0.0, 1.0, count - 1.0).ok()?.sf(t))
}

impl Leader<'_> {
    /// The same participant in another group.
    pub fn merge(&mut self, other: Self) {
        self.leads.extend(other.leads);
        self.launches_led += other.launches_led;
        self.launches += other.launches;
    }

    /// The median, as a logarithm.
    pub fn lead(&self) -> f64 {
        stats::median(self.leads.iter().map(|lead| lead.log_ratio)).unwrap_or_default()
    }

    /// "Rank 5 (device 5 of gpu3) was the slowest in 5 of 5 launches, at +48% against the other
    /// ranks". `whose` follows the launches.
    pub fn claim(&self, whose: &str) -> String {
        let mut ranks = Vec::from_iter(self.leads.iter().map(|lead| lead.rank_and_device));
        ranks.sort_unstable();
        let usual @ (rank, device) = ranks[ranks.len() / 2];
        // A host is told by one rank if nine in ten of its leads are that rank's.
        let is_one_rank = 10 * ranks.iter().filter(|&&it| it == usual).count() >= 9 * ranks.len();
        let host = &self.participant.host;
        let who = match is_one_rank {
            true if host.is_empty() => format!("Rank {rank} (device {device})"),
            true => format!("Rank {rank} (device {device} of {host})"),
            false => format!("Host {host}"),
        };
        format!(
            "{who} was the slowest in {} of {}{whose}, at {} against the other {}",
            self.launches_led,
            text::count(self.launches, "launch"),
            as_change(self.lead()),
            if self.participant.rank.is_some() { "ranks" } else { "hosts" }
        )
    }
}

pub fn as_change(log_ratio: f64) -> String {
    percent_change(100.0 * log_ratio.exp_m1())
}
