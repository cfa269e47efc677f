//! Checks the kernels and work items of a traced case against those that are expected.

use std::collections::BTreeMap;

use crate::model::{CaseTrace, KernelLaunch, KernelRow, Operation, Traceable, WorkItem, text};

pub struct Seen {
    pub items: Vec<WorkItem>,
    /// Or why the profiler gave none.
    pub kernels: Result<Vec<KernelLaunch>, String>,
}

/// An error says why the case could not be traced at all.
pub fn judge(op: Operation, traceable: Traceable, seen: Result<Seen, String>) -> CaseTrace {
    let Seen { items, kernels } = match seen {
        Ok(seen) => seen,
        Err(why) => {
            let (expected, problem) = (traceable.kernels, Some(text::cell(&why)));
            let row = KernelRow { expected, problem, ..KernelRow::default() };
            return CaseTrace { items: Vec::new(), kernels: vec![row] };
        }
    };
    let is_copied = items.iter().any(WorkItem::is_copy);
    let expected = traceable.kernels.filter(|_| !is_copied);
    let counts = |kernel: &&KernelLaunch| kernel.is_collective || op == Operation::Projection;
    let seen = kernels.as_ref().map(|kernels| kernels.iter().filter(counts).count() as u32);
    let wrong_count = match (seen, expected) {
        (Err(why), _) => Some(format!("the kernels could not be counted: {why}")),
        (Ok(seen), Some(expected)) if seen != expected => {
            Some(format!("{} expected, {seen} seen", text::count(expected, "kernel")))
        }
        (Ok(0), None) if !is_copied => Some("the profiler saw no kernel".into()),
        _ => None,
    };
    let empty_log = (traceable.has_items && items.is_empty())
        .then(|| "the library logged no work item (NCCL does from 2.20 on)".into());
    let problem = text::cell(&text::join(wrong_count.into_iter().chain(empty_log), "; "));
    let problem = Some(problem).filter(|problem| !problem.is_empty());
    let counts = KernelRow { expected, seen: seen.ok(), problem, ..KernelRow::default() };
    CaseTrace { items, kernels: rows(kernels.unwrap_or_default(), counts) }
}

fn rows(kernels: Vec<KernelLaunch>, counts: KernelRow) -> Vec<KernelRow> {
    if kernels.is_empty() {
        return vec![counts];
    }
    let mut alike = BTreeMap::<KernelLaunch, u32>::new();
    kernels.into_iter().for_each(|kernel| *alike.entry(kernel).or_default() += 1);
    let rows = alike.into_iter().map(|(KernelLaunch { name, grid, block, .. }, launches)| {
        let (kernel, launches) = (Some(text::cell(&name)), Some(launches));
        KernelRow { kernel, launches, grid, block, ..counts.clone() }
    });
    rows.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Op;

    #[test]
    fn no_kernel_is_a_miss_unless_the_copy_engine_did_the_work() {
        let problem = |op, kernels, items| {
            let seen = Seen { items, kernels: Ok(Vec::new()) };
            judge(op, Traceable { has_items: false, kernels }, Ok(seen)).problem().map(String::from)
        };
        assert_eq!(
            problem(Op::AllToAll.into(), Some(1), vec![]).unwrap(),
            "1 kernel expected, 0 seen"
        );
        assert_eq!(
            problem(Operation::Projection, None, vec![]).unwrap(),
            "the profiler saw no kernel"
        );
        let copy = WorkItem { algorithm: "COPY_ENGINE".into(), ..WorkItem::default() };
        assert_eq!(problem(Op::AllToAll.into(), Some(1), vec![copy]), None);
    }
}
