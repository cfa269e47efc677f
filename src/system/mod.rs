//! Facts about this node, its signals and variables, and helper programs run under a deadline.

mod cgroup;
pub mod cpu;
pub mod git;
pub mod load;
pub mod memory;
pub mod pauses;
pub mod program;
pub mod signals;
pub mod stopwatch;
pub mod variables;

use std::fs;
use std::path::Path;

use crate::model::{Facts, Stack, text};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The addresses by which other nodes may reach this one, the most likely first.
pub fn addresses() -> std::io::Result<Vec<std::net::IpAddr>> {
    let mut interfaces = if_addrs::get_if_addrs()?;
    interfaces.retain(|interface| !interface.is_link_local());
    interfaces.sort_by_key(|interface| (interface.is_loopback(), interface.ip().is_ipv6()));
    Ok(interfaces.iter().map(|interface| interface.ip()).collect())
}

/// A stack with what is known of this node before any library is loaded.
pub fn new_stack(backend: &str) -> Stack {
    let (host, backend) = (host_name(), backend.into());
    Stack { host, backend, revision: Stack::REVISION, system: facts(), ..Stack::default() }
}

/// Facts that help to explain a result but do not identify a stack.
fn facts() -> Facts {
    let uname = rustix::system::uname();
    let os =
        field("/etc/os-release", "PRETTY_NAME", '=').map(|name| name.trim_matches('"').to_owned());
    let governor = setting("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    let facts = [
        ("os", os),
        ("kernel", Some(uname.release().to_string_lossy().into_owned())),
        ("architecture", Some(std::env::consts::ARCH.to_owned())),
        ("cpu", Some(cpu::model())),
        (cpu::AFFINITY_FACT, Some(text::number_list(cpu::allowed()))),
        (cpu::QUOTA_FACT, cpu::quota().map(|cpus| cpus.to_string())),
        ("cpu_governor", governor),
        (variables::DROPPED_FACT, std::env::var(variables::DROPPED).ok()),
        ("cpu_clock_mhz", field("/proc/cpuinfo", "cpu MHz", ':')),
    ];
    facts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The content of a file that holds one value.
pub fn setting(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// The first value of `key` in a file of `key<separator>value` lines.
pub fn field(path: impl AsRef<Path>, key: &str, separator: char) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}
