//! `replicates = "auto"`, and measuring suspects again. The times come from a script.

use rustix::process::Signal;

use super::upgrade::{PLAN, ascend};
use crate::support::processes::send;
use crate::support::*;

/// Prints line N of the file `VARIANT-OP` in the Nth launch of a case, or its last line after that.
const SCRIPT: &str = r#"echo >> "count-$1-$2-$3"
set -- "$(wc -l < "count-$1-$2-$3")" "$1-$2"
sed -n "$1{p;q};\$p" "$2""#;
const TOP: &str = "name = 'auto'\nops = ['all_reduce', 'all_gather']\nnum_devices = 2\n\
                   bytes_grid = '4M'\n";

/// A plan whose variants take these times in `all_gather`, and always 100 us in `all_reduce`.
fn scripted(sandbox: &Sandbox, keys: &str, variants: &[(&str, &[f64])]) -> String {
    sandbox.write("time.sh", SCRIPT);
    let mut plan = format!("{TOP}{keys}\n");
    for (name, times) in variants {
        for op in ["all_reduce", "all_gather"] {
            sandbox.write(&format!("count-{name}-{op}-4194304"), "");
        }
        sandbox.write(&format!("{name}-all_reduce"), "100\n");
        let lines = times.iter().map(|us| format!("{us}\n"));
        sandbox.write(&format!("{name}-all_gather"), String::from_iter(lines));
        plan += &format!(
            "[[variant]]\nname = '{name}'\ncommand = ['sh', 'time.sh', '{name}', '{{op}}', '{{bytes}}']\n\
             result = {{ regex = '([0-9.]+)', unit = 'us' }}\n"
        );
    }
    plan
}

/// Times around `us` that differ by up to `percent`.
fn noisy(us: f64, percent: f64, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..400).map(|_| us * (1.0 + percent / 100.0 * (2.0 * rng.f64() - 1.0))).collect()
}

/// The replicates of each variant's case of this op.
fn rounds(run: &RunDir, op: &str) -> Vec<u32> {
    let rows = run.summary().into_iter().filter(|row| row["op"] == op);
    rows.map(|row| row["replicates"].parse().unwrap()).collect()
}

#[test]
fn only_the_undecided_series_go_on_until_they_are_changed_or_cleared() {
    let sandbox = Sandbox::new();
    for (us, code) in [(100.0, 0), (115.0, 1)] {
        let [a, b] = [noisy(100.0, 15.0, 1), noisy(us, 15.0, 2)];
        let plan = scripted(&sandbox, "replicates = 'auto'", &[("a", &a), ("b", &b)]);
        let run = sandbox.run(&plan, &[]).exits(0).says(&["every series is decided"]).run_dir();
        assert_eq!(rounds(&run, "all_reduce"), [5, 5]);
        let taken = rounds(&run, "all_gather");
        assert!(taken[0] == taken[1] && [12, 24, 48, 96].contains(&taken[0]), "{taken:?}");
        assert_eq!(run.manifest()["status"].as_str(), Some("complete"));
        sandbox.collplan(&["diff", "latest:a", "latest:b"]).exits(code);
    }
}

#[test]
fn drift_that_both_variants_share_costs_no_rounds() {
    let (sandbox, drift) = (Sandbox::new(), noisy(100.0, 50.0, 1));
    let plan = scripted(&sandbox, "replicates = 'auto'", &[("a", &drift), ("b", &drift)]);
    assert_eq!(rounds(&sandbox.run(&plan, &[]).exits(0).run_dir(), "all_gather"), [5, 5]);
}

#[test]
fn max_duration_ends_the_rounds_and_names_what_is_undecided() {
    let sandbox = Sandbox::new();
    let keys = "replicates = 'auto'\nmax_duration = '1ms'";
    let plan = scripted(&sandbox, keys, &[("a", &[100.0, 150.0]), ("b", &[150.0, 100.0])]);
    let said = ["max_duration (1ms) ended the run with", "undecided", "all_gather"];
    let run = sandbox.run(&plan, &[]).exits(0).says(&said).run_dir();
    assert_eq!(rounds(&run, "all_gather"), [2, 2]);
    assert_has(&run.text("report.md"), &said[1..]);
    let shown = sandbox.collplan(&["show", "latest", "--json"]).exits(0).json();
    assert_eq!(
        (&shown["status"], &shown["undecided"][0]["rounds"]),
        (&"complete".into(), &2.into())
    );
}

#[test]
fn an_interrupted_run_resumes_with_the_rounds_that_it_still_needs() {
    let sandbox = Sandbox::new();
    let [a, b] = [noisy(100.0, 20.0, 1), noisy(100.0, 20.0, 2)];
    sandbox.write("plan.toml", scripted(&sandbox, "replicates = 'auto'", &[("a", &a), ("b", &b)]));
    // The eighth launch of one case waits, so that the run is certainly between two looks.
    let wait = "[ $1 = 8 ] && [ $2 = b-all_gather ] && touch waiting && sleep 100\nsed";
    sandbox.write("time.sh", SCRIPT.replace("sed", wait));
    let running = sandbox.start(sandbox.command(&["run", "plan.toml"]));
    processes::wait_for("round 8", || sandbox.path("waiting").exists().then_some(()));
    send(running.id(), Signal::INT);
    running.finish().exits(130);
    let run = sandbox.runs().remove(0);
    assert_eq!(run.manifest()["status"].as_str(), Some("interrupted"));
    let before = run.text("replicates.csv");

    sandbox.collplan(&["run", "plan.toml", "--resume"]).exits(0).says(&["every series is decided"]);
    assert!(sandbox.runs().len() == 1 && run.text("replicates.csv").starts_with(&before));
    let taken = rounds(&run, "all_gather");
    assert!(taken[0] == taken[1] && [12, 24, 48, 96].contains(&taken[0]), "{taken:?}");
    assert_eq!(rounds(&run, "all_reduce"), [5, 5]);
    sandbox.collplan(&["verify", "latest"]).exits(0);
}

#[test]
fn a_case_that_fails_in_a_later_round_fails_the_run_and_gets_no_more() {
    let sandbox = Sandbox::new();
    let [a, b] = [noisy(100.0, 30.0, 1), noisy(100.0, 30.0, 2)];
    let plan = scripted(&sandbox, "replicates = 'auto'", &[("a", &a), ("b", &b)]);
    sandbox.write(
        "time.sh",
        SCRIPT.replace("sed", "[ $1 = 7 ] && [ $2 = b-all_gather ] && exit 1\nsed"),
    );
    let run = sandbox.run(&plan, &[]).exits(3).run_dir();
    assert_eq!(rounds(&run, "all_gather"), [12, 6]);
    sandbox.run(&plan, &["--resume"]).exits(0);
    let taken = rounds(&run, "all_gather");
    assert_eq!(taken[0], taken[1]);
}

#[test]
fn a_suspect_is_measured_again_and_then_cleared_or_confirmed() {
    let sandbox = Sandbox::new();
    let night = |times: &[f64], flags: &[&str]| {
        sandbox.run(&scripted(&sandbox, "replicates = 1", &[("a", times)]), flags)
    };
    night(&[100.0], &["--label", "old"]).exits(0);
    night(&[300.0], &[]).exits(0);
    sandbox.collplan(&["diff", "old", "latest"]).exits(1).says(&["suspect"]);

    let passing = night(&[300.0, 100.0], &["--baseline", "old"]).exits(0).run_dir();
    assert_eq!([rounds(&passing, "all_reduce"), rounds(&passing, "all_gather")], [[1], [5]]);
    let lasting = night(&[300.0], &["--baseline", "old"]).exits(1).run_dir();
    assert!(rounds(&lasting, "all_gather")[0] >= 5);
}

#[test]
fn a_steady_machine_needs_five_rounds_whatever_the_verdict() {
    let (_cann, mut sandbox) = ascend();
    let (plan, gate) =
        (PLAN.replace("replicates = 3", "replicates = 'auto'"), ["--baseline", "previous"]);
    for (factor, code) in [(1.0, 0), (1.0, 0), (1.2, 1)] {
        sandbox.set("STANDIN_FAULT", format!("slow,op=all_gather,factor={factor}"));
        let run = sandbox.run(&plan, &gate).exits(code).run_dir();
        assert_eq!(column(&run.summary(), "replicates"), ["5"; 18]);
    }
    let quick = sandbox.run(&plan, &["--quick"]).exits(0).run_dir();
    assert_eq!(column(&quick.summary(), "replicates"), ["2"; 10]);
}
