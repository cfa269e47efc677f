//! Kernel mode on Ascend: CANN records the sessions, `msprof` exports them, and the rows of its
//! `op_summary` go back to the sessions.

mod kernels;
mod msprof;
mod recording;
mod sessions;
mod summary;
mod sys;

use std::fs::DirBuilder;
use std::mem::take;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, SystemTime};

use self::msprof::{Exported, Msprof};
use self::recording::{ProfilerLibrary, Recording};
use self::sessions::Session;
use super::acl::Context;
use crate::backend::vendor::ready;
use crate::backend::{Fault, Profile, Profiler, Result};
use crate::model::{KernelLaunch, Op, Stack};

/// Each `msprof` starts several Python processes of its own.
const EXPORTS_AT_ONCE: usize = 8;
const REFUSED_IN_PATHS: &str = "\"'\\%<>|&$;`";

/// Whether kernel mode can work, as far as that shows without a profile.
pub fn probe(stack: &mut Stack, runtime: &str) -> Result<()> {
    stack.libraries.insert("msprofiler".into(), ProfilerLibrary::load()?.path);
    let msprof = Msprof::find(runtime)?;
    stack.libraries.insert("msprof".into(), msprof.path.display().to_string());
    msprof.try_out()
}

pub struct CannProfiler {
    context: Rc<Context>,
    msprof: Msprof,
    folder: PathBuf,
    exports: u32,
    recording: Option<Recording>,
    running: Option<Session>,
    sessions: Vec<Session>,
    /// The `PROF_*` folders that wait for `msprof`.
    raw: Vec<PathBuf>,
    exported: Vec<Exported>,
}

impl CannProfiler {
    pub fn new(context: &Rc<Context>, folder: &Path) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            msprof: Msprof::find(&context.acl().path)?,
            folder: folder.into(),
            exports: 0,
            recording: None,
            running: None,
            sessions: Vec::new(),
            raw: Vec::new(),
            exported: Vec::new(),
        })
    }

    /// Notes a call, to hold the records against.
    pub fn count(&mut self, op: Op) {
        if let Some(session) = &mut self.running {
            session.count(op);
        }
    }

    fn read_exported<Row>(
        &mut self,
        read: impl Fn(&Path) -> Result<Vec<Row>, Box<dyn std::error::Error>>,
    ) -> Result<Vec<Row>> {
        let exported = take(&mut self.exported);
        // One folder without a table is a lost session, and is repeated. All of them are a fault.
        if let (Some(Err(fault)), true) = (exported.first(), exported.iter().all(Result::is_err)) {
            return Err(fault.clone());
        }
        let mut records = Vec::new();
        for file in exported.into_iter().flatten().flatten() {
            let cannot = |why| Fault::Call(format!("cannot read {}: {why}", file.display()));
            records.extend(read(&file).map_err(cannot)?);
        }
        Ok(records)
    }

    /// Each export has its own folder, so none is read twice. `msprof` distrusts links, and
    /// folders that others can write.
    fn new_recording(&mut self) -> Result<Recording> {
        self.exports += 1;
        let folder =
            self.folder.join(format!("device-{}-export-{}", self.context.device, self.exports));
        let made =
            DirBuilder::new().mode(0o750).create(&folder).and_then(|()| folder.canonicalize());
        let folder = made
            .map_err(|error| Fault::Call(format!("cannot make {}: {error}", folder.display())))?;
        if let Some(odd) = folder.to_string_lossy().chars().find(|&c| REFUSED_IN_PATHS.contains(c))
        {
            return Err(Fault::Call(format!(
                "CANN's profiler refuses the character {odd} in {}; choose another TMPDIR or, \
                 with keep_profiles, another --runs-dir",
                folder.display()
            )));
        }
        Recording::new(&self.context, &folder)
    }
}

impl Profiler for CannProfiler {
    fn exports_slowly(&self) -> bool {
        true
    }

    fn start(&mut self) -> Result<()> {
        if self.recording.is_none() {
            self.recording = Some(self.new_recording()?);
        }
        self.running = Some(Session::new(SystemTime::now()));
        ready(&self.recording, "recording")?.start()
    }

    fn stop(&mut self) -> Result<()> {
        ready(&self.recording, "recording")?.stop()?;
        self.sessions.extend(self.running.take().map(|session| session.ended(SystemTime::now())));
        Ok(())
    }

    /// CANN gives each session a folder. One `msprof` would take them in turn, at seconds each.
    fn export_part(&mut self, timeout: Duration) -> Result<bool> {
        if let Some(recording) = self.recording.take() {
            let folder = recording.finish()?;
            self.raw = msprof::entries(&folder, "PROF_").collect();
            if self.raw.is_empty() {
                let folder = folder.display();
                return Err(Fault::Call(format!("the profiler left no PROF folder in {folder}")));
            }
            return Ok(true);
        }
        let part = self.raw.split_off(self.raw.len().saturating_sub(EXPORTS_AT_ONCE));
        let msprof = &self.msprof;
        let exports: Result<Vec<_>> = thread::scope(|scope| {
            let running = part.iter().map(|raw| scope.spawn(move || msprof.export(raw, timeout)));
            let ended = Vec::from_iter(running).into_iter().map(|export| export.join());
            ended.map(|export| export.expect("an export does not panic")).collect()
        });
        self.exported.extend(exports?);
        Ok(!part.is_empty())
    }

    fn collect(&mut self, _patience: Duration) -> Result<Profile> {
        let (sessions, records) = (take(&mut self.sessions), self.read_exported(summary::read)?);
        Ok(sessions::assign(records, &sessions).map_or_else(Profile::InDoubt, Profile::Sessions))
    }

    fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        self.sessions.clear();
        self.read_exported(kernels::read)
    }
}
