//! Forms that no library here reads. Each is named, with what to do about it, so that a sound file is never called damaged.

use super::Error;

/// Text that only such a file has, the form's name, and the advice. The first row that fits counts.
type Row = (&'static str, &'static str, &'static str);

const PRIVATE_KEYS: &[Row] = &[
    (
        "Proc-Type: 4,ENCRYPTED",
        "a key under OpenSSL's traditional encryption",
        "convert it with `openssl pkey -in FILE -aes256 -out NEW`",
    ),
    (
        "BEGIN SSH2 ENCRYPTED PRIVATE KEY",
        "a private key in ssh.com's format",
        "convert it with `puttygen FILE -O private-openssh-new -o NEW`",
    ),
    (
        "BEGIN PGP PRIVATE KEY",
        "an OpenPGP private key",
        "give the seed of its Ed25519 key in hex",
    ),
    (
        "untrusted comment:",
        "a key of minisign or signify",
        "give its seed in hex",
    ),
];

const PUBLIC_KEYS: &[Row] = &[
    (
        "BEGIN CERTIFICATE REQUEST",
        "a certificate request",
        "take out its key with `openssl req -in FILE -pubkey -noout`",
    ),
    (
        "BEGIN CERTIFICATE",
        "an X.509 certificate",
        "take out its key with `openssl x509 -in FILE -pubkey -noout`",
    ),
    ("BEGIN PGP", "an OpenPGP key", "use `gpg --verify`"),
    (
        "untrusted comment:",
        "a key of minisign or signify",
        "verify with that tool",
    ),
];

const SIGNATURES: &[Row] = &[
    (
        "BEGIN PGP SIGN",
        "an OpenPGP signature",
        "use `gpg --verify`",
    ),
    (
        "BEGIN PKCS7",
        "a PKCS#7 signature",
        "use `openssl cms -verify`",
    ),
    ("BEGIN CMS", "a CMS signature", "use `openssl cms -verify`"),
    (
        "untrusted comment:",
        "a signature of minisign or signify",
        "verify it with that tool",
    ),
];

pub(super) const PKCS8_ENCRYPTION: Error = Error::Foreign {
    format: "PKCS#8 under an old or rare encryption, such as the PBE of PKCS#12 or PKCS#5 v1.5",
    advice: "convert it with `openssl pkey -provider legacy -provider default -in FILE -aes256 -out NEW`",
};
pub(super) const EXPLICIT_CURVE: Error = Error::Foreign {
    format: "an EC key that does not name its curve",
    advice: "convert it with `openssl ec -in FILE -param_enc named_curve -out NEW`",
};
pub(super) const PKCS12: Error = Error::Foreign {
    format: "a PKCS#12 bundle",
    advice: "take out its key with `openssl pkcs12 -in FILE -nocerts -out NEW`",
};
pub(super) const OPENSSH_CIPHER: Error = Error::Foreign {
    format: "an OpenSSH key under a cipher that OpenSSH has dropped",
    advice: "convert it with `ssh-keygen -p -Z aes256-ctr -f FILE`, in a release of OpenSSH that has the cipher",
};
pub(super) const PUTTY: Error = Error::Foreign {
    format: "a PuTTY key of an old version, or with text that is not UTF-8",
    advice: "convert it with `puttygen FILE -O private-openssh-new -o NEW`",
};

pub(super) const PUTTY_ED448: Error = Error::Foreign {
    format: "a PuTTY key on Ed448",
    advice: "give its seed in hex: the 57 bytes that follow the length in its Private-Lines, once `puttygen -P` has removed any passphrase",
};

pub(super) fn private_key(text: &str) -> Option<Error> {
    find(PRIVATE_KEYS, text)
}

pub(super) fn public_key(text: &str) -> Option<Error> {
    find(PUBLIC_KEYS, text)
}

pub(super) fn signature(text: &str) -> Option<Error> {
    find(SIGNATURES, text)
}

fn find(rows: &[Row], text: &str) -> Option<Error> {
    let &(_, format, advice) = rows.iter().find(|(mark, ..)| text.contains(mark))?;
    Some(Error::Foreign { format, advice })
}
