//! The table of the devices' state under load.

use std::collections::{BTreeMap, BTreeSet};

use super::table::{TextTable, cell};
use crate::model::{DeviceState, Throttle, text};
use crate::store::Run;

const MOST_ROWS: usize = 16;

/// The worst of all launches, for each accelerator and for each port that had errors. If they do
/// not fit, those with a fault or a low clock come first.
pub fn table(run: &Run) -> TextTable {
    // A damaged file is among the cautions.
    let rows = run.devices().unwrap_or_default();
    let mut by_device = BTreeMap::<_, Vec<&DeviceState>>::new();
    for (place, state) in rows.iter().filter(|it| !it.1.is_port() || it.1.link_counters.is_some()) {
        let order = (place.node, state.device.len());
        by_device.entry((order, &place.host, &state.device)).or_default().push(state);
    }
    let mut devices = Vec::from_iter(by_device);
    if devices.len() > MOST_ROWS {
        devices.sort_by_cached_key(|(_, states)| {
            let clock = states.iter().filter_map(|state| state.clock_mhz).min();
            (!states.iter().any(|state| has_fault(state)), clock.unwrap_or(u32::MAX))
        });
    }
    let rows = devices.into_iter().map(|((_, host, device), states)| {
        let each = |figure: fn(&DeviceState) -> Option<f64>| {
            states.iter().filter_map(move |it| figure(it))
        };
        let shown = |value: Option<f64>| cell(value, |value| format!("{value:.0}"));
        let lowest = |figure| shown(each(figure).reduce(f64::min));
        let highest = |figure| shown(each(figure).reduce(f64::max));
        let sum = |figure| shown(each(figure).reduce(|sum, count| sum + count));
        let reasons = BTreeSet::from_iter(states.iter().flat_map(|state| state.reasons()));
        let none = reasons.is_empty() && states.iter().any(|state| state.throttle.is_some());
        [
            host.clone(),
            device.clone(),
            lowest(|it| it.clock_mhz.map(f64::from)),
            lowest(|it| it.memory_clock_mhz.map(f64::from)),
            if none { Throttle::NONE.into() } else { text::join(reasons, ", ") },
            highest(|it| it.power_w),
            highest(|it| it.temperature_c.map(f64::from)),
            sum(|it| Some((it.ecc_corrected? + it.ecc_uncorrected.unwrap_or(0)) as f64)),
            sum(|it| it.link_errors.map(|count| count as f64)),
            highest(|it| it.other_processes.map(f64::from)),
        ]
    });
    let headings = [
        "Host",
        "Device",
        ">Clock (MHz)",
        ">Memory (MHz)",
        "Throttled by",
        ">Power (W)",
        ">Temperature (C)",
        ">ECC errors",
        ">Link errors",
        ">Other processes",
    ];
    TextTable::new(headings, rows).at_most(MOST_ROWS)
}

fn has_fault(state: &DeviceState) -> bool {
    let others = state.other_processes.map(u64::from);
    let counts = [state.ecc_corrected, state.ecc_uncorrected, state.link_errors, others];
    state.is_limited() == Some(true) || counts.iter().any(|&count| count > Some(0))
}
