//! `import` and `export`, through the real binary. The logs are made up.

mod export;
mod formats;
pub mod generated;
mod inputs;
mod ops;
mod pasted;
mod refusals;
mod samples;
mod saved;
mod setups;
mod tables;

use crate::support::{Ended, Sandbox};

const NCCL: &str = include_str!("logs/nccl-tests.log");
const OLD_NCCL: &str = include_str!("logs/nccl-tests-2021.log");
const NCCL_JSON: &str = include_str!("logs/nccl-tests.json");
const OSU: &str = include_str!("logs/osu.log");
const IMB: &str = include_str!("logs/imb.log");
const HCCL_TEST: &str = include_str!("logs/hccl_test.log");
const TABLE: &str = include_str!("logs/hcom_allGather_.csv");

const HCCL_FLAGS: &str = "--op all_gather --num-devices 8 --dtype f32";

impl Sandbox {
    /// Runs a command line that has no blanks within its arguments.
    fn line(&self, line: &str) -> Ended {
        self.collplan(&line.split_whitespace().collect::<Vec<_>>())
    }

    fn import(&self, content: impl AsRef<[u8]>, flags: &str) -> Ended {
        self.write("input.log", content);
        self.line(&format!("import input.log {flags}"))
    }
}

impl Ended {
    /// These columns of each case of the run that was made.
    #[track_caller]
    fn cases(&self, columns: &str) -> Vec<String> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        let cells = |row: crate::support::Row| {
            columns.split(',').map(|column| &row[column][..]).collect::<Vec<_>>().join(",")
        };
        self.run_dir().summary().into_iter().map(cells).collect()
    }

    #[track_caller]
    fn figures(&self) -> Vec<String> {
        self.cases("case_id,status,verified,replicates,median_us")
    }
}
