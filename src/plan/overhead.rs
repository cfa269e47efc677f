//! Overhead files: the time that a serving framework adds to each call, and no benchmark sees.

use serde::{Deserialize, Serialize};

use super::context::ReadContext;
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, number, string, whole, word};
use super::{Source, limits, tree};
use crate::error::Result;
use crate::model::{CaseKey, Op};

const MOST_US: f64 = 1e6;

keys! {
    #[derive(Serialize, Deserialize)]
    struct Overheads {
        description: Option<String> = None, string().optional();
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

    pub fn us(&self, key: &CaseKey) -> Option<f64> {
        let all = &self.dispatch_overhead;
        let at =
            all.binary_search_by_key(&(key.op, key.num_devices), |one| (one.op, one.num_devices));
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
