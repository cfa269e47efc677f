//! The evidence of findings, planted in the stand-in NCCL and in logs.

use super::*;
use crate::standin::nvidia;
use crate::support::*;

const PLAN: &str = "name = 'why'\nbackend = 'nccl'\nops = 'all_reduce'\nnum_devices = 4\n\
                    bytes_grid = { from = '1K', to = '256K', factor = 2 }\nreplicates = 3\n\
                    samples = 2\nwarmup = 2\n";
const NO_CAUSE: &str = "The runs show no cause.";

fn gpus() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current())
}

/// A run with a variant of each name, with its faults.
fn planted(sandbox: &Sandbox, keys: &str, faults: &[(&str, &str)]) -> Ended {
    let variants = faults.iter().map(|(name, fault)| {
        format!("[[variant]]\nname = '{name}'\nenv.STANDIN_FAULT = '{fault}'\n")
    });
    sandbox.run(&format!("{keys}{}", String::from_iter(variants)), &[]).exits(0)
}

/// The kinds of the only finding's causes, and all of its evidence as text.
#[track_caller]
fn evidence(sandbox: &Sandbox, old: &str, new: &str) -> (String, String) {
    let diff = sandbox.collplan(&["diff", old, new, "--json"]).json();
    let [finding] = &diff["findings"].as_array().unwrap()[..] else { panic!("{diff:#}") };
    (
        kinds(finding),
        format!("{} {} {}", finding["causes"], finding["remarks"], finding["unrecorded"]),
    )
}

fn kinds(owner: &Value) -> String {
    let causes = owner["causes"].as_array().unwrap().iter();
    Vec::from_iter(causes.map(|cause| cause["kind"].as_str().unwrap())).join(" ")
}

#[test]
fn a_slow_rank_is_named_by_the_run_and_by_every_form_of_the_diff() {
    let mut sandbox = gpus();
    let healthy = sandbox.run(PLAN, &["--json"]).exits(0).json();
    assert_eq!(kinds(&healthy), "");

    sandbox.set("STANDIN_FAULT", "slow,rank=2,from=8192,to=65536,factor=2");
    let slow = sandbox.run(PLAN, &["--baseline", "latest", "--junit", "out/junit.xml"]).exits(1);
    let [who, of_run, of_diff] = [
        "Rank 2 (device 2 of ",
        "was the slowest in 3 of 3 launches, at +85% against the other ranks, in 4 cases.",
        "was the slowest in 3 of 3 launches of the new run, at +85% against the other ranks.",
    ];
    assert_has(&slow.run_dir().text("report.html"), &[who, of_run]);
    slow.says(&[&format!("rank: {who}"), of_run, of_diff]);
    sandbox.collplan(&["show", "latest"]).says(&[who, of_run]);
    assert_eq!(kinds(&sandbox.collplan(&["show", "latest", "--json"]).json()), "rank");

    assert_eq!(evidence(&sandbox, "previous", "latest").0, "rank");
    sandbox.collplan(&["diff", "previous", "latest", "--out", "out"]).exits(1);
    for file in ["junit.xml", "diff.md", "diff.html"] {
        assert_has(&RunDir(sandbox.path("out")).text(file), &[who, of_diff]);
    }
}

#[test]
fn each_planted_change_gets_its_own_causes_and_no_other() {
    let sandbox = gpus();
    let faults = [
        ("good", ""),
        ("latency", "latency,factor=2"),
        ("bandwidth", "bandwidth,factor=2"),
        ("bump", "slow,from=8192,to=65536,factor=1.5"),
        ("top", "slow,from=65536,factor=1.5"),
        ("rank", "slow,rank=2,factor=1.5"),
        ("rank-and-all", "slow,factor=2;slow,rank=2,factor=3"),
    ];
    planted(&sandbox, PLAN, &faults);
    for (old, new, expected, words) in [
        ("good", "latency", "latency", "The latency term rose from 6.10 us to 11.5 us"),
        ("latency", "good", "latency", "The latency term fell from 11.5 us to 6.10 us"),
        ("good", "bandwidth", "bandwidth", "The bandwidth term fell from 8.00 GB/s to 4.00 GB/s"),
        ("good", "bump", "", NO_CAUSE),
        ("good", "top", "bandwidth", "to 5.33 GB/s, fitted from 64 KiB to 256 KiB"),
        ("rank", "good", "rank latency bandwidth", "3 of 3 launches of the old run"),
        ("rank", "rank-and-all", "latency bandwidth", "fitted from 1 KiB to 256 KiB"),
    ] {
        let (kinds, text) = evidence(&sandbox, &format!("latest:{old}"), &format!("latest:{new}"));
        assert_eq!(kinds, expected, "{old} to {new}: {text}");
        assert_has(&text, &[words]);
    }
}

#[test]
fn a_change_of_algorithm_is_told_with_the_sizes_that_it_is_on() {
    let sandbox = gpus();
    let slow = "slow,from=8192,to=32768,factor=3";
    let trees = [
        ("just", "8192,to=32768", "algorithm", "from RING to TREE on just these sizes."),
        ("more", "4096,to=32768", "algorithm", "on these sizes, but also on others (4 KiB)."),
        ("some", "8192,to=8192", "algorithm", "on only some of these sizes (8 KiB)."),
        ("other", "1024,to=2048", "", "from RING to TREE only on other sizes (1 KiB, 2 KiB)."),
    ];
    let faults = trees.map(|(name, sizes, ..)| (name, format!("{slow};tree,from={sizes}")));
    let faults = faults.iter().map(|(name, fault)| (*name, fault.as_str()));
    let plan = PLAN.replace("num_devices = 4", "num_devices = 2");
    planted(&sandbox, &plan, &Vec::from_iter([("ring", "")].into_iter().chain(faults)));
    for (name, _, expected, words) in trees {
        let (kinds, text) = evidence(&sandbox, "latest:ring", &format!("latest:{name}"));
        assert_eq!(kinds, expected, "{name}: {text}");
        assert_has(&text, &[words]);
    }
}

#[test]
fn a_fall_back_to_sockets_is_a_cause_only_where_the_network_carries_data() {
    let plan = PLAN.replace("num_devices = 4", "num_devices = 2");
    let faults = [("verbs", ""), ("sockets", "no_verbs;latency,factor=3")];
    let sandbox = gpus();
    planted(&sandbox, &plan, &faults);
    assert_eq!(evidence(&sandbox, "latest:verbs", "latest:sockets").0, "latency");

    let sandbox = gpus().with("NCCL_HOSTID", "node");
    planted(&sandbox, &plan, &faults);
    let (kinds, text) = evidence(&sandbox, "latest:verbs", "latest:sockets");
    assert_eq!(kinds, "algorithm latency");
    assert_has(&text, &["The transport changed from NET/IB/GDRDMA to NET/Socket."]);
}

#[test]
fn one_launch_cannot_name_a_rank_and_a_damaged_file_is_not_used() {
    let mut sandbox = gpus();
    sandbox.run(PLAN, &["--label", "old"]).exits(0);
    sandbox.set("STANDIN_FAULT", "slow,rank=2,from=8192,to=65536,factor=3");
    let new = sandbox.run(PLAN, &["--set", "replicates=1"]).exits(0).run_dir();
    let (kinds, text) = evidence(&sandbox, "old", "latest");
    assert_eq!(kinds, "");
    assert_has(&text, &["Rank 2", "1 of 1 launch", "cannot rule out chance"]);

    new.edit("ranks.csv", |text| text.replace(",ok,2,", ",ok,3,"));
    assert_has(&evidence(&sandbox, "old", "latest").1, &["each rank's times in the new run"]);
}

#[test]
fn logs_say_what_they_do_not_record() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "old", 3, steady);
    imported(&sandbox, "new", 3, bump);
    let unrecorded =
        ["Not recorded: ", "each rank's times in either run", "the algorithms in either run"];
    sandbox.collplan(&["diff", "old", "new"]).exits(1).says(&[NO_CAUSE]).says(&unrecorded);
}

#[test]
#[ignore = "needs the sample files"]
fn real_logs_of_a_missing_network_plugin_name_both_terms_and_a_bump_names_none() {
    let pairs = format!("{}/pairs", std::env::var("COLLPLAN_SAMPLES").unwrap());
    for (folder, logs, expected) in [
        ("alps_cxi_hook", ["a_on", "b_off"], "latency bandwidth"),
        ("osu7_cxi_hook", ["a_on", "b_off"], "latency bandwidth"),
        ("osu5_ib_vs_roce", ["ib", "roce"], ""),
    ] {
        let sandbox = Sandbox::new();
        let ranks = if folder.starts_with("osu") { &["--num-devices", "2"][..] } else { &[] };
        for log in logs {
            let path = format!("{pairs}/{folder}/{log}.log");
            sandbox.collplan(&[&["import", &path, "--label", log], ranks].concat()).exits(0);
        }
        let diff = sandbox.collplan(&["diff", logs[0], logs[1], "--json"]).exits(1).json();
        assert_eq!(kinds(&diff["findings"][0]), expected, "{folder}");
    }
}

#[test]
#[ignore = "makes 50 runs"]
fn no_cause_is_named_in_fifty_runs_with_nothing_planted() {
    let sandbox = gpus().with("STANDIN_FAULT", "noise,factor=0.02");
    let plan = PLAN.replace("'all_reduce'", "['all_reduce', 'broadcast']");
    for night in 0..50 {
        let flags = if night == 0 { &["--json"][..] } else { &["--json", "--baseline", "latest"] };
        let run = sandbox.run(&plan, flags).json();
        let findings = run["diff"]["findings"].as_array().into_iter().flatten();
        findings.chain([&run]).for_each(|owner| assert_eq!(kinds(owner), "", "{run:#}"));
    }
}
