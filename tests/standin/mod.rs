//! Stand-ins for the vendors' libraries, built by `build.sh`. `core/standin.h` says what they do,
//! and lists the faults that a test can inject.

pub mod cann;
pub mod nvidia;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

/// As the core numbers them.
pub const OPS: [&str; 7] = [
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "all_to_all",
    "broadcast",
    "reduce",
    "send_recv",
];

/// The virtual time of one collective on one rank.
pub fn duration_us(op: &str, ranks: u64, rank: u64, message_bytes: u64) -> f64 {
    let op = OPS.iter().position(|&known| known == op).unwrap() as u64;
    let own = if rank == 1 { 700 } else { 10 * rank };
    (5000 + 1000 * op + 100 * ranks + message_bytes / 8 + own) as f64 / 1e3
}

/// The virtual time of one collective on its slowest rank.
pub fn slowest_us(op: &str, ranks: u64, message_bytes: u64) -> f64 {
    (0..ranks).map(|rank| duration_us(op, ranks, rank, message_bytes)).fold(0.0, f64::max)
}

/// The output of `build.sh`. The script runs only if `tests/standin` has changed since the last
/// build.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/standin");
    let headers = std::env::var_os("COLLPLAN_VENDOR_INCLUDE");
    let name = if headers.is_some() { "standins-with-headers" } else { "standins" };
    let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let lock = File::create(out.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    // The libraries hold the absolute path of the core, so a moved build is out of date too.
    let (stamp, inputs) =
        (out.join("inputs"), format!("{:?}", (last_change(&sources), headers, &out)));
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&inputs) {
        let _ = fs::remove_dir_all(&out);
        let ended = Command::new(sources.join("build.sh")).arg(&out).output().unwrap();
        assert!(ended.status.success(), "build.sh: {}", String::from_utf8_lossy(&ended.stderr));
        fs::write(stamp, inputs).unwrap();
    }
    out
});

pub fn folder() -> &'static Path {
    &BUILT
}

fn last_change(path: &Path) -> SystemTime {
    let inside = fs::read_dir(path).into_iter().flatten();
    let own = path.metadata().unwrap().modified().unwrap();
    inside.map(|entry| last_change(&entry.unwrap().path())).fold(own, SystemTime::max)
}

#[test]
fn each_env_file_makes_its_back_end_ready() {
    for (file, backend) in [("nvidia.env", "nccl"), ("cann.env", "hccl")] {
        let sandbox = crate::support::Sandbox::new();
        let mut shell = sandbox.program("bash");
        shell.args(["-uc", r#"source "$0" && exec "$1" doctor --json"#]);
        shell.arg(BUILT.join(file)).arg(env!("CARGO_BIN_EXE_collplan"));
        let found = sandbox.ended(shell.output().unwrap()).exits(0).json();
        let mut backends = found["backends"].as_array().unwrap().iter();
        assert_eq!(backends.find(|one| one["backend"] == backend).unwrap()["status"], "ready");
    }
}
