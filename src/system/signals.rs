//! Signals that would otherwise end the process before it has saved anything.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::error::Exit;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// From here on an interrupt sets [`interrupted`], and a second Ctrl-C ends the process at once.
pub fn catch_interrupts() -> io::Result<()> {
    flag::register_conditional_shutdown(SIGINT, Exit::Interrupted as i32, INTERRUPTED.clone())?;
    let ignored = super::field("/proc/self/status", "SigIgn", ':')
        .and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    let under_nohup = ignored.is_some_and(|mask| mask & 1 << (SIGHUP - 1) != 0);
    for signal in [SIGINT, SIGTERM].into_iter().chain((!under_nohup).then_some(SIGHUP)) {
        flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

/// Once it has passed, this thread ends its waits as it does after a signal.
pub fn set_deadline(deadline: Option<Instant>) {
    DEADLINE.set(deadline);
}

pub fn interrupted() -> bool {
    was_signalled() || DEADLINE.get().is_some_and(|deadline| Instant::now() >= deadline)
}

pub fn was_signalled() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Restores the default action of crash signals. Rust's handler for stack overflows would ignore
/// the first one that no memory access caused, such as one from a library's `raise` or from `kill`.
#[allow(unsafe_code)]
pub fn reset_crash_signals() {
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action runs no code of this process.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Makes a write beyond `ulimit -f` fail like one to a full disk, instead of killing.
pub fn survive_file_size_limit() -> io::Result<()> {
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}
