//! What `--where` and the columns of an expectation mean for a job.
//!
//! The op, the device count and the size choose calls. The other columns choose the series that
//! price them, since a call may be priced on a series of another dtype or mode.

use crate::analysis::CaseSummary;
use crate::model::{Column, Selector};
use crate::plan::JobCall;

pub fn selected_calls(job: &[JobCall], selector: &Selector) -> Vec<JobCall> {
    let of_series =
        |column: &Column| !["op", "num_devices", "message_bytes"].contains(&column.name());
    let selector =
        Column::all().filter(of_series).fold(selector.clone(), |it, column| it.without(column));
    job.iter().filter(|call| selector.selects(&call.key)).cloned().collect()
}

/// Every size of those series, since a size outside the selection may be the neighbour of a call.
pub fn selected_series<'a>(
    cases: &'a [CaseSummary],
    selector: &Selector,
) -> impl Iterator<Item = &'a CaseSummary> + use<'a> {
    let mut selector = selector.without(Column::MESSAGE_BYTES);
    (selector.from_bytes, selector.to_bytes) = (None, None);
    cases.iter().filter(move |case| selector.selects(&case.key))
}
