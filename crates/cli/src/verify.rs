//! `quorate verify`. It needs no committee.

use std::path::PathBuf;

use clap::Args;
use quorate_custody::{Encoding, Format, Scheme};
use quorate_files as files;
use quorate_files::keys::{MAX_KEY_FILE, PublicKey, Signature};
use quorate_runtime::{About, Error, Result, refuse};
use tracing::info;

use crate::committee::sign::signature_path;
use crate::flags::{CurveName, SchemeFlags};
use crate::output::{one_line, print};

#[derive(Args)]
pub struct Verify {
    /// The public key: PEM, DER, any of SSH's forms, a JWK, hex or base64. For taproot it is the internal key
    #[arg(long, value_name = "FILE")]
    pubkey: PathBuf,
    /// The curve of an ECDSA key in hex [default: secp256k1]
    #[arg(long)]
    curve: Option<CurveName>,
    #[command(flatten)]
    scheme: SchemeFlags,
    /// Take only an SSH signature that was made for this purpose, such as file or git [default: any]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The file that was signed
    file: PathBuf,
    /// The signature: as `sign` writes it, in hex or base64, or from `ssh-keygen -Y sign` [default: FILE.sig]
    #[arg(value_name = "SIG")]
    signature: Option<PathBuf>,
}

impl Verify {
    /// Whether the signature is valid.
    pub fn run(&self) -> Result<bool> {
        let curve = CurveName::or_default(self.curve);
        let file = files::read(&self.pubkey, MAX_KEY_FILE)?;
        let key = match self.scheme.named(curve)? {
            Some(scheme) if scheme.is_schnorr() => PublicKey::read_x_only(&file),
            _ => PublicKey::read(&file, curve),
        };
        let key = key.about(&self.pubkey)?;
        let path = self
            .signature
            .clone()
            .unwrap_or_else(|| signature_path(&self.file));
        let signature = Signature::read(&files::read(&path, MAX_KEY_FILE)?).about(&path)?;

        let file = files::open(&self.file)?;
        let curve = key.curve();
        let mut format =
            self.scheme
                .resolve(Scheme::on(curve)?, |wanted| match wanted.curve() == curve {
                    true => Ok(()),
                    false => Err(Error::input(format!(
                        "--scheme {wanted}: the public key is on {curve}"
                    ))),
                })?;
        let (valid, form) = match (signature, &self.namespace) {
            (Signature::Bare(_), Some(_)) => {
                refuse!("--namespace: {} is no SSH signature", path.display())
            }
            (Signature::Bare(bytes), None) => {
                if format.is_ecdsa() && self.scheme.encoding.is_none() {
                    format.encoding = Encoding::of(&bytes);
                }
                (
                    format.verify(key.bytes(), file, &bytes),
                    format!("{} signature", format.scheme),
                )
            }
            (Signature::Ssh(_), _) if format != Format::new(Scheme::on(curve)?) => {
                refuse!(
                    "{} is an SSH signature, which has no other --scheme and no context",
                    path.display()
                )
            }
            (Signature::Ssh(signature), wanted) => {
                let namespace = wanted.as_deref().unwrap_or(signature.namespace());
                let valid = signature.verify(&key, file);
                (
                    valid.map(|valid| valid && namespace == signature.namespace()),
                    format!("SSH signature in the namespace {namespace:?}"),
                )
            }
        };
        let name = one_line(&self.file.display().to_string());
        let valid = valid.about(&self.file)?;
        if valid {
            print(format!("{name}: valid {form}\n"))?;
        } else {
            info!(
                "{name}: the signature is not valid as {}",
                form.trim_end_matches(" signature")
            );
        }
        Ok(valid)
    }
}
