//! The op, rank count and dtype that the user gives for tools that do not print them.

use std::fmt::Display;

use super::lines::Parsed;
use crate::model::{Collective, Dtype, Op, text};

/// Also holds what a table states itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct CaseFlags {
    pub op: Option<Op>,
    pub num_devices: Option<u32>,
    pub dtype: Option<Dtype>,
}

impl CaseFlags {
    /// Fills in what a table does not state. A flag that contradicts the table is an error.
    pub fn complete(self, stated: Self, line: usize) -> Parsed<Collective> {
        let op = agreed("--op", self.op, stated.op, line)?;
        let ranks = agreed("--num-devices", self.num_devices, stated.num_devices, line)?;
        let dtype = agreed("--dtype", self.dtype, stated.dtype, line)?;
        if let (Some(op), Some(dtype), Some(ranks)) = (op, dtype, ranks) {
            return Ok(Collective::new(op, dtype, ranks));
        }
        let missing = [
            (op.is_none(), "the op", "--op OP"),
            (ranks.is_none(), "the rank count", "--num-devices N"),
            (dtype.is_none(), "the dtype", "--dtype TYPE"),
        ];
        let missing = missing.iter().filter(|(is_missing, ..)| *is_missing);
        Err(format!(
            "line {line}: the file does not state {}; add {}",
            text::join(missing.clone().map(|(_, name, _)| name), " or "),
            text::join(missing.map(|(.., flag)| flag), " ")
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
             {flag} is only for files that do not state it"
        )),
        _ => Ok(stated.or(given)),
    }
}
