//! Lists whose items may be ranges: `{ from, to, factor }` or `{ from, to, step }`.

use serde_json::json;

use super::context::ReadContext;
use super::kinds::{self, ValueKind, described};
use super::limits;
use super::tree::TomlNode;

/// Evenly spaced values are written as a range from this many on, which keeps `resolved.toml`
/// under the limit on a plan's size.
const SHORTEST_WRITTEN: usize = 5;

/// Sorted values without repeats.
pub fn ranges<T>(kind: fn() -> ValueKind<T>) -> ValueKind<Vec<T>>
where
    T: Copy + Ord + Into<u64> + TryFrom<u64> + 'static,
{
    let ValueKind { read, write, schema } = kind();
    let factor = json!({ "type": ["number", "string"], "exclusiveMinimum": 1 });
    let keys = [
        ("from", described(schema.clone(), "The first value")),
        ("to", described(schema.clone(), "The last value, included")),
        ("step", described(schema.clone(), "What is added from one value to the next")),
        ("factor", described(factor, "What each value is multiplied by to give the next")),
    ];
    let mut range = kinds::object(keys, ["from", "to"]);
    range["oneOf"] = json!([{ "required": ["step"] }, { "required": ["factor"] }]);
    let read_item = move |node: &TomlNode, context: &mut ReadContext| match node.entries() {
        Ok(_) => expand(node, context, &|node, context| read(node, context).map(Into::into)),
        Err(_) => Some(vec![read(node, context)?.into()]),
    };
    let items = ValueKind::new(json!({ "anyOf": [schema, range] }), read_item, |_| None).list();
    let narrow = |value: u64| T::try_from(value).ok();
    ValueKind::new(
        items.schema,
        move |node, context| {
            let mut values = (items.read)(node, context)?.concat();
            values.sort_unstable();
            values.dedup();
            values.into_iter().map(narrow).collect()
        },
        move |values: &Vec<T>| {
            let values = Vec::from_iter(values.iter().map(|&value| value.into()));
            compress(&values, |value| write(&narrow(value)?))
        },
    )
}

fn expand(
    range: &TomlNode,
    context: &mut ReadContext,
    read: &dyn Fn(&TomlNode, &mut ReadContext) -> Option<u64>,
) -> Option<Vec<u64>> {
    const KEYS: [&str; 4] = ["from", "to", "step", "factor"];
    context.check_keys(range, &KEYS);
    let [Some(from), Some(to), step, factor] = KEYS.map(|key| range.get(key)) else {
        return context.refuse(range, "a range needs `from` and `to`");
    };
    let [from, to] = [from, to].map(|end| read(end, context));
    let stride = match (step, factor) {
        (Some(step), None) => Stride::Step(read(step, context)?),
        (None, Some(node)) => {
            let text = context.keep(node.text())?.trim();
            match text.parse::<f64>() {
                Ok(factor) if factor > 1.0 && factor.is_finite() => Stride::Factor(factor),
                _ => context
                    .refuse(node, format!("`factor` must be a number above 1, not `{text}`"))?,
            }
        }
        _ => context
            .refuse(range, "a range needs either `factor` or `step`, such as `factor = 2`")?,
    };
    let (from, to) = (from?, to?);
    if from > to {
        return context.refuse(range, "the range runs backwards: `from` is above `to`");
    }
    let steps = match stride {
        Stride::Step(step) => (to - from) / step,
        Stride::Factor(factor) => (to as f64 / from as f64).log(factor) as u64,
    };
    if steps >= context.range_budget {
        let limit = limits::CASES;
        return context
            .refuse(range, format!("this range takes the plan over the limit of {limit} cases"));
    }
    context.range_budget -= steps + 1;
    let nth = |index: u64| match stride {
        Stride::Step(step) => from + index * step,
        Stride::Factor(factor) => (from as f64 * factor.powf(index as f64)).round() as u64,
    };
    // One step more than counted, in case a logarithm fell just short of a whole number.
    Some((0..=steps + 1).map(nth).filter(|&value| value <= to).collect())
}

#[derive(Clone, Copy)]
enum Stride {
    Step(u64),
    Factor(f64),
}

fn compress(mut rest: &[u64], write: impl Fn(u64) -> Option<toml::Value>) -> Option<toml::Value> {
    let mut items = Vec::new();
    while let Some(&from) = rest.first() {
        let step = rest.get(1).map_or(0, |next| next - from);
        let even = 1 + rest.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
        if even < SHORTEST_WRITTEN {
            items.push(write(from)?);
            rest = &rest[1..];
        } else {
            let range =
                [("from", write(from)?), ("to", write(rest[even - 1])?), ("step", write(step)?)];
            items.push(toml::Table::from_iter(range.map(|(key, it)| (key.into(), it))).into());
            rest = &rest[even..];
        }
    }
    (!items.is_empty()).then(|| items.into())
}
