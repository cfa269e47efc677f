//! Where the coordinator listens, and how an agent reaches it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixListener, UnixStream};
use std::time::Duration;

use socket2::Socket;

use crate::cluster::environment::PORT;
use crate::error::{Error, Result};

const CONNECT_TIME: Duration = Duration::from_secs(3);
/// All ranks of an MPI launch may connect at the same time.
const BACKLOG: i32 = 4096;

/// `HOST:PORT`, or `@NAME` for a socket that only this node can reach and that leaves no file.
pub type Address = String;

pub fn of(host: &str, port: u16) -> Address {
    match host.parse::<IpAddr>() {
        Ok(ip) => SocketAddr::new(ip, port).to_string(),
        Err(_) => format!("{host}:{port}"),
    }
}

/// The loopback address that the host stands for. Other names are not resolved, since one may give
/// loopback here and a network address on the other nodes.
pub fn loopback(host: &str) -> Option<IpAddr> {
    let named = (host == "localhost").then_some(Ipv4Addr::LOCALHOST.into());
    named.or(host.parse().ok()).filter(IpAddr::is_loopback)
}

/// Listens on that address, or else on all. Port 0 is any free one. Returns the port too.
pub fn listen(only: Option<IpAddr>, port: u16) -> Result<(Socket, u16)> {
    let all = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let ips = only.as_ref().map_or(&all[..], std::slice::from_ref);
    let wanted: Vec<_> = ips.iter().map(|&ip| SocketAddr::new(ip, port)).collect();
    let listening = TcpListener::bind(&wanted[..]).and_then(|listener| {
        let (port, socket) = (listener.local_addr()?.port(), Socket::from(listener));
        socket.listen(BACKLOG).map(|()| (socket, port))
    });
    listening.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => Error::Machine(format!(
            "port {port} is in use, by another program, another run or a second node of rank 0; \
             choose a free one with {PORT}, the same on every node"
        )),
        _ => Error::Machine(format!("cannot listen on port {port}: {error}")),
    })
}

pub fn listen_locally(name: &str) -> io::Result<(Socket, Address)> {
    let listener = UnixListener::bind_addr(&unix::SocketAddr::from_abstract_name(name)?)?;
    Ok((listener.into(), format!("@{name}")))
}

/// All of this node's addresses, since it is not known which of them the other nodes can reach.
pub fn all_own(port: u16) -> io::Result<Vec<Address>> {
    Ok(crate::system::addresses()?.iter().map(|ip| of(&ip.to_string(), port)).collect())
}

pub fn connect(address: &str) -> io::Result<Socket> {
    if let Some(name) = address.strip_prefix('@') {
        return Ok(UnixStream::connect_addr(&unix::SocketAddr::from_abstract_name(name)?)?.into());
    }
    let mut last = Err(io::ErrorKind::NotFound.into());
    for resolved in address.to_socket_addrs()? {
        last = last.or_else(|_| TcpStream::connect_timeout(&resolved, CONNECT_TIME));
    }
    last.map(Socket::from)
}
