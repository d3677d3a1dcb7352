//! `quorate init`, `keygen`, `pubkey` and `export`.

use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use quorate_algebra::Curve;
use quorate_client::Child;
use quorate_custody::{Committee, KeyName, KeyType, Purpose, Scheme};
use quorate_files::keys::{
    MAX_KEY_FILE, Passphrase, PublicKey, private_key_pem, read_seed, read_wallet_seed,
};
use quorate_files::{self as files, decode_hex};
use quorate_programs::bip340;
use quorate_programs::lakey::Instance;
use quorate_runtime::{About, Error, Result, refuse};
use tracing::info;
use zeroize::Zeroizing;

use crate::flags::{AccessFlag, CommitteeFlags, KeyFlags, identities};
use crate::output::{print, print_secret};
use crate::progress::Progress;

#[derive(Args)]
pub struct Init {
    /// A new folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    access: AccessFlag,
    /// Let any qualified set sign, such as two of (3,1). A structure that is not Q2 implies it
    #[arg(long)]
    bare_quorum: bool,
}

impl Init {
    pub fn run(&self) -> Result<()> {
        let committee =
            Committee::create(&self.folder, &self.access.replicated()?, self.bare_quorum)?;
        info!(
            "made a committee of {} parties in {}",
            committee.access().parties(),
            self.folder.display()
        );
        info!(
            "It is for trials: every share is on this machine, so it protects nothing from this machine's owner."
        );
        Ok(())
    }
}

#[derive(Args)]
pub struct Keygen {
    /// The new key's name
    #[arg(long, value_name = "NAME")]
    key: KeyName,
    /// ed25519, ed448, rescue-ed25519, rescue-ed448, secp256k1, p256, lakey or hd
    #[arg(long = "type", value_name = "TYPE")]
    key_type: KeyType,
    /// Split an existing key: PKCS#8 or SEC 1 in PEM or DER, OpenSSH, PuTTY, a JWK, Solana's JSON, or hex; for hd, a BIP-39
    /// phrase or a seed in hex
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// The first line is the passphrase of an encrypted key, or of a BIP-39 phrase [default: $QUORATE_PASSPHRASE, or ask]
    #[arg(long, value_name = "FILE", requires = "import")]
    passphrase_file: Option<PathBuf>,
    /// Allow `export` of the keys that a lakey or hd key derives
    #[arg(long)]
    exportable: bool,
    /// The instance of a lakey master key: reg12 or reg32-1280 [default: reg12]
    #[arg(long)]
    instance: Option<Instance>,
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Keygen {
    pub fn run(&self) -> Result<()> {
        let key_type = match (self.key_type, self.instance) {
            (KeyType::Lakey(_), Some(instance)) => KeyType::Lakey(instance),
            (_, Some(_)) => refuse!("only --type lakey takes --instance"),
            (key_type, None) => key_type,
        };
        let imported = self
            .import
            .as_deref()
            .map(|path| self.seed(path))
            .transpose()?;
        let (key_type, seed) =
            imported.map_or((key_type, None), |(key_type, seed)| (key_type, Some(seed)));
        let progress = Progress::new();
        let mut client = self.committee.open(Purpose::Change, &progress)?;
        let info = client.keygen(
            &self.key,
            key_type,
            seed.as_ref().map(|seed| &seed[..]),
            self.exportable,
        )?;
        drop(progress);
        info!("made the {key_type} key {}", self.key);
        if let Some(path) = &self.import {
            info!(
                "{} still holds the whole key: destroy it once you have checked the public key.",
                path.display()
            );
        }
        if key_type.is_master() {
            return Ok(());
        }
        print(PublicKey::new(info.scheme(None)?.curve(), &info.public_key)?.to_pem())
    }

    fn seed(&self, path: &Path) -> Result<(KeyType, Zeroizing<Vec<u8>>)> {
        let is_secret = |text: &str| {
            decode_hex(text).is_some_and(|seed| seed.len() >= 16)
                || text.split_whitespace().count() >= 12
        };
        if !path.exists() && path.to_str().is_some_and(is_secret) {
            refuse!(
                "--import takes a file, not the seed itself, which a command line would show to others"
            );
        }
        let file = files::read(path, MAX_KEY_FILE)?;
        let seed = match self.key_type {
            KeyType::Hd(_) => read_wallet_seed(&file, || self.wallet_passphrase()),
            _ => read_seed(&file, || {
                self.passphrase("Passphrase: ")?.ok_or_else(|| {
                    Error::input("the key is encrypted; give its passphrase with --passphrase-file or QUORATE_PASSPHRASE")
                })
            }),
        };
        seed.and_then(|seed| self.key_type.import(seed))
            .within(path.display())
    }

    /// Every passphrase gives a wallet, so the user is told whether one was taken.
    fn wallet_passphrase(&self) -> Result<Passphrase> {
        let passphrase = self.passphrase("The wallet's BIP-39 passphrase, or Enter for none: ")?;
        let passphrase = passphrase.unwrap_or_else(|| Passphrase::new(Vec::new()));
        let taken = if passphrase.typed().is_empty() {
            "no"
        } else {
            "a"
        };
        info!(
            "the phrase is taken with {taken} passphrase; compare a first address with the wallet's, since any other gives other keys"
        );
        Ok(passphrase)
    }

    fn passphrase(&self, prompt: &str) -> Result<Option<Passphrase>> {
        if let Some(path) = &self.passphrase_file {
            return Ok(Some(Passphrase::from_file(&files::read(
                path,
                MAX_KEY_FILE,
            )?)));
        }
        if let Some(passphrase) = std::env::var_os("QUORATE_PASSPHRASE") {
            return Ok(Some(Passphrase::new(passphrase.into_vec())));
        }
        let asked = std::io::stdin()
            .is_terminal()
            .then(|| rpassword::prompt_password(prompt))
            .transpose();
        Ok(asked
            .about("the passphrase")?
            .map(|typed| Passphrase::new(typed.into_bytes())))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Pem,
    Hex,
    Ssh,
    /// BIP-32's extended public key, for a watch-only wallet
    Xpub,
}

#[derive(Args)]
pub struct Pubkey {
    #[command(flatten)]
    key: KeyFlags,
    /// Derive the key of each line of this file, as one batch, and print CSV
    #[arg(long, value_name = "FILE", conflicts_with_all = ["child", "format"])]
    ids: Option<PathBuf>,
    /// The same, with a path on each line
    #[arg(long, value_name = "FILE", conflicts_with_all = ["child", "format", "ids"])]
    paths: Option<PathBuf>,
    /// Print the key that verifies this scheme. For bip340 that is the x-only key, and for taproot the output key of BIP-86
    #[arg(long, value_name = "NAME")]
    scheme: Option<String>,
    /// The form to print [default: pem, and hex for an x-only key]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Pubkey {
    pub fn run(&self) -> Result<()> {
        let ids = self
            .ids
            .as_deref()
            .map(|path| identities::read(path, identities::from_text));
        let paths = self
            .paths
            .as_deref()
            .map(|path| identities::read(path, identities::from_path));
        let many = ids.or(paths).transpose()?;
        let progress = Progress::new();
        let client = self.committee.client(&progress)?;
        let key = self.key.select(&client, many.is_some())?;
        let curve = key.scheme.curve();
        let scheme = self.scheme.as_ref().map_or(Ok(key.scheme), |name| {
            Scheme::named(name, curve).within("--scheme")
        })?;
        key.check(scheme)?;
        if let Some(children) = many {
            return identities::print_public_keys(
                &client,
                &key,
                &children,
                |point| verifying_key(scheme, point),
                &progress,
            );
        }
        let point = || client.public_key(key.key());
        let default = if scheme.is_schnorr() {
            Format::Hex
        } else {
            Format::Pem
        };
        print(match (self.format.unwrap_or(default), &key.child) {
            (Format::Hex, _) => hex::encode(verifying_key(scheme, point()?)?) + "\n",
            _ if scheme.is_schnorr() => {
                refuse!("--scheme {scheme}: an x-only key is printed only in hex")
            }
            (Format::Pem, _) => PublicKey::new(curve, &point()?)?.to_pem(),
            (Format::Ssh, _) => PublicKey::new(curve, &point()?)?.to_ssh(&key.name)? + "\n",
            (Format::Xpub, Some(Child::Path(path))) if curve == Curve::Secp256k1 => {
                client.xpub(&key.name, path)? + "\n"
            }
            (Format::Xpub, _) => {
                refuse!("--format xpub: that is for an hd key with --path, on secp256k1")
            }
        })
    }
}

/// The key that the verifiers of `scheme` have for a signer's compressed `point`.
fn verifying_key(scheme: Scheme, point: Vec<u8>) -> Result<Vec<u8>> {
    let point = PublicKey::new(scheme.curve(), &point)?.bytes().to_vec();
    match scheme {
        Scheme::Bip340 => Ok(point[1..].into()),
        Scheme::Taproot => Ok(bip340::output_key(&point)
            .ok_or_else(|| Error::input("BIP-86 gives this key no output"))?[1..]
            .into()),
        _ => Ok(point),
    }
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    key: KeyFlags,
    /// A new file, for the key as PKCS#8 PEM
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let to_stdout = self.out == Path::new("-");
        if !to_stdout && self.out.symlink_metadata().is_ok() {
            return Err(Error::file(
                &self.out,
                "the file exists, and nothing overwrites a key",
            ));
        }
        let client = self.committee.client(&Progress::new())?;
        let key = self.key.select(&client, false)?;
        let pem = private_key_pem(key.scheme.curve(), &client.export(key.key())?)?;
        if to_stdout {
            return print_secret(pem.as_bytes());
        }
        files::create(&self.out, pem.as_bytes(), files::PRIVATE)?;
        info!("wrote the whole key to {}", self.out.display());
        Ok(())
    }
}
