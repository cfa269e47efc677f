//! What is known of an imported run's times.

use super::Run;
use crate::model::BenchMode;

impl Run {
    /// Whether it has kernel times from hcom tables whose dispatch overhead is not known.
    pub fn may_include_overhead(&self) -> bool {
        let import = self.manifest.import.as_ref();
        import.is_some_and(|import| import.overhead.is_none() || import.overhead_is_partial)
            && self.cases.iter().any(|case| case.key.bench_mode == BenchMode::Kernel)
    }
}
