//! From a tuning run to the files that deploy its winners. With `STANDIN_TUNABLE` the fastest
//! all_reduce is Tree with LL at 1 KiB, Ring with LL128 at 64 KiB, and NCCL's own choice at 1 MiB.

use std::fs;

use super::{BRIEF, gpus};
use crate::standin::nvidia;
use crate::support::*;

const SIZES: &str = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = ['1K', '2K', '64K', '1M']\n";
const VARIANTS: &str = "[[variant]]\nname = 'own'\n\
    [[variant]]\nname = 'tree'\nenv = { NCCL_ALGO = 'Tree', NCCL_PROTO = 'LL' }\n\
    [[variant]]\nname = 'll128'\nenv.NCCL_PROTO = 'LL128'\n";

/// Two replicates show only large differences.
fn tuned(keys: &str, code: i32) -> (Sandbox, Ended) {
    tuned_in(2, keys, code)
}

fn tuned_in(replicates: u32, keys: &str, code: i32) -> (Sandbox, Ended) {
    let (sandbox, replicates) =
        (gpus().with("STANDIN_TUNABLE", "1"), format!("replicates={replicates}"));
    let ended = sandbox.run(&format!("{BRIEF}{keys}"), &["--set", &replicates]).exits(code);
    (sandbox, ended)
}

fn export(sandbox: &Sandbox, format: &str, flags: &[&str]) -> Ended {
    sandbox.collplan(&[&["export", "latest", "--format", format, "--out", "out"], flags].concat())
}

fn written(sandbox: &Sandbox) -> Vec<String> {
    let text = fs::read_to_string(sandbox.path("out")).unwrap();
    assert!(text.ends_with('\n'));
    text.lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
}

/// The rows of the variant `tuned` in a run of the plan that an export printed.
fn checked(sandbox: &Sandbox, exported: &Ended) -> Vec<Row> {
    let summary =
        sandbox.run(&exported.stdout, &["--set", "replicates=1"]).exits(0).run_dir().summary();
    summary.into_iter().filter(|row| row["variant"] == "tuned").collect()
}

#[test]
fn the_tuner_file_has_the_winners_first_and_leaves_no_call_on_one_channel() {
    let (sandbox, ended) = tuned_in(5, &format!("{SIZES}{VARIANTS}"), 0);
    let is_row = |line: &&str| line.contains("1 KiB to 2 KiB") && line.contains("  tree  ");
    assert!(ended.stdout.lines().any(|line| is_row(&line)), "{}", ended.stdout);
    let winners =
        ["allreduce,1024,11585,tree,ll,0,1,2,-1,0", "allreduce,11586,65536,ring,ll128,0,1,2,-1,0"];
    export(&sandbox, "nccl-tuner", &["--winners-only"]).exits(0).says(&["*nChannels = 0;"]);
    assert_eq!(written(&sandbox), winners);

    let exported = export(&sandbox, "nccl-tuner", &[]).exits(0);
    let (rules, most) = (written(&sandbox), u64::MAX);
    assert_eq!(rules[..2], winners);
    assert_eq!(rules[2], "allreduce,0,11585,ring,ll,0,1,2,-1,-1");
    assert_eq!(rules[3], format!("allreduce,11586,{most},ring,simple,0,1,2,-1,-1"));
    for op in ["allreduce", "allgather", "reducescatter", "broadcast", "reduce"] {
        assert!(rules.contains(&format!("{op},0,{most},ring,simple,0,-1,-1,-1,-1")), "{op}");
    }
    let rows = checked(&sandbox, &exported);
    assert_eq!(column(&rows, "algorithm"), ["TREE", "TREE", "RING", "RING"]);
    assert_eq!(column(&rows, "protocol"), ["LL", "LL", "LL128", "SIMPLE"]);
    assert_eq!(column(&rows, "channels"), ["1", "1", "2", "2"]);
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| number(row, "speedup") > 1.05)),
        [true, true, true, false]
    );
}

#[test]
fn a_rule_has_the_size_and_the_shape_that_nccl_gives_its_tuner() {
    // Two variants tie because they run the same way.
    let keys = "ops = 'all_gather'\nnum_devices = 2\nbytes_grid = ['1K', '64K']\ndtype = ['f32', 'i8']\n\
        [[variant]]\nname = 'own'\n\
        [[variant]]\nname = 'll128'\nenv.NCCL_PROTO = 'LL128'\n\
        [[variant]]\nname = 'ring'\nenv = { NCCL_PROTO = 'LL128', NCCL_ALGO = 'Ring' }";
    let (sandbox, _) = tuned(keys, 0);
    export(&sandbox, "nccl-tuner", &["--winners-only"]).exits(0);
    assert_eq!(written(&sandbox), ["allgather,131072,131072,ring,ll128,0,1,2,-1,0"]);

    // NCCL registers the buffers of a graph.
    let keys = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = '64K'\nsubmit = ['sequential', 'graph']\n\
        width = [1, 2]\n[env_sweep]\nNCCL_PROTO = 'LL128'";
    let (sandbox, _) = tuned(keys, 0);
    export(&sandbox, "nccl-tuner", &["--winners-only"]).exits(0).says(&["sum of a group's sizes"]);
    let rule = |registered| format!("allreduce,65536,65536,ring,ll128,0,1,2,-1,{registered}");
    assert_eq!(written(&sandbox), [rule(0), rule(1)]);
}

#[test]
fn a_winner_that_is_untraced_unused_once_wrong_or_more_than_a_choice_gets_no_rule() {
    let fast = "[[variant]]\nname = 'own'\n[[variant]]\nname = 'fast'\nenv.STANDIN_TUNABLE = 0\n";
    let silent = format!("library = {:?}\n", nvidia::nccl(21801));
    for (top, setting, code, cause) in [
        (&silent[..], "env.NCCL_PROTO = 'LL128'", 0, "does not show one algorithm"),
        ("", "env.NCCL_ALGO = 'NVLS'", 0, "NCCL_ALGO=NVLS was not used"),
        ("", "", 0, "ran as NCCL's own choice did"),
        ("", "env.NCCL_BUFFSIZE = 1024", 0, "a variable that no rule can"),
        ("", "env.NCCL_MIN_NCHANNELS = 4\nenv.NCCL_ALGO = 'Tree'", 0, "more channels than"),
        (
            "",
            "env.NCCL_PROTO = 'LL128'\nenv.STANDIN_FAULT = 'wrong,bytes=1024'",
            3,
            "for a wrong result: fast",
        ),
    ] {
        let sizes = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = '64K'\n";
        let sizes = if code == 0 { sizes } else { SIZES };
        let (sandbox, _) = tuned(&format!("{top}{sizes}{fast}{setting}"), code);
        export(&sandbox, "nccl-tuner", &[]).exits(2).says(&[cause]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn the_best_single_setting_follows_the_job_and_says_what_it_loses() {
    let job = |small: u32| {
        let call = |bytes, per_step| {
            format!(
                "[[collective]]\nop = 'all_reduce'\nnum_devices = 2\nbytes = '{bytes}'\nper_step = {per_step}\n"
            )
        };
        format!("{}{}{VARIANTS}", call("1K", small), call("64K", 1))
    };
    let (sandbox, _) = tuned(&job(1), 0);
    export(&sandbox, "env", &[]).exits(0).says(&[
        "ll128 is the best",
        "per step",
        "1 KiB",
        "with tree",
    ]);
    assert_eq!(written(&sandbox), ["export NCCL_PROTO=LL128"]);

    let (sandbox, _) = tuned(&job(1000), 0);
    let exported =
        export(&sandbox, "env", &[]).exits(0).says(&["tree is the best", "64 KiB", "with ll128"]);
    assert_eq!(written(&sandbox), ["export NCCL_ALGO=allreduce:Tree", "export NCCL_PROTO=LL"]);
    assert_eq!(column(&checked(&sandbox, &exported), "algorithm"), ["TREE"; 2]);
}

#[test]
fn the_env_file_is_safe_to_source_and_holds_no_secret() {
    const ODD: &str = "a b'\"$(touch run)`x`;\n#";
    let keys = format!(
        "{SIZES}[[variant]]\nname = 'own'\nenv.OLD = 1\n[[variant]]\nname = 'fast'\n\
         env = {{ STANDIN_TUNABLE = 0, ODD = {ODD:?}, HF_TOKEN = 'hunter2hunter2' }}"
    );
    let (mut sandbox, _) = tuned(&keys, 0);
    let exported = export(&sandbox, "env", &[]).exits(0).says(&["HF_TOKEN holds a secret"]);
    assert!(!(written(&sandbox).concat() + &exported.stdout).contains("hunter2"));
    let mut shell = sandbox.program("sh");
    shell.env("OLD", "1").args(["-c", ". ./out; printf %s \"$ODD${OLD-}\""]);
    assert_eq!(sandbox.ended(shell.output().unwrap()).exits(0).stdout, ODD);
    sandbox.set("HF_TOKEN", "hunter2hunter2");
    assert_eq!(checked(&sandbox, &exported).len(), 4);
}

#[test]
fn where_nothing_beats_the_default_the_exports_say_so() {
    let (sandbox, _) = tuned(&format!("{SIZES}[env_sweep]\nNCCL_PROTO = ['LL', 'Simple']"), 0);
    export(&sandbox, "nccl-tuner", &[]).exits(2).says(&["nothing was written"]);
    let exported = export(&sandbox, "env", &["--json"]).exits(0).json();
    assert_has(exported["summary"][0].as_str().unwrap(), &["No single setting", "default"]);
    assert!(exported["check_plan"].is_null() && written(&sandbox).is_empty());
    export(&sandbox, "env", &["--where", "variant=default"]).exits(2).says(&["compares settings"]);
    export(&sandbox, "env", &["--winners-only"]).exits(2).says(&["is for --format nccl-tuner"]);
}

#[test]
fn a_baseline_that_was_wrong_is_not_recommended() {
    let variants =
        VARIANTS.replacen("'own'\n", "'own'\nenv.STANDIN_FAULT = 'wrong,bytes=2048'\n", 1);
    let (sandbox, _) = tuned(&format!("{SIZES}{variants}"), 3);
    for format in ["env", "nccl-tuner"] {
        export(&sandbox, format, &[]).exits(2).says(&["the baseline own gave a wrong result"]);
    }
}

#[test]
fn an_algorithm_of_the_plan_is_limited_to_the_measured_ops_too() {
    let variants = "env.NCCL_ALGO = 'Tree'\nenv_sweep.NCCL_PROTO = ['LL', 'Simple']";
    let (sandbox, _) = tuned(&format!("{SIZES}{variants}"), 0);
    export(&sandbox, "env", &[]).exits(0);
    let lines = written(&sandbox);
    assert!(lines.contains(&"export NCCL_ALGO=allreduce:Tree".into()), "{lines:?}");
}
