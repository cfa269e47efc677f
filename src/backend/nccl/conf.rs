//! The variables that NCCL reads from `nccl.conf` files.

#![allow(unsafe_code)]

use std::path::PathBuf;
use std::{env, fs};

use crate::backend::vendor;
use crate::model::Stack;
use crate::system::variables;

const SYSTEM_FILE: &str = "/etc/nccl.conf";
const OBEYS_CONF_FILE_FROM: i32 = 22300;
const OBEYS_HOME_FROM: i32 = 23000;

/// NCCL takes a variable from the environment, else from the user's file, else from the system's.
pub fn record(stack: &mut Stack, nccl_code: i32) {
    let files =
        [("user_nccl_conf", users_file(nccl_code)), ("system_nccl_conf", SYSTEM_FILE.into())];
    for (role, path) in files {
        let Ok(bytes) = fs::read(&path) else { continue };
        stack.system.insert(role.into(), path.display().to_string());
        for (name, value) in settings(&String::from_utf8_lossy(&bytes)) {
            variables::record(stack, name, value);
        }
    }
}

/// The value that NCCL will find for a variable. This can be asked before NCCL is loaded, so it
/// looks in the user's file of the newest release.
pub fn setting(name: &str) -> Option<String> {
    let in_file = |path: PathBuf| {
        let bytes = fs::read(path).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        settings(&text).find(|(own, _)| *own == name).map(|(_, value)| value.to_owned())
    };
    let in_files = || [users_file(i32::MAX), SYSTEM_FILE.into()].into_iter().find_map(in_file);
    env::var(name).ok().or_else(in_files)
}

/// NCCL trims nothing, so `NCCL_ALGO = Tree` sets no variable that it reads.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let all = text.lines().filter_map(|line| line.split_once('='));
    all.filter(|(name, _)| !name.contains(char::is_whitespace))
}

fn users_file(nccl_code: i32) -> PathBuf {
    let named = env::var_os("NCCL_CONF_FILE").filter(|path| !path.is_empty());
    match named.filter(|_| nccl_code >= OBEYS_CONF_FILE_FROM) {
        Some(path) => path.into(),
        None if nccl_code >= OBEYS_HOME_FROM => in_home(env::var("HOME").ok()),
        None => in_home(account_home()),
    }
}

fn in_home(home: Option<String>) -> PathBuf {
    home.map(|home| format!("{home}/.nccl.conf")).unwrap_or_default().into()
}

/// From the user database. In containers and under `sudo` it often differs from `HOME`.
fn account_home() -> Option<String> {
    // SAFETY: the entry is null or valid until the next such call, which no other thread makes.
    unsafe { libc::getpwuid(libc::getuid()).as_ref().map(|user| vendor::c_text(user.pw_dir)) }
}
