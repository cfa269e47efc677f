//! The lock that a coordinator holds on its run. The kernel drops it when the process ends.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};

const FILE: &str = ".lock";

pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(directory: &Path) -> Result<Self> {
        let path = directory.join(FILE);
        let file = File::create(&path).map_err(|error| Error::writing(&path, error))?;
        // `is_held` takes it for an instant, so a single refusal does not mean that a run is live.
        for _ in 0..5 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => {
                    return Err(Error::Machine(format!(
                        "cannot lock {}: {error}; choose a --runs-dir on a file system that has locks",
                        path.display()
                    )));
                }
            }
        }
        Err(Error::Input(format!(
            "{} is still running in another collplan, which holds its lock",
            directory.display()
        )))
    }

    pub fn is_held(directory: &Path) -> bool {
        File::open(directory.join(FILE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
