//! Overhead files: the time that a serving framework adds to each call, and no benchmark sees.

use serde::{Deserialize, Serialize};

use super::diagnostics::{Diagnostic, Diagnostics};
use super::reader::{self, Reader};
use super::tree::{self, Node};
use super::{Source, limits, values};
use crate::error::Result;
use crate::model::{CaseKey, Op};

const MOST_US: f64 = 1e6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overheads {
    pub description: Option<String>,
    pub dispatch_overhead: Vec<Overhead>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overhead {
    pub op: Op,
    pub num_devices: u32,
    pub us: f64,
}

impl Overheads {
    /// Reads an overhead file, or lists every mistake in it.
    pub fn parse(source: Source) -> Result<Self> {
        let mut diagnostics = Diagnostics::default();
        let root = tree::parse(source.text, &mut diagnostics);
        let mut top = Reader::new(&root, &mut diagnostics);
        let description = top.value("description", values::text);
        let entries = top.node("dispatch_overhead").map_or(&[][..], reader::items);
        top.finish(&[]);
        if entries.is_empty() {
            let message =
                "the file needs a [[dispatch_overhead]] with `op`, `num_devices` and `us`";
            diagnostics.add_missing(root.origin.diagnostic(message));
        }
        let mut seen = std::collections::BTreeSet::new();
        let mut dispatch_overhead = Vec::new();
        for node in entries {
            let Some(overhead @ Overhead { op, num_devices, .. }) = entry(node, &mut diagnostics)
            else {
                continue;
            };
            if !seen.insert((op, num_devices)) {
                let message = format!("{op} on {num_devices} devices has an overhead already");
                diagnostics.add(node.origin.diagnostic(message));
            }
            dispatch_overhead.push(overhead);
        }
        diagnostics.into_result(source)?;
        dispatch_overhead.sort_by_key(|overhead| (overhead.op, overhead.num_devices));
        Ok(Self { description, dispatch_overhead })
    }

    pub fn us(&self, key: &CaseKey) -> Option<f64> {
        let all = &self.dispatch_overhead;
        let at =
            all.binary_search_by_key(&(key.op, key.num_devices), |one| (one.op, one.num_devices));
        at.ok().map(|at| all[at].us)
    }
}

fn entry(node: &Node, diagnostics: &mut Diagnostics) -> Option<Overhead> {
    let mut table = Reader::new(node, diagnostics);
    let op = table.value("op", values::word);
    let num_devices = table.value("num_devices", |node| values::whole(node, 1..=limits::RANKS));
    let us = table.value("us", microseconds);
    let keys = table.finish(&[]);
    let entries = reader::entries(node).ok()?;
    for key in keys.into_iter().filter(|key| !entries.iter().any(|entry| entry.is(key))) {
        diagnostics.add_missing(node.origin.diagnostic(format!("this overhead has no `{key}`")));
    }
    Some(Overhead { op: op?, num_devices: num_devices?, us: us? })
}

fn microseconds(node: &Node) -> std::result::Result<f64, Diagnostic> {
    values::parsed(node, |text| {
        let us = text.to_lowercase().trim_end_matches("us").trim_end().parse().ok();
        us.filter(|us| (0.0..=MOST_US).contains(us)).ok_or_else(|| {
            format!(
                "`{text}` is not a number of microseconds from 0 to the limit of {MOST_US}; \
                 write one like 7.7, with a decimal point"
            )
        })
    })
}
