//! One chunk of requests through a plan: inputs in, preprocessing, the online phase, outputs out.

mod entered;
mod inputs;
mod local;
mod outputs;
mod predict;
mod scheduler;
mod steps;
mod value;

use std::rc::Rc;

use itertools::Itertools;

pub(crate) use self::entered::Entered;
use self::inputs::InputMasks;
pub use self::outputs::Output;
use self::scheduler::{Values, drive};
use self::value::Value;
use crate::error::Result;
use crate::meter::Phase;
use crate::plan::Plan;
use crate::sharing::{Accepted, Exponent, Member, Products, Shares, Verified};

/// The public fields of one request, in the order of its graph.
pub type Request = Vec<Vec<u8>>;

/// A value that several steps may read.
type Held<F> = Rc<Value<F>>;

/// The preprocessing of one chunk.
pub(crate) struct Prepared<F: Exponent> {
    secrets: Vec<Held<F>>,
    masks: InputMasks<F>,
    values: Values<Held<F>>,
    triples: Option<Products<u8>>,
    /// This party has verified it. Its peers have still to report that they have.
    pub verified: Verified,
}

pub(crate) struct Run<'a, F: Exponent> {
    party: &'a Member,
    plan: &'a Plan,
    lanes: usize,
    secrets: Vec<Held<F>>,
    /// Empty until the online phase.
    requests: &'a [Request],
    /// That everyone has accepted the preprocessing, and agreed on the requests.
    agreed: Option<Accepted>,
    shares: Shares<'a, F>,
    progress: &'a dyn Fn(f64),
}

impl<'a, F: Exponent> Run<'a, F> {
    pub fn new(party: &'a Member, plan: &'a Plan, lanes: usize, progress: &'a dyn Fn(f64)) -> Self {
        Self {
            party,
            plan,
            lanes,
            secrets: Vec::new(),
            requests: &[],
            agreed: None,
            shares: Shares::new(party, plan.choices),
            progress,
        }
    }

    /// Runs and verifies all that does not depend on the request.
    pub fn prepare(&mut self, secrets: Vec<Held<F>>) -> Result<Prepared<F>> {
        self.secrets = secrets;
        let channel = &self.party.channel;
        channel.meter().switch(Some(Phase::Offline));
        match &self.shares {
            Shares::Additive(additive) => additive.make(&self.plan.supply(self.lanes))?,
            Shares::Replicated(binary, _) => {
                if let Some(buckets) = self.plan.buckets_for(self.lanes) {
                    channel.run("triples", binary.make_triples(buckets))?;
                } else if let bytes @ 1.. = self.plan.needs(self.lanes).triple_bytes {
                    channel.run("triples", binary.draw_triples(bytes))?;
                }
            }
        }
        let masks = self.mask_inputs()?;
        let mut values = Values::new(self.plan);
        drive(self, self.plan, &mut values, Phase::Offline)?;
        Ok(Prepared {
            verified: self.check()?,
            secrets: std::mem::take(&mut self.secrets),
            masks,
            values,
            triples: self.swap_triples(None),
        })
    }

    /// Runs the rest, and gives the verified outputs.
    pub fn finish(
        &mut self,
        prepared: Prepared<F>,
        requests: &'a [Request],
        agreed: Accepted,
    ) -> Result<Vec<Held<F>>> {
        self.agreed = Some(agreed);
        self.secrets = prepared.secrets;
        self.requests = requests;
        self.swap_triples(prepared.triples);
        let mut values = prepared.values;
        self.party.channel.meter().switch(Some(Phase::Online));
        self.share_inputs(prepared.masks)?;
        drive(self, self.plan, &mut values, Phase::Online)?;
        let outputs = self
            .plan
            .outputs
            .iter()
            .map(|&output| values.get(output))
            .collect_vec();
        if self.plan.has_receivers() {
            // The parties accept just before they open these outputs.
            self.check()?;
        } else if outputs
            .iter()
            .any(|output| !matches!(**output, Value::Bytes(_)))
        {
            self.settle()?;
        }
        Ok(outputs)
    }

    /// Triples of bits are the only supply that the online phase spends.
    fn swap_triples(&self, triples: Option<Products<u8>>) -> Option<Products<u8>> {
        match &self.shares {
            Shares::Replicated(binary, _) => binary.triples.replace(triples),
            Shares::Additive(_) => None,
        }
    }

    /// Verifies every product so far. None may be under way.
    fn check(&self) -> Result<Verified> {
        self.party.channel.run("checks", self.shares.verify())
    }

    /// Verifies every product so far, and waits until everyone has accepted them.
    fn settle(&self) -> Result<Accepted> {
        self.accept(&self.check()?)
    }

    /// Waits until everyone has verified as much.
    pub fn accept(&self, verified: &Verified) -> Result<Accepted> {
        self.party
            .channel
            .run("checks", async { Ok(self.party.accept(verified).await) })
    }
}
