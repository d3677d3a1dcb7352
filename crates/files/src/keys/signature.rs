//! Files that hold a signature, and ECDSA signatures in DER.

use pkcs8::der::asn1::UintRef;
use pkcs8::der::{Decode, Encode};

use super::{Error, SshSignature, decode_base64, foreign, pem_blocks};
use crate::{decode_hex, decode_text};

/// What a file has, which may or may not be valid.
pub enum Signature {
    /// The bytes of EdDSA or BIP-340, or ECDSA in any encoding.
    Bare(Vec<u8>),
    /// A signature from `ssh-keygen -Y sign`.
    Ssh(Box<SshSignature>),
}

impl Signature {
    /// Reads a bare signature as it is or in hex or base64, or an SSH signature.
    pub fn read(file: &[u8]) -> Result<Self, Error> {
        let text = decode_text(file);
        if let [(_, bytes)] = &pem_blocks(&text, "SSH SIGNATURE")[..] {
            return SshSignature::from_bytes(bytes).map(Box::new).map(Self::Ssh);
        }
        // A signature as it is has only printable ASCII with a chance below 2^-80.
        let is_text = file
            .iter()
            .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        let forms = [
            decode_hex(&text),
            decode_base64(&text),
            (!is_text).then(|| file.to_vec().into()),
        ];
        let is_signature =
            |bytes: &[u8]| [64, 65, 114].contains(&bytes.len()) || ecdsa_from_der(bytes).is_some();
        match forms
            .into_iter()
            .flatten()
            .find(|bytes| is_signature(bytes))
        {
            Some(bytes) => Ok(Self::Bare(bytes.to_vec())),
            None if text.contains("BEGIN SSH SIGNATURE") => Err(Error::DamagedSignature),
            None => Err(foreign::signature(&text).unwrap_or(Error::NoSignature(file.len()))),
        }
    }
}

/// The signature with this big-endian `r` and `s`, as OpenSSL reads it.
pub fn ecdsa_to_der([r, s]: [[u8; 32]; 2]) -> Vec<u8> {
    let der = || [UintRef::new(&r)?, UintRef::new(&s)?].to_der();
    der().expect("two short integers")
}

/// The way back.
pub fn ecdsa_from_der(der: &[u8]) -> Option<[[u8; 32]; 2]> {
    let padded = |integer: &UintRef| {
        [
            &vec![0; 32usize.checked_sub(integer.as_bytes().len())?],
            integer.as_bytes(),
        ]
        .concat()
        .try_into()
        .ok()
    };
    let [r, s] = &Vec::<UintRef>::from_der(der).ok()?[..] else {
        return None;
    };
    Some([padded(r)?, padded(s)?])
}
