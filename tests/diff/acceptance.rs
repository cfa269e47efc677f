//! Accepting a machine: skipped cases, suspect nodes, tails and derived limits.

use super::*;
use crate::standin;
use crate::support::*;

const GPUS: &str = "name = 'node'\nbackend = 'nccl'\nops = 'all_reduce'\nbytes_grid = ['1K', '64K']\n\
                    replicates = 3\nwarmup = 2\nsamples = 2\n";
const ANY_TIME: &str = "[[expect]]\nmax_us = 1e9\n";

fn gpus(count: u32) -> Sandbox {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", standin::nvidia::current());
    sandbox.with("STANDIN_DEVICES", count.to_string())
}

/// Rewrites `cases.csv` as collplan 0.1.0 wrote it.
fn without_skipped_by(run: &RunDir) {
    let mut table = csv::Writer::from_writer(Vec::new());
    for (at, mut row) in run.rows("cases.csv").into_iter().enumerate() {
        row.remove("skipped_by").unwrap();
        (at == 0).then(|| table.write_record(row.keys()).unwrap());
        table.write_record(row.values()).unwrap();
    }
    run.edit("cases.csv", |_| String::from_utf8(table.into_inner().unwrap()).unwrap());
    let mut manifest = run.manifest();
    manifest["checksums"].as_table_mut().unwrap().remove("cases.csv");
    run.edit("manifest.toml", |_| manifest.to_string());
}

#[test]
fn a_node_with_seven_of_its_eight_gpus_misses_its_expectation() {
    let sandbox = gpus(7);
    let said = ["missed by 2 of 4 cases", "2 skipped on this machine (needs 8 ranks"];
    let plan = format!("{GPUS}num_devices = [2, 8]\n{ANY_TIME}");
    let run = sandbox.run(&plan, &[]).exits(1).says(&said).run_dir();
    sandbox.collplan(&["check", "latest"]).exits(1).says(&said);
    without_skipped_by(&run);
    sandbox.collplan(&["check", "latest"]).exits(1).says(&said);
}

#[test]
fn a_case_that_the_plan_itself_skips_misses_nothing() {
    let sandbox = Sandbox::new();
    let said = ["met by 2 cases", "2 skipped by the plan"];
    let plan = format!("{SMALL}max_total_bytes = '2K'\n{ANY_TIME}");
    let run = sandbox.run(&plan, &[]).exits(0).says(&said).run_dir();
    without_skipped_by(&run);
    sandbox.collplan(&["check", "latest"]).exits(0).says(&said);
}

#[test]
fn a_node_that_is_twice_as_slow_as_the_others_exits_1() {
    let (sandbox, plan) = (gpus(4), format!("{GPUS}num_devices = 2\nplacement = 'pairs'\n"));
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    let cases = run.rows("cases.csv");
    let mut table = csv::Writer::from_writer(Vec::new());
    for (at, mut row) in run.rows("replicates.csv").into_iter().enumerate() {
        let case = cases.iter().find(|case| case["case_id"] == row["case_id"]).unwrap();
        let factor = if case["group"].contains("rank2") { 2.0 } else { 1.0 };
        row.insert("median_us".into(), (factor * number(&row, "median_us")).to_string());
        (at == 0).then(|| table.write_record(row.keys()).unwrap());
        table.write_record(row.values()).unwrap();
    }
    run.edit("replicates.csv", |_| String::from_utf8(table.into_inner().unwrap()).unwrap());
    let mut manifest = run.manifest();
    manifest["checksums"].as_table_mut().unwrap().remove("replicates.csv");
    run.edit("manifest.toml", |_| manifest.to_string());

    let said = ["suspect = false", "rank2 on", "100% slower"];
    sandbox.collplan(&["check", "latest"]).exits(1).says(&said);
    sandbox.write("limits.toml", ANY_TIME);
    sandbox.collplan(&["check", "latest", "--plan", "limits.toml"]).exits(1).says(&said);
    sandbox.collplan(&["check", "latest", "--write-expect", "new.toml"]).exits(2).says(&["rank2"]);
}

#[test]
fn a_tail_can_miss_its_limit_while_the_median_meets_it() {
    let mut sandbox = gpus(2);
    let plan = GPUS.replace("samples = 2", "samples = 20") + "num_devices = 2\n";
    let good = sandbox.run(&plan, &[]).exits(0).run_dir().summary();
    let limit = 1.01 * number(&good[1], "median_us");
    let plan = format!("{plan}[[expect]]\nmax_us = {limit}\nmax_p99_us = {limit}\n");
    sandbox.run(&plan, &[]).exits(0).says(&["2 expectations met"]);
    let once = sandbox.path("once");
    sandbox.set(
        "STANDIN_FAULT",
        format!("slow,bytes=65536,skip=12,factor=20,once={}", once.display()),
    );
    let said = ["1 of 2 expectations missed", "missed  max_p99_us"];
    sandbox.run(&plan, &[]).exits(1).says(&said);
    sandbox.collplan(&["check", "latest"]).exits(1).says(&said);
}

#[test]
fn derived_limits_pass_a_like_machine_and_fail_a_slower_one() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "good", 5, steady);
    imported(&sandbox, "like", 5, |_| 1.04);
    imported(&sandbox, "slow", 5, |n| if n == 7 { 1.15 } else { 1.0 });
    let write = ["check", "good", "--write-expect", "limits/node.toml"];
    for _ in 0..2 {
        sandbox.collplan(&write).exits(0).says(&["12 expectations"]);
    }
    let check = |run| sandbox.collplan(&["check", run, "--plan", "limits/node.toml"]);
    check("good").exits(0);
    check("like").exits(0);
    check("slow").exits(1).says(&["1 of 12 expectations missed", "128 KiB"]);

    let mine = sandbox.write("limits/node.toml", ANY_TIME);
    sandbox.collplan(&write).exits(2).says(&["exists already"]);
    assert_eq!(std::fs::read_to_string(mine).unwrap(), ANY_TIME);
}

#[test]
fn the_margin_follows_the_noise_and_many_sizes_share_a_limit() {
    let sandbox = Sandbox::new();
    let limits_of = |sizes: u32, launches: &[f64]| {
        let mut log = String::new();
        for factor in launches {
            log += "# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_FLOAT.\n# Size  Avg Latency(us)\n";
            (1..=sizes).for_each(|n| log += &format!("{}  {:.2}\n", 4 * n, 100.0 * factor));
        }
        sandbox.write("osu.log", log);
        sandbox.collplan(&["import", "osu.log", "--num-devices", "2"]).exits(0);
        sandbox.collplan(&["check", "latest", "--write-expect", "limits.toml"]).exits(0);
        sandbox.collplan(&["check", "latest", "--plan", "limits.toml"]).exits(0);
        let file: toml::Table = RunDir(sandbox.path("")).text("limits.toml").parse().unwrap();
        file["expect"].as_array().unwrap().clone()
    };
    let max_us = |launches: &[f64]| limits_of(4, launches)[0]["max_us"].as_float().unwrap();
    assert_eq!(max_us(&[1.0, 1.0, 1.0]), 110.0);
    assert_eq!(max_us(&[1.0]), 132.0);
    assert!(max_us(&[0.9, 1.0, 1.1]) > 150.0);
    let shared = limits_of(1100, &[1.0]);
    assert!(shared.len() == 550 && shared[0].get("min_busbw_gb_per_s").is_some());
}

#[test]
fn a_damaged_run_meets_no_expectation() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "log", 2, steady).edit("replicates.csv", |text| text + "torn");
    sandbox.write("limits.toml", ANY_TIME);
    sandbox.collplan(&["check", "log", "--plan", "limits.toml"]).exits(1).says(&["intact files"]);
    sandbox.collplan(&["check", "log", "--write-expect", "new.toml"]).exits(2).says(&["damaged"]);
}
