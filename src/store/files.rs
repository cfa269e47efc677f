//! Whole files, replaced so that a reader finds the old one or the new one and never a part.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Error, Result};

pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| file.write_all(content.as_ref()))
}

pub fn replace_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        // Temporary files are private by default; this one should follow the umask.
        let mut builder = tempfile::Builder::new();
        let draft = builder
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        let mut buffered = BufWriter::new(draft.as_file());
        write(&mut buffered)?;
        buffered.into_inner()?.sync_all()?;
        draft.persist(path)?;
        io::Result::Ok(())
    };
    attempt().map_err(|error| Error::writing(path, error))
}
