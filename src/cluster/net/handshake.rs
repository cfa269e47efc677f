//! How both ends of a connection prove that they know the run's token, without sending it.
//!
//! Until they have, each reads a fixed number of bytes and nothing else. Every release must keep
//! this exchange, the version that follows it and the verdict, so that it can refuse another.

use std::io::{self, Read, Write};
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use sha2::Sha256;
use socket2::Socket;

use crate::error::{Error, Result};
use crate::protocol::agent::Hello;
use crate::protocol::wire::{self, Inbox};

use crate::protocol::TOKEN;

const TOKEN_FILE: &str = "COLLPLAN_TOKEN_FILE";
const MOST_TOKEN_BYTES: u64 = 4096;
const GREETING: &[u8; 8] = b"collplan";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// For each read, all of which a sound peer answers at once.
const TIMEOUT: Duration = Duration::from_secs(20);

type Block = [u8; 32];

/// The silence that ends the link, or why the agent may not join.
pub type Admission = std::result::Result<Duration, String>;

#[derive(Clone)]
pub struct Token(String);

/// Who has connected to the coordinator.
pub enum Caller {
    WrongToken,
    OtherVersion(String),
    Agent(Hello),
}

impl Token {
    pub fn fresh() -> io::Result<Self> {
        random().map(|bytes| Self(hex::encode(bytes)))
    }

    /// Space around it does not count, so a variable and a file with the same token agree.
    pub fn from_environment() -> Result<Self> {
        let given = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let token = match (given(TOKEN), given(TOKEN_FILE)) {
            (Some(token), _) => token.to_string_lossy().into_owned(),
            (None, Some(path)) => std::fs::File::open(&path)
                .and_then(|file| io::read_to_string(file.take(MOST_TOKEN_BYTES)))
                .map_err(|error| {
                    Error::reading(path.as_ref(), format!("{error} ({TOKEN_FILE})"))
                })?,
            (None, None) => String::new(),
        };
        match token.trim_start_matches('\u{feff}').trim() {
            "" => Err(Error::Input(format!(
                "a run on several nodes needs the same secret on each, in {TOKEN} or in a file \
                 that {TOKEN_FILE} names; make one with\n  \
                 export {TOKEN}=$(head -c 24 /dev/urandom | base64)"
            ))),
            token => Ok(Self(token.into())),
        }
    }

    /// For the environment of a launcher.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The role keeps one end's proof from being sent back as the other's.
    fn proof(&self, role: &str, challenges: [&Block; 2]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(self.0.as_bytes()).expect("HMAC takes a key of any length");
        challenges.into_iter().fold(mac, Mac::chain_update).chain_update(role)
    }
}

fn random() -> io::Result<Block> {
    let mut bytes = Block::default();
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// The peer's challenge.
fn greet(mut socket: &Socket, challenge: &Block) -> io::Result<Block> {
    socket.set_read_timeout(Some(TIMEOUT))?;
    // A local socket has no such option.
    let _ = socket.set_tcp_nodelay(true);
    socket.write_all(&[&GREETING[..], challenge].concat())?;
    let theirs = (read(socket)? == *GREETING).then(|| read(socket)).transpose()?;
    // A call to a free port of one's own node can connect to itself.
    let theirs = theirs.filter(|theirs| theirs != challenge);
    theirs.ok_or_else(|| io::Error::other("what answers there is not collplan"))
}

fn read<const N: usize>(mut socket: &Socket) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    socket.read_exact(&mut bytes).map(|()| bytes)
}

fn message<M: DeserializeOwned>(socket: &Socket, inbox: &mut Inbox) -> io::Result<M> {
    let start = std::time::Instant::now();
    while start.elapsed() < TIMEOUT {
        match inbox.take()? {
            Some(message) => return Ok(message),
            None => inbox.fill_from(socket)?,
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

/// The coordinator's side. A caller with the right token is then owed a [`pronounce`].
pub fn answer(mut socket: &Socket, inbox: &mut Inbox, token: &Token) -> io::Result<Caller> {
    let ours = random()?;
    let theirs = greet(socket, &ours)?;
    let proof: Block = read(socket)?;
    if token.proof("agent", [&ours, &theirs]).verify_slice(&proof).is_err() {
        // No proof, which would let a stranger try tokens at leisure.
        return socket.write_all(&Block::default()).map(|()| Caller::WrongToken);
    }
    socket.write_all(&token.proof("coordinator", [&ours, &theirs]).finalize().into_bytes())?;
    let (version, hello): (String, Vec<u8>) = message(socket, inbox)?;
    if version != VERSION {
        let why = format!("runs collplan {version}, and the coordinator runs {VERSION}");
        return Ok(Caller::OtherVersion(why));
    }
    postcard::from_bytes(&hello).map(Caller::Agent).map_err(io::Error::other)
}

pub fn pronounce(mut socket: &Socket, verdict: &Admission) -> io::Result<()> {
    socket.write_all(&wire::frame(verdict))
}

/// The agent's side.
pub fn call(
    socket: &Socket,
    inbox: &mut Inbox,
    token: &Token,
    hello: &Hello,
) -> io::Result<Admission> {
    call_as(VERSION, socket, inbox, token, hello)
}

fn call_as(
    version: &str,
    mut socket: &Socket,
    inbox: &mut Inbox,
    token: &Token,
    hello: &Hello,
) -> io::Result<Admission> {
    let ours = random()?;
    let theirs = greet(socket, &ours)?;
    socket.write_all(&token.proof("agent", [&theirs, &ours]).finalize().into_bytes())?;
    let proof: Block = read(socket)?;
    if token.proof("coordinator", [&theirs, &ours]).verify_slice(&proof).is_err() {
        return Ok(Err(format!(
            "the token is wrong: {TOKEN} or {TOKEN_FILE} must hold the same as on node 0"
        )));
    }
    let hello = postcard::to_stdvec(hello).map_err(io::Error::other)?;
    socket.write_all(&wire::frame(&(version, hello)))?;
    message(socket, inbox)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::protocol::agent::NodeIdentity;

    /// Whom the coordinator sees, and what the agent is told.
    fn meet(version: &str, agents_token: &str) -> (Caller, Admission) {
        let (near, far) = UnixStream::pair().unwrap();
        let coordinator = std::thread::spawn(move || {
            let near = Socket::from(near);
            let caller = answer(&near, &mut Inbox::default(), &Token("right".into())).unwrap();
            let _ = pronounce(&near, &Ok(TIMEOUT));
            caller
        });
        let host = NodeIdentity { name: "n".into(), computer: "n".into() };
        let (hello, token) = (Hello { number: 7, host, terms: None }, Token(agents_token.into()));
        let verdict = call_as(version, &far.into(), &mut Inbox::default(), &token, &hello);
        (coordinator.join().unwrap(), verdict.unwrap())
    }

    #[test]
    fn only_the_same_token_and_version_make_an_agent() {
        assert!(matches!(meet(VERSION, "right"), (Caller::Agent(Hello { number: 7, .. }), Ok(_))));
        assert!(matches!(meet(VERSION, "wrong"), (Caller::WrongToken, Err(_))));
        let (Caller::OtherVersion(why), _) = meet("0.0.1", "right") else { panic!("admitted") };
        assert_eq!(why, format!("runs collplan 0.0.1, and the coordinator runs {VERSION}"));
    }
}
