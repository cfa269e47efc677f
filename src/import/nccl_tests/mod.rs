//! The text of nccl-tests and rccl-tests, and the JSON of nccl-tests.

mod groups;
mod infer;
mod json;
mod pieces;
mod record;
mod row;
mod submission;
mod test;
mod text;

pub use self::json::FORMAT as JSON;
pub use self::row::ResultCheck;
pub use self::text::FORMAT as TEXT;
