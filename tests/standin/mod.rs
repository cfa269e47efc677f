//! Builds stand-ins for the vendors' libraries. `core/standin.h` says what they do, and lists the
//! faults that a test can inject.

pub mod cann;
pub mod nvidia;

use std::ffi::OsString;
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

/// A path under `tests/standin`.
pub fn source(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/standin").join(relative)
}

/// The folders of the vendors' real headers, as in `PATH`, where they are given.
pub fn vendor_include() -> Option<OsString> {
    std::env::var_os("COLLPLAN_VENDOR_INCLUDE")
}

/// The folder of that name, which `fill` fills unless it has done so since `tests/standin` last
/// changed.
pub fn built(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
    fs::create_dir_all(&root).unwrap();
    let (folder, stamp) = (root.join(name), root.join(format!("{name}.stamp")));
    let lock = File::create(root.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    let inputs = format!("{:?} {:?}", last_change(&source("")), vendor_include());
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&inputs) {
        let _ = (fs::remove_file(&stamp), fs::remove_dir_all(&folder));
        fs::create_dir(&folder).unwrap();
        fill(&folder);
        fs::write(stamp, inputs).unwrap();
    }
    folder
}

fn last_change(path: &Path) -> SystemTime {
    let inside = fs::read_dir(path).into_iter().flatten();
    let own = path.metadata().unwrap().modified().unwrap();
    inside.map(|entry| last_change(&entry.unwrap().path())).fold(own, SystemTime::max)
}

/// The core as a shared library, so that all stand-ins in a process have one device.
static CORE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = built("core", |folder| {
        let files = fs::read_dir(source("core")).unwrap().map(|entry| entry.unwrap().path());
        let sources = files.filter(|path| path.extension().is_some_and(|ending| ending == "c"));
        run(cc(&folder.join("libstandin.so")).args(["-O2", "-shared"]).args(sources));
    });
    folder.join("libstandin.so")
});

fn cc(output: &Path) -> Command {
    let mut command = Command::new("cc");
    command.args(["-fPIC", "-Wall", "-I"]).arg(source("core")).arg("-o").arg(output);
    command
}

/// Compiles `sources`, under `tests/standin`, and links them with the core. Pass `-shared` for a
/// library. With the vendors' headers at hand, `VENDOR_HEADERS` is defined and warnings are errors.
pub fn compile(output: &Path, sources: &[&str], flags: &[&str]) {
    let mut command = cc(output);
    if let Some(include) = vendor_include() {
        command.args(["-DVENDOR_HEADERS", "-Werror"]);
        for folder in std::env::split_paths(&include) {
            command.arg("-isystem").arg(folder);
        }
    }
    run(command.args(sources.iter().map(|name| source(name))).args(flags).arg(&*CORE));
}

fn run(command: &mut Command) {
    let output = command.output().expect("the tests need a C compiler named cc");
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
}
