//! `COLLPLAN_LOG`.

use super::SMALL;
use crate::support::*;

#[test]
fn the_debug_log_names_probes_launches_and_phases_and_is_off_by_default() {
    let logged = |level: &str| Sandbox::new().with("COLLPLAN_LOG", level).run(SMALL, &["--json"]);
    let ended = logged("debug").exits(0);
    assert_has(&ended.stderr, &["probed host", "launch 2", "sampling", "took=", "shutdown"]);
    assert!(serde_json::from_str::<serde_json::Value>(&ended.stdout).is_ok());
    assert!(!logged("").exits(0).stderr.contains("took="));
    logged("loud").exits(2).says(&["COLLPLAN_LOG is `loud`"]);
}
