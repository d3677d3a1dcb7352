//! Lets protocols be written as straight-line `async` functions that share their rounds.
//!
//! A protocol queues its messages and awaits [`Channel::round`]. Once every running protocol waits,
//! one exchange carries all their messages. There is no runtime and no thread: every party polls the
//! same protocols in the same order, so each finds its own bytes next in every peer's frame.

#[cfg(any(test, feature = "cheat"))]
pub(crate) mod probe;
mod survey;

use std::cell::{RefCell, RefMut};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use itertools::Itertools;
use quorate_dsl::Digest;
use quorate_dsl::graph::Span;
use quorate_net::{Mesh, Network, Notice};

#[cfg(any(test, feature = "cheat"))]
pub(crate) use self::probe::Act;
use crate::error::{Error, Result};
use crate::meter::Meter;

/// A running protocol whose type is not known.
pub(crate) type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

pub(crate) struct Channel {
    pub me: usize,
    pub parties: usize,
    /// The numbers in the mesh of these parties, if they are only two of its own.
    pair: Option<[usize; 2]>,
    mesh: Rc<RefCell<Mesh>>,
    meter: Rc<RefCell<Meter>>,
    #[cfg(any(test, feature = "cheat"))]
    pub probe: probe::Probe,
}

impl Channel {
    pub fn new(mesh: Mesh) -> Self {
        let parties = mesh.parties();
        Self {
            me: mesh.me(),
            parties,
            pair: None,
            mesh: Rc::new(mesh.into()),
            meter: Rc::new(Meter::new(parties).into()),
            #[cfg(any(test, feature = "cheat"))]
            probe: probe::Probe::installed(),
        }
    }

    /// The channel between this party and `peer` alone, on the same connection and meter. The lower is its first party.
    pub fn with(&self, peer: usize) -> Self {
        let pair = [self.me.min(peer), self.me.max(peer)];
        Self {
            me: usize::from(self.me > peer),
            parties: 2,
            pair: Some(pair.map(|party| self.link(party))),
            mesh: self.mesh.clone(),
            meter: self.meter.clone(),
            #[cfg(any(test, feature = "cheat"))]
            probe: self.probe.clone(),
        }
    }

    fn link(&self, peer: usize) -> usize {
        self.pair.map_or(peer, |pair| pair[peer])
    }

    pub fn meter(&self) -> RefMut<'_, Meter> {
        self.meter.borrow_mut()
    }

    pub fn send(&self, peer: usize, bytes: &[u8]) {
        #[cfg(any(test, feature = "cheat"))]
        let bytes = &self.message(bytes);
        self.meter().sent(self.link(peer), bytes.len());
        self.mesh.borrow_mut().send(self.link(peer), bytes);
    }

    pub fn expect(&self, peer: usize, len: usize) {
        self.mesh.borrow_mut().expect(self.link(peer), len);
    }

    /// Sends `bytes` to `peer`, and expects as many from it.
    pub fn trade(&self, peer: usize, bytes: &[u8]) {
        self.send(peer, bytes);
        self.expect(peer, bytes.len());
    }

    /// Waits for the round that carries what was sent and expected.
    pub async fn round(&self) {
        self.meter().wait();
        next_round().await;
    }

    /// Hands the next `len` bytes from `peer` to `read`.
    pub fn receive<T>(&self, peer: usize, len: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        let mut mesh = self.mesh.borrow_mut();
        let bytes = mesh.take(self.link(peer), len);
        #[cfg(any(test, feature = "cheat"))]
        self.probe.received(bytes);
        read(bytes)
    }

    /// Carries out the round that every running protocol waits for.
    pub fn exchange(&self) -> Result<()> {
        #[cfg(any(test, feature = "cheat"))]
        self.probe.exchange()?;
        let start = Instant::now();
        let result = self.mesh.borrow_mut().exchange();
        self.meter().round(start.elapsed());
        Ok(result?)
    }

    /// Runs `protocol` alone, charged to the part `span`.
    pub fn run<T>(
        &self,
        span: impl Into<Span>,
        protocol: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.meter().enter(span);
        complete(protocol, || self.exchange())
    }

    /// The other parties.
    pub fn peers(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.parties).filter(|&party| party != self.me)
    }

    /// Sends `message` to every peer, and waits for one of the same length from each.
    pub async fn broadcast(&self, message: &[u8]) {
        for peer in self.peers() {
            self.trade(peer, message);
        }
        self.round().await;
    }

    /// Every party's `message`, all of one length. A cheater can tell different parties different things.
    pub async fn gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
        self.broadcast(message).await;
        let mut messages = self
            .peers()
            .map(|peer| self.receive(peer, message.len(), <[u8]>::to_vec))
            .collect_vec();
        messages.insert(self.me, message.into());
        messages
    }

    /// Waits until every peer has come this far. One whose check failed sends a notice instead.
    pub async fn confirm(&self) {
        self.gather(&[0]).await;
    }

    /// Goes on only if every peer has the same `digest`.
    pub async fn agree(&self, digest: Digest) -> Result<()> {
        match self
            .gather(&digest)
            .await
            .iter()
            .position(|theirs| *theirs != digest)
        {
            Some(peer) => Err(Error::Disagreement(
                self.mesh.borrow_mut().number(self.link(peer)),
            )),
            None => Ok(()),
        }
    }

    pub fn emulate(&self, network: &Network) -> Result<()> {
        Ok(self.mesh.borrow_mut().emulate(network)?)
    }

    /// The channels of any pairs must have been dropped.
    pub fn close(self, notice: Notice) -> Option<usize> {
        Rc::into_inner(self.mesh)?.into_inner().close(notice)
    }
}

/// Gives way until whoever polls has carried out a round.
pub(crate) async fn next_round() {
    let mut polls = [Poll::Pending].into_iter();
    poll_fn(|_| polls.next().unwrap_or(Poll::Ready(()))).await;
}

/// Runs `protocol` up to its next round.
pub(crate) fn advance<F: Future + ?Sized>(protocol: Pin<&mut F>) -> Poll<F::Output> {
    protocol.poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs `protocol` to its end, with a call of `exchange` for each round.
pub(crate) fn complete<T>(
    protocol: impl Future<Output = Result<T>>,
    exchange: impl Fn() -> Result<()>,
) -> Result<T> {
    let mut protocol = pin!(protocol);
    loop {
        match advance(protocol.as_mut()) {
            Poll::Ready(result) => return result,
            Poll::Pending => exchange()?,
        }
    }
}

/// Advances `protocol` unless it has left its result in `slot`.
fn advance_into<T>(
    protocol: Pin<&mut impl Future<Output = Result<T>>>,
    slot: &mut Option<T>,
) -> Result<()> {
    if slot.is_none()
        && let Poll::Ready(result) = advance(protocol)
    {
        *slot = Some(result?);
    }
    Ok(())
}

/// Runs two protocols in the same rounds.
pub(crate) async fn join<A, B>(
    a: impl Future<Output = Result<A>>,
    b: impl Future<Output = Result<B>>,
) -> Result<(A, B)> {
    let mut a = pin!(a);
    let mut b = pin!(b);
    let mut first = None;
    let mut second = None;
    loop {
        advance_into(a.as_mut(), &mut first)?;
        advance_into(b.as_mut(), &mut second)?;
        match (first, second) {
            (Some(first), Some(second)) => return Ok((first, second)),
            unfinished => (first, second) = unfinished,
        }
        next_round().await;
    }
}

/// Runs any number of protocols in the same rounds.
pub(crate) async fn join_all<T>(
    protocols: impl Iterator<Item: Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut running = protocols
        .map(|protocol| (Box::pin(protocol), None))
        .collect_vec();
    loop {
        for (protocol, slot) in &mut running {
            advance_into(protocol.as_mut(), slot)?;
        }
        if running.iter().all(|(_, slot)| slot.is_some()) {
            return Ok(running.into_iter().filter_map(|(_, slot)| slot).collect());
        }
        next_round().await;
    }
}
