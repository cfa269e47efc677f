//! How the ranks of a group find torch's store: a file on one node, a TCP port on several.

use std::fs::File;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::python::Python;
use crate::backend::memory_file::memory_file;
use crate::backend::{Fault, Peers, RankInfo, Result};
use crate::model::text;
use crate::system;

const CONNECT_TIME: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
enum StoreAddress {
    File(String),
    /// Every address of the first rank's node, since nothing says which the others can reach.
    Tcp(Vec<IpAddr>, u16),
}

/// Joins the process group. Returns the store's file, which must stay open.
pub fn join(python: &mut Python, info: RankInfo, peers: &mut dyn Peers) -> Result<Option<File>> {
    let (file, own) = match (info.rank, info.spans_nodes) {
        (0, false) => {
            memory_file().map(|(file, path)| (Some(file), Some(StoreAddress::File(path))))?
        }
        (0, true) => {
            let port = python.ask("listen", json!({ "ranks": info.ranks }))?;
            let all = system::addresses().map_err(|it| Fault::Call(format!("getifaddrs: {it}")))?;
            (None, Some(StoreAddress::Tcp(all, port)))
        }
        _ => (None, None),
    };
    let free_bytes = python.free_device_bytes();
    let first = serde_json::from_slice(&peers.broadcast(json!(own).to_string().into())?);
    let (address, port) = match first.map_err(|_| Fault::Call("rank 0 sent no address".into()))? {
        StoreAddress::File(path) => (path, None),
        StoreAddress::Tcp(_, port) if info.rank == 0 => (String::new(), Some(port)),
        StoreAddress::Tcp(all, port) => (reachable(&all, port)?.to_string(), Some(port)),
    };
    let arguments =
        json!({ "rank": info.rank, "ranks": info.ranks, "address": address, "port": port });
    python.ask::<()>("find_store", arguments)?;
    peers.creating(python.id());
    python.ask::<()>("join", json!({}))?;
    peers.created([free_bytes, python.free_device_bytes()]);
    Ok(file)
}

fn reachable(all: &[IpAddr], port: u16) -> Result<IpAddr> {
    let answers =
        |&ip: &IpAddr| TcpStream::connect_timeout(&SocketAddr::new(ip, port), CONNECT_TIME).is_ok();
    all.iter().copied().find(answers).ok_or_else(|| {
        Fault::Call(format!(
            "rank 0's store does not answer on port {port} of {}",
            text::join(all, ", ")
        ))
    })
}
