//! The programs that `run` and `emit` take, with their own flags.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use quorate_bench::Workload;
use quorate_custody::{Error, Result};
use quorate_programs::eddsa::KeyType;
use quorate_programs::lakey::Instance;

use crate::circuit::CircuitArgs;
use crate::flags::{SchemeFlags, read_message};
use crate::tell;

/// What is signed where no file is given.
const FIXED_MESSAGE: &[u8] = b"Quorate";

#[derive(Subcommand)]
pub enum Program {
    /// Sign with EdDSA, byte for byte as RFC 8032
    Eddsa(Signing),
    /// Sign with EdDSA, with the nonce from Rescue
    RescueEddsa(Signing),
    /// Derive a key from a LaKey master key
    Lakey {
        /// reg12, reg32, opt12, opt32, asec12, asec32, fsec12, fsec32, or reg32-1280
        #[arg(long, default_value = "reg12")]
        instance: Instance,
    },
    /// Evaluate a Bristol circuit on secret-shared inputs
    Circuit(CircuitArgs),
}

#[derive(Args)]
pub struct Signing {
    /// The file to sign [default: the seven bytes "Quorate"]
    file: Option<PathBuf>,
    #[command(flatten)]
    scheme: SchemeFlags,
}

impl Program {
    /// A circuit needs its inputs only if it is to `run`.
    pub fn workload(&self, run: bool) -> Result<Workload> {
        match self {
            Self::Eddsa(signing) => signing.workload(KeyType::Ed25519),
            Self::RescueEddsa(signing) => signing.workload(KeyType::RescueEd25519),
            &Self::Lakey { instance } => {
                if let Some(weakness) = instance.weakness() {
                    tell(format!("warning: {} is for measurement only, because {weakness}", instance.name()));
                }
                Ok(Workload::Derive(instance))
            }
            Self::Circuit(args) => {
                let (text, circuit) = args.read()?;
                Ok(Workload::Circuit { inputs: if run { args.inputs(&circuit)? } else { Vec::new() }, text })
            }
        }
    }
}

impl Signing {
    fn workload(&self, default: KeyType) -> Result<Workload> {
        let (scheme, context) = self.scheme.resolve(default.pure_scheme())?;
        if scheme.key_type().is_rescue() != default.is_rescue() {
            let other = if default.is_rescue() { "eddsa" } else { "rescue-eddsa" };
            return Err(Error::input(format!("--scheme {scheme} belongs to the program {other}")));
        }
        let message = match &self.file {
            Some(path) => read_message(scheme, &context, path)?,
            None => scheme.read_message(FIXED_MESSAGE).map_err(Error::input)?,
        };
        Ok(Workload::Sign { scheme, context, message })
    }
}
