//! The warm-up and samples that a case gets. They are not part of a case's identity.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effort {
    pub warmup: u32,
    pub samples: Samples,
    pub max_time: Duration,
    pub calls: u32,
}

impl Effort {
    pub const DEFAULT: Self =
        Self { warmup: 20, samples: Samples::AUTO, max_time: Duration::from_millis(50), calls: 20 };

    /// The effort that satisfies two sweeps which ask for the same case.
    pub fn larger(self, other: Self) -> Self {
        Self {
            warmup: self.warmup.max(other.warmup),
            samples: Samples {
                least: self.samples.least.max(other.samples.least),
                most: self.samples.most.max(other.samples.most),
            },
            max_time: self.max_time.max(other.max_time),
            calls: self.calls.max(other.calls),
        }
    }
}

/// Sampling may stop anywhere between the two counts, once the median is steady or time is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Samples {
    pub least: u32,
    pub most: u32,
}

impl Samples {
    pub const AUTO: Self = Self { least: 10, most: 100 };

    pub fn exactly(count: u32) -> Self {
        Self { least: count, most: count }
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::AUTO => f.write_str("auto"),
            Self { least, most } if least == most => write!(f, "{least}"),
            Self { least, most } => write!(f, "{least} to {most}"),
        }
    }
}
