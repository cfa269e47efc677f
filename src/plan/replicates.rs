//! The `replicates` key.

use super::kinds::{ValueKind, or_auto, whole};
use super::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replicates {
    Fixed(u32),
    /// Rounds go on until each series is decided.
    Auto,
}

pub fn kind() -> ValueKind<Replicates> {
    let ValueKind { read, write, schema } = or_auto(whole(1, limits::REPLICATES));
    ValueKind::new(
        schema,
        move |node, context| Some(read(node, context)?.map_or(Replicates::Auto, Replicates::Fixed)),
        move |replicates| match *replicates {
            Replicates::Fixed(count) => write(&Some(count)),
            Replicates::Auto => write(&None),
        },
    )
}
