//! Passes the sockets of a process's other ranks to it, over the socket of its first rank.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

/// Below the kernel's limit of descriptors in one message.
const BATCH: usize = 128;

/// Sends `others` in batches, each with the byte 1, and then the byte 0.
pub fn send(first: &UnixStream, others: &[OwnedFd]) -> io::Result<()> {
    for batch in others.chunks(BATCH) {
        let batch: Vec<_> = batch.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&batch));
        net::sendmsg(first, &[IoSlice::new(&[1])], &mut control, SendFlags::NOSIGNAL)?;
    }
    (&*first).write_all(&[0])
}

pub fn receive(first: &UnixStream) -> io::Result<Vec<UnixStream>> {
    let mut others = Vec::new();
    loop {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let (mut control, mut more) = (RecvAncillaryBuffer::new(&mut space), [0]);
        net::recvmsg(
            first,
            &mut [IoSliceMut::new(&mut more)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(batch)) => {
                others.extend(batch.map(UnixStream::from))
            }
            _ if more == [0] => return Ok(others),
            _ => return Err(io::Error::other("a rank's channel did not arrive")),
        }
    }
}
