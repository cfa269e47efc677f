//! What `run` measures and writes.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::SMALL;
use crate::support::*;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[test]
fn a_run_writes_the_whole_directory_and_repeats_its_id() {
    let sandbox = Sandbox::new();
    let plan = shipped("plans/quickstart.toml");
    let [first, second] = [(); 2]
        .map(|()| sandbox.collplan(&["run", &plan, "--quick", "--set", "samples=2"]).exits(0));
    let run = first.says(&["replicate 2/2", "all_to_all", "complete; 20 cases: 20 ok"]).run_dir();
    let expected = ".gitattributes .gitignore .lock cases.csv manifest.toml plan.toml ranks.csv raw_measurements.csv \
                    replicates.csv report.html report.md resolved.toml series.csv startup.csv summary.csv \
                    terms.csv time_spent.csv";
    assert_eq!(Vec::from_iter(run.files().into_keys()).join(" "), expected);
    assert!(run.0.join("logs").is_dir());
    assert_eq!(run.text("plan.toml"), std::fs::read_to_string(plan).unwrap());

    let manifest = run.manifest();
    let [id, plan_hash, stack_hash] =
        ["run_id", "plan_hash", "stack_hash"].map(|key| manifest[key].as_str().unwrap());
    assert_eq!(id, format!("quickstart-{plan_hash}-{stack_hash}"));
    assert_eq!(second.run_dir().manifest()["run_id"], manifest["run_id"]);
    assert_eq!(sandbox.runs().len(), 2);
    assert_eq!(manifest["checksums"].as_table().unwrap().len(), 8);
    for (file, checksum) in manifest["checksums"].as_table().unwrap() {
        assert_eq!(checksum.as_str().unwrap(), hex::encode(Sha256::digest(run.text(file))));
    }
    let resolved =
        sandbox.collplan(&["plan", &format!("{}/resolved.toml", run.name()), "--json"]).exits(0);
    assert_eq!(resolved.json()["plan_hash"], plan_hash);
    sandbox.assert_nothing_is_left();
}

#[test]
fn every_op_dtype_and_mode_verifies_on_more_ranks_than_divide_anything() {
    let plan = "backend = 'host'\nreplicates = 1\nsamples = 1\nwarmup = 2\ncalls = 2\nnum_devices = [1, 3]\n\
        ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'broadcast', 'reduce', 'send_recv']\n\
        bytes_grid = [100, 70001]\nin_place = [false, true]\n\
        [[sweep]]\ndtype = ['bf16', 'f16', 'f32', 'f64', 'i8', 'i32']\nredop = ['sum', 'min', 'max']\n\
        [[sweep]]\nbench_mode = ['batch', 'kernel']\n[[sweep]]\nbytes_grid = 5000003\nnum_devices = 3";
    let sandbox = Sandbox::new();
    let summary = sandbox.run(plan, &[]).exits(0).run_dir().summary();
    assert_eq!(summary.len(), 2 * 2 * 2 * (6 * 13 + 2 * 7) + 14);
    for row in &summary {
        let possible =
            row["in_place"] == "false" || !["all_to_all", "send_recv"].contains(&&*row["op"]);
        let expected = if possible { ["ok", "true"] } else { ["skipped", "false"] };
        assert_eq!([&row["status"], &row["verified"]], expected, "{row:?}");
    }
}

#[test]
fn the_host_runs_up_to_256_ranks() {
    let flags =
        ["--set", "num_devices=[256,257]", "--set", "bytes_grid=6K", "--set", "replicates=1"];
    let sandbox = Sandbox::new();
    let run = sandbox.run(SMALL, &flags).exits(0).says(&["at most 256"]).run_dir();
    assert_eq!(column(&run.summary(), "status"), ["ok", "skipped", "ok", "skipped"]);
    assert_eq!(run.rows("ranks.csv").len(), 512);
}

#[test]
fn the_summary_follows_from_the_raw_measurements() {
    let sandbox = Sandbox::new();
    let run =
        sandbox.run(SMALL, &["--set", "replicates=3", "--set", "samples=4"]).exits(0).run_dir();
    let (raw, summary) = (run.rows("raw_measurements.csv"), run.summary());
    for row in &summary {
        let own: Vec<_> = raw.iter().filter(|sample| sample["case_id"] == row["case_id"]).collect();
        let mut pooled: Vec<_> = own.iter().map(|sample| number(sample, "duration_us")).collect();
        let values: Vec<_> = pooled.chunks(4).map(|replicate| median(replicate.to_vec())).collect();
        pooled.sort_by(f64::total_cmp);
        let mean = |values: &[f64]| values.iter().sum::<f64>() / 3.0;
        let spread = |values: &[f64]| {
            (values.iter().map(|value| (value - mean(values)).powi(2)).sum::<f64>() / 2.0).sqrt()
        };
        let logs: Vec<_> = values.iter().map(|value| value.ln()).collect();
        let (us, factor) =
            (median(values.clone()), (4.30265273 * spread(&logs) * 0.449f64.sqrt()).exp());
        let (copies, bus) = if row["op"] == "all_gather" { (2.0, 0.5) } else { (1.0, 1.0) };
        let algbw = copies * number(row, "message_bytes") / us / 1e3;
        for (column, expected) in [
            ("replicates", 3.0),
            ("samples", 12.0),
            ("median_us", us),
            ("mean_us", mean(&values)),
            ("stddev_us", spread(&values)),
            ("cv_percent", 100.0 * spread(&values) / mean(&values)),
            ("ci_low_us", us / factor),
            ("ci_high_us", us * factor),
            ("min_us", pooled[0]),
            ("p95_us", pooled[10] + 0.45 * (pooled[11] - pooled[10])),
            ("max_us", pooled[11]),
            ("algbw_gb_per_s", algbw),
            ("busbw_gb_per_s", algbw * bus),
        ] {
            assert_close(number(row, column), expected);
        }
    }
    for (series, cases) in run.rows("series.csv").iter().zip(summary.chunks(2)) {
        let both = |column| [number(&cases[0], column), number(&cases[1], column)];
        assert_eq!(
            number(series, "latency_floor_us"),
            both("median_us").into_iter().fold(f64::MAX, f64::min)
        );
        assert_eq!(
            number(series, "peak_busbw_gb_per_s"),
            both("busbw_gb_per_s").into_iter().fold(0.0, f64::max)
        );
    }
}

#[test]
fn each_round_has_fresh_launches_and_even_rounds_run_backwards() {
    let sandbox = Sandbox::new();
    let rows = sandbox
        .run(SMALL, &["--set", "num_devices=[1,2]"])
        .exits(0)
        .run_dir()
        .rows("replicates.csv");
    let (first, second) = rows.split_at(8);
    assert!(column(first, "case_id").iter().eq(column(second, "case_id").iter().rev()));
    assert_eq!(column(&rows, "launch").concat(), "1111222233334444");
}

#[test]
fn effort_adapts_to_max_time_within_its_bounds() {
    let effort = |max_time: &str| {
        let flags = [
            "--set",
            "samples=auto",
            "--set",
            "warmup=7",
            "--set",
            "bench_mode=batch",
            "--set",
            max_time,
        ];
        Sandbox::new()
            .run(SMALL, &[&flags[..], &["--set", "bytes_grid=1K"]].concat())
            .exits(0)
            .run_dir()
            .rows("replicates.csv")
    };
    for row in effort("max_time=1ns") {
        assert_eq!([&row["samples"], &row["warmup"], &row["calls"]], ["10", "2", "1"]);
    }
    for row in effort("max_time=1h") {
        assert_eq!([&row["warmup"], &row["calls"]], ["7", "20"]);
        assert!((10.0..=100.0).contains(&number(&row, "samples")));
    }
}

#[test]
fn in_kernel_mode_the_sessions_table_alone_sets_the_counts() {
    let sandbox = Sandbox::new();
    let plan = format!("{SMALL}bench_mode = 'kernel'\n[sessions]\nlarge_sessions = 3\nlead_in = 2");
    let run = sandbox
        .run(&plan, &["--set", "ops=all_reduce", "--set", "bytes_grid=[8,16,512K]"])
        .exits(0)
        .run_dir();
    assert_eq!(column(&run.summary(), "samples"), ["20", "20", "6"]);
    let first_round = &run.rows("raw_measurements.csv")[..23];
    assert_eq!(column(first_round, "session").concat(), "1".repeat(20) + "234");
}

#[test]
fn tuning_variables_change_the_stack_and_clean_env_drops_them() {
    let stack = |sandbox: Sandbox, flags: &[&str]| {
        let run = sandbox
            .run(SMALL, &[flags, &["--set", "bytes_grid=8", "--set", "replicates=1"]].concat())
            .exits(0)
            .run_dir();
        assert!(
            run.files()
                .values()
                .all(|content| !String::from_utf8_lossy(content).contains("hunter2"))
        );
        let manifest = run.manifest();
        (manifest["stack_hash"].to_string(), manifest["nodes"][0]["tuning"].to_string())
    };
    let plain =
        stack(Sandbox::new().with("NCCL_DEBUG", "INFO").with("DB_PASSWORD", "hunter2"), &[]);
    let tuned = stack(Sandbox::new().with("NCCL_ALGO", "Ring"), &[]);
    assert_ne!(plain.0, tuned.0);
    assert_eq!(
        stack(Sandbox::new().with("NCCL_ALGO", "Ring"), &["--set", "clean_env=true"]),
        plain
    );
    assert_eq!(
        stack(
            Sandbox::new().with("HCCL_ALGO", "x"),
            &["--set", "clean_env=true", "--set", "env.NCCL_ALGO=Ring"]
        ),
        tuned
    );
    let secret =
        stack(Sandbox::new().with("NCCL_NET_TOKEN", "hunter2"), &["--set=env.MY_SECRET=hunter2"]);
    assert_has(&secret.1, &["NCCL_NET_TOKEN = \"(masked)\""]);
}

#[test]
fn the_manifest_has_the_plans_commit_and_whether_it_differed() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", SMALL);
    for arguments in [&["init"][..], &["add", "plan.toml"], &["commit", "-m", "Add a plan"]] {
        sandbox.git(arguments);
    }
    for (plan, dirty) in [(SMALL.to_owned(), false), (format!("{SMALL}# changed"), true)] {
        let origin = &sandbox.run(&plan, &[]).exits(0).run_dir().manifest()["plan"];
        assert_eq!(origin["git_commit"].as_str().unwrap(), sandbox.git(&["rev-parse", "HEAD"]));
        assert_eq!(origin["git_dirty"].as_bool(), Some(dirty));
    }
}

#[test]
fn skips_are_listed_with_their_reasons_and_strict_refuses_only_the_machines() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(SMALL, &["--set", "bytes_grid=[1,8,1T]"]).exits(0).run_dir();
    assert_eq!(column(&run.summary(), "status"), ["skipped", "ok", "skipped"].repeat(2));
    assert_has(
        &run.text("report.md"),
        &["rounds down to nothing", "| 1 TiB | needs 2", "TiB of memory on each rank"],
    );
    sandbox.run(SMALL, &["--set", "bytes_grid=[1,8]", "--strict"]).exits(0);
    sandbox
        .run(SMALL, &["--set", "bytes_grid=[8,1T]", "--strict"])
        .exits(4)
        .says(&["must skip 2 cases"]);
    sandbox.run(SMALL, &["--set", "bytes_grid=1T"]).exits(4).says(&["no case can run", "memory"]);
    sandbox.run(SMALL, &["--set", "devices=[60000]"]).exits(4).says(&["names CPU 60000"]);
    assert_eq!(sandbox.runs().len(), 2);
}

#[test]
fn a_tier_moves_the_ranks_and_the_hosts_grid_is_called_nominal() {
    let plan = format!(
        "{SMALL}grid_shape = [48, 8, 2]\ntier_names = ['pods', 'boards', 'dies']\ntopology_tier = 'pods'"
    );
    let sandbox = Sandbox::new();
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    assert_eq!(BTreeSet::from_iter(column(&run.rows("ranks.csv"), "rank")), ["0", "16"].into());
    assert_has(&run.text("report.md"), &["tier 0 (pods)", "48 x 8 x 2 (nominal"]);
}

#[test]
fn a_shared_device_is_marked_everywhere() {
    const MARK: &str = "functional check, not performance";
    let sandbox = Sandbox::new();
    let run = sandbox.run(SMALL, &["--set", "share_device=true"]).exits(0).says(&[MARK]).run_dir();
    for file in ["manifest.toml", "summary.csv", "series.csv", "report.md"] {
        assert_has(&run.text(file), &[MARK]);
    }
    for command in [&["list"][..], &["show", "latest"], &["show", "latest", "--json"]] {
        sandbox.collplan(command).exits(0).says(&[MARK]);
    }
}
