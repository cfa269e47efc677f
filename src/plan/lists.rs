//! The sweep keys whose single value may itself be a list: `splits` and `ranks`.

use serde_json::json;

use super::context::ReadContext;
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, number, whole};
use super::limits;
use super::tree::{TomlNode, TomlValue};
use crate::model::{RankList, Splits};

keys! {
    struct Skew {
        /// What the busiest rank receives, over the mean of all ranks
        skew: f64 = 1.0, number(), required();
        /// Chooses which ranks are the busy ones
        seed: u32 = 1, whole(0, u32::MAX);
    }
}

fn is_list(node: &TomlNode) -> bool {
    matches!(node.value, TomlValue::List(_))
}

/// Reads the whole node as one value of the axis if `is_one_value` says so.
fn or_one_value<T: 'static>(
    axis: ValueKind<Vec<T>>,
    is_one_value: fn(&[TomlNode]) -> bool,
) -> ValueKind<Vec<T>> {
    let ValueKind { read, write, schema } = axis;
    let read = move |node: &TomlNode, context: &mut ReadContext| match is_one_value(node.items()) {
        true => read(
            &TomlNode { origin: node.origin.clone(), value: TomlValue::List(vec![node.clone()]) },
            context,
        ),
        false => read(node, context),
    };
    ValueKind::new(schema, read, write)
}

/// A list of ranks is one group, and a list of such lists is an axis.
pub fn rank_axis<T: Ord + 'static>(group: ValueKind<T>) -> ValueKind<Vec<T>> {
    or_one_value(group.axis(), |items| !items.iter().any(is_list))
}

pub fn rank_list() -> ValueKind<RankList> {
    let ValueKind { read, schema, .. } = whole(0, limits::RANKS - 1).list();
    let read = move |node: &TomlNode, context: &mut ReadContext| {
        let ranks = read(node, context).filter(|ranks| ranks.len() == node.items().len())?;
        RankList::new(ranks).map_or_else(|message| context.refuse(node, message), Some)
    };
    ValueKind::new(schema, read, |list: &RankList| Some(list.ranks().to_vec().into()))
}

/// A list of numbers or of lists is one value. A list with a table or a word in it is an axis.
pub fn splits_axis(splits: ValueKind<Splits>) -> ValueKind<Vec<Splits>> {
    or_one_value(splits.axis(), |items| {
        items.iter().all(|item| {
            is_list(item) || item.text().is_ok_and(|it| it.trim().parse::<f64>().is_ok())
        })
    })
}

pub fn splits() -> ValueKind<Splits> {
    let row = whole(0, u32::MAX).list();
    let matrix = json!({ "type": "array", "items": row.schema, "minItems": 1 });
    let schema = json!({ "anyOf": [{ "type": "string" }, matrix, Skew::schema()] });
    let read = move |node: &TomlNode, context: &mut ReadContext| {
        let splits = match &node.value {
            TomlValue::Table(_) => {
                let Skew { skew, seed } = Skew::default().read(node, context);
                Splits::skew(skew, seed)
            }
            TomlValue::List(items) => {
                let rows =
                    if items.iter().any(is_list) { items } else { std::slice::from_ref(node) };
                let read = |it: &TomlNode| {
                    (row.read)(it, context).filter(|row| row.len() == it.items().len())
                };
                Splits::weights(&rows.iter().map(read).collect::<Option<Vec<_>>>()?)
            }
            _ => context.keep(node.text())?.to_owned().try_into(),
        };
        match splits {
            Ok(Splits::Unknown) => context.refuse(node, "give the weights, or `{ skew = 2.0 }`"),
            Ok(splits) => Some(splits),
            Err(message) => context.refuse(node, message),
        }
    };
    ValueKind::new(schema, read, |splits: &Splits| Some(splits.to_string().into()))
}
