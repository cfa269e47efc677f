//! Refuses a diff in which a dispatch overhead could pass for a change of time.

use super::Side;
use crate::analysis::diff::Options;
use crate::error::{Error, Result};
use crate::model::BenchMode;

/// Two imports whose overhead is unknown may be compared, as those of one collector would be.
pub fn check_comparable(sides: [Side; 2], options: &Options) -> Result<()> {
    let has_kernel_cases = |side: &Side| {
        let mut keys = side.run.cases.iter().map(|case| &case.key);
        keys.any(|key| key.bench_mode == BenchMode::Kernel && options.selector.selects(key))
    };
    let unknown = Vec::from_iter(sides.iter().filter(|side| side.run.may_include_overhead()));
    match unknown[..] {
        [side] if sides.iter().all(has_kernel_cases) => Err(Error::Input(format!(
            "{} was imported from hcom tables that may include dispatch overhead, and the other \
             run's kernel times include none. Import the tables again with --overhead FILE to \
             subtract it, or with --overhead none if they have none",
            side.run.manifest.run_id
        ))),
        _ => Ok(()),
    }
}
