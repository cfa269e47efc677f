//! The README, `CONTRIBUTING.md` and the pages in `docs`.

mod examples;
mod script;
mod text;

use std::fs;
use std::path::PathBuf;

use crate::support::shipped;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(shipped("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    let others = ["README.md", "CONTRIBUTING.md"].map(|name| shipped(name).into());
    pages.chain(others).map(read).collect()
}
