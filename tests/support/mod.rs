//! Drives the real binary in a folder of its own, and reads what it writes.

pub mod coverage;
pub mod processes;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub type Row = BTreeMap<String, String>;

/// An empty working folder, and the variables that every command in it gets.
pub struct Sandbox {
    folder: tempfile::TempDir,
    variables: BTreeMap<String, std::ffi::OsString>,
}

/// A command that has ended.
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    folder: PathBuf,
}

/// A run directory.
pub struct RunDir(pub PathBuf);

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: BTreeMap::new() }
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.set(name, value);
        self
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.insert(name.into(), value.as_ref().into());
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Any program, in this folder. It inherits only `PATH`, so no setting of the machine counts.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).envs(&self.variables);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_collplan"));
        command.args(arguments);
        command
    }

    pub fn collplan(&self, arguments: &[&str]) -> Ended {
        self.ended(self.command(arguments).output().unwrap())
    }

    pub fn ended(&self, output: Output) -> Ended {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended { code: output.status.code(), stdout, stderr, folder: self.folder.path().into() }
    }

    /// Runs git here, as an author with no settings of their own.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(arguments);
        self.ended(git.output().unwrap()).exits(0).stdout.trim().into()
    }

    /// Runs collplan under a shell's `ulimit` option, such as `-f 100`.
    pub fn limited(&self, limit: &str, arguments: &[&str]) -> Ended {
        let mut shell = self.program("sh");
        shell.args([
            "-c",
            &format!("ulimit {limit} && exec \"$0\" \"$@\""),
            env!("CARGO_BIN_EXE_collplan"),
        ]);
        self.ended(shell.args(arguments).output().unwrap())
    }

    /// Writes `plan.toml` and runs it.
    pub fn run(&self, plan: &str, flags: &[&str]) -> Ended {
        self.write("plan.toml", plan);
        self.collplan(&[&["run", "plan.toml"], flags].concat())
    }

    /// The directories in `runs`, by name.
    pub fn runs(&self) -> Vec<RunDir> {
        let mut paths: Vec<_> = fs::read_dir(self.path("runs"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.retain(|path| !path.file_name().unwrap().as_encoded_bytes().starts_with(b"."));
        paths.sort();
        paths.into_iter().map(RunDir).collect()
    }
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// For a run that ranks nodes by real times: on a busy machine one may be suspect, which exits 1.
    #[track_caller]
    pub fn completes(self) -> Self {
        let code = i32::from(self.code == Some(1));
        self.exits(code)
    }

    /// Asserts that each text is on standard output or standard error.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        assert_has(&format!("{}\n{}", self.stdout, self.stderr), texts);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The directory that the last line of standard output names.
    #[track_caller]
    pub fn run_dir(&self) -> RunDir {
        RunDir(self.folder.join(self.stdout.lines().last().unwrap()))
    }
}

impl RunDir {
    pub fn name(&self) -> &str {
        self.0.to_str().unwrap()
    }

    #[track_caller]
    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    #[track_caller]
    pub fn manifest(&self) -> toml::Table {
        self.text("manifest.toml").parse().unwrap()
    }

    #[track_caller]
    pub fn rows(&self, file: &str) -> Vec<Row> {
        csv::Reader::from_path(self.0.join(file))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }

    /// Every file at the top of the directory, by name.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        let files = entries.filter(|entry| entry.path().is_file());
        files
            .map(|entry| {
                (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())
            })
            .collect()
    }

    /// A copy of those files in the sandbox's runs, under the same name.
    pub fn copy_into(&self, sandbox: &Sandbox) -> Self {
        let folder = format!("runs/{}", self.0.file_name().unwrap().display());
        self.files()
            .iter()
            .for_each(|(name, content)| drop(sandbox.write(&format!("{folder}/{name}"), content)));
        Self(sandbox.path(&folder))
    }

    #[track_caller]
    pub fn edit(&self, file: &str, change: impl FnOnce(String) -> String) {
        fs::write(self.0.join(file), change(self.text(file))).unwrap();
    }

    #[track_caller]
    pub fn summary(&self) -> Vec<Row> {
        self.rows("summary.csv")
    }
}

/// A file of the repository.
pub fn shipped(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).to_str().unwrap().into()
}

#[track_caller]
pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("no {column} in {row:?}"))
}

pub fn column<'a>(rows: &'a [Row], column: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[column].as_str()).collect()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-6 * expected.abs().max(1e-3),
        "{found} is not {expected}"
    );
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
