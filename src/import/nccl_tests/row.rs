//! One row of nccl-tests: a size, measured out of place and in place.

use crate::import::table::{LoggedDetails, Reading};
use crate::model::{Collective, Dtype};

pub const CPU_TIME: &str = "the test ran with `-C 1`, so its times are the CPU's for queueing the \
                            calls and not those of the collective";

pub struct NcclRow {
    pub line: usize,
    pub bytes: u64,
    pub count: u64,
    pub dtype: String,
    pub redop: Option<String>,
    /// The header names a redop and the row has none.
    pub blank_redop: bool,
    pub root: Option<i32>,
    pub halves: Vec<RowHalf>,
}

pub struct RowHalf {
    pub in_place: bool,
    /// `None` in a row that is cut short.
    pub figures: Option<HalfFigures>,
}

pub struct HalfFigures {
    pub us: f64,
    /// The time was printed like `1.6e+07`.
    pub is_rounded: bool,
    pub algbw: f64,
    pub busbw: f64,
    pub check: ResultCheck,
    pub details: LoggedDetails,
}

impl NcclRow {
    pub fn figures(&self) -> impl Iterator<Item = &HalfFigures> {
        self.halves.iter().filter_map(|half| half.figures.as_ref())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ResultCheck {
    None,
    WrongElements(f64),
    LargestError(f64),
}

impl ResultCheck {
    pub fn reading(self, us: f64, collective: &Collective) -> Reading {
        // The error that nccl-tests allowed for each addition, plus 50% because it prints one digit.
        let tolerance = 1.5
            * f64::from(collective.ranks.saturating_sub(1).max(1))
            * match collective.dtype {
                Dtype::Bf16 | Dtype::F16 => 1e-2,
                Dtype::F32 => 1e-5,
                Dtype::F64 => 1e-12,
                Dtype::F8e4m3 | Dtype::F8e5m2 => 0.25,
                Dtype::I8 | Dtype::I32 | Dtype::I64 | Dtype::U8 | Dtype::U32 | Dtype::U64 => 0.0,
            };
        match self {
            Self::None | Self::WrongElements(..0.0) => Reading::Time { us, checked: false },
            Self::WrongElements(0.0) => Reading::Time { us, checked: true },
            Self::WrongElements(count) => Reading::Wrong(format!("the log has #wrong = {count}")),
            Self::LargestError(error) if error <= tolerance => Reading::Time { us, checked: true },
            Self::LargestError(error) => Reading::Wrong(format!("the log has error = {error:e}")),
        }
    }
}
