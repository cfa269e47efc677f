//! The text of each command fits a screen, and says what it left out.

use std::fs;

use crate::import::generated;
use crate::standin::nvidia;
use crate::support::*;

#[track_caller]
fn fits(ended: Ended) -> Ended {
    let lines = || ended.stdout.lines();
    let height: usize = lines().map(|line| line.chars().count().div_ceil(100).max(1)).sum();
    assert!(height <= 50, "{height} lines:\n{}", ended.stdout);
    // A sentence may run on into the next line, but not a row of a table.
    let is_wide_row = |line: &&str| line.trim().contains("  ") && line.chars().count() > 100;
    assert_eq!(lines().find(is_wide_row), None);
    ended
}

fn line(sandbox: &Sandbox, line: &str) -> Ended {
    sandbox.collplan(&Vec::from_iter(line.split(' ')))
}

#[test]
fn every_shipped_plan_fits_and_like_skips_share_their_lines() {
    let sandbox = Sandbox::new();
    let plans = fs::read_dir(shipped("plans")).unwrap().map(|entry| entry.unwrap().path());
    for plan in plans.filter(|path| path.is_file()) {
        for machine in [&[][..], &["--world-size", "4"]] {
            fits(sandbox.collplan(&[&["plan", plan.to_str().unwrap()], machine].concat()).exits(0));
        }
    }
    sandbox.write("p.toml", "num_devices = [2, 8]\ndtype = ['f16', 'f32']");
    let skips = |flags: &str| {
        let ended = line(&sandbox, &format!("plan p.toml --world-size 4{flags}")).exits(0);
        (ended.stdout.matches("needs 8 ranks").count(), ended)
    };
    assert_eq!([skips("").0, skips(" --all").0], [1, 8]);
    skips("").1.says(&["skipped: 8 series of 8 ranks"]);
}

#[test]
fn a_run_with_many_series_names_each_kind_of_failure_and_show_selects_cases() {
    let sandbox = Sandbox::new()
        .with("LD_LIBRARY_PATH", nvidia::current())
        .with("STANDIN_FAULT", "wrong,op=reduce_scatter");
    let plan = "backend = 'nccl'\nnum_devices = [2, 16]\nbytes_grid = [64, 128]\nreplicates = 1\n\
                samples = 2\nwarmup = 2\ndtype = ['f16', 'f32', 'f64', 'i32', 'i64', 'u32']\n\
                in_place = [false, true]";
    let run = fits(sandbox.run(plan, &[]).exits(3));
    let shown = fits(line(&sandbox, "show latest").exits(0));
    assert!(shown.stdout.lines().nth(1).unwrap().contains("Latency floor"));
    for ended in [run, shown] {
        ended.says(&[
            "wrong: ",
            "24 wrong",
            "needs 16 ranks",
            "more, which `collplan show RUN --all`",
        ]);
    }
    let all = line(&sandbox, "show latest --all").exits(0).stdout;
    assert_eq!((all.matches("\nwrong: ").count(), all.contains("more, which")), (24, false));

    let chosen = "show latest --where op=all_gather --where dtype=f32 --where num_devices=2";
    let some = line(&sandbox, chosen).exits(0).says(&["Shown: 4 of 192 cases", "24 wrong"]);
    assert!(!some.stdout.contains("all_reduce"), "{}", some.stdout);
    let json = line(&sandbox, &format!("{chosen} --json")).exits(0).json();
    assert_eq!((json["cases"].as_array().unwrap().len(), &json["status"]), (4, &"partial".into()));
    line(&sandbox, "show latest --where op=gather").exits(2).says(&["no case with op=gather"]);
    fits(line(&sandbox, "doctor").exits(0));
}

#[test]
fn a_run_that_compares_submissions_shows_host_and_total_times() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", nvidia::current());
    let plan = "backend = 'nccl'\nops = 'all_reduce'\nnum_devices = 2\nreplicates = 1\nsamples = 2\n\
                submit = ['sequential', 'grouped']\nwidth = 4\nbytes_grid = 64";
    // The stand-in gives one such call 5.908 us.
    fits(sandbox.run(plan, &[]).exits(0)).says(&["Host time", "Total time", "23.6 us"]);
    let curves = sandbox.run(plan, &["--set", "bytes_grid=[64,128]"]).exits(0);
    fits(curves).says(&["Host floor", "Total floor", "23.6 us"]);
}

#[test]
fn a_diff_of_many_series_fits_and_keeps_each_finding_with_its_evidence() {
    let sandbox = Sandbox::new();
    for (label, factor) in [("old", 1.0), ("new", 2.0)] {
        let launch = |ranks: usize| {
            let lines =
                String::from_iter((0..ranks).map(|rank| generated::rank_line(rank, "node")));
            let factor = if ranks.is_multiple_of(2) { factor } else { 1.0 };
            [generated::BANNER, &lines, &generated::table(ranks, factor)].concat()
        };
        sandbox.write("log", String::from_iter((2..40).map(launch)));
        fits(line(&sandbox, &format!("import log --label {label}")).exits(0));
    }
    let diff = fits(line(&sandbox, "diff old new").exits(1)).says(&["more, which `collplan diff"]);
    let findings = Vec::from_iter(diff.stdout.split("\n  regression ").skip(1));
    assert!(findings.len() > 3, "{}", diff.stdout);
    for finding in findings {
        assert!(finding.lines().nth(1).unwrap().contains("worst case: "), "{}", diff.stdout);
    }
}

#[test]
fn list_has_one_line_for_each_run_however_many_and_wide() {
    let sandbox = Sandbox::new();
    sandbox.write("log", generated::launch(&["node"], 1.0));
    let run = line(&sandbox, &format!("import log --label {}", "l".repeat(60))).exits(0).run_dir();
    for copy in 0..59 {
        sandbox.write(&format!("runs/copy{copy}/manifest.toml"), run.text("manifest.toml"));
    }
    assert_eq!(line(&sandbox, "list").exits(0).stdout.lines().count(), 61);
}
