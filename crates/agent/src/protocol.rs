//! The two requests that the agent answers, as *SSH Agent Protocol* (draft-ietf-sshm-ssh-agent) encodes them.

use std::io::{self, ErrorKind, Read, Write};

use ssh_key::encoding::{self, Decode, Decoder, Encode};
use ssh_key::public::KeyData;
use ssh_key::{PublicKey, Signature};

/// OpenSSH's own limit on a message.
const MOST_BYTES: usize = 256 << 10;

const FAILURE: u8 = 5;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;

pub enum Request {
    List,
    /// Sign `message` with `key`, which may be a certificate.
    Sign {
        key: KeyData,
        message: Vec<u8>,
    },
    /// Anything else, or a request that is malformed.
    Other,
}

pub enum Response {
    /// Keys and certificates, with their comments.
    Identities(Vec<PublicKey>),
    Signature(Signature),
    Failure,
}

impl Request {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut len = [0; 4];
        stream.read_exact(&mut len)?;
        let len = u32::from_be_bytes(len) as usize;
        if len > MOST_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; len];
        stream.read_exact(&mut bytes)?;
        Ok(Self::decode(&bytes).unwrap_or(Self::Other))
    }

    /// The flags that end a request for a signature concern only RSA.
    fn decode(bytes: &[u8]) -> ssh_key::Result<Self> {
        let reader = &mut Decoder::from_bytes(bytes)?;
        Ok(match u8::decode(reader)? {
            REQUEST_IDENTITIES => Self::List,
            SIGN_REQUEST => Self::Sign {
                key: reader.read_prefixed(KeyData::decode)?,
                message: Vec::decode(reader)?,
            },
            _ => Self::Other,
        })
    }
}

impl Response {
    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        let framed = self.encode().and_then(|body| body.encode_vec());
        stream.write_all(&framed.map_err(io::Error::other)?)
    }

    fn encode(&self) -> encoding::Result<Vec<u8>> {
        let mut body = Vec::new();
        match self {
            Self::Identities(keys) => {
                body.push(IDENTITIES_ANSWER);
                keys.len().encode(&mut body)?;
                for key in keys {
                    key.key_data().encode_prefixed(&mut body)?;
                    key.comment().encode(&mut body)?;
                }
            }
            Self::Signature(signature) => {
                body.push(SIGN_RESPONSE);
                signature.encode_prefixed(&mut body)?;
            }
            Self::Failure => body.push(FAILURE),
        }
        Ok(body)
    }
}
