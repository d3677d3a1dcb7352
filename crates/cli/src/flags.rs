//! Flags that several commands share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use quorate_algebra::{Access, Curve};

use quorate_custody::{Client, Committee, Error, KeyInfo, KeyName, KeyType, Purpose, Result};
use quorate_files::{self as files, decode_hex, decode_text};

use quorate_programs::eddsa::Scheme;

use crate::engine::EngineFlags;
use crate::identities::IdentityFlags;
use crate::progress::Progress;

#[derive(Args)]
pub struct AccessFlag {
    /// N,T for N parties of which T may be corrupt, or a TOML file
    #[arg(long, value_name = "N,T|FILE", default_value = "3,1", global = true)]
    access: PathBuf,
}

impl AccessFlag {
    pub fn read(&self) -> Result<Access> {
        let text = self.access.to_string_lossy();
        let numbers = text.trim_matches(['(', ')', ' ']).split_once(',');
        if let Some((Ok(parties), Ok(corrupt))) = numbers.map(|(n, t)| (n.trim().parse(), t.trim().parse())) {
            return Access::threshold(parties, corrupt)
                .map_err(|error| Error::input(error).within(format!("--access {text}")));
        }
        let file = files::read(&self.access, 1 << 20)
            .map_err(|error| Error::from(error).advise("--access takes N,T or a TOML file"))?;
        Access::from_toml(&decode_text(&file)).map_err(|error| Error::file(&self.access, error))
    }
}

#[derive(Args)]
pub struct CommitteeFlags {
    /// The committee's folder
    #[arg(long, value_name = "DIR", env = "QUORATE_COMMITTEE")]
    pub committee: PathBuf,
    #[command(flatten)]
    engine: EngineFlags,
}

impl CommitteeFlags {
    /// Calls the committee's parties, or starts them.
    pub fn open(&self, purpose: Purpose, progress: &Progress) -> Result<Client> {
        self.open_at(&self.committee, purpose, progress)
    }

    /// The same for the committee in another `folder`.
    pub fn open_at(&self, folder: &Path, purpose: Purpose, progress: &Progress) -> Result<Client> {
        Client::open(Committee::open(folder)?, purpose, self.engine.settings(progress)?)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CurveName {
    Secp256k1,
    #[value(aliases = ["p-256", "prime256v1", "secp256r1"])]
    P256,
    Ed25519,
}

impl CurveName {
    pub fn or_default(name: Option<Self>) -> Curve {
        match name {
            None | Some(Self::Secp256k1) => Curve::Secp256k1,
            Some(Self::P256) => Curve::P256,
            Some(Self::Ed25519) => Curve::Ed25519,
        }
    }
}

#[derive(Args)]
pub struct KeyFlags {
    /// The key [default: the only one]
    #[arg(long, value_name = "NAME")]
    pub key: Option<KeyName>,
    #[command(flatten)]
    identity: IdentityFlags,
    /// The curve of a derived key [default: secp256k1]
    #[arg(long, ignore_case = true)]
    curve: Option<CurveName>,
}

/// The key that the flags select.
pub struct Selected {
    pub info: KeyInfo,
    pub curve: Curve,
    pub identity: Option<Vec<u8>>,
}

impl KeyFlags {
    /// With `many`, the identities come from elsewhere.
    pub fn select(&self, client: &mut Client, many: bool) -> Result<Selected> {
        let identity = self.identity.read()?;
        let info = client.key(self.key.clone())?;
        let (curve, name) = (CurveName::or_default(self.curve), &info.name);
        match (info.key_type, many || identity.is_some()) {
            (KeyType::Lakey(_), true) => Ok(Selected { info, curve, identity }),
            (KeyType::Lakey(_), false) => {
                Err(Error::input(format!("{name} is a master key; name an identity with --id")))
            }
            (KeyType::Eddsa(key_type), false) if self.curve.is_none() || curve == key_type.curve() => {
                Ok(Selected { info, curve: key_type.curve(), identity })
            }
            (key_type, _) => Err(Error::input(format!(
                "{name} is of type {key_type}; only a lakey key takes identities and --curve"
            ))),
        }
    }
}

#[derive(Args)]
pub struct SchemeFlags {
    /// The scheme: ed25519, ed25519ctx, ed25519ph, ed25519-paper, ed448, ed448ph, ed448-paper, or rescue-
    /// and one of ed25519, ed25519ph, ed448, ed448ph [default: the key's pure one]
    #[arg(long)]
    pub scheme: Option<Scheme>,
    /// The context, as text of up to 255 bytes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Option<OsString>,
    /// The context, in hex
    #[arg(long, value_name = "HEX", conflicts_with = "context")]
    context_hex: Option<String>,
    /// A context of so many bytes, each the letter c, for measurements
    #[arg(long, value_name = "BYTES", conflicts_with_all = ["context", "context_hex"])]
    context_length: Option<u8>,
}

impl SchemeFlags {
    /// The scheme, which is `default` unless one is given, and a context that it takes.
    pub fn resolve(&self, default: Scheme) -> Result<(Scheme, Vec<u8>)> {
        let context = match (&self.context, &self.context_hex) {
            (Some(text), _) => text.as_bytes().to_vec(),
            (_, Some(hex)) => decode_hex(hex)
                .ok_or_else(|| Error::input("--context-hex: expected pairs of hex digits"))?
                .to_vec(),
            _ => vec![b'c'; self.context_length.unwrap_or(0).into()],
        };
        let scheme = self.scheme.unwrap_or(default);
        scheme.check_context(&context)?;
        Ok((scheme, context))
    }

    /// Refuses these flags, which ECDSA has no use for.
    pub fn refuse_for_ecdsa(&self) -> Result<()> {
        if self.scheme.is_some()
            || self.context.is_some()
            || self.context_hex.is_some()
            || self.context_length.is_some()
        {
            return Err(Error::input("the key is an ECDSA key, which takes no --scheme and no context"));
        }
        Ok(())
    }
}

/// What `scheme` signs for the file at `path`, if it can sign it.
pub fn read_message(scheme: Scheme, context: &[u8], path: &Path) -> Result<Vec<u8>> {
    let message = scheme.read_message(files::open(path)?).map_err(|error| Error::file(path, error))?;
    scheme.shape(context, &message).map_err(|error| Error::file(path, error))?;
    Ok(message)
}
