//! Lists the runs of a folder, and finds the one that a user names.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::{MANIFEST, Manifest, REPLICATES};
use crate::error::{Error, Result};
use crate::model::text;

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

impl Listed {
    pub fn directory_name(&self) -> String {
        name_of(&self.directory)
    }
}

impl Runs {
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

    /// The directory of a run: by path, `latest`, run ID or label (its newest run), or a prefix.
    pub fn find(folder: &Path, wanted: &str) -> Result<PathBuf> {
        let as_paths = [PathBuf::from(wanted), folder.join(wanted)];
        if let Some(path) = as_paths.into_iter().find(|path| is_run(path)) {
            return Ok(path);
        }
        Self::list(folder)?.named(wanted)
    }

    fn named(self, wanted: &str) -> Result<PathBuf> {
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
            // Beyond the ID, a prefix is part of a time, and must single out one directory.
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
        newest.map(|run| run.directory.clone()).ok_or_else(|| self.nothing_called(wanted))
    }

    /// An older run must not pass for the one that is meant just because that one is damaged.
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
        Error::Input(match text::nearest(wanted, names.map(String::as_str).chain(["latest"])) {
            Some(name) if !self.readable.is_empty() => {
                format!("no run `{wanted}` in {folder}; did you mean `{name}`?")
            }
            _ => format!(
                "no run `{wanted}`: {folder} holds no runs (--runs-dir names another folder)"
            ),
        })
    }

    /// The newest run of a plan's name, for `--resume`.
    pub fn newest_of(&self, name: &str) -> Result<Option<&Listed>> {
        let newest = self.readable.iter().rfind(|run| run.manifest.name == name);
        // What follows the name in a directory's name holds two hyphens, one before each hash.
        self.refuse_if_damaged_is_newer(newest, |directory| {
            directory.rsplitn(3, '-').nth(2) == Some(name)
        })?;
        Ok(newest)
    }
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
