//! Has the plan's launcher start agents.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use clap::ValueEnum;
use socket2::Socket;

use super::agent::Agent;
use super::agents::Agents;
use super::launcher::process::LauncherProcess;
use super::launcher::slurm;
use super::launcher::style::{self, Flag, Layout, Style};
use super::net::address::{self, Address};
use super::net::handshake::Token;
use super::net::listener::{AdmissionRules, Listener};
use super::{job, os_error};
use crate::error::{Error, Result};
use crate::model::{LauncherKind, Stack, text};
use crate::plan::{Plan, limits};
use crate::protocol::Assignment;
use crate::protocol::TOKEN;
use crate::protocol::agent::{Hello, NodeIdentity};
use crate::system::variables;

const LOCALHOST: &str = "localhost";
/// The coordinator listens before it starts an agent, so one that does not answer soon is gone.
const DIALLING: Duration = Duration::from_secs(20);
/// Options of a batch job that `srun` would apply to our steps, which have layouts of their own.
const JOB_LAYOUT: [&str; 6] = [
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NNODES",
    "SLURM_JOB_NUM_NODES",
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_DISTRIBUTION",
];

#[derive(Clone)]
pub struct Starter {
    style: Style,
    program: String,
    args: Vec<String>,
    nodes: u32,
    /// Empty while the launcher is free to choose.
    hosts: Vec<String>,
    timeout: Duration,
    silence: Duration,
}

impl Starter {
    pub fn new(plan: &Plan) -> Result<Self> {
        Self::on(hosts(plan)?, plan)
    }

    pub fn local(plan: &Plan) -> Result<Self> {
        Self::on(vec![LOCALHOST.into()], plan)
    }

    fn on(hosts: Vec<String>, plan: &Plan) -> Result<Self> {
        let launcher = &plan.launcher;
        let program = launcher.program.clone().unwrap_or_else(|| launcher.kind.to_string());
        let style = match launcher.kind {
            LauncherKind::Srun => Style::Srun,
            _ => Style::of_mpirun(&program)?,
        };
        let nodes = launcher.nodes.unwrap_or(hosts.len() as u32);
        let (timeout, silence) = (plan.init_timeout, super::silence(plan));
        Ok(Self { style, program, args: launcher.args.clone(), nodes, hosts, timeout, silence })
    }

    /// Makes later launches use the hosts that the first one `found`, and returns their names.
    pub fn keep_to(&mut self, found: &[NodeIdentity]) -> Vec<String> {
        if self.hosts.is_empty() {
            self.hosts = found.iter().map(|host| host.name.clone()).collect();
        }
        let named = |(stated, found): (&String, &NodeIdentity)| match stated.as_str() {
            LOCALHOST => found.name.clone(),
            _ => stated.clone(),
        };
        self.hosts.iter().zip(found).map(named).collect()
    }

    pub fn one_on_each_node(&self) -> Result<Agents> {
        let layout = match &self.hosts[..] {
            [] => Layout::AnyNodes(self.nodes),
            hosts => Layout::Hosts(hosts.iter().map(|host| (host.as_str(), 1)).collect()),
        };
        let title = |node: u32, found: Option<&str>| {
            super::node_title(node, self.hosts.get(node as usize).map(String::as_str).or(found))
        };
        self.start(&layout, self.nodes, None, &title)
    }

    /// Numbered in the order of `world`, in which the ranks of a node stand together.
    pub fn one_for_each_rank(&self, world: &[&Assignment], library: Style) -> Result<Agents> {
        let host = |assignment: &Assignment| self.hosts[assignment.node as usize].as_str();
        let nodes = world.chunk_by(|a, b| a.node == b.node);
        let layout =
            Layout::Hosts(nodes.map(|ranks| (host(ranks[0]), ranks.len() as u32)).collect());
        let title = |number: u32, _: Option<&str>| {
            let assignment = world[number as usize];
            format!("rank {} on {}", assignment.rank, host(assignment))
        };
        let interface = if library == Style::OpenMpi { "pmix" } else { "pmi2" };
        let flag = (self.style == Style::Srun).then(|| ("--mpi", interface.into()));
        self.start(&layout, world.len() as u32, flag, &title)
    }

    /// Whether the other agents live on when one is lost.
    pub fn spares_the_rest(&self) -> bool {
        self.style == Style::Srun
    }

    fn is_local(&self) -> bool {
        !self.hosts.is_empty() && self.hosts.iter().all(|host| host == LOCALHOST)
    }

    fn start(
        &self,
        layout: &Layout,
        count: u32,
        flag: Option<Flag>,
        title: &dyn Fn(u32, Option<&str>) -> String,
    ) -> Result<Agents> {
        let ((listener, addresses), token) = (self.listen()?, Token::fresh().map_err(os_error)?);
        let mut command = self.command(layout, flag, &addresses).map_err(os_error)?;
        command.env(TOKEN, token.reveal());
        let rules = AdmissionRules { token, count, terms: None, silence: self.silence };
        let listener = Listener::open(listener, rules).map_err(os_error)?;
        let running = LauncherProcess::start(command)
            .map_err(|error| style::cannot_run(&self.program, &error))?;
        Agents::accept_all(&listener, Some(running), self.timeout, title)
    }

    /// Opens no port if all the agents are on this node.
    fn listen(&self) -> Result<(Socket, Vec<Address>)> {
        if self.is_local() {
            let name = Token::fresh().map(|random| format!("collplan-{}", random.reveal()));
            let listening = name.and_then(|name| address::listen_locally(&name));
            return listening.map(|(socket, address)| (socket, vec![address])).map_err(os_error);
        }
        let (socket, port) = address::listen(None, job::stated_port()?.unwrap_or(0))?;
        // It may be left over from another job, so it is only tried first.
        let stated = job::variable("MASTER_ADDR").map(|host| address::of(&host, port));
        Ok((socket, stated.into_iter().chain(address::all_own(port).map_err(os_error)?).collect()))
    }

    fn command(
        &self,
        layout: &Layout,
        flag: Option<Flag>,
        addresses: &[Address],
    ) -> std::io::Result<Command> {
        let text_of = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
        let style = self.style.to_possible_value().expect("no style is hidden");
        let mut task = vec![text_of(std::env::current_exe()?), "agent".into()];
        task.extend([style.get_name().into(), text_of(std::env::current_dir()?)]);
        task.extend(addresses.iter().cloned());

        let is_stated = |option| self.args.iter().any(|arg| arg.split('=').next() == Some(option));
        // Inside a Slurm allocation Hydra would ask `srun` for the local node too.
        let forked =
            (self.style == Style::Hydra && self.is_local()).then(|| ("-launcher", "fork".into()));
        let flags = flag
            .into_iter()
            .chain(forked)
            .chain(self.style.usual())
            .filter(|flag| !is_stated(flag.0));
        let mut command = Command::new(&self.program);
        command.args(&self.args).args(flags.flat_map(|flag| self.style.spell(flag)));
        command.args(self.style.place(layout, &passed_on(), &task));
        match self.style {
            Style::Srun => JOB_LAYOUT.iter().for_each(|name| _ = command.env_remove(name)),
            // It starts nothing but collplan, as the user who runs that already.
            Style::OpenMpi => {
                command
                    .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
                    .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
            }
            Style::Hydra => {}
        }
        Ok(command)
    }
}

/// The stated ones, or those of the Slurm allocation. Empty if the launcher is to choose.
fn hosts(plan: &Plan) -> Result<Vec<String>> {
    let launcher = &plan.launcher;
    if !launcher.hosts.is_empty() {
        return Ok(launcher.hosts.clone());
    }
    let Some(list) = job::variable("SLURM_JOB_NODELIST") else {
        return match launcher.nodes {
            Some(_) => Ok(Vec::new()),
            None if launcher.kind == LauncherKind::Mpirun && launcher.args.is_empty() => {
                Ok(vec![LOCALHOST.into()])
            }
            None => Err(Error::Input(
                "outside a Slurm allocation, [launcher] needs `nodes` or `hosts`".into(),
            )),
        };
    };
    let mut hosts = slurm::hosts(&list)
        .ok_or_else(|| Error::Input(format!("SLURM_JOB_NODELIST is no list of hosts: `{list}`")))?;
    let wanted = launcher.nodes.map_or(hosts.len(), |nodes| nodes as usize);
    if wanted > hosts.len() {
        let has = text::count(hosts.len(), "node");
        return Err(Error::Machine(format!(
            "[launcher] asks for {wanted} nodes, and the Slurm allocation has {has}"
        )));
    }
    hosts.truncate(wanted);
    Ok(hosts)
}

/// The token, and the variables that a run records, less those that choose a node's own devices.
fn passed_on() -> Vec<String> {
    let mut stack = Stack::default();
    variables::record_all(&mut stack, variables::all(), &["PATH".into()]);
    let recorded = stack.tuning.into_keys().chain(stack.environment.into_keys());
    recorded.filter(|name| !name.ends_with("VISIBLE_DEVICES")).chain([TOKEN.into()]).collect()
}

/// The other end of [`Starter::command`].
pub fn serve_as_agent(style: Style, folder: &Path, addresses: &[Address]) -> Result<()> {
    // Without a shared file system there may be no such folder, and then no path is relative to it.
    let _ = std::env::set_current_dir(folder);
    let name = style.rank_variable();
    let number = job::number(name, 0..=limits::RANKS)?.ok_or_else(|| {
        Error::Input(format!("only a launcher starts agents, and {name} is not set"))
    })?;
    let hello = Hello { number, host: job::host(style == Style::Srun), terms: None };
    Agent::join(addresses, (&Token::from_environment()?, &hello), None, DIALLING)?.serve().map(drop)
}
