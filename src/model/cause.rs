//! What runs show of why a time is slow or has changed. Field names are those of the JSON.

use std::fmt;

use serde::Serialize;

/// In the order in which causes are listed: the more specific first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CauseKind {
    Device,
    Rank,
    Algorithm,
    Latency,
    Bandwidth,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NamedCause {
    pub kind: CauseKind,
    /// Whole, with its capital and its full stop.
    pub sentence: String,
}

/// The evidence of one finding of a diff, or of a whole run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    pub causes: Vec<NamedCause>,
    /// Sentences on what the runs show that is no cause, or that they show none.
    pub remarks: Vec<String>,
    /// What could not be looked at, such as "the algorithms in the old run".
    pub unrecorded: Vec<String>,
}

/// "latency: The latency term rose ...".
impl fmt::Display for NamedCause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", format!("{:?}", self.kind).to_lowercase(), self.sentence)
    }
}

impl Explanation {
    pub fn name(&mut self, kind: CauseKind, sentence: String) {
        let place = self.causes.partition_point(|cause| cause.kind <= kind);
        self.causes.insert(place, NamedCause { kind, sentence });
    }

    /// The causes and the remarks, a line each.
    pub fn lines(&self) -> Vec<String> {
        let causes = self.causes.iter().map(ToString::to_string);
        causes.chain(self.remarks.iter().cloned()).collect()
    }

    /// "Not recorded: the algorithms in either run."
    pub fn unrecorded_line(&self) -> Option<String> {
        let list = self.unrecorded.join("; ");
        (!list.is_empty()).then(|| format!("Not recorded: {list}."))
    }
}
