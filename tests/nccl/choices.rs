//! What NCCL chose is recorded in every run, and held against the variables that force a choice.

use super::{BRIEF, assert_measured, gpus, run};
use crate::standin::nvidia;
use crate::support::*;

const TWO_SIZES: &str = "num_devices = 2\nops = 'all_reduce'\nbytes_grid = ['1K', '64K']\n";

fn choices(run: &RunDir) -> Vec<String> {
    let cells = |row: Row| ["algorithm", "protocol", "channels"].map(|name| row[name].clone());
    run.summary().into_iter().map(|row| cells(row).join(" ").trim().into()).collect()
}

#[test]
fn the_timed_launch_tells_its_choices_and_an_older_release_gets_one_more_launch() {
    for (keys, launches, expected) in [
        (String::new(), 0, ["RING LL 1", "RING SIMPLE 2"]),
        ("process_model = 'single'\nsubmit = 'graph'".into(), 0, ["RING LL 1", "RING SIMPLE 2"]),
        (format!("library = {:?}", nvidia::nccl(22105)), 1, ["RING LL", "RING SIMPLE"]),
        (format!("library = {:?}", nvidia::nccl(21801)), 1, ["", ""]),
    ] {
        let sandbox = gpus();
        let ended = sandbox.run(&format!("{BRIEF}{TWO_SIZES}{keys}"), &["--set", "replicates=2"]);
        let ended = ended.exits(0);
        assert_eq!(ended.stderr.matches("untimed").count(), launches, "{}", ended.stderr);
        let run = ended.run_dir();
        assert_measured(&run.summary(), 2);
        assert_eq!(choices(&run), expected);
        assert_eq!(run.text("report.md").contains("## Algorithms"), !expected[0].is_empty());
        assert!(!run.text("report.md").contains("expectation is met"));
        sandbox.collplan(&["verify", "latest"]).exits(0);
    }
}

#[test]
fn a_crash_while_the_choices_are_read_fails_nothing() {
    let sandbox = gpus().with("STANDIN_FAULT", "reset_crash");
    let ended = sandbox.run(&format!("{BRIEF}{TWO_SIZES}"), &[]).exits(0);
    let run = ended.says(&["launch 1: ", "rank 0", "untimed"]).run_dir();
    assert_measured(&run.summary(), 2);
    assert_eq!(choices(&run), ["RING LL 1", "RING SIMPLE 2"]);
}

#[test]
fn a_resumed_run_adds_the_choices_that_it_lacked() {
    let mut sandbox = gpus().with("STANDIN_FAULT", "error,bytes=65536");
    assert_eq!(choices(&run(&sandbox, TWO_SIZES, &[], 3)), ["RING LL 1", ""]);
    sandbox.unset("STANDIN_FAULT");
    let resumed = sandbox.collplan(&["run", "plan.toml", "--resume"]).exits(0).run_dir();
    assert_eq!(choices(&resumed), ["RING LL 1", "RING SIMPLE 2"]);
    sandbox.collplan(&["verify", "latest"]).exits(0);
}

#[test]
fn a_variant_whose_setting_was_not_used_says_so_and_cannot_win() {
    let variant = |name: &str, setting: &str, factor: f64| {
        format!(
            "[[variant]]\nname = '{name}'\nenv = {{ {setting}, STANDIN_FAULT = 'slow,factor={factor}' }}\n"
        )
    };
    let keys = [
        format!("{TWO_SIZES}[[variant]]\nname = 'plain'\n"),
        variant("nvls", "NCCL_ALGO = 'NVLS'", 0.2),
        variant("wide", "NCCL_MIN_NCHANNELS = 32", 0.2),
        variant("tree", "NCCL_ALGO = 'Tree', NCCL_MIN_NCHANNELS = 4", 0.5),
    ];
    let sandbox = gpus();
    let ended = sandbox.run(&format!("{BRIEF}{}", keys.concat()), &["--set", "replicates=3"]);
    let ended = ended.exits(0).says(&[
        "Variant nvls: NCCL_ALGO=NVLS was not used where all_reduce ran with RING/LL",
        "NCCL_MIN_NCHANNELS=32 was not used where all_reduce ran with 1 channel",
        "tree is faster than plain",
    ]);
    assert!(!ended.stdout.contains("nvls is faster"), "{}", ended.stdout);
    let run = ended.run_dir();
    assert_eq!(column(&run.rows("best.csv"), "winner"), ["tree"]);
    for row in run.summary() {
        let unused = match &*row["variant"] {
            "nvls" => "NCCL_ALGO",
            "wide" => "NCCL_MIN_NCHANNELS",
            _ => "",
        };
        assert_eq!(
            (&*row["unused_setting"], row["speedup"].is_empty()),
            (unused, !unused.is_empty())
        );
    }
}
