//! Properties that hold for any input. `tests/import` has the figures of each format.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{Dtype, Op, Status};

macro_rules! logs {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../tests/import/logs/", $name)))),+]
    };
}

const LOGS: [(&str, &str); 9] = logs![
    "nccl-tests.log",
    "nccl-tests-2021.log",
    "nccl-tests.json",
    "rccl-tests.json",
    "rccl-tests.csv",
    "osu.log",
    "imb.log",
    "hccl_test.log",
    "hcom_allGather_.csv"
];

fn import(name: &str, bytes: &[u8]) -> Result<ImportedRun> {
    let flags = match name {
        "osu.log" => CaseFlags { num_devices: Some(4), ..CaseFlags::default() },
        "hccl_test.log" => {
            CaseFlags { op: Some(Op::AllGather), num_devices: Some(8), dtype: Some(Dtype::F32) }
        }
        _ => CaseFlags::default(),
    };
    let mut importer = Importer::new(flags, None);
    importer.add(name.as_ref(), bytes, || Ok(Default::default()))?;
    importer.finish()
}

#[test]
fn a_log_cut_at_any_byte_gives_only_rows_of_the_whole_one() {
    for (name, log) in LOGS {
        let whole = import(name, log.as_bytes()).unwrap().outcomes;
        for length in 0..log.len() {
            let Ok(cut) = import(name, &log.as_bytes()[..length]) else { continue };
            for Outcome { replicate: row, .. } in cut.outcomes {
                let is_known = whole.iter().any(|outcome| outcome.replicate == row);
                assert!(is_known, "{row:?} from:\n{}", &log[..length]);
            }
        }
    }
}

fn insertion() -> impl Strategy<Value = Vec<u8>> {
    let numbers = "0 -1 1e308 1e-320 nan inf 65537 4294967295 4294967296 1099511627776 \
                   18446744073709551615 1,024 1.024 N/A";
    let line = (select(&LOGS[..]), any::<Index>()).prop_map(|((_, log), index)| {
        format!("\n{}\n", index.get(&log.lines().collect::<Vec<_>>())).into_bytes()
    });
    let others = [
        "node-a:1:2 [0] NCCL INFO é\n",
        "node-a: Test NCCL failure x\n",
        "[1,0]<stdout>:",
        "\x1b[0m",
        "./gather_perf\n",
    ];
    prop_oneof![
        select(Vec::from_iter(numbers.split_whitespace().chain(others))).prop_map(Vec::from),
        "[-\\[\\]{}|;:,.\"\\n\\r\\t #0-9eé٣\u{a0}\u{feff}]{0,3}".prop_map(String::into_bytes),
        prop::collection::vec(any::<u8>(), 0..3),
        line,
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_log_is_refused_or_gives_valid_rows(
        (name, log) in select(&LOGS[..]),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, any::<bool>(), insertion()), 1..6),
    ) {
        let mut bytes = log.as_bytes().to_vec();
        for (at, length, swaps_a_number, insertion) in edits {
            let mut start = at.index(bytes.len());
            let mut end = bytes.len().min(start + length);
            if swaps_a_number {
                start += bytes[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            }
            bytes.splice(start..end, insertion);
        }
        let messages = match import(name, &bytes) {
            Err(error) => error.to_string(),
            Ok(import) => {
                for case in &import.cases {
                    let collective = case.key.collective().unwrap();
                    prop_assert!((1..=collective.total_bytes()).contains(&collective.message_bytes));
                }
                for Outcome { replicate: row, .. } in &import.outcomes {
                    let has_time = row.median_us.is_some_and(|us| us.is_finite() && us > 0.0);
                    prop_assert_eq!(has_time, row.status == Status::Ok);
                }
                import.warnings.join("\n")
            }
        };
        prop_assert!(!messages.contains(|c: char| c.is_control() && c != '\n'), "{messages:?}");
    }
}
