//! The cause `device`: a low clock, throttling, errors, or another process on an accelerator.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::subject::{Subject, in_runs};
use crate::analysis::stats;
use crate::model::{
    CaseId, CaseKey, CauseKind, DeviceRow, DeviceState, Explanation, Member, ReplicateRow, Stack,
    Verdict, text,
};

/// How far a clock must be below that of the old run, or else below those of the other devices.
const BELOW_OLD_CLOCK: f64 = 0.05;
const BELOW_OTHER_CLOCKS: f64 = 0.1;
/// Healthy hardware corrects a few errors. This many in a launch count, and so many times those of
/// the old run.
const MANY_ERRORS: f64 = 10.0;

/// What a run has read of its devices.
pub struct RunDevices {
    by_launch: BTreeMap<u32, Vec<DeviceRow>>,
    launches: HashMap<CaseId, Vec<u32>>,
    /// Empty on CPUs.
    models: BTreeSet<String>,
}

/// For each host and device, its state in some launches.
type States<'a> = BTreeMap<(&'a str, &'a str), Vec<&'a DeviceState>>;

#[derive(Clone, Copy, PartialEq)]
enum Symptom {
    LowClock,
    LowMemoryClock,
    Throttled,
    OtherProcesses,
    LinkErrors,
    CorrectedErrors,
    UncorrectedErrors,
}

/// A device that has a symptom, with the launches in which it shows, the worst first.
struct Affected<'a> {
    place: (&'a str, &'a str),
    states: Vec<&'a DeviceState>,
    launches: usize,
}

impl RunDevices {
    pub fn new(rows: Vec<DeviceRow>, replicates: &[ReplicateRow], nodes: &[Stack]) -> Self {
        let (mut by_launch, mut launches) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        rows.into_iter().for_each(|row| by_launch.entry(row.0.launch).or_default().push(row));
        for row in replicates.iter().filter(|_| !by_launch.is_empty()) {
            launches.entry(row.case_id).or_insert_with(Vec::new).extend(row.launch);
        }
        let models = nodes.iter().flat_map(|node| &node.devices).map(|it| it.model.clone());
        Self { by_launch, launches, models: models.collect() }
    }

    /// In the launches of these cases. Where a launch has several groups, only those of the cases.
    fn of<'a>(&self, cases: impl Iterator<Item = (CaseId, &'a CaseKey)>) -> States<'_> {
        let mut members = BTreeMap::<u32, BTreeSet<Option<Member>>>::new();
        for (id, key) in cases {
            let own = Member::of_group(key.group.as_deref().unwrap_or_default());
            for &launch in self.launches.get(&id).into_iter().flatten() {
                let known = members.entry(launch).or_default();
                known.extend(own.iter().copied().map(Some).chain(own.is_empty().then_some(None)));
            }
        }
        by_device(members.iter().flat_map(|(launch, members)| {
            self.by_launch.get(launch).into_iter().flatten().filter(|(place, _)| {
                let own = [None, Some(Member::Node(place.node)), Some(Member::Rank(place.rank))];
                own.iter().any(|member| members.contains(member))
            })
        }))
    }
}

fn by_device<'a>(rows: impl Iterator<Item = &'a DeviceRow>) -> States<'a> {
    let mut states = States::new();
    for (place, state) in rows {
        states.entry((&place.host, &state.device)).or_default().push(state);
    }
    states
}

pub fn explain(subject: &Subject, runs: &[RunDevices; 2], explanation: &mut Explanation) {
    let [old, new] =
        [0, 1].map(|side| runs[side].of(subject.own().map(|(diff, ids)| (ids[side], &diff.key))));
    let is_lacking =
        |run: &RunDevices, states: &States| !run.models.is_empty() && states.is_empty();
    let lacking = in_runs([is_lacking(&runs[0], &old), is_lacking(&runs[1], &new)]);
    explanation.unrecorded.extend(lacking.map(|runs| format!("the devices' state {runs}")));
    // A run that is faster has lost a cause, which only its own readings can show.
    let (slower, faster, lead) = match subject.finding.kind {
        Verdict::Improvement if new.is_empty() => return,
        Verdict::Improvement => (&old, (&new, "the new run"), "In the old run: "),
        _ => (&new, (&old, "the old run"), ""),
    };
    for sentence in Symptom::all_in(slower, Some(faster), runs[0].models == runs[1].models) {
        explanation.name(CauseKind::Device, format!("{lead}{sentence}"));
    }
}

pub fn of_run(rows: &[DeviceRow], explanation: &mut Explanation) {
    let variants = BTreeSet::from_iter(rows.iter().map(|row| &row.0.variant));
    // What several variants show alike is said once.
    let mut found = BTreeMap::<String, Vec<_>>::new();
    for &variant in &variants {
        let states = by_device(rows.iter().filter(|row| row.0.variant == *variant));
        for sentence in Symptom::all_in(&states, None, true) {
            found.entry(sentence).or_default().push(variant);
        }
    }
    for (sentence, own) in found {
        let lead = format!("In {}: ", text::some_of(&own));
        let lead = if own.len() < variants.len() { &lead[..] } else { "" };
        explanation.name(CauseKind::Device, format!("{lead}{sentence}"));
    }
}

impl Symptom {
    const ALL: [Self; 7] = [
        Self::LowClock,
        Self::LowMemoryClock,
        Self::Throttled,
        Self::OtherProcesses,
        Self::LinkErrors,
        Self::CorrectedErrors,
        Self::UncorrectedErrors,
    ];

    /// A sentence for each symptom that the `states` have and the `other` run, if any, has not.
    fn all_in(states: &States, other: Option<(&States, &str)>, is_same_model: bool) -> Vec<String> {
        let (mut sentences, mut clocks_told) = (Vec::new(), BTreeSet::new());
        for symptom in Self::ALL {
            let other = other.filter(|_| is_same_model || !symptom.is_clock());
            // A collective is as slow as its slowest device, whichever that is.
            let levels = other.map(|(states, _)| symptom.levels(states)).unwrap_or_default();
            let before = levels.last().copied();
            let others = Some(symptom.levels(states)).filter(|all| all.len() > 1);
            let usual = others.map(|all| all[(all.len() - 1) / 2]);
            let shows = |state: &DeviceState| symptom.shows(state, before, usual);
            let is_new =
                other.is_some_and(|(states, _)| !states.values().flatten().any(|it| shows(it)));
            let mut affected = symptom.affected(states, shows);
            affected.retain(|it| match before {
                _ if symptom == Self::Throttled && clocks_told.contains(&it.place) => false,
                _ if 2 * it.states.len() > it.launches => true,
                Some(_) => is_new && it.states.len() > 1,
                None => other.is_none() && symptom.is_count(),
            });
            if symptom == Self::LowClock {
                // Where the clocks can be compared, they say whether throttling has cost anything.
                let compared = states.iter().filter(|(_, all)| {
                    before.is_some() && all.iter().any(|state| state.clock_mhz.is_some())
                });
                clocks_told.extend(compared.map(|(place, _)| *place));
                clocks_told.extend(affected.iter().map(|it| it.place));
            }
            let contrast = match (before, other) {
                (Some(level), Some((_, run))) => symptom.contrast(level, run),
                (None, _) if symptom.is_clock() => usual
                    .map(|it| format!(", and the other devices at {:.0} MHz", -it))
                    .unwrap_or_default(),
                (_, Some((_, run))) => format!("; {run} has no such reading"),
                _ => String::new(),
            };
            sentences.extend(symptom.sentence(&affected, &contrast));
        }
        sentences
    }

    fn is_clock(self) -> bool {
        matches!(self, Self::LowClock | Self::LowMemoryClock)
    }

    fn is_count(self) -> bool {
        matches!(self, Self::LinkErrors | Self::CorrectedErrors | Self::UncorrectedErrors)
    }

    /// Higher is worse.
    fn level(self, state: &DeviceState) -> Option<f64> {
        match self {
            Self::LowClock => state.clock_mhz.map(|mhz| -f64::from(mhz)),
            Self::LowMemoryClock => state.memory_clock_mhz.map(|mhz| -f64::from(mhz)),
            Self::Throttled => state.is_limited().map(f64::from),
            Self::OtherProcesses => state.other_processes.map(f64::from),
            Self::LinkErrors => state.link_errors.map(|count| count as f64),
            Self::CorrectedErrors => state.ecc_corrected.map(|count| count as f64),
            Self::UncorrectedErrors => state.ecc_uncorrected.map(|count| count as f64),
        }
    }

    /// Each device's median over its launches, the worst last.
    fn levels(self, states: &States) -> Vec<f64> {
        let median =
            |all: &Vec<&DeviceState>| stats::median(all.iter().filter_map(|it| self.level(it)));
        stats::Sorted::new(states.values().filter_map(median).collect()).values().into()
    }

    /// `before` is the other run's worst level, and `usual` that of a typical device in this one.
    fn shows(self, state: &DeviceState, before: Option<f64>, usual: Option<f64>) -> bool {
        self.level(state).is_some_and(|level| match (self, before) {
            (_, Some(before)) if self.is_clock() => level > before * (1.0 - BELOW_OLD_CLOCK),
            _ if self.is_clock() => usual.is_some_and(|it| level > it * (1.0 - BELOW_OTHER_CLOCKS)),
            (Self::LinkErrors | Self::CorrectedErrors, _) => {
                level >= MANY_ERRORS * before.unwrap_or(0.0).max(1.0)
            }
            _ => level >= before.unwrap_or(0.0) + 1.0,
        })
    }

    /// The worst first.
    fn affected<'a>(
        self,
        states: &States<'a>,
        shows: impl Fn(&DeviceState) -> bool,
    ) -> Vec<Affected<'a>> {
        let order = |state: &DeviceState| self.level(state).map(|level| -level as i64);
        let each = states.iter().filter_map(|(&place, all)| {
            let launches = all.iter().filter_map(|state| self.level(state)).count();
            let mut states = Vec::from_iter(all.iter().copied().filter(|state| shows(state)));
            states.sort_by_key(|state| order(state));
            (!states.is_empty()).then_some(Affected { place, states, launches })
        });
        let mut each = Vec::from_iter(each);
        each.sort_by_key(|it| order(it.typical()));
        each
    }

    fn contrast(self, level: f64, run: &str) -> String {
        match self {
            _ if self.is_clock() => format!(", and the slowest of {run} at {:.0} MHz", -level),
            _ if level == 0.0 => format!(", unlike in {run}"),
            _ => format!(", against {level:.0} in {run}"),
        }
    }

    fn sentence(self, affected: &[Affected], contrast: &str) -> Option<String> {
        let (worst, others) = affected.split_first()?;
        let (state, level) = (worst.typical(), self.level(worst.typical())?.abs());
        let what = match self {
            Self::LowClock => format!("ran at {level} MHz"),
            Self::LowMemoryClock => format!("ran its memory at {level} MHz"),
            Self::Throttled => "was throttled".into(),
            Self::OtherProcesses if level == 1.0 => "had another process on it".into(),
            Self::OtherProcesses => format!("had {level} other processes on it"),
            Self::LinkErrors => {
                let kinds = state.link_counters.as_deref().unwrap_or_default();
                format!("counted {} ({kinds})", text::count(level, "link error"))
            }
            Self::CorrectedErrors => format!("counted {level} corrected ECC errors"),
            Self::UncorrectedErrors => {
                format!("counted {}", text::count(level, "uncorrected ECC error"))
            }
        };
        let (count, of) = (worst.states.len(), text::count(worst.launches, "launch"));
        let each = if self.is_count() && count > 1 { "each of " } else { "" };
        let noun = if state.is_port() { "Port" } else { "Device" };
        let mut sentence =
            format!("{noun} {} {what} in {each}{count} of {of}{contrast}.", worst.name());
        if self.is_clock() || self == Self::Throttled {
            sentence += &readings(state);
        }
        if !others.is_empty() {
            sentence += &format!(" Likewise {}.", text::some_of(others.iter().map(Affected::name)));
        }
        Some(sentence)
    }
}

impl Affected<'_> {
    fn name(&self) -> String {
        format!("{} of {}", self.place.1, self.place.0)
    }

    fn typical(&self) -> &DeviceState {
        self.states[self.states.len() / 2]
    }
}

/// " It reported power_cap, 395 W, a limit of 400 W, 71 C."
fn readings(state: &DeviceState) -> String {
    let figures = [
        state.power_w.map(|watts| format!("{watts:.0} W")),
        state.power_limit_w.map(|watts| format!("a limit of {watts:.0} W")),
        state.temperature_c.map(|celsius| format!("{celsius} C")),
    ];
    let all = state.reasons().map(String::from).chain(figures.into_iter().flatten());
    match text::join(all, ", ") {
        all if all.is_empty() => all,
        all => format!(" It reported {all}."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One device, with its clock in each launch. Below 1400 MHz it is at its power cap.
    fn capped(clocks: &[u32]) -> Vec<DeviceState> {
        let state = |&mhz: &u32| DeviceState {
            clock_mhz: Some(mhz),
            throttle: Some(if mhz < 1400 { "power_cap" } else { "none" }.into()),
            ..DeviceState::default()
        };
        clocks.iter().map(state).collect()
    }

    fn named(old: &[DeviceState], new: &[DeviceState], is_same_model: bool) -> Vec<String> {
        let [old, new] = [(("a", "0"), old), (("b", "1"), new)]
            .map(|(place, states)| States::from([(place, states.iter().collect())]));
        Symptom::all_in(&new, Some((&old, "the old run")), is_same_model)
    }

    #[test]
    fn a_power_cap_is_a_cause_only_if_it_lowers_the_clock_more_than_before() {
        for (old, new, count) in [
            (&[1400; 5], &[1100; 5], 1),
            (&[1100; 5], &[900; 5], 1),
            (&[1100; 5], &[1090; 5], 0),
            (&[1400; 5], &[1390; 5], 0),
            (&[1400; 5], &[1400, 1400, 1400, 1400, 900], 0),
            (&[1400; 5], &[1400, 1400, 1400, 900, 900], 1),
            (&[1400, 1400, 1400, 1400, 900], &[1400, 1400, 1400, 900, 900], 0),
        ] {
            let found = named(&capped(old), &capped(new), true);
            assert_eq!(found.len(), count, "{old:?} {new:?}: {found:?}");
        }
    }

    #[test]
    fn the_clocks_of_another_model_are_not_compared() {
        assert!(named(&capped(&[1900; 3]), &capped(&[1400; 3]), false).is_empty());
    }

    #[test]
    fn errors_must_be_many_and_many_more_than_before() {
        let errors = |count| [DeviceState { link_errors: Some(count), ..DeviceState::default() }];
        for (old, new, count) in [(0, 9, 0), (0, 10, 1), (50, 200, 0), (50, 500, 1)] {
            assert_eq!(named(&errors(old), &errors(new), true).len(), count, "{old} {new}");
        }
    }
}
