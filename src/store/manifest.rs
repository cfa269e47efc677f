//! `manifest.toml`: what was measured, on what, and how it went.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::lock::Lock;
use super::{MANIFEST, files};
use crate::analysis::Baselines;
use crate::analysis::diff::Threshold;
use crate::analysis::precision::Precision;
use crate::error::{Error, Result};
use crate::model::{CaseId, RunStatus, SpeedupOver, Stack, Status, VariantRecord, text};
use crate::plan::Overheads;
use crate::secrets;

/// The layout of the run directory. A field may be added without raising it, if it has a default.
const FORMAT: u32 = 1;

const NOT_PERFORMANCE: &str = "functional check, not performance";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub run_id: String,
    pub name: String,
    pub description: Option<String>,
    pub label: Option<String>,
    pub plan_hash: String,
    pub stack_hash: String,
    pub status: RunStatus,
    /// A warning that the figures do not show performance. Shown wherever they are.
    pub note: Option<String>,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resumed: Vec<DateTime<Utc>>,
    /// Whether host names, addresses and local paths were kept out of every file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// In a redacted run, a short hash of the hosts, for `--resume`.
    pub hosts_check: Option<String>,
    pub tool_version: String,
    pub command: Vec<String>,
    /// With variants, the back ends of all of them.
    pub backend: String,
    /// Why `auto` chose it.
    pub backend_choice: Option<String>,
    /// Planned for each case. `auto` and `--baseline` may add more.
    pub replicates: u32,
    /// Under `replicates = "auto"`, the threshold at which the series are decided.
    pub auto_threshold_percent: Option<f64>,
    pub grid_shape: Vec<u32>,
    /// Whether the plan gave the grid, or it is just nodes by devices.
    pub grid_stated: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tier_names: Vec<String>,
    /// Whether the stream was held for every `event` sample. Absent without any.
    pub gated: Option<bool>,
    /// Why the figures may not show what the machine can do. These lead every report and diff.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cautions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub budget: Option<BudgetRecord>,
    pub plan: Option<PlanOrigin>,
    pub import: Option<ImportOrigin>,
    /// Absent where it is `variant`.
    pub speedup_over: Option<SpeedupOver>,
    /// In the plan's order. Empty where there is only the default one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<VariantRecord>,
    /// One for each variant and node.
    pub nodes: Vec<Stack>,
    /// The first of the failed cases; `replicates.csv` has them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    pub checksums: BTreeMap<String, String>,
    /// Last and required, so that a manifest that was cut short does not parse.
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanOrigin {
    pub path: String,
    pub git_commit: Option<String>,
    /// Whether the plan's file differed from that commit.
    pub git_dirty: Option<bool>,
}

/// What a run reached within its `--budget`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BudgetRecord {
    pub seconds: f64,
    /// The rounds that every case has.
    pub whole_rounds: u32,
    /// Whether the budget left out rounds that the plan or `--baseline` asked for, or stopped one.
    pub cut_short: bool,
    /// The round that was still going when the time was up.
    pub stopped_round: Option<u32>,
    pub precision: Option<Precision>,
}

/// What a run was imported from. Such a run has no plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportOrigin {
    pub files: Vec<ImportedFile>,
    /// What was subtracted from the times of hcom tables. Empty if they are known to have had none.
    pub overhead: Option<Overheads>,
    /// That is so for only some of the rows, and the others may include an overhead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overhead_is_partial: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<ImportedGroup>,
}

/// The number of nodes that a log states for its ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ImportedGroup {
    pub variant: String,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub nodes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedFile {
    pub path: String,
    pub sha256: String,
    pub formats: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub case_id: CaseId,
    pub case: String,
    pub status: Status,
    pub reason: String,
}

/// Cases by status, and their samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub cases: u64,
    pub samples: u64,
    pub ok: u64,
    pub skipped: u64,
    pub pending: u64,
    pub failed: u64,
    pub timeout: u64,
    pub wrong: u64,
}

impl Manifest {
    /// A run that starts now, by this process's command.
    pub fn new(name: &str, plan_hash: String, nodes: Vec<Stack>, replicates: u32) -> Self {
        let stack_hash = Stack::hash(&nodes);
        let mut seen = BTreeSet::new();
        let backends = nodes.iter().map(|node| &node.backend).filter(|&name| seen.insert(name));
        Self {
            format: FORMAT,
            run_id: format!("{name}-{plan_hash}-{stack_hash}"),
            name: name.into(),
            description: None,
            label: None,
            plan_hash,
            stack_hash,
            status: RunStatus::Running,
            note: None,
            started: now(),
            ended: None,
            resumed: Vec::new(),
            redacted: false,
            hosts_check: None,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            command: std::env::args_os()
                .map(|argument| argument.to_string_lossy().into_owned())
                .collect(),
            backend: text::join(backends, ", "),
            backend_choice: None,
            replicates,
            auto_threshold_percent: None,
            grid_shape: Vec::new(),
            grid_stated: false,
            tier_names: Vec::new(),
            gated: None,
            cautions: Vec::new(),
            warnings: Vec::new(),
            budget: None,
            plan: None,
            import: None,
            speedup_over: None,
            variants: Vec::new(),
            nodes,
            failures: Vec::new(),
            checksums: BTreeMap::new(),
            counts: Counts::default(),
        }
    }

    /// `<run ID>.<UTC start>`.
    pub fn directory_name(&self) -> String {
        format!("{}.{}", self.run_id, self.started.format(super::START))
    }

    pub fn mark_not_performance(&mut self) {
        self.note = Some(NOT_PERFORMANCE.into());
    }

    /// A `running` run that nobody has locked reads as `interrupted`.
    pub fn read(directory: &Path) -> Result<Self> {
        // Asked first: a run that ends just after has by then written its last manifest.
        let is_live = Lock::is_held(directory);
        let path = directory.join(MANIFEST);
        let text = std::fs::read_to_string(&path).map_err(|error| Error::reading(&path, error))?;
        let manifest = toml::from_str::<Self>(&text);
        if !manifest.as_ref().is_ok_and(|manifest| manifest.format <= FORMAT) {
            Self::refuse_newer(directory)?;
        }
        let mut manifest = manifest.map_err(|error| {
            Error::Input(format!("{} is damaged: {}", path.display(), error.message()))
        })?;
        if manifest.status == RunStatus::Running && !is_live {
            manifest.status = RunStatus::Interrupted;
        }
        Ok(manifest)
    }

    /// Fails for a run of a later release, which is not damaged however little of it parses.
    pub fn refuse_newer(directory: &Path) -> Result<()> {
        let text = std::fs::read_to_string(directory.join(MANIFEST)).unwrap_or_default();
        match text.parse::<toml::Table>().ok().and_then(|table| table.get("format")?.as_integer()) {
            Some(newer) if newer > FORMAT.into() => Err(Error::Input(format!(
                "{} is a run of the newer format {newer}, and this collplan reads format {FORMAT}; upgrade collplan to open it",
                directory.display()
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn write(&mut self, directory: &Path) -> Result<()> {
        secrets::mask_record(self)?;
        files::replace(
            &directory.join(MANIFEST),
            toml::to_string(self).expect("a manifest holds only what TOML can"),
        )
    }

    /// A case with fewer replicates is pending. An imported case needs only one, and a budget
    /// may lower the number.
    pub fn replicates_due(&self) -> u32 {
        match self.rounds_within_budget() {
            _ if self.import.is_some() => 1,
            Some(rounds @ 1..) => rounds,
            _ => self.replicates,
        }
    }

    pub fn is_cut_short(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.cut_short)
    }

    /// The whole rounds, if the budget ended the run with fewer than were planned.
    pub fn rounds_within_budget(&self) -> Option<u32> {
        let budget = self.budget.as_ref().filter(|budget| budget.cut_short)?;
        Some(budget.whole_rounds).filter(|&rounds| rounds < self.replicates)
    }

    pub fn backend_of(&self, variant: &str) -> &str {
        let own = self.variants.iter().find(|own| own.name == variant);
        own.map_or(&self.backend, |own| &own.backend)
    }

    pub fn baselines(&self) -> Baselines<'_> {
        let over = self.speedup_over.unwrap_or(SpeedupOver::Variant);
        Baselines { over, variants: &self.variants }
    }

    /// The threshold of the comparisons inside the run.
    pub fn threshold(&self) -> Threshold {
        self.auto_threshold_percent.map_or(Threshold::DEFAULT, |percent| Threshold { percent })
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.status, RunStatus::Running | RunStatus::Interrupted)
    }
}

/// To the millisecond, which orders runs that start within one second.
pub(super) fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(3)
}

impl Counts {
    pub fn add(&mut self, status: Status) {
        self.cases += 1;
        *match status {
            Status::Ok => &mut self.ok,
            Status::Skipped => &mut self.skipped,
            Status::Pending => &mut self.pending,
            Status::Failed => &mut self.failed,
            Status::Timeout => &mut self.timeout,
            Status::Wrong => &mut self.wrong,
        } += 1;
    }

    pub fn failures(&self) -> u64 {
        self.failed + self.timeout + self.wrong
    }
}

/// "24 cases: 22 ok, 2 skipped".
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [
            (self.ok, "ok"),
            (self.wrong, "wrong"),
            (self.timeout, "timed out"),
            (self.failed, "failed"),
            (self.pending, "pending"),
            (self.skipped, "skipped"),
        ];
        let parts = parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"));
        write!(f, "{}: {}", text::count(self.cases, "case"), text::join(parts, ", "))
    }
}
