//! The connection between the coordinator and an agent, after the handshake.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::Socket;

use super::cipher::{Decryptor, Encryptor};
use super::handshake::Connection;

/// The heartbeats that an end sends within the silence that the other allows.
const HEARTBEATS: u32 = 5;
const LONGEST_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// A queue from many threads to one that polls. It needs one descriptor for all of them.
pub struct Mailbox<T> {
    items: Mutex<Vec<T>>,
    wake_fd: OwnedFd,
}

impl<T> Mailbox<T> {
    pub fn new() -> io::Result<Arc<Self>> {
        let wake_fd = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self { items: Mutex::default(), wake_fd }))
    }

    pub fn post(&self, item: T) {
        self.items.lock().expect("no holder panics").push(item);
        // This fails only if the counter is full, and then the eventfd is readable already.
        let _ = rustix::io::write(&self.wake_fd, &1u64.to_ne_bytes());
    }

    /// Readable while the queue may hold items.
    pub fn wake_fd(&self) -> BorrowedFd<'_> {
        self.wake_fd.as_fd()
    }

    pub fn take(&self) -> Vec<T> {
        let _ = rustix::io::read(&self.wake_fd, &mut [0; 8]);
        std::mem::take(&mut self.items.lock().expect("no holder panics"))
    }

    /// Waits briefly for an item or a signal.
    pub fn wait(&self) {
        let _ = rustix::event::poll(
            &mut [PollFd::new(&self.wake_fd, PollFlags::IN)],
            Some(&LONGEST_WAIT),
        );
    }
}

/// Dropping it closes the connection.
pub struct Link(Arc<LinkState>);

struct LinkState {
    socket: Socket,
    /// Held while a message is written, so that records are sent in the order of their numbers.
    encryptor: Mutex<Encryptor>,
}

impl Link {
    /// A thread gives `deliver` each message, and last the reason why no more will come. It also
    /// sends heartbeats, however busy the main thread is.
    pub fn open<M: DeserializeOwned>(
        Connection { socket, encryptor, decryptor }: Connection,
        silence: Duration,
        deliver: impl Fn(Result<M, String>) + Send + 'static,
    ) -> io::Result<Self> {
        socket.set_read_timeout(Some(silence / HEARTBEATS))?;
        socket.set_write_timeout(Some(silence))?;
        let shared = Arc::new(LinkState { socket, encryptor: Mutex::new(encryptor) });
        let link = Self(shared.clone());
        std::thread::Builder::new().spawn(move || {
            let Err(error) = shared.listen(decryptor, silence, |message| deliver(Ok(message)));
            shared.hang_up();
            deliver(Err(match error.kind() {
                io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
                    "vanished: its connection closed".into()
                }
                _ => format!("vanished: {error}"),
            }));
        })?;
        Ok(link)
    }

    /// A failure shows as the end of the link.
    pub fn send(&self, message: &impl Serialize) {
        self.0.write(&Some(message));
    }

    pub fn hang_up(&self) {
        self.0.hang_up();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hang_up();
    }
}

impl LinkState {
    fn listen<M: DeserializeOwned>(
        &self,
        mut decryptor: Decryptor,
        silence: Duration,
        deliver: impl Fn(M),
    ) -> io::Result<std::convert::Infallible> {
        let (mut last_received, mut last_heartbeat) = (Instant::now(), Instant::now());
        loop {
            while let Some(message) = decryptor.take::<Option<M>>()? {
                last_received = Instant::now();
                message.map(&deliver);
            }
            if last_received.elapsed() > silence {
                let silence = humantime::format_duration(silence);
                return Err(io::Error::other(format!("it was silent for {silence}")));
            }
            if last_heartbeat.elapsed() >= silence / HEARTBEATS {
                last_heartbeat = Instant::now();
                self.write(&None::<()>);
            }
            decryptor.fill_from(&self.socket)?;
        }
    }

    fn write(&self, message: &impl Serialize) {
        let mut encryptor = self.encryptor.lock().expect("no holder panics");
        if encryptor.encrypt(message).and_then(|bytes| (&self.socket).write_all(&bytes)).is_err() {
            self.hang_up();
        }
    }

    fn hang_up(&self) {
        // This fails only if the other end has done so first.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
