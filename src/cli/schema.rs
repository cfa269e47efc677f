//! `collplan schema`: the plan's JSON Schema.

use clap::Args;

use super::output;
use crate::error::{Exit, Result};

/// Print the JSON Schema of a plan, with which editors complete and check one
#[derive(Args)]
#[command(after_help = "Example:\n  collplan schema > plan.schema.json\n\n\
                        Then begin the plan with this line:\n  #:schema ./plan.schema.json")]
pub struct Schema {}

impl Schema {
    pub fn run(self) -> Result<Exit> {
        output::json(&crate::plan::schema()).map(|()| Exit::Done)
    }
}
