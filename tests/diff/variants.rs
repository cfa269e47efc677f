//! Runs with variants, on the stand-in CANN.

use serde_json::json;

use super::upgrade::{PLAN, ascend};
use super::*;

const SLOW: &str = "slow,op=all_gather,from=16384,factor=2";

fn with_variants(buffer: u32) -> String {
    format!(
        "{PLAN}[[variant]]\nname = 'stock'\n\
         [[variant]]\nname = 'tuned'\nenv = {{ HCCL_BUFFSIZE = {buffer}, STANDIN_FAULT = '{SLOW}' }}\n"
    )
}

#[test]
fn two_variants_of_one_run_differ_in_what_they_set() {
    let (_cann, sandbox) = ascend();
    sandbox.run(PLAN, &["--quick", "--label", "plain"]).exits(0);
    sandbox.run(&with_variants(400), &["--quick"]).exits(0);
    for old in ["latest:stock", "plain"] {
        let diff = sandbox.collplan(&["diff", old, "latest:tuned", "--json"]).exits(1).json();
        assert_eq!(findings(&diff), ["regression sizes all_gather 16384..262144"]);
        let changes = json!([
            { "key": "HCCL_BUFFSIZE", "old": null, "new": "400" },
            { "key": "STANDIN_FAULT", "old": null, "new": SLOW },
        ]);
        assert_eq!((&diff["stack_changes"], &diff["cautions"]), (&changes, &json!([])));
    }
    let mismatch = ["`variant` (old: default; new: stock, tuned)", "RUN:VARIANT"];
    sandbox.collplan(&["diff", "plain", "latest"]).exits(2).says(&mismatch);
}

#[test]
fn the_variants_of_two_runs_pair_by_name() {
    let (cann, sandbox) = ascend();
    sandbox.run(&with_variants(400), &["--quick", "--label", "before"]).exits(0);
    cann.set_version("driver", "26.0.0");
    sandbox.run(&with_variants(800), &["--quick"]).exits(0);
    let keys = |flags: &[&str]| {
        let diff = sandbox.collplan(&[&["diff", "before", "latest", "--json"], flags].concat());
        let diff = diff.exits(0).json();
        assert_eq!(diff["verdict"], "unchanged");
        Value::from_iter(diff["stack_changes"].as_array().unwrap().iter().map(|c| c["key"].clone()))
    };
    assert_eq!(keys(&[]), json!(["driver", "HCCL_BUFFSIZE of tuned"]));
    assert_eq!(keys(&["--where", "variant=stock"]), json!(["driver"]));
}
