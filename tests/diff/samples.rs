//! Pairs of real logs.

use std::path::Path;

use super::*;
use crate::support::*;

fn diff(pair: &str, files: [&str; 2], flags: &[&str]) -> Value {
    let (sandbox, samples) = (Sandbox::new(), std::env::var_os("COLLPLAN_SAMPLES").unwrap());
    for file in files {
        let path = Path::new(&samples).join("pairs").join(pair).join(file);
        let import = ["import", path.to_str().unwrap(), "--label", file];
        sandbox.collplan(&[&import, flags].concat()).exits(0);
    }
    sandbox.collplan(&["diff", files[0], files[1], "--json", "--fail-on", "none"]).exits(0).json()
}

#[test]
#[ignore = "needs the sample files"]
fn losing_the_fast_network_slows_every_size() {
    let files = ["a_on.log", "b_off.log"];
    let nccl = diff("alps_cxi_hook", files, &[]);
    assert_eq!(findings(&nccl), ["regression series all_reduce 8..134217728"; 2]);
    let osu = diff("osu7_cxi_hook", files, &["--num-devices", "8"]);
    assert_eq!(findings(&osu), ["regression series all_to_all 8..8388608"]);
    let back = diff("osu7_cxi_hook", [files[1], files[0]], &["--num-devices", "8"]);
    assert_eq!(findings(&back), ["improvement series all_to_all 8..8388608"]);
}

#[test]
#[ignore = "needs the sample files"]
fn roce_is_slower_than_infiniband_only_at_middle_sizes() {
    let flags = ["--num-devices", "2", "--dtype", "f32"];
    let diff = diff("osu5_ib_vs_roce", ["ib.log", "roce.log"], &flags);
    assert_eq!(findings(&diff), ["suspect sizes all_reduce 1024..8192"]);
}

/// The medians at the largest sizes halve, but one default repeat is as fast as the forced ones.
#[test]
#[ignore = "needs the sample files"]
fn three_erratic_repeats_on_one_gpu_prove_nothing() {
    let diff = diff("one_gpu_proto", ["a_default_3reps.log", "b_simple_3reps.log"], &[]);
    assert_eq!(diff["verdict"], "inconclusive");
    assert!(diff["sensitivity"]["replicates_needed"].is_null(), "more would not help");
}
