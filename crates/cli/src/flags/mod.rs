//! Flags that several commands share.

pub mod engine;
pub mod identities;
mod network;
pub mod programs;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use quorate_algebra::{Access, Curve, Replicated};
use quorate_client::{Child, Client, Encoding, Format, Key};
use quorate_custody::{Committee, Coordinator, KeyInfo, KeyName, Purpose, Scheme};
use quorate_files::{self as files, decode_text};
use quorate_net::Network;
use quorate_programs::{Protocol, eddsa};
use quorate_runtime::{About, Error, Result, quorum, refuse};

use self::engine::EngineFlags;
use self::identities::IdentityFlags;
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
        if let Some((Ok(parties), Ok(corrupt))) =
            numbers.map(|(n, t)| (n.trim().parse(), t.trim().parse()))
        {
            return Access::threshold(parties, corrupt).about(format!("--access {text}"));
        }
        let file = files::read(&self.access, 1 << 20)
            .map_err(|error| Error::from(error).advise("--access takes N,T or a TOML file"))?;
        Access::from_toml(&decode_text(&file)).about(&self.access)
    }

    /// The structure of a committee, whose stored shares are replicated.
    pub fn replicated(&self) -> Result<Replicated> {
        self.read()?
            .try_into()
            .about(format!("--access {}", self.access.display()))
    }
}

#[derive(Args)]
pub struct WithFlag {
    /// Only these parties take part, as in 1,3
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', global = true)]
    with: Vec<NonZero<usize>>,
}

impl WithFlag {
    /// The parties, counted from 0.
    pub fn read(&self) -> Vec<usize> {
        self.with.iter().map(|party| party.get() - 1).collect()
    }

    /// The structure that those parties of `access` compute on, and the `network` among them.
    pub fn apply(&self, access: Access, network: Network) -> Result<(Access, Network)> {
        network.check(access.parties())?;
        if self.with.is_empty() {
            return Ok((access, network));
        }
        let quorum = quorum::among(&access.try_into().within("--with")?, &self.read())?;
        Ok((quorum.access.into(), network.among(&quorum.members)))
    }
}

#[derive(Args)]
pub struct TimeoutFlag {
    /// Give up on a party that is silent for so long [default: 15; on SCALE-MAMBA 600]
    #[arg(long, value_name = "SECONDS", env = "QUORATE_TIMEOUT", global = true)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: Option<u64>,
}

impl TimeoutFlag {
    pub fn or(&self, seconds: u64) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(seconds))
    }
}

#[derive(Args)]
pub struct CommitteeFlags {
    /// The committee's folder
    #[arg(long, value_name = "DIR", env = "QUORATE_COMMITTEE")]
    pub committee: PathBuf,
    #[command(flatten)]
    engine: EngineFlags,
    /// It is taken only to say why a stored key refuses the papers' protocols.
    #[arg(long, hide = true, value_parser = only_ours)]
    protocol: Option<Protocol>,
}

fn only_ours(name: &str) -> std::result::Result<Protocol, &'static str> {
    match name.parse()? {
        Protocol::Best => Ok(Protocol::Best),
        Protocol::Paper => Err(
            "the papers' protocols are only for measurements with `run`, and never use a stored key",
        ),
    }
}

impl CommitteeFlags {
    /// A client, to use the committee's keys.
    pub fn client(&self, progress: &Progress) -> Result<Client> {
        Client::open(&self.committee, self.engine.settings(progress)?)
    }

    /// Calls the committee's parties or starts them, to look after its keys.
    pub fn open(&self, purpose: Purpose, progress: &Progress) -> Result<Coordinator> {
        self.open_at(&self.committee, purpose, progress)
    }

    /// The same for the committee in another `folder`.
    pub fn open_at(
        &self,
        folder: &Path,
        purpose: Purpose,
        progress: &Progress,
    ) -> Result<Coordinator> {
        Coordinator::open(
            Committee::open(folder)?,
            purpose,
            self.engine.settings(progress)?,
        )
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
    #[arg(long)]
    curve: Option<CurveName>,
}

/// The key that the flags select.
pub struct Selected {
    pub info: KeyInfo,
    pub name: String,
    /// How it signs unless told otherwise.
    pub scheme: Scheme,
    pub child: Option<Child>,
}

impl Selected {
    pub fn key(&self) -> Key<'_> {
        self.child
            .as_ref()
            .map_or(Key::named(&self.name), |child| self.child(child))
    }

    /// Another key of the same master key.
    pub fn child<'a>(&'a self, child: &'a Child) -> Key<'a> {
        child.of(&self.name, self.scheme.curve())
    }

    /// The format that `flags` choose, if the key signs in it.
    pub fn format(&self, flags: &SchemeFlags) -> Result<Format> {
        flags.resolve(self.scheme, |wanted| self.check(wanted))
    }

    /// Refuses a scheme that the key does not have.
    pub fn check(&self, wanted: Scheme) -> Result<()> {
        let (curve, derives) = (self.scheme.curve(), self.info.key_type.is_master());
        if derives && wanted.curve() != curve {
            refuse!(
                "--scheme {wanted}: that is for a key on {}, but this one is on {curve}; see --curve",
                wanted.curve()
            );
        }
        self.info.check_scheme(derives, wanted)
    }
}

impl KeyFlags {
    /// With `many`, the identities or paths come from elsewhere.
    pub fn select(&self, client: &Client, many: bool) -> Result<Selected> {
        let child = self.identity.read()?;
        let info = client.look_up(self.key.clone())?;
        let curve = CurveName::or_default(self.curve);
        let mut scheme = info.scheme((many || child.is_some()).then_some(curve))?;
        // Only a master key has keys on another curve than its own.
        if self.curve.is_some() && curve != scheme.curve() {
            scheme = info.scheme(Some(curve))?;
        }
        Ok(Selected {
            name: info.name.to_string(),
            info,
            scheme,
            child,
        })
    }
}

#[derive(Args)]
pub struct SchemeFlags {
    /// ed25519, ed25519ctx, ed25519ph, ed448, ed448ph or a variant; ecdsa, ecdsa-digest, bip340 or taproot [default: the key's
    /// own: pure EdDSA, or ecdsa]
    #[arg(long, value_name = "NAME")]
    scheme: Option<String>,
    #[command(flatten)]
    context: ContextFlags,
    /// For ECDSA: der; raw, which is r and s; or recoverable, which adds a byte of 0 or 1 [default: der, and any for `verify`]
    #[arg(long, value_name = "NAME", value_parser = |name: &str| name.parse::<Encoding>().or(Err("it is der, raw or recoverable")))]
    pub encoding: Option<Encoding>,
}

/// The parameters of `run eddsa` that `sign` and `verify` take too.
struct ContextFlags(quorate_dsl::Arguments);

impl FromArgMatches for ContextFlags {
    fn from_arg_matches(given: &ArgMatches) -> clap::error::Result<Self> {
        Ok(Self(programs::read(eddsa::CONTEXT_PARAMETERS, given)))
    }

    fn update_from_arg_matches(&mut self, given: &ArgMatches) -> clap::error::Result<()> {
        Self::from_arg_matches(given).map(|new| *self = new)
    }
}

impl Args for ContextFlags {
    fn augment_args(command: Command) -> Command {
        command.args(programs::flags(eddsa::CONTEXT_PARAMETERS))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl SchemeFlags {
    /// The scheme that is given, for a key on `curve`.
    pub fn named(&self, curve: Curve) -> Result<Option<Scheme>> {
        self.scheme
            .as_ref()
            .map(|name| Scheme::named(name, curve).within(format!("--scheme {name}")))
            .transpose()
    }

    /// The format, whose scheme is `default` unless one is given. `check` may refuse the scheme.
    pub fn resolve(
        &self,
        default: Scheme,
        check: impl FnOnce(Scheme) -> Result<()>,
    ) -> Result<Format> {
        let mut format = Format::new(self.named(default.curve())?.unwrap_or(default));
        check(format.scheme)?;
        format.context = eddsa::read_context(&self.context.0)?.unwrap_or_default();
        format.encoding = self.encoding.unwrap_or(format.encoding);
        format.check().map(|()| format)
    }
}
