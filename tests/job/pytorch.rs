//! A real PyTorch job on gloo, from its trace to its communication per step.

use std::path::Path;
use std::process::Stdio;

use super::*;

#[test]
#[ignore = "needs PyTorch"]
fn a_traced_job_becomes_a_plan_that_runs() {
    let tools = std::env::var_os("COLLPLAN_CLUSTER_TOOLS").expect("COLLPLAN_CLUSTER_TOOLS is set");
    let python = Path::new(&tools).join("torch/bin/python");
    let sandbox = Sandbox::new().with("GLOO_SOCKET_IFNAME", "lo");
    let ranks = ["0", "1"].map(|rank| {
        let mut command = sandbox.program(&python);
        command.arg(shipped("tests/job/train.py")).arg("traces").arg(sandbox.path("store"));
        command.args([rank, "2"]).stderr(Stdio::piped()).spawn().unwrap()
    });
    ranks
        .into_iter()
        .for_each(|rank| drop(sandbox.ended(rank.wait_with_output().unwrap()).exits(0)));

    let plan = JobPlan::init(&sandbox, "traces");
    let expected = [
        "all_gather f16 2 1000 x1",
        "all_gather f32 2 280 x1",
        "all_reduce f32 2 8320 x1",
        "all_reduce f64 2 8 x1",
        "all_to_all f32 2 120 x1",
        "barrier - 2 0 x1",
        "broadcast i64 2 720 x1",
        "gather f32 2 240 x1",
        "reduce_scatter f32 2 2400 x1",
        "reduce_scatter f32 2 320 x1",
        "scatter f32 2 480 x1",
        "send_recv u8 2 130 x1",
    ];
    assert_eq!(plan.calls(), expected);

    for backend in
        ["--backend host".into(), format!("--backend torch --set python={}", python.display())]
    {
        let run = line(&sandbox, &format!("run job.toml --set replicates=2 --json {backend}"));
        let run = run.exits(0).json();
        let cases = run["cases"].as_array().unwrap();
        assert!(cases.len() == expected.len() && cases.iter().all(|case| case["status"] == "ok"));
        assert_eq!(run["step"]["at_least"], false);
        assert_close(
            figure(&run["step"]["us"]),
            cases.iter().map(|case| figure(&case["median_us"])).sum(),
        );
    }
}
