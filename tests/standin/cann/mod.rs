//! A stand-in installation of CANN and its driver. `cann.h` lists its own faults and variables.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::BUILT;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// As CANN 8.1: `libascendcl.so`, and all of HCCL in `libhccl.so`. `without-graphs.so` is the
    /// runtime of a release before it.
    Old,
    /// As from CANN 8.5 on: `libacl_rt.so`, and communicators and groups in `libhcomm.so`.
    New,
}

pub struct Cann {
    /// What `/usr/local/Ascend` is on a real node.
    prefix: TempDir,
    layout: Layout,
}

impl Cann {
    /// A private copy of the installation, which a test may change. It has sixteen A3 devices.
    pub fn new(layout: Layout) -> Self {
        let prefix = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let built = BUILT.join(if layout == Layout::Old { "cann/old" } else { "cann/new" });
        link_tree(&built, prefix.path());
        Self { prefix, layout }
    }

    pub fn prefix(&self) -> &Path {
        self.prefix.path()
    }

    pub fn root(&self) -> PathBuf {
        self.prefix().join(if self.layout == Layout::Old {
            "ascend-toolkit/latest"
        } else {
            "cann"
        })
    }

    pub fn msprof(&self) -> PathBuf {
        self.root().join("tools/profiler/bin/msprof")
    }

    pub fn driver_libraries(&self) -> PathBuf {
        self.prefix().join("driver/lib64/driver")
    }

    /// Upgrades `cann`, `hccl`, `ops`, `driver` or `firmware`.
    pub fn set_version(&self, package: &str, version: &str) {
        let install_info =
            |name| self.root().join(format!("{ARCH}-linux/ascend_{name}_install.info"));
        let (file, key) = match (package, self.layout) {
            ("cann", _) => (install_info("toolkit"), "innerversion=V100R001\nversion"),
            ("ops", Layout::New) => (install_info("ops"), "version"),
            ("ops", Layout::Old) => (self.root().join("opp_kernel/version.info"), "Version"),
            ("hccl", Layout::New) => (self.root().join("share/info/hccl/version.info"), "Version"),
            ("hccl", Layout::Old) => (self.root().join("hccl/version.info"), "Version"),
            ("driver" | "firmware", _) => {
                (self.prefix().join(package).join("version.info"), "Version")
            }
            _ => panic!("there is no package {package}"),
        };
        // The file is a hard link to the one that all tests share.
        fs::remove_file(&file).unwrap();
        fs::write(file, format!("{key}={version}\n")).unwrap();
    }

    /// What `set_env.sh` would set, for `Command::envs`. Plant a slowdown beside it with
    /// `STANDIN_FAULT=slow,op=all_gather,from=4096,factor=1.5`.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let [root, driver, prefix] = [&self.root(), &self.driver_libraries(), self.prefix()]
            .map(|path| path.display().to_string());
        vec![
            ("LD_LIBRARY_PATH", format!("{root}/lib64:{driver}")),
            ("PATH", format!("{prefix}/bin:{}", std::env::var("PATH").unwrap_or_default())),
            ("ASCEND_HOME_PATH", root),
            ("STANDIN_DEVICES", "16".into()),
            ("STANDIN_CANN_LOG", format!("{prefix}/log")),
        ]
    }

    /// How often the log has this line: `export`, `group`, `script hangs`, `connect timeout N` or
    /// `session on device N`.
    pub fn logged(&self, line: &str) -> usize {
        let log = fs::read_to_string(self.prefix().join("log")).unwrap_or_default();
        log.lines().filter(|logged| *logged == line).count()
    }
}

/// Uses hard links: a process resolves a symbolic link to a library, and would then read the
/// version files of the original.
fn link_tree(from: &Path, to: &Path) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (kind, copy) = (entry.file_type().unwrap(), to.join(entry.file_name()));
        if kind.is_dir() {
            fs::create_dir(&copy).unwrap();
            link_tree(&entry.path(), &copy);
        } else if kind.is_symlink() {
            symlink(entry.path().read_link().unwrap(), copy).unwrap();
        } else {
            fs::hard_link(entry.path(), copy).unwrap();
        }
    }
}
