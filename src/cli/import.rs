//! `collplan import`: a run from the output of other benchmarks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use sha2::{Digest, Sha256};

use super::{Global, export, output, plan_file, show};
use crate::error::{Error, Exit, Result};
use crate::export::provenance::RowOrigins;
use crate::import::{self, CaseFlags, Importer};
use crate::model::{Dtype, Op, Word, hcom, text};
use crate::plan::{Overheads, limits};
use crate::report;
use crate::store::{ImportOrigin, ImportedFile, Manifest, Schedule, Writer};

/// Make a run from the output of nccl-tests, rccl-tests, OSU, IMB or hccl_test, or from hcom tables
#[derive(Args)]
#[command(
    after_help = "Examples:\n  collplan import all_reduce-*.log --name dgx --label before\n  \
                        collplan import hccl.log --op all_reduce --num-devices 8 --dtype f32"
)]
pub struct ImportArgs {
    /// Logs, JSON files or tables; a folder stands for the files in it
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The run's name [default: that of the file or folder, or `import` for several]
    #[arg(long, value_name = "N", value_parser = text::check_name)]
    name: Option<String>,
    /// A name to find the run by
    #[arg(long, value_name = "TEXT", value_parser = crate::store::Runs::check_label)]
    label: Option<String>,
    /// The op, for files that do not state it
    #[arg(long, value_parser = Op::parse)]
    op: Option<Op>,
    /// The rank count, for files that do not state it
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::RANKS)))]
    num_devices: Option<u32>,
    /// The element type, for files that do not state it
    #[arg(long, value_name = "T", value_parser = Dtype::parse)]
    dtype: Option<Dtype>,
    /// The dispatch overhead in hcom tables that have no provenance.toml, or `none`
    #[arg(long, value_name = "FILE")]
    overhead: Option<PathBuf>,
}

impl ImportArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let overhead = match self.overhead.as_deref() {
            Some(none) if none.as_os_str().eq_ignore_ascii_case("none") => {
                Some(Overheads::default())
            }
            file => file.map(export::read_overheads).transpose()?,
        };
        let flags = CaseFlags { op: self.op, num_devices: self.num_devices, dtype: self.dtype };
        let mut importer = Importer::new(flags, overhead.as_ref());
        let (mut files, mut copies, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_with = HashMap::new();
        for path in self.paths()? {
            let file = match add_file(&mut importer, &path) {
                Ok(file) => file,
                Err(error) if self.files.contains(&path) => return Err(error),
                Err(error) => {
                    left_out.push(error.to_string());
                    continue;
                }
            };
            importer.check_size()?;
            if let Some(first) = first_with.insert(file.sha256.clone(), file.path.clone()) {
                let path = &file.path;
                copies.push(format!(
                    "{path} has the same content as {first}; a copy hides how much runs differ"
                ));
            }
            files.push(file);
        }
        if files.is_empty() {
            let causes = left_out.iter().map(|cause| format!("\n  {}", text::one_line(cause)));
            return Err(Error::Input(format!("no file can be imported{}", text::join(causes, ""))));
        }
        let import = importer.finish()?;

        let hash = import.hash();
        let manifest = Manifest {
            variants: import.variants,
            label: self.label.as_deref().map(text::one_line).filter(|label| !label.is_empty()),
            import: Some(ImportOrigin {
                files,
                overhead: import.subtracted.overhead,
                overhead_is_partial: import.subtracted.is_partial,
                groups: import.groups,
            }),
            ..Manifest::new(&self.name(), hash, import.stacks, import.replicates)
        };
        let cases = import.cases.into_iter().map(|case| (case, Schedule::default())).collect();
        let mut writer = Writer::create(&global.runs_dir, manifest, &[], cases)?;
        let left_out = left_out.into_iter().map(|cause| format!("left out a file: {cause}"));
        for warning in left_out.chain(import.warnings).chain(copies) {
            let warning = text::one_line(&warning);
            output::warn(&warning);
            writer.warn(warning);
        }
        writer.append(&import.outcomes)?;
        let mut run = writer.finish()?;
        let summary = run.summary()?;
        report::rebuild(&run, &summary)?;
        if !global.json {
            // They were just printed to standard error.
            run.manifest.warnings.clear();
        }
        show::print_briefly(&run, &summary, None, global)?;
        Ok(Exit::Done)
    }

    fn name(&self) -> String {
        let stem = match &self.files[..] {
            [only] => only.file_stem().map(|stem| stem.to_string_lossy()),
            _ => None,
        };
        let stem = stem.filter(|stem| stem.contains(|c: char| c.is_ascii_alphanumeric()));
        self.name.clone().unwrap_or_else(|| text::mend_name(stem.as_deref().unwrap_or("import")))
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for path in &self.files {
            if path.is_dir() {
                paths.extend(files_in(path).map_err(|error| Error::reading(path, error))?);
            } else {
                paths.push(path.clone());
            }
        }
        paths.retain(|path| !path.ends_with(hcom::PROVENANCE_FILE));
        if paths.is_empty() {
            return Err(Error::reading(&self.files[0], "it holds no log or table"));
        }
        Ok(paths)
    }
}

fn add_file(importer: &mut Importer, path: &Path) -> Result<ImportedFile> {
    if path.is_dir() {
        return Err(Error::reading(path, "it is a folder inside a folder; name it to import it"));
    }
    let bytes = plan_file::read_bytes(path, import::limits::FILE_BYTES)?;
    let origins = || RowOrigins::read(path.parent().unwrap_or(path));
    let formats = importer.add(path, &bytes, origins)?.into_iter().map(String::from).collect();
    let sha256 = hex::encode(Sha256::digest(&bytes));
    Ok(ImportedFile { path: path.display().to_string(), sha256, formats })
}

/// Without hidden files, and without pipes and devices, which could block.
fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut files: Vec<_> = entries.collect::<std::io::Result<_>>()?;
    files.retain(|path| (path.is_file() || path.is_dir()) && !name(path).starts_with('.'));
    files.sort();
    Ok(files)
}
