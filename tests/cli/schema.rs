//! `collplan schema`, checked on plans by an independent validator.

use std::fs;

use crate::support::*;

/// The names of the plans that the schema rejects.
fn rejected(sandbox: &Sandbox, plans: &[(String, String)]) -> Vec<String> {
    sandbox.write("schema.json", sandbox.collplan(&["schema"]).exits(0).stdout);
    let mut validator = sandbox.program("jsonschema");
    validator.args(["--output", "pretty", "schema.json"]);
    for (at, (_, plan)) in plans.iter().enumerate() {
        let plan = serde_json::to_string(&plan.parse::<toml::Table>().unwrap()).unwrap();
        validator.arg("--instance").arg(sandbox.write(&format!("{at}.json"), plan));
    }
    let ended = sandbox.ended(validator.output().expect("jsonschema is installed"));
    let is_valid = |at| {
        ended
            .stdout
            .contains(&format!("[SUCCESS]===({})", sandbox.path(&format!("{at}.json")).display()))
    };
    let rejected = plans.iter().enumerate().filter(|&(at, _)| !is_valid(at));
    rejected.map(|(_, (name, _))| name.clone()).collect()
}

#[test]
#[ignore = "needs jsonschema"]
fn every_shipped_plan_validates_as_written_and_as_resolved() {
    let sandbox = Sandbox::new();
    sandbox.collplan(&["init", "starter.toml", "--backend", "host"]).exits(0);
    let run = sandbox.run(super::SMALL, &[]).exits(0).run_dir();
    let shipped = fs::read_dir(shipped("plans")).unwrap().map(|entry| entry.unwrap().path());
    let paths = shipped.filter(|path| path.is_file());
    let paths = paths.chain([sandbox.path("starter.toml"), run.0.join("resolved.toml")]);
    let plans = paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap()));
    let plans = Vec::from_iter(plans);
    assert!(plans.len() > 8);
    assert_eq!(rejected(&sandbox, &plans), [""; 0]);
}

#[test]
#[ignore = "needs jsonschema"]
fn it_agrees_with_the_reader_on_spellings_and_on_mistakes() {
    let sound = [
        "splits = [[1, 2], [0, 4]]\nranks = [[0, 4], [2, 3]]\nroot = 1",
        "splits = ['even', [1, 2], { skew = 1.5, seed = 3 }]\nranks = [1, 5]",
        "ops = ['AllReduce', 'ncclAllGather', 'all_reduce_perf']\ndtype = 'torch.bfloat16'",
        "replicates = '3'\nin_place = [true, 'False']\ntimeout = '2 min'\nsamples = 'auto'",
        "bytes_grid = [4096, '1.5 mb', { from = '1K', to = '4K', step = 1024 }]",
        "env = { NCCL_MAX_NCHANNELS = 4 }\n[[expect]]\nop = 'allreduce'\nmax_us = 2.5",
    ];
    let mistaken = [
        "replicate = 3",
        "replicates = 0",
        "ops = 'all_reduse'",
        "ops = []",
        "dtype = 'int16'",
        "timeout = 60",
        "bytes_grid = '1,5M'",
        "bytes_grid = { from = 1, to = 8 }",
        "[[sweep]]\nbackend = 'host'",
        "[[variant]]\nbackend = 'host'",
        "[[expect]]\nop = 'reduce'",
    ];
    let sandbox = Sandbox::new();
    let plans = sound.iter().chain(&mistaken).map(|&keys| {
        let plan = format!("num_devices = 2\n{keys}");
        sandbox.write("plan.toml", &plan);
        sandbox.collplan(&["plan", "plan.toml"]).exits(if sound.contains(&keys) { 0 } else { 2 });
        (keys.to_owned(), plan)
    });
    assert_eq!(rejected(&sandbox, &Vec::from_iter(plans)), mistaken);
}
