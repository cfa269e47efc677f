//! `[[collective]]` in a plan.

use serde_json::{Value, json};

use super::*;

const CALL: &str = "[[collective]]\nop = 'reduce_scatter'\nbytes = '8K'\nnum_devices = 4\n";

fn planned(plan: &str, flags: &str) -> Ended {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", plan);
    line(&sandbox, &format!("plan plan.toml --json {flags}"))
}

fn sizes(plan: &Value) -> Vec<f64> {
    plan["cases"].as_array().unwrap().iter().map(|case| figure(&case["message_bytes"])).collect()
}

#[test]
fn a_call_is_one_case_that_it_shares_with_the_sweeps() {
    let alone = planned(&format!("dtype = 'f32'\n{CALL}per_step = 2.5"), "").exits(0).json();
    assert_eq!(sizes(&alone), [2048.0]);
    let call = &alone["collectives"][0];
    let fields = ["op", "dtype", "num_devices", "input_bytes", "per_step"].map(|key| &call[key]);
    assert_eq!(json!(fields), json!(["reduce_scatter", "f32", 4, 8192, 2.5]));

    let sweep = "ops = 'reduce_scatter'\nnum_devices = 4\nbytes_grid = ['1K', '2K']\n";
    let both = planned(&format!("{sweep}{CALL}per_step = 1"), "").exits(0).json();
    assert_eq!(sizes(&both), [1024.0, 2048.0]);
    assert_eq!(both["plan_hash"], planned(sweep, "").exits(0).json()["plan_hash"]);
}

#[test]
fn weights_are_not_in_the_hash_but_the_case_is() {
    let hash = |keys: &str, flags| {
        planned(&format!("{CALL}{keys}"), flags).exits(0).json()["plan_hash"].clone()
    };
    assert_eq!(hash("per_step = 1", ""), hash("per_step = 9\nname = 'grads'\ntraced_us = 4", ""));
    assert_ne!(hash("per_step = 1", ""), hash("per_step = 1\ndtype = 'f32'", ""));
    assert_eq!(
        hash("per_step = 1\ndtype = 'f16'", "--set dtype=f32"),
        hash("per_step = 1\ndtype = 'f32'", "")
    );
}

#[test]
fn a_table_that_is_not_one_call_is_refused() {
    for (plan, cause) in [
        (CALL.to_owned(), "no `per_step`"),
        (format!("{CALL}per_step = 0"), "above 0"),
        (format!("{CALL}per_step = 1\nbytes_grid = 4"), "bytes_grid"),
        (format!("dtype = ['f32', 'f16']\n{CALL}per_step = 1"), "`dtype` has several values"),
        (format!("{}per_step = 1", CALL.replace("bytes = '8K'\n", "")), "no `bytes`"),
        (
            format!("{}per_step = 1", CALL.replace("num_devices = 4\n", "")),
            "`num_devices` is missing",
        ),
        (format!("{}per_step = 1", CALL.replace("reduce_scatter", "projection")), "projection"),
    ] {
        planned(&plan, "").exits(2).says(&[cause]);
    }
}
