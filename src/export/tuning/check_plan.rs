//! The plan that measures a deployed result against the baseline.

use std::collections::BTreeMap;

use toml::{Table, Value};

use crate::model::{SpeedupOver, text};
use crate::plan::{Overrides, Plan, Source, Variant};

/// The run's plan with two variants: `untuned`, which is the baseline, and `tuned`, which has
/// these variables in place of the baseline's own.
pub fn text(plan: &Plan, baseline: &Variant, tuned: BTreeMap<String, String>) -> String {
    let untuned = Variant { name: "untuned".into(), baseline: None, ..baseline.clone() };
    let tuned = Variant { name: "tuned".into(), env: tuned, ..untuned.clone() };
    let plan = Plan {
        name: text::mend_name(&format!("check-{}", plan.name)),
        description: Some(format!("Checks the settings that were exported from {}", plan.name)),
        variants: vec![untuned, tuned],
        env_sweep: BTreeMap::new(),
        speedup_over: SpeedupOver::Variant,
        // They may name variants that are gone.
        expectations: Vec::new(),
        ..plan.clone()
    };
    let whole = plan.resolved();
    without_defaults(&whole).unwrap_or(whole).trim_end().into()
}

/// `None` if that would be another plan.
fn without_defaults(whole: &str) -> Option<String> {
    let parse = |text: &str| {
        Plan::parse(Source { path: "plan.toml".as_ref(), text }, &Overrides::default()).ok()
    };
    let mut defaults: Table = parse("num_devices = 1")?.resolved().parse().ok()?;
    let sweep = defaults.get_mut("sweep")?.get_mut(0)?.as_table_mut()?;
    sweep.retain(|key, _| !["ops", "num_devices", "bytes_grid"].contains(&key));
    let sweep = sweep.clone();
    let mut short: Table = whole.parse().ok()?;
    for key in ["sweep", "collective"] {
        let tables = short.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
        for table in tables.filter_map(Value::as_table_mut) {
            table.retain(|key, value| sweep.get(key) != Some(value));
        }
    }
    short.retain(|key, value| defaults.get(key) != Some(value));
    let short = toml::to_string(&short).ok()?;
    (parse(&short)?.resolved() == whole).then_some(short)
}
