//! One line of the file of NCCL's example tuner.

use std::fmt::{self, Display};

use crate::analysis::CaseSummary;

/// The plugin reads any other word as `ring` or `simple`.
const ALGORITHMS: [&str; 7] =
    ["tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"];
const PROTOCOLS: [&str; 3] = ["ll", "ll128", "simple"];

/// All that the plugin can tell of a call besides its size. `None` matches any.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleShape {
    pub op: &'static str,
    pub nodes: Option<u32>,
    pub ranks: Option<u32>,
    pub is_registered: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleChoice {
    pub algorithm: &'static str,
    pub protocol: &'static str,
    /// 0 keeps NCCL's count. The plugin's -1 would give one channel.
    pub channels: u32,
}

pub struct TunerRule {
    pub shape: RuleShape,
    /// In `total_bytes`, both included.
    pub sizes: [u64; 2],
    pub choice: RuleChoice,
}

impl Display for TunerRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { shape, sizes: [from, to], choice } = self;
        let RuleChoice { algorithm, protocol, channels } = choice;
        let [nodes, ranks, registered] =
            [shape.nodes, shape.ranks, shape.is_registered.map(u32::from)]
                .map(|field| field.map_or(-1, i64::from));
        let op = shape.op;
        write!(
            f,
            "{op},{from},{to},{algorithm},{protocol},{channels},{nodes},{ranks},-1,{registered}"
        )
    }
}

/// `None` unless the case ran in one way, and the plugin has words for it.
pub fn traced(case: &CaseSummary) -> Option<RuleChoice> {
    let word = |words: &[&'static str], ran: &Option<String>| {
        words
            .iter()
            .copied()
            .find(|word| ran.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(word)))
    };
    let algorithm = word(&ALGORITHMS, &case.figures.algorithm)?;
    Some(RuleChoice { algorithm, protocol: word(&PROTOCOLS, &case.figures.protocol)?, channels: 0 })
}
