//! What launches report, and what they may ask of the run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::closing::ClosingLaunch;
use crate::error::Result;
use crate::matrix::Case;
use crate::model::{
    CaseId, DeviceRow, MachineLoad, Outcome, SoakRecord, StartupRow, Used, WorkItem,
};
use crate::process::LaunchLog;
use crate::ranks::RankClient;

/// No event is emitted while a rank is timing anything.
pub enum RunEvent<'a> {
    Tracing {
        ranks: &'a str,
    },
    Launching {
        replicate: u32,
        variant: &'a str,
        ranks: &'a str,
    },
    WorkingOn {
        replicate: u32,
        case: &'a Case,
    },
    /// It is kept until the next [`EventSink::save`].
    Finished(&'a Case, Box<Outcome>),
    /// What the library chose, and the sentences that must lead the report. They are saved before
    /// any further case.
    Used {
        variant: &'a str,
        by_node: BTreeMap<u32, Used>,
        cautions: BTreeSet<String>,
    },
    /// How the library ran a case in a plan without `trace`. Empty where it did not tell.
    Chosen(CaseId, Vec<WorkItem>),
    /// The load under which the unsaved cases that do not have their own were measured.
    Load(MachineLoad),
    /// They are kept until the next save, too.
    LaunchEnded(Vec<StartupRow>, Vec<DeviceRow>),
    /// All that the launch's soak has found so far. It is kept until the next save.
    Soaked(Vec<SoakRecord>),
    /// The launch has saved its results, and its workers are to end.
    Closing {
        number: u32,
        client: Box<RankClient>,
        may_overlap: bool,
    },
    /// For the terminal only.
    Retrying(String),
    /// For the terminal and the manifest.
    Warning(String),
}

/// Where one launch's output goes.
pub struct LaunchFiles {
    pub number: u32,
    pub log: LaunchLog,
    pub profiles: Profiles,
    /// It must be dropped before this launch measures anything.
    pub previous: Option<ClosingLaunch>,
}

/// Whether the first rank of each group will run a profiler, and where its files go.
pub enum Profiles {
    None,
    /// To a folder on that rank's node, which is removed after the launch.
    Temporary,
    /// To this folder from the coordinator's own workers. Other nodes keep theirs.
    Kept(PathBuf),
}

/// Which profiles a launch is to record.
#[derive(Clone, Copy)]
pub enum Profiling {
    Off,
    On { keep: bool },
}

/// An error from it ends the run, as a full disk does.
pub trait EventSink {
    fn emit(&mut self, event: RunEvent);

    /// Writes the finished cases to disk.
    fn save(&mut self) -> Result<()>;

    /// Whether the run has yet to save this replicate.
    fn wants(&self, case: CaseId, replicate: u32) -> bool;

    /// Whether the case was measured, and the run has yet to learn how the library ran it.
    fn lacks_choice(&self, case: CaseId) -> bool;

    fn next_launch(&mut self, profiling: Profiling) -> Result<LaunchFiles>;
}

impl LaunchFiles {
    /// For a launch that is not part of the run.
    pub fn none() -> Self {
        Self { number: 0, log: LaunchLog::discarding(), profiles: Profiles::None, previous: None }
    }
}
