//! How often `diff` is wrong on real launches, and how its time grows. docs/diff.md has the
//! figures. `COLLPLAN` names another binary to measure.

mod rates;
mod scale;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

const USAGE: &str = "cargo bench --bench diff -- WHAT
  repeats FOLDER FACTOR [IMPORT FLAGS]  false alarms among logs of one setup, and slowdowns found
  scale                                 the time for 10,000 and 100,000 cases";

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let bench = Bench { folder: tempfile::tempdir().unwrap() };
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["repeats", folder, factor, ref flags @ ..] => {
            rates::repeats(&bench, folder.as_ref(), factor.parse().expect("a factor"), flags);
        }
        ["scale"] => scale::times(&bench),
        _ => println!("{USAGE}"),
    }
}

/// A folder of runs that lasts as long as the benchmark.
struct Bench {
    folder: tempfile::TempDir,
}

impl Bench {
    /// Standard output.
    fn collplan(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        let binary = std::env::var_os("COLLPLAN").unwrap_or(env!("CARGO_BIN_EXE_collplan").into());
        let mut command = Command::new(binary);
        let output = command.args(arguments).arg("--runs-dir").arg(self.folder.path()).output();
        let output = output.expect("collplan starts");
        assert!(
            output.status.success(),
            "{command:?}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// The directory that a `run` or an `import` makes.
    fn make_run(&self, arguments: &[&str]) -> PathBuf {
        self.collplan(arguments).lines().last().unwrap().into()
    }

    /// The same in a folder of its own, so that no diff takes other runs as its history.
    fn make_lone_run(&self, arguments: &[&str]) -> PathBuf {
        let run = self.make_run(arguments);
        let folder = tempfile::Builder::new().prefix(".").tempdir_in(&self.folder).unwrap().keep();
        let moved = folder.join(run.file_name().unwrap());
        std::fs::rename(run, &moved).unwrap();
        moved
    }

    fn diff(&self, runs: [&Path; 2], flags: &[&str]) -> String {
        let [old, new] = runs.map(|run| run.to_str().unwrap());
        self.collplan([&["diff", old, new, "--fail-on", "none"], flags].concat())
    }
}

/// Rewrites a table of a run. `edit` gets the rows and the place of each of the `columns`.
fn edit_table<const N: usize>(
    path: &Path,
    columns: [&str; N],
    edit: impl FnOnce(&mut Vec<Vec<String>>, [usize; N]),
) {
    let mut reader = csv::Reader::from_path(path).unwrap();
    let header = reader.headers().unwrap().clone();
    let mut rows = Vec::from_iter(reader.deserialize().map(Result::unwrap));
    edit(&mut rows, columns.map(|name| header.iter().position(|found| found == name).unwrap()));
    let mut writer = csv::Writer::from_path(path).unwrap();
    writer.write_record(&header).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
}
