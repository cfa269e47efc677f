//! Files that give no plan.

use serde_json::json;

use super::*;

#[test]
fn each_bad_file_is_refused_with_its_cause_and_no_plan_is_written() {
    let good = kineto(0, 2, &[all_reduce(1.0, 4)]);
    let packed = gzip(good.as_bytes());
    let no_shapes = kineto(0, 2, &[event("cpu_op", "c10d::allreduce_", 1.0, 1.0, json!({}))]);
    let endless = [gzip(b"{\"traceEvents\": ["), gzip(&[b' '; 1 << 20]).repeat(200)].concat();
    let huge_group = kineto(0, 4_000_000_000, &[all_reduce(1.0, 4)]);
    let files: [(&str, &[u8], &str); 13] = [
        ("empty.json", b"", "is not a trace"),
        ("cut.json", &good.as_bytes()[..good.len() / 2], "the JSON is cut off"),
        ("cut.json.gz", &packed[..packed.len() - 9], "the gzip data is cut off"),
        ("twice.json", &good.repeat(2).into_bytes(), "more follows the end of the trace"),
        ("package.json", br#"{"name": "x", "files": [1]}"#, "is not a trace"),
        ("rows.json", br#"[{"name": "x"}]"#, "is not a trace"),
        ("picture.png", b"\x89PNG\0\0", "is not a trace"),
        ("communication.json", br#"{"step1": {"collective": {}}}"#, "trace_view.json"),
        ("no-shapes.json", no_shapes.as_bytes(), "record_shapes=True"),
        ("no-calls.json", &kineto(0, 2, &[step_mark(1)]).into_bytes(), "has no collective calls"),
        ("init.log", b"n:1:1 [0] NCCL INFO Init COMPLETE\n", "NCCL_DEBUG_SUBSYS=COLL"),
        ("endless.json.gz", &endless, "expands more than 200 times"),
        ("huge.json", huge_group.as_bytes(), "limit"),
    ];
    let sandbox = Sandbox::new();
    for (name, content, cause) in files {
        sandbox.write(name, content);
        line(&sandbox, &format!("init job.toml --from-trace {name}")).exits(2).says(&[cause]);
        assert!(!sandbox.path("job.toml").exists(), "{name}");
    }
}

#[test]
fn wrong_arguments_are_refused_and_no_file_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("two.json", kineto(0, 2, &[all_reduce(1.0, 4)]));
    sandbox.write("four.json", kineto(1, 4, &[all_reduce(1.0, 4)]));
    sandbox.write("folder/notes.txt", "nothing");
    std::fs::File::create(sandbox.path("large.json")).unwrap().set_len(17 << 30).unwrap();
    for (arguments, cause) in [
        ("job.toml --from-trace missing.json", "cannot read missing.json"),
        ("job.toml --from-trace folder", "holds no trace"),
        ("job.toml --from-trace large.json", "over the limit of 16 GiB"),
        ("job.toml --from-trace two.json four.json", "of one job"),
        ("job.toml --from-trace two.json --world-size 8", "is of 2 ranks"),
        ("job.toml --steps 3", "--from-trace"),
        ("four.json --from-trace two.json", "exists already"),
    ] {
        line(&sandbox, &format!("init {arguments}")).exits(2).says(&[cause]);
    }
}
