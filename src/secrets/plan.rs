//! Replaces the secrets of a plan, and of its text, by references.

use std::ops::Range;

use regex::Captures;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::vault::{Vault, replace};
use crate::error::{Error, Result};
use crate::model::pattern;
use crate::plan::Plan;

pub fn hide(plan: &mut Plan, vault: &mut Vault) -> Result<()> {
    // References that are written out keep their names.
    vault.resolve(&plan.resolved());
    // The second pass hides a value that stands bare before the place that shows it to be secret.
    for _ in 0..2 {
        let own = plan.variants.iter_mut().flat_map(|variant| &mut variant.env);
        for (name, value) in plan.env.iter_mut().chain(own) {
            *value = vault.hide_variable(name, value);
        }
        for (name, values) in &mut plan.env_sweep {
            let hidden = Vec::from_iter(values.iter().map(|it| vault.hide_variable(name, it)));
            if hidden != *values {
                *values = hidden;
                // The order in which the stored plan is read.
                values.sort_by_cached_key(|value| (value.parse::<i64>().ok(), value.clone()));
            }
        }
        plan.launcher.args = vault.hide_arguments(&plan.launcher.args);
        for variant in &mut plan.variants {
            let arguments = variant.launcher.iter_mut().map(|launcher| &mut launcher.args);
            let command = variant.external.iter_mut().map(|external| &mut external.command);
            arguments.chain(command).for_each(|list| *list = vault.hide_arguments(list));
        }
    }
    let names = plan.variants.iter().map(|variant| &variant.name);
    if names.chain([&plan.name]).chain(&plan.tier_names).any(|name| vault.mask(name) != *name) {
        return Err(Error::Input(
            "the name of the plan, a variant or a tier holds a secret, and names are stored; \
             choose another"
                .into(),
        ));
    }
    Ok(())
}

pub fn hide_in_toml(text: &str, vault: &mut Vault) -> String {
    let body = text.trim_start_matches('\u{feff}');
    let Ok(root) = DeTable::parse(body) else { return vault.mask(text) };
    let mut editor = Editor { text: body, vault, values: Vec::new() };
    editor.table("", root.get_ref());
    let mut values = editor.values;
    values.sort_by_key(|(range, _)| range.start);
    // Between the values there are only keys, punctuation and comments.
    let (mut parts, mut done) = (Vec::new(), 0);
    for (range, new) in values.into_iter().chain([(body.len()..body.len(), None)]) {
        let masked = |comment: &Captures| vault.mask(&comment[0]);
        let between = pattern!(r"#[^\r\n]*").replace_all(&body[done..range.start], masked);
        parts.extend([(done..range.start, Some(between.into_owned())), (range.clone(), new)]);
        done = range.end;
    }
    let bom = &text[..text.len() - body.len()];
    format!("{bom}{}", replace(body, parts, |new, old| new.unwrap_or_else(|| old.into())))
}

struct Editor<'a> {
    text: &'a str,
    vault: &'a mut Vault,
    /// Every single value, with its new TOML if it changes.
    values: Vec<(Range<usize>, Option<String>)>,
}

impl Editor<'_> {
    fn table(&mut self, name: &str, table: &DeTable) {
        for (key, value) in table.iter() {
            self.value(name, key.get_ref(), value);
        }
    }

    fn value(&mut self, table: &str, key: &str, value: &Spanned<DeValue>) {
        let items = match value.get_ref() {
            DeValue::Array(items) => Vec::from_iter(items.iter()),
            _ => vec![value],
        };
        let (mut spans, mut old) = (Vec::new(), Vec::new());
        for item in items {
            let text = match item.get_ref() {
                DeValue::Table(inner) => {
                    self.table(key, inner);
                    continue;
                }
                DeValue::Array(_) => {
                    self.value(table, key, item);
                    continue;
                }
                DeValue::String(text) => text,
                _ => &self.text[item.span()],
            };
            old.push(text.to_owned());
            spans.push(item.span());
        }
        let fold = |key: &str| key.trim().to_lowercase().replace('-', "_");
        let new = match (&*fold(table), &*fold(key)) {
            ("env" | "env_sweep", _) => {
                old.iter().map(|it| self.vault.hide_variable(key, it)).collect()
            }
            (_, "args" | "command") => self.vault.hide_arguments(&old),
            (
                _,
                "description" | "library" | "python" | "trace_library" | "program" | "regex"
                | "name" | "hosts",
            ) => old.iter().map(|it| self.vault.mask(it)).collect(),
            _ => old.clone(),
        };
        for ((span, old), new) in spans.into_iter().zip(old).zip(new) {
            self.values.push((span, (new != old).then(|| toml::Value::from(new).to_string())));
        }
    }
}
