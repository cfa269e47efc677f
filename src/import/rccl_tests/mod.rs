//! The JSON and CSV files of rccl-tests. `nccl_tests` reads its text.

mod csv;
mod json;
mod record;

pub use self::csv::FORMAT as CSV;
pub use self::json::FORMAT as JSON;
