//! Sets NCCL's debug variables, and keeps the log that the user's own settings ask for.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};

use crate::backend::nccl::conf;
use crate::system;

/// Where the user expects NCCL's log.
pub struct UserLog {
    output: Box<dyn Write + Send>,
    /// Otherwise only warnings are passed on.
    is_verbose: bool,
}

impl UserLog {
    pub fn pass_on(&mut self, line: &str) {
        if self.is_verbose || line.contains("NCCL WARN") {
            // A log that cannot be written must not end the measurement, as in NCCL itself.
            let _ = self.output.write_all(format!("{line}\n").as_bytes());
        }
    }
}

/// Makes NCCL log to `path`. `INIT` and `ENV` lines come only at start-up and with new
/// connections, so a timed call logs nothing unless the user asks for more.
pub fn redirect(path: &str, traced: bool) -> UserLog {
    let level = conf::setting("NCCL_DEBUG").map(|level| level.to_uppercase());
    let verbose = level.as_deref().filter(|level| matches!(*level, "INFO" | "TRACE") && !traced);
    let (new_level, subsystems) = match verbose {
        Some(level) => (level, with("INIT", conf::setting("NCCL_DEBUG_SUBSYS"))),
        // Outside a TRACE build, that level is the same as INFO.
        None if traced => ("TRACE", "TUNING,COLL".into()),
        None => ("INFO", "INIT,ENV".into()),
    };
    let file = level.as_ref().and(conf::setting("NCCL_DEBUG_FILE"));
    let output: Box<dyn Write + Send> = match file.map(|name| File::create(expanded(&name))) {
        Some(Ok(file)) => Box::new(file),
        Some(Err(_)) | None => Box::new(io::stdout()),
    };
    for (name, value) in
        [("NCCL_DEBUG", new_level), ("NCCL_DEBUG_SUBSYS", &subsystems), ("NCCL_DEBUG_FILE", path)]
    {
        // SAFETY: every rank of the process waits for this before it loads a vendor's library, so
        // only Rust code, which locks the environment, can be reading it.
        unsafe { std::env::set_var(name, value) };
    }
    UserLog { output, is_verbose: verbose.is_some() }
}

/// Adds the line that NCCL writes for each call, once it reads its variables again.
pub fn add_tuning() {
    let subsystems = with("TUNING", conf::setting("NCCL_DEBUG_SUBSYS"));
    // SAFETY: `redirect` has set the variable, so glibc only replaces one pointer and frees
    // nothing. A thread of NCCL that reads the environment finds the old value or the new one.
    unsafe { std::env::set_var("NCCL_DEBUG_SUBSYS", subsystems) };
}

/// The subsystems and one more. A list that starts with `^` names those to leave out.
fn with(wanted: &str, subsystems: Option<String>) -> String {
    let Some(given) = subsystems else { return "INIT,BOOTSTRAP,ENV".into() };
    let Some(left_out) = given.strip_prefix('^') else { return format!("{given},{wanted}") };
    let others = left_out.split(',').filter(|name| !name.eq_ignore_ascii_case(wanted));
    match Vec::from_iter(others).join(",") {
        none if none.is_empty() => "ALL".into(),
        others => format!("^{others}"),
    }
}

/// With `%h` and `%p` replaced as NCCL would.
fn expanded(name: &str) -> String {
    let host = system::host_name();
    let short_host = host.split('.').next().unwrap_or_default();
    name.replace("%h", short_host).replace("%p", &std::process::id().to_string())
}
