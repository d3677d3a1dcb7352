//! `quorate init`, `keygen`, `pubkey` and `export`.

use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use quorate_custody::{Committee, KeyName, KeyType, Purpose};
use quorate_files::keys::{MAX_KEY_FILE, Passphrase, PublicKey, private_key_pem, read_seed};
use quorate_files::{self as files, decode_hex};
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
    /// ed25519, ed448, rescue-ed25519, rescue-ed448 or lakey
    #[arg(long = "type", value_name = "TYPE")]
    key_type: KeyType,
    /// Split an existing key: PKCS#8 in PEM or DER, OpenSSH, PuTTY, a JWK, Solana's JSON, or hex
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// The first line is the passphrase of an encrypted key [default: $QUORATE_PASSPHRASE, or ask]
    #[arg(long, value_name = "FILE", requires = "import")]
    passphrase_file: Option<PathBuf>,
    /// Allow `export` of the keys that a lakey master key derives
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
        let seed = self
            .import
            .as_deref()
            .map(|path| self.seed(path))
            .transpose()?;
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
        match key_type {
            KeyType::Eddsa(key_type) => {
                print(PublicKey::new(key_type.curve(), &info.public_key)?.to_pem())
            }
            KeyType::Lakey(_) => Ok(()),
        }
    }

    fn seed(&self, path: &Path) -> Result<Zeroizing<Vec<u8>>> {
        if !path.exists()
            && path
                .to_str()
                .and_then(decode_hex)
                .is_some_and(|seed| seed.len() >= 32)
        {
            refuse!(
                "--import takes a file, not the seed itself, which a command line would show to others"
            );
        }
        let seed = read_seed(&files::read(path, MAX_KEY_FILE)?, || self.passphrase());
        seed.and_then(|seed| self.key_type.import(seed))
            .within(path.display())
    }

    fn passphrase(&self) -> Result<Passphrase> {
        if let Some(path) = &self.passphrase_file {
            return Ok(Passphrase::from_file(&files::read(path, MAX_KEY_FILE)?));
        }
        if let Some(passphrase) = std::env::var_os("QUORATE_PASSPHRASE") {
            return Ok(Passphrase::new(passphrase.into_vec()));
        }
        let asked = std::io::stdin()
            .is_terminal()
            .then(|| rpassword::prompt_password("Passphrase: ").ok())
            .flatten();
        let unknown = || {
            Error::input(
                "the key is encrypted; give its passphrase with --passphrase-file or QUORATE_PASSPHRASE",
            )
        };
        Ok(Passphrase::new(asked.ok_or_else(unknown)?.into_bytes()))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Pem,
    Hex,
    Ssh,
}

#[derive(Args)]
pub struct Pubkey {
    #[command(flatten)]
    key: KeyFlags,
    /// Derive the key of each line of this file, as one batch, and print CSV
    #[arg(long, value_name = "FILE", conflicts_with_all = ["id", "id_hex", "format"])]
    ids: Option<PathBuf>,
    /// The form to print
    #[arg(long, default_value = "pem")]
    format: Format,
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Pubkey {
    pub fn run(&self) -> Result<()> {
        let many = self.ids.as_deref().map(identities::read).transpose()?;
        let progress = Progress::new();
        let client = self.committee.client(&progress)?;
        let key = self.key.select(&client, many.is_some())?;
        if let Some(identities) = many {
            return identities::print_public_keys(&client, &key, &identities, &progress);
        }
        let public_key = PublicKey::new(key.scheme.curve(), &client.public_key(key.key())?)?;
        print(match self.format {
            Format::Pem => public_key.to_pem(),
            Format::Hex => hex::encode(public_key.bytes()) + "\n",
            Format::Ssh => public_key.to_ssh(&key.name)? + "\n",
        })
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
