//! `[[expect]]`: floors and ceilings that a run is held against. They are not in the plan hash.

use std::collections::BTreeSet;

use super::diagnostics::{Diagnostic, Diagnostics};
use super::reader::{self, Reader};
use super::sweep::Context;
use super::tree::{self, Node};
use super::{Overrides, Plan, Source, limits, values};
use crate::error::Result;
use crate::model::{Column, Condition, Selector};

pub(super) const KEY: &str = "expect";
const MIN_BUSBW: &str = "min_busbw_gb_per_s";
const MAX_TIME: &str = "max_us";

/// It has at least one limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub selector: Selector,
    pub min_busbw_gb_per_s: Option<f64>,
    pub max_us: Option<f64>,
}

impl Expectation {
    /// Those of a plan, or of a file that holds nothing else.
    pub fn all_of(source: Source) -> Result<Vec<Self>> {
        let mut diagnostics = Diagnostics::default();
        let root = tree::parse(source.text, &mut diagnostics);
        match reader::entries(&root).is_ok_and(|entries| entries.iter().all(|e| e.is(KEY))) {
            true => Self::all_in(&root, diagnostics, source),
            false => Ok(Plan::parse(source, &Overrides::default())?.expectations),
        }
    }

    /// Those of a run's `resolved.toml`, whose other keys are not looked at.
    pub fn all_stored(source: Source) -> Result<Vec<Self>> {
        let mut diagnostics = Diagnostics::default();
        let root = tree::parse_own(source.text, &mut diagnostics);
        Self::all_in(&root, diagnostics, source)
    }

    fn all_in(root: &Node, mut diagnostics: Diagnostics, source: Source) -> Result<Vec<Self>> {
        let tables = Reader::new(root, &mut diagnostics).node(KEY);
        let context = Context { tier_names: &[], tiers: None, room: 0 };
        let all = read(tables, &context, &[], &mut diagnostics);
        diagnostics.into_result(source).map(|()| all)
    }

    /// As a plan writes it.
    pub(super) fn table(&self) -> toml::Table {
        let selector = &self.selector;
        let columns = selector.columns().map(|(column, cells)| (column.name(), one_or_list(cells)));
        let bounds = Condition::BOUNDS.into_iter().zip([selector.from_bytes, selector.to_bytes]);
        let bounds =
            bounds.filter_map(|(key, bytes)| Some((key, super::resolved::size(bytes?).into())));
        let limits = [(MIN_BUSBW, self.min_busbw_gb_per_s), (MAX_TIME, self.max_us)];
        let limits = limits.into_iter().filter_map(|(key, limit)| Some((key, limit?.into())));
        columns.chain(bounds).chain(limits).map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

fn one_or_list(cells: &BTreeSet<String>) -> toml::Value {
    match &Vec::from_iter(cells.iter().map(String::as_str))[..] {
        &[one] => one.into(),
        several => several.to_vec().into(),
    }
}

pub(super) fn read(
    tables: Option<&Node>,
    context: &Context,
    top_keys: &[&'static str],
    diagnostics: &mut Diagnostics,
) -> Vec<Expectation> {
    let tables = tables.map_or(&[][..], reader::items);
    if let Some(beyond) = tables.get(limits::EXPECTATIONS) {
        let message = format!("[[expect]]: over the limit of {} tables", limits::EXPECTATIONS);
        diagnostics.add(beyond.origin.diagnostic(message));
        return Vec::new();
    }
    // Here these two are misspelt selectors far more often than keys that slipped below a header.
    let outer = top_keys.iter().copied().filter(|key| !["ops", "bytes_grid"].contains(key));
    let outer = Vec::from_iter(outer);
    let all = tables.iter().map(|table| {
        let mut keys = Reader::new(table, diagnostics);
        let expectation = expectation(&mut keys, context);
        keys.finish(&outer);
        expectation
    });
    all.collect()
}

fn expectation(keys: &mut Reader, context: &Context) -> Expectation {
    let mut conditions = Vec::new();
    for column in Column::all() {
        let listed = keys.list(column.name(), |node, _| {
            let number = match column {
                Column::TOPOLOGY_TIER => context.tier(node)?.into(),
                Column::MESSAGE_BYTES => values::size(node)?,
                _ => return values::parsed(node, |text| Condition::new(column.name(), text)),
            };
            Ok(Condition::Is(column, number.to_string()))
        });
        conditions.extend(listed.into_iter().flatten());
    }
    let [from, to] = Condition::BOUNDS.map(|key| keys.value(key, values::size));
    if from.zip(to).is_some_and(|(from, to)| from > to) {
        let message = "the range runs backwards: `from_bytes` is above `to_bytes`";
        keys.diagnostics.add(keys.origin_of("from_bytes").diagnostic(message));
    }
    conditions.extend(from.map(Condition::FromBytes).into_iter().chain(to.map(Condition::ToBytes)));

    let [floor, ceiling] = [MIN_BUSBW, MAX_TIME].map(|key| keys.value(key, limit));
    if [MIN_BUSBW, MAX_TIME].into_iter().all(|key| keys.node(key).is_none()) {
        let message = format!("[[expect]] needs a limit: `{MIN_BUSBW}` or `{MAX_TIME}`");
        keys.diagnostics.add_missing(keys.origin.diagnostic(message));
    }
    let selector = conditions.into_iter().collect();
    Expectation { selector, min_busbw_gb_per_s: floor, max_us: ceiling }
}

fn limit(node: &Node) -> std::result::Result<f64, Diagnostic> {
    values::parsed(node, |text| {
        let number = text.parse().ok().filter(|&number: &f64| number >= 0.0 && number.is_finite());
        number.ok_or_else(|| {
            format!(
                "`{text}` is not a number of 0 or more, such as 150 or 2.5; the key names the unit"
            )
        })
    })
}
