//! `history`.

use super::*;
use crate::support::*;

#[test]
fn each_run_has_a_line_with_its_change_since_the_last_sound_one() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "=first|", 3, steady);
    imported(&sandbox, "same", 3, steady);
    interrupt(&imported(&sandbox, "cut", 3, steady), |_| false);
    imported_as(&sandbox, &["--name", "osu-other", "--num-devices", "2"], 1, steady);
    imported(&sandbox, "slow", 3, bump);

    let text = sandbox.collplan(&["history", "osu", "--out", "trend"]).exits(0).stdout;
    assert_eq!(text.lines().count(), 5, "{text}");
    assert_has(&text, &["interrupted", "0/12", "regression since run 2"]);
    let out = RunDir(sandbox.path("trend"));
    assert_has(&out.text("history.md"), &["| =first\\| |", "regression since run 2"]);
    let rows = out.rows("history.csv");
    assert_eq!(column(&rows, "label"), ["'=first|", "same", "cut", "slow"]);
    assert_eq!(column(&rows, "verdict"), ["", "unchanged", "inconclusive", "regression"]);
    assert!((13.5..15.5).contains(&number(&rows[3], "change_percent")), "a third of x1.5");

    let one = sandbox.collplan(&["history", "osu", "--where", "message_bytes=16K", "--json"]);
    let runs = &one.exits(0).json()["runs"];
    let rounded =
        |run: usize| (runs[run]["latency_floor_us"].as_f64().unwrap() / 5.0).round() * 5.0;
    assert_eq!([0, 1, 3].map(rounded), [50.0, 50.0, 75.0]);
}

#[test]
fn a_damaged_run_is_named_and_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    let runs = ["a", "b", "c", "d", "e"].map(|label| imported(&sandbox, label, 2, steady));
    runs[1].edit("manifest.toml", |_| "<<<<<<< HEAD".into());
    runs[2].edit("cases.csv", |text| text[..text.len() / 2].into());
    runs[3].edit("replicates.csv", |text| text + "torn");
    let said = ["manifest.toml is damaged", "cases.csv is damaged", "replicates.csv has changed"];
    let history = sandbox.collplan(&["history", "osu", "--json"]).exits(0).says(&said).json();
    let labels =
        history["runs"].as_array().unwrap().iter().map(|run| run["label"].as_str().unwrap());
    assert_eq!(Vec::from_iter(labels), ["a", "d", "e"]);
    assert_eq!(history["runs"][2]["compared_with"], 1);
}

#[test]
fn a_name_or_a_selection_with_nothing_behind_it_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.collplan(&["history", "osu"]).exits(2).says(&["--runs-dir"]);
    imported(&sandbox, "any", 1, steady);
    sandbox.collplan(&["history", "osy"]).exits(2).says(&["did you mean `osu`"]);
    sandbox.collplan(&["history", "osu", "--where", "op=reduce"]).exits(2).says(&["op=reduce"]);
}
