//! Gathers the readings of one sensor into the worst that they show.

use std::collections::{BTreeMap, BTreeSet};

use super::{Counter, Counters, Gauges, Sensor, processes};
use crate::model::{DeviceState, Throttle, text};

pub struct SensorRecord {
    sensor: Box<dyn Sensor>,
    own_processes: u32,
    last_counters: Counters,
    /// How far each counter has risen.
    errors: Counters,
    reasons: BTreeSet<Throttle>,
    state: DeviceState,
}

/// Keeps the one that `worse` chooses, or the only one.
fn keep<T: Copy>(known: &mut Option<T>, read: Option<T>, worse: fn(T, T) -> T) {
    *known = known.iter().copied().chain(read).reduce(worse);
}

impl SensorRecord {
    pub(in crate::backend) fn new(
        device: String,
        sensor: Box<dyn Sensor>,
        own_processes: u32,
    ) -> Self {
        Self {
            last_counters: sensor.counters(),
            sensor,
            own_processes,
            errors: Counters::new(),
            reasons: BTreeSet::new(),
            state: DeviceState { device, ..DeviceState::default() },
        }
    }

    pub fn read_gauges(&self) -> Gauges {
        self.sensor.gauges()
    }

    /// Adds gauges that were read under load.
    pub fn add(&mut self, gauges: Gauges) {
        let state = &mut self.state;
        state.readings += u32::from(!state.is_port());
        // A collective may leave the cores without work, and their clock then says nothing.
        if !gauges.is_idle {
            keep(&mut state.clock_mhz, gauges.clock_mhz, u32::min);
            keep(&mut state.memory_clock_mhz, gauges.memory_clock_mhz, u32::min);
        }
        keep(&mut state.power_w, gauges.power_w, f64::max);
        keep(&mut state.power_limit_w, gauges.power_limit_w, f64::min);
        keep(&mut state.temperature_c, gauges.temperature_c, i32::max);
        if let Some(reasons) = gauges.throttle {
            self.reasons.extend(reasons);
            let names = text::join(self.reasons.iter().map(|reason| reason.name()), " ");
            state.throttle = Some(if names.is_empty() { Throttle::NONE.into() } else { names });
        }
    }

    /// Reads what does not depend on the load, and returns all that is known, if anything is.
    pub fn complete(&mut self) -> Option<DeviceState> {
        for (counter, now) in self.sensor.counters() {
            // One that has fallen was reset.
            if let Some(before) = self.last_counters.insert(counter, now) {
                *self.errors.entry(counter).or_default() += now.saturating_sub(before);
            }
        }
        let mut links = BTreeMap::<_, u64>::new();
        let state = &mut self.state;
        for (&counter, &count) in &self.errors {
            match counter {
                Counter::EccCorrected => state.ecc_corrected = Some(count),
                Counter::EccUncorrected => state.ecc_uncorrected = Some(count),
                Counter::Link(name, _) => *links.entry(name).or_default() += count,
            }
        }
        state.link_errors = links.values().copied().reduce(u64::saturating_add);
        links.retain(|_, count| *count > 0);
        let risen = links.iter().map(|(name, count)| format!("{name}={count}"));
        state.link_counters = Some(text::join(risen, " ")).filter(|all| !all.is_empty());
        let listed = self.sensor.processes();
        let others = listed.and_then(|listed| processes::others(&listed, self.own_processes));
        keep(&mut state.other_processes, others, u32::max);
        let nothing = DeviceState {
            device: state.device.clone(),
            readings: state.readings,
            ..DeviceState::default()
        };
        (*state != nothing).then(|| state.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    struct Replay(RefCell<Vec<Counters>>);

    impl Sensor for Replay {
        fn counters(&self) -> Counters {
            self.0.borrow_mut().remove(0)
        }
    }

    fn record(counters: &[&[(u32, u64)]]) -> SensorRecord {
        let link = |&(link, count): &(u32, u64)| (Counter::Link("crc", link), count);
        let counters = counters.iter().map(|all| all.iter().map(link).collect()).collect();
        SensorRecord::new("0".into(), Box::new(Replay(RefCell::new(counters))), 1)
    }

    #[test]
    fn only_a_rise_counts_and_not_a_reset_or_a_counter_that_was_unreadable_before() {
        let mut record = record(&[&[(0, 500)], &[(0, 503), (1, 900)], &[(0, 0)], &[(0, 2)]]);
        let errors = [(); 3].map(|()| record.complete().unwrap().link_errors);
        assert_eq!(errors, [Some(3), Some(3), Some(5)]);
    }

    #[test]
    fn the_clock_of_an_idle_device_is_left_out() {
        let mut record = record(&[&[], &[], &[]]);
        assert_eq!(record.complete(), None);
        for (mask, mhz) in [(0b001, 300), (0b010, 1200), (0b100, 1400)] {
            let reasons = Gauges::of_reasons(Some(mask), 0b001, &[(0b010, Throttle::Thermal)]);
            record.add(Gauges { clock_mhz: Some(mhz), ..reasons });
        }
        let state = record.complete().unwrap();
        assert_eq!((state.clock_mhz, state.throttle), (Some(1200), Some("thermal other".into())));
    }
}
