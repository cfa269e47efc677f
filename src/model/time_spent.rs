//! Where the wall time of a run went.

use serde::{Deserialize, Serialize};

use super::CaseId;

macro_rules! phases {
    ($($phase:ident, $column:ident: $title:literal;)+) => {
        /// What the coordinator does or waits for. Every moment of a run belongs to one phase.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RunPhase {
            $($phase,)+
        }

        impl RunPhase {
            pub const ALL: &[Self] = &[$(Self::$phase),+];

            pub fn title(self) -> &'static str {
                match self { $(Self::$phase => $title,)+ }
            }
        }

        /// A row of `time_spent.csv`: the time of one case in one launch. Without a case, the rest
        /// of that launch. Without a launch, time outside the launches.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub struct TimeSpent {
            pub launch: Option<u32>,
            pub replicate: Option<u32>,
            pub case_id: Option<CaseId>,
            $(pub $column: Option<f64>,)+
        }

        impl TimeSpent {
            pub fn ms(&self, phase: RunPhase) -> f64 {
                match phase { $(RunPhase::$phase => self.$column,)+ }.unwrap_or(0.0)
            }

            /// The sum is kept to the microsecond.
            pub fn add(&mut self, phase: RunPhase, ms: f64) {
                let sum = Some(((self.ms(phase) + ms) * 1e3).round() / 1e3);
                match phase { $(RunPhase::$phase => self.$column = sum,)+ }
            }
        }
    };
}

phases! {
    Probing, probing_ms: "Probing the nodes";
    Tracing, tracing_ms: "Traced launches";
    Starting, starting_ms: "Starting processes and opening devices";
    Joining, joining_ms: "Joining communicators";
    Allocating, allocating_ms: "Allocating buffers";
    Filling, filling_ms: "Filling buffers";
    Verifying, verifying_ms: "Verifying calls";
    Checking, checking_ms: "Checking outputs";
    WarmUp, warmup_ms: "Warm-up calls and graph capture";
    Timed, timed_ms: "Timed calls";
    Exporting, exporting_ms: "Profiler and its exports";
    Monitoring, monitoring_ms: "Reading the devices' state";
    Closing, closing_ms: "Closing";
    Saving, saving_ms: "Saving";
    Other, other_ms: "The rest";
}

impl TimeSpent {
    pub fn total_ms(&self) -> f64 {
        RunPhase::ALL.iter().map(|&phase| self.ms(phase)).sum()
    }
}
