//! A stand-in installation of CANN and its driver. `cann.h` lists its own faults and variables.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{built, compile, source, vendor_include};

const PACKAGES: [(&str, &str); 5] = [
    ("cann", "8.5.0"),
    ("hccl", "8.5.0"),
    ("ops", "8.5.0"),
    ("driver", "25.2.0"),
    ("firmware", "7.7.0.6.236"),
];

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
    /// Sixteen A3 devices, with the versions of [`PACKAGES`].
    pub fn new(layout: Layout) -> Self {
        let cann = Self { prefix: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), layout };
        let libraries = cann.root().join(format!("{ARCH}-linux/lib64"));
        for file in binaries(layout).read_dir().unwrap().map(Result::unwrap) {
            let place = match file.file_name().to_str().unwrap() {
                "msprof" => cann.msprof(),
                name @ "libascend_hal.so" => cann.driver_libraries().join(name),
                name @ "libopapi.so" => {
                    let folder =
                        format!("opp/built-in/op_impl/ai_core/tbe/op_api/lib/linux/{ARCH}");
                    cann.root().join(folder).join(name)
                }
                name => libraries.join(name),
            };
            // A process sees through a symbolic link, and would miss the version files.
            fs::hard_link(file.path(), with_folder(&place)).unwrap();
        }
        symlink(libraries, cann.root().join("lib64")).unwrap();
        fs::write(with_folder(&cann.prefix().join("bin/python3")), "").unwrap();
        PACKAGES.iter().for_each(|(package, version)| cann.set_version(package, version));
        cann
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

    /// Upgrades one of [`PACKAGES`].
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
        fs::write(with_folder(&file), format!("{key}={version}\n")).unwrap();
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

    /// How many lines of the log are this one: `export`, `group`, `script hangs`, or `session on device N`.
    pub fn logged(&self, line: &str) -> usize {
        let log = fs::read_to_string(self.prefix().join("log")).unwrap_or_default();
        log.lines().filter(|logged| *logged == line).count()
    }
}

fn with_folder(file: &Path) -> &Path {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    file
}

fn binaries(layout: Layout) -> PathBuf {
    built(&format!("cann-{layout:?}"), |folder| {
        let build = |name: &str, sources: &[&str], needs: &[&str]| {
            // Huawei's headers are C++.
            let language = if vendor_include().is_some() { "c++" } else { "c" };
            let mut flags = vec![format!("-x{language}")];
            flags
                .extend(sources.iter().map(|file| source("cann").join(file).display().to_string()));
            flags.extend(["-xnone", "-Wl,--no-as-needed"].map(String::from));
            flags.extend(name.ends_with(".so").then(|| "-shared".into()));
            flags.extend((layout == Layout::Old).then(|| "-DOLD_LAYOUT".into()));
            flags.push(format!("-L{}", folder.display()));
            flags.extend(needs.iter().map(|library| format!("-l{library}")));
            compile(&folder.join(name), &[], &Vec::from_iter(flags.iter().map(String::as_str)));
        };
        build("libascend_hal.so", &["driver.c"], &[]);
        build("libmsprofiler.so", &["profiler.c"], &["ascend_hal"]);
        build("msprof", &["msprof.c"], &["ascend_hal"]);
        build("libnnopbase.so", &["tensors.c"], &["ascend_hal"]);
        if layout == Layout::Old {
            build("libascendcl.so", &["runtime.c", "graph.c"], &["ascend_hal"]);
            build("without-graphs.so", &["runtime.c"], &["ascend_hal"]);
            build("libopapi.so", &["products.c"], &["ascend_hal"]);
            build("libhccl.so", &["hccl.c", "hcomm.c"], &["ascend_hal"]);
        } else {
            build("libacl_rt.so", &["runtime.c", "graph.c"], &["ascend_hal"]);
            build("libopapi_math.so", &[], &["ascend_hal"]);
            build("libopapi_nn.so", &["products.c"], &["ascend_hal"]);
            build("libhcomm.so", &["hcomm.c"], &["ascend_hal"]);
            build("libhccl.so", &["hccl.c"], &["hcomm", "ascend_hal"]);
        }
    })
}
