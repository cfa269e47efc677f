//! Nodes with a network stack and a host name each, joined by veth pairs and with no other network.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::{Ended, Sandbox};

pub const COLLPLAN: &str = env!("CARGO_BIN_EXE_collplan");

pub struct Network {
    pub sandbox: Sandbox,
    /// Each keeps a node's namespaces alive until its input closes.
    holders: Vec<Child>,
}

/// A node's address, which is also its host name, so that no name needs resolving.
pub fn address(node: usize) -> String {
    format!("10.9.0.{}", node + 1)
}

/// A file of something that `.ci/cluster.sh` installs outside the system's folders.
pub fn installed(path: &str) -> String {
    let root = std::env::var_os("COLLPLAN_CLUSTER_TOOLS").expect("set by .ci/cluster.sh");
    PathBuf::from(root).join(path).to_str().unwrap().into()
}

impl Network {
    pub fn new(nodes: usize) -> Self {
        let holder = |_| {
            let mut unshare = Command::new("unshare");
            unshare.args(["--net", "--uts", "sh", "-c", "echo; exec cat"]);
            let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("namespaces need root");
            holder
        };
        let network = Self { sandbox: Sandbox::new(), holders: (0..nodes).map(holder).collect() };
        network.shell(0, "ip link add switch type bridge; ip link set switch up");
        // Like ssh, it passes on no variables.
        let mut remote_shell =
            "#!/bin/sh\nwhile [ \"${1#-}\" != \"$1\" ]; do shift; done\ncase $1 in\n".to_owned();
        for (node, holder) in network.holders.iter().enumerate() {
            let (holder, address) = (holder.id(), address(node));
            network.shell(0, &format!("ip link add port{node} type veth peer name eth0 netns {holder}; ip link set port{node} master switch up"));
            network.shell(node, &format!("echo {address} >/proc/sys/kernel/hostname; ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up"));
            remote_shell += &format!("{address}) node={holder};;\n");
        }
        remote_shell += "*) echo \"no route to $1\"; exit 255;;\nesac\nshift\n\
                         exec env -i PATH=\"$PATH\" HOME=\"$HOME\" nsenter -t $node -n -u sh -c \"$*\"\n";
        let path = network.sandbox.write("rsh", remote_shell);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        network
    }

    pub fn on(&self, node: usize, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.program("nsenter");
        command.args(["-t", &self.holders[node].id().to_string(), "-n", "-u"]).args(arguments);
        command
    }

    #[track_caller]
    pub fn finish(&self, command: Command) -> Ended {
        self.sandbox.start(command).finish()
    }

    #[track_caller]
    pub fn shell(&self, node: usize, script: &str) {
        self.finish(self.on(node, &["sh", "-ec", script])).exits(0);
    }

    /// Runs the plan on node 0.
    #[track_caller]
    pub fn run(&self, plan: &str, flags: &[&str]) -> Ended {
        self.sandbox.write("plan.toml", plan);
        self.finish(self.on(0, &[&[COLLPLAN, "run", "plan.toml"], flags].concat()))
    }

    /// The `launcher` line of a plan that uses that `mpirun` on these nodes.
    pub fn launcher(&self, program: &str, nodes: &[usize], devices_per_node: u32) -> String {
        let shell = self.sandbox.path("rsh").display().to_string();
        let args = match program.contains("mpich") {
            true => ["-launcher", "ssh", "-launcher-exec", &shell].to_vec(),
            false => ["--mca", "plm_rsh_agent", &shell].to_vec(),
        };
        let hosts = Vec::from_iter(nodes.iter().copied().map(address));
        format!(
            "launcher = {{ kind = 'mpirun', program = '{program}', args = {args:?}, \
             hosts = {hosts:?}, devices_per_node = {devices_per_node} }}\n"
        )
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.holders.iter_mut().for_each(|holder| drop(holder.wait()));
    }
}
