//! Runs the catalogue's programs on a session, and keeps their plans.

use std::collections::HashMap;
use std::sync::Arc;

use quorate_algebra::{Access, Curve, Quorum};
use quorate_circuits::bristol;
use quorate_dsl::Graph;
use quorate_engine::{Conditions, Job, Options, Output, Plan, Request, Session, Share};
use quorate_net::{Mesh, Network};
use quorate_programs::eddsa::{self, Shape};
use quorate_programs::lakey::{self, Instance};
use quorate_programs::prf::Prf;

use crate::key::Key;
use crate::{Error, KeyType, Measure, Result};

/// Plans take megabytes each, and files of many lengths have many shapes.
const MOST_PLANS: usize = 12;
/// A server keeps preprocessing for so many kinds of request, if each takes no more bytes than this.
const MOST_STOCKS: usize = 4;
const STOCK_BYTES: usize = 128 << 20;
/// The bytes that a certificate is padded to.
const TEXT_BYTES: usize = 1024;

/// A program, by all that its graph depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Routine {
    Keygen { key_type: eddsa::KeyType, imported: bool },
    Confirm(eddsa::KeyType),
    ConfirmMaster(Instance),
    Sign(Shape),
    MasterWords(Instance),
    MasterEntry(Instance),
    MasterDigest(Instance),
    Derive(Instance),
    PublicKey { instance: Instance, curve: Curve, with_secret: bool },
    SignEcdsa(Instance, Curve),
    SignDerived(Instance, Shape),
    Circuit(Arc<str>),
    PrfKey(Prf),
    Prf(Prf),
}

impl Routine {
    pub fn graph(&self) -> Result<Graph> {
        Ok(match *self {
            Self::Keygen { key_type, imported } => eddsa::keygen(key_type, imported),
            Self::Confirm(key_type) => eddsa::confirm(key_type),
            Self::ConfirmMaster(instance) => lakey::confirm(instance),
            Self::Sign(shape) => eddsa::sign(shape),
            Self::MasterWords(instance) => lakey::random_words(instance),
            Self::MasterEntry(instance) => lakey::random_entry(instance),
            Self::MasterDigest(instance) => lakey::digest(instance),
            Self::Derive(instance) => lakey::derive(instance),
            Self::PublicKey { instance, curve, with_secret } => {
                lakey::public_key(instance, curve, with_secret)
            }
            Self::SignEcdsa(instance, curve) => lakey::sign_ecdsa(instance, curve),
            Self::SignDerived(instance, shape) => lakey::sign_eddsa(instance, shape),
            Self::PrfKey(prf) => prf.keygen(),
            Self::Prf(prf) => prf.graph(),
            Self::Circuit(ref text) => quorate_programs::circuit::evaluate(
                "file",
                &bristol::read(text).map_err(Error::input)?.circuit,
            ),
        })
    }
}

/// A plan, and a hash of its routine.
type Planned = Arc<(Plan, blake3::Hash)>;

pub(crate) struct Runner {
    session: Session,
    /// The whole structure, our number in it, and those of it who are in the session.
    access: Access,
    me: usize,
    quorum: Quorum,
    /// Whether requests come from many clients, in batches of any size.
    serving: bool,
    /// The network that is emulated, and what the parties found of it.
    surveyed: Option<(Network, Conditions)>,
    plans: HashMap<(Routine, Options, usize), Planned>,
    last: Option<Planned>,
    /// The single requests to keep preprocessing for: each plan, label and key.
    wanted: Vec<(Planned, Vec<u8>, Vec<Share>)>,
}

/// What the jobs of one task have in common.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    /// Everything public about the key, for the parties to agree on.
    pub key: &'a str,
    pub secrets: &'a [Share],
    pub options: Options,
    /// Whether more such requests are likely, so that a server plans and prepares for them.
    pub recurs: bool,
    pub progress: &'a dyn Fn(f64),
}

impl Runner {
    /// Starts a session of `quorum`, which `mesh` connects.
    pub fn start(mut mesh: Mesh, access: &Access, quorum: Quorum, serving: bool) -> Result<Self> {
        let me = quorum.members[mesh.me()];
        mesh.renumber(&quorum.members);
        let session = Session::start(mesh, &quorum.access)?;
        Ok(Self {
            session,
            access: access.clone(),
            me,
            quorum,
            serving,
            surveyed: None,
            plans: HashMap::new(),
            last: None,
            wanted: Vec::new(),
        })
    }

    pub fn members(&self) -> &[usize] {
        &self.quorum.members
    }

    pub fn has_everyone(&self) -> bool {
        self.members().len() == self.access.parties()
    }

    /// Our shares of `key` among those who are in the session.
    pub fn fold(&self, key: &Key) -> Vec<Share> {
        let (curve, shares) = (key.info.key_type.curve(), key.shares.iter().zip(key.info.key_type.secrets()));
        shares.map(|(share, kind)| share.folded(&self.access, &self.quorum, self.me, curve, kind)).collect()
    }

    /// Runs one batch. The parties agree on the routine, and so on the scheme and curve, as well as the key.
    pub(super) fn run(
        &mut self,
        routine: Routine,
        terms: Terms,
        requests: &[Request],
    ) -> Result<Vec<Vec<Output>>> {
        let recurs = self.serving && terms.recurs;
        let key = (
            routine,
            terms.options,
            if recurs { requests.len().next_power_of_two() } else { requests.len() },
        );
        if !self.plans.contains_key(&key) {
            if self.plans.len() == MOST_PLANS {
                self.plans.clear();
            }
            let conditions = self.surveyed.map(|(_, conditions)| conditions).unwrap_or_default();
            let plan = Plan::new(&key.0.graph()?, &self.quorum.access, terms.options, key.2, conditions)?;
            self.plans.insert(key.clone(), Arc::new((plan, blake3::hash(format!("{:?}", key.0).as_bytes()))));
        }
        let planned = self.last.insert(self.plans[&key].clone()).clone();
        // The parties meet first, so that the job's time is not that of the slowest one's planning.
        self.session.agree(b"planned")?;
        let label =
            [planned.1.as_bytes(), terms.key.as_bytes(), format!("{:?}", terms.options).as_bytes()].concat();
        let outputs = self.session.run(
            &planned.0,
            Job { label: &label, secrets: terms.secrets, requests },
            terms.progress,
        )?;
        if recurs
            && requests.len() == 1
            && planned.0.memory() <= STOCK_BYTES
            && self.wanted.iter().all(|wanted| wanted.1 != label)
        {
            if self.wanted.len() == MOST_STOCKS {
                self.wanted.remove(0);
                self.session.clear_stock();
            }
            self.wanted.push((planned, label, terms.secrets.into()));
        }
        Ok(outputs)
    }

    /// Whether some preprocessing is missing from the stock. It is the same at every party.
    pub fn wants_stock(&self) -> bool {
        self.wanted.iter().any(|(planned, label, _)| !self.session.has_stock(&planned.0, label))
    }

    /// Makes the preprocessing for one request.
    pub fn stock_up(&mut self) -> Result<()> {
        let missing =
            self.wanted.iter().rfind(|(planned, label, _)| !self.session.has_stock(&planned.0, label));
        Ok(missing
            .map_or(Ok(()), |(planned, label, secrets)| self.session.stock(&planned.0, label, secrets))?)
    }

    /// Drops all that is kept of any key.
    pub fn forget(&mut self) {
        self.wanted.clear();
        self.session.clear_stock();
    }

    /// New shares for everyone, from the `shares` of the `givers`.
    pub fn refresh(&mut self, key_type: KeyType, givers: &[usize], shares: &[Share]) -> Result<Vec<Share>> {
        Ok(self.session.refresh(givers, key_type.curve(), &key_type.secrets(), shares)?)
    }

    pub fn exchange(&mut self, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(self.session.exchange(message)?)
    }

    /// Every party's short `text`.
    pub fn exchange_text(&mut self, text: &str) -> Result<Vec<String>> {
        let padded = self.exchange(format!("{text:\0<TEXT_BYTES$}").as_bytes())?;
        Ok(padded.iter().map(|bytes| String::from_utf8_lossy(bytes).trim_end_matches('\0').into()).collect())
    }

    pub fn emulate(&mut self, network: Network) -> Result<()> {
        if self.surveyed.is_none_or(|(emulated, _)| emulated != network) {
            self.surveyed = Some((network, self.session.survey(network)?));
            self.plans.clear();
        }
        Ok(())
    }

    pub fn agree(&mut self, statement: &[u8]) -> Result<()> {
        Ok(self.session.agree(statement)?)
    }

    pub fn refuse(&mut self) {
        self.session.refuse();
    }

    /// What the jobs since the last call have cost.
    pub fn measure(&mut self) -> Option<Measure> {
        let costs = self.session.take_costs();
        let (plan, _) = &*self.last.take()?;
        Some(Measure {
            costs,
            summary: plan.summary(),
            peak_rss_bytes: quorate_net::peak_rss_bytes(std::process::id()),
        })
    }
}
