//! The secrets whose values are known, and the references that stand for them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use regex::Captures;

use super::detect::{self, Found, MASK};
use crate::model::{pattern, text};

/// A shorter value is masked only beside its name, since it also occurs by chance.
const SHORTEST_SEARCHED: usize = 6;

#[derive(Default)]
pub struct Vault {
    environment: BTreeMap<String, String>,
    /// What each reference of the plan stands for; `None` if the environment lacks it.
    referenced: BTreeMap<String, Option<String>>,
    /// These are found wherever they stand.
    values: BTreeSet<String>,
}

impl Vault {
    pub fn new(environment: impl Iterator<Item = (String, String)>) -> Self {
        let (mut vault, environment) = (Self::default(), BTreeMap::from_iter(environment));
        for (name, value) in &environment {
            if !(value.starts_with('/') && Path::new(value).exists()) {
                vault.learn_variable(name, value);
            }
        }
        Self { environment, ..vault }
    }

    /// Adds the forms in which a program may print the secret.
    fn learn(&mut self, secret: &str) {
        let password = secret.split_once(':').map(|(_, password)| password);
        let password = password.filter(|password| !password.starts_with("//"));
        let parts = secret.lines().map(str::trim).chain(password).map(String::from);
        let forms = parts.chain([text::one_line(secret), secret.escape_debug().to_string()]);
        self.values.extend(forms.filter(|form| form.len() >= SHORTEST_SEARCHED && form != MASK));
    }

    fn learn_variable(&mut self, name: &str, value: &str) {
        if detect::is_secret(name, value) {
            self.learn(value);
        }
        detect::find(value).into_iter().for_each(|(range, _)| self.learn(&value[range]));
    }

    /// In order, and not overlapping.
    fn find<'a>(&self, text: &'a str) -> Vec<Found<'a>> {
        let known = self.values.iter().flat_map(|value| text.match_indices(value.as_str()));
        let mut all = detect::find(text);
        all.extend(known.map(|(start, value)| (start..start + value.len(), None)));
        all.sort_by_key(|(range, _)| range.start);
        all.dedup_by(|(next, _), (earlier, _)| {
            let overlaps = next.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(next.end) } else { earlier.end };
            overlaps
        });
        all
    }

    fn find_in_argument<'a>(&self, arguments: &'a [String], index: usize) -> Vec<Found<'a>> {
        let argument = &arguments[index];
        // A whole argument may hold blanks and quotes in its value. A shell's script has more.
        let is_script = index > 0 && pattern!(r"^-[a-z]*c$").is_match(&arguments[index - 1]);
        let setting = argument.split_once('=').filter(|(name, value)| {
            pattern!(r"(?-u)^[\w-]+$").is_match(name)
                && detect::is_secret(name, value)
                && detect::is_literal(value)
                && !is_script
                && !pattern!(r"\{[a-z_]+\}").is_match(value)
        });
        match (detect::follows_option(&arguments[..=index]), setting) {
            (Some(name), _) => vec![(0..argument.len(), Some(name))],
            (_, Some((name, _))) => vec![(name.len() + 1..argument.len(), Some(name))],
            _ => self.find(argument),
        }
    }

    pub fn holds_secret(&self, name: &str, value: &str) -> bool {
        let is_reference =
            detect::reference().find(value).is_some_and(|it| it.len() == value.len());
        !is_reference && (detect::is_secret(name, value) || !self.find(value).is_empty())
    }

    pub fn mask(&self, text: &str) -> String {
        replace(text, self.find(text), |_, _| MASK.into())
    }

    pub fn mask_variable(&self, name: &str, value: &str) -> String {
        if self.holds_secret(name, value) { MASK } else { value }.into()
    }

    pub fn mask_arguments(&self, arguments: &[String]) -> Vec<String> {
        let found = |index| self.find_in_argument(arguments, index);
        let masked = |(index, text): (_, &String)| replace(text, found(index), |_, _| MASK.into());
        arguments.iter().enumerate().map(masked).collect()
    }

    /// Takes the values of the text's references from the environment.
    pub fn resolve(&mut self, text: &str) {
        for found in detect::reference().captures_iter(text) {
            if !self.referenced.contains_key(&found[1]) {
                let value = self.environment.get(&found[1]).filter(|it| !it.is_empty()).cloned();
                value.iter().for_each(|value| self.learn_variable("SECRET", value));
                self.referenced.insert(found[1].into(), value);
            }
        }
    }

    /// The reference to a secret, by the name of its variable if it has one.
    fn refer(&mut self, name: Option<&str>, secret: &str) -> String {
        let name =
            name.filter(|name| pattern!(r"(?-u)^[A-Za-z]\w*_\w+$|^[A-Z][A-Z0-9]*$").is_match(name));
        let name = name.unwrap_or("COLLPLAN_SECRET");
        let mut names = (1..).map(|n| if n == 1 { name.into() } else { format!("{name}_{n}") });
        let is_usable = |name: &String| {
            self.referenced.get(name).is_none_or(|known| known.as_deref() == Some(secret))
        };
        let name = names.find(is_usable).expect("the names have no end");
        self.referenced.insert(name.clone(), Some(secret.into()));
        format!("${{secret:{name}}}")
    }

    pub fn hide_variable(&mut self, name: &str, value: &str) -> String {
        if detect::reference().is_match(value) {
            return self.hide_arguments(&[value.into()]).remove(0);
        }
        if !self.holds_secret(name, value) {
            return value.into();
        }
        self.learn_variable(name, value);
        self.refer(Some(name), value)
    }

    pub fn hide_arguments(&mut self, arguments: &[String]) -> Vec<String> {
        let hidden = |(index, text): (_, &String)| {
            replace(text, self.find_in_argument(arguments, index), |name, secret| {
                self.learn(secret);
                self.refer(name, secret)
            })
        };
        arguments.iter().enumerate().map(hidden).collect()
    }

    pub fn missing(&self) -> Vec<&str> {
        self.referenced
            .iter()
            .filter(|(_, value)| value.is_none())
            .map(|(name, _)| &**name)
            .collect()
    }

    pub fn reveal(&self, text: &str) -> String {
        let value = |found: &Captures| {
            self.referenced.get(&found[1]).cloned().flatten().unwrap_or_else(|| found[0].into())
        };
        detect::reference().replace_all(text, value).into()
    }
}

/// The ranges are in order and do not overlap.
pub fn replace<T>(
    text: &str,
    parts: Vec<(Range<usize>, T)>,
    mut with: impl FnMut(T, &str) -> String,
) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (range, detail) in parts {
        replaced += &text[done..range.start];
        replaced += &with(detail, &text[range.clone()]);
        done = range.end;
    }
    replaced + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_by_its_name_its_place_or_its_form() {
        for text in [
            "--set=env.A_TOKEN=@@",
            "env={ A = 1, 'A_TOKEN' = '@@' }",
            "env_sweep.A_TOKEN=@@",
            "http://@@@proxy/ and postgres://@@@db:5432",
            "https://a.test/x?n=1&token=@@&size={bytes}",
            "NCCL_OTEL_HEADERS=Authorization=Bearer @@,x=1",
            "curl -H 'X-Api-Key: @@' --password @@ -s",
            r#"args=["-genv", "HF_TOKEN", "@@", "-x", "PASS=@@"]"#,
            r#"{"client_secret": "@@"}"#,
            "--export=ALL,HF_TOKEN=@@,NCCL_ALGO=Ring",
        ] {
            let masked = Vault::default().mask(&text.replace("@@", "s3cr3t.W0rd"));
            assert_eq!(masked, text.replace("@@", MASK));
            assert_eq!(Vault::default().mask(&masked), masked);
        }
        assert_eq!(Vault::default().mask(&format!("use hf_{}", "a".repeat(30))), "use (masked)");
    }

    #[test]
    fn what_only_looks_like_a_secret_stays() {
        let text = "sweep.0.tokens=800 MAX_TOKENS=4096 TOKENIZERS_PARALLELISM=x NCCL_IB_PKEY=0x7fff \
                    USE_AUTH=0 HF_TOKEN_FILE=/a/b A_TOKEN=${secret:A_TOKEN} A_TOKEN=$A_TOKEN \
                    -x HF_TOKEN -np 2; a wrong token: refused; http://a.test:80/b@c --no-auth now";
        assert_eq!(Vault::default().mask(text), text);
    }

    #[test]
    fn a_known_value_is_masked_anywhere_and_a_hidden_one_comes_back() {
        let mut vault = Vault::new([("MY_PASSWORD".into(), "from outside".into())].into_iter());
        let given =
            ["-x", "HF_TOKEN=two words", "-genv", "HF_TOKEN", "-other", "ftp://me:p4ssword@h"];
        let hidden = vault.hide_arguments(&given.map(String::from));
        assert_eq!(
            hidden.join(" "),
            "-x HF_TOKEN=${secret:HF_TOKEN} -genv HF_TOKEN ${secret:HF_TOKEN_2} ftp://${secret:COLLPLAN_SECRET}@h"
        );
        assert_eq!(vault.hide_arguments(&hidden), hidden);
        assert_eq!(Vec::from_iter(hidden.iter().map(|it| vault.reveal(it))), given);
        assert_eq!(vault.mask("from outside, two words, p4ssword"), "(masked), (masked), (masked)");
    }
}
