//! Both ends prove that they know the run's token, compare versions, and start encrypting.
//!
//! Before the proof, each reads a fixed number of bytes and nothing else. Every release must keep
//! the proof, the version that follows it and the form of a refusal, so that it can refuse another.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;
use socket2::Socket;

use super::cipher::{Decryptor, Encryptor, KeyExchange, Role};
use crate::error::{Error, Result};
use crate::protocol::agent::Hello;
use crate::protocol::wire::{self, Inbox};

use crate::protocol::TOKEN;

const TOKEN_FILE: &str = "COLLPLAN_TOKEN_FILE";
const MOST_TOKEN_BYTES: u64 = 4096;
const GREETING: &[u8; 8] = b"collplan";
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");
/// For each read, which a healthy peer answers at once.
const TIMEOUT: Duration = Duration::from_secs(20);

type Block = [u8; 32];

/// How long a silence ends the link, or why the agent may not join.
pub type Admission = std::result::Result<Duration, String>;

/// The agent's connection with that silence, or why it may not join.
pub type Admitted = std::result::Result<(Connection, Duration), String>;

/// The coordinator's message of the key exchange, or why it refuses the agent's version.
type KeyReply = std::result::Result<Vec<u8>, String>;

/// An authenticated, encrypted connection.
pub struct Connection {
    pub socket: Socket,
    pub encryptor: Encryptor,
    pub decryptor: Decryptor,
}

#[derive(Clone)]
pub struct Token(String);

/// Who has connected to the coordinator.
pub enum Caller {
    WrongToken,
    OtherVersion(String),
    Agent(Hello, Connection),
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

    /// A value for this connection and one purpose: the proof of either end, or the shared key.
    fn derive(&self, purpose: &str, challenges: [&Block; 2]) -> Block {
        self.mac(purpose, challenges).finalize().into_bytes().into()
    }

    fn mac(&self, purpose: &str, challenges: [&Block; 2]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(self.0.as_bytes()).expect("HMAC takes a key of any length");
        challenges.into_iter().fold(mac, Mac::chain_update).chain_update(purpose)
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

/// Repeats `poll`, which reads the socket once, until it gives a message.
fn wait_for<M>(mut poll: impl FnMut() -> io::Result<Option<M>>) -> io::Result<M> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        if let Some(message) = poll()? {
            return Ok(message);
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn receive_plain<M: DeserializeOwned>(socket: &Socket, inbox: &mut Inbox) -> io::Result<M> {
    wait_for(|| inbox.fill_from(socket).and_then(|()| inbox.take()))
}

impl Connection {
    fn new(socket: &Socket, exchange: KeyExchange, received: Inbox) -> io::Result<Self> {
        let (encryptor, decryptor) = exchange.finish(received)?;
        Ok(Self { socket: socket.try_clone()?, encryptor, decryptor })
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.socket.write_all(&self.encryptor.encrypt(message)?)
    }

    fn receive<M: DeserializeOwned>(&mut self) -> io::Result<M> {
        wait_for(|| match self.decryptor.take()? {
            None => self.decryptor.fill_from(&self.socket).map(|()| None),
            message => Ok(message),
        })
    }
}

/// The coordinator's side. An agent then waits to be sent its [`Admission`].
pub fn answer(mut socket: &Socket, token: &Token) -> io::Result<Caller> {
    let ours = random()?;
    let challenges = [&ours, &greet(socket, &ours)?];
    let proof: Block = read(socket)?;
    if token.mac("agent", challenges).verify_slice(&proof).is_err() {
        // It gets no proof, against which it could try tokens offline.
        return socket.write_all(&Block::default()).map(|()| Caller::WrongToken);
    }
    socket.write_all(&token.derive("coordinator", challenges))?;
    let mut inbox = Inbox::default();
    let (version, first): (String, Vec<u8>) = receive_plain(socket, &mut inbox)?;
    if version != VERSION {
        let why = format!("runs collplan {version}, and the coordinator runs {VERSION}");
        socket.write_all(&wire::frame(&KeyReply::Err(format!("this node {why}"))))?;
        return Ok(Caller::OtherVersion(why));
    }
    let mut exchange = KeyExchange::new(Role::Coordinator, &token.derive("key", challenges))?;
    exchange.read(&first)?;
    socket.write_all(&wire::frame(&KeyReply::Ok(exchange.write()?)))?;
    let mut connection = Connection::new(socket, exchange, inbox)?;
    Ok(Caller::Agent(connection.receive()?, connection))
}

/// The agent's side.
pub fn call(socket: &Socket, token: &Token, hello: &Hello) -> io::Result<Admitted> {
    call_as(VERSION, socket, token, hello)
}

fn call_as(
    version: &str,
    mut socket: &Socket,
    token: &Token,
    hello: &Hello,
) -> io::Result<Admitted> {
    let ours = random()?;
    let challenges = [&greet(socket, &ours)?, &ours];
    socket.write_all(&token.derive("agent", challenges))?;
    let proof: Block = read(socket)?;
    if token.mac("coordinator", challenges).verify_slice(&proof).is_err() {
        return Ok(Err(format!(
            "the token is wrong: {TOKEN} or {TOKEN_FILE} must hold the same as on node 0"
        )));
    }
    let mut exchange = KeyExchange::new(Role::Agent, &token.derive("key", challenges))?;
    socket.write_all(&wire::frame(&(version, exchange.write()?)))?;
    let mut inbox = Inbox::default();
    match receive_plain::<KeyReply>(socket, &mut inbox)? {
        Ok(second) => exchange.read(&second)?,
        Err(why) => return Ok(Err(why)),
    }
    let mut connection = Connection::new(socket, exchange, inbox)?;
    connection.send(hello)?;
    Ok(connection.receive::<Admission>()?.map(|silence| (connection, silence)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::protocol::agent::NodeIdentity;

    /// Whom the coordinator sees, and what the agent is told.
    fn connect(version: &str, agents_token: &str) -> (Caller, Admitted) {
        let (near, far) = UnixStream::pair().unwrap();
        let coordinator = std::thread::spawn(move || {
            let mut caller = answer(&near.into(), &Token("right".into())).unwrap();
            if let Caller::Agent(_, connection) = &mut caller {
                connection.send(&Admission::Ok(TIMEOUT)).unwrap();
            }
            caller
        });
        let host = NodeIdentity { name: "n".into(), computer: "n".into() };
        let (hello, token) = (Hello { number: 7, host, terms: None }, Token(agents_token.into()));
        let admitted = call_as(version, &far.into(), &token, &hello);
        (coordinator.join().unwrap(), admitted.unwrap())
    }

    #[test]
    fn only_the_same_token_and_version_make_an_agent() {
        let admitted = connect(VERSION, "right");
        assert!(matches!(admitted, (Caller::Agent(Hello { number: 7, .. }, _), Ok((_, TIMEOUT)))));
        assert!(matches!(connect(VERSION, "wrong"), (Caller::WrongToken, Err(_))));
        let (Caller::OtherVersion(why), Err(told)) = connect("0.1.0", "right") else { panic!() };
        assert_eq!(why, format!("runs collplan 0.1.0, and the coordinator runs {VERSION}"));
        assert!(told.ends_with(&why));
    }
}
