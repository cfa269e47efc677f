//! Roots, splits, barriers, all dtypes and reductions, and chosen ranks, on each back end.

use crate::standin::cann::{Cann, Layout};
use crate::standin::nvidia;
use crate::support::coverage::{EVERY_KIND, assert_verified_unless};
use crate::support::*;

fn run(sandbox: &Sandbox, backend: &str) -> RunDir {
    sandbox.run(EVERY_KIND, &["--backend", backend]).exits(0).run_dir()
}

#[test]
fn the_host_runs_all_of_them_and_the_rows_say_which_they_are() {
    let sandbox = Sandbox::new();
    let run = run(&sandbox, "host");
    let summary = run.summary();
    assert_verified_unless(&summary, |_| None);
    let find = |column: &str, cell: &str| summary.iter().rfind(|row| row[column] == cell).unwrap();

    let barrier = find("rank_list", "1-3");
    let empty = ["dtype", "message_bytes", "total_bytes", "busbw_gb_per_s"];
    assert_eq!(empty.map(|column| barrier[column].as_str()), [""; 4]);
    assert_eq!(find("rank_stride", "2")["num_devices"], "2");
    let ranks =
        run.rows("ranks.csv").into_iter().filter(|row| row["case_id"] == barrier["case_id"]);
    assert_eq!(column(&Vec::from_iter(ranks), "rank"), ["1", "2", "3"]);

    // The last rank receives five sixths from each of the three, and two of those are from others.
    let uneven = find("splits", "1 0 5");
    let busiest = number(uneven, "total_bytes");
    assert!((busiest / number(uneven, "message_bytes") - 2.5).abs() < 0.001);
    assert_close(
        number(uneven, "busbw_gb_per_s"),
        busiest * 2.0 / 3.0 / number(uneven, "median_us") / 1e3,
    );

    assert_has(&run.text("report.md"), &["barrier", "skew 2 seed 1"]);
    let resolved = format!("{}/resolved.toml", run.name());
    let again = sandbox.collplan(&["plan", &resolved, "--json"]).exits(0).json();
    assert_eq!(again["plan_hash"].as_str(), run.manifest()["plan_hash"].as_str());
    sandbox.collplan(&["diff", run.name(), run.name()]).exits(0);
}

#[test]
fn nccl_runs_all_that_its_release_and_gpus_have() {
    let gpus = |libraries| Sandbox::new().with("LD_LIBRARY_PATH", libraries);
    assert_verified_unless(&run(&gpus(nvidia::current()), "nccl").summary(), |_| None);
    assert_verified_unless(&run(&gpus(nvidia::oldest()), "nccl").summary(), |[_, dtype, ..]| {
        dtype.starts_with("f8").then_some("needs NCCL 2.24")
    });
    let plan = "backend = 'nccl'\nreplicates = 1\nnum_devices = 2\nbytes_grid = 64\n\
                ops = ['all_reduce', 'all_gather']\ndtype = 'f8e4m3'";
    let older = gpus(nvidia::current()).with("STANDIN_GENERATION", "8");
    let summary = older.run(plan, &[]).exits(0).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["skipped", "ok"]);
    assert_has(&summary[0]["reason"], &["compute capability 9.0"]);
}

#[test]
fn hccl_runs_all_that_it_has_and_says_what_it_lacks() {
    let (cann, mut sandbox) = (Cann::new(Layout::New), Sandbox::new());
    cann.variables().into_iter().for_each(|(name, value)| sandbox.set(name, value));
    assert_verified_unless(&run(&sandbox, "hccl").summary(), |case| match case {
        ["gather", ..] => Some("HCCL has no gather"),
        [_, _, "avg", _] => Some("HCCL has no avg"),
        ["scatter", _, _, "true"] => Some("does not document scatter in place"),
        [_, "f8e4m3" | "f8e5m2", ..] => Some("HCCL has no f8"),
        ["all_reduce", "f64" | "u8" | "u32" | "u64", ..] => Some("all_reduce on Ascend"),
        [_, "bf16", "prod", _] => Some("no prod of bf16"),
        _ => None,
    });
}

#[test]
fn a_wrong_element_of_an_uneven_all_to_all_is_found() {
    let plan = "backend = 'nccl'\nreplicates = 1\nnum_devices = 2\nbytes_grid = 4096\n\
                ops = 'all_to_all'\nsplits = [1, 3]";
    let faulty = Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current());
    let run = faulty.with("STANDIN_FAULT", "wrong,op=all_to_all").run(plan, &[]).exits(3);
    run.says(&["wrong result", "index 1023"]);
}
