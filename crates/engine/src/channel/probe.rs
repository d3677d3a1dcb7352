//! The hooks inside a party: they log what it does, and make it deviate.

// Most of what they log is read only by the harness.
#![cfg_attr(not(test), allow(dead_code))]

use std::cell::{Cell, RefCell};
use std::ops::DerefMut;
use std::rc::Rc;

use itertools::Itertools;
use quorate_algebra::Ring;
use quorate_dsl::graph::Span;

use super::Channel;
use crate::choices::Route;
use crate::error::{Error, Unusable};

/// Something that a party does, and what the harness expects of it. A protocol declares its acts beside its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Act {
    pub name: &'static str,
    /// What must follow a deviation here, or `None` if a party cannot deviate here.
    pub caught: Option<Caught>,
    /// The routes on which no honest party does this once another has stopped.
    pub in_step: &'static [Route],
}

/// When a deviation must be noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Caught {
    /// Before it changes a result.
    IfItMatters,
    /// By some honest party, in the same round.
    AtOnce,
    /// Before any honest party does this.
    Before(&'static Act),
    /// By every honest party, and before any does this.
    AlwaysBefore(&'static Act),
    /// By every honest party, once it is used. Values that do not depend on it may be opened before that.
    Always,
}

impl Act {
    pub const EVERY_ROUTE: &[Route] = <Route as strum::VariantArray>::VARIANTS;

    /// It sends bytes to one peer. A deviation here leaves its own view as it was.
    pub const MESSAGE: Self = Self::cheat("message", Caught::IfItMatters);
    /// It reshares its piece of a product, triple or daBit. A deviation here keeps its view in step.
    pub const PIECE: Self = Self::cheat("piece", Caught::AlwaysBefore(&Self::START_OPENING));
    /// It opens its shares. A deviation here is in all that it sends, the hashes too.
    pub const OPENED: Self = Self::cheat("opened", Caught::AtOnce);
    pub const COIN: Self = Self {
        name: "coin",
        caught: None,
        in_step: Self::EVERY_ROUTE,
    };
    /// It starts to open a value of the program, masked or not.
    pub const START_OPENING: Self = Self {
        name: "start of an opening",
        caught: None,
        in_step: &[],
    };
    /// It releases its share of a value that is not masked.
    pub const RELEASE: Self = Self {
        name: "release",
        ..Self::COIN
    };

    /// It does so with no report since the agreement on the request.
    pub const RELEASE_AS_AGREED: Self = Self {
        name: "release as agreed",
        ..Self::START_OPENING
    };

    pub const fn cheat(name: &'static str, caught: Caught) -> Self {
        Self {
            name,
            caught: Some(caught),
            in_step: &[],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub act: Act,
    pub span: &'static str,
    pub inner: Option<&'static str>,
    /// The rounds before it.
    pub round: usize,
    /// The bytes that it concerns.
    pub len: usize,
}

/// A deviation that a user asks for, as `PART` or `PART:STEP`: an error in the first step of that kind in that part.
#[derive(Clone, Debug)]
pub struct Cheat {
    part: String,
    step: Option<String>,
}

impl From<&str> for Cheat {
    fn from(text: &str) -> Self {
        let mut words = text.splitn(2, ':').map(|word| word.trim().into());
        Self {
            part: words.next().unwrap_or_default(),
            step: words.next(),
        }
    }
}

impl Event {
    /// Whether an error here is a deviation. Nobody reads the one byte by which a party confirms.
    fn can_deviate(&self) -> bool {
        self.act.caught.is_some() && self.len > usize::from(self.act == Act::MESSAGE)
    }

    fn parts(&self) -> impl Iterator<Item = &'static str> + use<> {
        Span {
            name: self.span,
            inner: self.inner,
        }
        .names()
    }

    fn suits(&self, Cheat { part, step }: &Cheat) -> bool {
        self.can_deviate()
            && self.parts().any(|name| name.eq_ignore_ascii_case(part))
            && step
                .as_ref()
                .is_none_or(|step| step.eq_ignore_ascii_case(self.act.name))
    }
}

/// What a cheater does at its `nth` act of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Deviation {
    pub act: Act,
    pub nth: usize,
    pub twist: Twist,
}

#[derive(Clone, Debug)]
pub(crate) enum Twist {
    /// Adds the same error to `count` elements, `stride` apart.
    Error { stride: usize, count: usize },
    /// Adds the same error to these elements.
    At(Vec<usize>),
    /// Adds an error to one element and takes it from the next.
    Cancelling,
    /// Sends these bytes, repeated, in place of a message.
    Replace(Vec<u8>),
    /// Leaves in place of sending anything in this round.
    HangUp,
}

impl Twist {
    pub const ONE_ERROR: Self = Self::Error {
        stride: 1,
        count: 1,
    };

    pub const EVERYWHERE: Self = Self::Error {
        stride: 1,
        count: usize::MAX,
    };

    fn add_errors<R: Ring>(&self, elements: &mut [R]) {
        let mut error = [R::default()];
        R::sample(&mut error, |bytes| bytes.fill(1));
        match *self {
            Self::Error { stride, count } => elements
                .iter_mut()
                .step_by(stride)
                .take(count)
                .for_each(|x| *x = x.plus(error[0])),
            Self::At(ref places) => places
                .iter()
                .for_each(|&place| elements[place] = elements[place].plus(error[0])),
            Self::Cancelling => {
                (elements[0], elements[1]) =
                    (elements[0].plus(error[0]), elements[1].minus(error[0]))
            }
            Self::Replace(_) | Self::HangUp => {}
        }
    }
}

impl Deviation {
    pub fn find<'a>(&self, events: &'a [Event]) -> Option<&'a Event> {
        events
            .iter()
            .filter(|event| event.act == self.act)
            .nth(self.nth)
    }
}

/// A part, and a replicated value that was opened in it or the start of a message that was sent in it.
pub(crate) type Learned = (&'static str, Vec<u8>);

#[derive(Clone, Default)]
pub(crate) struct Probe(Rc<State>);

#[derive(Default)]
struct State {
    deviation: Option<Deviation>,
    /// A user's deviation, until it has been made.
    cheat: RefCell<Option<Cheat>>,
    /// The acts so far of the deviation's kind.
    seen: Cell<usize>,
    leaving: Cell<bool>,
    is_accomplice: Cell<bool>,
    rounds: Cell<usize>,
    events: RefCell<Vec<Event>>,
    learned: RefCell<Vec<Learned>>,
    sent: RefCell<Vec<Learned>>,
    tap: RefCell<Option<Vec<Vec<u8>>>>,
}

thread_local! {
    static INSTALLED: RefCell<Probe> = RefCell::default();
}

impl Probe {
    /// Makes the probe of this thread's next channel.
    pub fn install(deviation: Option<Deviation>) -> Self {
        INSTALLED.set(Self(Rc::new(State {
            deviation,
            ..State::default()
        })));
        Self::installed()
    }

    /// From now on every check of this party passes, so that only an honest party can notice a deviation.
    pub fn collude(&self) {
        self.0.is_accomplice.set(true);
    }

    pub fn overlooks(&self) -> bool {
        self.0.is_accomplice.get()
    }

    /// Forgets what has been done so far, and waits for the place of `cheat`.
    pub fn aim(&self, cheat: Cheat) {
        self.0.events.take();
        self.0.cheat.replace(Some(cheat));
    }

    /// If that place has not come, each `PART:STEP` that has.
    pub fn missed(&self) -> Option<Vec<String>> {
        self.0.cheat.take()?;
        let events = self.events().into_iter().filter(Event::can_deviate);
        let places = events.flat_map(|event| event.parts().map(move |part| (part, event.act.name)));
        Some(
            places
                .unique()
                .map(|(part, step)| format!("{part}:{step}"))
                .collect(),
        )
    }

    pub fn installed() -> Self {
        INSTALLED.with_borrow(Self::clone)
    }

    pub fn events(&self) -> Vec<Event> {
        self.0.events.take()
    }

    pub fn all_learned(&self) -> Vec<Learned> {
        self.0.learned.take()
    }

    pub fn all_sent(&self) -> Vec<Learned> {
        self.0.sent.take()
    }

    pub fn rounds(&self) -> usize {
        self.0.rounds.get()
    }

    /// Gives the messages that have arrived since the last call, and keeps those that arrive from now on.
    pub fn tap(&self) -> Vec<Vec<u8>> {
        self.0.tap.replace(Some(Vec::new())).unwrap_or_default()
    }

    pub fn received(&self, bytes: &[u8]) {
        self.0
            .tap
            .borrow_mut()
            .iter_mut()
            .for_each(|tap| tap.push(bytes.into()));
    }

    pub fn exchange(&self) -> Result<(), Error> {
        self.0.rounds.update(|rounds| rounds + 1);
        if self.0.leaving.get() {
            Err(Unusable::Ended.into())
        } else {
            Ok(())
        }
    }
}

impl Channel {
    pub fn learned(&self, value: &[u8]) {
        self.probe
            .0
            .learned
            .borrow_mut()
            .push((self.meter().span().name, value.into()));
    }

    pub fn note(&self, act: Act) {
        self.log(act, 0);
    }

    pub fn message(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        self.probe.0.sent.borrow_mut().push((
            self.meter().span().name,
            bytes[..bytes.len().min(1024)].into(),
        ));
        match self.log(Act::MESSAGE, bytes.len()) {
            Some(Twist::Replace(with)) => bytes
                .iter_mut()
                .zip(with.iter().cycle())
                .for_each(|(byte, with)| *byte = *with),
            Some(Twist::HangUp) => self.probe.0.leaving.set(true),
            Some(errors) => errors.add_errors(&mut bytes),
            None => {}
        }
        bytes
    }

    pub fn twist<R: Ring>(&self, act: Act, elements: &mut [R]) {
        if let Some(twist) = self.log(act, elements.len() * R::BYTES) {
            twist.add_errors(elements);
        }
    }

    pub fn twisted<R: Ring, T: DerefMut<Target = [R]>>(&self, act: Act, mut elements: T) -> T {
        self.twist(act, &mut elements);
        elements
    }

    pub fn opened<R: Ring, T: DerefMut<Target = [R]>>(&self, mut parts: Vec<T>) -> Vec<T> {
        if let Some(twist) = self.log(Act::OPENED, parts[0].len() * R::BYTES) {
            parts.iter_mut().for_each(|part| twist.add_errors(part));
        }
        parts
    }

    fn log(&self, act: Act, len: usize) -> Option<&Twist> {
        let state = &self.probe.0;
        let Span { name: span, inner } = self.meter().span();
        let event = Event {
            act,
            span,
            inner,
            round: self.probe.rounds(),
            len,
        };
        state.events.borrow_mut().push(event);
        if state
            .cheat
            .borrow_mut()
            .take_if(|cheat| event.suits(cheat))
            .is_some()
        {
            return Some(&Twist::ONE_ERROR);
        }
        let deviation = state
            .deviation
            .as_ref()
            .filter(|deviation| deviation.act == act)?;
        (state.seen.replace(state.seen.get() + 1) == deviation.nth).then_some(&deviation.twist)
    }
}
