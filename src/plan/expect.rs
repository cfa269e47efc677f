//! `[[expect]]`: floors and ceilings that a run is checked against. They are not in the plan hash.

use serde_json::json;

use super::context::ReadContext;
use super::diagnostics::Diagnostics;
use super::key::{KeyTable, keys};
use super::kinds::{self, ValueKind, described, number, size, string, tier, written_size};
use super::sweep::Point;
use super::tree::{self, TomlNode};
use super::{Source, limits};
use crate::error::Result;
use crate::model::{Column, Condition, Selector};

pub const KEY: &str = "expect";
/// An expectation needs at least one of these keys.
const LIMITS: [&str; 4] = ["min_busbw_gb_per_s", "max_us", "max_p99_us", "max_step_us"];

keys! {
    struct Expectation {
        /// A key for each identifying column, `from_bytes` and `to_bytes`
        selector: Selector = Selector::default(), selector(), inline();
        /// The least bus bandwidth of each selected case
        min_busbw_gb_per_s: Option<f64> = None, number().optional();
        /// The greatest median time of each selected case
        max_us: Option<f64> = None, number().optional();
        /// The greatest 99th percentile of the samples of each selected case
        max_p99_us: Option<f64> = None, number().optional();
        /// The greatest communication per step of the [[collective]] calls
        max_step_us: Option<f64> = None, number().optional();
    }
}

impl Expectation {
    /// Those of a run's `resolved.toml`, whose other keys are ignored.
    pub fn all_stored(source: Source) -> Result<Vec<Self>> {
        Self::all_in(tree::parse_own(source.text), source)
    }

    /// The text of a file that holds only these.
    pub fn file(all: Vec<Self>) -> String {
        let tables = (kind().write)(&all).map(|tables| (KEY.to_owned(), tables));
        toml::Table::from_iter(tables).to_string()
    }

    pub(super) fn all_in(
        (root, diagnostics): (TomlNode, Diagnostics),
        source: Source,
    ) -> Result<Vec<Self>> {
        let mut context = ReadContext { key: KEY, ..ReadContext::new(&root, diagnostics) };
        let tables = root.entries().unwrap_or_default().iter().filter(|entry| entry.is(KEY));
        let all = tables.filter_map(|entry| (kind().read)(&entry.node, &mut context)).flatten();
        let all = all.collect();
        context.finish(all, source)
    }
}

pub fn kind() -> ValueKind<Vec<Expectation>> {
    let read = |table: &TomlNode, context: &mut ReadContext| {
        // Here these two are misspelt columns far more often than keys of the top level.
        let top_keys = context.top_keys.clone();
        context.top_keys.retain(|key| !["ops", "bytes_grid"].contains(key));
        let expectation = Expectation::default().read(table, context);
        context.top_keys = top_keys;
        if LIMITS.iter().all(|key| table.get(key).is_none()) {
            context
                .missing(table, format!("[[expect]] needs a limit: `{}`", LIMITS.join("` or `")));
        }
        Some(expectation)
    };
    let mut one = ValueKind { read: Box::new(read), ..Expectation::kind() };
    one.schema["anyOf"] = LIMITS.iter().map(|key| json!({ "required": [key] })).collect();
    one.any_number(limits::EXPECTATIONS)
}

fn selector() -> ValueKind<Selector> {
    let point = Point::schema();
    let columns = Vec::from_iter(Column::all().map(|column| (column, cells(column, &point))));
    let properties = columns.iter().map(|(column, cells)| {
        let doc = "Selects the cases with this value in this column";
        (column.name(), described(cells.schema.clone(), doc))
    });
    let docs = ["Selects message sizes from this one up", "Selects message sizes up to this one"];
    let bounds = Condition::BOUNDS.into_iter().zip(docs.map(|doc| described(size().schema, doc)));
    let schema = kinds::object(properties.chain(bounds), []);
    let size = size();
    let read = move |table: &TomlNode, context: &mut ReadContext| {
        let mut conditions = Vec::new();
        for (column, cells) in &columns {
            context.key = column.name();
            let given = table.get(column.name()).and_then(|node| (cells.read)(node, context));
            conditions.extend(given.into_iter().flatten().map(|cell| Condition::Is(*column, cell)));
        }
        let [from, to] = Condition::BOUNDS.map(|key| {
            context.key = key;
            (size.read)(table.get(key)?, context)
        });
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            context.conflict(
                table,
                "from_bytes",
                "the range runs backwards: it is above `to_bytes`",
            );
        }
        let bounds = from.map(Condition::FromBytes).into_iter().chain(to.map(Condition::ToBytes));
        Some(conditions.into_iter().chain(bounds).collect())
    };
    ValueKind::new(schema, read, |selector: &Selector| {
        let columns = selector.columns().map(|(column, cells)| {
            let one = cells.first().filter(|_| cells.len() == 1).map(|cell| cell.as_str().into());
            (column.name(), one.unwrap_or_else(|| Vec::from_iter(cells.clone()).into()))
        });
        let bounds = Condition::BOUNDS.into_iter().zip([selector.from_bytes, selector.to_bytes]);
        let bounds = bounds.filter_map(|(key, bytes)| Some((key, written_size(bytes?))));
        Some(toml::Table::from_iter(columns.chain(bounds).map(|(key, it)| (key.into(), it))).into())
    })
}

/// The cells that a column is asked to hold. It has the schema of the sweep key of its name.
fn cells(column: Column, point: &serde_json::Value) -> ValueKind<Vec<String>> {
    fn as_cell<T: ToString + 'static>(
        ValueKind { read, schema, .. }: ValueKind<T>,
    ) -> ValueKind<String> {
        ValueKind::new(
            schema,
            move |node, context| Some(read(node, context)?.to_string()),
            |_| None,
        )
    }
    let mut schema = point["properties"].get(column.name()).cloned().unwrap_or(string().schema);
    schema.as_object_mut().and_then(|schema| schema.remove("default"));
    let cell = match column {
        Column::TOPOLOGY_TIER => as_cell(tier()),
        Column::MESSAGE_BYTES => as_cell(size()),
        _ => ValueKind::scalar(schema, move |text, _| column.cell(text), |it| it.as_str().into()),
    };
    cell.list()
}
