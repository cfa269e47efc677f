//! The connection between the coordinator and an agent, once each knows the other.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::Socket;

use crate::protocol::wire::{self, Inbox};

/// Signs of life that an end gives within the silence that the other allows.
const BEATS: u32 = 5;
const LONGEST_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Where threads leave things for one that polls. It costs the same however many they are.
pub struct Mailbox<T> {
    mail: Mutex<Vec<T>>,
    wake_fd: OwnedFd,
}

impl<T> Mailbox<T> {
    pub fn new() -> io::Result<Arc<Self>> {
        let wake_fd = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self { mail: Mutex::default(), wake_fd }))
    }

    pub fn post(&self, item: T) {
        self.mail.lock().expect("no holder panics").push(item);
        // A bell that cannot count higher is ringing already.
        let _ = rustix::io::write(&self.wake_fd, &1u64.to_ne_bytes());
    }

    /// Readable while there may be mail.
    pub fn wake_fd(&self) -> BorrowedFd<'_> {
        self.wake_fd.as_fd()
    }

    pub fn take(&self) -> Vec<T> {
        let _ = rustix::io::read(&self.wake_fd, &mut [0; 8]);
        std::mem::take(&mut self.mail.lock().expect("no holder panics"))
    }

    /// Waits a little, or until a signal comes.
    pub fn wait(&self) {
        let _ = rustix::event::poll(
            &mut [PollFd::new(&self.wake_fd, PollFlags::IN)],
            Some(&LONGEST_WAIT),
        );
    }
}

/// Dropping it hangs up.
pub struct Link(Arc<Shared>);

struct Shared {
    socket: Socket,
    /// Keeps one message from splitting another.
    writing: Mutex<()>,
}

impl Link {
    /// A thread gives `deliver` each message, and last the reason why no more will come. It also
    /// shows the other end that this one lives, however busy it is.
    pub fn open<M: DeserializeOwned>(
        (socket, inbox): (Socket, Inbox),
        silence: Duration,
        deliver: impl Fn(Result<M, String>) + Send + 'static,
    ) -> io::Result<Self> {
        socket.set_read_timeout(Some(silence / BEATS))?;
        socket.set_write_timeout(Some(silence))?;
        let shared = Arc::new(Shared { socket, writing: Mutex::default() });
        let link = Self(shared.clone());
        std::thread::Builder::new().spawn(move || {
            let Err(error) = shared.listen(inbox, silence, |message| deliver(Ok(message)));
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
        self.0.write(&wire::frame(&Some(message)));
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

impl Shared {
    fn listen<M: DeserializeOwned>(
        &self,
        mut inbox: Inbox,
        silence: Duration,
        deliver: impl Fn(M),
    ) -> io::Result<std::convert::Infallible> {
        let (mut heard, mut beaten) = (Instant::now(), Instant::now());
        loop {
            while let Some(message) = inbox.take::<Option<M>>()? {
                heard = Instant::now();
                message.map(&deliver);
            }
            if heard.elapsed() > silence {
                let silence = humantime::format_duration(silence);
                return Err(io::Error::other(format!("it was silent for {silence}")));
            }
            if beaten.elapsed() >= silence / BEATS {
                beaten = Instant::now();
                self.write(&wire::frame(&None::<()>));
            }
            inbox.fill_from(&self.socket)?;
        }
    }

    fn write(&self, frame: &[u8]) {
        let _alone = self.writing.lock();
        if (&self.socket).write_all(frame).is_err() {
            self.hang_up();
        }
    }

    fn hang_up(&self) {
        // This fails only if the other end has done so first.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
