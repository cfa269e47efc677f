//! Finds host names, addresses and local paths in text.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use regex::{Captures, Regex};

use crate::model::{BackendKind, Word, pattern, text};

const PATH: &str = "(path)";
const ADDRESS: &str = "(address)";

pub struct Words {
    /// Each spelling of a host, with its neutral name.
    hosts: BTreeMap<String, String>,
    host_pattern: Option<Regex>,
    /// Folders with blanks in their names, whose end no pattern could find.
    folders: Vec<String>,
    /// Ascend's versions have four parts, as an address has.
    versions: BTreeSet<String>,
}

impl Words {
    /// Of two spellings that are the same, the first counts.
    pub fn new(
        named: Vec<(String, String)>,
        mut folders: Vec<String>,
        versions: BTreeSet<String>,
    ) -> Self {
        let short = named.iter().filter_map(|(host, name)| Some((host.split_once('.')?.0, name)));
        let mut hosts = BTreeMap::new();
        for (host, name) in named.iter().map(|(host, name)| (&**host, name)).chain(short) {
            hosts.entry(host.to_owned()).or_insert_with(|| name.clone());
        }
        // A number or a back end's name reveals nothing, and replacing it would damage other text.
        let tells = |host: &&String| {
            host.contains(char::is_alphabetic) && BackendKind::read(host).is_none()
        };
        let mut spellings = Vec::from_iter(hosts.keys().filter(tells));
        spellings.sort_by_key(|host| std::cmp::Reverse(host.len()));
        let spellings = text::join(spellings.iter().map(|host| regex::escape(host)), "|");
        let pattern = format!(r"({spellings})(?:\.[A-Za-z][A-Za-z0-9-]*)*");
        let host_pattern = (!spellings.is_empty()).then(|| {
            let pattern = regex::RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
            pattern.expect("the names are escaped")
        });
        folders.retain(|folder| folder.contains(char::is_whitespace));
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        Self { hosts, host_pattern, folders, versions }
    }

    pub fn host(&self, host: &str) -> String {
        self.hosts.get(host).cloned().unwrap_or_else(|| self.text(host))
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.folders.iter().fold(text.to_owned(), |text, it| text.replace(it, "/-"));
        self.without_addresses(&self.without_hosts(&without_paths(&text)))
    }

    fn without_hosts(&self, text: &str) -> String {
        let Some(pattern) = &self.host_pattern else { return text.into() };
        let replaced = pattern.replace_all(text, |found: &Captures| {
            let (before, after) =
                (&text[..found.get_match().start()], &text[found.get_match().end()..]);
            let in_word = |c: char| c.is_ascii_alphanumeric();
            let follows_colour = pattern!(r"\x1b\[[0-9;]*m$").is_match(before);
            let is_part =
                before.ends_with(in_word) && !follows_colour || after.starts_with(in_word);
            if is_part { found[0].to_owned() } else { self.hosts[&found[1]].clone() }
        });
        replaced.into()
    }

    fn without_addresses(&self, text: &str) -> String {
        let text = pattern!(r"[0-9]+(?:\.[0-9]+){3,}").replace_all(text, |found: &Captures| {
            let is_address =
                found[0].parse::<Ipv4Addr>().is_ok() && !self.versions.contains(&found[0]);
            if is_address { ADDRESS.to_owned() } else { found[0].to_owned() }
        });
        // IPv6, MAC and InfiniBand addresses; a time of day or a PCI bus ID has only two colons.
        let groups = pattern!(r"(?:[[:xdigit:]]{0,4}:){2,}[[:xdigit:]]{0,4}");
        let text = groups.replace_all(&text, |found: &Captures| {
            let (found, is_long) = (&found[0], found[0].trim_matches(':').matches(':').count() > 2);
            let is_short = found.contains("::") && found.contains(|c: char| c.is_ascii_digit());
            if is_long || is_short { ADDRESS.to_owned() } else { found.to_owned() }
        });
        text.into()
    }
}

/// A path that stays below the working folder tells nothing of the machine, and is kept.
fn without_paths(text: &str) -> String {
    let path = pattern!(
        r#"(^|[\s=:;,@|"'`(\[<>]|\[[0-9;]*m|-[IL])((?:~[\w.-]*|\.\.)?/[^\s:;,|"'`)\]<>\x1b]+)"#
    );
    path.replace_all(text, |found: &Captures| format!("{}{}", &found[1], file_of(&found[2]))).into()
}

/// Keeps the file name of a library or a plan. Any other name may be a person's.
pub fn file_of(path: &str) -> String {
    let file = pattern!(r"/[\w.+-]+\.(?:toml|so[0-9.]*)$").find(path);
    format!("{PATH}{}", file.map_or("", |file| file.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words() -> Words {
        let hosts = ["gpu1.lab.test", "gpu10", "host0", "host"].into_iter().zip(0..);
        let hosts = hosts.map(|(host, number)| (host.into(), format!("host{number}")));
        Words::new(hosts.collect(), vec!["/home/my old work".into()], ["24.1.0.3".into()].into())
    }

    #[test]
    fn hosts_addresses_and_paths_go() {
        for (text, redacted) in [
            ("gpu1:71:71 [0] gpu10,gpu1.other.test", "host0:71:71 [0] host1,host0"),
            ("\u{1b}[31mgpu10 host0 prof_gpu1_7", "\u{1b}[31mhost1 host2 prof_host0_7"),
            ("ib0:10.1.2.3<0> and [fe80::1%eth0]:80.", "ib0:(address)<0> and [(address)%eth0]:80."),
            ("mac 0c:42:a1:00:11:22 2001:db8:0:1:2:3:4:5", "mac (address) (address)"),
            ("P=/home/ann:/opt/x/libnccl.so.2 `~/a`", "P=(path):(path)/libnccl.so.2 `(path)`"),
            ("in /home/my old work/a and ../../ann/p.toml", "in (path) and (path)/p.toml"),
        ] {
            assert_eq!(words().text(text), redacted);
        }
        assert_eq!(words().host("host"), "host3");
    }

    #[test]
    fn what_only_looks_like_them_stays() {
        let text = "gpu100 egpu1 on host: 3 GB/s, 1 / 2, NET/IB, plans/a.toml, ./bench, driver 24.1.0.3, \
                    firmware 7.7.0.1.231, 0000:18:00.0 at 12:30:45: std::bad_alloc";
        assert_eq!(words().text(text), text);
    }
}
