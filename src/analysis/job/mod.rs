//! What a job's calls cost on a run: one call, one step, and the change between two runs.

mod change;
mod limit;
mod lookup;
mod price;
mod selection;
mod step;

pub use change::{Pairing, StepChange};
pub use limit::check_steps;
pub use lookup::{PriceList, Unpriced};
pub use selection::{selected_calls, selected_series};
pub use step::{CallCost, Step};
