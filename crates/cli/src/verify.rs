//! `quorate verify`. It needs no committee.

use std::io::Read;
use std::path::PathBuf;

use clap::Args;
use quorate_custody::Scheme;
use quorate_files as files;
use quorate_files::keys::{MAX_KEY_FILE, PublicKey};
use quorate_runtime::{About, Error, Result};
use tracing::info;

use crate::committee::sign::signature_path;
use crate::flags::{CurveName, SchemeFlags};
use crate::print;

/// No signature is as long as this.
const MAX_SIGNATURE: u64 = 256;

#[derive(Args)]
pub struct Verify {
    /// The public key: PEM, DER, an OpenSSH line or hex
    #[arg(long, value_name = "FILE")]
    pubkey: PathBuf,
    /// The curve of an ECDSA key in hex [default: secp256k1]
    #[arg(long)]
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
        let key = PublicKey::read(
            &files::read(&self.pubkey, MAX_KEY_FILE)?,
            CurveName::or_default(self.curve),
        );
        let key = key.about(&self.pubkey)?;
        let path = self
            .signature
            .clone()
            .unwrap_or_else(|| signature_path(&self.file));
        let mut signature = Vec::new();
        files::open(&path)?
            .take(MAX_SIGNATURE)
            .read_to_end(&mut signature)
            .about(&path)?;

        let file = files::open(&self.file)?;
        let curve = key.curve();
        let (scheme, context) =
            self.scheme
                .resolve(Scheme::on(curve)?, |wanted| match wanted.curve() == curve {
                    true => Ok(()),
                    false => Err(Error::input(format!(
                        "--scheme {wanted}: the public key is on {curve}"
                    ))),
                })?;
        let valid = scheme.verify(key.bytes(), &context, file, &signature);
        if valid.about(&self.file)? {
            return print(format!(
                "{}: valid {scheme} signature\n",
                self.file.display()
            ))
            .map(|()| true);
        }
        info!(
            "{}: the signature is not valid as {scheme}",
            self.file.display()
        );
        Ok(false)
    }
}
