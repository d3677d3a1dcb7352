//! `quorate sign`.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Args;
use quorate_custody::Scheme;
use quorate_files as files;
use quorate_runtime::{Error, Result, refuse};
use tracing::info;

use super::requests;
use crate::flags::{CommitteeFlags, KeyFlags, SchemeFlags};
use crate::print;
use crate::progress::Progress;

/// Files are one batch until their messages come to so many bytes.
pub(super) const BATCH_BYTES: usize = 32 << 20;

#[derive(Args)]
pub struct Sign {
    /// The files; - is standard input, whose signature goes to standard output
    #[arg(value_name = "FILE", required_unless_present = "requests")]
    files: Vec<PathBuf>,
    /// Sign for many users as one batch, and print CSV. The file is CSV too, with a column identity, identity_hex or path, and a
    /// column message_hex or file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["files", "child"])]
    requests: Option<PathBuf>,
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
        refuse!("standard input can be signed only once");
    }
    let inode = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let inputs: HashMap<_, _> = named()
        .filter_map(|path| Some((inode(path)?, path)))
        .collect();
    match named().find_map(|path| Some((path, inputs.get(&inode(&signature_path(path))?)?))) {
        Some((signed, input)) => Err(Error::file(
            input,
            format!("the signature of {} would overwrite it", signed.display()),
        )
        .advise("nothing was signed; leave the signatures out of the files to sign")),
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
        [only] => info!("wrote {}", signature_path(only).display()),
        all => info!("signed {} files", all.len()),
    }
}

impl Sign {
    pub fn run(&self) -> Result<()> {
        check_inputs(&self.files)?;
        let requests = self.requests.as_deref().map(requests::read).transpose()?;
        let progress = Progress::new();
        let client = self.committee.client(&progress)?;
        let key = self.key.select(&client, requests.is_some())?;
        let format = key.format(&self.scheme)?;
        if let Some(requests) = requests {
            return requests.sign(&client, &key, &format, &progress);
        }

        let mut done = 0;
        let mut messages = Vec::new();
        let mut bytes = 0;
        for (index, path) in self.files.iter().enumerate() {
            let message = format.scheme.read_message(&format.context, path)?;
            if let Scheme::Eddsa(scheme) = format.scheme {
                progress.hint(scheme.hint(&message));
            }
            bytes += message.len();
            messages.push((key.key(), message));
            if bytes >= BATCH_BYTES || index + 1 == self.files.len() {
                progress.next(done..index + 1, self.files.len());
                let signatures = client.sign_many(&format, &std::mem::take(&mut messages))?;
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
}
