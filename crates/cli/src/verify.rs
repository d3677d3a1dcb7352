//! `quorate verify`. It needs no committee.

use std::io::Read;
use std::path::PathBuf;

use clap::Args;
use quorate_algebra::Curve;
use quorate_custody::formats::{MAX_KEY_FILE, PublicKey, ecdsa_from_der};
use quorate_custody::{Error, Result};
use quorate_files::{self as files};
use quorate_programs::eddsa::{self, KeyType};

use crate::flags::{CurveName, SchemeFlags};
use crate::sign::signature_path;
use crate::{print, tell};

/// No signature is as long as this.
const MAX_SIGNATURE: u64 = 256;

#[derive(Args)]
pub struct Verify {
    /// The public key: PEM, DER, an OpenSSH line or hex
    #[arg(long, value_name = "FILE")]
    pubkey: PathBuf,
    /// The curve of an ECDSA key in hex [default: secp256k1]
    #[arg(long, ignore_case = true)]
    curve: Option<CurveName>,
    #[command(flatten)]
    scheme: SchemeFlags,
    /// The file that was signed
    file: PathBuf,
    /// The signature [default: FILE.sig]
    #[arg(value_name = "SIG")]
    signature: Option<PathBuf>,
}

impl Verify {
    /// Whether the signature is valid.
    pub fn run(&self) -> Result<bool> {
        let key =
            PublicKey::read(&files::read(&self.pubkey, MAX_KEY_FILE)?, CurveName::or_default(self.curve));
        let key = key.map_err(|error| error.within(self.pubkey.display()))?;
        let path = self.signature.clone().unwrap_or_else(|| signature_path(&self.file));
        let mut signature = Vec::new();
        files::open(&path)?
            .take(MAX_SIGNATURE)
            .read_to_end(&mut signature)
            .map_err(|error| Error::file(&path, error))?;

        let file = files::open(&self.file)?;
        let (name, valid) = match key.curve() {
            curve @ (Curve::Ed25519 | Curve::Ed448) => {
                let default = if curve == Curve::Ed25519 { KeyType::Ed25519 } else { KeyType::Ed448 };
                let (scheme, context) = self.scheme.resolve(default.pure_scheme())?;
                if scheme.key_type().curve() != curve {
                    return Err(Error::input(format!("--scheme {scheme}: the public key is on {curve:?}")));
                }
                (scheme.name(), eddsa::verify_file(scheme, key.bytes(), &context, file, &signature))
            }
            curve => {
                self.scheme.refuse_for_ecdsa()?;
                let valid = ecdsa_from_der(&signature)
                    .map(|signature| signature.verify_file(curve, key.bytes(), file));
                ("ECDSA", valid.unwrap_or(Ok(false)))
            }
        };
        if valid.map_err(|error| Error::file(&self.file, error))? {
            return print(format!("{}: valid {name} signature\n", self.file.display())).map(|()| true);
        }
        tell(format!("{}: the signature is not valid as {name}", self.file.display()));
        Ok(false)
    }
}
