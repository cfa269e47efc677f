//! Finds the traces among files and folders, and reads each with the reader that it needs.

use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use super::ascend::AscendMetadata;
use super::record::RankTrace;
use super::{chrome, input, limits, nccl_log};
use crate::error::{Error, Result};
use crate::model::pattern;

const HEAD_BYTES: u64 = 64 << 10;

pub const HOW_TO_RECORD_ON_ASCEND: &str = "record the job with torch_npu.profiler at \
    profiler_level Level1 and export_type \"text\", and give its trace_view.json, whose hcom_ \
    events have a count";

/// Shows `visit` the trace of each file, and of each file in a folder that is one.
pub fn each_trace(
    paths: &[PathBuf],
    mut visit: impl FnMut(&Path, RankTrace) -> Result<()>,
) -> Result<()> {
    for path in paths {
        let files = if path.is_dir() { candidates(path)? } else { vec![path.clone()] };
        let mut has_trace = false;
        for file in &files {
            if let Some(trace) = read(file).map_err(|error| Error::reading(file, error))? {
                has_trace = true;
                visit(file, trace)?;
            }
        }
        if !has_trace {
            return Err(no_trace(path, &files));
        }
    }
    Ok(())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn no_trace(path: &Path, files: &[PathBuf]) -> Error {
    let of_ascend = pattern!(r"^(communication.*\.json|kernel_details|op_summary|ascend_.*\.db)");
    let cause = if files.iter().any(|file| of_ascend.is_match(&name(file))) {
        format!("has no sizes of calls that collplan can read; {HOW_TO_RECORD_ON_ASCEND}")
    } else {
        format!(
            "{} trace; collplan reads the JSON of torch.profiler, Ascend's trace_view.json and \
             NCCL logs, each plain or gzipped, but not inside an archive",
            if path.is_dir() { "holds no" } else { "is not a" }
        )
    };
    Error::Input(format!("{} {cause}", path.display()))
}

/// The files below a folder that may be traces, with rank 2 before rank 10.
fn candidates(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders, mut count) = (Vec::new(), vec![folder.to_owned()], 0);
    while let Some(next) = folders.pop() {
        for entry in std::fs::read_dir(&next).map_err(|error| Error::reading(&next, error))? {
            let path = entry.map_err(|error| Error::reading(&next, error))?.path();
            count += 1;
            if count > limits::FOLDER_ENTRIES {
                let cause =
                    format!("it has over {} files; name the traces", limits::FOLDER_ENTRIES);
                return Err(Error::reading(folder, cause));
            }
            if name(&path).starts_with('.') {
                continue;
            }
            if path.is_file() {
                files.push(path);
            } else if path.is_dir() && !path.is_symlink() {
                folders.push(path);
            }
        }
    }
    // A profiler's folder holds the same calls in several files, and a job's folder a log too.
    let preferred = [
        pattern!(r"^trace_view.*\.json(\.gz)?$"),
        pattern!(r"^msprof_[0-9]+\.json(\.gz)?$"),
        pattern!(r"(trace|kineto|rank).*\.json(\.gz)?$"),
    ];
    if let Some(kind) =
        preferred.iter().find(|it| files.iter().any(|file| it.is_match(&name(file))))
    {
        files.retain(|file| kind.is_match(&name(file)));
    }
    files.sort_by_cached_key(|path| {
        let padded = |digits: &regex::Captures| format!("{:0>24}", &digits[0]);
        pattern!("[0-9]+").replace_all(&path.to_string_lossy(), padded).into_owned()
    });
    Ok(files)
}

/// `None` for a file that is not a trace.
fn read(path: &Path) -> io::Result<Option<RankTrace>> {
    let (mut rest, mut head) = (input::open(path)?, Vec::new());
    rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let text = String::from_utf8_lossy(&head);
    let is_log = text.contains(nccl_log::MARK);
    // A log may start with a bracket too, as in "[rank0]:".
    let is_json = !is_log && pattern!(r#"^\s*(\{\s*("|\}|$)|\[\s*([{\]]|$))"#).is_match(&text);
    let is_binary = !is_log && head.contains(&0);
    let whole = Cursor::new(head).chain(rest);
    if is_json {
        chrome::read(whole, &ascend_metadata(path)?)
    } else if is_binary {
        Ok(None)
    } else {
        nccl_log::read(BufReader::with_capacity(HEAD_BYTES as usize, whole))
    }
}

/// It lies beside ASCEND_PROFILER_OUTPUT, or beside a trace that was copied with it.
fn ascend_metadata(trace: &Path) -> io::Result<AscendMetadata> {
    let folders = trace.ancestors().skip(1).take(2);
    let names = ["profiler_metadata.json", "profiler_metadata.json.gz"];
    let mut paths = folders.flat_map(|folder| names.map(|name| folder.join(name)));
    let Some(path) = paths.find(|path| path.is_file()) else {
        return Ok(AscendMetadata::default());
    };
    let reader = BufReader::new(input::open(&path)?.take(limits::ITEM_BYTES as u64));
    serde_json::from_reader(reader)
        .map_err(|error| io::Error::other(format!("{} is damaged: {error}", path.display())))
}
