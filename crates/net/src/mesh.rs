//! One party's connections to all the others, worked in rounds.

use std::time::{Duration, Instant};

use crate::emulation::Uplink;
use crate::link::{Link, wait};
use crate::{Cancel, Error, Network};

/// How long a party that stops waits for its peers to hear of it.
const LINGER: Duration = Duration::from_secs(1);

/// In bytes a second. A peer that trickles bytes more slowly gains no time by it.
const SLOWEST: usize = 16 << 10;

/// Why a party stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Notice {
    /// It refuses the request.
    #[display("it refused the request")]
    Refused = 1,
    /// It has lost another party.
    #[display("it lost another party")]
    Disconnected = 2,
    /// One of its checks failed, or it was told that another party's did.
    #[display("a check failed")]
    CheckFailed = 3,
    /// It has been told to stop.
    #[display("it cancelled the request")]
    Cancelled = 4,
}

impl Notice {
    pub(crate) fn from_tag(tag: u8) -> Self {
        match tag {
            1 => Self::Refused,
            2 => Self::Disconnected,
            4 => Self::Cancelled,
            _ => Self::CheckFailed,
        }
    }
}

/// Authenticated channels from one party to each of the others.
pub struct Mesh {
    me: usize,
    /// In the order of the parties, without ourselves.
    links: Vec<Link>,
    timeout: Duration,
    uplink: Option<Uplink>,
    cancel: Cancel,
}

impl Mesh {
    pub(crate) fn new(me: usize, links: Vec<Link>, timeout: Duration) -> Self {
        Self {
            me,
            links,
            timeout,
            uplink: None,
            cancel: Cancel::default(),
        }
    }

    /// This party's number.
    pub fn me(&self) -> usize {
        self.me
    }

    /// The number of parties, with this one.
    pub fn parties(&self) -> usize {
        self.links.len() + 1
    }

    /// Has errors name each party by its entry in `numbers`, where the mesh is of only some parties.
    pub fn renumber(&mut self, numbers: &[usize]) {
        for link in &mut self.links {
            link.party = numbers[link.party];
        }
    }

    /// The number by which errors name `peer`.
    pub fn number(&mut self, peer: usize) -> usize {
        self.link(peer).party
    }

    /// Delays the coming rounds as `network` would. All the parties must do so at once, and on one machine.
    pub fn emulate(&mut self, network: &Network) -> Result<(), Error> {
        self.uplink =
            (*network != Network::default()).then(|| Uplink::new(network, self.me, self.parties()));
        let patience = self.patience();
        self.links
            .iter()
            .try_for_each(|link| link.set_timeout(patience))
    }

    /// Makes every round fail once `cancel` is set.
    pub fn watch(&mut self, cancel: Cancel) {
        self.cancel = cancel;
    }

    /// Adds `bytes` to what `peer` gets in the coming round.
    pub fn send(&mut self, peer: usize, bytes: &[u8]) {
        self.link(peer).queue(bytes);
    }

    /// Adds `len` to the number of bytes that `peer` sends us in the coming round.
    pub fn expect(&mut self, peer: usize, len: usize) {
        self.link(peer).expect(len);
    }

    /// The next `len` of the bytes that `peer` sent in the last round.
    ///
    /// # Panics
    /// If that is more than was expected.
    pub fn take(&mut self, peer: usize, len: usize) -> &[u8] {
        if len == 0 {
            &[]
        } else {
            self.link(peer).take(len)
        }
    }

    /// Carries out one round, with one write for each peer where the messages are small.
    ///
    /// A party blocks on a read only once it has nothing left to write, and until then it reads
    /// whatever arrives. So no size of message can deadlock.
    pub fn exchange(&mut self) -> Result<(), Error> {
        if self.cancel.is_set() {
            return Err(Error::Cancelled);
        }
        let Some(uplink) = &mut self.uplink else {
            return self.transfer();
        };
        uplink.stamp(&mut self.links);
        self.transfer()?;
        if let Some(uplink) = &self.uplink {
            uplink.wait(self.links.iter_mut().filter_map(Link::take_trailer));
        }
        Ok(())
    }

    fn patience(&self) -> Duration {
        self.timeout
            + self
                .uplink
                .as_ref()
                .map_or(Duration::ZERO, |uplink| uplink.allowance)
    }

    fn transfer(&mut self) -> Result<(), Error> {
        let mut bytes = 0;
        for link in &mut self.links {
            bytes += link.begin();
            link.send();
        }
        let deadline =
            Instant::now() + self.patience() + Duration::from_secs((bytes / SLOWEST) as u64);
        while let Some(party) = self
            .links
            .iter()
            .find(|link| link.is_sending())
            .map(|link| link.party)
        {
            for link in &mut self.links {
                link.receive(false, deadline)?;
            }
            if Instant::now() > deadline || !self.wait(self.patience()) {
                return Err(Error::Silent { party });
            }
            self.links.iter_mut().for_each(Link::send);
        }
        self.links
            .iter_mut()
            .try_for_each(|link| link.receive(true, deadline))
    }

    /// Tells every peer why this party stops, and closes the connections. Gives a peer that meanwhile
    /// said that a check failed, which a cheater's hanging up could otherwise have hidden.
    pub fn close(mut self, notice: Notice) -> Option<usize> {
        for link in &mut self.links {
            link.queue_notice(notice);
        }
        let deadline = Instant::now()
            + LINGER
            + self
                .uplink
                .take()
                .map_or(Duration::ZERO, |uplink| uplink.longest_rtt);
        let mut witness = None;
        loop {
            for link in &mut self.links {
                if link.linger(deadline) == Some(Notice::CheckFailed) {
                    witness = Some(link.party);
                }
            }
            self.links.retain(Link::is_receiving);
            let left = deadline.saturating_duration_since(Instant::now());
            if self.links.is_empty() || left.is_zero() || !self.wait(left) {
                return witness;
            }
        }
    }

    fn wait(&self, timeout: Duration) -> bool {
        wait(
            &mut self
                .links
                .iter()
                .filter_map(Link::interest)
                .collect::<Vec<_>>(),
            timeout,
        )
    }

    fn link(&mut self, peer: usize) -> &mut Link {
        debug_assert_ne!(peer, self.me);
        &mut self.links[peer - usize::from(peer > self.me)]
    }
}
