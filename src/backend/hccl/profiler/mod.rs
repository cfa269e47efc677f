//! Kernel mode on Ascend: CANN records each session into a folder of its own, and `msprof` later
//! exports the folders, several at once.

mod kernels;
mod msprof;
mod raw;
mod recording;
mod session;
mod summary;
mod sys;

use std::collections::BTreeSet;
use std::fs::DirBuilder;
use std::mem::take;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use self::msprof::Msprof;
use self::raw::Exported;
pub use self::raw::RawProfile;
use self::recording::{ProfilerLibrary, Recording};
use self::session::RecordedSession;
use super::acl::AclContext;
use crate::backend::{Fault, Profile, Profiler, Result};
use crate::model::{KernelLaunch, Op, Stack};
use crate::system::program;

const REFUSED_IN_PATHS: &str = "\"'\\%<>|&$;`";

/// Checks what kernel mode needs, as far as that is possible without a profile.
pub fn probe(stack: &mut Stack, runtime: &str) -> Result<()> {
    stack.libraries.insert("msprofiler".into(), ProfilerLibrary::load()?.path);
    let msprof = Msprof::find(runtime)?;
    stack.libraries.insert("msprof".into(), msprof.path.display().to_string());
    msprof.check_starts()
}

pub struct CannProfiler {
    context: Rc<AclContext>,
    library: Rc<ProfilerLibrary>,
    msprof: Msprof,
    folder: PathBuf,
    sessions_started: u32,
    running: Option<(RecordedSession, Recording)>,
    /// The sessions since the last collection, in order.
    stopped: Vec<RawProfile>,
    /// One for each of `stopped` that has been exported.
    exported: Vec<Exported>,
    /// The engines that the profiles have shown so far.
    pub engines: BTreeSet<&'static str>,
}

impl CannProfiler {
    pub fn new(context: &Rc<AclContext>, folder: &Path) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            library: Rc::new(ProfilerLibrary::load()?),
            msprof: Msprof::find(&context.acl().path)?,
            folder: folder.into(),
            sessions_started: 0,
            running: None,
            stopped: Vec::new(),
            exported: Vec::new(),
            engines: BTreeSet::new(),
        })
    }

    /// Notes a call, so that the session's records can be checked.
    pub fn count(&mut self, op: Op) {
        if let Some((session, _)) = &mut self.running {
            session.count(op);
        }
    }

    /// `msprof` refuses symbolic links, and folders that others can write.
    fn new_session_folder(&mut self) -> Result<PathBuf> {
        self.sessions_started += 1;
        let name = format!("device-{}-session-{}", self.context.device, self.sessions_started);
        let folder = self.folder.join(name);
        let made =
            DirBuilder::new().mode(0o750).create(&folder).and_then(|()| folder.canonicalize());
        let folder = made
            .map_err(|error| Fault::Call(format!("cannot make {}: {error}", folder.display())))?;
        match folder.to_string_lossy().chars().find(|&c| REFUSED_IN_PATHS.contains(c)) {
            None => Ok(folder),
            Some(refused) => Err(Fault::Call(format!(
                "CANN's profiler refuses the character {refused} in {}; choose another TMPDIR or, \
                 with keep_profiles, another --runs-dir",
                folder.display()
            ))),
        }
    }
}

impl Profiler for CannProfiler {
    fn start(&mut self) -> Result<()> {
        let folder = self.new_session_folder()?;
        let recording = Recording::start(&self.library, &self.context, &folder)?;
        self.running = Some((RecordedSession::new(folder), recording));
        Ok(())
    }

    fn stop(&mut self) -> Result<Option<RawProfile>> {
        let not_started = || Fault::Call("the profiler was not started".into());
        let (session, recording) = self.running.take().ok_or_else(not_started)?;
        recording.stop()?;
        self.stopped.push(RawProfile { msprof: self.msprof.clone(), session });
        Ok(self.stopped.last().cloned())
    }

    fn export_part(&mut self, timeout: Duration) -> Result<bool> {
        let waiting = &self.stopped[self.exported.len()..];
        let part = &waiting[..waiting.len().min(RawProfile::EXPORTS_AT_ONCE)];
        let run = |command: &mut Command| program::run_in_this_group(command, timeout);
        self.exported.extend(RawProfile::export_at_once(part, &run));
        Ok(!part.is_empty())
    }

    fn collect(&mut self) -> Profile {
        let sessions = take(&mut self.stopped).into_iter().zip(take(&mut self.exported));
        let durations = |(raw, exported): (RawProfile, _)| {
            let (durations, engines) = raw.read(exported)?;
            self.engines.extend(engines);
            Ok(durations)
        };
        sessions.map(durations).collect()
    }

    fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        self.stopped.clear();
        let mut launches = Vec::new();
        for files in take(&mut self.exported) {
            for file in files.map_err(Fault::Call)? {
                let unreadable =
                    |why| Fault::Call(format!("cannot read {}: {why}", file.display()));
                launches.extend(kernels::read(&file).map_err(unreadable)?);
            }
        }
        Ok(launches)
    }
}
