//! Kernel mode on Ascend: CANN records each session into a folder of its own, and `msprof` later
//! exports the folders, several at once.

mod kernels;
mod msprof;
mod recording;
mod session;
mod summary;
mod sys;

use std::collections::BTreeSet;
use std::fs::DirBuilder;
use std::mem::take;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use self::msprof::Msprof;
use self::recording::{ProfilerLibrary, Recording};
use self::session::Session;
use super::acl::Context;
use crate::backend::{Fault, Profile, Profiler, Result};
use crate::model::{KernelLaunch, Op, Stack};

/// Each `msprof` starts several Python processes of its own.
const EXPORTS_AT_ONCE: usize = 8;
const REFUSED_IN_PATHS: &str = "\"'\\%<>|&$;`";

/// Checks what kernel mode needs, as far as that is possible without a profile.
pub fn probe(stack: &mut Stack, runtime: &str) -> Result<()> {
    stack.libraries.insert("msprofiler".into(), ProfilerLibrary::load()?.path);
    let msprof = Msprof::find(runtime)?;
    stack.libraries.insert("msprof".into(), msprof.path.display().to_string());
    msprof.check_starts()
}

pub struct CannProfiler {
    context: Rc<Context>,
    library: Rc<ProfilerLibrary>,
    msprof: Msprof,
    folder: PathBuf,
    sessions_started: u32,
    running: Option<(Session, Recording)>,
    /// The sessions since the last collection, in order.
    stopped: Vec<Session>,
    /// For the first of `stopped`, the `op_summary` files or why the export failed.
    exported: Vec<Result<Vec<PathBuf>, String>>,
    /// The engines that the profiles have shown so far.
    pub engines: BTreeSet<&'static str>,
}

impl CannProfiler {
    pub fn new(context: &Rc<Context>, folder: &Path) -> Result<Self> {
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

    fn durations_us(&mut self, session: &Session, files: &[PathBuf]) -> Result<Vec<f64>, String> {
        let mut records = Vec::new();
        for file in files {
            let table = summary::read(file).map_err(|cause| unreadable(file, &cause))?;
            records.extend(table.records);
            self.engines.extend(table.engines);
        }
        session.durations_us(records)
    }
}

fn unreadable(file: &Path, cause: &impl std::fmt::Display) -> String {
    format!("cannot read {}: {cause}", file.display())
}

impl Profiler for CannProfiler {
    fn exports_slowly(&self) -> bool {
        true
    }

    fn start(&mut self) -> Result<()> {
        let folder = self.new_session_folder()?;
        let recording = Recording::start(&self.library, &self.context, &folder)?;
        self.running = Some((Session::new(folder), recording));
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        let not_started = || Fault::Call("the profiler was not started".into());
        let (session, recording) = self.running.take().ok_or_else(not_started)?;
        self.stopped.push(session);
        recording.stop()
    }

    /// An export takes seconds, most of them in starting Python and in sleeping.
    fn export_part(&mut self, timeout: Duration) -> Result<bool> {
        let (msprof, waiting) = (&self.msprof, &self.stopped[self.exported.len()..]);
        let part = &waiting[..waiting.len().min(EXPORTS_AT_ONCE)];
        self.exported.extend(thread::scope(|scope| {
            let threads = Vec::from_iter(
                part.iter().map(|one| scope.spawn(move || msprof.export(&one.folder, timeout))),
            );
            let ended = threads.into_iter().map(|thread| thread.join());
            Vec::from_iter(ended.map(|export| export.expect("an export does not panic")))
        }));
        Ok(!part.is_empty())
    }

    fn collect(&mut self, _timeout: Duration) -> Result<Profile> {
        let sessions = take(&mut self.stopped).into_iter().zip(take(&mut self.exported));
        let each = sessions.map(|(session, files)| self.durations_us(&session, &files?));
        Ok(each.collect::<Result<_, _>>().map_or_else(Profile::InDoubt, Profile::Sessions))
    }

    fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        self.stopped.clear();
        let mut launches = Vec::new();
        for files in take(&mut self.exported) {
            for file in files.map_err(Fault::Call)? {
                let read = kernels::read(&file).map_err(|cause| unreadable(&file, &cause));
                launches.extend(read.map_err(Fault::Call)?);
            }
        }
        Ok(launches)
    }
}
