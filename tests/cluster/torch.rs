//! The torch back end, on real PyTorch with gloo.

use rustix::process::{Pid, Signal};

use super::network::{COLLPLAN, Network, address, installed};
use crate::support::processes::{send, wait_for};
use crate::support::*;

const BRIEF: &str = "backend = 'torch'\nreplicates = 1\nsamples = 2\nwarmup = 2\ncalls = 2\n";
const OPS: &str = "ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'broadcast', \
                   'reduce', 'send_recv', 'gather', 'scatter', 'barrier']\n";

const DTYPES: &str =
    "dtype = ['bf16', 'f16', 'f32', 'f64', 'i8', 'u8', 'i32', 'i64', 'u32', 'f8e4m3']\n";

fn plan(keys: &str) -> String {
    format!("python = '{}'\n{BRIEF}{keys}", installed("torch/bin/python"))
}

#[test]
fn a_missing_or_broken_python_is_named() {
    let sandbox = Sandbox::new();
    let run = |keys| sandbox.run(&format!("{BRIEF}num_devices = 2\n{keys}"), &[]);
    run("python = 'no-such-python'").exits(4).says(&["cannot run `no-such-python`", "`python` in"]);
    run("python = 'sh'").exits(4).says(&["sh exited with code", "last output:"]);
    run("process_model = 'single'").exits(2).says(&["process_model"]);
    assert!(sandbox.runs().is_empty());
}

#[test]
#[ignore = "needs root and PyTorch"]
fn every_op_dtype_and_reduction_of_gloo_verifies_on_two_and_four_ranks() {
    let run = Network::new(1);
    let ended = run.run(
        &plan(&format!(
            "num_devices = [2, 4]\nbytes_grid = 4096\n{OPS}\
             [[sweep]]\n{DTYPES}\
             [[sweep]]\nops = 'all_reduce'\n{DTYPES}redop = ['min', 'max', 'prod', 'avg']\n\
             [[sweep]]\nin_place = true\nroot = 1\nwidth = 2\nbench_mode = 'batch'\n\
             [[sweep]]\nnum_devices = 2\nbench_mode = 'kernel'\nbytes_grid = [64, '5M']\n\
             [[sweep]]\nops = 'all_to_all'\nsplits = {{ skew = 2.0, seed = 1 }}"
        )),
        &[],
    );
    let run = ended.exits(0).run_dir();
    let on_any_backend =
        |row: &&Row| ["in place", "kernel mode"].iter().any(|it| row["reason"].contains(it));
    for row in run.summary().iter().filter(|row| !on_any_backend(row)) {
        let is_avg_of_integers = row["redop"] == "avg" && row["dtype"].starts_with(['i', 'u']);
        if is_avg_of_integers
            || row["op"] != "barrier" && ["u32", "f8e4m3"].contains(&&*row["dtype"])
        {
            assert_has(&row["reason"], &["torch's gloo has no"]);
        } else {
            assert_eq!([&row["status"], &row["verified"]], ["ok", "true"], "{row:?}");
        }
    }
    assert_has(&run.text("manifest.toml"), &["torch_backend = \"gloo\"", "\ntorch = \"2."]);
    assert_has(&run.text("report.md"), &["gloo emulates", "only in place"]);
}

#[test]
#[ignore = "needs root and PyTorch"]
fn every_op_verifies_across_two_namespaces() {
    let network = Network::new(2);
    network.sandbox.write("plan.toml", plan(&format!("num_devices = 4\nbytes_grid = 4096\n{OPS}")));
    let nodes = [0, 1].map(|node| {
        let mut command = network.on(node, &[COLLPLAN, "run", "plan.toml"]);
        command.envs([("NNODES", "2"), ("NPROC", "2"), ("COLLPLAN_TOKEN", "the same")]);
        command.env("NODE_RANK", node.to_string()).env("MASTER_ADDR", address(0));
        network.sandbox.start(command)
    });
    let [first, _] = nodes.map(|node| node.finish().exits(0));
    let run = first.run_dir();
    assert!(run.summary().iter().all(|row| row["verified"] == "true"));
    assert_has(&run.text("ranks.csv"), &[&address(0), &address(1)]);
}

fn first_child(parent: Pid) -> Option<Pid> {
    let id = parent.as_raw_nonzero();
    let children = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).ok()?;
    Pid::from_raw(children.split_whitespace().next()?.parse().ok()?)
}

#[test]
#[ignore = "needs root and PyTorch"]
fn a_killed_or_hung_rank_is_named_and_the_other_cases_are_kept() {
    for (signal, status, said) in
        [(Signal::KILL, "failed", "rank 1 during"), (Signal::STOP, "timeout", "missing: rank 1")]
    {
        let network = Network::new(1);
        let keys = "num_devices = 2\nops = 'all_reduce'\ntimeout = '5s'\n[sessions]\nlarge_threshold = 8\n\
                    [[sweep]]\nbytes_grid = [64, 256]\n[[sweep]]\nbytes_grid = 128\nsamples = 100000";
        network.sandbox.write("plan.toml", plan(keys));
        let run = network.sandbox.start(network.on(0, &[COLLPLAN, "run", "plan.toml"]));
        network.sandbox.wait_for_replicates(1);
        send(wait_for("rank 1's Python", || first_child(*run.workers().get(1)?)), signal);
        let summary = run.finish().exits(3).run_dir().summary();
        assert_eq!(column(&summary, "status"), ["ok", status, "ok"]);
        assert_has(&summary[1]["reason"], &[said]);
    }
}

#[test]
#[ignore = "needs root and PyTorch"]
fn an_exception_is_quoted_and_a_cpu_build_is_refused_beside_accelerators() {
    let mut network = Network::new(1);
    let keys = "num_devices = 2\nops = ['all_reduce', 'broadcast']\nbytes_grid = 64\n";
    network.sandbox.write(
        "faulty/sitecustomize.py",
        "import torch.distributed as d\ndef fail(*_):\n    raise KeyError('planted')\nd.broadcast = fail\n",
    );
    let faulty = network.run(&plan(&format!("{keys}env.PYTHONPATH = 'faulty'")), &[]);
    let summary = faulty.exits(3).run_dir().summary();
    assert_eq!(column(&summary, "status"), ["ok", "failed"]);
    assert_has(&summary[1]["reason"], &["KeyError: 'planted'"]);

    network
        .sandbox
        .write("absent/torch.py", "raise ModuleNotFoundError(\"No module named 'torch'\")");
    let absent = network.run(&plan(&format!("{keys}env.PYTHONPATH = 'absent'")), &[]);
    absent.exits(4).says(&["No module named 'torch'", "has PyTorch"]);

    network.sandbox.set("LD_LIBRARY_PATH", crate::standin::nvidia::current());
    network.run(&plan(keys), &[]).exits(4).says(&["NVIDIA GPUs", "torch_backend = \"gloo\""]);
    network.run(&plan(keys), &["--set", "torch_backend=gloo"]).exits(0);
}

#[test]
#[ignore = "needs root and PyTorch"]
fn dispatch_overhead_is_reported_and_exported_as_the_file_that_overhead_reads() {
    let network = Network::new(1);
    let keys = "num_devices = 2\nops = ['all_reduce', 'all_gather']\nbytes_grid = [64, 128, '1M']\n\
                variant = [{ name = 'native', backend = 'host' }, { name = 'torch' }]";
    let run = network.run(&plan(keys), &["--set", "replicates=2"]).exits(0).run_dir();
    assert_has(&run.text("report.md"), &["## Dispatch overhead", "torch over native"]);
    let export = |arguments: &str| network.sandbox.collplan(&Vec::from_iter(arguments.split(' ')));
    export("export latest --format overhead --out o.toml").exits(0).says(&["different libraries"]);
    export("export latest --format overhead --out - --where variant=torch").exits(2);
    let lines = export("export latest --format jsonl --out - --overhead o.toml").exits(0).stdout;
    let first: serde_json::Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();

    let (cases, rows) = (run.summary(), run.rows("replicates.csv"));
    let total_us = |variant: &str| -> f64 {
        let small = cases.iter().filter(|case| number(case, "message_bytes") < 1e3);
        let own = small.filter(|case| {
            case["variant"] == variant && case["op"] == first["op"].as_str().unwrap()
        });
        let own = own.flat_map(|case| rows.iter().filter(|row| row["case_id"] == case["case_id"]));
        own.map(|row| number(row, "median_us")).sum()
    };
    let expected = ((total_us("torch") - total_us("native")) / 4.0).max(0.0);
    assert!((first["dispatch_overhead_us"].as_f64().unwrap() - expected).abs() < 0.01);
}
