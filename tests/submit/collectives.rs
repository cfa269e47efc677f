//! `submit`, `width`, `replays` and `buffers`.

use super::BRIEF;
use crate::support::*;

#[test]
fn every_op_verifies_however_it_is_submitted() {
    let plan = "num_devices = 3\nbytes_grid = [100, 3000, 9001]\nin_place = [false, true]\nwidth = [1, 3]\n\
        submit = ['sequential', 'grouped', 'graph', 'sequential_graph']\nreplays = 3\n\
        [[sweep]]\nops = ['all_reduce', 'all_gather', 'reduce_scatter', 'broadcast', 'reduce']\n\
        [[sweep]]\nops = ['all_to_all', 'send_recv']\nin_place = false";
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&format!("{BRIEF}{plan}"), &[]).exits(0).run_dir().summary();
    assert_eq!(summary.len(), (5 * 2 + 2) * 3 * 2 * 4);
    for row in &summary {
        assert_eq!([&row["status"], &row["verified"]], ["ok", "true"], "{row:?}");
    }
}

#[test]
fn a_duration_is_one_collective_of_the_total_in_every_mode() {
    let plan = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = ['1K', '8K']\nwidth = 4\nreplays = 5\n\
        submit = ['sequential', 'grouped', 'graph']\nbench_mode = ['event', 'batch', 'kernel']";
    let sandbox = Sandbox::new();
    let run = sandbox.run(&format!("{BRIEF}{plan}"), &[]).exits(0).run_dir();
    let (summary, raw) = (run.summary(), run.rows("raw_measurements.csv"));
    let ranks = run.rows("ranks.csv");
    assert_eq!(summary.len(), 18);
    for row in &summary {
        let (is_graph, is_kernel) = (row["submit"] == "graph", row["bench_mode"] == "kernel");
        let is_own = |other: &&Row| other["case_id"] == row["case_id"];
        let samples: Vec<_> = raw.iter().filter(is_own).collect();
        assert_eq!(samples.len(), if is_kernel { 10 } else { 2 });
        for sample in samples {
            let units = if is_graph { 20.0 } else { 4.0 };
            let (total, duration) = (number(sample, "total_us"), number(sample, "duration_us"));
            assert!((total / units / duration - 1.0).abs() < 1e-3, "{sample:?}");
            assert_eq!(sample["host_us"].is_empty(), is_kernel);
        }
        let slowest = ranks.iter().filter(is_own).filter_map(|rank| rank["max_us"].parse().ok());
        assert_close(slowest.fold(0.0, f64::max), number(row, "max_us"));
        assert_eq!(row["replays"], if is_graph { "5" } else { "" });
        assert_eq!(row["graph_nodes"], if is_graph { "4" } else { "" });
        assert_eq!(row["capture_us"].is_empty(), !is_graph);
    }
}

#[test]
fn the_enqueue_plan_runs_on_the_host_against_sequential_calls() {
    let (sandbox, plan) = (Sandbox::new(), shipped("plans/nccl-enqueue.toml"));
    let planned = sandbox.collplan(&["plan", &plan, "--json"]).exits(0).json();
    assert_eq!(planned["cases"].as_array().unwrap().len(), 19);
    // A spare page lies between each two buffers.
    assert_eq!(planned["peak_memory_bytes"], 16 * (2 << 20) + 31 * 4096);
    let brief = ["--set", "bytes_grid=256", "--set", "replicates=1", "--set", "samples=2"];
    let run = sandbox.collplan(&[&["run", &plan, "--backend", "host"][..], &brief].concat());
    let run = run.exits(0).run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "status"), ["ok"; 19]);
    let resolved = format!("{}/resolved.toml", run.name());
    let again = sandbox.collplan(&["plan", &resolved, "--json"]).exits(0).json();
    assert_eq!(again["plan_hash"].as_str(), run.manifest()["plan_hash"].as_str());
    for row in summary.iter().filter(|row| row["submit"] != "sequential") {
        let sequential = summary.iter().find(|other| other["width"] == row["width"]).unwrap();
        let ratio = number(sequential, "median_us") / number(row, "median_us");
        assert!((number(row, "speedup") / ratio - 1.0).abs() < 1e-2, "{row:?}");
    }
}

#[test]
fn the_host_skips_buffers_that_it_lacks() {
    let plan = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 64\nbuffers = ['symmetric', 'plain', 'registered']";
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&format!("{BRIEF}{plan}"), &[]).exits(0).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "skipped", "skipped"]);
    assert_eq!(summary[2]["reason"], "the host back end has no symmetric buffers");
}

#[test]
fn replays_outside_a_graph_and_written_defaults_change_nothing() {
    let sandbox = Sandbox::new();
    let planned = |keys: &str| {
        sandbox.write("plan.toml", format!("num_devices = 2\nbytes_grid = 64\n{keys}"));
        sandbox.collplan(&["plan", "plan.toml", "--json"]).exits(0).json()
    };
    let plain = planned("");
    let defaults =
        "submit = 'sequential'\nwidth = 1\nbuffers = 'plain'\nreplays = [2, 3]\ntokens = 5";
    assert_eq!(planned(defaults), plain);
    for keys in ["submit = 'grouped'", "width = 2", "buffers = 'registered'"] {
        assert_ne!(planned(keys)["plan_hash"], plain["plan_hash"], "{keys}");
    }
    let [two, three] = [2, 3].map(|count| planned(&format!("submit = 'graph'\nreplays = {count}")));
    assert_ne!(two["plan_hash"], three["plan_hash"]);
}

#[test]
fn counts_beyond_their_limits_are_plan_errors() {
    let plan = "num_devices = 2\nwidth = [0, 1025]\nreplays = 10001\nsubmit = 'grap'\nlayers = 1025\n\
        tokens = 65537\nin_features = 262145\nout_features = 0\ninput_stride_factor = 1025";
    Sandbox::new().run(plan, &[]).exits(2).says(&[
        "width: `0`",
        "width: `1025` is not a whole number from 1 to the limit of 1024",
        "limit of 10000",
        "did you mean `graph`",
        "layers: `1025`",
        "limit of 65536",
        "limit of 262144",
        "out_features: `0`",
        "input_stride_factor: `1025`",
    ]);
}
