//! `ops = "projection"`.

use super::BRIEF;
use crate::support::*;

#[test]
fn the_shipped_plan_compares_its_formulations_on_smaller_shapes() {
    let (sandbox, plan) = (Sandbox::new(), shipped("plans/projection.toml"));
    let planned = sandbox.collplan(&["plan", &plan, "--json"]).exits(0).json();
    assert_eq!(planned["cases"].as_array().unwrap().len(), 4);
    let memory = planned["peak_memory_bytes"].as_u64().unwrap();
    let spare_pages = 3 * 43 * 4096;
    assert_eq!(memory, 2 * (8 * 8 * 4096 + 43 * (4096 * 1024 + 2 * 8 * 1024)) + spare_pages);

    let smaller = ["layers=3", "in_features=16", "out_features=5", "replicates=1", "samples=2"];
    let mut arguments = vec!["run", &plan, "--backend", "host"];
    arguments.extend(smaller.iter().flat_map(|setting| ["--set", setting]));
    let run = sandbox.collplan(&arguments).exits(0).run_dir();
    let summary = run.summary();
    assert_eq!(column(&summary, "formulation"), ["batched", "linear", "batched", "linear"]);
    for row in &summary {
        assert_eq!([&row["status"], &row["verified"], &row["graph_nodes"]], ["ok", "true", "3"]);
        let layer_us = number(row, "median_total_us") / 300.0;
        assert!((layer_us / number(row, "median_us") - 1.0).abs() < 1e-3, "{row:?}");
        for empty in ["message_bytes", "total_bytes", "width", "algbw_gb_per_s", "busbw_gb_per_s"] {
            assert_eq!(row[empty], "", "{empty}");
        }
    }
    assert!(number(&summary[1], "speedup") > 0.0);

    let before = run.files();
    sandbox.collplan(&["report", run.name()]).exits(0);
    assert_eq!(run.files(), before);
    let resolved = format!("{}/resolved.toml", run.name());
    let again = sandbox.collplan(&["plan", &resolved, "--json"]).exits(0).json();
    assert_eq!(again["plan_hash"].as_str(), run.manifest()["plan_hash"].as_str());
}

#[test]
fn shapes_that_divide_nothing_verify_in_every_dtype() {
    let plan = "ops = 'projection'\nlayers = 2\ndtype = ['bf16', 'f16', 'f32']\n\
        [[sweep]]\ntokens = [1, 3]\nin_features = [1, 67]\nout_features = [1, 259]\ninput_stride_factor = 3\n\
        [[sweep]]\ntokens = 257\nin_features = 5\nout_features = 3\ninput_stride_factor = 1\nbench_mode = 'batch'";
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&format!("{BRIEF}{plan}"), &[]).exits(0).run_dir().summary();
    assert_eq!(column(&summary, "verified"), ["true"; 3 * 2 * 9]);
}

#[test]
fn it_shares_a_sweep_with_collectives_and_is_skipped_where_it_means_nothing() {
    let plan = "ops = ['projection', 'broadcast']\nnum_devices = [1, 2]\nbytes_grid = [64, 128]\ntokens = 1\n\
        formulation = 'linear'\nlayers = 1\nin_features = 8\nout_features = 8\n[[sweep]]\n\
        [[sweep]]\nops = 'projection'\ndtype = 'i8'\n[[sweep]]\nops = 'projection'\nsubmit = 'grouped'\n\
        [[sweep]]\nops = 'projection'\nbench_mode = 'kernel'\n\
        [[sweep]]\nops = 'projection'\nlayers = 1024\nin_features = 262144\nout_features = 262144";
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&format!("{BRIEF}{plan}"), &[]).exits(0).run_dir().summary();
    let (ok, skipped): (Vec<_>, Vec<_>) =
        summary.into_iter().partition(|row| row["status"] == "ok");
    assert_eq!((ok.len(), skipped.len()), (5, 4));
    let reasons = column(&skipped, "reason").join("\n");
    assert_has(
        &reasons,
        &["bf16, f16 or f32", "cannot be grouped", "cannot be counted", "of memory"],
    );
}
