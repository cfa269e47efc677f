//! Overhead files: the time that a framework adds to each call.

use serde::{Deserialize, Serialize};

use super::context::ReadContext;
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, filled, number, string, whole, word};
use super::{Source, limits, tree};
use crate::error::Result;
use crate::model::{CaseKey, Op, pattern};

const MOST_US: f64 = 1e6;

keys! {
    #[derive(Serialize, Deserialize)]
    struct Overheads {
        description: Option<String> = None, string().optional();
        /// The CANN release that the figures hold for, such as "8.5".
        cann: Option<String> = None, filled().optional();
        /// Sorted by op and device count.
        dispatch_overhead: Vec<Overhead> = Vec::new(), entries();
    }
}

keys! {
    #[derive(Copy, Serialize, Deserialize)]
    struct Overhead {
        op: Op = Op::AllReduce, word(), required();
        num_devices: u32 = 0, whole(1, limits::RANKS), required();
        us: f64 = 0.0, microseconds(), required();
    }
}

impl Overheads {
    /// Reads an overhead file, or lists every mistake in it.
    pub fn parse(source: Source) -> Result<Self> {
        let (root, diagnostics) = tree::parse(source.text);
        let mut context = ReadContext::new(&root, diagnostics);
        let overheads = Self::default().read(&root, &mut context);
        if overheads.dispatch_overhead.is_empty() {
            let keys = "`op`, `num_devices` and `us`";
            context.missing(&root, format!("the file needs a [[dispatch_overhead]] with {keys}"));
        }
        context.finish(overheads, source)
    }

    /// Refuses times of another CANN release. `8.5` covers `8.5.0` and `8.5.RC1`. Without the key
    /// `cann`, a release that the description names counts.
    pub fn check_cann(&self, measured: &str) -> std::result::Result<(), String> {
        let described = || {
            let pattern = pattern!(r"(?i)\bCANN[\s:=-]*v?([0-9]+(?:\.[0-9a-z]+)*)");
            Some(pattern.captures(self.description.as_ref()?)?.get(1)?.as_str())
        };
        let Some(own) = self.cann.as_deref().or_else(described) else { return Ok(()) };
        let mut parts = own.trim().split('.').zip(measured.split('.'));
        if parts.all(|(a, b)| a.eq_ignore_ascii_case(b)) {
            return Ok(());
        }
        Err(format!(
            "the overhead file is for CANN {own}, and these times are of CANN {measured}; \
             dispatch overhead changes between releases, so it needs a file for that release"
        ))
    }

    pub fn us(&self, key: &CaseKey) -> Option<f64> {
        let all = &self.dispatch_overhead;
        let at = all.binary_search_by_key(&(key.op.collective()?, key.num_devices), |one| {
            (one.op, one.num_devices)
        });
        at.ok().map(|at| all[at].us)
    }
}

fn entries() -> ValueKind<Vec<Overhead>> {
    Overhead::kind().any_number(usize::MAX).and_then(|mut all, tables, context| {
        let mut seen = std::collections::BTreeSet::new();
        // An entry with a mistake holds defaults, which would look like a repeat.
        let is_sound = context.diagnostics.is_empty();
        for (&Overhead { op, num_devices, .. }, table) in all.iter().zip(tables.items()) {
            if is_sound && !seen.insert((op, num_devices)) {
                let message = format!("{op} on {num_devices} devices has an overhead already");
                context.refuse::<()>(table, message);
            }
        }
        all.sort_by_key(|overhead| (overhead.op, overhead.num_devices));
        Some(all)
    })
}

fn microseconds() -> ValueKind<f64> {
    let parse = |text: &str, _: &_| {
        let us = text.to_lowercase().trim_end_matches("us").trim_end().parse().ok();
        us.filter(|us| (0.0..=MOST_US).contains(us)).ok_or_else(|| {
            format!(
                "`{text}` is not a number of microseconds from 0 to the limit of {MOST_US}; \
                 write one like 7.7, with a decimal point"
            )
        })
    };
    ValueKind::scalar(number().schema, parse, |&us| us.into())
}
