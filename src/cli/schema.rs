//! `collplan schema`: the plan's JSON Schema.

use clap::Args;

use super::output;
use crate::error::{Exit, Result};

/// Print the JSON Schema of a plan, for completion and validation in editors
#[derive(Args)]
#[command(after_help = "Example:\n  collplan schema > plan.schema.json\n\n\
                        Then begin the plan with this line:\n  #:schema ./plan.schema.json")]
pub struct SchemaArgs {}

impl SchemaArgs {
    pub fn run(self) -> Result<Exit> {
        output::json(&crate::plan::schema()).map(|()| Exit::Done)
    }
}
