//! `quorate sign`.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Args;
use quorate_algebra::Curve;
use quorate_custody::formats::ecdsa_to_der;
use quorate_custody::{Client, Error, KeyType, Purpose, Result, Signer};
use quorate_files::{self as files};
use quorate_programs::ecdsa;
use quorate_programs::eddsa::{self, Scheme};

use crate::flags::{CommitteeFlags, KeyFlags, SchemeFlags, Selected, read_message};
use crate::progress::Progress;
use crate::{print, tell};

/// Files are one batch until their messages come to so many bytes.
const BATCH_BYTES: usize = 32 << 20;

#[derive(Args)]
pub struct Sign {
    /// The files; - is standard input, whose signature goes to standard output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlags,
    #[command(flatten)]
    scheme: SchemeFlags,
    #[command(flatten)]
    committee: CommitteeFlags,
}

/// Where the signature of the file at `path` goes.
pub fn signature_path(path: &Path) -> PathBuf {
    path.with_added_extension("sig")
}

/// Refuses files of which one is where another's signature goes: it would be signed and then overwritten.
pub fn check_inputs(files: &[PathBuf]) -> Result<()> {
    let named = || files.iter().filter(|path| path.as_os_str() != "-");
    if files.len() - named().count() > 1 {
        return Err(Error::input("standard input can be signed only once"));
    }
    let inode = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let inputs: HashMap<_, _> = named().filter_map(|path| Some((inode(path)?, path))).collect();
    match named().find_map(|path| Some((path, inputs.get(&inode(&signature_path(path))?)?))) {
        Some((signed, input)) => {
            Err(Error::file(input, format!("the signature of {} would overwrite it", signed.display()))
                .advise("nothing was signed; leave the signatures out of the files to sign"))
        }
        None => Ok(()),
    }
}

pub fn write_signature(path: &Path, signature: &[u8]) -> Result<()> {
    if path.as_os_str() == "-" {
        print(signature)
    } else {
        Ok(files::replace(&signature_path(path), signature)?)
    }
}

pub fn tell_written(files: &[PathBuf]) {
    match files {
        [only] if only.as_os_str() == "-" => {}
        [only] => tell(format!("wrote {}", signature_path(only).display())),
        all => tell(format!("signed {} files", all.len())),
    }
}

impl Sign {
    pub fn run(&self) -> Result<()> {
        check_inputs(&self.files)?;
        let progress = Progress::new();
        let mut client = self.committee.open(Purpose::Use, &progress)?;
        let key = self.key.select(&mut client, false)?;
        let eddsa = self.scheme_of(&key)?;

        let (mut done, mut messages, mut bytes) = (0, Vec::new(), 0);
        for (index, path) in self.files.iter().enumerate() {
            let message = match &eddsa {
                Some((scheme, context)) => {
                    read_message(*scheme, context, path).inspect(|message| progress.hint(*scheme, message))?
                }
                None => std::mem::take(&mut *files::read(path, ecdsa::MAX_MESSAGE)?),
            };
            bytes += message.len();
            messages.push(message);
            if bytes >= BATCH_BYTES || index + 1 == self.files.len() {
                progress.next(done..index + 1, self.files.len());
                let signatures = sign(&mut client, &key, eddsa.as_ref(), &std::mem::take(&mut messages))?;
                for (path, signature) in self.files[done..].iter().zip(signatures) {
                    write_signature(path, &signature)?;
                }
                (done, bytes) = (index + 1, 0);
            }
        }
        drop(progress);
        tell_written(&self.files);
        Ok(())
    }

    /// The scheme and context of an EdDSA key, or `None` for an ECDSA key.
    fn scheme_of(&self, key: &Selected) -> Result<Option<(Scheme, Vec<u8>)>> {
        let key_type = match key.info.key_type {
            KeyType::Eddsa(key_type) => key_type,
            KeyType::Lakey(_) if key.curve == Curve::Ed25519 => eddsa::KeyType::Ed25519,
            KeyType::Lakey(_) => return self.scheme.refuse_for_ecdsa().map(|()| None),
        };
        if let Some(scheme) = self.scheme.scheme.filter(|scheme| scheme.key_type() != key_type) {
            let own: Vec<_> =
                Scheme::all().filter(|own| own.key_type() == key_type).map(Scheme::name).collect();
            return Err(Error::input(format!(
                "--scheme {scheme}: the key {} signs with {}",
                key.info.name,
                own.join(", ")
            )));
        }
        self.scheme.resolve(key_type.pure_scheme()).map(Some)
    }
}

fn sign(
    client: &mut Client,
    key: &Selected,
    eddsa: Option<&(Scheme, Vec<u8>)>,
    messages: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>> {
    let signer = Signer { key: &key.info.name, identity: key.identity.as_deref() };
    match eddsa {
        Some((scheme, context)) => client.sign_eddsa(signer, *scheme, context, messages),
        None => Ok(client
            .sign_ecdsa(signer.key, signer.identity.unwrap_or_default(), key.curve, messages)?
            .iter()
            .map(ecdsa_to_der)
            .collect()),
    }
}
