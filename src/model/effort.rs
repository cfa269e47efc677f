//! The warm-up and samples that a case gets. They are not part of a case's identity.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effort {
    pub warmup: Count,
    pub samples: Count,
    /// In one `batch` sample.
    pub calls: Count,
    /// As the plan states it.
    pub max_time: Option<Duration>,
}

impl Effort {
    pub const AUTO: Self = Self {
        warmup: Count { least: 0, most: 20 },
        samples: Count { least: 1, most: 100 },
        calls: Count { least: 1, most: 20 },
        max_time: None,
    };
    pub const DEFAULT_MAX_TIME: Duration = Duration::from_millis(50);

    /// From the keys of a sweep. A stated count is obeyed, except that a stated `max_time` cuts
    /// the warm-up and a batch short.
    pub fn new([warmup, samples, calls]: [Option<u32>; 3], max_time: Option<Duration>) -> Self {
        let cut_to = |least: u32| {
            move |most: u32| Count { least: max_time.map_or(most, |_| least.min(most)), most }
        };
        Self {
            warmup: warmup.map_or(Self::AUTO.warmup, cut_to(2)),
            samples: samples.map_or(Self::AUTO.samples, cut_to(u32::MAX)),
            calls: calls.map_or(Self::AUTO.calls, cut_to(1)),
            max_time,
        }
    }

    pub fn time_limit(&self) -> Duration {
        self.max_time.unwrap_or(Self::DEFAULT_MAX_TIME)
    }

    /// The effort that satisfies two sweeps which ask for the same case.
    pub fn larger(self, other: Self) -> Self {
        let time_limit = self.time_limit().max(other.time_limit());
        Self {
            warmup: self.warmup.larger(other.warmup),
            samples: self.samples.larger(other.samples),
            calls: self.calls.larger(other.calls),
            max_time: self.max_time.or(other.max_time).and(Some(time_limit)),
        }
    }
}

/// The bounds within which the runner chooses a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub least: u32,
    pub most: u32,
}

impl Count {
    pub fn clamp(self, wanted: u32) -> u32 {
        wanted.clamp(self.least, self.most)
    }

    fn larger(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.max(other.most) }
    }
}

/// As a number of samples.
impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            auto if auto == Effort::AUTO.samples => f.write_str("auto"),
            Self { least, most } if least == most => write!(f, "{least}"),
            Self { least, most } => write!(f, "{least} to {most}"),
        }
    }
}
