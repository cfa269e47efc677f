//! The calls that a long case gets, on a stand-in whose calls really take 30 ms.

use super::*;

const PLAN: &str = "backend = 'nccl'\nops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 4096\n";
const LONG: &str = "sleep,bytes=4096,factor=30";

fn replicates(keys: &str, faults: &str, code: i32) -> Vec<Row> {
    let sandbox = gpus().with("STANDIN_FAULT", faults);
    sandbox.run(&format!("{PLAN}{keys}"), &[]).exits(code).run_dir().rows("replicates.csv")
}

fn counts(row: &Row) -> [&str; 4] {
    ["warmup", "samples", "total_calls", "verified_calls"].map(|name| &*row[name])
}

#[test]
fn a_long_call_gets_two_samples_until_the_noise_is_known_and_then_one() {
    let rows = replicates("replicates = 4\nin_place = true", LONG, 0);
    let (two, one) = (["0", "2", "3", "2"], ["0", "1", "2", "2"]);
    assert_eq!(Vec::from_iter(rows.iter().map(counts)), [two, two, one, one]);
    assert!(rows.iter().all(|row| number(row, "median_us") == 30_000.0), "{rows:?}");
}

#[test]
fn the_last_timed_call_is_the_one_that_is_checked() {
    for (keys, earlier_calls) in [("", 2), ("samples = 4\nwarmup = 3", 7)] {
        let keys = format!("replicates = 1\n{keys}");
        let wrong_after = |calls| format!("{LONG};wrong,bytes=4096,rank=1,skip={calls}");
        let [row] = &replicates(&keys, &wrong_after(earlier_calls), 3)[..] else { panic!() };
        assert!(row["reason"].contains("in the last timed call on rank 1"), "{row:?}");

        // No call follows that one.
        let [row] = &replicates(&keys, &wrong_after(earlier_calls + 1), 0)[..] else { panic!() };
        assert_eq!(number(row, "total_calls"), f64::from(earlier_calls + 1));
    }
}

#[test]
fn a_short_call_is_warmed_up_even_if_its_first_was_long() {
    let folder = tempfile::tempdir().unwrap();
    let once = format!("{LONG},rank=0,once={}", folder.path().join("first").display());
    let [row] = &replicates("replicates = 1\nin_place = true", &once, 0)[..] else { panic!() };
    assert!(number(row, "first_call_us") >= 30_000.0, "{row:?}");
    assert!(number(row, "warmup") >= 1.0 && number(row, "samples") >= 10.0, "{row:?}");
}
