//! `run --baseline`. The upgrade tests have it find a regression.

use super::*;
use crate::support::*;

#[test]
fn a_baseline_that_cannot_serve_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(SMALL, &["--baseline", "latest"]).exits(2).says(&["--baseline: no run"]);
    assert!(sandbox.runs().is_empty());
    imported(&sandbox, "log", 1, steady);
    sandbox.run(SMALL, &["--baseline", "log"]).exits(2).says(&["`dtype` (old: f32; new: bf16)"]);
    sandbox.run(SMALL, &["--baseline", "log:fast"]).exits(2).says(&["no variant `fast`"]);
    assert_eq!(sandbox.runs().len(), 1);

    let cut = sandbox.run(SMALL, &[]).exits(0).run_dir();
    interrupt(&cut, is_first_replicate);
    let before = cut.files();
    sandbox
        .run(SMALL, &["--resume", "--baseline", "latest"])
        .exits(2)
        .says(&["--resume continues"]);
    assert_eq!(cut.files(), before);
}
