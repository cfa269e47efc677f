//! Pods of an Indexed Job, a JobSet or Kubeflow, and the shipped manifest on a real API server.

use serde_json::Value;

use super::launchers::{ON_GPUS, with_gpus};
use super::network::{COLLPLAN, Network, address, installed};
use super::nodes::{Nodes, TOKEN};
use super::{EVERY_OP, SMALL, assert_all_verified, grid, hosts};
use crate::support::processes::{Background, wait_for};
use crate::support::*;

/// Two pods with only these variables, in whose values `$RANK` and `$ADDRESS` are filled in.
fn pods(variables: &str) -> Nodes {
    let mut nodes = Nodes::new(2, SMALL);
    let address = nodes.address.ip().to_string();
    for (rank, node) in nodes.all.iter_mut().enumerate() {
        ["NNODES", "NODE_RANK", "MASTER_ADDR", "NPROC"].iter().for_each(|name| node.unset(name));
        for (name, value) in variables.split_whitespace().filter_map(|it| it.split_once('=')) {
            node.set(name, value.replace("$RANK", &rank.to_string()).replace("$ADDRESS", &address));
        }
    }
    nodes
}

#[test]
fn each_kind_of_job_gives_one_run_on_all_its_pods() {
    for variables in [
        "JOB_COMPLETION_INDEX=$RANK NNODES=2 MASTER_ADDR=$ADDRESS NPROC=3",
        "PET_NNODES=2 PET_NODE_RANK=$RANK PET_MASTER_ADDR=$ADDRESS PET_MASTER_PORT=29500 \
         PET_NPROC_PER_NODE=3",
        "PET_NNODES=2:2 JOB_COMPLETION_INDEX=$RANK PET_MASTER_ADDR=$ADDRESS \
         PET_NPROC_PER_NODE=auto NPROC=3",
        "WORLD_SIZE=2 RANK=$RANK MASTER_ADDR=$ADDRESS MASTER_PORT=23456 NPROC=3",
    ] {
        let nodes = pods(variables);
        assert_eq!(grid(&nodes.run(&[], 0)[0].run_dir()), [2, 3], "{variables}");
        assert!(nodes.all[1].runs().is_empty());
    }
}

#[test]
fn a_pod_runs_alone_only_if_it_is_told_to() {
    for (variables, message) in [
        ("JOB_COMPLETION_INDEX=$RANK", "set NNODES to the Job's `completions`"),
        ("PET_NNODES=2", "PET_NODE_RANK is not set"),
        ("PET_NNODES=1:4 PET_NODE_RANK=$RANK", "a fixed number of nodes"),
        ("PET_NNODES=2 PET_NODE_RANK=$RANK", "MASTER_ADDR is not set"),
    ] {
        pods(variables).run(&[], 2).into_iter().for_each(|pod| drop(pod.says(&[message])));
    }
    let independent = pods("JOB_COMPLETION_INDEX=$RANK NNODES=1");
    independent.run(&[], 0);
    assert!(independent.all.iter().all(|pod| pod.runs().len() == 1));
}

const KUBECONFIG: &str = "{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: 'https://127.0.0.1:6443', insecure-skip-tls-verify: true}}],
  users: [{name: test, user: {token: test}}],
  contexts: [{name: test, context: {cluster: test, user: test}}]}";

fn kubernetes<'a>(network: &'a Network, line: &str) -> Background<'a> {
    let line = installed(&format!("kubernetes/bin/{line}"));
    network.sandbox.start(network.on(0, &Vec::from_iter(line.split_whitespace())))
}

fn kubectl(network: &Network, arguments: &str) -> Ended {
    kubernetes(network, &format!("kubectl --kubeconfig=kubeconfig {arguments}")).finish()
}

fn eventually(network: &Network, arguments: &str, is_done: impl Fn(&Ended) -> bool) -> Ended {
    wait_for(arguments, || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        Some(kubectl(network, arguments)).filter(&is_done)
    })
}

/// An API server with its Job controller, which the sandbox's `kubeconfig` leads to.
pub fn start_servers(network: &Network) -> [Background<'_>; 3] {
    network.sandbox.write("kubeconfig", KUBECONFIG);
    network.sandbox.write("users.csv", "test,test,test,system:masters\n");
    network.shell(0, "openssl genrsa -out account.key 2048");
    let etcd = kubernetes(network, "etcd --data-dir=etcd --unsafe-no-fsync");
    let api_server = kubernetes(
        network,
        "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
         --advertise-address=10.9.0.1 --cert-dir=certificates --token-auth-file=users.csv \
         --service-account-key-file=account.key --service-account-signing-key-file=account.key \
         --service-account-issuer=test --service-cluster-ip-range=10.96.0.0/24 \
         --endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount",
    );
    eventually(network, "get --raw=/readyz", |ended| ended.code == Some(0));
    let controller = kubernetes(
        network,
        "kube-controller-manager --kubeconfig=kubeconfig --controllers=job-controller \
         --leader-elect=false --secure-port=0",
    );
    [controller, api_server, etcd]
}

/// Applies the manifest as the docs say, and returns the pods that the Job controller makes of it.
fn apply_manifest(network: &Network) -> Vec<Value> {
    let _servers = start_servers(network);
    kubectl(network, "create secret generic collplan-token --from-file=token=token/token").exits(0);
    kubectl(network, "create configmap collplan-plan --from-file=plan.toml=plan/plan.toml")
        .exits(0);

    let manifest = std::fs::read_to_string(shipped("deploy/kubernetes.yaml")).unwrap();
    network.sandbox.write("wrong.yaml", manifest.replace("Never", "Always"));
    kubectl(network, "apply --dry-run=server -f wrong.yaml").exits(1).says(&["restartPolicy"]);
    network.sandbox.write("manifest.yaml", manifest);
    kubectl(network, "apply --validate=strict --warnings-as-errors -f manifest.yaml").exits(0);

    let service = kubectl(network, "get service collplan -o json").exits(0).json();
    let (label, value) = service["spec"]["selector"].as_object().unwrap().iter().next().unwrap();
    let selected = format!("get pods -o json --selector={label}={}", value.as_str().unwrap());
    let items = |ended: &Ended| ended.json()["items"].as_array().unwrap().clone();
    let pods = items(&eventually(network, &selected, |ended| items(ended).len() == 2));
    let volumes = &pods[0]["spec"]["volumes"];
    for (kind, name) in [
        ("configmap", &volumes[0]["configMap"]["name"]),
        ("secret", &volumes[1]["secret"]["secretName"]),
        ("pvc", &volumes[2]["persistentVolumeClaim"]["claimName"]),
        ("service", &pods[0]["spec"]["subdomain"]),
    ] {
        kubectl(network, &format!("get {kind} {}", name.as_str().unwrap())).exits(0);
    }
    pods
}

/// Does the kubelet's part: gives the container its host name, hosts file and variables. Its
/// volumes are folders of the sandbox.
fn start_pod<'a>(network: &'a Network, pod: &Value, without: &str) -> Background<'a> {
    let text = |value: &Value| value.as_str().unwrap().trim_start_matches('/').to_owned();
    let index = text(&pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]);
    let (spec, node) = (&pod["spec"], index.parse().unwrap());
    let (host, container) = (text(&spec["hostname"]), &spec["containers"][0]);
    let full_name = format!("{host}.{}.default.svc.cluster.local", text(&spec["subdomain"]));
    let hosts_file = format!("127.0.0.1 localhost\n{} {full_name} {host}\n", address(node));
    network.sandbox.write(&format!("hosts-{node}"), hosts_file);
    let script = format!(
        "mount --bind hosts-{node} /etc/hosts; echo {host} >/proc/sys/kernel/hostname; \
         exec {COLLPLAN} \"$@\" 2>log-{node}"
    );
    let mut command = network.on(node, &["unshare", "--mount", "sh", "-ec", &script]);
    command.args(container["command"].as_array().unwrap().iter().map(text));
    for variable in container["env"].as_array().unwrap().iter().filter(|it| it["name"] != without) {
        command.env(text(&variable["name"]), variable.get("value").map_or(index.clone(), text));
    }
    network.sandbox.start(command)
}

#[test]
#[ignore = "needs root, kube-apiserver and etcd"]
fn the_manifest_is_accepted_and_its_pods_run_when_the_name_of_pod_0_resolves_late() {
    let network = with_gpus(2);
    let sandbox = &network.sandbox;
    sandbox.write("plan/plan.toml", format!("{EVERY_OP}{ON_GPUS}launcher.devices_per_node = 2"));
    sandbox.write("token/token", TOKEN);
    let pods = apply_manifest(&network);
    // Without MASTER_ADDR, as in a JobSet, the name comes from the pod's own.
    for without in ["", "MASTER_ADDR"] {
        sandbox.write("log-1", "");
        let [first, second] = [0, 1].map(|node| start_pod(&network, &pods[node], without));
        let log = || std::fs::read_to_string(sandbox.path("log-1")).unwrap();
        wait_for("pod 1 to look for pod 0", || log().contains("joining node 0").then_some(()));
        let names = "collplan-0.collplan collplan-0.collplan.default.svc.cluster.local";
        network.shell(0, &format!("sleep 0.5; echo {} {names} >>hosts-1", address(0)));
        let run = first.finish().exits(0).run_dir();
        second.finish().exits(0);
        assert_all_verified(&run, 14);
        assert_eq!(hosts(&run), ["collplan-0", "collplan-1"]);
    }
}
