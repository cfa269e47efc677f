//! The commands around `run`.

use serde_json::json;

use super::SMALL;
use crate::support::*;

/// The tests must see the same on a machine that has accelerators.
fn without_accelerators() -> Sandbox {
    Sandbox::new().with("CUDA_VISIBLE_DEVICES", "").with("ASCEND_RT_VISIBLE_DEVICES", "")
}

#[test]
fn init_writes_a_plan_that_runs_and_never_replaces_a_file() {
    let sandbox = without_accelerators();
    sandbox.collplan(&["init"]).exits(0).says(&["collplan run plan.toml"]);
    sandbox.collplan(&["run", "plan.toml", "--quick", "--set", "samples=1"]).exits(0);
    sandbox.write("plan.toml", "mine");
    sandbox.collplan(&["init"]).exits(2).says(&["exists already"]);
    assert_eq!(std::fs::read_to_string(sandbox.path("plan.toml")).unwrap(), "mine");

    sandbox
        .collplan(&["init", "new folder/é plan.toml", "--backend", "NCCL"])
        .exits(0)
        .says(&["will not run here"]);
    sandbox
        .collplan(&["plan", "new folder/é plan.toml"])
        .exits(0)
        .says(&["plan (plan hash", "on nccl"]);
}

#[test]
fn auto_says_what_it_chose_and_a_named_back_end_never_falls_back() {
    let sandbox = without_accelerators();
    let run = sandbox
        .run(SMALL, &["--backend", "auto"])
        .exits(0)
        .says(&["auto chose host", "nccl is absent"])
        .run_dir();
    assert_has(&run.text("report.md"), &["auto chose host"]);
    sandbox
        .run(SMALL, &["--backend", "nccl", "--set", "library=/no/such/libnccl.so"])
        .exits(4)
        .says(&["tried:", "/no/such/libnccl.so"]);
    assert_eq!(sandbox.runs().len(), 1);
}

#[test]
fn doctor_reports_every_back_end() {
    let sandbox = without_accelerators();
    sandbox.collplan(&["doctor"]).exits(0).says(&["nccl: absent", "host: ready"]);
    let backends = sandbox.collplan(&["doctor", "--json"]).exits(0).json()["backends"].take();
    let host = backends.as_array().unwrap().last().unwrap();
    assert_eq!([&host["backend"], &host["status"]], ["host", "ready"]);
}

#[test]
fn plan_shows_the_matrix_for_a_described_machine() {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", "backend = 'nccl'\nops = 'all_gather'\nnum_devices = [4, 32]\ntopology_tier = 0\nbytes_grid = [8, 16, '1G']");
    let flags = ["plan", "p.toml", "--world-size", "16", "--devices-per-node", "8"];
    sandbox.collplan(&flags).exits(0).says(&[
        "ranks 0-1,8-9",
        "5.00 GiB on each rank",
        "size on disk",
        "the machine has 16",
    ]);
    let shown = sandbox.collplan(&[&flags[..], &["--json"]].concat()).exits(0).json();
    let cases = shown["cases"].as_array().unwrap();
    assert_eq!(shown["groups"], json!([{ "ranks": [0, 1, 8, 9] }]));
    assert_eq!(
        [&cases[0]["total_bytes"], &cases[0]["redop"], &cases[0]["ranks"]],
        [&json!(32), &json!(null), &json!([0, 1, 8, 9])]
    );
    assert_eq!(shown["sessions"][0]["case_ids"], json!([cases[0]["case_id"], cases[1]["case_id"]]));
    assert_eq!(shown["sessions"][1]["case_ids"], json!([cases[2]["case_id"]]));
    assert_has(shown["skipped"][2]["reason"].as_str().unwrap(), &["needs 32 ranks"]);

    let enough =
        sandbox.collplan(&["plan", "p.toml", "--devices-per-node", "8", "--json"]).exits(0).json();
    assert_eq!([&enough["skipped"], &enough["grid_shape"]], [&json!([]), &json!([4, 8])]);
    sandbox.collplan(&["plan", "p.toml", "--world-size", "12", "--devices-per-node", "8"]).exits(2);
    sandbox
        .collplan(&[&flags[..], &["--set", "grid_shape=[8,3,2]"]].concat())
        .exits(4)
        .says(&["6 or 2"]);
}

#[test]
fn the_disk_estimate_is_near_the_truth() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .run(SMALL, &["--set", "samples=100", "--set", "bytes_grid=[8,16,32,64]"])
        .exits(0)
        .run_dir();
    let actual = run.files().values().map(Vec::len).sum::<usize>() as f64;
    let shown =
        sandbox.collplan(&["plan", &format!("{}/resolved.toml", run.name()), "--json"]).json();
    assert!((0.7..1.6).contains(&(shown["disk_bytes"].as_f64().unwrap() / actual)), "{actual}");
}

#[test]
fn every_shipped_plan_is_valid_and_has_cases() {
    let plans = std::fs::read_dir(shipped("plans")).unwrap().map(|entry| entry.unwrap().path());
    let plans: Vec<_> = plans.filter(|path| path.is_file()).collect();
    assert!(!plans.is_empty());
    for plan in plans {
        let shown =
            Sandbox::new().collplan(&["plan", plan.to_str().unwrap(), "--json"]).exits(0).json();
        assert_ne!(shown["cases"], json!([]), "{plan:?}");
    }
}

#[test]
fn a_run_is_found_by_path_id_label_prefix_or_latest() {
    let sandbox = Sandbox::new();
    let make = |flags: &[&str]| {
        let made = sandbox
            .run(SMALL, &[flags, &["--runs-dir", "other", "--json"]].concat())
            .exits(0)
            .json();
        ["directory", "run_id"].map(|field| made[field].as_str().unwrap().to_owned())
    };
    let ([old, id], [new, _], [last, _]) =
        (make(&["--label", "CANN 8.1"]), make(&[]), make(&["--set", "name=smaller"]));
    let show = |run: &str| sandbox.collplan(&["--runs-dir", "other", "show", run, "--json"]);
    for (name, expected) in [
        (&*old, &old),
        (&old[6..], &old),
        ("CANN 8.1", &old),
        (&id, &new),
        ("small-", &new),
        ("latest", &last),
    ] {
        assert_eq!(show(name).exits(0).json()["directory"], **expected, "{name}");
    }
    show("sma").exits(2).says(&["could be any of"]);
    show("CANN 81").exits(2).says(&["did you mean `CANN 8.1`"]);
    sandbox.collplan(&["show", "latest"]).exits(2).says(&["holds no runs"]);
    let listed = sandbox.collplan(&["list", "--runs-dir", "other", "--json"]).exits(0).json();
    assert_eq!(
        Vec::from_iter(
            listed.as_array().unwrap().iter().map(|run| run["directory"].as_str().unwrap())
        ),
        [old, new, last]
    );
}

#[test]
fn report_rebuilds_what_is_derived_byte_for_byte() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(SMALL, &[]).exits(0).run_dir();
    let before = run.files();
    ["summary.csv", "series.csv", "report.md"]
        .iter()
        .for_each(|file| std::fs::remove_file(run.0.join(file)).unwrap());
    sandbox.collplan(&["report", "latest"]).exits(0).says(&["report.md"]);
    assert!(run.files() == before);
}
