//! Encrypts and authenticates a connection with the Noise protocol.

use std::io::{self, Read};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use snow::{HandshakeState, StatelessTransportState};

use crate::protocol::wire::{self, Inbox};

/// New keys for each connection, which only a holder of the shared key can agree on.
const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
/// What Noise may add to a payload: a public key and a tag.
const OVERHEAD: usize = 64;
/// Below the limit of one Noise message.
const RECORD_BYTES: usize = 32 << 10;

#[derive(Clone, Copy)]
pub enum Role {
    Agent,
    Coordinator,
}

/// One message from the agent, and then one from the coordinator.
pub struct KeyExchange(HandshakeState);

/// The sending half of a connection.
pub struct Encryptor {
    keys: Arc<StatelessTransportState>,
    records: u64,
}

/// The receiving half. A record that was changed, repeated, reordered or left out is an error.
pub struct Decryptor {
    keys: Arc<StatelessTransportState>,
    records: u64,
    encrypted: Inbox,
    plain: Inbox,
}

fn refused(error: snow::Error) -> io::Error {
    io::Error::other(format!("a message failed authentication ({error})"))
}

impl KeyExchange {
    pub fn new(role: Role, key: &[u8; 32]) -> io::Result<Self> {
        let builder = snow::Builder::new(PATTERN.parse().map_err(refused)?).psk(0, key);
        let state = builder.and_then(|builder| match role {
            Role::Agent => builder.build_initiator(),
            Role::Coordinator => builder.build_responder(),
        });
        state.map(Self).map_err(refused)
    }

    pub fn write(&mut self) -> io::Result<Vec<u8>> {
        let mut message = [0; OVERHEAD];
        let length = self.0.write_message(&[], &mut message).map_err(refused)?;
        Ok(message[..length].into())
    }

    pub fn read(&mut self, message: &[u8]) -> io::Result<()> {
        self.0.read_message(message, &mut []).map(drop).map_err(refused)
    }

    /// `received` holds what has arrived since the exchange.
    pub fn finish(self, received: Inbox) -> io::Result<(Encryptor, Decryptor)> {
        let keys = Arc::new(self.0.into_stateless_transport_mode().map_err(refused)?);
        let encryptor = Encryptor { keys: keys.clone(), records: 0 };
        Ok((
            encryptor,
            Decryptor { keys, records: 0, encrypted: received, plain: Inbox::default() },
        ))
    }
}

impl Encryptor {
    /// The bytes to send for a message.
    pub fn encrypt(&mut self, message: &impl serde::Serialize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in wire::frame(message).chunks(RECORD_BYTES) {
            let mut record = vec![0; part.len() + OVERHEAD];
            let length =
                self.keys.write_message(self.records, part, &mut record).map_err(refused)?;
            self.records += 1;
            bytes.extend(wire::frame(&&record[..length]));
        }
        Ok(bytes)
    }
}

impl Decryptor {
    /// Reads once. The end of the connection is an error.
    pub fn fill_from(&mut self, connection: impl Read) -> io::Result<()> {
        self.encrypted.fill_from(connection)
    }

    pub fn take<M: DeserializeOwned>(&mut self) -> io::Result<Option<M>> {
        while let Some(record) = self.encrypted.take::<Vec<u8>>()? {
            let mut plain = vec![0; record.len()];
            let length =
                self.keys.read_message(self.records, &record, &mut plain).map_err(refused)?;
            self.records += 1;
            let mut rest = &plain[..length];
            while !rest.is_empty() {
                self.plain.fill_from(&mut rest)?;
            }
        }
        self.plain.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The agent's sending half and the coordinator's receiving half.
    fn connect(agents_key: u8) -> io::Result<(Encryptor, Decryptor)> {
        let mut agent = KeyExchange::new(Role::Agent, &[agents_key; 32])?;
        let mut coordinator = KeyExchange::new(Role::Coordinator, &[1; 32])?;
        coordinator.read(&agent.write()?)?;
        agent.read(&coordinator.write()?)?;
        Ok((agent.finish(Inbox::default())?.0, coordinator.finish(Inbox::default())?.1))
    }

    fn receive(decryptor: &mut Decryptor, mut bytes: &[u8]) -> io::Result<Option<String>> {
        while !bytes.is_empty() {
            decryptor.fill_from(&mut bytes)?;
        }
        decryptor.take()
    }

    #[test]
    fn a_long_message_arrives_whole_and_is_unreadable_on_the_way() {
        let ((mut encryptor, mut decryptor), text) = (connect(1).unwrap(), "readable".repeat(9000));
        let bytes = encryptor.encrypt(&text).unwrap();
        assert!(!bytes.windows(8).any(|window| window == b"readable"));
        assert_eq!(receive(&mut decryptor, &bytes).unwrap(), Some(text));
    }

    #[test]
    fn another_key_and_a_changed_repeated_or_missing_record_are_errors() {
        assert!(connect(2).is_err());
        type Damage = fn([Vec<u8>; 2]) -> Vec<u8>;
        let damages: [Damage; 3] = [
            |[mut first, _]| {
                first[8] ^= 1;
                first
            },
            |[first, _]| first.repeat(2),
            |[_, second]| second,
        ];
        for damage in damages {
            let (mut encryptor, mut decryptor) = connect(1).unwrap();
            let records = ["one", "two"].map(|text| encryptor.encrypt(&text).unwrap());
            assert!(receive(&mut decryptor, &damage(records)).is_err());
        }
    }
}
