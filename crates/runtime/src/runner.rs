//! One party's session. It keeps the plans of recent programs, and preprocessing for requests that are likely to recur.

use std::collections::HashMap;
use std::sync::Arc;

use quorate_algebra::{Quorum, Replicated};
use quorate_dsl::{Digest, Graph, Named, digest};
use quorate_engine::{Conditions, Job, Options, Output, Plan, Request, Session, Share};
use quorate_net::{Mesh, Network, cores, fair_share};
use serde::Serialize;

use crate::{Error, ErrorKind, Progress, Result, refuse};

/// Plans take megabytes each, and files of many lengths have many shapes.
const MOST_PLANS: usize = 12;
/// A server keeps preprocessing for so many kinds of request.
const MOST_STOCKS: usize = 4;
/// A bare quorum keeps so many keys with their MACs.
const MOST_KEYS: usize = 16;
/// A session keeps so many keys that it has derived.
const MOST_DERIVED: usize = 1024;

/// How to make a graph, which is done only if its plan is not at hand.
pub struct Recipe<'a> {
    /// A hash of all that the graph depends on.
    pub id: Digest,
    /// Makes the graph.
    pub graph: Box<dyn Fn() -> Result<Graph> + 'a>,
}

/// A plan, with the names of its graph's fields and outputs.
pub struct Planned {
    id: Digest,
    pub(crate) plan: Plan,
    /// The names of the fields, in order.
    pub fields: Vec<&'static str>,
    /// Those of the outputs.
    pub outputs: Vec<&'static str>,
}

/// The outputs of one request.
#[derive(Default)]
pub struct Outputs {
    /// Those that every party learns.
    pub public: Named,
    /// This party's shares of the others.
    pub shares: Vec<Share>,
}

impl Outputs {
    /// The only public one.
    pub fn only(self) -> Vec<u8> {
        self.public
            .0
            .into_iter()
            .flat_map(|(_, bytes)| bytes)
            .collect()
    }
}

/// What the jobs for one request of a client have in common.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// A hash of everything public about the key, for the parties to agree on. If the job recurs, it must determine
    /// the secrets.
    pub key: Digest,
    /// The name of the key, if it is a stored one.
    pub name: &'a str,
    /// This party's shares of the secret inputs.
    pub secrets: &'a [Share],
    /// Whether the client gave those shares, so that bad ones are its fault and end no session.
    pub secrets_are_given: bool,
    /// The engine's options.
    pub options: Options,
    /// Whether more such requests are likely, so that the party plans and prepares for them.
    pub recurs: bool,
    /// Hears of the fraction done.
    pub progress: Progress<'a>,
}

impl<'a> Context<'a> {
    /// With no key and no secrets.
    pub fn new(options: Options, progress: Progress<'a>) -> Self {
        Self {
            key: Digest::default(),
            name: "",
            secrets: &[],
            secrets_are_given: false,
            options,
            recurs: false,
            progress,
        }
    }
}

/// A plan's recipe, options and batch, and whether its requests recur.
type PlanKey = (Digest, Options, usize, bool);

/// A party that is connected to the others of a quorum.
pub struct Runner {
    /// Its end of the connections.
    pub session: Session,
    /// The whole structure.
    pub access: Replicated,
    /// Its number in that structure.
    pub me: usize,
    /// Those who are in the session.
    pub quorum: Quorum,
    /// The machines that they run on, as far as this party can tell.
    pub hosts: usize,
    /// Whether it makes preprocessing while it is idle. That is the same at every party.
    pub keeps_stock: bool,
    /// The threads that it uses for a batch, unless a client asks for fewer. Without a limit, a client may ask for more.
    pub most_threads: Option<usize>,
    /// The network that is emulated, and what the parties found of it.
    surveyed: Option<(Network, Conditions)>,
    /// With the one that was used last at the end.
    plans: Vec<(PlanKey, Arc<Planned>)>,
    wanted: Vec<Wanted>,
    derived: HashMap<Digest, Arc<Outputs>>,
}

/// A kind of single request to keep preprocessing for, with what its [`Context`] has of the key.
struct Wanted {
    planned: Arc<Planned>,
    label: Digest,
    key: Digest,
    name: String,
    secrets: Vec<Share>,
}

impl Runner {
    /// Starts a session of `quorum`, which `mesh` connects.
    pub fn start(mut mesh: Mesh, access: &Replicated, quorum: Quorum) -> Result<Self> {
        let me = quorum.members[mesh.me()];
        mesh.renumber(&quorum.members);
        let session = Session::start(mesh, &quorum.access)?;

        Ok(Self {
            session,
            access: access.clone(),
            me,
            quorum,
            hosts: 1,
            keeps_stock: false,
            most_threads: None,
            surveyed: None,
            plans: Vec::new(),
            wanted: Vec::new(),
            derived: HashMap::new(),
        })
    }

    /// The numbers of those who are in the session.
    pub fn members(&self) -> &[usize] {
        &self.quorum.members
    }

    /// Whether no party is away.
    pub fn has_everyone(&self) -> bool {
        self.members().len() == self.access.parties()
    }

    /// The plan for a `batch` of requests. Every party makes the same, or else all decline the request.
    pub fn plan(
        &mut self,
        recipe: &Recipe,
        context: Context,
        batch: usize,
    ) -> Result<Arc<Planned>> {
        let batch = if context.recurs {
            batch.next_power_of_two()
        } else {
            batch
        };
        let key = (recipe.id, context.options, batch, context.recurs);
        let known = self.plans.extract_if(.., |(other, _)| *other == key).next();
        let planned = match known {
            Some((_, planned)) => planned,
            None => self
                .make_plan(recipe, context, batch)
                .map_err(|error| Error::new(ErrorKind::Declined, error))?,
        };
        if self.plans.len() == MOST_PLANS {
            self.plans.remove(0);
        }
        self.plans.push((key, planned.clone()));
        Ok(planned)
    }

    fn make_plan(&self, recipe: &Recipe, context: Context, batch: usize) -> Result<Arc<Planned>> {
        let conditions = Conditions {
            has_stock: self.keeps_stock && context.recurs,
            ..self.conditions()
        };
        let graph = (recipe.graph)()?;
        Ok(Arc::new(Planned {
            id: recipe.id,
            plan: Plan::new(
                &graph,
                &self.quorum.access,
                context.options,
                batch,
                &conditions,
            )?,
            fields: graph.field_names(),
            outputs: graph.output_nodes().map(|node| node.name).collect(),
        }))
    }

    /// What the jobs are planned for.
    pub fn conditions(&self) -> Conditions {
        self.surveyed
            .as_ref()
            .map(|(_, conditions)| conditions.clone())
            .unwrap_or_default()
    }

    /// Plans the coming jobs for the `conditions` that the same parties have found in another session.
    pub fn assume(&mut self, conditions: Conditions) -> Result<()> {
        self.agree("conditions", &(&conditions.network, conditions.cores))?;
        self.surveyed = Some((Network::default(), conditions));
        self.plans.clear();
        Ok(())
    }

    /// Runs one batch, after which the session has the costs of that batch alone.
    pub fn run(
        &mut self,
        planned: &Arc<Planned>,
        context: Context,
        requests: &[Request],
    ) -> Result<Vec<Vec<Output>>> {
        let Context {
            secrets, recurs, ..
        } = context;
        // With `recurs` in the label, no other job can take the stock that holds a key's shares.
        let label = digest("job", &(planned.id, context.key, context.options, recurs));
        let job = Job {
            label: &label,
            key: Some(context.key),
            secrets,
            requests,
        };
        if context.secrets_are_given && !self.session.accepts(&planned.plan, job)? {
            refuse!(Declined: "the shares or the fields that the client gave do not fit the program, or one another");
        }
        // The parties meet first, so that the job's time is not that of the slowest one's planning.
        self.agree("planned", &())?;
        self.session.take_costs();
        self.session.set_threads(self.threads(context.options));
        let outputs = self.session.run(&planned.plan, job, context.progress)?;
        let is_new = self.wanted.iter().all(|wanted| wanted.label != label);
        if recurs && is_new && requests.len() == 1 && planned.plan.can_be_stocked() {
            if self.wanted.len() == MOST_STOCKS {
                self.wanted.remove(0);
                self.session.clear_stock();
            }
            self.wanted.push(Wanted {
                planned: planned.clone(),
                label,
                key: context.key,
                name: context.name.into(),
                secrets: secrets.into(),
            });
        }
        Ok(outputs)
    }

    /// By default a party has its share of the cores of its machine.
    fn threads(&self, options: Options) -> usize {
        let sharing = self.members().len().div_ceil(self.hosts);
        let fair_share = fair_share(cores(), sharing);
        match (
            options.threads.map(|threads| threads.get().into()),
            self.most_threads,
        ) {
            (Some(asked), Some(most)) => most.min(asked),
            (asked, most) => asked.or(most).unwrap_or(fair_share),
        }
    }

    fn missing_stock(&self) -> Option<usize> {
        self.wanted
            .iter()
            .rposition(|wanted| !self.session.has_stock(&wanted.planned.plan, &wanted.label))
    }

    /// The name of the key whose preprocessing is to be stocked next, if any is missing. It is the same at every party.
    pub fn wants_stock(&self) -> Option<&str> {
        Some(&self.wanted[self.missing_stock()?].name)
    }

    /// Makes the preprocessing for one request.
    pub fn stock_up(&mut self) -> Result<()> {
        if let Some(place) = self.missing_stock() {
            let Wanted {
                planned,
                label,
                key,
                secrets,
                ..
            } = &self.wanted[place];
            self.session
                .stock(&planned.plan, label, Some(*key), secrets)?;
        }
        Ok(())
    }

    /// Keeps a key that has been derived, under `name`. Every party of the session keeps the same ones.
    pub fn keep_derived(&mut self, name: Digest, key: Arc<Outputs>) {
        if self.derived.len() == MOST_DERIVED {
            self.derived.clear();
        }
        self.derived.insert(name, key);
    }

    /// The key that is kept under `name`.
    pub fn derived(&self, name: &Digest) -> Option<Arc<Outputs>> {
        self.derived.get(name).cloned()
    }

    /// Drops all that is kept of any key.
    pub fn forget(&mut self) {
        self.derived.clear();
        self.forget_entered();
    }

    fn forget_entered(&mut self) {
        self.wanted.clear();
        self.session.forget_keys();
    }

    /// In a bare quorum, has the jobs whose context has this `key` use what the first of them enters. It tells whether the
    /// next is that first one, which must then check the key.
    pub fn keep_key(&mut self, key: Digest) -> bool {
        if !self.quorum.is_bare() || !self.session.keep_key(key) {
            return false;
        } else if self.session.kept_keys() > MOST_KEYS {
            self.forget_entered();
            self.session.keep_key(key);
        }
        true
    }

    /// Delays the coming jobs as `network` would, and plans them for what the parties then find.
    pub fn emulate(&mut self, network: &Network) -> Result<()> {
        network.check(self.access.parties())?;
        if self
            .surveyed
            .as_ref()
            .is_none_or(|(emulated, _)| emulated != network)
        {
            let conditions = self
                .session
                .survey(network.among(&self.quorum.members), self.hosts)?;
            self.surveyed = Some((network.clone(), conditions));
            self.plans.clear();
        }
        Ok(())
    }

    /// Waits until every party has come here with the same `label` and `statement`.
    pub fn agree(&mut self, label: &str, statement: &impl Serialize) -> Result<()> {
        Ok(self.session.agree(digest(label, statement))?)
    }
}
