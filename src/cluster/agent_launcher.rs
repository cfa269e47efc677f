//! Starts agents through the plan's launcher.

use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use clap::ValueEnum;
use socket2::Socket;

use super::agents::{AgentTitle, Agents};
use super::launcher::binary::OwnBinary;
use super::launcher::process::LauncherProcess;
use super::launcher::style::{self, Flag, LauncherStyle, TaskLayout};
use super::launcher::variables;
use super::net::address::{self, Address};
use super::net::handshake::Token;
use super::net::listener::{AdmissionRules, Listener};
use super::slurm::{self, step::StepResources};
use super::{connection_error, environment};
use crate::error::{Error, Result};
use crate::model::{LauncherKind, text};
use crate::plan::Plan;
use crate::protocol::agent::NodeIdentity;
use crate::protocol::{Assignment, TOKEN};
use crate::secrets;

const LOCALHOST: &str = "localhost";
/// Options of a batch job that `srun` would apply to our steps, which have layouts of their own.
/// `mpirun` needs them to find the job's nodes.
const JOB_LAYOUT: [&str; 6] = [
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NNODES",
    "SLURM_JOB_NUM_NODES",
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_DISTRIBUTION",
];

/// After ranks have ended without `MPI_Finalize`, Open MPI's launcher would wait two seconds for
/// agents that have exited already.
const NO_PAUSE_IN_ABORT: (&str, &str) = ("OMPI_MCA_odls_base_sigkill_timeout", "0");

#[derive(Clone)]
pub struct AgentLauncher {
    style: LauncherStyle,
    program: String,
    args: Vec<String>,
    nodes: u32,
    /// Empty while the launcher is free to choose.
    hosts: Vec<String>,
    pub resources: StepResources,
    binary: Rc<OwnBinary>,
    timeout: Duration,
    silence: Duration,
}

impl AgentLauncher {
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
            LauncherKind::Srun => LauncherStyle::Srun,
            _ => LauncherStyle::of_mpirun(&program)?,
        };
        let nodes = launcher.nodes.unwrap_or(hosts.len() as u32);
        let (timeout, silence) = (plan.init_timeout, super::silence_limit(plan));
        let args = Vec::from_iter(launcher.args.iter().map(|arg| secrets::reveal(arg)));
        let resources = match style {
            LauncherStyle::Srun => StepResources::for_nodes(&hosts, &args)?,
            _ if are_local(&hosts) => StepResources::default(),
            _ => StepResources::for_nodes(&hosts, &[])?,
        };
        Ok(Self {
            style,
            program,
            args,
            nodes,
            hosts,
            resources,
            binary: Rc::default(),
            timeout,
            silence,
        })
    }

    /// Makes later launches use the hosts that the first one `found`, and returns their names.
    pub fn fix_hosts(&mut self, found: &[NodeIdentity]) -> Vec<String> {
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
            [] => TaskLayout::AnyNodes(self.nodes),
            hosts => TaskLayout::Hosts(hosts.iter().map(|host| (host.as_str(), 1)).collect()),
        };
        let title = |node: u32, found: Option<&str>| {
            super::node_title(node, self.hosts.get(node as usize).map(String::as_str).or(found))
        };
        self.start(&layout, self.nodes, (None, &[]), &title)
    }

    /// Numbered in the order of `world`, in which the ranks of a node are adjacent.
    pub fn one_for_each_rank(
        &self,
        world: &[&Assignment],
        library: LauncherStyle,
    ) -> Result<Agents> {
        let host = |assignment: &Assignment| self.hosts[assignment.node as usize].as_str();
        let nodes = world.chunk_by(|a, b| a.node == b.node);
        let layout =
            TaskLayout::Hosts(nodes.map(|ranks| (host(ranks[0]), ranks.len() as u32)).collect());
        let title = |number: u32, _: Option<&str>| {
            let assignment = world[number as usize];
            format!("rank {} on {}", assignment.rank, host(assignment))
        };
        let interface = if library == LauncherStyle::OpenMpi { "pmix" } else { "pmi2" };
        let flag = (self.style == LauncherStyle::Srun).then(|| ("--mpi", interface.into()));
        self.start(&layout, world.len() as u32, (flag, &[NO_PAUSE_IN_ABORT]), &title)
    }

    /// Whether the agents are the launcher's own children, on this node.
    pub fn starts_agents_here(&self) -> bool {
        self.style != LauncherStyle::Srun && are_local(&self.hosts)
    }

    /// Whether the launcher ends all agents when one is lost.
    pub fn ends_all_on_loss(&self) -> bool {
        self.style != LauncherStyle::Srun
    }

    fn start(
        &self,
        layout: &TaskLayout,
        count: u32,
        (flag, variables): (Option<Flag>, &[(&str, &str)]),
        title: AgentTitle,
    ) -> Result<Agents> {
        let ((listener, addresses), token) =
            (self.listen()?, Token::fresh().map_err(connection_error)?);
        let mut command = self.command(layout, flag, &addresses).map_err(connection_error)?;
        command.env(TOKEN, token.reveal()).envs(variables.iter().copied());
        let rules = AdmissionRules { token, count, terms: None, silence: self.silence };
        let listener = Listener::open(listener, rules).map_err(connection_error)?;
        let process = LauncherProcess::start(command)
            .map_err(|error| style::cannot_run(&self.program, &error))?;
        Agents::accept_all(&listener, Some(process), self.timeout, title)
    }

    /// Opens no port if all the agents are on this node.
    fn listen(&self) -> Result<(Socket, Vec<Address>)> {
        if are_local(&self.hosts) {
            let name = Token::fresh().map(|random| format!("collplan-{}", random.reveal()));
            let listening = name.and_then(|name| address::listen_locally(&name));
            return listening
                .map(|(socket, address)| (socket, vec![address]))
                .map_err(connection_error);
        }
        let (socket, port) = address::listen(None, environment::stated_port()?.unwrap_or(0))?;
        // It may be left over from another job, so it is only tried first.
        let stated = environment::variable("MASTER_ADDR").map(|host| address::of(&host, port));
        Ok((
            socket,
            stated.into_iter().chain(address::all_own(port).map_err(connection_error)?).collect(),
        ))
    }

    fn command(
        &self,
        layout: &TaskLayout,
        flag: Option<Flag>,
        addresses: &[Address],
    ) -> std::io::Result<Command> {
        let style = self.style.to_possible_value().expect("no style is hidden");
        let mut task = self.binary.command(are_local(&self.hosts))?;
        let folder = std::env::current_dir()?.to_string_lossy().into_owned();
        task.extend(["agent".into(), style.get_name().into(), folder]);
        task.extend(addresses.iter().cloned());

        let is_stated = |option| self.args.iter().any(|arg| arg.split('=').next() == Some(option));
        // Inside a Slurm allocation Hydra would ask `srun` for the local node too.
        let forked = (self.style == LauncherStyle::Hydra && are_local(&self.hosts))
            .then(|| ("-launcher", "fork".into()));
        let gres = self.resources.gres.clone().filter(|_| self.style == LauncherStyle::Srun);
        let gres = gres.map(|gres| ("--gres", gres));
        let flags = flag
            .into_iter()
            .chain(forked)
            .chain(gres)
            .chain(self.style.default_flags())
            .filter(|flag| !is_stated(flag.0));
        let mut command = Command::new(&self.program);
        command.args(&self.args).args(flags.flat_map(|flag| self.style.arguments(flag)));
        let exported = variables::exported().filter(|name| name != TOKEN).chain([TOKEN.into()]);
        command.args(self.style.task_arguments(layout, &Vec::from_iter(exported), &task));
        self.resources.apply(&mut command);
        match self.style {
            LauncherStyle::Srun => JOB_LAYOUT.iter().for_each(|name| _ = command.env_remove(name)),
            // It starts only collplan, which this user is running already.
            LauncherStyle::OpenMpi => {
                command
                    .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
                    .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
            }
            LauncherStyle::Hydra => {}
        }
        Ok(command)
    }
}

fn are_local(hosts: &[String]) -> bool {
    !hosts.is_empty() && hosts.iter().all(|host| host == LOCALHOST)
}

/// The plan's hosts, or those of the Slurm allocation. Empty if the launcher is to choose.
fn hosts(plan: &Plan) -> Result<Vec<String>> {
    let launcher = &plan.launcher;
    if !launcher.hosts.is_empty() {
        return Ok(launcher.hosts.clone());
    }
    let Some(list) = environment::variable("SLURM_JOB_NODELIST") else {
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
    let mut hosts = slurm::hosts(&list).ok_or_else(|| {
        Error::Input(format!("SLURM_JOB_NODELIST is not a list of hosts: `{list}`"))
    })?;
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
