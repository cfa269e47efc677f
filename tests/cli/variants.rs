//! Variants, `[env_sweep]` and outside commands.

use rustix::process::Signal;

use crate::support::processes::{send, wait_for};
use crate::support::*;

const TOP: &str = "name = 'v'\nbackend = 'host'\nops = 'all_reduce'\nnum_devices = 2\ndtype = 'f32'\n\
                   bytes_grid = ['1K', '4K']\nreplicates = 3\nsamples = 3\nwarmup = 2\n";

/// A variant whose command is a shell script, with the message's size as `$0`.
pub fn script(name: &str, script: &str) -> String {
    format!(
        "[[variant]]\nname = '{name}'\ncommand = ['sh', '-c', '''{script}''', '{{bytes}}']\n\
         result = {{ regex = '([0-9.]+) us', unit = 'us' }}\n"
    )
}

#[test]
fn variants_rotate_and_each_has_its_stack_and_speedup() {
    let sandbox = Sandbox::new();
    let plan = format!("{TOP}[env_sweep]\nNCCL_ALGO = ['Tree', 'Ring']");
    let names = ["default", "NCCL_ALGO=Ring", "NCCL_ALGO=Tree"];
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "variant"), names.map(|name| [name; 2]).concat());
    for (row, baseline) in summary.iter().zip(summary[..2].iter().cycle()) {
        let speedup = number(baseline, "median_us") / number(row, "median_us");
        assert!((number(row, "speedup") / speedup - 1.0).abs() < 1e-4);
    }
    let variant_of =
        |row: &Row| summary.iter().position(|case| case["case_id"] == row["case_id"]).unwrap() / 2;
    let order: Vec<_> = run.rows("replicates.csv").iter().step_by(2).map(variant_of).collect();
    assert_eq!(order, [0, 1, 2, 1, 2, 0, 2, 0, 1]);
    let nodes = run.manifest()["nodes"].clone();
    assert_eq!(nodes[2]["variant"].as_str(), Some(names[2]));
    assert_eq!(nodes[2]["tuning"]["NCCL_ALGO"].as_str(), Some("Tree"));
    assert!(nodes[0]["tuning"].get("NCCL_ALGO").is_none());

    let planned = sandbox.collplan(&["plan", "plan.toml", "--json"]).exits(0).json();
    assert_eq!((&planned["launches"], planned["groups"].as_array().unwrap().len()), (&9.into(), 1));
}

#[test]
fn a_command_gets_its_case_and_environment_and_is_held_against_its_own_baseline() {
    let sandbox = Sandbox::new().with("NCCL_LEFT_OVER", "9");
    let plan = format!(
        "{TOP}clean_env = true\n[[variant]]\nname = 'host'\n{}{}baseline = 'slow'\nenv = {{ BY = 4 }}",
        script("slow", "echo banner; echo $0$NCCL_LEFT_OVER us"),
        script("fast", "echo $(($0 / $BY)) us >&2"),
    );
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "backend")[1..3], ["host", "command"]);
    assert_eq!(column(&summary, "verified")[1..3], ["true", "false"]);
    let of = |name| Vec::from_iter(summary[2..].iter().map(|row| number(row, name)));
    assert_eq!(of("median_us"), [1024.0, 4096.0, 256.0, 1024.0]);
    assert_eq!(of("speedup")[2..], [4.0, 4.0]);
    let fast = run.rows("series.csv").into_iter().find(|row| row["variant"] == "fast").unwrap();
    assert_eq!(number(&fast, "mean_speedup"), 4.0);
    assert_eq!(run.text("logs/launch-0002.log"), "banner\n1024 us\n");
}

#[test]
fn the_best_variant_is_named_where_it_is_clear() {
    let sandbox = Sandbox::new();
    let plan = format!("{TOP}{}{}", script("a", "echo 4096 us"), script("b", "echo $0 us"));
    let best =
        sandbox.run(&plan, &[]).exits(0).says(&["b is faster than a"]).run_dir().rows("best.csv");
    assert_eq!(
        (column(&best, "winner"), column(&best, "contenders")),
        (vec!["b", ""], vec!["", "a b"])
    );
    assert_eq!(number(&best[0], "speedup"), 4.0);
}

#[test]
fn the_yali_plan_holds_each_command_against_its_own_launch_style() {
    let sandbox = Sandbox::new();
    let fake = "echo banner; echo \"YALI (Flash-fp32, $6): $2 calls, $1.00 us/call avg, 4.1 GB/s\"";
    sandbox.write("yali.sh", fake);
    let plan = std::fs::read_to_string(shipped("plans/yali-vs-nccl.toml")).unwrap();
    let options = r#""--bind-to", "none""#;
    let plan = (plan.replace("\"./benchmark_yali\"", "'sh', 'yali.sh'"))
        .replace(
            &format!(r#""mpirun", {options}, "-np", "2", "./benchmark_yali_mpi""#),
            "'sh', 'yali.sh'",
        )
        .replace(
            &format!(r#"kind = "mpirun", hosts = ["localhost"], args = [{options}]"#),
            "kind = 'local'",
        );
    let flags = ["--backend=host", "--set=bytes_grid=4K"];
    let run = sandbox.run(&plan, &flags).exits(0).run_dir();
    let summary = run.summary();
    for pair in summary.chunks(2) {
        assert_eq!(number(&pair[1], "median_us"), 1024.0);
        assert!(
            (number(&pair[1], "speedup") * 1024.0 / number(&pair[0], "median_us") - 1.0).abs()
                < 1e-3
        );
    }
    assert_eq!(column(&run.rows("best.csv"), "baseline"), ["nccl", "nccl-mpi"]);
}

#[test]
fn a_command_that_gives_no_clear_time_fails_its_own_cases_and_resumes() {
    let sandbox = Sandbox::new();
    let variants = [
        script("good", "sleep 60 & echo 5 us"),
        script("fails", "echo 5 us; echo no device; exit 7"),
        script("hangs", "echo waiting; sleep 60"),
        script("silent", "echo usage: bench"),
        script("floods", "yes 5 us"),
        script("missing", "").replace("'sh'", "'./absent'"),
    ];
    let plan = format!("{TOP}timeout = '4s'\n{}", variants.concat());
    let flags = ["--set", "bytes_grid=1K", "--set", "replicates=1", "--resume"];
    let run = sandbox.run(&plan, &flags).exits(3).run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "status")[..4], ["ok", "failed", "timeout", "failed"]);
    assert_eq!(column(&summary, "median_us")[1..], [""; 5]);
    assert_has(&summary[1]["reason"], &["exited with code 7", "no device"]);
    assert_has(&summary[2]["reason"], &["still running after 4s", "waiting"]);
    assert_has(&summary[3]["reason"], &["no match", "usage: bench"]);
    assert_has(&summary[5]["reason"], &["./absent", "No such file"]);
    wait_for("the commands to go", || sandbox.processes().is_empty().then_some(()));

    std::os::unix::fs::symlink("/bin/echo", sandbox.path("absent")).unwrap();
    sandbox.run(&plan, &[&flags[..], &["--set", "timeout=1s"]].concat()).exits(3);
    assert_has(&run.summary()[5]["reason"], &["no match"]);
}

#[test]
fn a_command_ends_with_a_killed_coordinator() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", format!("{TOP}{}", script("long", "touch began; sleep 600")));
    let run = sandbox.start(sandbox.command(&["run", "plan.toml"]));
    wait_for("the command", || sandbox.path("began").exists().then_some(()));
    send(run.id(), Signal::KILL);
    run.finish();
    wait_for("the command to go", || sandbox.processes().is_empty().then_some(()));
}

#[test]
fn a_command_that_cannot_tell_two_cases_apart_is_pointed_out() {
    let plan = format!("{TOP}{}", script("blind", "echo 5 us"));
    let sandbox = Sandbox::new();
    let ended =
        sandbox.run(&plan, &["--set", "dtype=[f32,i8]"]).exits(0).says(&["is the same for"]);
    assert_has(&ended.run_dir().text("manifest.toml"), &["is the same for"]);
}

#[test]
fn mistakes_in_variants_are_all_named() {
    let plan = format!(
        "{TOP}[[variant]]\nname = 'a'\n[[variant]]\nname = 'A'\nbaseline = 'b1'\n\
         [[variant]]\nname = 'b'\nbackend = 'host'\ncommand = ['x', '{{elemnts}}']\n\
         result = {{ regex = 'us', unit = 'hours' }}\n[[variant]]\ncommand = 'x'\n\
         [env_sweep]\nA = []"
    );
    Sandbox::new().run(&plan, &[]).exits(2).says(&[
        "named `A` too",
        "no variant is named `b1`; did you mean `b`?",
        "backend: it has no effect",
        "did you mean `{elements}`?",
        "no capture",
        "unknown unit `hours`",
        "has no `name`",
        "needs a `result`",
        "env_sweep: it is an empty list",
    ]);
    let sweep: String = (0..70).map(|name| format!("V{name} = [0, 1]\n")).collect();
    Sandbox::new()
        .run(&format!("{TOP}[env_sweep]\n{sweep}"), &[])
        .exits(2)
        .says(&["1000 variants"]);
}

#[test]
fn a_variant_whose_back_end_is_missing_stops_the_run_before_it_starts() {
    let plan = format!(
        "{TOP}[[variant]]\nname = 'a'\n[[variant]]\nname = 'b'\nbackend = 'nccl'\nlibrary = './no.so'"
    );
    let sandbox = Sandbox::new();
    sandbox.run(&plan, &[]).exits(4).says(&["variant b: the nccl back end"]);
    assert!(sandbox.runs().is_empty());
}
