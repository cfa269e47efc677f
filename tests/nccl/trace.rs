//! `trace = true`. The stand-in logs LL on one channel below 64 KiB, and SIMPLE on two above.

use super::{assert_measured, gpus, run};
use crate::standin::nvidia;
use crate::support::*;

const TRACED: &str = "trace = true\nnum_devices = 2\ndtype = 'f32'\n";
const TWO_SIZES: &str =
    "trace = true\nnum_devices = 2\nops = 'all_gather'\nbytes_grid = ['1K', '64K']\n";

fn cells(run: &RunDir, file: &str, columns: &str) -> Vec<String> {
    let cells = |row: Row| Vec::from_iter(columns.split(',').map(|name| &*row[name])).join(",");
    run.rows(file).into_iter().map(cells).collect()
}

#[test]
fn each_submission_shows_its_work_items_and_kernels_and_the_timing_is_untouched() {
    let keys = "ops = 'all_reduce'\nbytes_grid = '64K'\nwidth = 4\nreplays = 5\n\
                submit = ['sequential', 'grouped', 'graph']";
    let sandbox = gpus();
    let run = run(&sandbox, &format!("{TRACED}{keys}"), &[], 0);
    assert_measured(&run.summary(), 3);
    assert_eq!(cells(&run, "summary.csv", "algorithm,protocol"), ["RING,SIMPLE"; 3]);
    assert_eq!(
        cells(&run, "kernels.csv", "submit,expected,seen,launches,grid,block,problem"),
        [
            "sequential,4,4,4,2x1x1,544x1x1,",
            "grouped,1,1,1,2x1x1,544x1x1,",
            "graph,5,5,5,2x1x1,544x1x1,"
        ]
    );
    let items = cells(&run, "trace.csv", "op,dtype,algorithm,protocol,channels,dev_func_id");
    assert_eq!(items, ["all_reduce,f32,RING,SIMPLE,2,"; 12]);
    let report = ["Every expectation is met", "| RING | SIMPLE | 2 | 5 | 5 | 5 x ncclDevKernel"];
    assert_has(&run.text("report.md"), &report);

    let files = run.files();
    sandbox.collplan(&["report", "latest"]).exits(0);
    assert_eq!(run.files(), files);
    run.edit("kernels.csv", |text| text.replace("544", "512"));
    sandbox.collplan(&["verify", "latest"]).exits(1).says(&["kernels.csv has changed"]);
    sandbox.collplan(&["check", "latest"]).exits(2).says(&["trace is not known"]);
}

#[test]
fn each_variant_is_traced_under_its_own_library_and_settings() {
    let keys = format!(
        "{TRACED}ops = 'all_reduce'\nbytes_grid = ['1K', '64K']\n\
         [[variant]]\nname = 'old'\nlibrary = {:?}\n\
         [[variant]]\nname = 'tree'\nenv.NCCL_ALGO = 'Tree'\nenv.NCCL_DEBUG = 'WARN'",
        nvidia::nccl(22105)
    );
    let sandbox = gpus();
    let run = run(&sandbox, &keys, &[], 0);
    assert_eq!(
        cells(&run, "trace.csv", "variant,algorithm,protocol,channels"),
        ["old,RING,LL,", "old,RING,SIMPLE,", "tree,TREE,LL,1", "tree,TREE,SIMPLE,2"]
    );
}

#[test]
fn a_trace_build_adds_the_geometry_and_is_not_the_library_that_is_timed() {
    let library = format!("trace_library = {:?}", nvidia::trace_build(22705));
    let sandbox = gpus();
    let run = run(&sandbox, &format!("{TWO_SIZES}{library}"), &[], 0);
    let columns = "dev_func_id,count,count_lo,count_mid,count_hi,chunk_bytes_lo,chunk_bytes_hi";
    assert_eq!(
        cells(&run, "trace.csv", columns),
        ["201,512,256,0,256,4096,2048", "201,32768,16384,0,16384,4096,2048"]
    );
    let manifest =
        ["nccl = \"2.28.9\"", "trace_library is nccl 2.27.5 and the timed library 2.28.9"];
    assert_has(&run.text("manifest.toml"), &manifest);
    let untraced = format!("num_devices = 2\n{library}");
    sandbox.run(&untraced, &[]).exits(2).says(&["add `trace = true`"]);
}

#[test]
fn a_wrong_count_is_a_missed_expectation_of_that_case_alone() {
    let sandbox = gpus().with("STANDIN_FAULT", "extra_record,bytes=65536;other_kernel,bytes=1024");
    let run = run(&sandbox, TWO_SIZES, &[], 1);
    assert_measured(&run.summary(), 2);
    let problems = ["1,1,", "1,1,", "2,2,1 kernel expected, 2 seen"];
    assert_eq!(cells(&run, "kernels.csv", "seen,launches,problem"), problems);
    sandbox.collplan(&["check", "latest"]).exits(1).says(&["missed by 1 of 2 cases", "2 seen"]);
}

#[test]
fn a_trace_that_comes_back_empty_is_missed_and_costs_no_timing() {
    let silent = format!("library = {:?}", nvidia::nccl(21801));
    for (key, fault, problem, items) in [
        (&silent[..], "", "logged no work item", 0),
        ("trace_library = '/no/libnccl.so.2'", "", "/no/libnccl.so.2", 0),
        ("", "cupti_error", "INSUFFICIENT_PRIVILEGES", 2),
    ] {
        let sandbox = gpus().with("STANDIN_FAULT", fault);
        let run = run(&sandbox, &format!("{TWO_SIZES}{key}"), &[], 1);
        assert_measured(&run.summary(), 2);
        let problems = cells(&run, "kernels.csv", "problem");
        assert_eq!((problems.len(), run.rows("trace.csv").len()), (2, items));
        problems.iter().for_each(|found| assert_has(found, &[problem]));
    }
}

#[test]
fn a_crash_in_the_traced_launch_costs_only_that_cases_trace() {
    let mut sandbox = gpus();
    let once = sandbox.path("fired");
    sandbox.set("STANDIN_FAULT", format!("crash,rank=1,bytes=1024,once={}", once.display()));
    let run = run(&sandbox, TWO_SIZES, &[], 1);
    assert_eq!(cells(&run, "summary.csv", "status,protocol"), ["ok,", "ok,SIMPLE"]);
    assert_has(&cells(&run, "kernels.csv", "problem")[0], &["traced launch failed", "rank 1"]);
}

#[test]
fn a_resumed_run_keeps_its_trace() {
    // The traced launch makes two calls, and the timed one more.
    let mut sandbox = gpus().with("STANDIN_FAULT", "error,bytes=1024,skip=2");
    let trace = run(&sandbox, TWO_SIZES, &[], 3).text("trace.csv");
    sandbox.unset("STANDIN_FAULT");
    let resumed = sandbox.collplan(&["run", "plan.toml", "--resume"]).exits(0);
    assert!(!resumed.stderr.contains("tracing"), "{}", resumed.stderr);
    assert_eq!(resumed.run_dir().text("trace.csv"), trace);
    assert_eq!(cells(&resumed.run_dir(), "summary.csv", "status,protocol"), ["ok,LL", "ok,SIMPLE"]);
}

#[test]
fn what_has_no_algorithm_still_lists_its_kernels() {
    let keys = "ops = ['send_recv', 'projection']\nbytes_grid = 64\nformulation = 'linear'\n\
                tokens = 1\nlayers = 3\nin_features = 16\nout_features = 8";
    let sandbox = gpus();
    let run = run(&sandbox, &format!("{TRACED}{keys}"), &[], 0);
    assert_eq!(run.rows("trace.csv"), []);
    assert_eq!(cells(&run, "kernels.csv", "op,expected,seen"), ["send_recv,1,1", "projection,,3"]);
}

#[test]
fn a_back_end_with_nothing_to_trace_says_so_and_goes_on() {
    let sandbox = Sandbox::new();
    let ended = sandbox.run(&format!("replicates = 1\n{TWO_SIZES}"), &["--backend", "host"]);
    let run = ended.exits(0).says(&["the host back end has nothing to trace"]).run_dir();
    assert_eq!(cells(&run, "summary.csv", "status,algorithm"), ["ok,"; 2]);
    assert_eq!(run.rows("kernels.csv"), []);
}
