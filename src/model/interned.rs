//! Lists of numbers that are as cheap to copy as a number, so that a collective stays `Copy`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// Keeps each distinct list once, until the process ends. A plan's limits bound their total size.
pub fn intern(numbers: &[u32]) -> &'static [u32] {
    static LISTS: Mutex<BTreeSet<&[u32]>> = Mutex::new(BTreeSet::new());
    let mut lists = LISTS.lock().unwrap_or_else(PoisonError::into_inner);
    let list = lists.get(numbers).copied().unwrap_or_else(|| numbers.to_vec().leak());
    lists.insert(list);
    list
}
