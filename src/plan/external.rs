//! A variant that is an external command: its arguments for a case, and the time in its output.

use std::collections::BTreeSet;

use regex::{Captures, Regex, RegexBuilder};

use super::context::ReadContext;
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, string, word};
use super::tree::TomlNode;
use crate::model::{CaseKey, ResultUnit, pattern, text};

/// In addition to the identifying columns.
const OWN_PLACEHOLDERS: [&str; 4] = ["bytes", "total_bytes", "elements", "calls"];
const MOST_PATTERN_BYTES: usize = 1 << 18;

keys! {
    struct ExternalCommand {
        /// An external program and its arguments, with placeholders such as {bytes}
        command: Vec<String> = Vec::new(), argument().list();
        /// How to read the command's output
        result: ResultPattern = ResultPattern::default(), ResultPattern::kind();
    }
}

keys! {
    struct ResultPattern {
        /// Its first capture is the figure
        regex: String = String::new(), regex(), required();
        /// What that figure is
        unit: ResultUnit = ResultUnit::Us, word(), required();
    }
}

/// Reads a variant's table, which has both keys or neither.
pub fn kind() -> ValueKind<ExternalCommand> {
    let read = |variant: &TomlNode, context: &mut ReadContext| {
        let mut external = ExternalCommand::default();
        external.update(variant, context);
        match ["command", "result"].map(|key| variant.get(key)) {
            [Some(_), Some(_)] => return Some(external),
            [Some(command), None] => context.missing(
                command,
                "a `command` needs a `result` to read its output, \
                 such as `result = { regex = '([0-9.]+) us', unit = \"us\" }`",
            ),
            [None, Some(result)] => context.missing(result, "`result` needs a `command` to read"),
            [None, None] => {}
        }
        None
    };
    ValueKind { read: Box::new(read), ..ExternalCommand::kind() }
}

/// `{{name}}` stands for `{name}` itself, and a shell's `${name}` is left alone.
fn placeholder() -> &'static Regex {
    pattern!(r"\$\{\w+\}|\{(?<escaped>\{\w+\})\}|\{(?<name>[A-Za-z]\w*)\}")
}

impl ExternalCommand {
    pub fn arguments(&self, key: &CaseKey, calls: u32) -> Vec<String> {
        let (bytes, total) = (key.message_bytes, key.total_bytes().unwrap_or(0));
        let own = [bytes, total, bytes / key.dtype.bytes(), calls.into()].map(|n| n.to_string());
        let known: Vec<_> = placeholders().zip(own.into_iter().chain(key.cells())).collect();
        let filled = |found: &Captures| match (found.name("name"), found.name("escaped")) {
            (Some(name), _) => {
                let value = known.iter().find(|(known, _)| *known == name.as_str());
                value.expect("checked with the plan").1.clone()
            }
            (_, Some(escaped)) => escaped.as_str().into(),
            _ => found[0].into(),
        };
        self.command.iter().map(|part| placeholder().replace_all(part, filled).into()).collect()
    }

    /// The microseconds of one call, or why the output does not give them.
    pub fn duration_us(&self, output: &str, key: &CaseKey) -> Result<f64, String> {
        let ResultPattern { regex, unit } = &self.result;
        let pattern = compile(regex)?;
        let found: BTreeSet<_> =
            pattern.captures_iter(output).filter_map(|all| Some(all.get(1)?.as_str())).collect();
        let figure = match Vec::from_iter(found)[..] {
            [] => return Err(format!("its output has no match for '{regex}'")),
            [figure] => figure,
            [one, other, ..] => {
                return Err(format!(
                    "'{regex}' matches different figures, such as `{one}` and `{other}`; \
                     make it match only the result"
                ));
            }
        };
        // A bandwidth is inversely proportional to the time, so one microsecond's gives the scale.
        let us = figure.trim().parse::<f64>().ok().and_then(|figure| match unit {
            ResultUnit::Us => Some(figure),
            ResultUnit::Ms => Some(figure * 1e3),
            ResultUnit::Algbw => Some(key.algbw_gb_per_s(1.0)? / figure),
            ResultUnit::Busbw => Some(key.busbw_gb_per_s(1.0)? / figure),
        });
        us.filter(|us| us.is_normal() && *us > 0.0)
            .ok_or_else(|| format!("`{figure}` as {unit} gives no time above zero"))
    }
}

fn placeholders() -> impl Iterator<Item = &'static str> {
    OWN_PLACEHOLDERS.into_iter().chain(CaseKey::COLUMNS)
}

fn argument() -> ValueKind<String> {
    string().and_then(|argument, node, context| {
        let found = placeholder().captures_iter(&argument).filter_map(|found| found.name("name"));
        let unknown =
            found.map(|name| name.as_str()).find(|&name| placeholders().all(|it| it != name));
        let Some(name) = unknown.filter(|_| !context.diagnostics.is_full()) else {
            return Some(argument);
        };
        let nearest = text::nearest(name, placeholders()).unwrap_or_default();
        let advice =
            format!("did you mean `{{{nearest}}}`? (`{{{{{name}}}}}` passes it on as it is)");
        context.refuse(node, format!("unknown placeholder `{{{name}}}`; {advice}"))
    })
}

fn regex() -> ValueKind<String> {
    string().and_then(|regex, node, context| match compile(&regex) {
        Ok(_) => Some(regex),
        Err(message) => context.refuse(node, message),
    })
}

/// `^` and `$` are the ends of a line.
fn compile(regex: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(regex);
    let built = builder.multi_line(true).crlf(true).size_limit(MOST_PATTERN_BYTES).build();
    match built.map_err(|error| error.to_string())? {
        pattern if pattern.captures_len() > 1 => Ok(pattern),
        _ => Err("it has no capture; put the figure in brackets, as in '([0-9.]+) us'".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Machine, Matrix};
    use crate::plan::Plan;

    /// With the key of an f32 all_gather of 1000 bytes on four ranks.
    fn external(command: &str, regex: &str, unit: &str) -> (ExternalCommand, CaseKey) {
        let plan = Plan::of(&format!(
            "ops = 'all_gather'\nnum_devices = 4\nbytes_grid = 1000\ndtype = 'f32'\n[[variant]]\n\
             name = 'x'\ncommand = {command}\nresult = {{ regex = '{regex}', unit = '{unit}' }}"
        ));
        let key = Matrix::new(&plan, &Machine::default()).unwrap().cases.remove(0).key;
        (plan.variants[0].external.clone().unwrap(), key)
    }

    #[test]
    fn placeholders_are_filled_and_other_braces_are_kept() {
        let command = "['{op}-{dtype}', '{bytes} {elements} {total_bytes} {num_devices} {calls}', \
                       '${HOME} {{x}} {print $1} a{2}']";
        let (external, key) = external(command, "(.)", "us");
        assert_eq!(
            external.arguments(&key, 7),
            ["all_gather-f32", "1000 250 4000 4 7", "${HOME} {x} {print $1} a{2}"]
        );
    }

    #[test]
    fn every_unit_becomes_microseconds() {
        for (unit, us) in
            [("us", 2.0), ("ms", 2000.0), ("algbw_gb_per_s", 2.0), ("busbw_gb_per_s", 1.5)]
        {
            let (external, key) = external("'x'", "^got (.+)$", unit);
            assert_eq!(external.duration_us("banner\r\ngot 2.0\r\ngot 2.0\n", &key), Ok(us));
        }
    }

    #[test]
    fn output_without_one_clear_time_is_refused() {
        let (external, key) = external("'x'", "^got (.+)$", "us");
        for (output, cause) in [
            ("", "no match"),
            ("got 1\ngot 2", "different figures"),
            ("got 0.00", "no time above zero"),
            ("got nan", "no time above zero"),
            ("got 1,5", "`1,5`"),
        ] {
            assert!(external.duration_us(output, &key).unwrap_err().contains(cause), "{output}");
        }
    }
}
