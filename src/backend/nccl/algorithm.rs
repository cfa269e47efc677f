//! `NCCL_ALGO` before NCCL 2.24, which runs Ring without a word where the algorithm is not
//! available. Later releases refuse the call.

use crate::model::{Op, Stack, Unsupported};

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
}

impl<'a> ForcedAlgorithm<'a> {
    pub fn of(stack: &'a Stack) -> Option<Self> {
        let forced =
            Self { value: stack.tuning.get("NCCL_ALGO")?, version: stack.versions.get("nccl")? };
        let mut numbers = forced.version.split('.').map(|number| number.parse().ok());
        let release: (u32, u32) = (numbers.next()??, numbers.next()??);
        (release < REFUSES_FROM && !forced.allows("ring")).then_some(forced)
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

    /// Where only a trace can tell whether the algorithm ran.
    pub fn caution(&self) -> Option<String> {
        SPECIAL.iter().any(|name| self.allows(name)).then(|| {
            format!(
                "NCCL {} runs Ring where NCCL_ALGO={} is not available, so these may be Ring's \
                 times. Set `trace = true` to see what ran, or use NCCL 2.24 or later.",
                self.version, self.value
            )
        })
    }

    /// A list that starts with `^` names those to leave out.
    fn allows(&self, algorithm: &str) -> bool {
        let mut names = self.value.trim_start_matches('^').split(',');
        names.any(|name| name.eq_ignore_ascii_case(algorithm)) != self.value.starts_with('^')
    }
}
