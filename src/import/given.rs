//! What the user says of the files, for the tools that do not print it.

use std::fmt::Display;

use super::log::{Parsed, unsized_collective};
use crate::model::{Collective, Dtype, Op, text};

#[derive(Clone, Copy, Debug, Default)]
pub struct Given {
    pub op: Option<Op>,
    pub num_devices: Option<u32>,
    pub dtype: Option<Dtype>,
}

impl Given {
    /// Fills the gaps in what a test states. A flag never overrules the file.
    pub fn complete(self, stated: Self, line: usize) -> Parsed<Collective> {
        let op = agreed("--op", self.op, stated.op, line)?;
        let ranks = agreed("--num-devices", self.num_devices, stated.num_devices, line)?;
        let dtype = agreed("--dtype", self.dtype, stated.dtype, line)?;
        if let (Some(op), Some(dtype), Some(ranks)) = (op, dtype, ranks) {
            return Ok(unsized_collective(op, dtype, ranks));
        }
        let gaps = [
            (op.is_none(), "the op", "--op OP"),
            (ranks.is_none(), "the rank count", "--num-devices N"),
            (dtype.is_none(), "the dtype", "--dtype TYPE"),
        ];
        let gaps = gaps.iter().filter(|gap| gap.0);
        Err(format!(
            "line {line}: the file does not state {}; add {}",
            text::join(gaps.clone().map(|gap| gap.1), " or "),
            text::join(gaps.map(|gap| gap.2), " ")
        ))
    }
}

fn agreed<T: Copy + PartialEq + Display>(
    flag: &str,
    given: Option<T>,
    stated: Option<T>,
    line: usize,
) -> Parsed<Option<T>> {
    match (given, stated) {
        (Some(given), Some(stated)) if given != stated => Err(format!(
            "line {line}: the file says {stated}, but {flag} says {given}; \
             {flag} is only for files that do not tell"
        )),
        _ => Ok(stated.or(given)),
    }
}
