//! What the command line changes in a plan.

use std::time::Duration;

use super::diagnostics::{Diagnostic, Diagnostics, Origin};
use super::tree::{self, TomlEntry, TomlNode, TomlValue};
use super::{Plan, Replicates};

const QUICK_SIZES: usize = 5;
const QUICK_REPLICATES: u32 = 2;
const QUICK_SOAK: Duration = Duration::from_secs(10);
/// As in `sweep.0.bytes_grid.from`, with room to spare.
const LONGEST_KEY: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub backend: Option<String>,
    /// Each is `KEY=VALUE`.
    pub set: Vec<String>,
    pub quick: bool,
}

impl Overrides {
    /// Applies `--set` and `--backend`, so that their values are checked like any others.
    pub(super) fn edit(&self, root: &mut TomlNode, diagnostics: &mut Diagnostics) {
        for setting in &self.set {
            let origin = Origin::Flag(format!("--set {setting}"));
            let done = match setting.split_once('=') {
                Some((key, value)) => set(root, key, value_of(value.trim(), &origin)),
                None => Err(origin.diagnostic("expected KEY=VALUE, such as `--set replicates=3`")),
            };
            diagnostics.keep(done);
        }
        if let Some(backend) = &self.backend {
            let origin = Origin::Flag(format!("--backend {backend}"));
            diagnostics.keep(set(
                root,
                "backend",
                TomlNode { origin, value: TomlValue::Scalar(backend.clone()) },
            ));
        }
    }

    /// Applies `--quick`. It never adds replicates or time, and a `--set` of either wins over it.
    pub(super) fn apply_quick(&self, plan: &mut Plan) {
        if !self.quick {
            return;
        }
        let keys = self.set.iter().filter_map(|setting| setting.split('=').next());
        let is_set = |name| keys.clone().any(|key| key.trim().eq_ignore_ascii_case(name));
        if !is_set("soak") {
            plan.soak = plan.soak.map(|time| time.min(QUICK_SOAK));
        }
        if !is_set("replicates") {
            plan.replicates = Replicates::Fixed(plan.planned_rounds().min(QUICK_REPLICATES));
        }
        for sizes in plan.sweeps.iter_mut().map(|sweep| &mut sweep.bytes_grid) {
            let (last, gaps) = (sizes.len() - 1, QUICK_SIZES - 1);
            *sizes = (0..=gaps).map(|index| sizes[(index * last + gaps / 2) / gaps]).collect();
            sizes.dedup();
        }
    }
}

/// A TOML value, in which a bare word is a string, as in `f32` or `[1K, 1M]`.
fn value_of(text: &str, origin: &Origin) -> TomlNode {
    tree::parse_value(text, origin).unwrap_or_else(|| {
        let inside = |open, close| {
            let inner = text.strip_prefix(open)?.strip_suffix(close)?;
            (!inner.contains(['[', '{'])).then(|| inner.split(',').map(str::trim))
        };
        let entry = |pair: &str| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            TomlEntry {
                key: key.trim().into(),
                origin: origin.clone(),
                node: value_of(value.trim(), origin),
            }
        };
        let value = match (inside('[', ']'), inside('{', '}')) {
            (Some(items), _) => TomlValue::List(items.map(|item| value_of(item, origin)).collect()),
            (_, Some(pairs)) => TomlValue::Table(pairs.map(entry).collect()),
            _ => TomlValue::Scalar(text.into()),
        };
        TomlNode { origin: origin.clone(), value }
    })
}

/// A top-level key also replaces the sweeps' own values, or `--set` would have no effect on them.
fn set(root: &mut TomlNode, key: &str, value: TomlNode) -> Result<(), Diagnostic> {
    let path: Vec<_> = key.split('.').map(str::trim).collect();
    if path.len() > LONGEST_KEY {
        return Err(value.origin.diagnostic("no key has that many parts"));
    }
    let calls = child(root, "collective").map(|calls| match &mut calls.value {
        TomlValue::List(calls) => calls.as_mut_slice(),
        _ => &mut [],
    });
    // The top level's `name` is the plan's, and not that of each call.
    let calls = calls.into_iter().flatten().filter(|_| !path[0].eq_ignore_ascii_case("name"));
    for own in calls.filter_map(|call| child(call, path[0])) {
        assign(own, &path[1..], value.clone(), Keys::IgnoreCase)?;
    }
    let mut reached_every_sweep = false;
    if let Some(sweeps) = child(root, "sweep") {
        let sweeps = match &mut sweeps.value {
            TomlValue::List(sweeps) => sweeps.as_mut_slice(),
            _ => std::slice::from_mut(sweeps),
        };
        reached_every_sweep = !sweeps.is_empty();
        for sweep in sweeps {
            match child(sweep, path[0]) {
                Some(own) => assign(own, &path[1..], value.clone(), Keys::IgnoreCase)?,
                None => reached_every_sweep = false,
            }
        }
    }
    if reached_every_sweep {
        return Ok(());
    }
    assign(root, &path, value, Keys::IgnoreCase)
}

fn child<'a>(node: &'a mut TomlNode, key: &str) -> Option<&'a mut TomlNode> {
    let TomlValue::Table(entries) = &mut node.value else { return None };
    entries.iter_mut().find(|entry| entry.is(key)).map(|entry| &mut entry.node)
}

#[derive(Clone, Copy)]
enum Keys {
    IgnoreCase,
    /// The names of environment variables.
    Exact,
}

fn assign(
    node: &mut TomlNode,
    path: &[&str],
    value: TomlNode,
    keys: Keys,
) -> Result<(), Diagnostic> {
    let Some((&key, rest)) = path.split_first() else {
        *node = value;
        return Ok(());
    };
    let origin = value.origin.clone();
    let next = match &mut node.value {
        TomlValue::Table(entries) => {
            let found = entries.iter().position(|entry| match keys {
                Keys::IgnoreCase => entry.is(key),
                Keys::Exact => entry.key == key,
            });
            let index = found.unwrap_or_else(|| {
                let node = TomlNode { origin: origin.clone(), value: TomlValue::Table(Vec::new()) };
                entries.push(TomlEntry { key: key.into(), origin, node });
                entries.len() - 1
            });
            &mut entries[index].node
        }
        TomlValue::List(items) => {
            let count = items.len();
            let item = key.parse().ok().and_then(|index: usize| items.get_mut(index));
            item.ok_or_else(|| {
                origin.diagnostic(format!(
                    "`{key}` is not an index into a list of {count}, counted from 0"
                ))
            })?
        }
        _ => return Err(origin.diagnostic(format!("what comes before `.{key}` is not a table"))),
    };
    assign(
        next,
        rest,
        value,
        if ["env", "env_sweep"].iter().any(|table| key.eq_ignore_ascii_case(table)) {
            Keys::Exact
        } else {
            Keys::IgnoreCase
        },
    )
}
