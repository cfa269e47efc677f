//! Cleans text on its way into a run: always of secrets, and under `--redact` also of host names,
//! addresses and local paths. So not even a killed run holds any, and the checksums are those of
//! the clean files.

mod words;

use std::collections::BTreeSet;
use std::sync::Arc;

use toml::Value;

use self::words::Words;
use super::Manifest;
use crate::error::{Error, Result};
use crate::model::{Outcome, pattern, short_hash, text};
use crate::plan::Plan;
use crate::secrets;
use crate::system::{self, variables};

/// Enough digits for `--resume` to notice other hosts, and too few to confirm a guessed name.
const HOSTS_CHECK_DIGITS: usize = 4;
const OTHER_HOST: &str = "(host)";

/// The default one only masks secrets.
#[derive(Clone, Default)]
pub struct Redactor(Option<Arc<Words>>);

impl Redactor {
    /// Fails where something would have to be stored that cannot be cleaned.
    pub fn new(plan: &Plan, manifest: &Manifest) -> Result<Self> {
        let refuse = |why: String| Err(Error::Input(format!("--redact: {why}")));
        if plan.keep_profiles {
            return refuse(
                "a profiler's own files cannot be cleaned; unset `keep_profiles`".into(),
            );
        }
        let versions = manifest.nodes.iter().flat_map(|node| node.versions.values().cloned());
        let words = Words::new(hosts(plan, manifest), folders(manifest), versions.collect());
        let variants = manifest.variants.iter().map(|variant| &variant.name);
        match variants.chain([&plan.name]).find(|name| words.text(name) != **name) {
            Some(name) => refuse(format!(
                "the name `{name}` holds a host name, an address or a path, and runs are matched \
                 by it; give the plan or the variant another"
            )),
            None => Ok(Self(Some(Arc::new(words)))),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let text = secrets::mask(text);
        self.0.as_ref().map(|words| words.text(&text)).unwrap_or(text)
    }

    pub fn host(&self, host: &str) -> String {
        self.0.as_ref().map_or_else(|| host.into(), |words| words.host(host))
    }

    pub fn outcome(&self, outcome: &mut Outcome) {
        if !outcome.replicate.reason.is_empty() {
            outcome.replicate.reason = self.text(&outcome.replicate.reason);
        }
        if let Some(words) = &self.0 {
            outcome.ranks.iter_mut().for_each(|rank| rank.host = words.host(&rank.host));
        }
    }

    pub fn manifest(&self, mut manifest: Manifest) -> Result<Manifest> {
        secrets::mask_record(&mut manifest)?;
        let Some(words) = &self.0 else { return Ok(manifest) };
        let hosts = text::join(manifest.nodes.iter().map(|node| &node.host), "\n");
        let mut value = Value::try_from(manifest).expect("a manifest holds only what TOML can");
        clean(words, "", &mut value);
        let manifest = value.try_into().map_err(|error| Error::Input(format!("--redact: {error}")));
        let hosts_check = Some(short_hash(&hosts)[..HOSTS_CHECK_DIGITS].into());
        Ok(Manifest { redacted: true, hosts_check, ..manifest? })
    }

    /// A plan with nothing to hide is kept as it was written. Any other loses its comments.
    pub fn plan(&self, text: &str) -> String {
        let Some(words) = &self.0 else { return text.into() };
        let given = Value::Table(text.parse().unwrap_or_default());
        let mut cleaned = given.clone();
        clean(words, "", &mut cleaned);
        if cleaned == given && words.text(text) == text {
            return text.into();
        }
        let body = toml::to_string(&cleaned).expect("it was TOML before");
        format!(
            "# Redacted: any host names, addresses and paths must be put back to run this.\n{body}"
        )
    }
}

/// Every text, so that a field that is added later is covered too.
fn clean(words: &Words, key: &str, value: &mut Value) {
    match value {
        _ if ["versions", "hardware", "regex"].contains(&key) => {}
        // A launcher's arguments name hosts in ways of its own, such as `gpu[01-16]`.
        Value::Array(arguments) if key == "args" => arguments.clear(),
        Value::String(text)
            if text.contains("launcher") && text.contains("args") && key == "command" =>
        {
            *text = "launcher.args=[]".into();
        }
        Value::String(text) if ["host", "hosts"].contains(&key) => *text = words.host(text),
        Value::String(text) if text.starts_with('/') && !text.contains(':') => {
            *text = words.text(&words::file_of(text));
        }
        Value::String(text) => *text = words.text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| clean(words, key, item)),
        Value::Table(table) => table.iter_mut().for_each(|(key, item)| clean(words, key, item)),
        _ => {}
    }
}

/// Each known name of a host, and what it becomes.
fn hosts(plan: &Plan, manifest: &Manifest) -> Vec<(String, String)> {
    let mut seen = BTreeSet::new();
    let nodes = manifest.nodes.iter().map(|node| &node.host).filter(|&host| seen.insert(host));
    let listed = plan.launchers().flat_map(|launcher| launcher.hosts.iter().enumerate());
    let numbered = nodes.enumerate().chain(listed);
    let numbered = numbered.map(|(number, host)| (host.clone(), format!("host{number}")));

    let recorded =
        manifest.nodes.iter().flat_map(|node| node.environment.iter().chain(&node.tuning));
    let recorded = recorded.map(|(name, value)| (name.clone(), value.clone()));
    let values = recorded.chain(variables::all()).filter(|(name, _)| variables::names_a_host(name));
    let others = values.filter_map(|(_, value)| {
        Some(pattern!(r"^([A-Za-z][\w.-]*)(?::[0-9]+)?$").captures(&value)?[1].to_owned())
    });
    numbered
        .chain(others.chain([system::host_name()]).map(|host| (host, OTHER_HOST.into())))
        .collect()
}

fn folders(manifest: &Manifest) -> Vec<String> {
    let own = [std::env::current_dir().ok(), std::env::home_dir()].into_iter().flatten();
    let libraries = manifest.nodes.iter().flat_map(|node| node.libraries.values());
    let files = libraries.chain(&manifest.command).filter(|word| word.starts_with('/'));
    let parents = files.filter_map(|file| Some(file.rsplit_once('/')?.0.to_owned()));
    own.map(|folder| folder.display().to_string()).chain(parents).collect()
}
