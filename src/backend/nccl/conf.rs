//! The variables that NCCL reads from `nccl.conf` files.

#![allow(unsafe_code)]

use std::path::PathBuf;
use std::{env, fs};

use crate::backend::vendor;
use crate::model::Stack;
use crate::system::variables;

const OBEYS_CONF_FILE_FROM: i32 = 22300;
const OBEYS_HOME_FROM: i32 = 23000;

/// NCCL takes a variable from the environment, else from the user's file, else from the system's.
pub fn record(stack: &mut Stack, nccl_code: i32) {
    let files =
        [("user_nccl_conf", users_file(nccl_code)), ("system_nccl_conf", "/etc/nccl.conf".into())];
    for (role, path) in files {
        let Ok(bytes) = fs::read(&path) else { continue };
        stack.system.insert(role.into(), path.display().to_string());
        let text = String::from_utf8_lossy(&bytes);
        let settings = text.lines().filter_map(|line| line.split_once('='));
        // NCCL trims nothing, so `NCCL_ALGO = Tree` sets no variable that it reads.
        for (name, value) in settings.filter(|(name, _)| !name.contains(char::is_whitespace)) {
            variables::record(stack, name, value);
        }
    }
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
