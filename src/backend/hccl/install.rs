//! Where CANN and the driver are installed, and which releases they are.

use std::env::{self, consts::ARCH};
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::backend::vendor::{self, Library, Scope};
use crate::backend::{Fault, Result};
use crate::model::{Stack, text};
use crate::system;

const PREFIX: &str = "/usr/local/Ascend";

/// Opens the first of CANN's libraries with one of these names. The usual install folders are not
/// searched: without the variables of their `set_env.sh`, CANN loads and then fails obscurely.
pub fn open(what: &str, names: &[&str]) -> Result<Library> {
    open_also_in("lib64", what, names)
}

/// Like [`open`], for a library that lies in another `folder` of the installation.
pub fn open_also_in(folder: &str, what: &str, names: &[&str]) -> Result<Library> {
    let folders = [Some(String::new()), home().map(|home| format!("{}/{folder}/", home.display()))];
    let within = |folder| names.iter().map(move |name| format!("{folder}{name}"));
    open_exactly(what, &Vec::from_iter(folders.iter().flatten().flat_map(within)))
}

pub fn open_exactly(what: &str, candidates: &[String]) -> Result<Library> {
    // CANN is only ever tested linked into a program, where all its symbols are global.
    let library = Library::open_in(Scope::Global, what, candidates)?;
    match vendor::mapped_files().into_iter().find(|(_, file)| is_stub(Path::new(file))) {
        None => Ok(library),
        Some((_, stub)) => Err(Fault::Call(format!(
            "{stub} is a link-time stub, which runs nothing. Take its folder off \
             LD_LIBRARY_PATH; set_env.sh adds it where it finds no driver"
        ))),
    }
}

/// Stubs have the names of the real libraries, in folders such as `devlib/linux/aarch64`.
fn is_stub(file: &Path) -> bool {
    let is_platform = |folder: &&std::ffi::OsStr| ["linux", ARCH].iter().any(|name| folder == name);
    let folder = file.iter().rev().skip(1).find(|folder| !is_platform(folder));
    folder.is_some_and(|folder| folder == "devlib" || folder == "stub")
}

fn home() -> Option<PathBuf> {
    env::var_os("ASCEND_HOME_PATH").filter(|home| !home.is_empty()).map(PathBuf::from)
}

/// What to do about a CANN library that does not load.
pub fn advice() -> String {
    let prefixes = [Some(PREFIX.into()), env::home_dir().map(|user| user.join("Ascend"))];
    let roots = prefixes
        .iter()
        .flatten()
        .flat_map(|prefix: &PathBuf| ["cann", "ascend-toolkit"].map(|layout| prefix.join(layout)));
    let scripts: Vec<_> = roots.map(|root| root.join("set_env.sh")).collect();
    match (home(), scripts.iter().find(|script| script.is_file())) {
        (Some(home), _) => format!(
            "ASCEND_HOME_PATH is {}. LD_LIBRARY_PATH needs the folders that its set_env.sh adds \
             and, with CANN before 8.5, those under {}/lib64",
            home.display(),
            driver_folder().display()
        ),
        (None, Some(script)) => {
            format!("set_env.sh was not sourced; run `source {}` first", script.display())
        }
        (None, None) => format!(
            "ASCEND_HOME_PATH is not set, so no set_env.sh was sourced, and there is none at {}",
            text::join(scripts.iter().map(|script| script.display()), ", ")
        ),
    }
}

/// The installation that a loaded library is part of, whatever the variables point at.
pub fn root_of(library: &str) -> Option<&Path> {
    Path::new(library).ancestors().find(|folder| release_file(folder).is_some())
}

fn release_file(root: &Path) -> Option<PathBuf> {
    let files = ["toolkit", "nnae", "nnrt"].map(|package| install_info(root, package));
    files.into_iter().find(|file| file.is_file())
}

fn install_info(root: &Path, package: &str) -> PathBuf {
    root.join(format!("{ARCH}-linux/ascend_{package}_install.info"))
}

/// Looks where CANN 8.5 and later keep it, then where earlier releases do.
fn component_version(root: &Path, name: &str) -> Option<String> {
    [root.join("share/info"), root.into()].iter().find_map(|folder| version(&folder.join(name)))
}

fn version(folder: &Path) -> Option<String> {
    system::field(folder.join("version.info"), "Version", '=')
}

fn record(stack: &mut Stack, key: &str, version: Option<String>) {
    stack.versions.insert(key.into(), version.unwrap_or_else(|| "unknown".into()));
}

pub fn record_cann(stack: &mut Stack, runtime: &str) {
    let root = root_of(runtime);
    let release = |key| system::field(release_file(root?)?, key, '=');
    record(stack, "cann", release("version").or_else(|| digest(runtime)));
    record(stack, "cann_build", release("innerversion"));
    let ops = root.and_then(|root| {
        system::field(install_info(root, "ops"), "version", '=')
            .or_else(|| component_version(root, "opp_kernel"))
            .or_else(|| component_version(root, "opp"))
    });
    record(stack, "ops", ops);
}

/// HCCL has no call for its version, so a library from outside CANN is identified by its hash.
pub fn record_hccl(stack: &mut Stack, library: &str) {
    let installed = root_of(library).and_then(|root| component_version(root, "hccl"));
    record(stack, "hccl", installed.or_else(|| digest(library)));
}

fn digest(file: &str) -> Option<String> {
    Some(format!("sha256:{}", hex::encode(&Sha256::digest(fs::read(file).ok()?)[..8])))
}

/// A container sees the firmware's version only if its folder is mounted.
pub fn record_driver(stack: &mut Stack) {
    let driver = driver_folder();
    let firmware = version(&driver.with_file_name("firmware"))
        .or_else(|| version(&installed_under("Firmware_Install_Path_Param").join("firmware")));
    record(stack, "driver", version(&driver));
    record(stack, "firmware", firmware);
}

/// The folder of the driver that CANN has loaded, or else of the installed one.
fn driver_folder() -> PathBuf {
    let files = vendor::mapped_files();
    let hal = files
        .iter()
        .map(|(_, file)| Path::new(file))
        .find(|file| file.ends_with("libascend_hal.so"));
    let loaded = hal.and_then(|hal| hal.ancestors().find(|folder| version(folder).is_some()));
    loaded.map_or_else(|| installed_under("Driver_Install_Path_Param").join("driver"), Into::into)
}

fn installed_under(key: &str) -> PathBuf {
    system::field("/etc/ascend_install.info", key, '=').unwrap_or_else(|| PREFIX.into()).into()
}

#[test]
fn only_the_folder_that_holds_a_library_makes_it_a_stub() {
    for folder in ["devlib".into(), "lib64/stub".into(), format!("devlib/linux/{ARCH}")] {
        assert!(is_stub(&Path::new("/cann").join(&folder).join("libascendcl.so")), "{folder}");
    }
    assert!(!is_stub(Path::new("/home/stub/cann/lib64/libascendcl.so")));
}
