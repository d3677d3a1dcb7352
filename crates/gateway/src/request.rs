//! What callers send. As in Vault, a field that is unknown is passed over, and a number or a Boolean may come as a string.

use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use quorate_runtime::{Error, Result, refuse};
use serde::Deserialize;
use serde_json::Value;
use serde_with::{DisplayFromStr, PickFirst, serde_as};

/// The most items in a batch.
const MOST_ITEMS: usize = 4096;
/// What comes before a signature. A key has only one version.
const PREFIX: &str = "vault:v1:";

/// The query of a request to list or read keys.
#[derive(Deserialize)]
pub struct Query {
    #[serde(default)]
    pub list: bool,
    pub context: Option<String>,
    pub curve: Option<String>,
}

/// The body of a request to sign or verify.
#[serde_as]
#[derive(Deserialize)]
pub struct Request {
    #[serde(flatten)]
    only: Item,
    batch_input: Option<Vec<Item>>,
    hash_algorithm: Option<String>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    prehashed: Option<bool>,
    marshaling_algorithm: Option<String>,
    #[serde(default)]
    key_version: Value,
    signature_context: Option<String>,
    pub curve: Option<String>,
}

/// One message.
#[derive(Deserialize)]
pub struct Item {
    input: Option<String>,
    pub context: Option<String>,
    signature: Option<String>,
    pub reference: Option<String>,
    signature_context: Option<String>,
}

impl Query {
    pub fn parse(query: &str) -> Result<Self> {
        serde_urlencoded::from_str(query).map_err(|error| Error::input(error).within("the query"))
    }
}

impl Request {
    /// The `hash` in the path counts before that in the body.
    pub fn parse(body: &[u8], hash: Option<&str>) -> Result<Self> {
        let mut request: Self =
            serde_json::from_slice(body).map_err(|error| Error::input(error).within("the body"))?;
        if let Some(hash) = hash {
            request.hash_algorithm = Some(hash.into());
        }
        let version = &request.key_version;
        if !(version.is_null()
            || matches!(version.as_u64(), Some(0 | 1))
            || matches!(version.as_str(), Some("" | "0" | "1")))
        {
            refuse!("key_version: a key has only version 1");
        } else if !matches!(
            request.marshaling_algorithm.as_deref(),
            None | Some("" | "asn1" | "jws")
        ) {
            refuse!("marshaling_algorithm is asn1 or jws");
        } else if !(1..=MOST_ITEMS).contains(&request.items().len()) {
            refuse!("batch_input has 1 to {MOST_ITEMS} items");
        } else if request
            .items()
            .iter()
            .any(|item| item.signature_context.is_some())
        {
            refuse!("a batch has one signature_context, which stands beside batch_input");
        }
        Ok(request)
    }

    pub fn is_batch(&self) -> bool {
        self.batch_input.is_some()
    }

    pub fn items(&self) -> &[Item] {
        self.batch_input
            .as_deref()
            .unwrap_or(std::slice::from_ref(&self.only))
    }

    pub fn hash(&self) -> &str {
        self.hash_algorithm
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or("sha2-256")
    }

    pub fn is_prehashed(&self) -> bool {
        self.prehashed == Some(true)
    }

    pub fn is_jws(&self) -> bool {
        self.marshaling_algorithm.as_deref() == Some("jws")
    }

    /// RFC 8032's context.
    pub fn signature_context(&self) -> Result<Vec<u8>> {
        decode(
            "signature_context",
            self.signature_context.as_deref().unwrap_or_default(),
        )
    }

    pub fn write_signature(&self, signature: &[u8]) -> String {
        let encode = if self.is_jws() {
            Base64UrlUnpadded::encode_string
        } else {
            Base64::encode_string
        };
        format!("{PREFIX}{}", encode(signature))
    }

    pub fn read_signature(&self, item: &Item) -> Result<Vec<u8>> {
        let Some(text) = item
            .signature
            .as_deref()
            .and_then(|text| text.strip_prefix(PREFIX))
        else {
            refuse!("signature: one is needed, which starts with {PREFIX}");
        };
        match self.is_jws() {
            true => Base64UrlUnpadded::decode_vec(text)
                .map_err(|_| Error::input("signature: it is not base64url")),
            false => decode("signature", text),
        }
    }
}

impl Item {
    /// Unlike Vault, this takes no missing input for the empty message.
    pub fn input(&self) -> Result<Vec<u8>> {
        decode(
            "input",
            self.input
                .as_deref()
                .ok_or_else(|| Error::input("missing input"))?,
        )
    }
}

/// The bytes of the `field` with this base64 `text`, which may be wrapped as `base64` wraps it.
pub fn decode(field: &str, text: &str) -> Result<Vec<u8>> {
    Base64::decode_vec(&text.replace(['\r', '\n'], ""))
        .map_err(|_| Error::input("it is not base64").within(field))
}
