//! Secrets that one player types in, or that one player is shown.
//!
//! A player sends its masked input to each of the others, and SCALE-MAMBA does not compare what they got. So every input
//! is opened under a fresh mask, and that opening is checked before the input is used.

use itertools::Itertools;
use quorate_dsl::Graph;
use quorate_dsl::graph::{Kind, Node};

use super::{Compiler, Value};
use crate::assembly::{Class, Register, operands};
use crate::cues::Cue;
use crate::{Error, Result, refuse};

impl Compiler {
    /// The secret inputs of `graph`: the parts of `key` in turn, and those that come with the request.
    pub fn secrets(&mut self, graph: &Graph, key: &[Value]) -> Result<Vec<Value>> {
        let inputs = graph
            .secret_inputs()
            .filter(|&(_, of_key)| !of_key)
            .enumerate();
        let typed: Vec<_> = inputs
            .map(|(index, (node, _))| self.type_in(index, node))
            .try_collect()?;
        if !typed.is_empty() {
            let mask = |&word: &Register| {
                let [mask, ..] = self.triple();
                self.add(word, mask)
            };
            let masked = typed.iter().flatten().map(mask).collect_vec();
            self.open(&masked);
            self.checkpoint();
        }

        let mut key = key.iter();
        let mut typed = typed.iter();
        let secret = |(node, of_key): (&Node, bool)| {
            if !of_key {
                return self.assemble(typed.next().expect("each was typed in"), node.kind);
            }
            let part = key.next().filter(|part| part.kind() == Some(node.kind));
            part.cloned().ok_or_else(|| {
                Error::input(format!("the set-up makes no {:?} for the key", node.kind))
            })
        };
        graph.secret_inputs().map(secret).collect()
    }

    /// Shows `scalars` to `player` alone.
    pub fn output_to(&mut self, player: usize, scalars: &[Register]) {
        let [player, channel] = self.private_channel(player, scalars.len());
        for &scalar in scalars {
            self.assembly
                .emit("private_output", operands![scalar, player, channel]);
        }
    }

    /// The 64-bit words of an input, as scalars.
    fn type_in(&mut self, index: usize, input: &Node) -> Result<Vec<Register>> {
        if !matches!(input.kind, Kind::Bits(_) | Kind::Scalars(1)) {
            refuse!("only bits or a scalar can be typed in as a secret");
        }
        let words = input.kind.bytes(self.curve).div_ceil(8);
        let player = input.op.party().unwrap_or(0);
        self.cues.push(Cue::Private {
            player,
            index,
            words,
        });
        let [player, channel] = self.private_channel(player, words);
        let word = |_| {
            self.assembly
                .define(Class::Secret, "private_input", operands![player, channel])
        };
        Ok((0..words).map(word).collect())
    }

    /// The bits or the scalar that these `words` spell.
    fn assemble(&mut self, words: &[Register], kind: Kind) -> Result<Value> {
        let Kind::Bits(len) = kind else {
            return Ok(Value::of(self.compose(words, 64)));
        };
        let (masked, masks) = self.mask(words, 64, 64);
        self.checkpoint();
        let opened = self.open(&masked);
        Ok(Value::Bits(self.unmask(&opened, &masks)?[..len].into()))
    }

    /// The registers that name `player` and its channel, for so many `scalars`.
    fn private_channel(&mut self, player: usize, scalars: usize) -> [Register; 2] {
        self.needs.masks += scalars;
        [
            self.assembly
                .define(Class::Word, "ldint", operands![player]),
            self.channel(),
        ]
    }
}
