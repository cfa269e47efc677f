//! `diff` and its flags, on runs whose times are known.

use super::*;
use crate::support::*;

fn before_and_after() -> Sandbox {
    let sandbox = Sandbox::new();
    imported(&sandbox, "before", 5, steady);
    imported(&sandbox, "after", 5, bump);
    sandbox
}

#[test]
fn a_slowdown_is_found_at_its_sizes_in_every_rendering() {
    let sandbox = before_and_after();
    let text = sandbox.collplan(&["diff", "before", "after", "--out", "a/b"]).exits(1).stdout;
    assert!(
        text.starts_with(
            "NO GO  regression: 4 cases got slower\n12 cases: 4 regressed, 8 unchanged"
        )
    );
    assert_has(&text, &["16 KiB to 128 KiB", "With 5 and 5 replicates", "(before)", "(after)"]);
    assert!(text.lines().count() <= 24, "{text}");

    let diff = sandbox.collplan(&["diff", "before", "after", "--json"]).exits(1).json();
    assert_eq!(diff["verdict"], "regression");
    assert_eq!(findings(&diff), ["regression sizes all_reduce 16384..131072"]);
    assert_eq!(diff["stack_changes"], serde_json::json!([]));
    let (finding, case) = (&diff["findings"][0], &diff["cases"][4]);
    assert!((48.0..52.0).contains(&finding["change_percent"].as_f64().unwrap()));
    assert_eq!(finding["case_ids"][0], case["case_id"]);
    let [old, new, low, high] = ["old_us", "new_us", "ci_low_percent", "ci_high_percent"]
        .map(|key| case[key].as_f64().unwrap());
    assert_eq!([old.round(), (new / 5.0).round() * 5.0], [50.0, 75.0]);
    assert!(45.0 < low && low < high && high < 55.0, "{case}");

    let out = RunDir(sandbox.path("a/b"));
    let markdown = sandbox.collplan(&["diff", "before", "after", "--format", "markdown"]).exits(1);
    let (words, _) = markdown.stdout.split_once("## What these runs").unwrap();
    assert!(words.starts_with("# No go: 4 cases got slower\n"), "{words}");
    assert!(out.text("diff.md").starts_with(&format!("{words}![all_reduce")));
    assert_has(&markdown.stdout, &["| 16 KiB to 128 KiB |", "| 2 MiB |"]);
    let rows = out.rows("diff.csv");
    assert_eq!(column(&rows[3..6], "verdict"), ["unchanged", "regression", "regression"]);
    assert_eq!([number(&rows[4], "old_us"), number(&rows[4], "new_us")], [old, new]);
}

#[test]
fn flags_choose_the_cases_the_threshold_and_what_fails() {
    let sandbox = before_and_after();
    for (arguments, code, words) in [
        ("after before", 0, "GO  improvement: 4 cases got faster"),
        ("after before --fail-on regression,improvement", 1, "improvement"),
        ("before after --fail-on none", 0, "NO GO  regression"),
        ("before after --threshold 60%", 0, "unchanged: no case moved by more than 60%"),
        ("before after --where from_bytes=256K", 0, "4 cases: 4 unchanged"),
        ("before after --where message_bytes=16K", 1, "1 case: 1 regressed"),
        ("before before", 0, "Both names stand for the same run"),
        ("before after --where op=broadcast", 2, "no case with op=broadcast"),
        ("before after --where ranks=2", 2, "did you mean `num_devices`"),
        ("before after --threshold -1", 2, "percentage of 0 or more"),
        ("before after --threshold nan", 2, "percentage of 0 or more"),
        ("before after --fail-on regresion", 2, "did you mean `regression`"),
        ("before after --ignore message_bytes", 2, "cannot be ignored"),
        ("before afer", 2, "did you mean `after`"),
        ("before after:fast", 2, "no variant `fast` (it has: default)"),
    ] {
        let arguments = Vec::from_iter(["diff"].into_iter().chain(arguments.split(' ')));
        sandbox.collplan(&arguments).exits(code).says(&[words]);
    }
}

#[test]
fn runs_with_no_case_in_common_name_the_column_to_ignore() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "two", 3, steady);
    imported_as(&sandbox, &["--label", "four", "--num-devices", "4"], 5, steady);
    let mismatch = ["`num_devices` (old: 2; new: 4)", "--ignore num_devices"];
    sandbox.collplan(&["diff", "two", "four"]).exits(2).says(&mismatch);
    let matched = ["12 unchanged", "With 3 and 5 replicates", "whatever their num_devices"];
    sandbox.collplan(&["diff", "two", "four", "--ignore", "num_devices"]).exits(0).says(&matched);
}

#[test]
fn it_says_when_the_replicates_are_too_few() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "one", 1, steady);
    imported(&sandbox, "other", 1, bump);
    imported(&sandbox, "two", 2, steady);
    imported(&sandbox, "two more", 2, steady);
    sandbox.collplan(&["diff", "one", "other"]).exits(1).says(&["only a screening"]);
    let fine = sandbox.collplan(&["diff", "two", "two more", "--threshold", "0.5"]);
    fine.exits(0).says(&[
        "inconclusive: no regression",
        "Ruled out: four adjacent sizes",
        "More replicates may not show 1%",
    ]);
}

#[test]
fn an_unfinished_run_is_compared_without_its_samples_and_fails() {
    let sandbox = before_and_after();
    let [whole, cut] = [(); 2].map(|()| sandbox.run(SMALL, &[]).exits(0).run_dir());
    interrupt(&cut, is_first_replicate);
    for file in ["raw_measurements.csv", "ranks.csv", "summary.csv", "resolved.toml"] {
        std::fs::remove_file(cut.0.join(file)).unwrap();
    }
    let said = [
        "The new run is unfinished (interrupted)",
        "4 cases: 4 inconclusive",
        "4 cases of the new run did not get all replicates",
    ];
    for format in ["text", "markdown"] {
        sandbox
            .collplan(&["diff", whole.name(), "latest", "--format", format])
            .exits(1)
            .says(&said);
    }
}

#[test]
fn a_shared_device_damage_and_other_hosts_are_marked() {
    let sandbox = Sandbox::new();
    let old = sandbox.run(SMALL, &["--label", "old"]).exits(0).run_dir();
    let flags =
        ["--set", "share_device=true", "--set", "bytes_grid='1K'", "--label", "a|b\u{1b}[0m"];
    sandbox.run(SMALL, &flags).exits(0);
    old.edit("replicates.csv", |text| text + "torn");
    let mut manifest = old.manifest();
    manifest["nodes"][0]["host"] = "elsewhere".into();
    manifest["grid_shape"] = vec![1, 4096].into();
    old.edit("manifest.toml", |_| manifest.to_string());

    let arguments = ["diff", "old", "latest", "--fail-on", "removed", "--out", "out"];
    let text = sandbox.collplan(&arguments).exits(1).stdout;
    let out = RunDir(sandbox.path("out"));
    for page in [&text, &out.text("diff.md")] {
        assert_has(page, &["The new run is a functional check, not performance", "2 removed"]);
        assert_has(page, &["replicates.csv has changed", "only old: elsewhere", "old: 1 x 4096"]);
        assert!(page.contains("The plans differ") && !page.contains('\u{1b}'));
    }
    assert_eq!(column(&out.rows("diff.csv"), "note"), ["functional check, not performance"; 4]);
}
