//! The value of the `op` column.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::enums::{Op, Word};

/// The kind of work that a case measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub enum Operation {
    Collective(Op),
    Projection,
}

impl Operation {
    pub fn collective(self) -> Option<Op> {
        match self {
            Self::Collective(op) => Some(op),
            Self::Projection => None,
        }
    }

    pub fn has_root(self) -> bool {
        self.collective().is_some_and(Op::has_root)
    }

    /// Whether it sends data, and so has a size and buffers. A barrier and a projection do not.
    pub fn has_size(self) -> bool {
        self.collective().is_some_and(|op| op != Op::Barrier)
    }
}

impl Word for Operation {
    const KIND: &'static str = Op::KIND;
    const ALL: &'static [Self] = &{
        let (mut all, mut index) = ([Self::Projection; Op::ALL.len() + 1], 0);
        while index < Op::ALL.len() {
            all[index] = Self::Collective(Op::ALL[index]);
            index += 1;
        }
        all
    };

    fn name(self) -> &'static str {
        match self {
            Self::Collective(op) => op.name(),
            Self::Projection => "projection",
        }
    }

    fn aliases(self) -> &'static [&'static str] {
        self.collective().map_or(&[], Op::aliases)
    }
}

impl From<Op> for Operation {
    fn from(op: Op) -> Self {
        Self::Collective(op)
    }
}

impl PartialEq<Op> for Operation {
    fn eq(&self, op: &Op) -> bool {
        self.collective() == Some(*op)
    }
}

impl From<Operation> for &str {
    fn from(operation: Operation) -> Self {
        operation.name()
    }
}

impl TryFrom<String> for Operation {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(&name)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
