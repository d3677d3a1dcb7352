//! The connection to one peer.
//!
//! A frame is one tag byte and a payload whose length both ends know. Writes never block. Reads block
//! when asked to, which saves a system call in the common round of a few bytes.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use rustls::Connection;
use zeroize::Zeroizing;

use crate::{Error, Notice};

/// The tag of a round's payload. Any other tag is a [`Notice`].
const DATA: u8 = 0;
/// Large frames are encrypted and read in pieces that stay in the cache.
const PIECE: usize = 1 << 17;

pub(crate) struct Link {
    /// The peer, as errors name it.
    pub party: usize,
    tls: Connection,
    socket: BufReader<Socket>,
    outbox: Zeroizing<Vec<u8>>,
    /// How much of the outbox has been encrypted.
    sealed: usize,
    inbox: Zeroizing<Vec<u8>>,
    /// The payload expected in the coming round.
    expected: usize,
    /// The lengths of this round's frame: in all, as received so far, and as handed out so far.
    frame: usize,
    received: usize,
    taken: usize,
}

struct Socket {
    stream: TcpStream,
    blocking: bool,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let flags = if self.blocking {
            RecvFlags::empty()
        } else {
            RecvFlags::DONTWAIT
        };
        Ok(rustix::io::retry_on_intr(|| rustix::net::recv(&self.stream, &mut *buffer, flags))?.0)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(&self.stream, bytes, SendFlags::DONTWAIT)?)
    }

    fn write_vectored(&mut self, slices: &[io::IoSlice<'_>]) -> io::Result<usize> {
        match slices {
            [only] => self.write(only),
            _ => Ok(rustix::net::sendmsg(
                &self.stream,
                slices,
                &mut Default::default(),
                SendFlags::DONTWAIT,
            )?),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Link {
    pub fn new(
        party: usize,
        mut tls: Connection,
        stream: TcpStream,
        timeout: Duration,
    ) -> io::Result<Self> {
        stream.set_read_timeout(Some(timeout))?;
        tls.set_buffer_limit(None);
        let socket = BufReader::with_capacity(
            PIECE,
            Socket {
                stream,
                blocking: true,
            },
        );
        let outbox = Zeroizing::new(vec![DATA]);
        let inbox = Zeroizing::default();
        Ok(Self {
            party,
            tls,
            socket,
            outbox,
            sealed: 0,
            inbox,
            expected: 0,
            frame: 0,
            received: 0,
            taken: 0,
        })
    }

    pub fn failure(party: usize, error: &io::Error) -> Error {
        match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Error::Silent { party },
            ErrorKind::UnexpectedEof => Error::Lost {
                party,
                cause: "it closed the connection".into(),
            },
            _ => Error::Lost {
                party,
                cause: error.to_string(),
            },
        }
    }

    pub fn set_timeout(&self, timeout: Duration) -> Result<(), Error> {
        self.socket
            .get_ref()
            .stream
            .set_read_timeout(Some(timeout))
            .map_err(|error| Self::failure(self.party, &error))
    }

    /// The payload of the coming round.
    pub fn queued(&self) -> usize {
        self.outbox.len() - 1
    }

    /// Ends our frame, if there is one, with `trailer`, and expects as many bytes at the end of the peer's.
    pub fn add_trailers(&mut self, trailer: &[u8]) {
        if self.queued() > 0 {
            self.queue(trailer);
        }
        if self.expected > 0 {
            self.expect(trailer.len());
        }
    }

    pub fn take_trailer<const N: usize>(&mut self) -> Option<[u8; N]> {
        let trailer = *self.inbox[..self.frame].last_chunk()?;
        self.frame -= N;
        Some(trailer)
    }

    pub fn queue(&mut self, bytes: &[u8]) {
        if self.outbox.capacity() - self.outbox.len() <= bytes.len() {
            // A vector that grew by itself would leave its old contents unwiped.
            let mut larger = Zeroizing::new(Vec::with_capacity(
                (self.outbox.len() + bytes.len() + 1).next_power_of_two(),
            ));
            larger.extend_from_slice(&self.outbox);
            self.outbox = larger;
        }
        self.outbox.extend_from_slice(bytes);
    }

    pub fn expect(&mut self, len: usize) {
        self.expected += len;
    }

    pub fn take(&mut self, len: usize) -> &[u8] {
        self.taken += len;
        &self.inbox[..self.frame][self.taken - len..self.taken]
    }

    /// Begins a round, in which there is a frame each way only if it has a payload. Gives their bytes.
    pub fn begin(&mut self) -> usize {
        debug_assert!(
            self.taken >= self.frame,
            "the last round's payload was read to its end"
        );
        self.frame = if self.expected == 0 {
            0
        } else {
            1 + self.expected
        };
        (self.expected, self.received, self.taken) = (0, 0, 1);
        if self.inbox.len() < self.frame {
            self.inbox = Zeroizing::new(vec![0; self.frame]);
        }
        self.frame + self.outbox.len()
    }

    pub fn is_sending(&self) -> bool {
        self.outbox.len() > 1 || self.tls.wants_write()
    }

    pub fn is_receiving(&self) -> bool {
        self.received < self.frame
    }

    /// Sends what the socket takes without blocking. If the peer is gone the frame is dropped, and the
    /// next read tells of it, after any notice that the peer left.
    pub fn send(&mut self) {
        while self.is_sending() {
            if !self.tls.wants_write() {
                let end = self.outbox.len().min(self.sealed + PIECE);
                let sealed = self.tls.writer().write_all(&self.outbox[self.sealed..end]);
                self.sealed = end;
                if end == self.outbox.len() || sealed.is_err() {
                    self.clear_outbox();
                }
            }
            match self.tls.write_tls(self.socket.get_mut()) {
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => {
                    let _ = self.tls.write_tls(&mut io::sink());
                    self.clear_outbox();
                }
            }
        }
    }

    fn clear_outbox(&mut self) {
        self.outbox.truncate(1);
        self.sealed = 0;
    }

    /// Reads this round's frame: all of it if `blocking`, and otherwise what has arrived.
    pub fn receive(&mut self, blocking: bool, deadline: Instant) -> Result<(), Error> {
        self.socket.get_mut().blocking = blocking;
        let mut reads = 0;
        while self.is_receiving() {
            // A small frame takes two reads, and so no look at the clock.
            reads += 1;
            if reads > 2 && Instant::now() > deadline {
                return Err(Error::Silent { party: self.party });
            }
            match self.read() {
                Ok(()) if self.received > 0 && self.inbox[0] != DATA => {
                    return Err(Error::Stopped {
                        party: self.party,
                        notice: Notice::from_tag(self.inbox[0]),
                    });
                }
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock && !blocking => break,
                Err(error) => return Err(Self::failure(self.party, &error)),
            }
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        match self
            .tls
            .reader()
            .read(&mut self.inbox[self.received..self.frame])
        {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(len) => self.received += len,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.tls.read_tls(&mut self.socket)?;
                self.tls.process_new_packets().map_err(io::Error::other)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// What this link waits for, to finish its round.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        let mut events = PollFlags::empty();
        events.set(PollFlags::OUT, self.is_sending());
        events.set(PollFlags::IN, self.is_receiving());
        (!events.is_empty()).then(|| PollFd::new(&self.socket.get_ref().stream, events))
    }

    /// Queues `notice` in place of the next frame. A frame that has been begun is finished first.
    pub fn queue_notice(&mut self, notice: Notice) {
        if self.sealed == 0 {
            self.clear_outbox();
            self.sealed = 1;
        }
        self.queue(&[notice as u8]);
        self.socket.get_mut().blocking = false;
        self.inbox = Zeroizing::new(vec![DATA; 1 << 14]);
        (self.frame, self.received, self.taken) = (self.inbox.len(), 0, 0);
    }

    /// Sends the rest and reads what arrives, until the peer closes too: a socket that was closed with
    /// bytes unread would be reset, and our notice might be lost. Gives the peer's notice, which is its
    /// last byte if it closed in good order.
    pub fn linger(&mut self, deadline: Instant) -> Option<Notice> {
        if self.outbox.len() > 1 {
            self.send();
            if self.outbox.len() == 1 {
                self.tls.send_close_notify();
            }
        }
        self.send();
        while self.is_receiving() && Instant::now() < deadline {
            match self.read() {
                Ok(()) if self.received > 0 => (self.taken, self.received) = (self.received, 0),
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(_) => {
                    self.frame = 0;
                    let orderly = self
                        .tls
                        .process_new_packets()
                        .is_ok_and(|state| state.peer_has_closed());
                    return self.inbox[..self.taken]
                        .last()
                        .filter(|_| orderly)
                        .map(|&tag| Notice::from_tag(tag));
                }
            }
        }
        None
    }
}

/// Whether one of `sockets` became ready within `timeout`.
pub(crate) fn wait(sockets: &mut [PollFd<'_>], timeout: Duration) -> bool {
    let timeout = Timespec::try_from(timeout).ok();
    loop {
        match rustix::event::poll(sockets, timeout.as_ref()) {
            Err(Errno::INTR) => {}
            ready => return ready.is_ok_and(|count| count > 0),
        }
    }
}
