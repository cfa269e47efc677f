//! One test of nccl-tests, read from its text or its JSON, and the timings that it gives.

use std::collections::{BTreeMap, BTreeSet};

use super::infer;
use crate::import::given::Given;
use crate::import::lines::{number_after, pattern};
use crate::import::log::{About, Log, Parsed, Reading, Test, Timing, quoted};
use crate::model::{BenchMode, CaseKey, Collective, Dtype, Op, SizeBasis, Stack, Submit, Word};
use crate::plan::limits::RANKS;
use crate::system::variables;

pub const CPU_TIME: &str = "the test ran with `-C 1`, so its times are the CPU's for queueing the \
                            calls and not those of the collective";

#[derive(Default)]
pub struct NcclTest {
    pub test: Test,
    /// The program's name, where the test prints it.
    pub program: Option<String>,
    /// The program that a pasted shell line names.
    pub command: Option<String>,
    /// Collectives in one group call (`-m`).
    pub width: Option<u32>,
    /// Launches of a CUDA graph (`-G`).
    pub replays: Option<u32>,
    pub unchecked: bool,
    /// Whether it waited for each call (`-z`).
    pub blocks: bool,
    /// The group of each rank that is listed.
    pub groups: BTreeMap<u32, u32>,
    /// Without their domains, as the library's debug messages name them.
    pub hosts: BTreeSet<String>,
    pub repeats_rank_0: bool,
    pub rows: Vec<Row>,
    pub failure: Option<String>,
    pub concluded: bool,
    pub reports_errors: bool,
}

pub struct Row {
    pub line: usize,
    pub bytes: u64,
    pub count: u64,
    pub dtype: String,
    pub redop: Option<String>,
    /// The header names a redop and the row has none.
    pub blank_redop: bool,
    pub root: Option<i32>,
    pub halves: Vec<Half>,
}

pub struct Half {
    pub in_place: bool,
    /// `None` in a row that is cut short.
    pub figures: Option<Figures>,
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub us: f64,
    /// The time was printed as `1.6e+07`.
    pub rough: bool,
    pub algbw: f64,
    pub busbw: f64,
    pub check: Check,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    None,
    WrongElements(f64),
    LargestError(f64),
}

impl Check {
    pub fn reading(self, us: f64, collective: &Collective) -> Reading {
        // What nccl-tests allowed for each addition, and half as much for printing one digit.
        let tolerance = 1.5
            * f64::from(collective.ranks.saturating_sub(1).max(1))
            * match collective.dtype {
                Dtype::Bf16 | Dtype::F16 => 1e-2,
                Dtype::F32 => 1e-5,
                Dtype::F64 => 1e-12,
                Dtype::I8 | Dtype::I32 => 0.0,
            };
        match self {
            Self::None | Self::WrongElements(..0.0) => Reading::Time { us, checked: false },
            Self::WrongElements(0.0) => Reading::Time { us, checked: true },
            Self::WrongElements(count) => Reading::Wrong(format!("the log has #wrong = {count}")),
            Self::LargestError(error) if error <= tolerance => Reading::Time { us, checked: true },
            Self::LargestError(error) => Reading::Wrong(format!("the log has error = {error:e}")),
        }
    }
}

impl NcclTest {
    pub fn start(&mut self, line: usize) {
        if self.test.line == 0 {
            self.test.line = line;
        }
    }

    /// Reads the line that begins with `nThread`.
    pub fn settings(&mut self, text: &str) {
        let calls = pattern!(r"\d\s+iters:\s*(\d+)").captures(text);
        self.test.calls = calls.and_then(|calls| calls[1].parse().ok());
        self.test.warmup = number_after(text, "warmup iters:");
        self.width = number_after(text, "agg iters:");
        self.replays = number_after(text, "graph:");
        self.unchecked = number_after(text, "validation:") == Some(0);
    }

    pub fn device(&mut self, rank: u32, group: u32, host: &str, model: &str, log: &mut Log) {
        self.repeats_rank_0 |= self.groups.insert(rank.min(RANKS), group).is_some() && rank == 0;
        if self.hosts.len() < RANKS as usize {
            let is_address = host.parse::<std::net::Ipv4Addr>().is_ok();
            let short = host.split('.').next().filter(|_| !is_address);
            self.hosts.insert(quoted(short.unwrap_or(host)));
        }
        log.host(host);
        log.fact(About::Hardware, "device_model", model);
    }

    pub fn has_devices(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Whether `NCCL_TESTS_SPLIT` made several communicators.
    pub fn is_split(&self) -> bool {
        self.groups.values().min() != self.groups.values().max()
    }

    pub fn record(self, given: Given, log: &mut Log) -> Parsed<()> {
        let line = self.test.line;
        self.note_doubts(log);
        let named = self.program.as_deref().map(|program| (program, op_of_program(program)));
        if let Some((program, None)) = named.filter(|(program, _)| program.contains("_perf")) {
            log.note(
                line,
                format!("`{program}` is not a collective benchmark that collplan reads"),
            );
            return Ok(());
        }
        if self.rows.iter().flat_map(|row| &row.halves).all(|half| half.figures.is_none()) {
            return Ok(());
        }
        let num_devices = infer::ranks(&self, given)?;
        let op = match named.and_then(|(_, op)| op) {
            Some(op) => op,
            None => infer::op(&self, num_devices, given, log)?,
        };
        infer::check_ranks(&self, op, num_devices, given)?;
        let first = log.timings.len();
        let tier = self.tier(num_devices.or(given.num_devices));
        for row in &self.rows {
            if row.root != self.rows[0].root
                && !row.halves.iter().all(|half| half.figures.is_none())
            {
                log.note(row.line, "left out a row with another root than the test's first");
            } else if let Some(dtype) = log.known(row.line, &row.dtype) {
                let stated = Given { op: Some(op), num_devices, dtype: Some(dtype) };
                self.record_row(row, given.complete(stated, line)?, tier, log)?;
            }
        }
        let timings = &mut log.timings[first..];
        if self.reports_errors && !timings.iter().any(|t| matches!(t.reading, Reading::Wrong(_))) {
            for timing in timings {
                if let Reading::Time { checked, .. } = &mut timing.reading {
                    *checked = false;
                }
            }
            log.note(line, "the test reports wrong values without naming a row; none is verified");
        }
        Ok(())
    }

    fn note_doubts(&self, log: &mut Log) {
        let line = self.test.line;
        if let Some(failure) = &self.failure {
            log.note(line, format!("the test failed: {failure}"));
        } else if !self.concluded {
            log.note(line, "the test has no closing lines: it died, or the log is cut short");
        }
        log.died |= !self.concluded;
        if self.repeats_rank_0 {
            let message = "`Rank 0` is listed more than once: the launcher started separate jobs \
                           that did not talk to each other (a build without MPI?), and each is a replicate";
            log.note(line, message);
        }
        if self.blocks {
            log.fact(About::Tuning, "blocking", "set");
            log.note(line, "the test waited for each call (`-z`), which a `batch` run does not");
        }
        if self.is_split() {
            log.fact(About::Tuning, "NCCL_TESTS_SPLIT", "set");
            log.note(line, "several groups ran at once, and num_devices is the size of one");
        }
    }

    fn record_row(
        &self,
        row: &Row,
        mut collective: Collective,
        tier: Option<u32>,
        log: &mut Log,
    ) -> Parsed<()> {
        if let Some(redop) = row.redop.as_deref().filter(|_| collective.op.reduces()) {
            let Some(redop) = log.known(row.line, redop) else { return Ok(()) };
            collective.redop = Some(redop);
        }
        for half in &row.halves {
            let reading = match (half.figures, &self.failure) {
                (Some(figures), _) => {
                    if figures.rough {
                        log.note(row.line, "a time is printed with only two digits");
                    }
                    let check = if self.unchecked { Check::None } else { figures.check };
                    check.reading(figures.us, &collective)
                }
                (None, Some(failure)) => Reading::Failed(failure.clone()),
                (None, None) => continue,
            };
            let key = self.key(Collective { in_place: half.in_place, ..collective }, tier);
            let timing = Timing { key, reading, test: self.test, line: row.line };
            log.add(timing, row.bytes, SizeBasis::Total)?;
        }
        Ok(())
    }

    /// On the default grid, `[nodes, devices per node]`.
    fn tier(&self, ranks: Option<u32>) -> Option<u32> {
        match (ranks?, self.hosts.len()) {
            (1, _) => Some(1),
            _ if self.is_split() || self.repeats_rank_0 => None,
            (_, 2..) => Some(0),
            (ranks, _) => self.groups.contains_key(&ranks.saturating_sub(1)).then_some(1),
        }
    }

    fn key(&self, collective: Collective, tier: Option<u32>) -> CaseKey {
        let width = self.width.unwrap_or(1).max(1);
        let replays = self.replays.filter(|&replays| replays > 0);
        let submit = match (replays, width) {
            (Some(_), _) => Submit::Graph,
            (None, 1) => Submit::Sequential,
            (None, _) => Submit::Grouped,
        };
        CaseKey { submit, width, replays, ..CaseKey::new(collective, tier, BenchMode::Batch) }
    }
}

/// The op of `./build/all_reduce_perf_mpi`.
pub fn op_of_program(path: &str) -> Option<Op> {
    let name = path.rsplit('/').next()?.split("_perf").next()?;
    // Its peers get unequal shares, so its sizes are not those of all_to_all.
    Op::read(name).filter(|_| name != "alltoallv")
}

/// "2.28.3" for 22803. Before 2.9 the code had one digit less.
pub fn library_version(code: u32) -> String {
    let major = if code < 10_000 { 1_000 } else { 10_000 };
    format!("{}.{}.{}", code / major, code % major / 100, code % 100)
}

/// Keeps a variable only if it tunes the library.
pub fn record_variable(log: &mut Log, name: &str, value: &str) {
    let mut stack = Stack::default();
    variables::record(&mut stack, name, value);
    stack.tuning.iter().for_each(|(name, value)| log.fact(About::Tuning, name, value));
}
