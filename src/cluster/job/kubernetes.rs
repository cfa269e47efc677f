//! What a pod can learn about its job: from an Indexed Job, a JobSet or Kubeflow.

use crate::cluster::environment::{count, variable};
use crate::error::{Error, Result};
use crate::system;

/// Set in the pods of an Indexed Job, and so in those of a JobSet.
pub const INDEX: &str = "JOB_COMPLETION_INDEX";

/// `PET_NNODES` is a number, or for an elastic job `MIN:MAX`.
pub fn kubeflow_nodes() -> Result<Option<u32>> {
    let range = variable("PET_NNODES").unwrap_or_default();
    let Some((least, most)) = range.split_once(':') else { return count("PET_NNODES") };
    match least.parse() {
        Ok(nodes @ 1..) if least == most => Ok(Some(nodes)),
        _ => Err(Error::Input(format!(
            "PET_NNODES is `{range}`, and a run needs a fixed number of nodes"
        ))),
    }
}

/// `None` for the words that mean one rank for each device.
pub fn kubeflow_ranks_per_node() -> Result<Option<u32>> {
    const NAME: &str = "PET_NPROC_PER_NODE";
    match variable(NAME).as_deref() {
        Some("auto" | "gpu" | "npu" | "cpu") => Ok(None),
        _ => count(NAME),
    }
}

/// The DNS name of the Job's pod 0, if this pod is in a headless Service's subdomain.
pub fn first_pod() -> Option<String> {
    first_pod_in(&system::setting("/etc/hosts")?, &system::host_name(), &variable(INDEX)?)
}

/// A pod's host name is `<job>-<index>`, and the kubelet writes its full name into the hosts file.
fn first_pod_in(hosts_file: &str, host: &str, index: &str) -> Option<String> {
    let pod = host.split('.').next()?;
    let job = pod.strip_suffix(index)?.strip_suffix('-')?;
    let mut names = hosts_file.split_whitespace();
    let domain = names.find_map(|name| name.strip_prefix(pod)?.strip_prefix('.'))?;
    Some(format!("{job}-0.{domain}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pod_0_is_named_after_this_pod() {
        let hosts =
            "127.0.0.1\tlocalhost\n10.1.2.3\tset-a-0-12.set.ml.svc.cluster.local\tset-a-0-12";
        let first = first_pod_in(hosts, "set-a-0-12", "12");
        assert_eq!(first.as_deref(), Some("set-a-0-0.set.ml.svc.cluster.local"));
        assert_eq!(first_pod_in(hosts, "set-a-0-12", "2"), None);
        assert_eq!(first_pod_in("10.1.2.3\tjob-1", "job-1", "1"), None);
    }
}
