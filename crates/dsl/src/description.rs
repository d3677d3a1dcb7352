//! All that the rest of Quorate knows of a program. `run`, `cost`, `emit` and sweeps work from these values alone.

use itertools::Itertools;

use crate::graph::Kind;
use crate::{ArgumentError, Arguments, Graph, Named, Parameter, Program};

/// A program, as a registry holds it.
#[derive(Clone, Copy)]
pub struct Description {
    /// Its name on the command line.
    pub name: &'static str,
    /// Its line in `--help`.
    pub about: &'static str,
    /// What it takes.
    pub parameters: &'static [Parameter],
    /// Reads the arguments. It runs at every party, and must give the same graphs at each.
    pub workload: fn(&mut Arguments) -> Result<Workload, ArgumentError>,
}

impl Arguments {
    /// The workload of the one of `programs` that these arguments are for.
    pub fn workload(&mut self, programs: &[Description]) -> Result<Workload, ArgumentError> {
        let program = programs
            .iter()
            .find(|program| program.name == self.program)
            .ok_or_else(|| ArgumentError::NoSuchProgram(self.program.clone()))?;
        (program.workload)(self)
    }
}

type Sampler = dyn Fn(usize) -> Named + Send + Sync;
type Formatter = dyn Fn(usize, &[u8]) -> String + Send + Sync;
type Judge = dyn Fn(&Named, &[Vec<u8>]) -> bool + Send + Sync;

/// A program with its parameters fixed, ready to be measured on a throwaway key.
pub struct Workload {
    /// The graph of one request.
    pub graph: Graph,
    /// The graphs that make a key, each with the size of its batch. Their secret outputs are the key inputs of
    /// [`Workload::graph`] in order, with those of a batch side by side. A public output fills the field of its name.
    pub keygen: Vec<(Graph, usize)>,
    /// The other fields of the request with this number.
    pub fields: Box<Sampler>,
    /// Its secret inputs that are no part of the key.
    pub inputs: Box<Sampler>,
    /// Whether all the requests have the same `inputs`, so that they are shared once.
    pub same_inputs: bool,
    /// Whether some outputs are right for the whole key, the inputs and the fields.
    pub judge: Box<Judge>,
    /// Whether a request has many right outputs.
    pub is_randomized: bool,
    /// Why the workload can be planned but not run, such as for lack of its inputs.
    pub incomplete: Option<ArgumentError>,
    /// What its user should know.
    pub warning: Option<String>,
    /// What to show beside the progress bar, if a run is slow.
    pub hint: Option<String>,
    /// How a report shows the output at a place. The default is its bytes in hex.
    pub show: Box<Formatter>,
}

impl Workload {
    /// `graph` on a uniform key, for requests without fields or inputs. `reference` gives the right outputs.
    pub fn new(
        graph: Graph,
        reference: impl Fn(&Named) -> Vec<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            is_randomized: false,
            ..Self::randomized(graph, move |inputs, outputs| reference(inputs) == outputs)
        }
    }

    /// The same for a graph whose outputs depend on fresh randomness, so that they can only be tested.
    pub fn randomized(
        graph: Graph,
        judge: impl Fn(&Named, &[Vec<u8>]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let key = graph
            .secret_inputs()
            .filter_map(|(node, of_key)| of_key.then_some(node.kind))
            .collect_vec();
        let draw = |kinds: &[Kind]| {
            Program::record(graph.curve, |program| {
                for &kind in kinds {
                    program.output(&program.random(kind));
                }
            })
        };
        // A vector of scalars is drawn as a batch of single ones.
        let is_vector = |kind: &Kind| matches!(kind, Kind::Scalars(2..));
        let keygen =
            key.chunk_by(|a, b| !is_vector(a) && !is_vector(b))
                .map(|kinds| match *kinds {
                    [Kind::Scalars(count)] => (draw(&[Kind::Scalars(1)]), count),
                    _ => (draw(kinds), 1),
                });
        Self {
            keygen: keygen.collect(),
            graph,
            fields: Box::new(|_| Named::default()),
            inputs: Box::new(|_| Named::default()),
            same_inputs: false,
            judge: Box::new(judge),
            is_randomized: true,
            incomplete: None,
            warning: None,
            hint: None,
            show: Box::new(|_, bytes| hex::encode(bytes)),
        }
    }

    /// Names the `public` outputs of key generation.
    pub fn public_key(&self, public: &[Vec<u8>]) -> Named {
        let names = self
            .keygen
            .iter()
            .flat_map(|(graph, _)| graph.output_nodes())
            .filter(|node| matches!(node.kind, Kind::Bytes(_)))
            .map(|node| node.name);
        names.zip(public.iter().cloned()).collect()
    }

    /// The fields of the request with this number, in the graph's order.
    pub fn request(&self, public: &[Vec<u8>], number: usize) -> Vec<Vec<u8>> {
        let fields = Named([(self.fields)(number).0, self.public_key(public).0].concat());
        fields
            .arrange(&self.graph.field_names())
            .expect("a workload fills every field of its graph")
    }

    /// Its secret inputs that are no part of the key, in the graph's order.
    pub fn private_inputs(&self, number: usize) -> Vec<Vec<u8>> {
        let names = self.graph.secret_names(false);
        (self.inputs)(number)
            .arrange(&names)
            .expect("a workload fills every input of its graph")
    }

    /// Whether these are right `outputs` for it, given the `public` outputs and the `secrets` of key generation.
    pub fn accepts(
        &self,
        public: &[Vec<u8>],
        secrets: &[Vec<u8>],
        number: usize,
        outputs: &[Vec<u8>],
    ) -> bool {
        let key = Named::zip(&self.graph.secret_names(true), secrets.iter().cloned());
        let all = [
            key,
            (self.inputs)(number),
            (self.fields)(number),
            self.public_key(public),
        ];
        let inputs = all.into_iter().flat_map(|values| values.0).collect();
        outputs.len() == self.graph.outputs.len() && (self.judge)(&inputs, outputs)
    }
}
