//! Kernel mode on Ascend: CANN records each session into a `PROF_*` folder of its own. These lie in
//! a few parent folders, and one `msprof` for each parent later exports them.

mod choices;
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
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use self::choices::ProfiledChoices;
use self::msprof::{Exported, Msprof};
pub use self::raw::RawProfile;
use self::recording::{ProfilerLibrary, Recording};
use self::session::RecordedSession;
use super::acl::AclContext;
use crate::backend::{Fault, Profile, Profiler, Result};
use crate::model::{Collective, KernelLaunch, Stack};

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
    /// How often sessions have been exported. Each time has new parent folders.
    exports: u32,
    exports_at_once: usize,
    /// The `PROF_*` folders of all sessions so far.
    known: BTreeSet<PathBuf>,
    /// With its parent folder.
    running: Option<(RecordedSession, Recording, PathBuf)>,
    /// The sessions since the last collection, in order.
    stopped: Vec<RawProfile>,
    /// The result of the thread that is exporting them.
    exporting: Option<Receiver<Vec<Exported>>>,
    /// One for each of `stopped`, once they are exported.
    exported: Vec<Exported>,
    /// The engines that the profiles have shown so far.
    pub engines: BTreeSet<&'static str>,
    pub choices: ProfiledChoices,
}

impl CannProfiler {
    pub fn new(context: &Rc<AclContext>, folder: &Path) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            library: Rc::new(ProfilerLibrary::load()?),
            msprof: Msprof::find(&context.acl().path)?,
            folder: folder.into(),
            exports: 0,
            exports_at_once: raw::exports_at_once(),
            known: BTreeSet::new(),
            exporting: None,
            running: None,
            stopped: Vec::new(),
            exported: Vec::new(),
            engines: BTreeSet::new(),
            choices: ProfiledChoices::default(),
        })
    }

    /// Notes a call, so that the session's records can be checked.
    pub fn count(&mut self, collective: Collective) {
        if let Some((session, ..)) = &mut self.running {
            session.count(collective.op);
            self.choices.count(collective);
        }
    }

    /// The sessions take the parent folders in turn. `msprof` refuses symbolic links, and folders
    /// that others can write.
    fn next_parent_folder(&self) -> Result<PathBuf> {
        let (export, part) = (self.exports + 1, self.stopped.len() % self.exports_at_once + 1);
        let folder =
            self.folder.join(format!("device-{}-export-{export}-{part}", self.context.device));
        let made = DirBuilder::new().mode(0o750).recursive(true).create(&folder);
        let made = made.and_then(|()| folder.canonicalize());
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

    /// The folder that the session which just stopped has added. CANN chooses its name.
    fn new_raw_folder(&mut self, parent: &Path) -> Result<PathBuf, String> {
        let all = msprof::entries(parent, "PROF_");
        let new = Vec::from_iter(all.filter(|folder| self.known.insert(folder.clone())));
        let [folder] = <[_; 1]>::try_from(new).map_err(|new| {
            format!(
                "the profiler left {} new PROF folders in {}, not 1",
                new.len(),
                parent.display()
            )
        })?;
        Ok(folder)
    }
}

impl Profiler for CannProfiler {
    fn start(&mut self) -> Result<()> {
        let folder = self.next_parent_folder()?;
        let recording = Recording::start(&self.library, &self.context, &folder)?;
        self.choices.begin_session();
        self.running = Some((RecordedSession::new(), recording, folder));
        Ok(())
    }

    fn stop(&mut self) -> Result<Option<RawProfile>> {
        let not_started = || Fault::Call("the profiler was not started".into());
        let (session, recording, parent) = self.running.take().ok_or_else(not_started)?;
        recording.stop()?;
        let folder = self.new_raw_folder(&parent);
        self.stopped.push(RawProfile { msprof: self.msprof.clone(), folder, session });
        Ok(self.stopped.last().cloned())
    }

    fn export_part(&mut self, timeout: Duration) -> Result<bool> {
        if self.exported.len() == self.stopped.len() {
            return Ok(false);
        }
        let exporting = self.exporting.get_or_insert_with(|| {
            let ((sender, receiver), all) = (mpsc::channel(), self.stopped.clone());
            std::thread::spawn(move || sender.send(RawProfile::export_by_parent(&all, timeout)));
            receiver
        });
        // The thread ends by itself once `msprof` makes no progress.
        match exporting.recv_timeout(timeout / 2) {
            Ok(exported) => {
                (self.exported, self.exporting) = (exported, None);
                self.exports += 1;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Fault::Call("the export ended without a result".into()));
            }
        }
        Ok(true)
    }

    fn collect(&mut self) -> Profile {
        let sessions = take(&mut self.stopped).into_iter().zip(take(&mut self.exported));
        let durations = |(raw, exported): (RawProfile, Exported)| {
            self.choices.read_session(exported.as_deref().unwrap_or_default());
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
            self.choices.read_session(files.as_deref().unwrap_or_default());
            for file in files.map_err(Fault::Call)? {
                let unreadable =
                    |why| Fault::Call(format!("cannot read {}: {why}", file.display()));
                launches.extend(kernels::read(&file).map_err(unreadable)?);
            }
        }
        Ok(launches)
    }
}
