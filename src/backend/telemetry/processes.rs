//! Tells this run's processes on a device from those of others.

use std::iter::successors;

use crate::system;

/// From a worker's Python to the coordinator or agent is two steps.
const MOST_GENERATIONS: usize = 4;

/// How many of the processes that the driver lists are not of this run.
///
/// In a container the driver may list the host's IDs, of which none can be looked up. So at least
/// `ranks` of them count as ours. An empty list lacks even this rank, and so says nothing.
pub fn others(listed: &[u32], ranks: u32) -> Option<u32> {
    let starter = std::os::unix::process::parent_id();
    let is_ours = |&&id: &&u32| {
        successors(parent(id), |&id| parent(id)).take(MOST_GENERATIONS).any(|id| id == starter)
    };
    let ours = (listed.iter().filter(is_ours).count() as u32).max(ranks);
    (!listed.is_empty()).then(|| (listed.len() as u32).saturating_sub(ours))
}

fn parent(id: u32) -> Option<u32> {
    system::field(format!("/proc/{id}/status"), "PPid", ':')?.parse().ok().filter(|&id| id != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_ours_whether_or_not_their_ids_can_be_looked_up() {
        let (own, unknown) = (std::process::id(), u32::MAX);
        assert_eq!(others(&[own, own, unknown], 1), Some(1));
        assert_eq!(others(&[unknown, unknown], 2), Some(0));
        assert_eq!(others(&[unknown, unknown], 1), Some(1));
        assert_eq!(others(&[], 1), None);
    }
}
