//! Real traces and logs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::*;

/// A file or folder, its steps, and the calls and bytes of each op over all steps.
const TRACES: &str = "\
nccl/a100_ddp_2ranks.kineto.json.gz | 3 | all_reduce 15 306684384, broadcast 6 638712
nccl/v100_dlrm_8ranks.kineto.json.gz | 1 | all_reduce 3 2485252, all_to_all 5 64448
nccl/a100_8ranks_2022.kineto.json.gz | 6 | all_reduce 18 1200223224, all_to_all 42 3865189408
nccl/coll_2.12_32ranks.log.gz --steps 2 | 2 | all_reduce 94 6442477184
ascend/ddp | 1 | all_reduce 4 244403360
ascend/ddp/trace_view.json.gz | 1 | all_reduce 4 244403360
gloo/ddp2 | 3 | all_reduce 3 397056
gloo/fsdp2 | 3 | all_gather 12 397056, reduce_scatter 6 397056
gloo/tp2_fsdp2 | 3 | all_reduce 3 6144, all_gather 3 99456, reduce_scatter 3 198912
gloo/hand2 | 3 | HAND, all_to_all 6 14760
gloo/hand4 | 3 | HAND, all_to_all 6 15600
gloo/hand4/rank1.kineto.json.gz | 3 | HAND, all_to_all 6 15600
gloo/fake_tp8_fsdp64.kineto.json.gz | 1 | all_gather 1 16384, all_reduce 1 16384, reduce_scatter 1 1048576";
const HAND: &str = "all_reduce 9 48000, all_gather 3 3000, reduce_scatter 3 16800, \
                    broadcast 3 2160, reduce 3 2640, send_recv 3 390, barrier 3 0";

fn samples() -> PathBuf {
    let samples = std::env::var_os("COLLPLAN_SAMPLES").expect("COLLPLAN_SAMPLES is set");
    Path::new(&samples).canonicalize().unwrap()
}

#[test]
#[ignore = "needs the sample files"]
fn every_trace_gives_its_true_calls_and_bytes_or_the_right_refusal() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(samples().join("../inputs/traces"), sandbox.path("traces")).unwrap();
    for row in TRACES.replace("HAND", HAND).lines() {
        let [arguments, steps, truth] = Vec::from_iter(row.split(" | "))[..] else {
            panic!("{row}")
        };
        let (plan, steps) = (
            JobPlan::init(&sandbox, &format!("traces/{arguments}")),
            steps.parse::<f64>().unwrap(),
        );
        for op in truth.split(", ") {
            let [op, calls, bytes] = Vec::from_iter(op.split(' '))[..] else { panic!("{row}") };
            for (found, expected) in plan.totals(op).into_iter().zip([calls, bytes]) {
                assert_close(found * steps, expected.parse().unwrap());
            }
        }
        assert!(plan.collectives.iter().all(|call| truth.contains(call["op"].as_str().unwrap())));
        assert!(!plan.text.contains("Left out") && !plan.text.contains("node"), "{}", plan.text);
    }
    for (path, advice) in
        [("gloo/hand2_no_shapes", "record_shapes"), ("ascend/pp2_dp2", "trace_view")]
    {
        line(&sandbox, &format!("init no.toml --from-trace traces/{path}"))
            .exits(2)
            .says(&[advice]);
    }
}

/// The sizes and times of each series of each log that can be imported.
fn real_curves() -> Vec<Vec<(u64, f64)>> {
    let (sandbox, mut curves) = (Sandbox::new(), Vec::new());
    let mut paths = ["h100", "hccl_test", "hcom", "nccl-tests", "osu", "pairs", "same-setup"]
        .map(|folder| samples().join(folder))
        .to_vec();
    while let Some(path) = paths.pop() {
        if let Ok(entries) = path.read_dir() {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
            continue;
        }
        // Only the times matter here, so any value will do for what a log does not state.
        let flags = [
            "",
            "--op all_reduce",
            "--num-devices 2",
            "--op all_reduce --num-devices 8 --dtype f32",
        ];
        let mut imports =
            flags.iter().map(|flags| line(&sandbox, &format!("import {} {flags}", path.display())));
        let Some(import) = imports.find(|import| import.code == Some(0)) else { continue };
        let mut series = BTreeMap::<_, Vec<_>>::new();
        for row in import.run_dir().summary().iter().filter(|row| row["status"] == "ok") {
            let key =
                ["variant", "op", "dtype", "in_place", "num_devices"].map(|it| row[it].clone());
            let point = (number(row, "message_bytes") as u64, number(row, "median_us"));
            series.entry(key).or_default().extend((point.0 >= 4 && point.1 > 0.0).then_some(point));
        }
        curves.extend(series.into_values().filter(|points| points.len() >= 3));
    }
    curves
}

#[test]
#[ignore = "needs the sample files"]
fn with_every_other_size_left_out_the_median_error_is_small_and_the_stated_one_holds() {
    let (mut errors, mut held) = (Vec::new(), 0);
    for mut points in real_curves() {
        points.sort_by_key(|point| point.0);
        points.truncate((points.len() - 1) / 2 * 2 + 1);
        // As an all_reduce of floats, whose sizes are multiples of four.
        let scaled = |&(bytes, us): &(u64, f64)| (4 * bytes, us);
        let sandbox = Sandbox::new();
        import_curve(&sandbox, points.iter().step_by(2).map(scaled));
        let left_out = Vec::from_iter(points.iter().skip(1).step_by(2).map(scaled));
        let table = |(bytes, _): &_| {
            format!("[[collective]]\nop = 'all_reduce'\nbytes = {bytes}\nper_step = 1\n")
        };
        sandbox.write(
            "job.toml",
            format!("num_devices = 8\n{}", String::from_iter(left_out.iter().map(table))),
        );
        let step = line(&sandbox, "estimate latest --job job.toml --json").exits(0).json();
        for call in step["calls"].as_array().unwrap() {
            let truth = left_out.iter().find(|point| call["input_bytes"] == point.0).unwrap().1;
            let ratio = figure(&call["us"]) / truth;
            errors.push(100.0 * (ratio - 1.0).abs());
            held += usize::from(
                100.0 * (ratio.max(1.0 / ratio) - 1.0) <= figure(&call["error_percent"]),
            );
        }
    }
    errors.sort_by(f64::total_cmp);
    let (count, median) = (errors.len(), errors[errors.len() / 2]);
    println!("{count} sizes: median error {median:.1}%; the stated error held for {held}");
    assert!(count > 500 && median <= 5.0 && held * 10 >= count * 9);
}
