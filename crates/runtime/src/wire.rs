//! What a client and a party say to each other, over pipes or TLS: a length, and then a message in postcard.
//! It is no stored format.

use std::io::{self, Read};

use postcard::de_flavors::{Flavor, Slice};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Error, Result};

/// The most bytes in a message.
pub const MOST_BYTES: usize = 1 << 30;
/// A message is read in pieces, so a length that is only claimed takes no memory.
const PIECE: usize = 1 << 20;

/// The most bytes of a caller's message that are not in a string or an item. Each can become an entry of a list,
/// which takes far more than a byte.
const MOST_STRUCTURE: usize = 1 << 20;

/// Something that a client asks of a party.
pub trait Request {
    /// What the party gives for it.
    type Reply: Serialize + DeserializeOwned;
}

/// Declares the reply to each request.
#[macro_export]
macro_rules! replies {
    ($($request:ty => $reply:ty,)*) => {$(
        impl $crate::wire::Request for $request {
            type Reply = $reply;
        }
    )*};
}

/// What a party sends.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// It still works, and has done this fraction of the request.
    Alive(f64),
    /// It has finished.
    Done(Result<Answer>),
}

/// The encoded reply to some request.
#[derive(Serialize, Deserialize)]
pub struct Answer(#[serde(with = "serde_with::As::<quorate_engine::Wiped>")] Zeroizing<Vec<u8>>);

impl Answer {
    /// The answer to a request of the type `R`.
    pub fn to<R: Request>(reply: R::Reply) -> Self {
        Self(frame(&reply))
    }

    /// The way back.
    pub fn read<R: Request>(self) -> Result<R::Reply> {
        let reply = self
            .0
            .get(8..)
            .and_then(|bytes| postcard::from_bytes(bytes).ok());
        reply.ok_or_else(|| Error::unavailable("its answer does not fit the request"))
    }
}

/// A message, after its length.
pub fn frame(message: &impl Serialize) -> Zeroizing<Vec<u8>> {
    let len = postcard::experimental::serialized_size(message).expect("a message is plain data");
    let mut bytes = Zeroizing::new(vec![0; 8 + len]);
    bytes[..8].copy_from_slice(&(len as u64).to_le_bytes());
    postcard::to_slice(message, &mut bytes[8..]).expect("the size is known");
    bytes
}

/// The next message from a process that is trusted with our memory.
pub fn read<T: DeserializeOwned>(pipe: &mut impl Read) -> io::Result<T> {
    let len = read_len(pipe, MOST_BYTES)?;
    postcard::from_bytes(&read_bytes(pipe, len)?).map_err(io::Error::other)
}

/// The length of the next message, which is at most `most`.
pub fn read_len(pipe: &mut impl Read, most: usize) -> io::Result<usize> {
    let mut len = [0; 8];
    pipe.read_exact(&mut len)?;
    match usize::try_from(u64::from_le_bytes(len)) {
        Ok(len) if len <= most => Ok(len),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// A message of `len` bytes from a caller, who is not trusted with our memory.
pub fn read_body<T: DeserializeOwned>(pipe: &mut impl Read, len: usize) -> io::Result<T> {
    let bytes = read_bytes(pipe, len)?;
    let rationed = Rationed {
        bytes: Slice::new(&bytes),
        left: MOST_STRUCTURE,
    };
    T::deserialize(&mut postcard::Deserializer::from_flavor(rationed)).map_err(io::Error::other)
}

fn read_bytes(pipe: &mut impl Read, len: usize) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::new());
    while bytes.len() < len {
        // A vector that grew by itself would leave its old contents unwiped.
        let start = bytes.len();
        let mut longer = Zeroizing::new(vec![0; len.min(PIECE.max(4 * start))]);
        longer[..start].copy_from_slice(&bytes);
        pipe.read_exact(&mut longer[start..])?;
        bytes = longer;
    }
    Ok(bytes)
}

/// Bytes of which only so many can be taken singly.
struct Rationed<'a> {
    bytes: Slice<'a>,
    left: usize,
}

impl<'a> Flavor<'a> for Rationed<'a> {
    type Remainder = &'a [u8];
    type Source = &'a [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        self.left = self
            .left
            .checked_sub(1)
            .ok_or(postcard::Error::DeserializeUnexpectedEnd)?;
        self.bytes.pop()
    }

    fn try_take_n(&mut self, len: usize) -> postcard::Result<&'a [u8]> {
        self.bytes.try_take_n(len)
    }

    fn finalize(self) -> postcard::Result<&'a [u8]> {
        self.bytes.finalize()
    }
}
