//! `NCCL_ALGO` before NCCL 2.24, which runs Ring without a word where the algorithm is not
//! available. Later releases refuse the call.

use super::forced;
use crate::model::{Op, Stack, Unsupported};

const LOGS_FROM: (u32, u32) = (2, 20);
const REFUSES_FROM: (u32, u32) = (2, 24);

/// Whether these are available depends on the hardware and the ranks.
const SPECIAL: [&str; 5] = ["collnetdirect", "collnetchain", "nvls", "nvlstree", "pat"];

/// Besides Ring, all that any of those releases has for each op.
const OF_OP: [(Op, &[&str]); 5] = [
    (Op::AllReduce, &["tree", "collnetdirect", "collnetchain", "nvls", "nvlstree"]),
    (Op::AllGather, &["collnetdirect", "nvls", "pat"]),
    (Op::ReduceScatter, &["collnetdirect", "nvls", "pat"]),
    (Op::Broadcast, &[]),
    (Op::Reduce, &[]),
];

/// A value of `NCCL_ALGO` that rules Ring out, on a release that may run Ring all the same.
pub struct ForcedAlgorithm<'a> {
    value: &'a str,
    version: &'a str,
    release: (u32, u32),
}

/// Whether `NCCL_ALGO` can have a list for each op. That came with the refusal.
pub fn has_lists_by_op(stack: &Stack) -> bool {
    release(stack).is_some_and(|release| release >= REFUSES_FROM)
}

fn release(stack: &Stack) -> Option<(u32, u32)> {
    let mut numbers = stack.versions.get("nccl")?.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

impl<'a> ForcedAlgorithm<'a> {
    pub fn of(stack: &'a Stack) -> Option<Self> {
        let (value, version) = (stack.tuning.get("NCCL_ALGO")?, stack.versions.get("nccl")?);
        let forced = Self { value, version, release: release(stack)? };
        (forced.release < REFUSES_FROM && !forced.allows("ring")).then_some(forced)
    }

    /// The ops that would certainly run Ring. Their cases fail, as they do on later releases.
    pub fn refusals(&self) -> impl Iterator<Item = Unsupported> {
        let refused = OF_OP.iter().filter(|(_, own)| !own.iter().any(|name| self.allows(name)));
        // A barrier is an all_reduce.
        let refused =
            refused.flat_map(|&(op, _)| [Some(op), (op == Op::AllReduce).then_some(Op::Barrier)]);
        refused.flatten().map(|op| Unsupported {
            op: Some(op),
            reason: format!(
                "NCCL_ALGO={} allows no algorithm for {op}, and NCCL {} would ignore it",
                self.value, self.version
            ),
            broken: true,
            ..Unsupported::default()
        })
    }

    /// Where nothing can tell whether the algorithm ran.
    pub fn caution(&self) -> Option<String> {
        (self.release < LOGS_FROM && SPECIAL.iter().any(|name| self.allows(name))).then(|| {
            format!(
                "NCCL {} runs Ring where NCCL_ALGO={} is not available, so these may be Ring's \
                 times. From 2.20 on it logs what ran.",
                self.version, self.value
            )
        })
    }

    fn allows(&self, algorithm: &str) -> bool {
        forced::allows(self.value, "", algorithm)
    }
}
