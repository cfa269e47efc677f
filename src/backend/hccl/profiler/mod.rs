//! Kernel mode on Ascend: CANN records the sessions, `msprof` exports them, and the rows of its
//! `op_summary` go back to the sessions.

mod msprof;
mod recording;
mod sessions;
mod summary;
mod sys;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use self::msprof::Msprof;
use self::recording::{ProfilerLibrary, Recording};
use self::sessions::Session;
use super::acl::Context;
use crate::backend::vendor::ready;
use crate::backend::{Call, Fault, Profile, Profiler};
use crate::model::{Op, Stack};

/// Whether kernel mode can work, as far as that shows without a profile.
pub fn probe(stack: &mut Stack, runtime: &str) -> Call<()> {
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
}

impl CannProfiler {
    pub fn new(context: &Rc<Context>, folder: &Path) -> Call<Self> {
        Ok(Self {
            context: context.clone(),
            msprof: Msprof::find(&context.acl().path)?,
            folder: folder.into(),
            exports: 0,
            recording: None,
            running: None,
            sessions: Vec::new(),
        })
    }

    /// Notes a call, to hold the records against.
    pub fn count(&mut self, op: Op) {
        if let Some(session) = &mut self.running {
            session.count(op);
        }
    }

    /// Each export has its own folder, so none is read twice. `msprof` distrusts links, and
    /// folders that others can write.
    fn new_recording(&mut self) -> Call<Recording> {
        self.exports += 1;
        let folder = self.folder.join(format!("export-{}", self.exports));
        let made =
            DirBuilder::new().mode(0o750).create(&folder).and_then(|()| folder.canonicalize());
        let folder = made
            .map_err(|error| Fault::Call(format!("cannot make {}: {error}", folder.display())))?;
        Recording::new(&self.context, &folder)
    }
}

impl Profiler for CannProfiler {
    fn exports_slowly(&self) -> bool {
        true
    }

    fn start(&mut self) -> Call<()> {
        if self.recording.is_none() {
            self.recording = Some(self.new_recording()?);
        }
        self.running = Some(Session::new(SystemTime::now()));
        ready(&self.recording, "recording")?.start()
    }

    fn stop(&mut self) -> Call<()> {
        ready(&self.recording, "recording")?.stop()?;
        self.sessions.extend(self.running.take().map(|session| session.ended(SystemTime::now())));
        Ok(())
    }

    fn collect(&mut self, patience: Duration) -> Call<Profile> {
        let sessions = std::mem::take(&mut self.sessions);
        let Some(recording) = self.recording.take() else {
            return Ok(Profile::Sessions(Vec::new()));
        };
        let mut records = Vec::new();
        for file in self.msprof.export(&recording.finish()?, patience)? {
            let cannot = |why| Fault::Call(format!("cannot read {}: {why}", file.display()));
            records.extend(summary::read(&file).map_err(cannot)?);
        }
        Ok(sessions::assign(records, &sessions).map_or_else(Profile::InDoubt, Profile::Sessions))
    }
}
