//! Lists the runs of a folder, and finds the one that a user names.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::{MANIFEST, Manifest, REPLICATES, START};
use crate::error::{Error, Result};
use crate::model::{RunStatus, text};

pub struct Listed {
    pub directory: PathBuf,
    pub manifest: Manifest,
}

pub struct Runs {
    folder: PathBuf,
    /// Oldest first.
    pub readable: Vec<Listed>,
    /// Directories that look like runs, with why each cannot be read.
    pub unreadable: Vec<(PathBuf, Error)>,
}

/// What `previous` is counted from: a run, or a plan that is about to be run.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub name: &'a str,
    pub plan_hash: &'a str,
    pub started: DateTime<Utc>,
}

impl<'a> Before<'a> {
    pub fn run(manifest: &'a Manifest) -> Self {
        Self { name: &manifest.name, plan_hash: &manifest.plan_hash, started: manifest.started }
    }
}

impl Listed {
    pub fn directory_name(&self) -> String {
        name_of(&self.directory)
    }
}

impl Runs {
    pub const PREVIOUS: &str = "previous";

    /// Checks that a run could be found by this label.
    pub fn check_label(label: &str) -> std::result::Result<String, String> {
        match &*text::one_line(label) {
            word @ ("latest" | Self::PREVIOUS) => {
                Err(format!("`{word}` always names a run by its age; choose another label"))
            }
            _ => Ok(label.into()),
        }
    }

    /// A folder that does not exist holds no runs.
    pub fn list(folder: &Path) -> Result<Self> {
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
        };
        let mut directories: Vec<PathBuf> =
            entries.map_err(|error| Error::reading(folder, error))?;
        directories.retain(|directory| is_run(directory) && !name_of(directory).starts_with('.'));
        directories.sort();
        let mut runs = Self { folder: folder.into(), readable: Vec::new(), unreadable: Vec::new() };
        for directory in directories {
            match Manifest::read(&directory) {
                Ok(manifest) => runs.readable.push(Listed { directory, manifest }),
                Err(error) => runs.unreadable.push((directory, error)),
            }
        }
        runs.readable.sort_by_key(|run| run.manifest.started);
        Ok(runs)
    }

    /// The directory of a run: by path, `latest`, `previous`, run ID or label (its newest run), or
    /// a prefix.
    pub fn find(folder: &Path, wanted: &str) -> Result<PathBuf> {
        Self::find_beside(folder, wanted, None)
    }

    /// Without `before`, `previous` is counted from `latest`.
    pub fn find_beside(folder: &Path, wanted: &str, before: Option<Before>) -> Result<PathBuf> {
        let as_paths = [PathBuf::from(wanted), folder.join(wanted)];
        if let Some(path) = as_paths.into_iter().find(|path| is_run(path)) {
            return Ok(path);
        }
        let runs = Self::list(folder)?;
        let found = match (wanted, before) {
            (Self::PREVIOUS, Some(before)) => runs.previous(before),
            (Self::PREVIOUS, None) => runs.previous(Before::run(&runs.named("latest")?.manifest)),
            _ => runs.named(wanted),
        };
        Ok(found?.directory.clone())
    }

    /// The newest complete run of the same plan that started earlier.
    fn previous(&self, before: Before) -> Result<&Listed> {
        let Before { name, plan_hash, started } = before;
        let earlier = || {
            let newest_first = self.readable.iter().rev();
            newest_first.filter(|run| run.manifest.name == name && run.manifest.started < started)
        };
        let found = earlier().find(|Listed { manifest, .. }| {
            manifest.plan_hash == plan_hash && manifest.status == RunStatus::Complete
        });
        let (plan, second) = (format!("{name}-{plan_hash}-"), started.format(START).to_string());
        self.refuse_if_damaged_is_newer(found, |directory| {
            directory.starts_with(&plan)
                && start_in(directory).and_then(|start| start.get(..second.len())) <= Some(&second)
        })?;
        found.ok_or_else(|| {
            let nearest = earlier().next().map(|run| {
                let flaw = match run.manifest.plan_hash == plan_hash {
                    true => format!("is {}", run.manifest.status),
                    false => "has another plan".into(),
                };
                format!("; {} {flaw}, but can be named", run.directory_name())
            });
            Error::Input(format!(
                "no run `previous`: {} holds no earlier complete run of the plan {name}-{plan_hash}{}",
                self.folder.display(),
                nearest.unwrap_or_default()
            ))
        })
    }

    fn named(&self, wanted: &str) -> Result<&Listed> {
        let matching = |test: &dyn Fn(&Listed) -> bool| {
            Vec::from_iter(self.readable.iter().filter(|run| test(run)))
        };
        let label = text::one_line(wanted);
        let mut found = matching(&|run| {
            wanted == "latest"
                || run.manifest.run_id == wanted
                || run.manifest.label.as_ref() == Some(&label)
        });
        if found.is_empty() && !wanted.is_empty() {
            found = matching(&|run| run.directory_name().starts_with(wanted));
            let ids: BTreeSet<_> = found.iter().map(|run| &run.manifest.run_id).collect();
            // Beyond the ID, a prefix is part of a time, and must match exactly one directory.
            if ids.len() > 1 || (found.len() > 1 && wanted.len() > found[0].manifest.run_id.len()) {
                let names = text::join(found.iter().map(|run| run.directory_name()), "\n  ");
                return Err(Error::Input(format!(
                    "`{wanted}` could be any of these runs:\n  {names}"
                )));
            }
        }
        let newest = found.last();
        let fits = |name: &str| wanted == "latest" || name.starts_with(wanted);
        self.refuse_if_damaged_is_newer(newest.copied(), fits)?;
        newest.copied().ok_or_else(|| self.nothing_called(wanted))
    }

    /// If the run that is meant is damaged, an older one must not be taken in its place.
    fn refuse_if_damaged_is_newer(
        &self,
        chosen: Option<&Listed>,
        fits: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let chosen = chosen.map(Listed::directory_name);
        for (directory, error) in &self.unreadable {
            let name = name_of(directory);
            if fits(&name)
                && chosen.as_ref().is_none_or(|chosen| start_in(&name) > start_in(chosen))
            {
                return Err(Error::Input(format!("the newest such run cannot be read: {error}")));
            }
        }
        Ok(())
    }

    fn nothing_called(&self, wanted: &str) -> Error {
        let names = self
            .readable
            .iter()
            .flat_map(|run| std::iter::once(&run.manifest.run_id).chain(&run.manifest.label));
        let folder = self.folder.display();
        Error::Input(
            match text::nearest(wanted, names.map(String::as_str).chain(["latest", Self::PREVIOUS]))
            {
                Some(name) if !self.readable.is_empty() => {
                    format!("no run `{wanted}` in {folder}; did you mean `{name}`?")
                }
                _ => format!(
                    "no run `{wanted}`: {folder} holds no runs (--runs-dir names another folder)"
                ),
            },
        )
    }

    /// The newest run of a plan's name, for `--resume`.
    pub fn newest_of(&self, name: &str) -> Result<Option<&Listed>> {
        let newest = self.readable.iter().rfind(|run| run.manifest.name == name);
        self.refuse_if_damaged_is_newer(newest, |directory| is_of(directory, name))?;
        Ok(newest)
    }

    /// The directories of a name's runs, oldest first, then why each other one cannot be read.
    pub fn all_of(self, name: &str) -> Result<Vec<Result<PathBuf>>> {
        let readable = self.readable.iter().filter(|run| run.manifest.name == name);
        let unreadable =
            self.unreadable.into_iter().filter(|(path, _)| is_of(&name_of(path), name));
        let readable = readable.map(|run| Ok(run.directory.clone()));
        let all = Vec::from_iter(readable.chain(unreadable.map(|(_, error)| Err(error))));
        if all.is_empty() {
            let names = self.readable.iter().map(|run| run.manifest.name.as_str());
            let advice = match text::nearest(name, names) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "--runs-dir names another folder".into(),
            };
            let folder = self.folder.display();
            return Err(Error::Input(format!(
                "no run in {folder} has the name `{name}`; {advice}"
            )));
        }
        Ok(all)
    }
}

/// What follows the name in a directory's name holds two hyphens, one before each hash.
fn is_of(directory: &str, name: &str) -> bool {
    directory.rsplitn(3, '-').nth(2) == Some(name)
}

fn is_run(directory: &Path) -> bool {
    [MANIFEST, REPLICATES].iter().any(|file| directory.join(file).exists())
}

fn name_of(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The time and counter that end a directory's name, which sort as text.
fn start_in(name: &str) -> Option<&str> {
    Some(name.rsplit('-').next()?.split_once('.')?.1)
}
