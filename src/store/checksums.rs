//! The SHA-256 of a run's plan and measurement files.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::Manifest;

pub fn of(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hash.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}

impl Manifest {
    /// What is wrong with a file of the run, if the manifest has a checksum for it.
    pub fn damage(&self, directory: &Path, file: &str) -> Option<String> {
        let recorded = self.checksums.get(file)?;
        if file.contains('/') {
            return Some(format!("{} lists `{file}`, which is no file of a run", super::MANIFEST));
        }
        match of(&directory.join(file)) {
            Ok(found) if found == *recorded => None,
            Ok(_) => Some(format!("{file} has changed since the run wrote it")),
            Err(error) => Some(format!("{file} cannot be read: {error}")),
        }
    }

    pub fn all_damage(&self, directory: &Path) -> Vec<String> {
        self.checksums.keys().filter_map(|file| self.damage(directory, file)).collect()
    }
}
